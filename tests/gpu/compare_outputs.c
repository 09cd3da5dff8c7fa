/* compare_outputs ACTUAL EXPECTED TOLERANCE: compares two safetensors files. */
#include <stdlib.h>

#include "frontends/cli/base/arguments.h"
#include "frontends/cli/base/pool.h"
#include "tests/gpu/comparison.h"

static bool compare_files(const char *actual_path, const char *expected_path, double tolerance) {
  xrt_safetensors *actual, *expected;
  TRY(open_arrays(actual_path, &actual) && open_arrays(expected_path, &expected));
  size_t count = 0;
  for (const xrt_array *wanted; (wanted = xrt_safetensors_get(expected, count)); count++) {
    TRY(compare_array(xrt_safetensors_find(actual, wanted->name), wanted, tolerance));
  }
  return !xrt_safetensors_get(actual, count) || fail("there are more than %zu outputs", count);
}

int main(int count, char **words) {
  if (count != 4) {
    report("usage: compare_outputs ACTUAL EXPECTED TOLERANCE");
    return EXIT_USAGE;
  }
  bool same = compare_files(words[1], words[2], strtod(words[3], NULL));
  pool_release();
  return same ? EXIT_SUCCESS : EXIT_FAILURE;
}
