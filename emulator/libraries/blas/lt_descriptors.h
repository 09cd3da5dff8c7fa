/* cuBLASLt's descriptors. Each fits the header's opaque struct, so a caller may keep it on its own stack. */
#ifndef XRT_EMULATOR_LIBRARIES_BLAS_LT_DESCRIPTORS_H
#define XRT_EMULATOR_LIBRARIES_BLAS_LT_DESCRIPTORS_H

#include "emulator/libraries/blas/product.h"

enum { LT_A, LT_B, LT_C, LT_D, LT_OPERAND_COUNT };
enum { LT_UNSET_TYPE = -1, LT_DEFAULT_ALIGNMENT = 256 };

typedef struct {
  uint32_t tag;
  int32_t type, order, batch_count, batch_mode;
  uint64_t rows, columns;
  int64_t leading_dimension, batch_stride, plane_offset;
} lt_layout;

typedef struct {
  uint32_t tag;
  int32_t compute_type, scale_type, pointer_mode, transa, transb, transc, fill_mode;
  uint32_t epilogue;
  int32_t sm_count_target, aux_type, bias_type;
  int32_t scale_modes[6]; /* of A, B, C, D, the auxiliary matrix and D's output scale */
  int8_t fast_accumulation;
  void *bias, *aux, *d_out_scale;
  int64_t bias_batch_stride, aux_leading_dimension, aux_batch_stride, alpha_batch_stride;
  product_scales scales;
} lt_operation;

typedef struct {
  uint32_t tag, search_mode, reduction_schemes, alignments[LT_OPERAND_COUNT];
  float max_waves;
  uint64_t max_workspace_bytes, implementations;
} lt_preference;

/* These copy a descriptor out of its opaque form, or fail if it is not one of that kind. */
cublasStatus_t lt_read_layout(cublasLtMatrixLayout_t opaque, lt_layout *layout);
cublasStatus_t lt_read_operation(cublasLtMatmulDesc_t opaque, lt_operation *operation);
cublasStatus_t lt_read_preference(cublasLtMatmulPreference_t opaque, lt_preference *preference);

/* These trace the attributes that are not zero. */
void lt_trace_layout(const lt_layout *layout);
void lt_trace_operation(const lt_operation *operation);

#endif
