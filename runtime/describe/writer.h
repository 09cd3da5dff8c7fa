/* Builds an xrt_description. Running out of memory is remembered and reported at the end, so the steps in
 * between need no checks: they yield empty values. */
#pragma once

#include <xrt.h>

#include "runtime/base/arena.h"
#include "runtime/base/options.h"
#include "runtime/formats/field.h"

enum { XRT_MAX_DESCRIPTION_BYTES = 1 << 28 };

typedef struct {
  xrt_arena arena;
  char *text;
  size_t text_size, text_capacity;
  bool has_failed;
} xrt_writer;

/* Opens an entry point. A small file can name very many devices, so the memory is limited. */
#define XRT_WRITER(writer, out_description, error) \
  XRT_ENSURE_ERROR(error);                         \
  XRT_REQUIRE(out_description, error);             \
  *(out_description) = NULL;                       \
  xrt_writer writer = {.arena.limit = XRT_MAX_DESCRIPTION_BYTES}

/* Add to the text. Only the second ends a line. */
void xrt_write(xrt_writer *writer, const char *format, ...) XRT_PRINTF(2);
void xrt_write_line(xrt_writer *writer, const char *format, ...) XRT_PRINTF(2);

/* A string field. Bytes that are no UTF-8, which protobuf's readers refuse, become '?'. */
xrt_bytes xrt_writer_string(xrt_writer *writer, const char *format, ...) XRT_PRINTF(2);
/* TensorFlow's name for a GPU. */
xrt_bytes xrt_writer_device(xrt_writer *writer, uint32_t process, int64_t ordinal);
xrt_bytes xrt_writer_encode(xrt_writer *writer, const pb_msgdesc_t *fields, const void *message);
#define XRT_ENCODE(writer, type, message) xrt_writer_encode(writer, type##_fields, (const type *){message})

/* Zeroed, or NULL. */
void *xrt_writer_allocate(xrt_writer *writer, size_t count, size_t size);
void xrt_writer_add(xrt_writer *writer, xrt_pb_list *list, xrt_bytes item);
void xrt_writer_add_number(xrt_writer *writer, xrt_pb_numbers *numbers, int64_t value);

/* Either ends the writer. */
xrt_status xrt_writer_finish(xrt_writer *writer, xrt_bytes proto, xrt_description **out_description,
                             xrt_error *error);
void xrt_writer_abandon(xrt_writer *writer);
