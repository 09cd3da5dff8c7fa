/* Branches, calls and returns: the instructions that need labels and routines. */
#include "emulator/ptx/decode/state.h"
#include "emulator/ptx/instructions/externals.h"
#include "emulator/ptx/instructions/primitives.h"
#include "emulator/ptx/machine/machine.h"

static void trap(ptx_warp *warp, const ptx_instruction *in, uint32_t mask) {
  ptx_fault(warp, first_lane(mask), PTX_LAUNCH_FAILED, "the kernel trapped");
}

static void miss_branch_table(ptx_warp *warp, const ptx_instruction *in, uint32_t mask) {
  ptx_fault(warp, first_lane(mask), PTX_ILLEGAL_INSTRUCTION, "the index is beyond the list of targets");
}

/* Copies `offset` bytes of each lane's frame, from the address in operand 1 to the one in operand 0. */
static void copy_parameter(ptx_warp *warp, const ptx_instruction *in, uint32_t mask) {
  const uint32_t to = lanes_32(warp, in->operands[0])[0], from = lanes_32(warp, in->operands[1])[0];
  FOR_EACH_LANE (lane, mask) {
    uint8_t *frame = local_memory(warp, lane);
    memcpy(frame + to, frame + from, (size_t)in->offset);
  }
}

static ptx_instruction *emit_jump(ptx_decoder *d, ptx_text label) {
  *PTX_PUSH(&d->scratch, d->routine->jumps) = (ptx_jump){label, d->scope, d->routine->code.count};
  return ptx_emit(d, (ptx_instruction){.flow = FLOW_BRANCH});
}

static ptx_text name_at(ptx_decoder *d, size_t index) {
  const ptx_operand *operand = ptx_operand_at(d, index);
  if (operand->kind == OPERAND_REGISTER) ptx_reject(d, "calls through a pointer are not implemented");
  ptx_require(d, operand->kind == OPERAND_NAME);
  return operand->name;
}

static void decode_bra(ptx_decoder *d, int variant) {
  ptx_accept(d, "uni");
  emit_jump(d, name_at(d, 0));
}

/* Replaces the statement's guard with a branch over it, which end_guarded_region completes. */
static size_t begin_guarded_region(ptx_decoder *d) {
  if (!d->statement.guard) return SIZE_MAX;
  ptx_emit(d, (ptx_instruction){.flow = FLOW_BRANCH})->guard_is_negated = !d->statement.guard_is_negated;
  d->statement.guard = 0;
  d->statement.guard_is_negated = false;
  return d->routine->code.count - 1;
}

static void end_guarded_region(ptx_decoder *d, size_t branch) {
  if (branch != SIZE_MAX) d->routine->code.items[branch].offset = (int32_t)(d->routine->code.count - branch);
}

static void decode_brx(ptx_decoder *d, int variant) {
  ptx_require(d, ptx_accept(d, "idx"));
  ptx_accept(d, "uni");
  const ptx_symbol *table = ptx_find_symbol(d, name_at(d, 1), d->scope);
  if (!table || table->kind != SYMBOL_TARGETS) ptx_reject(d, "unknown list of targets");
  const size_t region = begin_guarded_region(d);
  ptx_lexer targets = ptx_lexer_at(&d->module->escape, d->module->source, table->targets);
  for (uint32_t index = 0; index == 0 || ptx_skip(&targets, ','); index++) {
    const ptx_value is_chosen = ptx_equal(d, ptx_source(d, 0, TYPE_U32), ptx_u32(d, index));
    emit_jump(d, ptx_expect_word(&targets))->guard = is_chosen;
  }
  ptx_emit(d, (ptx_instruction){.run = miss_branch_table, .flow = FLOW_MASKED});
  end_guarded_region(d, region);
}

static void pass(ptx_decoder *d, const ptx_operand *actual, const ptx_symbol *formal, bool is_result) {
  if (formal->kind == SYMBOL_REGISTERS) {
    const ptx_operand own = {OPERAND_REGISTER, formal->first, formal->type};
    ptx_assign(d, is_result ? actual : &own, ptx_read(d, is_result ? &own : actual, formal->type));
    return;
  }
  if (actual->kind != OPERAND_VARIABLE || actual->variable->space != SPACE_LOCAL ||
      actual->variable->size != formal->size) {
    ptx_reject(d, "an argument does not match the function's parameter");
  }
  const ptx_value outer = ptx_u32(d, (uint32_t)actual->variable->address),
                  inner = ptx_u32(d, (uint32_t)formal->address);
  ptx_emit(d, (ptx_instruction){.run = copy_parameter,
                                .operands = {is_result ? outer : inner, is_result ? inner : outer},
                                .offset = (int32_t)formal->size,
                                .flow = FLOW_MASKED});
}

static void call_routine(ptx_decoder *d, const ptx_routine *callee, const ptx_operand *results,
                         const ptx_operand *arguments) {
  for (size_t i = 0; i < arguments->count; i++) pass(d, &arguments->items[i], callee->parameters[i], false);
  ptx_emit(d, (ptx_instruction){.operands = {callee->return_address | WRITTEN},
                                .offset = (int32_t)callee->entry,
                                .flow = FLOW_CALL});
  for (size_t i = 0; i < results->count; i++) pass(d, &results->items[i], callee->results[i], true);
}

/* The handler gets the frame address of each argument, and then of the result. */
static void call_external(ptx_decoder *d, ptx_text name, const ptx_operand *results,
                          const ptx_operand *arguments) {
  const ptx_external *external = ptx_external_named(name);
  if (!external) {
    ptx_throw(&d->module->escape, PTX_INVALID_PTX, "kernel %s calls %.*s, which is not defined",
              d->kernel->info.name, TEXT_ARGUMENTS(name));
  }
  ptx_require(d, arguments->count == external->argument_count && results->count == external->result_count);
  ptx_instruction in = {.run = external->run, .flow = FLOW_MASKED};
  for (size_t i = 0; i < arguments->count + results->count; i++) {
    const ptx_operand *operand = i < arguments->count ? &arguments->items[i] : &results->items[0];
    ptx_require(d, operand->kind == OPERAND_VARIABLE && operand->variable->space == SPACE_LOCAL);
    in.operands[i] = ptx_read(d, operand, TYPE_U32);
  }
  ptx_emit(d, in);
}

/* Decoding the callee overwrites the statement, so that is read a second time. */
static const ptx_routine *decode_callee(ptx_decoder *d, const ptx_declaration *declaration) {
  const char *start = d->statement.start;
  const ptx_routine *callee = ptx_decode_routine(d, declaration);
  d->statement.start = start;
  d->lexer = ptx_lexer_at(&d->module->escape, d->module->source, start);
  ptx_read_statement(d);
  return callee;
}

static void decode_call(ptx_decoder *d, int variant) {
  static const ptx_operand none = {OPERAND_LIST};
  const size_t name_index = ptx_operand_at(d, 0)->kind == OPERAND_LIST;
  const ptx_declaration *declaration =
      ptx_module_lookup(d->module, name_at(d, name_index), d->routine->function->unit);
  if (!declaration || !declaration->function || declaration->kernel) ptx_reject(d, "unknown function");
  const ptx_function *function = declaration->function;
  const ptx_routine *callee = function->body ? decode_callee(d, declaration) : NULL;
  ptx_accept(d, "uni");
  ptx_operand_at(d, name_index);
  const ptx_operand *results = name_index ? ptx_operand_at(d, 0) : &none;
  const ptx_operand *arguments =
      ptx_operand_count(d) > name_index + 1 ? ptx_operand_at(d, name_index + 1) : &none;
  if (arguments->count != function->parameters.count || results->count != function->results.count) {
    ptx_reject(d, "wrong number of arguments or results");
  }
  const size_t region = begin_guarded_region(d);
  if (callee) {
    call_routine(d, callee, results, arguments);
  } else {
    call_external(d, function->name, results, arguments);
  }
  end_guarded_region(d, region);
}

static void decode_leave(ptx_decoder *d, int flow) {
  ptx_accept(d, "uni");
  if (d->routine->is_kernel) flow = FLOW_EXIT;
  ptx_emit(d, (ptx_instruction){.operands = {d->routine->return_address}, .flow = flow});
}

static void decode_trap(ptx_decoder *d, int variant) {
  ptx_emit(d, (ptx_instruction){.run = trap, .flow = FLOW_MASKED});
}

const ptx_opcode ptx_control_opcodes[] = {
    {"bra", decode_bra},
    {"brx", decode_brx},
    {"call", decode_call},
    {"ret", decode_leave, FLOW_RETURN},
    {"exit", decode_leave, FLOW_EXIT},
    {"trap", decode_trap},
    {"brkpt", decode_trap},
    {0},
};
