#include "runtime/describe/writer.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "runtime/formats/encode.h"

enum { MAX_PIECE = 1024 };

/* The length of the UTF-8 character at the start of the text, or 0 if there is none. */
static size_t character_length(const uint8_t *text) {
  static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
  if (text[0] < 0x80) return 1;
  size_t length = text[0] >= 0xf8 ? 0 : text[0] >= 0xf0 ? 4 : text[0] >= 0xe0 ? 3 : text[0] >= 0xc0 ? 2 : 0;
  uint32_t code = text[0] & (0x7fU >> length);
  for (size_t i = 1; i < length; i++) {
    if ((text[i] & 0xc0) != 0x80) return 0;
    code = code << 6 | (text[i] & 0x3f);
  }
  bool is_surrogate = code >= 0xd800 && code < 0xe000;
  return code < smallest[length] || code > 0x10ffff || is_surrogate ? 0 : length;
}

static size_t format_piece(char piece[MAX_PIECE], const char *format, va_list arguments) {
  (void)vsnprintf(piece, MAX_PIECE, format, arguments);
  uint8_t *text = (uint8_t *)piece;
  size_t size = 0;
  while (text[size]) {
    size_t length = character_length(text + size);
    if (length == 0 || text[size] < ' ' || text[size] == 0x7f) text[size] = '?';
    size += XRT_MAX(length, 1);
  }
  return size;
}

static void append(xrt_writer *writer, const char *piece, size_t size) {
  if (size >= writer->text_capacity - writer->text_size) {
    size_t capacity = 2 * writer->text_capacity + MAX_PIECE;
    char *grown = capacity <= XRT_MAX_DESCRIPTION_BYTES ? realloc(writer->text, capacity) : NULL;
    writer->has_failed |= !grown;
    if (!grown) return;
    writer->text = grown;
    writer->text_capacity = capacity;
  }
  memcpy(writer->text + writer->text_size, piece, size);
  writer->text_size += size;
  writer->text[writer->text_size] = 0;
}

#define FORMAT_PIECE(piece, size, format)               \
  char piece[MAX_PIECE];                                \
  va_list arguments;                                    \
  va_start(arguments, format);                          \
  size_t size = format_piece(piece, format, arguments); \
  va_end(arguments)

void xrt_write(xrt_writer *writer, const char *format, ...) {
  FORMAT_PIECE(piece, size, format);
  append(writer, piece, size);
}

void xrt_write_line(xrt_writer *writer, const char *format, ...) {
  FORMAT_PIECE(piece, size, format);
  append(writer, piece, size);
  append(writer, "\n", 1);
}

static xrt_bytes checked(xrt_writer *writer, xrt_bytes made) {
  writer->has_failed |= !made.data;
  return made.data ? made : xrt_bytes_of("");
}

xrt_bytes xrt_writer_string(xrt_writer *writer, const char *format, ...) {
  FORMAT_PIECE(piece, size, format);
  const char *copy = xrt_arena_string(&writer->arena, xrt_bytes_of(piece));
  return checked(writer, (xrt_bytes){(const uint8_t *)copy, size});
}

xrt_bytes xrt_writer_device(xrt_writer *writer, uint32_t process, int64_t ordinal) {
  return xrt_writer_string(writer, "/job:localhost/replica:0/task:%u/device:GPU:%" PRId64, process, ordinal);
}

xrt_bytes xrt_writer_encode(xrt_writer *writer, const pb_msgdesc_t *fields, const void *message) {
  return checked(writer, xrt_pb_encode(&writer->arena, fields, message));
}

void *xrt_writer_allocate(xrt_writer *writer, size_t count, size_t size) {
  void *made = xrt_arena_allocate(&writer->arena, count, size);
  writer->has_failed |= !made;
  return made;
}

void xrt_writer_add(xrt_writer *writer, xrt_pb_list *list, xrt_bytes item) {
  xrt_bytes *added = XRT_APPEND(&writer->arena, list->items, list->count);
  writer->has_failed |= !added;
  if (added) *added = item;
}

void xrt_writer_add_number(xrt_writer *writer, xrt_pb_numbers *numbers, int64_t value) {
  int64_t *added = XRT_APPEND(&writer->arena, numbers->values, numbers->count);
  writer->has_failed |= !added;
  if (added) *added = value;
}

void xrt_writer_abandon(xrt_writer *writer) {
  free(writer->text);
  xrt_arena_free(&writer->arena);
}

/* A description is one block: the struct, the message and the text. */
xrt_status xrt_writer_finish(xrt_writer *writer, xrt_bytes proto, xrt_description **out_description,
                             xrt_error *error) {
  xrt_description *made =
      writer->has_failed ? NULL : calloc(1, sizeof *made + proto.size + writer->text_size + 1);
  if (made) {
    char *message = (char *)(made + 1);
    memcpy(message, proto.data, proto.size);
    if (writer->text) memcpy(message + proto.size, writer->text, writer->text_size);
    *made = (xrt_description){.text = message + proto.size, .proto = message, .proto_size = proto.size};
  }
  xrt_writer_abandon(writer);
  *out_description = made;
  return made ? XRT_OK : xrt_fail_memory(error);
}

void xrt_description_destroy(xrt_description *description) {
  free(description);
}
