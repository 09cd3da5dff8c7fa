/* PTX's scalar types and state spaces, and the encodings of its floating-point types. */
#ifndef XRT_EMULATOR_PTX_TYPES_H
#define XRT_EMULATOR_PTX_TYPES_H

#include "emulator/ptx/support.h"

/* clang-format off */
typedef enum {
  TYPE_NONE, TYPE_PRED,
  TYPE_B1, TYPE_B8, TYPE_B16, TYPE_B32, TYPE_B64, TYPE_B128,
  TYPE_U2, TYPE_U4, TYPE_U8, TYPE_U16, TYPE_U32, TYPE_U64, TYPE_U16X2,
  TYPE_S2, TYPE_S4, TYPE_S8, TYPE_S16, TYPE_S32, TYPE_S64, TYPE_S16X2,
  TYPE_F16, TYPE_BF16, TYPE_TF32, TYPE_F32, TYPE_F64, TYPE_F16X2, TYPE_BF16X2, TYPE_F32X2,
  TYPE_E4M3, TYPE_E5M2, TYPE_E2M3, TYPE_E3M2, TYPE_E2M1, TYPE_UE8M0,
  TYPE_E4M3X2, TYPE_E5M2X2, TYPE_E2M3X2, TYPE_E3M2X2, TYPE_E2M1X2, TYPE_UE8M0X2,
  TYPE_COUNT
} ptx_type;
/* clang-format on */

typedef struct {
  const char *name;
  uint8_t bits; /* of storage */
  uint8_t exponent_bits, mantissa_bits;
  ptx_type half; /* of a pair, or TYPE_NONE */
} ptx_type_traits;

extern const ptx_type_traits ptx_types[TYPE_COUNT];

/* TYPE_NONE if there is none. */
ptx_type ptx_type_named(ptx_text name);

static inline unsigned type_bits(ptx_type type) {
  return ptx_types[type].bits;
}
static inline unsigned type_bytes(ptx_type type) {
  return type_bits(type) / 8;
}
static inline bool type_is_signed(ptx_type type) {
  return type >= TYPE_S2 && type <= TYPE_S16X2;
}
static inline bool type_is_float(ptx_type type) {
  return type >= TYPE_F16;
}
static inline bool type_is_pair(ptx_type type) {
  return ptx_types[type].half != TYPE_NONE;
}
static inline ptx_type type_element(ptx_type type) {
  return type_is_pair(type) ? ptx_types[type].half : type;
}
static inline uint64_t low_bits(unsigned count) {
  return count >= 64 ? UINT64_MAX : ((uint64_t)1 << count) - 1;
}
static inline int64_t sign_extend(uint64_t value, unsigned bits) {
  return (int64_t)(value << (64 - bits)) >> (64 - bits);
}

typedef enum {
  SPACE_GENERIC,
  SPACE_GLOBAL,
  SPACE_CONST,
  SPACE_SHARED,
  SPACE_CLUSTER, /* shared::cluster */
  SPACE_LOCAL,
  SPACE_PARAM,
  SPACE_REGISTER,
} ptx_space;

typedef enum { ROUND_NEAREST, ROUND_ZERO, ROUND_DOWN, ROUND_UP, ROUND_AWAY } ptx_rounding;

#define F32_NAN 0x7fffffffu /* the only one that arithmetic makes */

static inline float f32_from_bits(uint32_t bits) {
  float value;
  memcpy(&value, &bits, sizeof value);
  return value;
}
static inline uint32_t f32_bits(float value) {
  uint32_t bits;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}
static inline double f64_from_bits(uint64_t bits) {
  double value;
  memcpy(&value, &bits, sizeof value);
  return value;
}
static inline uint64_t f64_bits(double value) {
  uint64_t bits;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

/* Reads the low 16 bits. Free of branches, so that loops over it vectorise. */
static inline float f32_from_f16(uint32_t bits) {
  const uint32_t shifted = (bits & 0x7fff) << 13;
  const uint32_t normal = shifted + (shifted >= 0x0f800000 ? 0x70000000 : 0x38000000);
  const uint32_t subnormal = f32_bits(f32_from_bits(shifted + 0x38800000) - 0x1p-14f);
  return f32_from_bits((shifted < 0x00800000 ? subnormal : normal) | (bits & 0x8000) << 16);
}

/* For any scalar floating-point type. Bits above the type's own are ignored. */
double ptx_float_decode(uint64_t bits, ptx_type type);
/* With `finite`, what is too large becomes the largest finite value. */
uint64_t ptx_float_encode(double value, ptx_type type, ptx_rounding rounding, bool finite);

#endif
