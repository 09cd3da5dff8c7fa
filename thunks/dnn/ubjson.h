/* Reads Universal Binary JSON in place, without allocating and without trusting it. */
#pragma once

#include "runtime/base/bytes.h"

enum { XRT_UBJSON_MAX_DEPTH = 32 };

/* A value that is well formed throughout. A zeroed one is absent, and has no members. */
typedef struct {
  uint8_t marker;    /* Such as 'S' or '['. */
  xrt_bytes payload; /* A string's text, a number's bytes, or what follows a container's marker. */
} xrt_ubjson;

/* False unless the bytes are exactly one value. */
bool xrt_ubjson_read(xrt_bytes bytes, xrt_ubjson *out_value);

typedef struct {
  xrt_bytes rest;
  uint8_t closer;  /* ']' or '}'; 0 for anything but a container. */
  uint8_t element; /* The marker that all elements share, or 0. */
  int64_t left;    /* -1 if the closer ends the container. */
} xrt_ubjson_cursor;

xrt_ubjson_cursor xrt_ubjson_open(xrt_ubjson container);
/* False at the end. The key is empty in an array, and may be NULL. */
bool xrt_ubjson_next(xrt_ubjson_cursor *cursor, xrt_bytes *out_key, xrt_ubjson *out_value);

/* These take time in proportion to the container's bytes, and give an absent value if there is none. */
xrt_ubjson xrt_ubjson_member(xrt_ubjson object, const char *name);
xrt_ubjson xrt_ubjson_at(xrt_ubjson array, size_t index);
size_t xrt_ubjson_count(xrt_ubjson container);

/* False for a value of another type. An integer is also a number. */
bool xrt_ubjson_integer(xrt_ubjson value, int64_t *out_integer);
bool xrt_ubjson_number(xrt_ubjson value, double *out_number);
