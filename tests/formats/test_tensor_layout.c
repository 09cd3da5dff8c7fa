#include "tests/formats/check.h"

#define LIST(...) ((const int64_t[]){__VA_ARGS__})

static xrt_tensor_info describe(xrt_type type, uint32_t bits, size_t rank, const int64_t *dimensions,
                                const int64_t *minor_to_major) {
  xrt_tensor_info tensor = {.type = type,
                            .element_bits = bits,
                            .rank = rank,
                            .dimensions = dimensions,
                            .minor_to_major = minor_to_major,
                            .element_count = 1};
  for (size_t i = 0; i < rank; i++) tensor.element_count *= (size_t)dimensions[i];
  tensor.size = (tensor.element_count * bits + 7) / 8;
  return tensor;
}

static void assert_unpacks(xrt_tensor_info tensor, xrt_bytes buffer, xrt_bytes array) {
  uint8_t *unpacked = (uint8_t *)noise(array.size).data;
  xrt_tensor_unpack(&tensor, buffer.data, unpacked);
  assert_memory_equal(unpacked, array.data, array.size);
}

static void assert_converts(xrt_tensor_info tensor, xrt_bytes array, xrt_bytes buffer) {
  assert_int_equal(tensor.size, buffer.size);
  uint8_t *packed = (uint8_t *)noise(buffer.size).data;
  xrt_tensor_pack(&tensor, array.data, packed);
  assert_memory_equal(packed, buffer.data, buffer.size);
  assert_unpacks(tensor, buffer, array);
}

static void dimensions_follow_minor_to_major(void **state) {
  assert_converts(describe(XRT_TYPE_F32, 32, 0, NULL, NULL), LITERAL("abcd"), LITERAL("abcd"));
  assert_converts(describe(XRT_TYPE_F16, 16, 2, LIST(2, 3), LIST(0, 1)), LITERAL("AaBbCcDdEeFf"),
                  LITERAL("AaDdBbEeCcFf"));
  assert_converts(describe(XRT_TYPE_U8, 8, 3, LIST(2, 2, 3), LIST(2, 0, 1)), LITERAL("abcdefghijkl"),
                  LITERAL("abcghidefjkl"));
  assert_converts(describe(XRT_TYPE_U8, 8, 3, LIST(2, 2, 3), LIST(1, 0, 2)), LITERAL("abcdefghijkl"),
                  LITERAL("adgjbehkcfil"));
}

static void narrow_elements_start_in_the_low_bits(void **state) {
  assert_converts(describe(XRT_TYPE_S4, 4, 1, LIST(5), LIST(0)), LITERAL("\x01\x02\xfd\x04\x05"),
                  LITERAL("\x21\x4d\x05"));
  assert_converts(describe(XRT_TYPE_U4, 4, 2, LIST(2, 2), LIST(0, 1)), LITERAL("\x01\x02\x0d\x0f"),
                  LITERAL("\xd1\xf2"));
  assert_converts(describe(XRT_TYPE_S2, 2, 1, LIST(4), LIST(0)), LITERAL("\x01\xfe\xff\x00"),
                  LITERAL("\x39"));
  assert_converts(describe(XRT_TYPE_F6E2M3FN, 6, 1, LIST(2), LIST(0)), LITERAL("\x01\x3f"),
                  LITERAL("\xc1\x0f"));
  assert_converts(describe(XRT_TYPE_S4, 8, 1, LIST(2), LIST(0)), LITERAL("\xfd\x04"), LITERAL("\x0d\x04"));
}

static void padding_in_a_buffer_is_zeroed(void **state) {
  xrt_tensor_info tensor = describe(XRT_TYPE_U8, 8, 1, LIST(3), LIST(0));
  tensor.size += 4;
  assert_converts(tensor, LITERAL("abc"), LITERAL("abc\0\0\0\0"));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      TEST(dimensions_follow_minor_to_major),
      TEST(narrow_elements_start_in_the_low_bits),
      TEST(padding_in_a_buffer_is_zeroed),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
