#include "runtime/formats/cache_entry.h"

#define ZLIB_CONST
#include <limits.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "runtime/formats/damage.h"
#include "runtime/formats/wire.h"

enum { COMPILE_TIME_BYTES = 4, USUAL_RATIO = 4, HEAD_BYTES = 4 << 10 };

/* A stream need not state its size. Output that overflows the buffer wraps around and is only counted, so
 * that memory is committed only once the size is known to be within the limit. */
typedef struct {
  uint8_t *data;
  size_t capacity;
  size_t total;
  size_t limit;
} ring;

static bool is_zstd(xrt_bytes bytes) {
  return xrt_bytes_start_with(bytes, "\x28\xb5\x2f\xfd");
}

static bool is_zlib(xrt_bytes bytes) {
  return bytes.size >= 2 && bytes.data[0] == 0x78 && (0x7800 + bytes.data[1]) % 31 == 0 &&
         !(bytes.data[1] & 0x20);
}

bool xrt_cache_entry_matches(xrt_bytes bytes) {
  return is_zstd(bytes) || is_zlib(bytes);
}

static xrt_status expand_zlib(xrt_bytes input, ring *output, xrt_error *error) {
  z_stream stream = {.next_in = input.data};
  int result = inflateInit(&stream);
  while (result == Z_OK && output->total <= output->limit) {
    size_t position = output->total % output->capacity;
    stream.avail_in = (uInt)XRT_MIN(input.size - stream.total_in, UINT_MAX);
    stream.next_out = output->data + position;
    stream.avail_out = (uInt)XRT_MIN(output->capacity - position, UINT_MAX);
    result = inflate(&stream, Z_NO_FLUSH);
    output->total = stream.total_out;
  }
  (void)inflateEnd(&stream);
  if (result == Z_OK || result == Z_STREAM_END) return XRT_OK;
  if (result == Z_MEM_ERROR) return xrt_fail_memory(error);
  if (result == Z_BUF_ERROR) return xrt_fail_truncated(error, "a zlib stream");
  return xrt_fail_damaged(error, "its zlib stream does not decode");
}

static xrt_status run_zstd(ZSTD_DStream *stream, xrt_bytes bytes, ring *output, xrt_error *error) {
  ZSTD_inBuffer input = {bytes.data, bytes.size, 0};
  while (output->total <= output->limit) {
    size_t position = output->total % output->capacity;
    ZSTD_outBuffer window = {output->data + position, output->capacity - position, 0};
    size_t result = ZSTD_decompressStream(stream, &window, &input);
    if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation) return xrt_fail_memory(error);
    if (ZSTD_isError(result)) return xrt_fail_damaged(error, "zstd says \"%s\"", ZSTD_getErrorName(result));
    output->total += window.pos;
    if (input.pos < input.size) continue;
    if (result == 0) break;
    if (window.pos < window.size) return xrt_fail_truncated(error, "a zstd stream");
  }
  return XRT_OK;
}

static xrt_status expand_zstd(xrt_bytes input, ring *output, xrt_error *error) {
  ZSTD_DStream *stream = ZSTD_createDStream();
  if (!stream) return xrt_fail_memory(error);
  xrt_status status = run_zstd(stream, input, output, error);
  ZSTD_freeDStream(stream);
  return status;
}

/* Stops soon after `limit` bytes. */
static xrt_status expand(xrt_bytes input, uint64_t capacity, size_t limit, xrt_expansion *expansion,
                         ring *out_ring, xrt_error *error) {
  *out_ring = (ring){.capacity = XRT_MAX(capacity, HEAD_BYTES), .limit = limit};
  XRT_TRY(xrt_expansion_allocate(expansion, out_ring->capacity, &out_ring->data, error));
  return is_zstd(input) ? expand_zstd(input, out_ring, error) : expand_zlib(input, out_ring, error);
}

static uint64_t likely_size(xrt_bytes input) {
  uint64_t stated =
      is_zstd(input) ? ZSTD_getFrameContentSize(input.data, input.size) : ZSTD_CONTENTSIZE_ERROR;
  return stated < ZSTD_CONTENTSIZE_ERROR ? stated : USUAL_RATIO * input.size;
}

static xrt_bytes content_of(const ring *output) {
  xrt_bytes content = {output->data, output->total}, compile_time;
  /* The big-endian compile time starts with a zero, as no executable does. A file that someone compressed
   * by hand lacks it. */
  if (content.size && content.data[0] == 0) (void)xrt_wire_take(&content, COMPILE_TIME_BYTES, &compile_time);
  return content;
}

xrt_status xrt_cache_entry_open(xrt_bytes bytes, bool (*is_wanted)(xrt_bytes head), xrt_expansion *expansion,
                                xrt_bytes *out_content, xrt_error *error) {
  ring output;
  XRT_TRY(expand(bytes, HEAD_BYTES, HEAD_BYTES - 1, expansion, &output, error));
  if (output.total == HEAD_BYTES && is_wanted(content_of(&output))) {
    XRT_TRY(expand(bytes, likely_size(bytes), expansion->left, expansion, &output, error));
    /* If that stopped at the limit, this allocation is refused. */
    if (output.total > output.capacity)
      XRT_TRY(expand(bytes, output.total, output.total, expansion, &output, error));
  }
  *out_content = content_of(&output);
  return XRT_OK;
}
