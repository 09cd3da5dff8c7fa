#include "frontends/server/datatype.h"

#include <errno.h>
#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "frontends/server/decimal.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "an element is the low bytes of a uint64_t");
_Static_assert(LDBL_MANT_DIG >= 64, "a long double holds every integer");

typedef struct datatype {
  const char *name;
  enum { BOOLEAN, SIGNED, UNSIGNED, REAL } kind;
  int bits;
  int decimal_digits;
  int fraction_bits; /* Of a real. */
} datatype;

static const datatype datatypes[] = {
    [XRT_TYPE_PRED] = {"BOOL", BOOLEAN, 8, 5},     [XRT_TYPE_S8] = {"INT8", SIGNED, 8, 3},
    [XRT_TYPE_S16] = {"INT16", SIGNED, 16, 5},     [XRT_TYPE_S32] = {"INT32", SIGNED, 32, 10},
    [XRT_TYPE_S64] = {"INT64", SIGNED, 64, 19},    [XRT_TYPE_U8] = {"UINT8", UNSIGNED, 8, 3},
    [XRT_TYPE_U16] = {"UINT16", UNSIGNED, 16, 5},  [XRT_TYPE_U32] = {"UINT32", UNSIGNED, 32, 10},
    [XRT_TYPE_U64] = {"UINT64", UNSIGNED, 64, 20}, [XRT_TYPE_F16] = {"FP16", REAL, 16, 5, 10},
    [XRT_TYPE_BF16] = {"BF16", REAL, 16, 4, 7},    [XRT_TYPE_F32] = {"FP32", REAL, 32, 9, 23},
    [XRT_TYPE_F64] = {"FP64", REAL, 64, 17, 52},
};

bool datatype_has_json(xrt_type type) {
  return type < sizeof datatypes / sizeof *datatypes && datatypes[type].name;
}

const char *datatype_name(xrt_type type) {
  return datatype_has_json(type) ? datatypes[type].name : xrt_type_name(type);
}

bool datatype_is_real(xrt_type type) {
  return datatypes[type].kind == REAL;
}

static uint64_t sign_bit(const datatype *type) {
  return UINT64_C(1) << (type->bits - 1);
}

static uint64_t infinity_bits(const datatype *type) {
  return sign_bit(type) - (UINT64_C(1) << type->fraction_bits);
}

/* Of the smallest normal number, which is also that of the subnormal ones. */
static int least_exponent(const datatype *type) {
  return 2 - (1 << (type->bits - type->fraction_bits - 2));
}

/* Rounds a finite number to the nearest, in one step for every width. A carry runs into the exponent. */
static bool encode_real(const datatype *type, double value, uint64_t *out_bits) {
  int least = least_exponent(type), exponent = value == 0 ? least : ilogb(value);
  if (exponent < least) exponent = least;
  uint64_t significand = (uint64_t)rint(ldexp(fabs(value), type->fraction_bits - exponent));
  uint64_t magnitude = ((uint64_t)(exponent - least) << type->fraction_bits) + significand;
  *out_bits = magnitude | (signbit(value) ? sign_bit(type) : 0);
  return magnitude < infinity_bits(type);
}

static double decode_magnitude(const datatype *type, uint64_t magnitude) {
  uint64_t steps = magnitude >> type->fraction_bits;
  if (steps) steps--;
  return ldexp((double)(magnitude - (steps << type->fraction_bits)),
               (int)steps + least_exponent(type) - type->fraction_bits);
}

static bool store(const datatype *type, uint64_t bits, void *out_element) {
  memcpy(out_element, &bits, type->bits / 8);
  return true;
}

bool element_from_real(xrt_type type, double value, void *out_element) {
  if (type == XRT_TYPE_F32 && fabs(value) <= FLT_MAX) {
    memcpy(out_element, &(float){(float)value}, sizeof(float));
    return true;
  }
  uint64_t bits;
  return isfinite(value) && encode_real(&datatypes[type], value, &bits) &&
         store(&datatypes[type], bits, out_element);
}

static bool store_integer(const datatype *type, bool is_negative, uint64_t magnitude, void *out_element) {
  uint64_t most = type->kind == SIGNED ? sign_bit(type) - !is_negative
                  : is_negative        ? 0
                                       : UINT64_MAX >> (64 - type->bits);
  return type->kind != BOOLEAN && magnitude <= most &&
         store(type, is_negative ? -magnitude : magnitude, out_element);
}

bool element_from_integer(xrt_type type, int64_t value, void *out_element) {
  return store_integer(&datatypes[type], value < 0, value < 0 ? -(uint64_t)value : (uint64_t)value,
                       out_element);
}

static bool is_word(const char *text, size_t length, const char *word) {
  return length == strlen(word) && memcmp(text, word, length) == 0;
}

bool element_from_word(xrt_type type, const char *word, size_t length, void *out_element) {
  const datatype *format = &datatypes[type];
  if (format->kind == BOOLEAN) {
    bool is_true = is_word(word, length, "true");
    return (is_true || is_word(word, length, "false")) && store(format, is_true, out_element);
  }
  if (format->kind != REAL) return false;
  uint64_t infinity = infinity_bits(format), quiet_bit = UINT64_C(1) << (format->fraction_bits - 1);
  if (is_word(word, length, "NaN")) return store(format, infinity | quiet_bit, out_element);
  if (is_word(word, length, "Infinity")) return store(format, infinity, out_element);
  return is_word(word, length, "-Infinity") && store(format, infinity | sign_bit(format), out_element);
}

bool element_from_text(xrt_type type, const char *text, size_t length, void *out_element) {
  bool is_real = datatype_is_real(type);
  if (is_real && element_from_word(type, text, length, out_element)) return true;
  char number[400], *end;
  if (!length || length >= sizeof number) return false;
  *(char *)mempcpy(number, text, length) = '\0';
  if (strspn(number, "0123456789+-.eE") != length) return false;
  if (is_real) {
    double real = strtod(number, &end);
    return !*end && element_from_real(type, real, out_element);
  }
  errno = 0;
  long double value = strtold(number, &end), magnitude = fabsl(value);
  return !*end && !errno && magnitude < 0x1p64L && magnitude == truncl(magnitude) &&
         store_integer(&datatypes[type], value < 0, (uint64_t)magnitude, out_element);
}

static char *put(char *text, const char *word) {
  return mempcpy(text, word, strlen(word));
}

/* JSON has no numbers for NaN and infinity, so they are strings, as in protobuf's JSON. */
static char *print_real(const datatype *type, uint64_t bits, char *text) {
  uint64_t magnitude = bits & ~sign_bit(type);
  if (magnitude > infinity_bits(type)) return put(text, "\"NaN\"");
  if (magnitude == infinity_bits(type))
    return put(text, bits == magnitude ? "\"Infinity\"" : "\"-Infinity\"");
  if (bits != magnitude) *text++ = '-';
  if (magnitude == 0) return put(text, "0.0"); /* "-0" would be read as an integer, and lose its sign. */
  return decimal_from_real(text, decode_magnitude(type, magnitude), type->decimal_digits);
}

char *element_print(xrt_type type, const void *element, char *text) {
  const datatype *format = &datatypes[type];
  uint64_t bits = 0;
  memcpy(&bits, element, format->bits / 8);
  if (format->kind == BOOLEAN) return put(text, bits ? "true" : "false");
  if (format->kind == REAL) return print_real(format, bits, text);
  if (format->kind == SIGNED && bits & sign_bit(format)) {
    *text++ = '-';
    bits = 2 * sign_bit(format) - bits;
  }
  return decimal_from_unsigned(text, bits);
}

size_t element_max_length(xrt_type type) {
  return datatypes[type].decimal_digits + (datatype_is_real(type) ? strlen("-.e-308") : strlen("-"));
}
