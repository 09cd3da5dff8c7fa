/* A tokenizer's tables, as python/xrt/_export/language/vocabulary.py writes them. They are used where they
 * lie, so loading only checks them. */
#pragma once

#include "text/buffer.h"
#include "text/errors.h"

enum { NO_TOKEN = -1 };

enum {
  TOKEN_IS_CONTROL = 1,    /* No text is ever encoded as it. */
  TOKEN_STRIPS_BEFORE = 2, /* It swallows the white space before it. */
  TOKEN_STRIPS_AFTER = 4
};

typedef struct string_table {
  const uint32_t *starts; /* One more than there are tokens. */
  const char *bytes;
} string_table;

/* Tokens in the order of their spellings. */
typedef struct lexicon {
  const int32_t *tokens;
  size_t count;
} lexicon;

typedef struct merge_rule {
  int32_t right, rank, merged;
} merge_rule;

typedef struct vocabulary {
  text_view settings; /* JSON, for tokenizer.c. */
  size_t count;
  const uint8_t *flags;
  string_table spellings; /* What a token stands for in normalized text. */
  string_table texts;     /* What it adds to an answer. */
  lexicon words;
  lexicon added[2];             /* Added tokens, which are looked for before and after normalizing. */
  const int32_t *byte_tokens;   /* For each byte, its token or NO_TOKEN. */
  const uint32_t *merge_starts; /* For each left token, where its rules begin. They are sorted by `right`. */
  const merge_rule *merges;
  const double *scores; /* Only a Unigram model has them. */
} vocabulary;

/* The file must be aligned to 8 bytes, and outlive the vocabulary. */
bool vocabulary_init(vocabulary *self, text_view file, xrt_error *error);

static inline bool vocabulary_has(const vocabulary *self, int64_t token) {
  return token >= 0 && (uint64_t)token < self->count;
}

static inline text_view string_table_get(const string_table *self, int32_t token) {
  return (text_view){self->bytes + self->starts[token], self->starts[token + 1] - self->starts[token]};
}

/* Finds the tokens that begin a text, from the shortest to the longest. */
typedef struct prefix_search {
  lexicon candidates;
  text_view text;
  size_t length; /* Of the token that was found last. */
} prefix_search;

/* NO_TOKEN when there are no more. */
int32_t vocabulary_next_prefix(const vocabulary *self, prefix_search *search);
/* The word that is spelled so, or NO_TOKEN. */
int32_t vocabulary_find(const vocabulary *self, text_view spelling);
/* NULL if the two do not merge. */
const merge_rule *vocabulary_find_merge(const vocabulary *self, int32_t left, int32_t right);
