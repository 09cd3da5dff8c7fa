/* Building JSON, where nothing can fail but for lack of memory, which ends the command. */
#pragma once

#include <jansson.h>
#include <xrt.h>

/* A string from any bytes, or null for NULL. */
json_t *text_json(const char *text);
json_t *count_json(uint64_t count);
json_t *numbers_json(const int64_t *numbers, size_t count);

/* These take over the value. */
void set_json(json_t *object, const char *key, json_t *value);
void append_json(json_t *array, json_t *value);
void print_json(json_t *value);
