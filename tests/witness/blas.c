/* Each cuBLASLt descriptor is made twice: by NVIDIA's library, which checks it with no GPU, and by the
 * emulator, which then runs the product. An attribute must read back from NVIDIA's as it was set. */
#include <cublasLt.h>
#include <string.h>

#include "tests/witness/witness.h"

#define REAL(name, ...) WITNESS_CALL("libcublasLt.so.13", name, __VA_ARGS__)
#define EMULATED(name, ...) WITNESS_CALL("libxrt_emulator_blas.so", name, __VA_ARGS__)

enum { MOST_DESCRIPTORS = 4096, LARGEST_ATTRIBUTE = 16 };

static struct { void *emulated, *real; } twins[MOST_DESCRIPTORS];
static size_t twin_count;

/* The emulator reuses addresses, so the latest twin counts. */
static void *twin_of(const void *emulated) {
  for (size_t i = twin_count; i-- > 0;) {
    if (twins[i].emulated == emulated) return twins[i].real;
  }
  abort();
}

static cublasStatus_t report(const char *call, int attribute, cublasStatus_t status) {
  witness_log("{\"call\":\"%s\",\"attribute\":%d,\"status\":%d}\n", call, attribute, status);
  return status;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): `kind` is part of a name. */
#define CREATE(kind, out, ...)                                                                     \
  cublasLt##kind##_t real;                                                                         \
  cublasStatus_t status = report(__func__, -1, REAL(cublasLt##kind##Create, &real __VA_ARGS__));   \
  if (status == CUBLAS_STATUS_SUCCESS) status = EMULATED(cublasLt##kind##Create, out __VA_ARGS__); \
  if (status != CUBLAS_STATUS_SUCCESS) return status;                                              \
  if (twin_count == MOST_DESCRIPTORS) abort();                                                     \
  twins[twin_count].emulated = *out;                                                               \
  twins[twin_count++].real = real;                                                                 \
  return status

#define SET_AND_DESTROY(kind, name, attributes)                                                          \
  cublasStatus_t cublasLt##kind##SetAttribute(cublasLt##kind##_t name, attributes attr, const void *buf, \
                                              size_t sizeInBytes) {                                      \
    char stored[LARGEST_ATTRIBUTE];                                                                      \
    size_t written = 0;                                                                                  \
    cublasStatus_t status = REAL(cublasLt##kind##SetAttribute, twin_of(name), attr, buf, sizeInBytes);   \
    if (!status) status = REAL(cublasLt##kind##GetAttribute, twin_of(name), attr, NULL, 0, &written);    \
    if (!status && (written != sizeInBytes || written > sizeof stored))                                  \
      status = CUBLAS_STATUS_INVALID_VALUE;                                                              \
    if (!status)                                                                                         \
      status = REAL(cublasLt##kind##GetAttribute, twin_of(name), attr, stored, written, &written);       \
    if (!status && memcmp(stored, buf, written) != 0) status = CUBLAS_STATUS_INVALID_VALUE;              \
    if (report(__func__, (int)attr, status)) return status;                                              \
    return EMULATED(cublasLt##kind##SetAttribute, name, attr, buf, sizeInBytes);                         \
  }                                                                                                      \
  cublasStatus_t cublasLt##kind##Destroy(cublasLt##kind##_t name) {                                      \
    (void)REAL(cublasLt##kind##Destroy, twin_of(name));                                                  \
    return EMULATED(cublasLt##kind##Destroy, name);                                                      \
  }
/* NOLINTEND(bugprone-macro-parentheses) */

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t *matLayout, cudaDataType type, uint64_t rows,
                                          uint64_t cols, int64_t ld) {
  CREATE(MatrixLayout, matLayout, , type, rows, cols, ld);
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t *matmulDesc, cublasComputeType_t computeType,
                                        cudaDataType_t scaleType) {
  CREATE(MatmulDesc, matmulDesc, , computeType, scaleType);
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t *pref) {
  CREATE(MatmulPreference, pref, );
}

/* clang-format off */
SET_AND_DESTROY(MatrixLayout, matLayout, cublasLtMatrixLayoutAttribute_t)
SET_AND_DESTROY(MatmulDesc, matmulDesc, cublasLtMatmulDescAttributes_t)
SET_AND_DESTROY(MatmulPreference, pref, cublasLtMatmulPreferenceAttributes_t)
/* clang-format on */
