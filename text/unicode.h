/* UTF-8 text. All but unicode_check take text that is valid. */
#pragma once

#include "text/buffer.h"
#include "text/errors.h"

bool unicode_check(text_view text, xrt_error *error);

/* The bytes of the character that begins with this one. */
static inline size_t unicode_length(char lead) {
  uint8_t byte = (uint8_t)lead;
  return byte < 0x80 ? 1 : byte < 0xe0 ? 2 : byte < 0xf0 ? 3 : 4;
}

enum {
  STRIP_START = 1,
  STRIP_END = 2,
  STRIP_SEPARATORS = 4 /* Python, and so Jinja, counts U+001C to U+001F as white space too. */
};

/* Removes Unicode's White_Space. */
text_view unicode_strip(text_view text, unsigned how);

/* Where the grapheme cluster that begins at `start` ends. */
size_t unicode_grapheme_end(text_view text, size_t start);

/* Appends the text in the form NFC, or NFKC if `is_compatible`. */
bool unicode_compose(text_view text, bool is_compatible, byte_buffer *out, xrt_error *error);
