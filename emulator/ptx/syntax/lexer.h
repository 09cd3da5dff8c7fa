/* Splits PTX into tokens. */
#ifndef XRT_EMULATOR_PTX_SYNTAX_LEXER_H
#define XRT_EMULATOR_PTX_SYNTAX_LEXER_H

#include "emulator/ptx/types.h"

typedef enum {
  TOKEN_END,
  TOKEN_WORD,      /* a name, or an opcode with its modifiers */
  TOKEN_DIRECTIVE, /* without its dot */
  TOKEN_NUMBER,
  TOKEN_STRING,
  TOKEN_PUNCTUATION,
} ptx_token_kind;

typedef struct {
  ptx_escape *escape;
  const char *source; /* ends with NUL */
  ptx_token_kind kind;
  ptx_text token;
} ptx_lexer;

/* A number as written: TYPE_S64, TYPE_F32 or TYPE_F64. */
typedef struct {
  uint64_t bits;
  ptx_type type;
} ptx_literal;

ptx_lexer ptx_lexer_at(ptx_escape *escape, const char *source, const char *position);
/* Moves on, and returns the token that was current. */
ptx_text ptx_advance(ptx_lexer *lexer);
bool ptx_skip(ptx_lexer *lexer, char punctuation);
bool ptx_skip_directive(ptx_lexer *lexer, const char *name);
void ptx_skip_line(ptx_lexer *lexer);
/* Moves past the next `end` that is outside braces. */
void ptx_skip_past(ptx_lexer *lexer, char end);
void ptx_expect(ptx_lexer *lexer, char punctuation);
ptx_text ptx_expect_word(ptx_lexer *lexer);
ptx_literal ptx_expect_literal(ptx_lexer *lexer);
uint64_t ptx_expect_count(ptx_lexer *lexer, uint64_t limit);
/* Any "+ 4", "+ -4" or "- 4" that follows. */
int64_t ptx_read_offset(ptx_lexer *lexer);
_Noreturn void ptx_syntax_error(const ptx_lexer *lexer, const char *expected);

static inline bool lexer_sees(const ptx_lexer *lexer, char punctuation) {
  return lexer->kind == TOKEN_PUNCTUATION && *lexer->token.start == punctuation;
}

uint64_t ptx_literal_bits(ptx_literal literal, ptx_type type);
unsigned ptx_line_number(const char *source, const char *position);
/* The statement that starts at `position`, for messages. */
ptx_text ptx_statement_text(const char *position);

#endif
