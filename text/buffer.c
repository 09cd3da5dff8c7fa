#include "text/buffer.h"

#include <stdlib.h>
#include <string.h>

enum { FIRST_CAPACITY = 64 };

text_view text_without_byte_order_mark(text_view text) {
  static const text_view mark = {"\xef\xbb\xbf", 3};
  bool has_mark = text.size >= mark.size && memcmp(text.data, mark.data, mark.size) == 0;
  return has_mark ? text_slice(text, mark.size, text.size) : text;
}

bool byte_buffer_reserve(byte_buffer *self, size_t more) {
  if (self->data && more <= self->capacity - self->size) return true;
  size_t capacity = self->size + (more > self->size ? more : self->size) + FIRST_CAPACITY;
  char *data = realloc(self->data, capacity);
  if (!data) return false;
  self->data = data;
  self->capacity = capacity;
  return true;
}

bool byte_buffer_append(byte_buffer *self, text_view text) {
  if (!byte_buffer_reserve(self, text.size)) return false;
  if (text.size) memcpy(self->data + self->size, text.data, text.size);
  self->size += text.size;
  return true;
}

bool token_list_append(token_list *self, int32_t token) {
  if (self->count == self->capacity) {
    size_t capacity = 2 * self->capacity + FIRST_CAPACITY;
    int32_t *data = reallocarray(self->data, capacity, sizeof *data);
    if (!data) return false;
    self->data = data;
    self->capacity = capacity;
  }
  self->data[self->count++] = token;
  return true;
}
