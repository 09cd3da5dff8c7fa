#include "text/unicode.h"

#include <stdlib.h>
#include <utf8proc.h>

/* Putting a run of marks in order takes quadratic time. Unicode's stream-safe format allows 30. */
enum { MAX_MARKS = 256 };

/* Returns the bytes read, or a negative number. */
static ptrdiff_t read_character(text_view text, size_t at, int32_t *out_character) {
  return utf8proc_iterate((const uint8_t *)text.data + at, (ptrdiff_t)(text.size - at), out_character);
}

bool unicode_check(text_view text, xrt_error *error) {
  for (size_t at = 0; at < text.size;) {
    int32_t character;
    ptrdiff_t length = (uint8_t)text.data[at] < 0x80 ? 1 : read_character(text, at, &character);
    if (length < 0)
      return language_fail(error, XRT_INVALID_ARGUMENT, "the text is not UTF-8 at byte %zu", at);
    at += (size_t)length;
  }
  return true;
}

static bool is_space_at(text_view text, size_t at, unsigned how) {
  int32_t character;
  (void)read_character(text, at, &character);
  if (character >= 0x1c && character <= 0x1f) return how & STRIP_SEPARATORS;
  utf8proc_category_t category = utf8proc_category(character);
  return (character >= '\t' && character <= '\r') || character == 0x85 || category == UTF8PROC_CATEGORY_ZS ||
         category == UTF8PROC_CATEGORY_ZL || category == UTF8PROC_CATEGORY_ZP;
}

text_view unicode_strip(text_view text, unsigned how) {
  size_t start = 0, end = text.size;
  while ((how & STRIP_START) && start < end && is_space_at(text, start, how)) {
    start += unicode_length(text.data[start]);
  }
  while ((how & STRIP_END) && start < end) {
    size_t last = end - 1;
    while ((text.data[last] & 0xc0) == 0x80) last--;
    if (!is_space_at(text, last, how)) break;
    end = last;
  }
  return text_slice(text, start, end);
}

size_t unicode_grapheme_end(text_view text, size_t start) {
  int32_t last, next, state = 0;
  size_t end = start + (size_t)read_character(text, start, &last);
  for (; end < text.size; last = next) {
    size_t length = (size_t)read_character(text, end, &next);
    if (utf8proc_grapheme_break_stateful(last, next, &state)) break;
    end += length;
  }
  return end;
}

static bool check_marks(text_view text, utf8proc_option_t options, xrt_error *error) {
  enum { MAX_PARTS = 32 };
  for (size_t at = 0, marks = 0; at < text.size;) {
    int32_t character, parts[MAX_PARTS];
    at += (size_t)read_character(text, at, &character);
    bool is_mark = utf8proc_decompose_char(character, parts, MAX_PARTS, options, NULL) > 0 &&
                   utf8proc_get_property(parts[0])->combining_class;
    marks = is_mark ? marks + 1 : 0;
    if (marks > MAX_MARKS) {
      return language_fail(error, XRT_INVALID_ARGUMENT, "the text has more than %d combining marks in a row",
                           MAX_MARKS);
    }
  }
  return true;
}

bool unicode_compose(text_view text, bool is_compatible, byte_buffer *out, xrt_error *error) {
  utf8proc_option_t options = UTF8PROC_STABLE | UTF8PROC_COMPOSE | (is_compatible ? UTF8PROC_COMPAT : 0);
  if (!check_marks(text, options, error)) return false;
  uint8_t *composed = NULL;
  ptrdiff_t size = utf8proc_map((const uint8_t *)text.data, (ptrdiff_t)text.size, &composed, options);
  bool is_added = size >= 0 && byte_buffer_append(out, (text_view){(const char *)composed, (size_t)size});
  free(composed);
  return is_added || language_fail_for_memory(error);
}
