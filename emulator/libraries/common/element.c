#include "emulator/libraries/common/element.h"

#include <math.h>
#include <string.h>

enum { DOUBLE_FRACTION_BITS = 52, DOUBLE_BIAS = 1023 };

/* A floating-point type narrower than float. */
typedef struct {
  int exponent_bits, fraction_bits;
  double smallest, smallest_normal, largest;
  bool saturates, has_infinity;
} narrow_format;

static const struct {
  const char *name;
  size_t size;
  narrow_format format;
} traits[] = {
    [ELEMENT_NONE] = {"none", 1},
    [ELEMENT_BOOL] = {"bool", 1},
    [ELEMENT_I8] = {"int8", 1},
    [ELEMENT_U8] = {"uint8", 1},
    [ELEMENT_I32] = {"int32", 4},
    [ELEMENT_U32] = {"uint32", 4},
    [ELEMENT_I64] = {"int64", 8},
    [ELEMENT_U64] = {"uint64", 8},
    [ELEMENT_E4M3] = {"e4m3", 1, {4, 3, 0x1p-9, 0x1p-6, 448, true, false}},
    [ELEMENT_E5M2] = {"e5m2", 1, {5, 2, 0x1p-16, 0x1p-14, 57344, true, true}},
    [ELEMENT_F16] = {"float16", 2, {5, 10, 0x1p-24, 0x1p-14, 65504, false, true}},
    [ELEMENT_BF16] = {"bfloat16", 2, {8, 7, 0x1p-133, 0x1p-126, 0x1.fep127, false, true}},
    [ELEMENT_TF32] = {"tf32", 4, {8, 10, 0x1p-136, 0x1p-126, 0x1.ffcp127, false, true}},
    [ELEMENT_F32] = {"float32", 4},
    [ELEMENT_F64] = {"float64", 8},
    [ELEMENT_C64] = {"complex64", 8},
    [ELEMENT_C128] = {"complex128", 16},
};

element_type element_from_cuda(cudaDataType type) {
  static const element_type types[] = {
      [CUDA_R_8I] = ELEMENT_I8,        [CUDA_R_8U] = ELEMENT_U8,        [CUDA_R_32I] = ELEMENT_I32,
      [CUDA_R_8F_E4M3] = ELEMENT_E4M3, [CUDA_R_8F_E5M2] = ELEMENT_E5M2, [CUDA_R_16F] = ELEMENT_F16,
      [CUDA_R_16BF] = ELEMENT_BF16,    [CUDA_R_32F] = ELEMENT_F32,      [CUDA_R_64F] = ELEMENT_F64,
      [CUDA_C_32F] = ELEMENT_C64,      [CUDA_C_64F] = ELEMENT_C128,
  };
  return (size_t)type < sizeof types / sizeof *types ? types[type] : ELEMENT_NONE;
}

const char *element_name(element_type type) {
  return traits[type].name;
}
size_t element_size(element_type type) {
  return traits[type].size;
}
bool element_is_integer(element_type type) {
  return type >= ELEMENT_I8 && type <= ELEMENT_U64;
}
bool element_is_fp8(element_type type) {
  return type == ELEMENT_E4M3 || type == ELEMENT_E5M2;
}
bool element_is_complex(element_type type) {
  return type == ELEMENT_C64 || type == ELEMENT_C128;
}
size_t element_parts(element_type type) {
  return element_is_complex(type) ? 2 : 1;
}

element_type element_part_type(element_type type) {
  if (type == ELEMENT_C64) return ELEMENT_F32;
  return type == ELEMENT_C128 ? ELEMENT_F64 : type;
}

void *element_at(element_type type, const void *memory, int64_t index) {
  return (char *)memory + index * (int64_t)traits[type].size;
}

static uint64_t bits_of(double value) {
  uint64_t bits;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

static double from_bits(uint64_t bits) {
  double value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

static float float_from_bits(uint32_t bits) {
  float value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

static int bias_of(const narrow_format *format) {
  return (1 << (format->exponent_bits - 1)) - 1;
}

static inline double narrow_round(const narrow_format *format, double value) {
  if (isnan(value) || value == 0) return value;
  if (fabs(value) < format->smallest_normal) return nearbyint(value / format->smallest) * format->smallest;
  int dropped = DOUBLE_FRACTION_BITS - format->fraction_bits;
  uint64_t bits = bits_of(value), unit = (uint64_t)1 << dropped;
  value = from_bits((bits + unit / 2 - 1 + ((bits >> dropped) & 1)) & ~(unit - 1));
  if (fabs(value) <= format->largest) return value;
  return copysign(format->saturates ? format->largest : INFINITY, value);
}

static inline unsigned narrow_encode(const narrow_format *format, double value) {
  int magnitude_bits = format->exponent_bits + format->fraction_bits;
  if (isnan(value)) return (1u << magnitude_bits) - 1;
  unsigned sign = signbit(value) ? 1u << magnitude_bits : 0;
  double magnitude = fabs(narrow_round(format, value));
  if (isinf(magnitude)) return sign | ((1u << format->exponent_bits) - 1) << format->fraction_bits;
  if (magnitude < format->smallest_normal) return sign | (unsigned)(magnitude / format->smallest);
  uint64_t rebased = bits_of(magnitude) - ((uint64_t)(DOUBLE_BIAS - bias_of(format)) << DOUBLE_FRACTION_BITS);
  return sign | (unsigned)(rebased >> (DOUBLE_FRACTION_BITS - format->fraction_bits));
}

static inline double narrow_decode(const narrow_format *format, unsigned bits) {
  int magnitude_bits = format->exponent_bits + format->fraction_bits;
  unsigned all_ones = (1u << magnitude_bits) - 1, magnitude = bits & all_ones;
  unsigned infinity = all_ones >> format->fraction_bits << format->fraction_bits;
  uint64_t sign = (uint64_t)(bits >> magnitude_bits) << 63;
  if (magnitude == all_ones || (format->has_infinity && magnitude > infinity)) return NAN;
  if (format->has_infinity && magnitude == infinity) return from_bits(sign | bits_of(INFINITY));
  if (magnitude >> format->fraction_bits == 0) return from_bits(sign | bits_of(magnitude * format->smallest));
  return from_bits(sign | (((uint64_t)magnitude << (DOUBLE_FRACTION_BITS - format->fraction_bits)) +
                           ((uint64_t)(DOUBLE_BIAS - bias_of(format)) << DOUBLE_FRACTION_BITS)));
}

static inline double integer_round(element_type type, double value) {
  static const double limits[][2] = {
      [ELEMENT_I8] = {INT8_MIN, INT8_MAX},        [ELEMENT_U8] = {0, UINT8_MAX},
      [ELEMENT_I32] = {INT32_MIN, INT32_MAX},     [ELEMENT_U32] = {0, UINT32_MAX},
      [ELEMENT_I64] = {-0x1p63, 0x1p63 - 0x1p10}, [ELEMENT_U64] = {0, 0x1p64 - 0x1p11},
  };
  return isnan(value) ? 0 : fmin(fmax(nearbyint(value), limits[type][0]), limits[type][1]);
}

void elements_round(element_type type, double *values, size_t count) {
  if (type == ELEMENT_BOOL) {
    for (size_t i = 0; i < count; i++) values[i] = values[i] != 0;
  } else if (element_is_integer(type)) {
    for (size_t i = 0; i < count; i++) values[i] = integer_round(type, values[i]);
  } else if (type == ELEMENT_F32) {
    for (size_t i = 0; i < count; i++) values[i] = (float)values[i];
  } else if (traits[type].format.exponent_bits) {
    const narrow_format format = traits[type].format;
    for (size_t i = 0; i < count; i++) values[i] = narrow_round(&format, values[i]);
  }
}

/* The loops are written out per type so that each compiles to straight code. */
#define LOAD_EACH(stored_type, decoded)                                    \
  for (size_t i = 0; i < count; i++) {                                     \
    stored_type stored = ((const stored_type *)memory)[(int64_t)i * step]; \
    values[i * value_step] = (double)(decoded);                            \
  }                                                                        \
  return

static void load_reals(element_type type, const void *memory, int64_t step, size_t count, double *values,
                       size_t value_step) {
  const narrow_format format = traits[type].format;
  switch (type) {
    case ELEMENT_BOOL:
      LOAD_EACH(uint8_t, stored != 0);
    case ELEMENT_I8:
      LOAD_EACH(int8_t, stored);
    case ELEMENT_U8:
      LOAD_EACH(uint8_t, stored);
    case ELEMENT_I32:
      LOAD_EACH(int32_t, stored);
    case ELEMENT_U32:
      LOAD_EACH(uint32_t, stored);
    case ELEMENT_I64:
      LOAD_EACH(int64_t, stored);
    case ELEMENT_U64:
      LOAD_EACH(uint64_t, stored);
    case ELEMENT_E4M3:
    case ELEMENT_E5M2:
      LOAD_EACH(uint8_t, narrow_decode(&format, stored));
    case ELEMENT_F16:
      LOAD_EACH(uint16_t, narrow_decode(&format, stored));
    case ELEMENT_BF16:
      LOAD_EACH(uint16_t, float_from_bits((uint32_t)stored << 16));
    case ELEMENT_TF32:
    case ELEMENT_F32:
      LOAD_EACH(float, stored);
    case ELEMENT_F64:
      LOAD_EACH(double, stored);
    default:
      return;
  }
}

#define STORE_EACH(stored_type, encoded)                                 \
  for (size_t i = 0; i < count; i++) {                                   \
    double value = values[i * value_step];                               \
    ((stored_type *)memory)[(int64_t)i * step] = (stored_type)(encoded); \
  }                                                                      \
  return

static void store_reals(element_type type, void *memory, int64_t step, size_t count, const double *values,
                        size_t value_step) {
  const narrow_format format = traits[type].format;
  switch (type) {
    case ELEMENT_BOOL:
      STORE_EACH(uint8_t, value != 0);
    case ELEMENT_I8:
      STORE_EACH(int8_t, integer_round(type, value));
    case ELEMENT_U8:
      STORE_EACH(uint8_t, integer_round(type, value));
    case ELEMENT_I32:
      STORE_EACH(int32_t, integer_round(type, value));
    case ELEMENT_U32:
      STORE_EACH(uint32_t, integer_round(type, value));
    case ELEMENT_I64:
      STORE_EACH(int64_t, integer_round(type, value));
    case ELEMENT_U64:
      STORE_EACH(uint64_t, integer_round(type, value));
    case ELEMENT_E4M3:
    case ELEMENT_E5M2:
      STORE_EACH(uint8_t, narrow_encode(&format, value));
    case ELEMENT_F16:
    case ELEMENT_BF16:
      STORE_EACH(uint16_t, narrow_encode(&format, value));
    case ELEMENT_TF32:
      STORE_EACH(float, narrow_round(&format, value));
    case ELEMENT_F32:
      STORE_EACH(float, value);
    case ELEMENT_F64:
      STORE_EACH(double, value);
    default:
      return;
  }
}

void elements_load(element_type type, const void *memory, int64_t step, size_t count, double *values) {
  element_type real = element_part_type(type);
  int64_t parts = (int64_t)element_parts(type);
  for (int64_t part = 0; count && part < parts; part++)
    load_reals(real, element_at(real, memory, part), step * parts, count, values + part, parts);
}

void elements_store(element_type type, void *memory, int64_t step, size_t count, const double *values) {
  element_type real = element_part_type(type);
  int64_t parts = (int64_t)element_parts(type);
  for (int64_t part = 0; count && part < parts; part++)
    store_reals(real, element_at(real, memory, part), step * parts, count, values + part, parts);
}
