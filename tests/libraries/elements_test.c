/* The conversions that every library, and every test of one, relies on. */
#include "tests/libraries/support.h"

static void values_have_their_standard_encodings(void **state) {
  static const struct {
    element_type type;
    uint32_t bits;
    double value;
  } cases[] = {
      {ELEMENT_F16, 0x3c00, 1},
      {ELEMENT_F16, 0xfbff, -65504},
      {ELEMENT_F16, 0x0001, 0x1p-24},
      {ELEMENT_F16, 0x7c00, 65520},
      {ELEMENT_F16, 0x3c00, 1 + 0x1p-11},
      {ELEMENT_F16, 0x3c02, 1 + 0x3p-11},
      {ELEMENT_BF16, 0xc049, -3.14159},
      {ELEMENT_TF32, 0x3f802000, 1 + 0x1.8p-11},
      {ELEMENT_E4M3, 0x7e, 448},
      {ELEMENT_E4M3, 0x7e, 1e9},
      {ELEMENT_E4M3, 0x01, 0x1p-9},
      {ELEMENT_E4M3, 0x7f, NAN},
      {ELEMENT_E5M2, 0xfb, -1e9},
      {ELEMENT_E5M2, 0x3e, 1.5},
      {ELEMENT_I8, 0x7f, 300},
      {ELEMENT_I8, 0x80, -300},
      {ELEMENT_I8, 2, 2.5},
  };
  for (size_t i = 0; i < COUNT_OF(cases); i++) {
    uint32_t bits = 0;
    elements_store(cases[i].type, &bits, 1, 1, &cases[i].value);
    assert_int_equal(bits, cases[i].bits);
  }
}

static void every_finite_narrow_value_survives_a_round_trip(void **state) {
  static const struct {
    element_type type;
    int finite_count;
  } cases[] = {{ELEMENT_F16, 63488}, {ELEMENT_BF16, 65280}, {ELEMENT_E4M3, 254}, {ELEMENT_E5M2, 248}};
  for (size_t i = 0; i < COUNT_OF(cases); i++) {
    int finite_count = 0;
    for (uint32_t bits = 0; bits >> 8 * element_size(cases[i].type) == 0; bits++) {
      uint16_t before = bits, after = 0;
      double value;
      elements_load(cases[i].type, &before, 1, 1, &value);
      if (!isfinite(value)) continue;
      elements_store(cases[i].type, &after, 1, 1, &value);
      assert_int_equal(after, before);
      finite_count++;
    }
    assert_int_equal(finite_count, cases[i].finite_count);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(values_have_their_standard_encodings),
                                     cmocka_unit_test(every_finite_narrow_value_survives_a_round_trip)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
