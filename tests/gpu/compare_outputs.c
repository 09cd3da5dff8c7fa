/* compare_outputs ACTUAL EXPECTED TOLERANCE: the rule of tests/support/tensors.py, for a machine with no
 * Python. Integers match exactly, and floats within a relative error in the L2 norm. */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <xrt.h>

#include "frontends/cli/arrays/elements.h"
#include "frontends/cli/base/arguments.h"
#include "frontends/cli/base/pool.h"

static void close_file(void *file) {
  xrt_safetensors_destroy(file);
}

static bool open_file(const char *path, xrt_safetensors **out_file) {
  TRY_XRT(xrt_safetensors_load, path, out_file);
  pool_adopt(*out_file, close_file);
  return true;
}

static bool have_one_shape(const xrt_array *left, const xrt_array *right) {
  bool same = left->type == right->type && left->rank == right->rank;
  for (size_t i = 0; same && i < left->rank; i++) same = left->dimensions[i] == right->dimensions[i];
  return same;
}

static double relative_error(const xrt_array *actual, const xrt_array *expected) {
  size_t count = expected->size / xrt_type_size(expected->type);
  if (kind_of(expected->type) == ELEMENT_COMPLEX) count *= 2;
  double error = 0, norm = 0;
  for (size_t i = 0; i < count; i++) {
    double got = real_at(actual->type, actual->data, i), wanted = real_at(expected->type, expected->data, i);
    if (isfinite(wanted)) {
      error += (got - wanted) * (got - wanted);
      norm += wanted * wanted;
    } else if (isnan(wanted) ? !isnan(got) : got != wanted) {
      return INFINITY;
    }
  }
  return sqrt(error / (norm > 0 ? norm : 1));
}

static bool compare_array(const xrt_array *actual, const xrt_array *expected, double tolerance) {
  if (!actual) return fail("%s is missing", expected->name);
  if (!have_one_shape(actual, expected)) return fail("%s has another type or shape", expected->name);
  element_kind kind = kind_of(expected->type);
  if (kind != ELEMENT_FLOAT && kind != ELEMENT_COMPLEX) {
    return memcmp(actual->data, expected->data, expected->size) == 0 || fail("%s differs", expected->name);
  }
  double error = relative_error(actual, expected);
  return error <= tolerance || fail("%s is off by %.2e, tolerance %.0e", expected->name, error, tolerance);
}

static bool compare_files(const char *actual_path, const char *expected_path, double tolerance) {
  xrt_safetensors *actual, *expected;
  TRY(open_file(actual_path, &actual) && open_file(expected_path, &expected));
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
