/* Numbers that libraries read from host memory. */
#pragma once

#include <stdint.h>
#include <xrt.h>

typedef union {
  _Alignas(16) uint16_t bits16; /* cuDoubleComplex needs this alignment. */
  int32_t s32;
  int64_t s64;
  float f32[2];
  double f64[2];
} xrt_scalar;

/* Rounds to f16, bf16, f32, f64, c64, c128 or s32. */
xrt_scalar xrt_scalar_of(xrt_type type, double real, double imaginary);
