#include "document.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static size_t string_length(const char *text, size_t size) {
  size_t length = 1;
  while (length < size && text[length] != '"') length += text[length] == '\\' ? 2 : 1;
  return length < size ? length + 1 : size;
}

static bool is_in_word(char c) {
  return isalnum((unsigned char)c) || c == '-' || c == '+' || c == '.';
}

/* A string, a word such as a number, or any other character. */
static size_t token_length(const char *text, size_t size) {
  if (*text == '"') return string_length(text, size);
  size_t length = 0;
  while (length < size && is_in_word(text[length])) length++;
  return length ? length : 1;
}

/* Python's clients write these as numbers, and jansson refuses them. */
static bool needs_quotes(const char *token, size_t length) {
  enum { DIGITS_THAT_ALWAYS_FIT = 18 };
  if (length == 3) return memcmp(token, "NaN", 3) == 0;
  if (*token == '-') token++, length--;
  if (length == 8) return memcmp(token, "Infinity", 8) == 0;
  if (length <= DIGITS_THAT_ALWAYS_FIT) return false;
  while (length && isdigit((unsigned char)token[length - 1])) length--;
  return length == 0;
}

static json_t *load(const char *text, size_t size, failure *why) {
  json_error_t error;
  json_t *root = json_loadb(text, size, JSON_REJECT_DUPLICATES, &error);
  if (!root) {
    fail(why, HTTP_BAD_REQUEST, "the request is not JSON: %s, at byte %d", error.text, error.position);
  }
  return root;
}

static json_t *load_quoted(const char *text, size_t size, size_t quote_count, failure *why) {
  char *copy = malloc(size + 2 * quote_count), *end = copy;
  if (!copy) {
    fail_for_memory(why);
    return NULL;
  }
  for (size_t at = 0, length; at < size; at += length) {
    length = token_length(text + at, size - at);
    bool is_quoted = needs_quotes(text + at, length);
    if (is_quoted) *end++ = '"';
    end = mempcpy(end, text + at, length);
    if (is_quoted) *end++ = '"';
  }
  json_t *root = load(copy, end - copy, why);
  free(copy);
  return root;
}

json_t *document_parse(const char *text, size_t size, size_t max_values, failure *why) {
  size_t value_count = 0, quote_count = 0;
  for (size_t at = 0, length; at < size; at += length) {
    length = token_length(text + at, size - at);
    value_count += text[at] == ',' || text[at] == '[' || text[at] == '{';
    quote_count += needs_quotes(text + at, length);
  }
  if (value_count > max_values) {
    fail(why, HTTP_TOO_LARGE, "the JSON has %zu values, far more than the model's largest batch",
         value_count);
    return NULL;
  }
  return quote_count ? load_quoted(text, size, quote_count, why) : load(text, size, why);
}
