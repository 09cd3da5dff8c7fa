#include "text/words.h"

bool unknown_encode(const word_model *self, text_view text, size_t first, token_list *out) {
  const int32_t *byte_tokens = self->tables->byte_tokens;
  size_t known = 0;
  while (known < text.size && byte_tokens[(uint8_t)text.data[known]] != NO_TOKEN) known++;
  if (known < text.size) {
    bool is_fused = self->fuses_unknown && out->count > first && out->data[out->count - 1] == self->unknown;
    return is_fused || self->unknown == NO_TOKEN || token_list_append(out, self->unknown);
  }
  for (size_t i = 0; i < text.size; i++) {
    if (!token_list_append(out, byte_tokens[(uint8_t)text.data[i]])) return false;
  }
  return true;
}
