#include "text/answer_text.h"

#include <stdlib.h>
#include <string.h>

#include "text/unicode.h"

static const text_view replacement = {"\xef\xbf\xbd", 3};

/* How much of the stop string is matched after one more byte. */
static size_t advance(const stop_matcher *stop, size_t matched, char byte) {
  while (matched && (matched == stop->size || stop->text[matched] != byte))
    matched = stop->borders[matched - 1];
  return matched + (stop->text[matched] == byte);
}

bool answer_text_add_stop(answer_text *self, text_view stop) {
  stop_matcher *made = &self->stops[self->stop_count++];
  *made = (stop_matcher){malloc(stop.size), calloc(stop.size, sizeof *made->borders), stop.size};
  if (!made->text || !made->borders) return false;
  memcpy(made->text, stop.data, stop.size);
  for (size_t i = 1; i < stop.size; i++) {
    made->borders[i] = (uint16_t)advance(made, made->borders[i - 1], stop.data[i]);
  }
  return true;
}

/* Looks through the text from `start` on. Of the stop strings that it completes, the first to begin wins. */
static void find_stops(answer_text *self, size_t start) {
  size_t end = self->text.size, held = 0, cut = SIZE_MAX;
  for (stop_matcher *stop = self->stops; stop < self->stops + self->stop_count; stop++) {
    for (size_t at = start; at < end; at++) {
      stop->matched = advance(stop, stop->matched, self->text.data[at]);
      if (stop->matched == stop->size && at + 1 - stop->size < cut) cut = at + 1 - stop->size;
    }
    if (stop->matched > held) held = stop->matched;
  }
  self->is_stopped = cut != SIZE_MAX;
  self->visible = self->is_stopped ? cut : end - held;
}

/* The narrow ranges rule out overlong forms, surrogates and numbers past U+10FFFF. */
static bool continues_character(const answer_text *self, uint8_t byte) {
  uint8_t lead = self->pending_size == 1 ? self->pending[0] : 0;
  uint8_t least = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
  uint8_t most = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
  return byte >= least && byte <= most;
}

static bool replace_pending(answer_text *self) {
  self->pending_size = 0;
  return byte_buffer_append(&self->text, replacement);
}

static bool append_byte(answer_text *self, uint8_t byte) {
  if (self->pending_size && !continues_character(self, byte) && !replace_pending(self)) return false;
  if (!self->pending_size && byte >= 0x80 && (byte < 0xc2 || byte > 0xf4)) return replace_pending(self);
  self->pending[self->pending_size++] = byte;
  text_view character = {(const char *)self->pending, self->pending_size};
  if (character.size < unicode_length(*character.data)) return true;
  self->pending_size = 0;
  return byte_buffer_append(&self->text, character);
}

bool answer_text_append(answer_text *self, text_view bytes) {
  size_t start = self->text.size;
  for (size_t i = 0; i < bytes.size; i++) {
    bool is_skipped = self->skips_space && bytes.data[i] == ' ';
    self->skips_space = false;
    if (!is_skipped && !append_byte(self, (uint8_t)bytes.data[i])) return false;
  }
  find_stops(self, start);
  return true;
}

bool answer_text_finish(answer_text *self) {
  if (self->is_stopped) return true;
  size_t start = self->text.size;
  if (self->pending_size && !replace_pending(self)) return false;
  find_stops(self, start);
  if (!self->is_stopped) self->visible = self->text.size;
  return true;
}

void answer_text_release(answer_text *self) {
  for (size_t i = 0; i < self->stop_count; i++) {
    free(self->stops[i].text);
    free(self->stops[i].borders);
  }
  free(self->text.data);
}
