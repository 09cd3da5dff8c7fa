/* Views of text, and arrays that grow. A zeroed array is empty, and its owner frees `data`. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct text_view {
  const char *data;
  size_t size;
} text_view;

static inline text_view text_slice(text_view text, size_t start, size_t end) {
  return (text_view){start ? text.data + start : text.data, end - start};
}

text_view text_without_byte_order_mark(text_view text);

typedef struct byte_buffer {
  char *data;
  size_t size, capacity;
} byte_buffer;

typedef struct token_list {
  int32_t *data;
  size_t count, capacity;
} token_list;

/* These return false when memory runs out, and then change nothing. */
bool byte_buffer_reserve(byte_buffer *self, size_t more);
bool byte_buffer_append(byte_buffer *self, text_view text);
bool token_list_append(token_list *self, int32_t token);

static inline text_view byte_buffer_view(const byte_buffer *self) {
  return (text_view){self->data, self->size};
}
