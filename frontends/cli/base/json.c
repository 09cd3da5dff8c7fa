#include "frontends/cli/base/json.h"

#include "frontends/cli/base/pool.h"
#include "frontends/cli/base/text.h"

json_t *text_json(const char *text) {
  return text ? allocated(json_string(valid_utf8(text))) : json_null();
}

json_t *count_json(uint64_t count) {
  return json_integer((json_int_t)count);
}

json_t *numbers_json(const int64_t *numbers, size_t count) {
  json_t *array = allocated(json_array());
  for (size_t i = 0; i < count; i++) append_json(array, json_integer(numbers[i]));
  return array;
}

void set_json(json_t *object, const char *key, json_t *value) {
  (void)allocated(json_object_set_new(object, key, value) == 0 ? object : NULL);
}

void append_json(json_t *array, json_t *value) {
  (void)allocated(json_array_append_new(array, value) == 0 ? array : NULL);
}

void print_json(json_t *value) {
  (void)json_dumpf(allocated(value), stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(7));
  (void)putchar('\n');
  json_decref(value);
}
