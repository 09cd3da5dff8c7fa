#include "frontends/server/body.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "frontends/server/memory.h"

static bool fail_for_size(const body *self, failure *why) {
  return fail(why, FAILURE_TOO_LARGE, "the body is larger than --max-request-bytes, which is %zu",
              self->options->max_request_bytes);
}

bool body_init(body *self, const settings *options, const char *length, const char *encoding, failure *why) {
  *self = (body){.options = options, .expected = options->max_request_bytes};
  size_t declared = length ? strtoull(length, NULL, 10) : self->expected;
  if (declared > self->expected) return fail_for_size(self, why);
  if (!encoding || strcasecmp(encoding, "identity") == 0) {
    self->expected = declared;
    return true;
  }
  if (strcasecmp(encoding, "gzip") != 0 && strcasecmp(encoding, "deflate") != 0) {
    return fail(why, FAILURE_WRONG_ENCODING, "Content-Encoding must be gzip or deflate");
  }
  enum { EITHER_HEADER = 32 };
  self->is_compressed = inflateInit2(&self->stream, MAX_WBITS + EITHER_HEADER) == Z_OK;
  return self->is_compressed || fail_for_memory(why);
}

/* Memory follows what has arrived, so that a client cannot reserve it with a header alone. */
static bool make_room(body *self, size_t size, failure *why) {
  if (size > self->expected - self->size) return fail_for_size(self, why);
  if (size <= self->capacity - self->size) return true;
  size_t capacity = MIN(self->expected, 2 * (self->size + size)), growth = capacity - self->capacity;
  if (!memory_reserve(growth, why)) return false;
  char *data = realloc(self->data, capacity + BODY_PADDING);
  if (!data) {
    memory_unreserve(growth);
    return fail_for_memory(why);
  }
  self->data = data;
  self->capacity = capacity;
  return true;
}

static bool store(body *self, const void *data, size_t size, failure *why) {
  if (!size) return true;
  if (!make_room(self, size, why)) return false;
  memcpy(self->data + self->size, data, size);
  self->size += size;
  memset(self->data + self->size, 0, BODY_PADDING);
  return true;
}

static bool store_inflated(body *self, const char *data, size_t size, failure *why) {
  z_stream *stream = &self->stream;
  stream->next_in = (const Bytef *)data;
  stream->avail_in = size;
  do {
    Bytef piece[16384];
    stream->next_out = piece;
    stream->avail_out = sizeof piece;
    int result = inflate(stream, Z_NO_FLUSH);
    if (result == Z_MEM_ERROR) return fail_for_memory(why);
    self->is_stream_whole = result == Z_STREAM_END;
    if (self->is_stream_whole ? stream->avail_in > 0 : result != Z_OK && result != Z_BUF_ERROR) {
      return fail(why, FAILURE_INVALID, "the compressed body is damaged");
    }
    if (!store(self, piece, sizeof piece - stream->avail_out, why)) return false;
  } while (stream->avail_out == 0);
  return true;
}

bool body_append(body *self, const char *data, size_t size, failure *why) {
  return self->is_compressed ? store_inflated(self, data, size, why) : store(self, data, size, why);
}

bool body_finish(const body *self, failure *why) {
  return !self->is_compressed || self->is_stream_whole ||
         fail(why, FAILURE_INVALID, "the compressed body is cut short");
}

void body_release(body *self) {
  if (self->is_compressed) (void)inflateEnd(&self->stream);
  free(self->data);
  memory_unreserve(self->capacity);
  *self = (body){0};
}
