#include "runtime/formats/unwrap.h"

#include "runtime/base/file.h"
#include "runtime/formats/cache_entry.h"
#include "runtime/formats/executable_proto.h"
#include "runtime/formats/foreign.h"
#include "runtime/formats/ifrt.h"
#include "runtime/formats/pickle.h"

enum { MAX_OUTER_WRAPPERS = 4, LARGE_FILE_BYTES = 64 << 20, HEAD_BYTES = 4096 };

static bool starts_a_layer(xrt_bytes head) {
  return xrt_ifrt_matches(head) || xrt_pickle_matches(head) || xrt_cache_entry_matches(head) ||
         xrt_executable_proto_matches(head);
}

/* The IFRT header is tried first, because its length can imitate the other wrappers' magic numbers. */
static xrt_status open_layers(xrt_bytes *layer, xrt_expansion *expansion, xrt_container *container,
                              xrt_error *error) {
  for (int depth = 0; !xrt_ifrt_matches(*layer); depth++) {
    bool is_pickle = xrt_pickle_matches(*layer);
    if (!is_pickle && !xrt_cache_entry_matches(*layer)) {
      return xrt_executable_proto_open(*layer, expansion, container, error);
    }
    if (depth == MAX_OUTER_WRAPPERS) {
      return xrt_fail(error, XRT_MALFORMED,
                      "the file is pickled or compressed more than the limit of %d times",
                      MAX_OUTER_WRAPPERS);
    }
    xrt_bytes content;
    XRT_TRY(is_pickle ? xrt_pickle_open(*layer, &content, error)
                      : xrt_cache_entry_open(*layer, starts_a_layer, expansion, &content, error));
    *layer = content;
  }
  container->has_ifrt_header = true;
  xrt_bytes content;
  XRT_TRY(xrt_ifrt_open(*layer, &content, error));
  return xrt_executable_proto_open(content, expansion, container, error);
}

static xrt_status refuse_foreign(const xrt_foreign_kind *kind, xrt_error *error) {
  return xrt_fail(error, XRT_MALFORMED, "this is %s, not a compiled XLA executable; %s", kind->name,
                  kind->remedy);
}

/* A checkpoint of many gigabytes that is named by mistake is refused before it is read. */
static xrt_status check_head(const xrt_file *file, xrt_error *error) {
  uint8_t bytes[HEAD_BYTES];
  xrt_bytes head = {bytes, sizeof bytes};
  XRT_TRY(xrt_file_read_at(file, 0, bytes, sizeof bytes, error));
  if (starts_a_layer(head)) return XRT_OK;
  const xrt_foreign_kind *kind = xrt_foreign_identify(head);
  return kind ? refuse_foreign(kind, error) : XRT_OK;
}

xrt_status xrt_executable_file_read(const char *path, xrt_bytes *out_bytes, xrt_error *error) {
  xrt_file file;
  XRT_TRY(xrt_file_open(path, &file, error));
  xrt_status status = file.size > LARGE_FILE_BYTES ? check_head(&file, error) : XRT_OK;
  if (status == XRT_OK) status = xrt_file_read_all(&file, out_bytes, error);
  xrt_file_close(&file);
  return status;
}

xrt_status xrt_unwrap(xrt_bytes file, xrt_arena *arena, xrt_container *out_container, xrt_error *error) {
  *out_container = (xrt_container){0};
  xrt_expansion expansion = xrt_expansion_begin(file.size, arena);
  xrt_bytes layer = file;
  xrt_status status = open_layers(&layer, &expansion, out_container, error);
  /* Other formats are considered last, so that a guess never refuses a real executable. */
  const xrt_foreign_kind *kind = status == XRT_MALFORMED ? xrt_foreign_identify(layer) : NULL;
  return kind ? refuse_foreign(kind, error) : status;
}
