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

/* Whether `text` goes on with all of `wanted`. It is left after that. */
static bool skip(byte_reader *text, byte_reader wanted, const vocabulary *tables) {
  for (int byte; (byte = read_byte(&wanted, tables)) != NO_BYTE;) {
    if (read_byte(text, tables) != byte) return false;
  }
  return true;
}

static byte_reader held_text(const slot *self, size_t start, size_t end) {
  return (byte_reader){self->tokens + start, self->tokens + end};
}

/* What follows the last marker, or all the text if it has none. */
static byte_reader after_last(byte_reader text, text_view marker, const vocabulary *tables) {
  byte_reader kept = text;
  while (marker.size) {
    byte_reader after = text;
    if (skip(&after, (byte_reader){.rest = marker}, tables)) kept = after;
    if (read_byte(&text, tables) == NO_BYTE) break;
  }
  return kept;
}

/* Whether the request has the first `asked` tokens of the slot's prompt, and then the answer. An answer that
 * is sent back can be divided into other tokens than those that made it, and can merge with the token before
 * it, so from there on text is compared. */
static bool repeats(const slot *self, const vocabulary *tables, const generation_settings *settings,
                    size_t common, size_t asked, byte_reader answer) {
  if (common + 1 < asked) return false;
  size_t start = common < asked ? common : asked;
  byte_reader sent = {settings->prompt + start, settings->prompt + settings->prompt_count};
  return settings->prompt_count > asked && skip(&sent, held_text(self, start, asked), tables) &&
         skip(&sent, answer, tables);
}

static bool is_next_turn(const slot *self, const language *text, const generation_settings *settings,
                         size_t common) {
  if (self->shown_count <= self->prompt_count) return false;
  if (common >= self->shown_count) return true;
  byte_reader answer = held_text(self, self->prompt_count, self->shown_count);
  if (repeats(self, text->tables, settings, common, self->prompt_count, answer)) return true;

  chat_omissions omitted = text->omissions;
  if (!self->is_message || omitted.token_count >= self->prompt_count) return false;
  size_t asked = self->prompt_count - omitted.token_count;
  return common + 1 >= asked && repeats(self, text->tables, settings, common, asked,
                                        after_last(answer, omitted.reasoning_end, text->tables));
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
  if (!key.size && !is_next_turn(self, text, settings, common)) return 0;
  if (common > self->filled_count) common = self->filled_count;
  return common < settings->prompt_count ? common : common - 1;
}

void slot_assign(slot *self, const generation_settings *settings, size_t reused_count) {
  memcpy(self->tokens, settings->prompt, settings->prompt_count * sizeof *self->tokens);
  self->token_count = self->prompt_count = self->shown_count = settings->prompt_count;
  self->filled_count = reused_count;
  self->is_message = settings->is_message;
  self->key_size = settings->cache_key.size;
  memcpy(self->key, settings->cache_key.data, self->key_size);
}

void slot_forget(slot *self) {
  self->token_count = self->prompt_count = self->shown_count = self->filled_count = 0;
}
