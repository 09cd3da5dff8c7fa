/* The type combinations that the cuBLAS manual lists for cublasGemmEx and cublasLtMatmul. */
#include "emulator/libraries/blas/product.h"

typedef struct {
  element_type accumulator; /* ELEMENT_NONE for an invalid compute type */
  element_type float_rounding;
  bool floats_only;
} precision;

static precision precision_of(cublasComputeType_t compute) {
  switch (compute) {
    case CUBLAS_COMPUTE_16F:
    case CUBLAS_COMPUTE_16F_PEDANTIC:
      return (precision){ELEMENT_F16};
    case CUBLAS_COMPUTE_32F:
    case CUBLAS_COMPUTE_32F_PEDANTIC:
      return (precision){ELEMENT_F32};
    case CUBLAS_COMPUTE_32F_FAST_16F:
      return (precision){.accumulator = ELEMENT_F32, .float_rounding = ELEMENT_F16, .floats_only = true};
    case CUBLAS_COMPUTE_32F_FAST_16BF:
      return (precision){.accumulator = ELEMENT_F32, .float_rounding = ELEMENT_BF16, .floats_only = true};
    case CUBLAS_COMPUTE_32F_FAST_TF32:
      return (precision){.accumulator = ELEMENT_F32, .float_rounding = ELEMENT_TF32, .floats_only = true};
    case CUBLAS_COMPUTE_32F_EMULATED_16BFX9:
      return (precision){.accumulator = ELEMENT_F32, .float_rounding = ELEMENT_NONE, .floats_only = true};
    case CUBLAS_COMPUTE_64F:
    case CUBLAS_COMPUTE_64F_PEDANTIC:
    case CUBLAS_COMPUTE_64F_EMULATED_FIXEDPOINT:
      return (precision){ELEMENT_F64};
    case CUBLAS_COMPUTE_32I:
    case CUBLAS_COMPUTE_32I_PEDANTIC:
      return (precision){ELEMENT_I32};
    default:
      return (precision){ELEMENT_NONE};
  }
}

element_type product_scale_type(cublasComputeType_t compute, element_type result) {
  element_type accumulator = precision_of(compute).accumulator;
  return element_is_complex(result) && element_part_type(result) == accumulator ? result : accumulator;
}

void product_set_precision(product *work, cublasComputeType_t compute) {
  precision chosen = precision_of(compute);
  work->accumulator = chosen.accumulator;
  work->operand_rounding = chosen.float_rounding;
}

bool product_types_are_supported(const product *work, cublasComputeType_t compute) {
  static const struct {
    element_type accumulator, scale, operands, result;
  } combinations[] = {
      {ELEMENT_F16, ELEMENT_F16, ELEMENT_F16, ELEMENT_F16},
      {ELEMENT_I32, ELEMENT_I32, ELEMENT_I8, ELEMENT_I32},
      {ELEMENT_I32, ELEMENT_F32, ELEMENT_I8, ELEMENT_I8},
      {ELEMENT_F32, ELEMENT_F32, ELEMENT_I8, ELEMENT_F32},
      {ELEMENT_F32, ELEMENT_F32, ELEMENT_F16, ELEMENT_F16},
      {ELEMENT_F32, ELEMENT_F32, ELEMENT_F16, ELEMENT_F32},
      {ELEMENT_F32, ELEMENT_F32, ELEMENT_BF16, ELEMENT_BF16},
      {ELEMENT_F32, ELEMENT_F32, ELEMENT_BF16, ELEMENT_F32},
      {ELEMENT_F32, ELEMENT_F32, ELEMENT_F32, ELEMENT_F32},
      {ELEMENT_F32, ELEMENT_C64, ELEMENT_C64, ELEMENT_C64},
      {ELEMENT_F64, ELEMENT_F64, ELEMENT_F64, ELEMENT_F64},
      {ELEMENT_F64, ELEMENT_C128, ELEMENT_C128, ELEMENT_C128},
  };
  precision chosen = precision_of(compute);
  element_type operands = work->a.type, result = work->d.type, scale = work->alpha.source.type;
  bool is_consistent = work->b.type == operands && work->c.type == result &&
                       (!chosen.floats_only || element_part_type(operands) == ELEMENT_F32);
  for (size_t i = 0; is_consistent && i < COUNT_OF(combinations); i++)
    if (combinations[i].accumulator == chosen.accumulator && combinations[i].scale == scale &&
        combinations[i].operands == operands && combinations[i].result == result)
      return true;
  return emu_fail(false, "no product has compute type %d, scale type %s, A %s, B %s, C %s and D %s", compute,
                  element_name(scale), element_name(operands), element_name(work->b.type),
                  element_name(work->c.type), element_name(result));
}

bool product_suits_integer_kernels(const product *work) {
  const matrix *operands[] = {&work->a, &work->b};
  for (size_t i = 0; work->accumulator == ELEMENT_I32 && i < COUNT_OF(operands); i++) {
    const matrix *operand = operands[i];
    REQUIRE(is_aligned(operand->data, 4) && larger(operand->row_step, operand->column_step) % 4 == 0, false,
            "the address and leading dimension of the int8 matrix %s must be multiples of 4", operand->name);
  }
  return true;
}
