/* The cuBLAS handle. */
#ifndef XRT_EMULATOR_LIBRARIES_BLAS_HANDLE_H
#define XRT_EMULATOR_LIBRARIES_BLAS_HANDLE_H

#include "emulator/libraries/blas/coefficient.h"

enum { BLAS_WORKSPACE_ALIGNMENT = 256 };

struct cublasContext {
  library_handle base;
  cublasMath_t math_mode;
  cublasPointerMode_t pointer_mode;
  bool has_workspace; /* the caller's, even an empty one, replaces the default pool */
  void *workspace;
  size_t workspace_bytes;
};

/* Checks that a handle is valid and on the current device. */
cublasStatus_t blas_check_handle(cublasHandle_t handle);

/* Reads alpha or beta according to the handle's pointer mode. */
cublasStatus_t blas_read_coefficient(cublasHandle_t handle, const char *name, const void *address,
                                     element_type type, coefficient *result);

/* The emu_operation flags of a routine that uses the workspace. */
unsigned blas_capture_flags(cublasHandle_t handle);

cublasStatus_t blas_status(CUresult result);

void blas_trace_matrix(const char *key, const void *address, cudaDataType type, int leading_dimension,
                       long long stride);
void blas_trace_handle(cublasHandle_t handle);

#endif
