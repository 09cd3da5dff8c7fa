/* Declarations of variables, and the initialisers of globals. */
#include "emulator/ptx/syntax/module.h"

#define MAX_VARIABLE_BYTES ((uint64_t)1 << 40)

static bool read_space(ptx_lexer *lexer, ptx_space *out_space) {
  static const char *const names[] = {
      [SPACE_GLOBAL] = "global", [SPACE_CONST] = "const", [SPACE_SHARED] = "shared",
      [SPACE_LOCAL] = "local",   [SPACE_PARAM] = "param", [SPACE_REGISTER] = "reg"};
  for (ptx_space space = 0; space < COUNT_OF(names); space++) {
    if (!names[space] || !ptx_skip_directive(lexer, names[space])) continue;
    *out_space = space;
    return true;
  }
  return false;
}

static uint64_t read_alignment(ptx_lexer *lexer) {
  const ptx_lexer before = *lexer;
  const uint64_t alignment = ptx_expect_count(lexer, 1 << 20);
  if (!alignment || alignment & (alignment - 1)) ptx_syntax_error(&before, "a power of two");
  return alignment;
}

bool ptx_read_variable_type(ptx_lexer *lexer, ptx_variable *out_variable) {
  ptx_variable variable = {0};
  if (!read_space(lexer, &variable.space)) return false;
  uint64_t width = 1;
  while (lexer->kind == TOKEN_DIRECTIVE) {
    if (ptx_skip_directive(lexer, "align")) {
      variable.alignment = read_alignment(lexer);
    } else if (ptx_skip_directive(lexer, "ptr")) {
      ptx_space target;
      read_space(lexer, &target);
      if (ptx_skip_directive(lexer, "align")) read_alignment(lexer);
    } else if (ptx_skip_directive(lexer, "v2")) {
      width = 2;
    } else if (ptx_skip_directive(lexer, "v4")) {
      width = 4;
    } else {
      variable.type = ptx_type_named(lexer->token);
      if (!type_bytes(variable.type)) ptx_syntax_error(lexer, "a type");
      ptx_advance(lexer);
    }
  }
  if (!variable.type) ptx_syntax_error(lexer, "a type");
  variable.size = width * type_bytes(variable.type);
  if (!variable.alignment) variable.alignment = variable.size;
  *out_variable = variable;
  return true;
}

ptx_variable ptx_read_declarator(ptx_lexer *lexer, ptx_variable type) {
  type.name = ptx_expect_word(lexer);
  while (ptx_skip(lexer, '[')) {
    const uint64_t limit = MAX_VARIABLE_BYTES / (type.size ? type.size : 1);
    type.size *= lexer_sees(lexer, ']') ? 0 : ptx_expect_count(lexer, limit);
    ptx_expect(lexer, ']');
  }
  return type;
}

uint64_t ptx_measure_initializer(ptx_lexer *lexer, const ptx_variable *variable) {
  const char *start = lexer->token.start;
  ptx_skip_past(lexer, ';');
  uint64_t count = 1;
  for (const char *at = start; *at && *at != ';'; at++) count += *at == ',';
  return count * type_bytes(variable->type);
}

/* name, name + 4, or the same with generic(name). */
static uint64_t read_address(const ptx_module *module, ptx_lexer *lexer, uint32_t unit) {
  const bool is_generic = text_is(lexer->token, "generic");
  if (is_generic) {
    ptx_advance(lexer);
    ptx_expect(lexer, '(');
  }
  const ptx_declaration *target = ptx_module_lookup(module, lexer->token, unit);
  if (!target || !target->variable) ptx_syntax_error(lexer, "the name of a variable");
  ptx_advance(lexer);
  if (is_generic) ptx_expect(lexer, ')');
  return target->variable->address + (uint64_t)ptx_read_offset(lexer);
}

static uint64_t read_element(const ptx_module *module, ptx_lexer *lexer, const ptx_variable *variable) {
  if (lexer->kind == TOKEN_WORD) return read_address(module, lexer, variable->unit);
  const ptx_literal literal = ptx_expect_literal(lexer);
  if (!literal.bits || !ptx_skip(lexer, '(')) return ptx_literal_bits(literal, variable->type);
  const uint64_t masked = read_address(module, lexer, variable->unit) & literal.bits;
  ptx_expect(lexer, ')');
  return masked >> __builtin_ctzll(literal.bits);
}

static void initialize(ptx_module *module, const ptx_variable *variable) {
  uint8_t *storage = (uint8_t *)(uintptr_t)variable->address;
  if (variable->size) memset(storage, 0, variable->size);
  if (!variable->initializer) return;
  ptx_lexer lexer = ptx_lexer_at(&module->escape, module->source, variable->initializer);
  const size_t size = type_bytes(variable->type);
  for (uint64_t offset = 0; !lexer_sees(&lexer, ';');) {
    if (ptx_skip(&lexer, ',') || ptx_skip(&lexer, '{') || ptx_skip(&lexer, '}')) continue;
    if (offset + size > variable->size) ptx_syntax_error(&lexer, "the end of the initialiser");
    const uint64_t bits[2] = {read_element(module, &lexer, variable)};
    memcpy(storage + offset, bits, size);
    offset += size;
  }
}

static void initialize_all(void *argument) {
  ptx_module *module = argument;
  for (size_t i = 0; i < module->globals.count; i++) initialize(module, module->globals.items[i]);
}

ptx_status ptx_module_bind_globals(ptx_module *module, const uint64_t *addresses, ptx_error *error) {
  for (size_t i = 0; i < module->globals.count; i++) module->globals.items[i]->address = addresses[i];
  return ptx_try(&module->escape, initialize_all, module, error);
}
