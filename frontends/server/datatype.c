#include "datatype.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "an element is the low bytes of a uint64_t");

typedef struct datatype {
  const char *name;
  enum { BOOLEAN, SIGNED, UNSIGNED, REAL } kind;
  int bits;
  int fraction_bits, decimal_digits; /* Of a real. */
} datatype;

static const datatype datatypes[] = {
    [XRT_TYPE_PRED] = {"BOOL", BOOLEAN, 8},      [XRT_TYPE_S8] = {"INT8", SIGNED, 8},
    [XRT_TYPE_S16] = {"INT16", SIGNED, 16},      [XRT_TYPE_S32] = {"INT32", SIGNED, 32},
    [XRT_TYPE_S64] = {"INT64", SIGNED, 64},      [XRT_TYPE_U8] = {"UINT8", UNSIGNED, 8},
    [XRT_TYPE_U16] = {"UINT16", UNSIGNED, 16},   [XRT_TYPE_U32] = {"UINT32", UNSIGNED, 32},
    [XRT_TYPE_U64] = {"UINT64", UNSIGNED, 64},   [XRT_TYPE_F16] = {"FP16", REAL, 16, 10, 5},
    [XRT_TYPE_BF16] = {"BF16", REAL, 16, 7, 4},  [XRT_TYPE_F32] = {"FP32", REAL, 32, 23, 9},
    [XRT_TYPE_F64] = {"FP64", REAL, 64, 52, 17},
};

bool datatype_has_json(xrt_type type) {
  return type < sizeof datatypes / sizeof *datatypes && datatypes[type].name;
}

const char *datatype_name(xrt_type type) {
  return datatype_has_json(type) ? datatypes[type].name : xrt_type_name(type);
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

/* JSON has no numbers for these, so they are strings, as in protobuf's JSON. */
static bool real_from_text(const datatype *type, const char *text, uint64_t *out_bits) {
  *out_bits = infinity_bits(type);
  if (strcmp(text, "NaN") == 0) {
    *out_bits |= UINT64_C(1) << (type->fraction_bits - 1);
    return true;
  }
  if (*text == '-') *out_bits |= sign_bit(type);
  if (strcmp(text + (*text == '-'), "Infinity") == 0) return true;
  char *end;
  double value = strtod(text, &end);
  return end > text && !*end && isfinite(value) && encode_real(type, value, out_bits);
}

/* A string of digits carries what the JSON parsers of many languages would round. */
static bool integer_from_json(const datatype *type, const json_t *value, uint64_t *out_bits) {
  const char *text = json_string_value(value);
  bool is_negative = text ? *text == '-' : json_integer_value(value) < 0;
  uint64_t magnitude = (uint64_t)json_integer_value(value);
  if (text) {
    text += is_negative;
    errno = 0;
    magnitude = strtoull(text, NULL, 10);
    if (!*text || text[strspn(text, "0123456789")] || errno) return false;
  } else if (!json_is_integer(value)) {
    return false;
  } else if (is_negative) {
    magnitude = -magnitude;
  }
  *out_bits = is_negative ? -magnitude : magnitude;
  if (type->kind == SIGNED) return magnitude <= sign_bit(type) - !is_negative;
  return magnitude <= (is_negative ? 0 : UINT64_MAX >> (64 - type->bits));
}

static bool bits_from_json(const datatype *type, const json_t *value, uint64_t *out_bits) {
  switch (type->kind) {
    case BOOLEAN:
      *out_bits = json_is_true(value);
      return json_is_boolean(value);
    case REAL:
      if (json_is_string(value)) return real_from_text(type, json_string_value(value), out_bits);
      return json_is_number(value) && encode_real(type, json_number_value(value), out_bits);
    default:
      return integer_from_json(type, value, out_bits);
  }
}

bool element_from_json(xrt_type type, const json_t *value, void *out_element) {
  uint64_t bits;
  if (!bits_from_json(&datatypes[type], value, &bits)) return false;
  memcpy(out_element, &bits, datatypes[type].bits / 8);
  return true;
}

static void print_real(const datatype *type, uint64_t bits, FILE *file) {
  uint64_t magnitude = bits & ~sign_bit(type);
  const char *sign = bits == magnitude ? "" : "-";
  if (magnitude > infinity_bits(type)) {
    (void)fputs("\"NaN\"", file);
  } else if (magnitude == infinity_bits(type)) {
    (void)fprintf(file, "\"%sInfinity\"", sign);
  } else if (magnitude == 0) {
    (void)fprintf(file, "%s0.0", sign); /* "-0" would be read as an integer, and lose its sign. */
  } else {
    (void)fprintf(file, "%s%.*g", sign, type->decimal_digits, decode_magnitude(type, magnitude));
  }
}

void element_print(xrt_type type, const void *element, FILE *file) {
  const datatype *format = &datatypes[type];
  uint64_t bits = 0;
  memcpy(&bits, element, format->bits / 8);
  switch (format->kind) {
    case BOOLEAN:
      (void)fputs(bits ? "true" : "false", file);
      break;
    case SIGNED:
      (void)fprintf(file, "%" PRId64, (int64_t)((bits ^ sign_bit(format)) - sign_bit(format)));
      break;
    case UNSIGNED:
      (void)fprintf(file, "%" PRIu64, bits);
      break;
    case REAL:
      print_real(format, bits, file);
      break;
  }
}
