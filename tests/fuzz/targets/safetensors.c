/* Safetensors files. The input is the header; its length and some data are added here. */
#include <xrt.h>

#include "runtime/formats/wire.h"
#include "tests/fuzz/fuzz.h"

enum { DATA_BYTES = 4096 };

static void load(xrt_bytes content) {
  xrt_safetensors *file;
  xrt_error error;
  xrt_status status = xrt_safetensors_load(path_with(content), &file, &error);
  if (status != XRT_OK) fuzz_check_refusal(status, &error);
  const xrt_array *array;
  for (size_t i = 0; (array = xrt_safetensors_get(file, i)); i++) {
    FUZZ_CHECK(xrt_safetensors_find(file, array->name) == array && array->size <= content.size);
    size_t size = xrt_type_size(array->type);
    for (size_t j = 0; j < array->rank; j++) size *= (size_t)array->dimensions[j];
    FUZZ_CHECK(array->type == XRT_TYPE_INVALID || size == array->size);
    fuzz_touch(array->data, array->size);
  }
  xrt_safetensors_destroy(file);
}

void fuzz_one(xrt_bytes input) {
  load(xrt_bytes_start_with(input, "{") ? JOIN(little_endian(input.size, 8), input, zeros(DATA_BYTES))
                                        : input);
}

static void add_header(xrt_bytes file) {
  fuzz_add_seed((xrt_bytes){file.data + 8, xrt_little_endian(file.data, 8)});
}

void fuzz_seeds(void) {
  fuzz_for_each_fixture("common/*/inputs.safetensors", add_header);
  fuzz_add_seed(JOIN(little_endian(19, 8), LITERAL("{\"__metadata__\":{}}")));
}
