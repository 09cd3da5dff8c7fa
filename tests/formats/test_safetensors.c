#include <xrt.h>

#include "tests/formats/check.h"

#define ENTRY(type, shape, offsets) \
  "{\"dtype\":\"" type "\",\"shape\":[" shape "],\"data_offsets\":[" offsets "]}"

static xrt_error error;
static xrt_safetensors *file;

static xrt_status load_bytes(xrt_bytes content) {
  return xrt_safetensors_load(path_with(content), &file, &error);
}

static xrt_status load(const char *header) {
  return load_bytes(
      JOIN(little_endian(strlen(header), 8), xrt_bytes_of(header), LITERAL("0123456789abcdef")));
}

static void arrays_are_found_by_name_and_by_number(void **state) {
  assert_ok(
      load("{\"z\":" ENTRY("BF16", "2,3", "4,16") ",\"__metadata__\":{\"format\":\"pt\"},"
                                                  "\"\\u00e9\":" ENTRY("F32", "", "0,4") ",\"empty\":" ENTRY(
                                                      "I64", "0,7", "4,4") "}  "));
  const xrt_array *array = xrt_safetensors_find(file, "z");
  assert_ptr_equal(array, xrt_safetensors_get(file, 1));
  assert_int_equal(array->type, XRT_TYPE_BF16);
  assert_int_equal(array->rank, 2);
  assert_memory_equal(array->dimensions, ((int64_t[]){2, 3}), 2 * sizeof(int64_t));
  assert_bytes_equal(((xrt_bytes){array->data, array->size}), LITERAL("456789abcdef"));
  assert_int_equal(xrt_safetensors_find(file, "é")->rank, 0);
  assert_int_equal(xrt_safetensors_find(file, "empty")->size, 0);
  assert_null(xrt_safetensors_find(file, "__metadata__"));
  assert_null(xrt_safetensors_get(file, 3));
  xrt_safetensors_destroy(file);
}

static void an_unknown_type_does_not_spoil_the_file(void **state) {
  assert_ok(load("{\"a\":" ENTRY("F4", "8", "0,4") "}"));
  assert_int_equal(xrt_safetensors_get(file, 0)->type, XRT_TYPE_INVALID);
  xrt_safetensors_destroy(file);
}

static void bad_headers_are_refused(void **state) {
  static const char *const cases[][2] = {
      {"{\"a\":" ENTRY("F32", "5", "0,20") "}", "array \"a\": the file is truncated"},
      {"{\"a\":" ENTRY("F32", "3", "0,16") "}", "needs 12 bytes and the offsets span 16"},
      {"{\"a\":" ENTRY("F32", "1", "8,4") "}", "data_offsets"},
      {"{\"a\":" ENTRY("F32", "1", "-4,0") "}", "data_offsets"},
      {"{\"a\":" ENTRY("F32", "-1", "0,4") "}", "dimension 0"},
      {"{\"a\":" ENTRY("F32", "1.0", "0,4") "}", "dimension 0"},
      {"{\"a\":" ENTRY("F32", "4294967296,1073741824", "0,0") "}", "dimension 1"},
      {"{\"a\":" ENTRY("U8", "1", "0,1") ",\"a\":" ENTRY("U8", "1", "1,2") "}", "duplicate"},
      {"{\"a\":3}", "lacks a valid dtype"},
      {"{\"a\":", "not valid JSON"},
  };
  for (size_t i = 0; i < XRT_COUNT(cases); i++) {
    assert_refused(load(cases[i][0]), XRT_MALFORMED, cases[i][1]);
    assert_null(file);
  }
  assert_refused(load_bytes(JOIN(little_endian(UINT32_MAX, 8), LITERAL("{}"))), XRT_MALFORMED, "truncated");
  assert_refused(load_bytes(JOIN(little_endian(17 << 20, 8), LITERAL("{"), zeros(17 << 20))), XRT_MALFORMED,
                 "16 MiB");
}

static void other_files_are_named(void **state) {
  assert_refused(load_bytes(LITERAL("version https://git-lfs.github.com/spec/v1\n")), XRT_MALFORMED,
                 "git lfs pull");
  assert_refused(load_bytes(LITERAL("GGUF\x03\0\0\0\0\0")), XRT_MALFORMED,
                 "a GGUF model, not a safetensors file");
  assert_refused(load_bytes(LITERAL("")), XRT_MALFORMED, "an empty file");
  assert_refused(load_bytes(LITERAL("{\"data\":{\"x\":[1,2]}}")), XRT_MALFORMED, "a text file");
  assert_refused(xrt_safetensors_load(XRT_FIXTURES "/absent", &file, &error), XRT_IO_ERROR, "absent");
  assert_int_equal(xrt_safetensors_load(NULL, &file, NULL), XRT_INVALID_ARGUMENT);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      TEST(arrays_are_found_by_name_and_by_number),
      TEST(an_unknown_type_does_not_spoil_the_file),
      TEST(bad_headers_are_refused),
      TEST(other_files_are_named),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
