/* Turns operands into values, and appends instructions. */
#include "emulator/ptx/decode/state.h"
#include "emulator/ptx/instructions/primitives.h"

enum { MAX_VALUES = 1 << 22 };

ptx_value ptx_new_value(ptx_decoder *d, ptx_value_info info) {
  if (d->values.count == MAX_VALUES) ptx_reject(d, "too many registers");
  *PTX_PUSH(&d->scratch, d->values) = info;
  return (ptx_value)d->values.count - 1;
}

ptx_value ptx_preset_value(ptx_decoder *d, ptx_value_info info) {
  const uint32_t sort = info.special << 2 | info.follows_static_shared << 1 | info.is_wide;
  struct {
    uint64_t bits;
    ptx_value value;
  } *known = ptx_names_find(&d->presets, (ptx_text){(const char *)&info.bits, sizeof info.bits}, sort);
  if (!known) {
    known = ptx_allocate(&d->scratch, sizeof *known);
    known->bits = info.bits;
    known->value = ptx_new_value(d, info);
    ptx_names_set(&d->presets, &d->scratch, (ptx_text){(const char *)&known->bits, sizeof info.bits}, sort,
                  known);
  }
  return known->value;
}

ptx_value ptx_constant(ptx_decoder *d, uint64_t bits, ptx_type type) {
  const bool is_wide = type_bits(type) == 64;
  return ptx_preset_value(
      d, (ptx_value_info){.kind = VALUE_PRESET, .is_wide = is_wide, .bits = is_wide ? bits : (uint32_t)bits});
}

ptx_value ptx_temporary(ptx_decoder *d, ptx_type type) {
  return ptx_new_value(d, (ptx_value_info){VALUE_TEMPORARY, type_bits(type) == 64});
}

ptx_operand ptx_carry(ptx_decoder *d) {
  if (!d->carry) d->carry = ptx_new_value(d, (ptx_value_info){VALUE_REGISTER});
  return (ptx_operand){OPERAND_REGISTER, d->carry, TYPE_U32};
}

bool ptx_is_wide(const ptx_decoder *d, ptx_value value) {
  return d->values.items[value & ~WRITTEN].is_wide;
}

ptx_program *ptx_program_of(ptx_decoder *d) {
  return &d->program;
}

void *ptx_keep(ptx_decoder *d, size_t size) {
  return ptx_allocate(&d->module->pool, size);
}

ptx_instruction *ptx_emit(ptx_decoder *d, ptx_instruction instruction) {
  instruction.guard = d->statement.guard;
  instruction.guard_is_negated = d->statement.guard_is_negated;
  instruction.source_offset = (uint32_t)(d->statement.start - d->module->source);
  *PTX_PUSH(&d->scratch, d->routine->code) = instruction;
  return ptx_last_instruction(d);
}

ptx_instruction *ptx_last_instruction(ptx_decoder *d) {
  return &d->routine->code.items[d->routine->code.count - 1];
}

ptx_value ptx_compute(ptx_decoder *d, ptx_handler *run, ptx_type type,
                      const ptx_value sources[MAX_OPERANDS - 1]) {
  ptx_require(d, run);
  const ptx_value result = ptx_temporary(d, type);
  ptx_instruction in = {.run = run,
                        .operands = {result | WRITTEN},
                        .flow = ptx_is_wide(d, result) ? FLOW_LANEWISE_64 : FLOW_LANEWISE_32};
  memcpy(&in.operands[1], sources, (MAX_OPERANDS - 1) * sizeof *sources);
  ptx_emit(d, in)->guard = 0;
  return result;
}

static ptx_value variable_address(ptx_decoder *d, const ptx_symbol *variable, int64_t offset, bool is_wide) {
  const uint64_t address = variable->address + (uint64_t)offset;
  return ptx_preset_value(d, (ptx_value_info){.kind = VALUE_PRESET,
                                              .is_wide = is_wide,
                                              .follows_static_shared = variable->is_dynamic_shared,
                                              .bits = address});
}

ptx_value ptx_read(ptx_decoder *d, const ptx_operand *operand, ptx_type type) {
  const bool is_wide = type_bits(type) == 64;
  if (operand->kind == OPERAND_NAME)
    ptx_reject(d, "unknown name, or the address of a function, in instruction");
  if (operand->kind == OPERAND_VARIABLE)
    return variable_address(d, operand->variable, operand->offset, is_wide);
  ptx_value value = operand->value;
  if (operand->kind == OPERAND_LITERAL) {
    value = ptx_constant(d, ptx_literal_bits(operand->literal, type) + (uint64_t)operand->offset, type);
  } else if (operand->kind != OPERAND_REGISTER || operand->offset || (is_wide && !ptx_is_wide(d, value)) ||
             (type == TYPE_PRED) != (operand->type == TYPE_PRED) || type == TYPE_B128) {
    ptx_reject(d, "operand of the wrong type");
  }
  if (!is_wide && ptx_is_wide(d, value)) value = ptx_resize(d, value, TYPE_U64, TYPE_U32);
  return operand->is_negated ? ptx_not(d, value) : value;
}

ptx_value ptx_source(ptx_decoder *d, size_t index, ptx_type type) {
  return ptx_read(d, ptx_operand_at(d, index), type);
}

ptx_value ptx_extended_source(ptx_decoder *d, size_t index, ptx_type type) {
  const ptx_operand *operand = ptx_operand_at(d, index);
  if (type_bits(type) >= 32) return ptx_read(d, operand, type);
  if (operand->kind != OPERAND_LITERAL) return ptx_resize(d, ptx_read(d, operand, type), type, TYPE_U32);
  const uint64_t bits = operand->literal.bits & low_bits(type_bits(type));
  return ptx_constant(d, type_is_signed(type) ? (uint64_t)sign_extend(bits, type_bits(type)) : bits, type);
}

int64_t ptx_immediate(ptx_decoder *d, size_t index) {
  const ptx_operand *operand = ptx_operand_at(d, index);
  if (operand->kind != OPERAND_LITERAL) ptx_reject(d, "an operand must be a constant");
  return (int64_t)operand->literal.bits;
}

ptx_value ptx_target(ptx_decoder *d, const ptx_operand *operand, ptx_type type) {
  if (!operand || operand->kind == OPERAND_SINK) return ptx_temporary(d, type) | WRITTEN;
  if (operand->kind != OPERAND_REGISTER || d->values.items[operand->value].kind == VALUE_PRESET ||
      ptx_is_wide(d, operand->value) != (type_bits(type) == 64)) {
    ptx_reject(d, "destination of the wrong type");
  }
  return operand->value | WRITTEN;
}

void ptx_assign(ptx_decoder *d, const ptx_operand *operand, ptx_value value) {
  const ptx_type type = ptx_is_wide(d, value) ? TYPE_B64 : TYPE_B32;
  const ptx_value target = ptx_target(d, operand, type);
  const bool just_computed = d->values.items[value].kind == VALUE_TEMPORARY &&
                             ptx_last_instruction(d)->flow <= FLOW_LANEWISE_64 &&
                             ptx_last_instruction(d)->operands[0] == (value | WRITTEN);
  if (!just_computed) ptx_copy(d, value);
  ptx_instruction *in = ptx_last_instruction(d);
  in->operands[0] = target;
  in->guard = d->statement.guard;
}

void ptx_result(ptx_decoder *d, ptx_value value) {
  ptx_assign(d, ptx_operand_at(d, 0), value);
}

ptx_address ptx_read_address(ptx_decoder *d, size_t index, ptx_space space) {
  const ptx_operand *operand = ptx_operand_at(d, index);
  if (operand->kind != OPERAND_ADDRESS) ptx_reject(d, "an operand must be an address");
  const ptx_operand *base = &operand->items[0];
  ptx_address address = {.space = space};
  if (base->kind == OPERAND_VARIABLE) {
    if (space == SPACE_GENERIC || space == SPACE_PARAM) address.space = base->variable->space;
  } else if (space == SPACE_PARAM && !d->routine->is_kernel) {
    address.space = SPACE_LOCAL;
  }
  const bool is_wide =
      base->kind == OPERAND_REGISTER ? ptx_is_wide(d, base->value) : !space_has_window(address.space);
  if (!is_wide && !space_has_window(address.space))
    ptx_reject(d, "a global or generic address needs 64 bits");
  const ptx_type type = is_wide ? TYPE_U64 : TYPE_U32;
  address.base = ptx_read(d, base, type);
  if (operand->offset == (int32_t)operand->offset) {
    address.offset = (int32_t)operand->offset;
  } else {
    address.base = ptx_add(d, address.base, ptx_constant(d, (uint64_t)operand->offset, type));
  }
  return address;
}

ptx_value ptx_generic_address(ptx_decoder *d, ptx_address address) {
  const ptx_type type = ptx_is_wide(d, address.base) ? TYPE_U64 : TYPE_U32;
  ptx_value value = address.base;
  if (address.offset) value = ptx_add(d, value, ptx_constant(d, (uint64_t)address.offset, type));
  if (!space_has_window(address.space)) return value;
  value = ptx_resize(d, ptx_resize(d, value, type, TYPE_U32), TYPE_U32, TYPE_U64);
  return ptx_add(d, value, ptx_constant(d, WINDOW_OF(address.space), TYPE_U64));
}

ptx_instruction ptx_access_at(const ptx_decoder *d, ptx_handler *run, ptx_address address) {
  return (ptx_instruction){.run = run,
                           .operands = {address.base},
                           .offset = address.offset,
                           .flow = FLOW_MASKED,
                           .address_is_wide = ptx_is_wide(d, address.base),
                           .space = address.space};
}

static uint32_t *extend_list(ptx_decoder *d, ptx_instruction *in, const ptx_operand *operand, size_t count) {
  if (operand_length(operand) != count) ptx_reject(d, "vector of the wrong length");
  uint32_t *list = ptx_keep(d, (in->list_count + count) * sizeof *list);
  if (in->list_count) memcpy(list, in->list, in->list_count * sizeof *list);
  in->list = list;
  in->list_count += count;
  return list + in->list_count - count;
}

void ptx_list_sources(ptx_decoder *d, ptx_instruction *in, const ptx_operand *operand, size_t count,
                      ptx_type type) {
  uint32_t *list = extend_list(d, in, operand, count);
  for (size_t i = 0; i < count; i++) list[i] = ptx_read(d, operand_item(operand, i), type);
}

void ptx_list_targets(ptx_decoder *d, ptx_instruction *in, const ptx_operand *operand, size_t count,
                      ptx_type type) {
  uint32_t *list = extend_list(d, in, operand, count);
  for (size_t i = 0; i < count; i++) list[i] = ptx_target(d, operand_item(operand, i), type);
}
