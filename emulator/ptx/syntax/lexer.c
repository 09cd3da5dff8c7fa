#include "emulator/ptx/syntax/lexer.h"

#include <locale.h>
#include <stdlib.h>

static bool is_digit(char c) {
  return c >= '0' && c <= '9';
}

static bool is_name_character(char c) {
  return ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || is_digit(c) || c == '_' || c == '$' || c == '%';
}

static const char *skip_blanks(const char *at) {
  for (;;) {
    while (*at && (uint8_t)*at <= ' ') at++;
    if (at[0] != '/' || (at[1] != '/' && at[1] != '*')) return at;
    const char *end = at[1] == '*' ? strstr(at + 2, "*/") : NULL;
    at = end ? end + 2 : strchrnul(at, '\n');
  }
}

static const char *skip_name(const char *at, bool with_dots) {
  for (;; at++) {
    if (at[0] == ':' && at[1] == ':') {
      at++;
    } else if (!is_name_character(*at) && !(with_dots && *at == '.')) {
      return at;
    }
  }
}

static const char *skip_number(const char *start) {
  const char *end = skip_name(start, true);
  const bool is_decimal = start + strspn(start, "0123456789.") == end - 1;
  const bool has_signed_exponent = is_decimal && (end[-1] | 0x20) == 'e' && (*end == '-' || *end == '+');
  return has_signed_exponent ? skip_name(end + 1, false) : end;
}

static void read_token(ptx_lexer *lexer, const char *position) {
  const char *start = skip_blanks(position), *end = start + 1;
  if (!*start) {
    lexer->kind = TOKEN_END;
    end = start;
  } else if (is_digit(*start)) {
    lexer->kind = TOKEN_NUMBER;
    end = skip_number(start);
  } else if (is_name_character(*start)) {
    lexer->kind = TOKEN_WORD;
    end = skip_name(start, true);
  } else if (*start == '.') {
    lexer->kind = TOKEN_DIRECTIVE;
    end = skip_name(++start, false);
  } else if (*start == '"') {
    lexer->kind = TOKEN_STRING;
    end = strchrnul(end, '"');
    end += *end != '\0';
  } else {
    lexer->kind = TOKEN_PUNCTUATION;
  }
  lexer->token = (ptx_text){start, (size_t)(end - start)};
}

ptx_lexer ptx_lexer_at(ptx_escape *escape, const char *source, const char *position) {
  ptx_lexer lexer = {.escape = escape, .source = source};
  read_token(&lexer, position);
  return lexer;
}

ptx_text ptx_advance(ptx_lexer *lexer) {
  const ptx_text token = lexer->token;
  read_token(lexer, token.start + token.size);
  return token;
}

bool ptx_skip(ptx_lexer *lexer, char punctuation) {
  if (!lexer_sees(lexer, punctuation)) return false;
  ptx_advance(lexer);
  return true;
}

bool ptx_skip_directive(ptx_lexer *lexer, const char *name) {
  if (lexer->kind != TOKEN_DIRECTIVE || !text_is(lexer->token, name)) return false;
  ptx_advance(lexer);
  return true;
}

void ptx_skip_line(ptx_lexer *lexer) {
  read_token(lexer, strchrnul(lexer->token.start, '\n'));
}

void ptx_skip_past(ptx_lexer *lexer, char end) {
  const char *at = lexer->token.start;
  for (size_t depth = 0; *(at += strcspn(at, end == ';' ? "{}/\";" : "{}/\""));) {
    if (*at == end && depth == 0) {
      read_token(lexer, at + 1);
      return;
    }
    depth += (*at == '{') - (*at == '}');
    if (*at == '"') at = strchrnul(at + 1, '"');
    const char *after_comment = *at == '/' ? skip_blanks(at) : at;
    at = after_comment + (after_comment == at && *at);
  }
  read_token(lexer, at);
  ptx_expect(lexer, end);
}

void ptx_expect(ptx_lexer *lexer, char punctuation) {
  if (!ptx_skip(lexer, punctuation)) ptx_syntax_error(lexer, (char[]){'\'', punctuation, '\'', '\0'});
}

ptx_text ptx_expect_word(ptx_lexer *lexer) {
  if (lexer->kind != TOKEN_WORD) ptx_syntax_error(lexer, "a name");
  return ptx_advance(lexer);
}

/* strtod would follow the host program's choice of decimal point. */
static double read_decimal(const ptx_lexer *lexer, char **out_end) {
  const locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
  if (!plain) ptx_throw(lexer->escape, PTX_OUT_OF_MEMORY, "out of host memory");
  const double value = strtod_l(lexer->token.start, out_end, plain);
  freelocale(plain);
  return value;
}

static ptx_literal read_number(ptx_lexer *lexer) {
  if (lexer->kind != TOKEN_NUMBER) ptx_syntax_error(lexer, "a number");
  const char *start = lexer->token.start;
  const int prefix = start[0] == '0' && lexer->token.size > 2 ? start[1] | 0x20 : 0;
  ptx_literal literal = {.type = prefix == 'f' ? TYPE_F32 : prefix == 'd' ? TYPE_F64 : TYPE_S64};
  char *end;
  if (prefix == 'f' || prefix == 'd' || prefix == 'b') {
    literal.bits = strtoull(start + 2, &end, prefix == 'b' ? 2 : 16);
  } else {
    literal.bits = strtoull(start, &end, 0);
    if (*end == '.' || (*end | 0x20) == 'e')
      literal = (ptx_literal){f64_bits(read_decimal(lexer, &end)), TYPE_F64};
  }
  if (end + (*end == 'U') != start + lexer->token.size) ptx_syntax_error(lexer, "a number");
  ptx_advance(lexer);
  return literal;
}

ptx_literal ptx_expect_literal(ptx_lexer *lexer) {
  const bool negative = ptx_skip(lexer, '-');
  ptx_literal literal = read_number(lexer);
  const uint64_t sign = (uint64_t)1 << (type_bits(literal.type) - 1);
  if (negative) literal.bits = type_is_float(literal.type) ? literal.bits ^ sign : -literal.bits;
  return literal;
}

uint64_t ptx_expect_count(ptx_lexer *lexer, uint64_t limit) {
  const ptx_lexer before = *lexer;
  const ptx_literal literal = read_number(lexer);
  if (literal.type != TYPE_S64 || literal.bits > limit) ptx_syntax_error(&before, "a smaller integer");
  return literal.bits;
}

int64_t ptx_read_offset(ptx_lexer *lexer) {
  uint64_t offset = 0;
  while (ptx_skip(lexer, '+') || lexer_sees(lexer, '-')) offset += ptx_expect_literal(lexer).bits;
  return (int64_t)offset;
}

void ptx_syntax_error(const ptx_lexer *lexer, const char *expected) {
  const ptx_text found = lexer->kind == TOKEN_END ? (ptx_text){"end of text", 11} : lexer->token;
  ptx_throw(lexer->escape, PTX_INVALID_PTX, "PTX line %u: expected %s, found '%s%.*s'",
            ptx_line_number(lexer->source, lexer->token.start), expected,
            lexer->kind == TOKEN_DIRECTIVE ? "." : "", TEXT_ARGUMENTS(found));
}

uint64_t ptx_literal_bits(ptx_literal literal, ptx_type type) {
  if (type == TYPE_PRED) return literal.bits ? UINT32_MAX : 0;
  if (literal.type == type || (type != TYPE_F32 && type != TYPE_F64)) return literal.bits;
  if (!type_is_float(literal.type)) return literal.bits;
  return ptx_float_encode(ptx_float_decode(literal.bits, literal.type), type, ROUND_NEAREST, false);
}

unsigned ptx_line_number(const char *source, const char *position) {
  unsigned line = 1;
  for (; source < position; source++) line += *source == '\n';
  return line;
}

ptx_text ptx_statement_text(const char *position) {
  return (ptx_text){position, strcspn(position, ";\n")};
}
