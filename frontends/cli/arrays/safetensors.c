#include "frontends/cli/arrays/safetensors.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

#include "frontends/cli/arrays/elements.h"
#include "frontends/cli/base/json.h"
#include "frontends/cli/base/pool.h"
#include "frontends/cli/base/text.h"

static void destroy_file(void *file) {
  xrt_safetensors_destroy(file);
}

bool safetensors_list(const char *path, stored_arrays *arrays) {
  xrt_safetensors *file;
  TRY_XRT(xrt_safetensors_load, path, &file);
  pool_adopt(file, destroy_file);
  const xrt_array *array;
  for (size_t i = 0; (array = xrt_safetensors_get(file, i)); i++) {
    const char *type_text = array->type == XRT_TYPE_INVALID ? "an unknown type" : xrt_type_name(array->type);
    *stored_arrays_add(arrays) = (stored_array){.array = *array, .path = path, .type_text = type_text};
  }
  return true;
}

bool safetensors_check(const char *path, const array_list *arrays) {
  for (size_t i = 0; i < arrays->count; i++) {
    const xrt_array *array = &arrays->items[i];
    if (xrt_safetensors_type_name(carrier_type(array->type))) continue;
    return fail("%s: safetensors has no type for %s, which is %s; write .npz instead", path, array->name,
                xrt_type_name(array->type));
  }
  return true;
}

static char *encode_header(const array_list *arrays) {
  json_t *header = allocated(json_object());
  json_int_t offset = 0;
  for (size_t i = 0; i < arrays->count; i++) {
    const xrt_array *array = &arrays->items[i];
    json_int_t end = offset + (json_int_t)array->size;
    json_t *entry =
        json_pack("{ss so s[II]}", "dtype", xrt_safetensors_type_name(carrier_type(array->type)), "shape",
                  numbers_json(array->dimensions, array->rank), "data_offsets", offset, end);
    if (json_object_set_new(header, valid_utf8(array->name), entry) != 0) break;
    offset = end;
  }
  char *text = json_object_size(header) == arrays->count ? json_dumps(header, JSON_COMPACT) : NULL;
  json_decref(header);
  return text;
}

bool safetensors_write(FILE *file, const array_list *arrays) {
  char *header = encode_header(arrays);
  if (!header) return false;
  /* Spaces pad the header so that the data is aligned. */
  int length = (int)(strlen(header) + 7) / 8 * 8;
  uint64_t stored_length = htole64((uint64_t)length);
  (void)fwrite(&stored_length, sizeof stored_length, 1, file);
  (void)fprintf(file, "%-*s", length, header);
  free(header);
  for (size_t i = 0; i < arrays->count; i++)
    (void)fwrite(arrays->items[i].data, 1, arrays->items[i].size, file);
  return !ferror(file);
}
