/* Reads one statement, finds its family, and hands out its modifiers. */
#include "emulator/ptx/decode/state.h"
#include "emulator/ptx/instructions/families.h"

void ptx_reject(const ptx_decoder *d, const char *reason) {
  const ptx_text statement = ptx_statement_text(d->statement.start);
  ptx_throw(&d->module->escape, PTX_INVALID_PTX, "kernel %s, PTX line %u: %s: %.*s", d->kernel->info.name,
            ptx_line_number(d->module->source, statement.start), reason, TEXT_ARGUMENTS(statement));
}

static ptx_operand *new_items(ptx_decoder *d, size_t count) {
  if (d->item_count + count > MAX_STATEMENT_ITEMS) ptx_reject(d, "too many operands");
  d->item_count += count;
  return &d->items[d->item_count - count];
}

static ptx_operand read_scalar(ptx_decoder *d) {
  const bool is_negated = ptx_skip(&d->lexer, '!');
  ptx_operand operand = d->lexer.kind == TOKEN_WORD ? ptx_resolve_name(d, ptx_advance(&d->lexer))
                                                    : (ptx_operand){.kind = OPERAND_LITERAL,
                                                                    .literal = ptx_expect_literal(&d->lexer)};
  operand.is_negated = is_negated;
  if (operand.kind == OPERAND_VARIABLE && ptx_skip(&d->lexer, '['))
    ptx_reject(d, "array indices are not implemented");
  operand.offset = ptx_read_offset(&d->lexer);
  return operand;
}

static ptx_operand read_list(ptx_decoder *d, char end) {
  ptx_operand list = {.kind = OPERAND_LIST, .items = &d->items[d->item_count]};
  for (; !ptx_skip(&d->lexer, end); list.count++) {
    if (list.count) ptx_expect(&d->lexer, ',');
    *new_items(d, 1) = read_scalar(d);
  }
  return list;
}

static ptx_operand read_address(ptx_decoder *d) {
  ptx_operand *items = new_items(d, 2);
  items[0] = read_scalar(d);
  ptx_operand address = {.kind = OPERAND_ADDRESS, .offset = items[0].offset, .items = items, .count = 1};
  items[0].offset = 0;
  if (ptx_skip(&d->lexer, ',')) {
    ptx_expect(&d->lexer, '{');
    items[address.count++] = read_list(d, '}');
  }
  ptx_expect(&d->lexer, ']');
  return address;
}

/* A 128-bit register is a list of its halves. */
static ptx_operand split_wide_register(ptx_decoder *d, ptx_operand operand) {
  if (operand.kind != OPERAND_REGISTER || operand.type != TYPE_B128) return operand;
  ptx_operand *halves = new_items(d, 2);
  for (int i = 0; i < 2; i++) halves[i] = (ptx_operand){OPERAND_REGISTER, operand.value + i, TYPE_B64};
  return (ptx_operand){.kind = OPERAND_LIST, .items = halves, .count = 2};
}

static ptx_operand read_operand(ptx_decoder *d) {
  if (ptx_skip(&d->lexer, '[')) return read_address(d);
  if (ptx_skip(&d->lexer, '(')) return read_list(d, ')');
  ptx_operand operand = ptx_skip(&d->lexer, '{') ? read_list(d, '}') : read_scalar(d);
  if (operand.kind == OPERAND_LIST && operand.count == 1) operand = operand.items[0];
  if (ptx_skip(&d->lexer, '|')) {
    ptx_operand *second = new_items(d, 1);
    *second = read_scalar(d);
    operand.second = second;
  }
  return split_wide_register(d, operand);
}

static void add_modifier(ptx_decoder *d, ptx_text modifier) {
  if (d->statement.modifier_count == MAX_MODIFIERS) ptx_reject(d, "too many modifiers");
  d->statement.modifiers[d->statement.modifier_count++] = modifier;
}

static void read_mnemonic(ptx_decoder *d) {
  const ptx_text word = ptx_expect_word(&d->lexer);
  for (const char *start = word.start, *end = start + word.size; start < end;) {
    const char *dot = memchr(start, '.', (size_t)(end - start));
    const ptx_text part = {start, (size_t)((dot ? dot : end) - start)};
    if (start == word.start) {
      d->statement.opcode = part;
    } else {
      add_modifier(d, part);
    }
    start += part.size + 1;
  }
  while (d->lexer.kind == TOKEN_DIRECTIVE) add_modifier(d, ptx_advance(&d->lexer));
}

void ptx_read_statement(ptx_decoder *d) {
  ptx_statement *statement = &d->statement;
  statement->guard = 0;
  statement->guard_is_negated = false;
  statement->modifier_count = statement->operand_count = statement->operands_seen = d->item_count = 0;
  if (ptx_skip(&d->lexer, '@')) {
    const ptx_operand guard = read_scalar(d);
    if (guard.kind != OPERAND_REGISTER || guard.type != TYPE_PRED)
      ptx_reject(d, "the guard is not a predicate");
    statement->guard = guard.value;
    statement->guard_is_negated = guard.is_negated;
  }
  read_mnemonic(d);
  while (!ptx_skip(&d->lexer, ';')) {
    if (statement->operand_count == MAX_STATEMENT_OPERANDS) ptx_reject(d, "too many operands");
    if (statement->operand_count) ptx_expect(&d->lexer, ',');
    statement->operands[statement->operand_count++] = read_operand(d);
  }
}

static const ptx_opcode *find_opcode(const ptx_statement *statement) {
  static const ptx_opcode *const families[] = {ptx_control_opcodes, PTX_FAMILIES};
  const size_t count = statement->modifier_count;
  const bool is_float = count && type_is_float(ptx_type_named(statement->modifiers[count - 1]));
  for (size_t i = 0; i < COUNT_OF(families); i++) {
    for (const ptx_opcode *opcode = families[i]; opcode->name; opcode++) {
      if (text_is(statement->opcode, opcode->name) &&
          opcode->types != (is_float ? INTEGER_TYPES : FLOAT_TYPES)) {
        return opcode;
      }
    }
  }
  return NULL;
}

void ptx_decode_statement(ptx_decoder *d) {
  const ptx_opcode *opcode = find_opcode(&d->statement);
  if (!opcode) ptx_reject(d, "unknown instruction");
  opcode->decode(d, opcode->variant);
  for (size_t i = 0; i < d->statement.modifier_count; i++) {
    if (d->statement.modifiers[i].size) ptx_reject(d, "unknown modifier in instruction");
  }
  if (d->statement.operands_seen < d->statement.operand_count) ptx_reject(d, "too many operands");
}

size_t ptx_operand_count(const ptx_decoder *d) {
  return d->statement.operand_count;
}

const ptx_operand *ptx_operand_at(ptx_decoder *d, size_t index) {
  if (index >= d->statement.operand_count) ptx_reject(d, "too few operands");
  if (index >= d->statement.operands_seen) d->statement.operands_seen = index + 1;
  return &d->statement.operands[index];
}

int ptx_accept_any(ptx_decoder *d, const char *choices) {
  for (size_t i = 0; i < d->statement.modifier_count; i++) {
    ptx_text *modifier = &d->statement.modifiers[i];
    const char *choice = choices;
    for (int index = 0; modifier->size && *choice; index++) {
      const char *end = strchrnul(choice, ' ');
      if ((size_t)(end - choice) == modifier->size && memcmp(choice, modifier->start, modifier->size) == 0) {
        modifier->size = 0;
        return index;
      }
      choice = end + (*end == ' ');
    }
  }
  return -1;
}

bool ptx_accept(ptx_decoder *d, const char *modifier) {
  return ptx_accept_any(d, modifier) >= 0;
}

bool ptx_sees(const ptx_decoder *d, const char *modifier) {
  for (size_t i = 0; i < d->statement.modifier_count; i++) {
    if (text_is(d->statement.modifiers[i], modifier)) return true;
  }
  return false;
}

void ptx_ignore_rest(ptx_decoder *d) {
  d->statement.modifier_count = 0;
  d->statement.operands_seen = d->statement.operand_count;
}

int ptx_choose(ptx_decoder *d, const char *choices) {
  const int index = ptx_accept_any(d, choices);
  ptx_require(d, index >= 0);
  return index;
}

const char *ptx_accept_prefix(ptx_decoder *d, const char *prefix) {
  const size_t size = strlen(prefix);
  for (size_t i = 0; i < d->statement.modifier_count; i++) {
    ptx_text *modifier = &d->statement.modifiers[i];
    if (modifier->size < size || memcmp(modifier->start, prefix, size) != 0) continue;
    modifier->size = 0;
    return modifier->start + size;
  }
  return NULL;
}

ptx_type ptx_take_type(ptx_decoder *d) {
  for (size_t i = 0; i < d->statement.modifier_count; i++) {
    ptx_text *modifier = &d->statement.modifiers[i];
    const ptx_type type = modifier->size ? ptx_type_named(*modifier) : TYPE_NONE;
    if (!type) continue;
    modifier->size = 0;
    return type;
  }
  ptx_reject(d, "missing or unknown type in instruction");
}

ptx_space ptx_take_space(ptx_decoder *d) {
  static const ptx_space spaces[] = {SPACE_GENERIC, SPACE_GLOBAL, SPACE_SHARED,  SPACE_PARAM, SPACE_LOCAL,
                                     SPACE_CONST,   SPACE_SHARED, SPACE_CLUSTER, SPACE_PARAM, SPACE_PARAM};
  return spaces[1 +
                ptx_accept_any(
                    d,
                    "global shared param local const shared::cta shared::cluster param::entry param::func")];
}

bool ptx_take_ordering(ptx_decoder *d) {
  ptx_accept(d, "mmio");
  ptx_accept_any(d, "cta cluster gpu sys");
  return ptx_accept_any(d, "weak volatile relaxed acquire release acq_rel sc") > 0;
}

void ptx_take_cache_hints(ptx_decoder *d) {
  const bool has_policy = ptx_accept(d, "L2::cache_hint");
  ptx_accept_any(d, "ca cg cs lu cv wb wt");
  while (ptx_accept_prefix(d, "L1::") || ptx_accept_prefix(d, "L2::")) continue;
  if (has_policy && d->statement.operand_count) d->statement.operand_count--;
}
