/* The command's reader of .npy and .npz files. */
#include "frontends/cli/arrays/array_file.h"
#include "frontends/cli/arrays/npy_header.h"
#include "frontends/cli/arrays/npz.h"
#include "frontends/cli/base/pool.h"
#include "tests/fuzz/fuzz.h"

/* The command reads an array only if the program has an input of its type and shape. */
enum { LARGEST_INPUT = 1 << 20 };

void fuzz_one(xrt_bytes input) {
  stored_arrays arrays = {0};
  bool is_listed = array_file_list(path_with(input), &arrays);
  for (size_t i = 0; is_listed && i < arrays.count; i++) {
    const stored_array *stored = &arrays.items[i];
    FUZZ_CHECK(stored->type_text);
    bool has_type = stored->array.type != XRT_TYPE_INVALID || stored->opaque_size;
    const void *elements = has_type && stored->array.size <= LARGEST_INPUT ? array_file_read(stored) : NULL;
    if (elements) fuzz_touch(elements, stored->array.size);
  }
  pool_release();
}

static void add_archive(void) {
  xrt_array array = {"x", XRT_TYPE_S16, 1, (int64_t[]){3}, "abcdef", 6};
  const char *path = path_with(zeros(0));
  FILE *file = fopen(path, "w+be");
  FUZZ_CHECK(file && npz_write(file, &(array_list){(xrt_array[]){array, array}, 2}) && fclose(file) == 0);
  fuzz_add_seed(file_content(path));
  pool_release();
}

void fuzz_seeds(void) {
  static const char *const headers[] = {
      "{'descr': '<f4', 'fortran_order': False, 'shape': (3,), }\n",
      "{'descr': '>c8', 'fortran_order': True, 'shape': (2, 1, 3), }\n",
      "{\"shape\": (2L, 2L), \"descr\": \"|V2\", \"fortran_order\": True}",
      "{'descr': [('a', '<i4')], 'fortran_order': False, 'shape': (), }\n",
  };
  for (size_t i = 0; i < XRT_COUNT(headers); i++) {
    size_t version = 1 + i % 3;
    xrt_bytes header = xrt_bytes_of(headers[i]), length = little_endian(header.size, version == 1 ? 2 : 4);
    fuzz_add_seed(JOIN(LITERAL(NPY_MAGIC), little_endian(version, 2), length, header, noise(64)));
  }
  add_archive();
}
