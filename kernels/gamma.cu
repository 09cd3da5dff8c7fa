// The logarithm of the gamma function and its derivative, element by element.

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "kernels/gamma.h"

// In double precision, because the terms cancel around each root.
static __device__ __noinline__ double digamma(double x) {
  constexpr double pi = 3.14159265358979323846;
  if (x == 0) return -1 / x;
  double sum = 0;
  if (x < 0) {
    if (x == floor(x)) return nan("");
    sum = -pi * cospi(x) / sinpi(x);
    x = 1 - x;
  }
  // The recurrence, with its reciprocals over one denominator.
  double numerator = 0, denominator = 1;
  for (; x < 10; x++) {
    numerator = numerator * x + denominator;
    denominator *= x;
  }
  // The asymptotic series, whose coefficients are B(2k) / 2k from k = 7 down.
  constexpr double coefficients[] = {1. / 12,  -691. / 32760, 1. / 132, -1. / 240,
                                     1. / 252, -1. / 120,     1. / 12};
  double reciprocal = 1 / x, series = 0;
#pragma unroll
  for (double coefficient : coefficients) series = (series + coefficient) * reciprocal * reciprocal;
  return sum - numerator / denominator + (log(x) - reciprocal / 2 - series);
}

static __device__ double evaluate(double x, bool is_derivative) {
  return is_derivative ? digamma(x) : lgamma(x);
}

static __device__ __noinline__ float evaluate(float x, bool is_derivative) {
  return is_derivative ? static_cast<float>(digamma(x)) : lgammaf(x);
}

template <typename T, typename Wide>
static __device__ void map_element(const xrt_gamma_map &map, uint64_t i) {
  auto x = static_cast<Wide>(reinterpret_cast<const T *>(map.input)[i]);
  reinterpret_cast<T *>(map.output)[i] = static_cast<T>(evaluate(x, map.is_derivative));
}

extern "C" __global__ void xrt_map_gamma(xrt_gamma_map map) {
  uint64_t threads = uint64_t{gridDim.x} * blockDim.x;
  for (uint64_t i = uint64_t{blockIdx.x} * blockDim.x + threadIdx.x; i < map.count; i += threads) {
    if (map.type == XRT_GAMMA_F16) map_element<__half, float>(map, i);
    if (map.type == XRT_GAMMA_BF16) map_element<__nv_bfloat16, float>(map, i);
    if (map.type == XRT_GAMMA_F32) map_element<float, float>(map, i);
    if (map.type == XRT_GAMMA_F64) map_element<double, double>(map, i);
  }
}
