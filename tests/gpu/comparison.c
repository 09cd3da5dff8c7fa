#include "tests/gpu/comparison.h"

#include "frontends/cli/arrays/elements.h"
#include "frontends/cli/base/pool.h"
#include "runtime/diagnose/difference.h"
#include "runtime/diagnose/elements.h"

static void close_file(void *file) {
  xrt_safetensors_destroy(file);
}

bool open_arrays(const char *path, xrt_safetensors **out_file) {
  TRY_XRT(xrt_safetensors_load, path, out_file);
  pool_adopt(*out_file, close_file);
  return true;
}

static bool have_one_shape(const xrt_array *left, const xrt_array *right) {
  bool same = carrier_type(left->type) == right->type && left->rank == right->rank;
  for (size_t i = 0; same && i < left->rank; i++) same = left->dimensions[i] == right->dimensions[i];
  return same;
}

bool compare_array(const xrt_array *actual, const xrt_array *expected, double tolerance) {
  if (!actual) return fail("%s is missing", expected->name);
  if (!have_one_shape(actual, expected)) return fail("%s has another type or shape", expected->name);
  double error = xrt_difference(expected->type, actual->data, expected->data, expected->size);
  if (!xrt_type_is_inexact(expected->type)) return error == 0 || fail("%s differs", expected->name);
  return error <= tolerance || fail("%s is off by %.2e, tolerance %.0e", expected->name, error, tolerance);
}
