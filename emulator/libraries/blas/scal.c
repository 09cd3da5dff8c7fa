/* cuBLAS's vector scaling. */
#include <complex.h>

#include "emulator/libraries/blas/handle.h"

typedef struct {
  coefficient alpha;
  matrix x; /* one row */
} scaling;

static CUresult run(const void *payload, emu_execution *execution) {
  const scaling *work = payload;
  double complex alpha = coefficient_at(&work->alpha, 0, 0);
  bool is_real_factor = !element_is_complex(work->alpha.source.type);
  for (int64_t i = 0; i < work->x.columns; i++) {
    void *element = matrix_element(&work->x, 0, i);
    double complex value = 0;
    elements_load(work->x.type, element, 1, 1, (double *)&value);
    value = is_real_factor ? creal(alpha) * value : alpha * value;
    elements_store(work->x.type, element, 1, 1, (const double *)&value);
  }
  return CUDA_SUCCESS;
}

static cublasStatus_t scal(const char *name, cublasHandle_t handle, int n, const void *alpha,
                           element_type alpha_type, void *x, element_type x_type, int step) {
  TRY(blas_check_handle(handle));
  /* As in the reference BLAS, a count or a step that is not positive leaves nothing to do. */
  scaling work = {.x = matrix_result("x", x, x_type, 1, step > 0 ? n : 0, step)};
  if (!matrix_is_aligned(&work.x)) return CUBLAS_STATUS_INVALID_VALUE;
  TRY(blas_read_coefficient(handle, "alpha", alpha, alpha_type, &work.alpha));
  if (emu_trace_begin(name)) {
    emu_trace_int("n", n);
    coefficient_trace(&work.alpha);
    emu_trace_pointer("x", x);
    emu_trace_int("incx", step);
    blas_trace_handle(handle);
  }
  const emu_range ranges[] = {matrix_range(&work.x, 1), matrix_range(&work.alpha.source, 1)};
  emu_operation operation = {.name = name,
                             .run = run,
                             .payload = &work,
                             .payload_bytes = sizeof work,
                             .ranges = ranges,
                             .range_count = COUNT_OF(ranges)};
  return blas_status(emu_submit(handle->base.stream, &operation));
}

/* NOLINTBEGIN(bugprone-macro-parentheses): `factor` and `scalar` are types. */
#define TYPED_SCAL(name, factor, factor_type, scalar, type)                                                \
  EMU_EXPORT cublasStatus_t name(cublasHandle_t handle, int n, const factor *alpha, scalar *x, int incx) { \
    EMU_ENTER(CUBLAS_STATUS_EXECUTION_FAILED);                                                             \
    return scal(__func__, handle, n, alpha, factor_type, x, type, incx);                                   \
  }
/* NOLINTEND(bugprone-macro-parentheses) */

TYPED_SCAL(cublasSscal, float, ELEMENT_F32, float, ELEMENT_F32)
TYPED_SCAL(cublasDscal, double, ELEMENT_F64, double, ELEMENT_F64)
TYPED_SCAL(cublasCscal, cuComplex, ELEMENT_C64, cuComplex, ELEMENT_C64)
TYPED_SCAL(cublasZscal, cuDoubleComplex, ELEMENT_C128, cuDoubleComplex, ELEMENT_C128)
TYPED_SCAL(cublasCsscal, float, ELEMENT_F32, cuComplex, ELEMENT_C64)
TYPED_SCAL(cublasZdscal, double, ELEMENT_F64, cuDoubleComplex, ELEMENT_C128)
