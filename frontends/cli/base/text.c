#include "frontends/cli/base/text.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdio.h>
#include <string.h>

#include "frontends/cli/base/pool.h"

void mask_control_codes(char *text) {
  for (unsigned char *at = (unsigned char *)text; *at; at++) {
    bool is_c1_control = at[0] == 0xc2 && at[1] >= 0x80 && at[1] < 0xa0;
    if (is_c1_control) at[1] = '?';
    if (is_c1_control || *at < ' ' || *at == 0x7f) *at = '?';
  }
}

const char *valid_utf8(const char *text) {
  json_t *checked = json_string(text);
  if (checked) {
    json_decref(checked);
    return text;
  }
  char *copy = pool_format("%s", text);
  for (char *at = copy; *at; at++) {
    if ((unsigned char)*at >= 0x80) *at = '?';
  }
  return copy;
}

const char *printable(const char *text) {
  char *copy = pool_format("%s", valid_utf8(text ? text : ""));
  mask_control_codes(copy);
  return copy;
}

bool ends_with(const char *text, const char *suffix) {
  size_t length = strlen(text), suffix_length = strlen(suffix);
  return length >= suffix_length && strcasecmp(text + length - suffix_length, suffix) == 0;
}

const char *format_numbers(const int64_t *numbers, size_t count) {
  size_t capacity = count * sizeof "-9223372036854775808" + 1, length = 0;
  char *text = POOL_NEW(char, capacity);
  for (size_t i = 0; i < count; i++) {
    length += (size_t)snprintf(text + length, capacity - length, "%s%" PRId64, i ? "," : "", numbers[i]);
  }
  return text;
}

const char *format_tensor(const xrt_tensor_info *tensor) {
  return pool_format("%s[%s]", xrt_type_name(tensor->type), format_numbers(tensor->dimensions, tensor->rank));
}

const char *format_bytes(size_t size) {
  static const char *const units[] = {"KiB", "MiB", "GiB", "TiB"};
  if (size < 1024) return pool_format("%zu B", size);
  size_t unit = 0;
  double scaled = (double)size / 1024;
  for (; scaled >= 1024 && unit + 1 < COUNT(units); unit++) scaled /= 1024;
  return pool_format("%.1f %s", scaled, units[unit]);
}

enum { LISTED_ITEMS = 6 };

void short_list_add(short_list *list, const char *item) {
  if (list->count < LISTED_ITEMS) list->text = list->count ? pool_format("%s, %s", list->text, item) : item;
  list->count++;
}

const char *short_list_text(const short_list *list) {
  if (list->count <= LISTED_ITEMS) return list->count ? list->text : "none";
  return pool_format("%s and %zu more", list->text, list->count - LISTED_ITEMS);
}
