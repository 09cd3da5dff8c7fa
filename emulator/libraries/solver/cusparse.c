/* cuSPARSE's handle, and its tridiagonal solvers. */
#include "emulator/libraries/solver/cusparse.h"

#include <stdlib.h>

#include "emulator/libraries/solver/request.h"

struct cusparseContext {
  library_handle base;
};

struct cusparseMatDescr {
  const char *kind;
};

static const char handle_kind[] = "cuSPARSE handle", description_kind[] = "cusparseMatDescr_t";

enum { BUFFER_ALIGNMENT = 128, LEAST_ROWS = 3 };

static cusparseStatus_t check_handle(cusparseHandle_t handle) {
  return library_handle_is_valid(handle, handle_kind) ? CUSPARSE_STATUS_SUCCESS
                                                      : CUSPARSE_STATUS_NOT_INITIALIZED;
}

EMU_EXPORT cusparseStatus_t cusparseCreate(cusparseHandle_t *handle) {
  EMU_ENTER(CUSPARSE_STATUS_ALLOC_FAILED);
  REQUIRE(handle, CUSPARSE_STATUS_INVALID_VALUE, "the result pointer is null");
  *handle = library_handle_create(handle_kind, sizeof **handle);
  return *handle ? CUSPARSE_STATUS_SUCCESS : CUSPARSE_STATUS_NOT_INITIALIZED;
}

EMU_EXPORT cusparseStatus_t cusparseDestroy(cusparseHandle_t handle) {
  EMU_COUNT();
  TRY(check_handle(handle));
  library_handle_destroy(&handle->base);
  return CUSPARSE_STATUS_SUCCESS;
}

EMU_EXPORT cusparseStatus_t cusparseSetStream(cusparseHandle_t handle, cudaStream_t streamId) {
  EMU_ENTER(CUSPARSE_STATUS_INTERNAL_ERROR);
  TRY(check_handle(handle));
  handle->base.stream = streamId;
  return CUSPARSE_STATUS_SUCCESS;
}

EMU_EXPORT const char *cusparseGetErrorString(cusparseStatus_t status) {
  EMU_COUNT();
  return status == CUSPARSE_STATUS_SUCCESS ? "success" : detail_or("a cuSPARSE error");
}

bool sparse_description_is_valid(cusparseMatDescr_t description) {
  return description && description->kind == description_kind;
}

EMU_EXPORT cusparseStatus_t cusparseCreateMatDescr(cusparseMatDescr_t *descrA) {
  EMU_ENTER(CUSPARSE_STATUS_ALLOC_FAILED);
  REQUIRE(descrA, CUSPARSE_STATUS_INVALID_VALUE, "the result pointer is null");
  *descrA = malloc(sizeof **descrA);
  REQUIRE(*descrA, CUSPARSE_STATUS_ALLOC_FAILED, "the host has no memory left for a %s", description_kind);
  (*descrA)->kind = description_kind;
  emu_count_handle(description_kind, 1);
  return CUSPARSE_STATUS_SUCCESS;
}

EMU_EXPORT cusparseStatus_t cusparseDestroyMatDescr(cusparseMatDescr_t descrA) {
  EMU_COUNT();
  REQUIRE(sparse_description_is_valid(descrA), CUSPARSE_STATUS_INVALID_VALUE, "that is not a %s",
          description_kind);
  free(descrA);
  emu_count_handle(description_kind, -1);
  return CUSPARSE_STATUS_SUCCESS;
}

/* Systems whose diagonals and right-hand sides all lie `batch_step` apart. */
static factorisation systems(element_type type, int m, int n, const void *dl, const void *d, const void *du,
                             const void *b, int ldb, int batch_count, int batch_step) {
  factor_operands operands = {.a = matrix_result("B", b, type, m, n, ldb),
                              .u = matrix_column_major("dl", dl, type, m, 1, m),
                              .values = matrix_column_major("d", d, type, m, 1, m),
                              .v = matrix_column_major("du", du, type, m, 1, m)};
  operands.a.batch_step = operands.u.batch_step = operands.values.batch_step = operands.v.batch_step =
      batch_step;
  return (factorisation){
      .method = factor_solve_tridiagonal,
      .operands = operands,
      .batch_count = batch_count,
      .workspace_bytes = saturating_size(m, element_size(type) * batch_count, BUFFER_ALIGNMENT)};
}

static cusparseStatus_t query(cusparseHandle_t handle, factorisation work, size_t *bytes) {
  TRY(check_handle(handle));
  const matrix *b = &work.operands.a;
  REQUIRE(b->rows >= LEAST_ROWS && b->columns >= 0 && b->column_step >= b->rows && b->batch_step >= b->rows &&
              work.batch_count >= 1 && bytes,
          CUSPARSE_STATUS_INVALID_VALUE, "a system needs at least %d rows, and strides that hold them",
          LEAST_ROWS);
  *bytes = work.workspace_bytes;
  return CUSPARSE_STATUS_SUCCESS;
}

static cusparseStatus_t solve(const char *name, cusparseHandle_t handle, factorisation work, void *buffer) {
  TRY(query(handle, work, &(size_t){0}));
  if (!library_handle_is_current(&handle->base)) return CUSPARSE_STATUS_EXECUTION_FAILED;
  REQUIRE(buffer && is_aligned(buffer, BUFFER_ALIGNMENT), CUSPARSE_STATUS_INVALID_VALUE,
          "the buffer must be aligned to %d bytes", BUFFER_ALIGNMENT);
  work.workspace = buffer;
  CUresult result = factorisation_submit(name, &work, handle->base.stream);
  if (result == CUDA_SUCCESS) return CUSPARSE_STATUS_SUCCESS;
  return result == CUDA_ERROR_INVALID_VALUE ? CUSPARSE_STATUS_INVALID_VALUE
                                            : CUSPARSE_STATUS_EXECUTION_FAILED;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): `scalar` is a type. */
#define DIAGONALS(scalar) const scalar *dl, const scalar *d, const scalar *du
#define SINGLE(type) systems(type, m, n, dl, d, du, B, ldb, 1, m)
#define BATCHED(type) systems(type, m, 1, dl, d, du, x, m, batchCount, batchStride)
#define ROUTINES(letter, scalar, real, type, symmetric, orthogonal)                                        \
  EMU_EXPORT cusparseStatus_t cusparse##letter##gtsv2_bufferSizeExt(cusparseHandle_t handle, int m, int n, \
                                                                    DIAGONALS(scalar), const scalar *B,    \
                                                                    int ldb, size_t *bufferSizeInBytes) {  \
    EMU_ENTER(CUSPARSE_STATUS_INTERNAL_ERROR);                                                             \
    return query(handle, SINGLE(type), bufferSizeInBytes);                                                 \
  }                                                                                                        \
  EMU_EXPORT cusparseStatus_t cusparse##letter##gtsv2(                                                     \
      cusparseHandle_t handle, int m, int n, DIAGONALS(scalar), scalar *B, int ldb, void *pBuffer) {       \
    EMU_ENTER(CUSPARSE_STATUS_EXECUTION_FAILED);                                                           \
    return solve(__func__, handle, SINGLE(type), pBuffer);                                                 \
  }                                                                                                        \
  EMU_EXPORT cusparseStatus_t cusparse##letter##gtsv2StridedBatch_bufferSizeExt(                           \
      cusparseHandle_t handle, int m, DIAGONALS(scalar), const scalar *x, int batchCount, int batchStride, \
      size_t *bufferSizeInBytes) {                                                                         \
    EMU_ENTER(CUSPARSE_STATUS_INTERNAL_ERROR);                                                             \
    return query(handle, BATCHED(type), bufferSizeInBytes);                                                \
  }                                                                                                        \
  EMU_EXPORT cusparseStatus_t cusparse##letter##gtsv2StridedBatch(                                         \
      cusparseHandle_t handle, int m, DIAGONALS(scalar), scalar *x, int batchCount, int batchStride,       \
      void *pBuffer) {                                                                                     \
    EMU_ENTER(CUSPARSE_STATUS_EXECUTION_FAILED);                                                           \
    return solve(__func__, handle, BATCHED(type), pBuffer);                                                \
  }
/* NOLINTEND(bugprone-macro-parentheses) */

SOLVER_FOR_EACH_TYPE(ROUTINES)
