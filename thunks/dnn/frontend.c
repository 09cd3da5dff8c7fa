#include "thunks/dnn/frontend.h"

#include <ctype.h>
#include <stdlib.h>

#include "runtime/formats/shape.h"
#include "thunks/dnn/ubjson.h"

typedef struct {
  xrt_arena *arena;
  xrt_frontend_graph *graph;
  bool is_out_of_memory;
} reader;

static bool read_digits(xrt_bytes text, int base, int64_t *out_value) {
  char digits[18], *end;
  if (!text.size || text.size >= sizeof digits || !isxdigit(text.data[0])) return false;
  memcpy(digits, text.data, text.size);
  digits[text.size] = 0;
  *out_value = strtoll(digits, &end, base);
  return end == digits + text.size;
}

/* The frontend writes a float as its bits in hexadecimal, and a double as a number. */
static bool read_real(xrt_ubjson value, double *out_real) {
  if (value.marker != 'S') return xrt_ubjson_number(value, out_real);
  int64_t bits;
  float real;
  if (value.payload.size != 2 * sizeof real || !read_digits(value.payload, 16, &bits)) return false;
  memcpy(&real, &(uint32_t){(uint32_t)bits}, sizeof real);
  *out_real = real;
  return true;
}

static bool read_size(xrt_ubjson value, uint64_t *out_size) {
  int64_t size = -1;
  bool is_valid = xrt_ubjson_integer(value, &size) && size >= 0 && size <= XRT_MAX_BYTES;
  *out_size = (uint64_t)size;
  return is_valid;
}

static bool read_value(reader *self, int64_t uid, xrt_ubjson entry, void *item) {
  static const xrt_type types[] = {XRT_TYPE_S64, XRT_TYPE_S32, XRT_TYPE_F16,
                                   XRT_TYPE_F32, XRT_TYPE_F64, XRT_TYPE_BF16};
  xrt_frontend_value *out = item;
  xrt_ubjson value = xrt_ubjson_member(entry, "value");
  uint64_t index;
  out->uid = uid;
  if (!read_size(xrt_ubjson_member(entry, "index"), &index) || index >= XRT_COUNT(types)) return false;
  if (types[index] == XRT_TYPE_S64) return xrt_ubjson_integer(value, &out->value.s64);
  double real;
  if (!read_real(value, &real)) return false;
  /* Through version 1.22 there is no double, and its index is bfloat16's, written as a float. */
  bool is_older = types[index] == XRT_TYPE_F64 && value.marker == 'S';
  out->value = xrt_scalar_of(is_older ? XRT_TYPE_BF16 : types[index], real, 0);
  return true;
}

static bool read_alias(reader *self, int64_t uid, xrt_ubjson entry, void *item) {
  xrt_frontend_alias *out = item;
  out->whole = uid;
  return xrt_ubjson_integer(xrt_ubjson_at(entry, 0), &out->uid) &&
         read_size(xrt_ubjson_at(entry, 1), &out->offset);
}

static bool read_floats(reader *self, xrt_ubjson array, xrt_frontend_temporary *out) {
  size_t count = xrt_ubjson_count(array);
  float *floats = XRT_NEW(self->arena, float, count);
  self->is_out_of_memory = !floats;
  if (!floats) return false;
  out->floats = floats;
  out->size = count * sizeof *floats;
  xrt_ubjson_cursor cursor = xrt_ubjson_open(array);
  for (xrt_ubjson value; xrt_ubjson_next(&cursor, NULL, &value);) {
    double real;
    if (!read_real(value, &real)) return false;
    *floats++ = (float)real;
  }
  return true;
}

static bool read_temporary(reader *self, int64_t uid, xrt_ubjson entry, void *item) {
  enum { UPLOAD, ZERO, LEAVE };
  xrt_frontend_temporary *out = item;
  xrt_ubjson floats = xrt_ubjson_at(entry, 2);
  uint64_t action, limit = self->graph->workspace_size;
  out->uid = uid;
  if (!read_size(xrt_ubjson_at(entry, 0), &action) || action > LEAVE) return false;
  if (!read_size(xrt_ubjson_at(entry, 1), &out->offset) || out->offset > limit) return false;
  if (action == UPLOAD && !read_floats(self, floats, out)) return false;
  if (action == ZERO) {
    /* The size has been through a float, which may have rounded it up past the end. */
    double size;
    if (!read_real(xrt_ubjson_at(floats, 0), &size) || !(size >= 0 && size <= (float)(limit - out->offset)))
      return false;
    out->size = XRT_MIN((uint64_t)size, limit - out->offset);
  }
  return out->size <= limit - out->offset;
}

typedef bool entry_reader(reader *self, int64_t uid, xrt_ubjson entry, void *item);

/* A map from uids is a list of pairs, or in later versions an object. Gives NULL on failure. */
static void *read_map(reader *self, xrt_ubjson map, entry_reader *read, size_t item_size, size_t *out_count) {
  *out_count = xrt_ubjson_count(map);
  if (*out_count > XRT_FRONTEND_MAX_TENSORS) return NULL;
  uint8_t *items = xrt_arena_allocate(self->arena, *out_count, item_size);
  self->is_out_of_memory = !items;
  if (!items) return NULL;
  xrt_ubjson_cursor cursor = xrt_ubjson_open(map);
  xrt_bytes key;
  xrt_ubjson entry;
  for (uint8_t *item = items; xrt_ubjson_next(&cursor, &key, &entry); item += item_size) {
    int64_t uid;
    bool is_pair = map.marker == '[';
    bool has_uid = is_pair ? xrt_ubjson_integer(xrt_ubjson_at(entry, 0), &uid) : read_digits(key, 10, &uid);
    if (!has_uid || !read(self, uid, is_pair ? xrt_ubjson_at(entry, 1) : entry, item)) return NULL;
  }
  return items;
}

static bool read_uids(reader *self, xrt_ubjson array) {
  xrt_frontend_graph *graph = self->graph;
  graph->uid_count = xrt_ubjson_count(array);
  if (graph->uid_count < 1 || graph->uid_count > XRT_FRONTEND_MAX_TENSORS) return false;
  int64_t *uid = graph->uids = XRT_NEW(self->arena, int64_t, graph->uid_count);
  self->is_out_of_memory = !uid;
  if (!uid) return false;
  xrt_ubjson_cursor cursor = xrt_ubjson_open(array);
  for (xrt_ubjson value; xrt_ubjson_next(&cursor, NULL, &value);) {
    if (!xrt_ubjson_integer(value, uid++)) return false;
  }
  return true;
}

/* Gives the name of the first member that cannot be read, or NULL. */
static const char *read_members(reader *self, xrt_ubjson root) {
  xrt_frontend_graph *graph = self->graph;
  const char *name;
#define MEMBER(text) xrt_ubjson_member(root, name = (text))
  xrt_ubjson plan = MEMBER("cudnn_backend_data");
  graph->plan = plan.payload;
  if (plan.marker != 'S' || !plan.payload.size) return name;
  if (!read_size(MEMBER("fe_workspace_size"), &graph->workspace_size)) return name;
  if (!read_uids(self, MEMBER("variant_pack_uids"))) return name;
  graph->values =
      read_map(self, MEMBER("pass_by_values"), read_value, sizeof *graph->values, &graph->value_count);
  if (!graph->values) return name;
  graph->aliases = read_map(self, MEMBER("variant_pack_replacements"), read_alias, sizeof *graph->aliases,
                            &graph->alias_count);
  if (!graph->aliases) return name;
  graph->temporaries = read_map(self, MEMBER("workspace_modifications"), read_temporary,
                                sizeof *graph->temporaries, &graph->temporary_count);
  return graph->temporaries ? NULL : name;
#undef MEMBER
}

xrt_status xrt_frontend_graph_read(xrt_arena *arena, xrt_bytes bytes, xrt_frontend_graph *out_graph,
                                   xrt_error *error) {
  xrt_ubjson root;
  if (!xrt_ubjson_read(bytes, &root) || root.marker != '{') {
    return xrt_fail(error, XRT_MALFORMED, "its cuDNN graph is damaged: it is not a UBJSON object");
  }
  *out_graph = (xrt_frontend_graph){0};
  reader self = {arena, out_graph};
  const char *invalid = read_members(&self, root);
  if (self.is_out_of_memory) return xrt_fail_memory(error);
  if (!invalid) return XRT_OK;
  return xrt_fail(error, XRT_MALFORMED,
                  "its cuDNN graph is damaged, or newer than this xrt: %s is missing or invalid", invalid);
}
