/* Activation functions that cuBLASLt and cuDNN share. */
#ifndef XRT_EMULATOR_LIBRARIES_COMMON_ACTIVATION_H
#define XRT_EMULATOR_LIBRARIES_COMMON_ACTIVATION_H

#include <math.h>

#define GELU_SCALE (M_2_SQRTPI * M_SQRT1_2)
#define GELU_CUBIC 0.044715

static inline double gelu_gate(double x) {
  return tanh(GELU_SCALE * (x + GELU_CUBIC * x * x * x));
}

/* The tanh approximation. */
static inline double gelu_tanh(double x) {
  return 0.5 * x * (1 + gelu_gate(x));
}

static inline double gelu_tanh_slope(double x) {
  double gate = gelu_gate(x);
  return 0.5 * (1 + gate) + 0.5 * x * (1 - gate * gate) * GELU_SCALE * (1 + 3 * GELU_CUBIC * x * x);
}

#endif
