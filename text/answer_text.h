/* An answer's text as its tokens arrive. What may be shown is always whole UTF-8, and never holds any part of
 * the stop string that ends it. */
#pragma once

#include "text/buffer.h"

enum { MAX_STOP_COUNT = 16, MAX_STOP_SIZE = 1024 };

typedef struct stop_matcher {
  char *text;
  uint16_t *borders; /* For the Knuth-Morris-Pratt search. */
  size_t size, matched;
} stop_matcher;

/* A zeroed one is empty, and has no stop strings. */
typedef struct answer_text {
  byte_buffer text;
  size_t visible; /* The bytes that may be shown. The rest might begin a stop string. */
  bool is_stopped;
  bool skips_space;   /* Set it to drop a space at the start. */
  uint8_t pending[4]; /* The start of a character. */
  size_t pending_size;
  stop_matcher stops[MAX_STOP_COUNT];
  size_t stop_count;
} answer_text;

/* All three return false when memory runs out. A stop string is UTF-8 of 1 to MAX_STOP_SIZE bytes. */
bool answer_text_add_stop(answer_text *self, text_view stop);
/* Bytes that are not UTF-8 become U+FFFD. Call it no more once `is_stopped` is set. */
bool answer_text_append(answer_text *self, text_view bytes);
/* Makes visible what was held back. */
bool answer_text_finish(answer_text *self);

static inline bool answer_text_holds_back(const answer_text *self) {
  return self->pending_size || self->visible < self->text.size;
}

void answer_text_release(answer_text *self);
