/* A request's body as it arrives, within the limits on one body and on all. */
#pragma once

#define ZLIB_CONST
#include <zlib.h>

#include "frontends/server/settings.h"
#include "serving/failure.h"

/* Zeros that follow the data, for parsers that read ahead. */
enum { BODY_PADDING = 64 };

typedef struct body {
  const settings *options;
  char *data;
  size_t size, capacity;
  size_t expected; /* The most that it can become. */
  bool is_compressed, is_stream_whole;
  z_stream stream;
} body;

/* `length` and `encoding` are the values of those headers, or NULL. Release it even after a failure. */
bool body_init(body *self, const settings *options, const char *length, const char *encoding, failure *why);
bool body_append(body *self, const char *data, size_t size, failure *why);
bool body_finish(const body *self, failure *why);
/* May be repeated. */
void body_release(body *self);
