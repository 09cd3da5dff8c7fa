/* Turning one word into tokens, by byte-pair encoding or by SentencePiece's Unigram model. */
#pragma once

#include "text/vocabulary.h"

typedef struct word_model {
  const vocabulary *tables;
  bool is_byte_level;     /* A word starts as bytes, and not as characters. */
  bool takes_whole_words; /* A word that is in the vocabulary is not built by merging. */
  bool fuses_unknown;     /* A run of unknown characters makes one token. */
  int32_t unknown;        /* With NO_TOKEN, such characters are dropped. */
  double unknown_score;
} word_model;

/* These append to `out`, and return false when memory runs out. A word has from 1 to INT32_MAX bytes. The
 * scratch memory is kept for the next word. */
bool bpe_encode(const word_model *self, text_view word, byte_buffer *scratch, token_list *out);
bool unigram_encode(const word_model *self, text_view word, byte_buffer *scratch, token_list *out);

/* Appends text that is no word: a token for each byte if there are such, or else the unknown token. `first`
 * is where the current word begins in `out`. */
bool unknown_encode(const word_model *self, text_view text, size_t first, token_list *out);
