#include "runtime/formats/json.h"

#include <errno.h>

/* When jansson cannot enlarge its token buffer it drops a character and goes on, so a name can change, or a
 * string lose its end. The text is therefore read as `[0.00…0,TEXT]`: that number, as long as the text, makes
 * the buffer grow while a failure can still be noticed. */
enum { OPENING, DIGITS, COMMA, TEXT, CLOSING, PIECE_COUNT };

typedef struct {
  xrt_bytes pieces[PIECE_COUNT];
  size_t at;
  bool is_out_of_memory;
} feed;

static size_t read_piece(void *buffer, size_t capacity, void *state) {
  feed *from = state;
  while (from->at < PIECE_COUNT && !from->pieces[from->at].size) from->at++;
  from->is_out_of_memory |= errno == ENOMEM;
  if (from->at == PIECE_COUNT || from->is_out_of_memory) return 0;
  xrt_bytes *piece = &from->pieces[from->at];
  size_t size = XRT_MIN(capacity, piece->size);
  if (from->at == DIGITS) {
    memset(buffer, '0', size); /* NOLINT(bugprone-suspicious-memset-usage): the digit is meant. */
  } else {
    memcpy(buffer, piece->data, size);
    piece->data += size;
  }
  piece->size -= size;
  return size;
}

xrt_status xrt_json_parse(xrt_bytes text, json_t **out_root, xrt_error *error) {
  feed from = {{xrt_bytes_of("[0.0"), {NULL, text.size}, xrt_bytes_of(","), text, xrt_bytes_of("]")}};
  json_error_t fault;
  *out_root = NULL;
  errno = 0;
  json_t *pair = json_load_callback(read_piece, &from, JSON_REJECT_DUPLICATES, &fault);
  /* jansson reports most failed allocations as syntax errors. */
  if (!pair && (from.is_out_of_memory || errno == ENOMEM)) return xrt_fail_memory(error);
  *out_root = json_array_size(pair) == 2 ? json_incref(json_array_get(pair, 1)) : NULL;
  const char *reason = pair ? "more follows its end" : fault.text;
  json_decref(pair);
  return *out_root ? XRT_OK : xrt_fail(error, XRT_MALFORMED, "not valid JSON (%s)", reason);
}
