#include "thunks/blas/scalar.h"

#include <math.h>

#include "thunks/support/hlo/cell.h"

xrt_scalar xrt_scalar_of(xrt_type type, double real, double imaginary) {
  xrt_scalar half = {0};
  switch (type) {
    case XRT_TYPE_F16:
    case XRT_TYPE_BF16:
      xrt_cell_store(type, (xrt_cell){.real = real}, &half);
      return half;
    case XRT_TYPE_S32:
      return (xrt_scalar){.s32 = (int32_t)fmin(fmax(real, INT32_MIN), INT32_MAX)};
    case XRT_TYPE_F32:
    case XRT_TYPE_C64:
      return (xrt_scalar){.f32 = {(float)real, (float)imaginary}};
    default:
      return (xrt_scalar){.f64 = {real, imaginary}};
  }
}
