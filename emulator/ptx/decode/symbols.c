/* Names within a function, and the places of its variables. */
#include "emulator/ptx/decode/state.h"
#include "emulator/ptx/machine/special.h"

enum { MAX_LOCAL_BYTES = 512 << 10, MAX_SHARED_BYTES = 256 << 10 };

/* The families %r<8> have scope numbers of their own, since %r may be declared beside them. */
#define FAMILIES 0x80000000u

void ptx_open_scope(ptx_decoder *d) {
  *PTX_PUSH(&d->scratch, d->parent_scopes) = d->scope;
  d->scope = (uint32_t)d->parent_scopes.count;
}

ptx_symbol *ptx_define(ptx_decoder *d, ptx_text name, ptx_symbol symbol) {
  ptx_symbol *kept = ptx_duplicate(&d->scratch, &symbol, sizeof symbol);
  ptx_names_set(&d->symbols, &d->scratch, name, d->scope, kept);
  return kept;
}

static ptx_symbol new_registers(ptx_decoder *d, ptx_type type, uint32_t count) {
  const ptx_symbol symbol = {.kind = SYMBOL_REGISTERS,
                             .type = type,
                             .first = (ptx_value)d->values.count,
                             .space = SPACE_REGISTER,
                             .size = count};
  for (uint32_t i = 0; i < (type == TYPE_B128 ? 2 * count : count); i++) {
    ptx_new_value(d, (ptx_value_info){.kind = VALUE_REGISTER, .is_wide = type_bits(type) >= 64});
  }
  return symbol;
}

void ptx_declare_registers(ptx_decoder *d, ptx_text prefix, ptx_type type, uint32_t count) {
  const ptx_symbol symbol = new_registers(d, type, count);
  ptx_names_set(&d->symbols, &d->scratch, prefix, d->scope | FAMILIES,
                ptx_duplicate(&d->scratch, &symbol, sizeof symbol));
}

static uint64_t reserve(ptx_decoder *d, uint32_t *used, uint32_t limit, const ptx_variable *variable) {
  const uint64_t offset = align_up(*used, variable->alignment);
  if (offset + variable->size > limit) {
    ptx_throw(&d->module->escape, PTX_INVALID_PTX, "kernel %s: variable %.*s does not fit in %u bytes",
              d->kernel->info.name, TEXT_ARGUMENTS(variable->name), limit);
  }
  *used = (uint32_t)(offset + variable->size);
  return offset;
}

static ptx_symbol place(ptx_decoder *d, const ptx_variable *variable) {
  ptx_kernel_usage *usage = &d->program.usage;
  ptx_symbol symbol = {.kind = SYMBOL_VARIABLE, .space = variable->space, .size = variable->size};
  if (variable->space == SPACE_REGISTER) {
    if (variable->size != type_bytes(variable->type)) ptx_reject(d, "vector registers are not implemented");
    return new_registers(d, variable->type, 1);
  }
  if (variable->space == SPACE_SHARED && variable->is_external) {
    symbol.is_dynamic_shared = true;
    if (variable->alignment > d->dynamic_shared_alignment) d->dynamic_shared_alignment = variable->alignment;
  } else if (variable->space == SPACE_SHARED) {
    symbol.address = SHARED_BASE + reserve(d, &usage->static_shared_bytes, MAX_SHARED_BYTES, variable);
  } else if (variable->space == SPACE_LOCAL || variable->space == SPACE_PARAM) {
    symbol.space = SPACE_LOCAL;
    symbol.address = reserve(d, &usage->local_bytes, MAX_LOCAL_BYTES, variable);
  } else {
    if (!variable->address && variable->size) ptx_reject(d, "use of a global that has no storage");
    symbol.address = variable->address;
  }
  return symbol;
}

ptx_symbol *ptx_declare(ptx_decoder *d, const ptx_variable *variable) {
  return ptx_define(d, variable->name, place(d, variable));
}

const ptx_symbol *ptx_find_symbol(const ptx_decoder *d, ptx_text name, uint32_t scope) {
  for (; scope; scope = d->parent_scopes.items[scope - 1]) {
    const ptx_symbol *symbol = ptx_names_find(&d->symbols, name, scope);
    if (symbol) return symbol;
  }
  return NULL;
}

/* The module keeps one copy of each name, so where it lies identifies the declaration. */
static ptx_text declared_name(const ptx_declaration *declaration, uint32_t *out_position,
                              const char *source) {
  const ptx_text name = declaration->variable ? declaration->variable->name : declaration->function->name;
  *out_position = (uint32_t)(name.start - source);
  return name;
}

void *ptx_find_item(const ptx_decoder *d, const ptx_declaration *declaration) {
  uint32_t position;
  const ptx_text name = declared_name(declaration, &position, d->module->source);
  return ptx_names_find(&d->module_items, name, position);
}

void ptx_remember_item(ptx_decoder *d, const ptx_declaration *declaration, void *item) {
  uint32_t position;
  const ptx_text name = declared_name(declaration, &position, d->module->source);
  ptx_names_set(&d->module_items, &d->scratch, name, position, item);
}

static const ptx_symbol *find_module_variable(ptx_decoder *d, ptx_text name) {
  const ptx_declaration *declaration = ptx_module_lookup(d->module, name, d->routine->function->unit);
  if (!declaration || !declaration->variable) return NULL;
  if (!ptx_find_item(d, declaration)) {
    const ptx_symbol symbol = place(d, declaration->variable);
    ptx_remember_item(d, declaration, ptx_duplicate(&d->scratch, &symbol, sizeof symbol));
  }
  return ptx_find_item(d, declaration);
}

/* The innermost declaration of `name`, alone or as number `*out_index` of a family. */
static const ptx_symbol *find_declared(const ptx_decoder *d, ptx_text name, uint32_t *out_index) {
  ptx_text prefix = name;
  uint32_t index = 0;
  for (uint32_t weight = 1; weight < 100000000 && (uint8_t)(prefix.start[prefix.size - 1] - '0') < 10;
       weight *= 10) {
    index += (uint32_t)(prefix.start[--prefix.size] - '0') * weight;
  }
  for (uint32_t scope = d->scope; scope; scope = d->parent_scopes.items[scope - 1]) {
    const ptx_symbol *symbol =
        prefix.size < name.size ? ptx_names_find(&d->symbols, prefix, scope | FAMILIES) : NULL;
    *out_index = symbol && index < symbol->size ? index : 0;
    if (!symbol || index >= symbol->size) symbol = ptx_names_find(&d->symbols, name, scope);
    if (symbol) return symbol;
  }
  return NULL;
}

ptx_operand ptx_resolve_name(ptx_decoder *d, ptx_text name) {
  if (text_is(name, "_")) return (ptx_operand){OPERAND_SINK};
  uint32_t index = 0;
  const ptx_symbol *symbol = find_declared(d, name, &index);
  if (!symbol) symbol = find_module_variable(d, name);
  if (symbol && symbol->kind == SYMBOL_REGISTERS) {
    const ptx_value value = symbol->first + (symbol->type == TYPE_B128 ? 2 * index : index);
    return (ptx_operand){OPERAND_REGISTER, value, symbol->type};
  }
  if (symbol && symbol->kind == SYMBOL_VARIABLE)
    return (ptx_operand){.kind = OPERAND_VARIABLE, .variable = symbol};
  if (text_is(name, "WARP_SZ"))
    return (ptx_operand){.kind = OPERAND_LITERAL, .literal = {WARP_SIZE, TYPE_S64}};
  ptx_preset preset;
  if (!ptx_special_named(name, &preset)) return (ptx_operand){.kind = OPERAND_NAME, .name = name};
  const ptx_value_info info = {
      .kind = VALUE_PRESET, .is_wide = preset.is_wide, .special = preset.special, .bits = preset.bits};
  const ptx_type type = text_is(name, "%is_explicit_cluster") ? TYPE_PRED
                        : preset.is_wide                      ? TYPE_U64
                                                              : TYPE_U32;
  return (ptx_operand){OPERAND_REGISTER, ptx_preset_value(d, info), type};
}
