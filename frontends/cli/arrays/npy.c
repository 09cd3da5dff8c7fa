#include "frontends/cli/arrays/npy.h"

#include "frontends/cli/arrays/elements.h"
#include "frontends/cli/base/pool.h"

static FILE *open_file(const stored_array *stored) {
  return fopen(stored->path, "rbe");
}

/* Reads the header into `header`, and the elements if there is a place for them. */
static bool read_stream(const stored_array *stored, stored_array *header, void *elements) {
  FILE *file = stored->open(stored);
  const char *fault = file ? npy_header_read(file, header) : "it cannot be opened";
  if (!fault && elements && fread(elements, 1, stored->array.size, file) != stored->array.size) {
    fault = "it ends before the array's last element";
  }
  if (file && fclose(file) != 0 && !fault) fault = "it fails its checksum";
  if (!fault) return true;
  const char *entry = stored->location ? pool_format(": array \"%s\"", stored->array.name) : "";
  return fail("%s%s: the file is truncated or damaged: %s; save it again with NumPy", stored->path, entry,
              fault);
}

bool npy_describe(stored_array *stored) {
  return read_stream(stored, stored, NULL);
}

bool npy_list(const char *path, stored_arrays *arrays) {
  stored_array *stored = stored_arrays_add(arrays);
  *stored = (stored_array){.path = path, .open = open_file};
  return npy_describe(stored);
}

static void reverse_each(uint8_t *bytes, size_t size, size_t width) {
  for (uint8_t *word = bytes; word < bytes + size; word += width) {
    for (size_t low = 0, high = width - 1; low < high; low++, high--) {
      uint8_t byte = word[low];
      word[low] = word[high];
      word[high] = byte;
    }
  }
}

static const void *to_row_major(const xrt_array *array, xrt_type type, const void *elements) {
  int64_t *minor_to_major = POOL_NEW(int64_t, array->rank);
  for (size_t i = 0; i < array->rank; i++) minor_to_major[i] = (int64_t)i;
  size_t width = xrt_type_size(type);
  xrt_tensor_info layout = {.type = type,
                            .element_bits = (uint32_t)(8 * width),
                            .rank = array->rank,
                            .dimensions = array->dimensions,
                            .minor_to_major = minor_to_major,
                            .element_count = array->size / width,
                            .size = array->size};
  void *reordered = pool_allocate(array->size, 1);
  xrt_tensor_unpack(&layout, elements, reordered);
  return reordered;
}

const void *npy_read_elements(const stored_array *stored) {
  const xrt_array *array = &stored->array;
  uint8_t *elements = pool_allocate(array->size, 1);
  stored_array skipped_header = {0};
  if (!read_stream(stored, &skipped_header, elements)) return NULL;
  xrt_type type = stored->opaque_size == 2 ? XRT_TYPE_U16 : stored->opaque_size ? XRT_TYPE_U8 : array->type;
  if (stored->is_big_endian) {
    reverse_each(elements, array->size, xrt_type_size(type) / (kind_of(type) == ELEMENT_COMPLEX ? 2 : 1));
  }
  return stored->is_column_major ? to_row_major(array, type, elements) : elements;
}

bool npy_write(FILE *file, const xrt_array *array) {
  npy_header_write(file, array);
  (void)fwrite(array->data, 1, array->size, file);
  return !ferror(file);
}
