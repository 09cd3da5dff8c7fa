/* Text for people. Names come from files and may hold any bytes. Results live in the pool. */
#pragma once

#include <xrt.h>

void mask_control_codes(char *text);

/* The text if it is UTF-8; otherwise a copy with '?' for every byte that is not ASCII. */
const char *valid_utf8(const char *text);
/* The same with '?' for control codes too, for a terminal. */
const char *printable(const char *text);

bool ends_with(const char *text, const char *suffix);

/* Such as "8,16". */
const char *format_numbers(const int64_t *numbers, size_t count);
/* Such as "f32[8,16]". */
const char *format_tensor(const xrt_tensor_info *tensor);
/* Such as "1.5 MiB". */
const char *format_bytes(size_t size);

/* The first few of any number of items, as in "a, b, c and 9 more". Start with a zeroed one. */
typedef struct {
  const char *text;
  size_t count;
} short_list;

void short_list_add(short_list *list, const char *item);
const char *short_list_text(const short_list *list);
