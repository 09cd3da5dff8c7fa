/* Safetensors: a little-endian length, that many bytes of JSON that describe the arrays, then their data. */
#include "runtime/formats/safetensors.h"

#include <stdlib.h>

#include "runtime/base/checksum.h"
#include "runtime/base/options.h"
#include "runtime/formats/damage.h"
#include "runtime/formats/foreign.h"
#include "runtime/formats/json.h"
#include "runtime/formats/wire.h"

enum { LENGTH_BYTES = 8, MAX_HEADER_MIB = 16, MAX_RANK = 64, HEAD_BYTES = 4096 };

static const char checksum_prefix[] = "xrt.xxh3.";

static const char *const type_names[] = {
    [XRT_TYPE_PRED] = "BOOL",
    [XRT_TYPE_S8] = "I8",
    [XRT_TYPE_S16] = "I16",
    [XRT_TYPE_S32] = "I32",
    [XRT_TYPE_S64] = "I64",
    [XRT_TYPE_U8] = "U8",
    [XRT_TYPE_U16] = "U16",
    [XRT_TYPE_U32] = "U32",
    [XRT_TYPE_U64] = "U64",
    [XRT_TYPE_F16] = "F16",
    [XRT_TYPE_F32] = "F32",
    [XRT_TYPE_F64] = "F64",
    [XRT_TYPE_C64] = "C64",
    [XRT_TYPE_BF16] = "BF16",
    [XRT_TYPE_F8E5M2] = "F8_E5M2",
    [XRT_TYPE_F8E4M3FN] = "F8_E4M3",
    [XRT_TYPE_F8E5M2FNUZ] = "F8_E5M2FNUZ",
    [XRT_TYPE_F8E4M3FNUZ] = "F8_E4M3FNUZ",
    [XRT_TYPE_F8E8M0FNU] = "F8_E8M0",
};

const char *xrt_safetensors_type_name(xrt_type type) {
  return (size_t)type < XRT_COUNT(type_names) ? type_names[type] : NULL;
}

static xrt_type type_named(const char *name) {
  for (size_t type = 0; type < XRT_COUNT(type_names); type++) {
    if (type_names[type] && strcmp(type_names[type], name) == 0) return (xrt_type)type;
  }
  return XRT_TYPE_INVALID;
}

static bool read_count(const json_t *list, size_t index, int64_t *out_count) {
  const json_t *number = json_array_get(list, index);
  *out_count = json_integer_value(number);
  return json_is_integer(number) && *out_count >= 0;
}

static xrt_status read_shape(const json_t *shape, xrt_arena *arena, xrt_array *array, xrt_error *error) {
  array->rank = json_array_size(shape);
  if (array->rank > MAX_RANK) {
    return xrt_fail(error, XRT_MALFORMED, "it has more than the limit of %d dimensions", MAX_RANK);
  }
  int64_t *dimensions = XRT_NEW(arena, int64_t, array->rank);
  if (!dimensions) return xrt_fail_memory(error);
  array->dimensions = dimensions;
  size_t size = xrt_type_size(array->type);
  for (size_t i = 0; i < array->rank; i++) {
    if (!read_count(shape, i, &dimensions[i]) || __builtin_mul_overflow(size, dimensions[i], &size)) {
      return xrt_fail_damaged(error, "dimension %zu is not a valid size", i);
    }
  }
  if (array->type != XRT_TYPE_INVALID && size != array->size) {
    return xrt_fail_damaged(error, "the shape needs %zu bytes and the offsets span %zu", size, array->size);
  }
  return XRT_OK;
}

static xrt_status read_array(const json_t *entry, size_t start, xrt_safetensors *file,
                             xrt_stored_array *stored, xrt_error *error) {
  const char *type = json_string_value(json_object_get(entry, "dtype"));
  const json_t *shape = json_object_get(entry, "shape");
  const json_t *offsets = json_object_get(entry, "data_offsets");
  int64_t begin, end;
  if (!type || !json_is_array(shape) || json_array_size(offsets) != 2 || !read_count(offsets, 0, &begin) ||
      !read_count(offsets, 1, &end) || begin > end) {
    return xrt_fail_damaged(error, "the entry lacks a valid dtype, shape or data_offsets");
  }
  if ((size_t)end > file->file.size - start) return xrt_fail_truncated(error, "this array or before it");
  stored->owner = file;
  stored->offset = start + (size_t)begin;
  stored->array.type = type_named(type);
  stored->array.size = (size_t)(end - begin);
  return read_shape(shape, &file->arena, &stored->array, error);
}

static int compare_names(const void *left, const void *right) {
  return strcmp(((const xrt_array *)left)->name, ((const xrt_array *)right)->name);
}

static xrt_status read_arrays(json_t *header, size_t start, xrt_safetensors *file, xrt_error *error) {
  file->arrays = XRT_NEW(&file->arena, xrt_stored_array, json_object_size(header));
  if (!file->arrays) return xrt_fail_memory(error);
  for (void *entry = json_object_iter(header); entry; entry = json_object_iter_next(header, entry)) {
    const char *name = json_object_iter_key(entry);
    if (strcmp(name, "__metadata__") == 0) continue;
    xrt_stored_array *stored = &file->arrays[file->count++];
    stored->array.name = xrt_arena_string(&file->arena, xrt_bytes_of(name));
    if (!stored->array.name) return xrt_fail_memory(error);
    xrt_status status = read_array(json_object_iter_value(entry), start, file, stored, error);
    if (status != XRT_OK) {
      xrt_error_prefix(error, "array \"%s\"", name);
      return status;
    }
  }
  qsort(file->arrays, file->count, sizeof *file->arrays, compare_names);
  return XRT_OK;
}

static xrt_status read_metadata(json_t *metadata, xrt_safetensors *file, xrt_error *error) {
  for (void *entry = json_object_iter(metadata); entry; entry = json_object_iter_next(metadata, entry)) {
    const char *key = json_object_iter_key(entry), *text = json_string_value(json_object_iter_value(entry));
    if (!text) continue;
    if (strcmp(key, "xrt.id") == 0 && !(file->id = xrt_arena_string(&file->arena, xrt_bytes_of(text)))) {
      return xrt_fail_memory(error);
    }
    file->has_only_shapes |= strcmp(key, "xrt.shapes_only") == 0;
    if (strncmp(key, checksum_prefix, strlen(checksum_prefix)) != 0) continue;
    xrt_stored_array *stored = xrt_stored_array_of(xrt_safetensors_find(file, key + strlen(checksum_prefix)));
    if (!stored) continue;
    stored->has_checksum = true;
    stored->checksum = strtoull(text, NULL, 16);
  }
  return XRT_OK;
}

static xrt_status refuse_other_format(xrt_bytes bytes, xrt_error *error) {
  const xrt_foreign_kind *kind = xrt_foreign_identify(bytes);
  const char *remedy =
      kind && kind->is_placeholder ? kind->remedy : "save the arrays with safetensors.numpy.save_file";
  if (!kind) return xrt_fail(error, XRT_MALFORMED, "this is not a safetensors file; %s", remedy);
  return xrt_fail(error, XRT_MALFORMED, "this is %s, not a safetensors file; %s", kind->name, remedy);
}

static xrt_status read_header(xrt_safetensors *file, xrt_error *error) {
  uint8_t head[HEAD_BYTES];
  xrt_bytes start = {head, XRT_MIN(file->file.size, sizeof head)};
  XRT_TRY(xrt_file_read_at(&file->file, 0, head, start.size, error));
  if (!xrt_safetensors_matches(start)) return refuse_other_format(start, error);
  size_t size = xrt_little_endian(head, LENGTH_BYTES);
  if (size > file->file.size - LENGTH_BYTES) return xrt_fail_truncated(error, "its safetensors header");
  if (size > (size_t)MAX_HEADER_MIB << 20) {
    return xrt_fail(error, XRT_MALFORMED, "its header is past the limit of %d MiB; split the file",
                    MAX_HEADER_MIB);
  }
  uint8_t *text = malloc(size + 1);
  if (!text) return xrt_fail_memory(error);
  json_t *header = NULL;
  xrt_status status = xrt_file_read_at(&file->file, LENGTH_BYTES, text, size, error);
  if (status == XRT_OK) status = xrt_json_parse((xrt_bytes){text, size}, &header, error);
  free(text);
  if (status == XRT_MALFORMED) return xrt_fail_damaged(error, "its header is %s", error->message);
  if (status == XRT_OK) status = read_arrays(header, LENGTH_BYTES + size, file, error);
  if (status == XRT_OK) status = read_metadata(json_object_get(header, "__metadata__"), file, error);
  json_decref(header);
  return status;
}

xrt_status xrt_stored_array_verify(const xrt_stored_array *stored, uint64_t checksum, xrt_error *error) {
  if (checksum == stored->checksum) return XRT_OK;
  return xrt_fail(
      error, XRT_MALFORMED,
      "the file is damaged: array \"%.120s\" does not match its checksum; copy it again, or if you "
      "changed the array, save the file without the old metadata",
      stored->array.name);
}

static xrt_status read_content(xrt_safetensors *file, xrt_error *error) {
  XRT_TRY(xrt_file_read_all(&file->file, &file->content, error));
  xrt_file_close(&file->file);
  /* Arrays may overlap, and hashing more than the file holds would let a small one take long. */
  size_t hashed = 0;
  for (xrt_stored_array *stored = file->arrays; stored < file->arrays + file->count; stored++) {
    xrt_array *array = &stored->array;
    array->data = file->content.data + stored->offset;
    if (!stored->has_checksum) continue;
    hashed += array->size;
    if (hashed > file->content.size) return xrt_fail_damaged(error, "its arrays overlap");
    XRT_TRY(xrt_stored_array_verify(stored, XXH3_64bits(array->data, array->size), error));
  }
  return XRT_OK;
}

static xrt_status open_file(const char *path, bool reads_content, xrt_safetensors **out_file,
                            xrt_error *error) {
  xrt_safetensors *file = calloc(1, sizeof *file);
  if (!file) return xrt_fail_memory(error);
  file->path = xrt_arena_string(&file->arena, xrt_bytes_of(path));
  xrt_status status = file->path ? xrt_file_open(path, &file->file, error) : xrt_fail_memory(error);
  if (status == XRT_OK) status = read_header(file, error);
  if (status == XRT_OK && reads_content) status = read_content(file, error);
  if (status != XRT_OK) {
    xrt_error_prefix(error, "%s", path);
    xrt_safetensors_destroy(file);
    return status;
  }
  *out_file = file;
  return XRT_OK;
}

xrt_status xrt_safetensors_open(const char *path, xrt_safetensors **out_file, xrt_error *error) {
  return open_file(path, false, out_file, error);
}

xrt_status xrt_safetensors_load(const char *path, xrt_safetensors **out_file, xrt_error *error) {
  XRT_ENSURE_ERROR(error);
  XRT_REQUIRE(out_file, error);
  *out_file = NULL;
  XRT_REQUIRE(path, error);
  return open_file(path, true, out_file, error);
}

void xrt_safetensors_destroy(xrt_safetensors *file) {
  if (!file) return;
  xrt_file_close(&file->file);
  xrt_file_free(file->content);
  xrt_arena_free(&file->arena);
  free(file);
}

const xrt_array *xrt_safetensors_get(const xrt_safetensors *file, size_t index) {
  return file && index < file->count ? &file->arrays[index].array : NULL;
}

const xrt_array *xrt_safetensors_find(const xrt_safetensors *file, const char *name) {
  if (!file || !name) return NULL;
  xrt_array key = {.name = name};
  return bsearch(&key, file->arrays, file->count, sizeof *file->arrays, compare_names);
}
