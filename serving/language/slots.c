#include "slots.h"

#include <string.h>

/* Reads tokens as bytes, without white space, which chat templates often trim. */
typedef struct byte_reader {
  const int32_t *next, *end;
  text_view rest;
} byte_reader;

enum { NO_BYTE = -1 };

static int read_byte(byte_reader *self, const vocabulary *tables) {
  for (;;) {
    while (!self->rest.size && self->next < self->end)
      self->rest = string_table_get(&tables->texts, *self->next++);
    if (!self->rest.size) return NO_BYTE;
    int byte = (uint8_t)*self->rest.data;
    self->rest = text_slice(self->rest, 1, self->rest.size);
    if (byte > ' ') return byte;
  }
}

/* An answer that is sent back can be divided into other tokens than those that made it, so from the first
 * token that differs, text is compared. */
static bool is_next_turn(const slot *self, const vocabulary *tables, const generation_settings *settings,
                         size_t common) {
  if (self->shown_count <= self->prompt_count || common + 1 < self->prompt_count) return false;
  if (common >= self->shown_count) return true;
  byte_reader held = {self->tokens + common, self->tokens + self->shown_count};
  byte_reader sent = {settings->prompt + common, settings->prompt + settings->prompt_count};
  for (int byte; (byte = read_byte(&held, tables)) != NO_BYTE;) {
    if (read_byte(&sent, tables) != byte) return false;
  }
  return settings->prompt_count > self->prompt_count;
}

size_t slot_reusable_count(const slot *self, const language *text, const generation_settings *settings) {
  text_view key = settings->cache_key;
  if (!text->reuses_cache || key.size != self->key_size || memcmp(key.data, self->key, key.size) != 0)
    return 0;
  size_t common = 0;
  while (common < self->token_count && common < settings->prompt_count &&
         self->tokens[common] == settings->prompt[common]) {
    common++;
  }
  if (!key.size && !is_next_turn(self, text->tables, settings, common)) return 0;
  if (common > self->filled_count) common = self->filled_count;
  return common < settings->prompt_count ? common : common - 1;
}

void slot_assign(slot *self, const generation_settings *settings, size_t reused_count) {
  memcpy(self->tokens, settings->prompt, settings->prompt_count * sizeof *self->tokens);
  self->token_count = self->prompt_count = self->shown_count = settings->prompt_count;
  self->filled_count = reused_count;
  self->key_size = settings->cache_key.size;
  memcpy(self->key, settings->cache_key.data, self->key_size);
}

void slot_forget(slot *self) {
  self->token_count = self->prompt_count = self->shown_count = self->filled_count = 0;
}
