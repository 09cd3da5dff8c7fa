/* Matrix products over the last two dimensions; the others are a batch, which may be broadcast. */
#include <cblas.h>
#include <stdlib.h>

#include "emulator/libraries/dnn/operation.h"

enum { A, B, C, M_OVERRIDE, N_OVERRIDE, K_OVERRIDE };

static shape batch_of(const operation *step, int slot) {
  shape batch = *operation_shape(step, slot);
  batch.rank -= 2;
  return batch;
}

static int rows_of(const operation *step, int slot) {
  const shape *extent = operation_shape(step, slot);
  return (int)extent->sizes[extent->rank - 2];
}

static int columns_of(const operation *step, int slot) {
  const shape *extent = operation_shape(step, slot);
  return (int)extent->sizes[extent->rank - 1];
}

/* An override shortens a dimension for each batch. The rest is not read or written. */
static int overridden(const double *lengths, int64_t batch, int size) {
  return lengths ? (int)larger(0, smaller((int64_t)lengths[batch], size)) : size;
}

static CUresult compute(const operation *step, double *const values[MAX_OPERANDS]) {
  shape a_batch = batch_of(step, A), b_batch = batch_of(step, B), batch = batch_of(step, C);
  int m = rows_of(step, C), n = columns_of(step, C), k = columns_of(step, A);
  int64_t *a_map = broadcast_map(&a_batch, &batch), *b_map = broadcast_map(&b_batch, &batch);
  bool has_memory = a_map && b_map;
  for (int64_t i = 0; has_memory && i < shape_count(&batch); i++) {
    int64_t outer = i / (shape_count(&batch) / batch.sizes[0]);
    cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, overridden(values[M_OVERRIDE], outer, m),
                overridden(values[N_OVERRIDE], outer, n), overridden(values[K_OVERRIDE], outer, k), 1,
                values[A] + a_map[i] * m * k, k, values[B] + b_map[i] * k * n, n, 0, values[C] + i * m * n,
                n);
  }
  free(a_map);
  free(b_map);
  return has_memory ? CUDA_SUCCESS : out_of_host_memory();
}

cudnnStatus_t matmul_read(operation *step) {
  TRY(operation_add(step, A, CUDNN_ATTR_OPERATION_MATMUL_ADESC, false));
  TRY(operation_add(step, B, CUDNN_ATTR_OPERATION_MATMUL_BDESC, false));
  TRY(operation_add(step, C, CUDNN_ATTR_OPERATION_MATMUL_CDESC, true));
  shape a_batch = batch_of(step, A), b_batch = batch_of(step, B), batch = batch_of(step, C);
  REQUIRE(batch.rank >= 1 && shape_broadcasts(&a_batch, &batch) &&
              shape_broadcasts_to_groups(&b_batch, &batch) && rows_of(step, A) == rows_of(step, C) &&
              columns_of(step, A) == rows_of(step, B) && columns_of(step, B) == columns_of(step, C),
          CUDNN_STATUS_BAD_PARAM_SHAPE_MISMATCH,
          "a product needs A of [batch..., m, k], B of [batch..., k, n] and C of [batch..., m, n]");
  for (int slot = M_OVERRIDE; slot <= K_OVERRIDE; slot++) {
    TRY(operation_add(step, slot, CUDNN_ATTR_OPERATION_MATMUL_GEMM_M_OVERRIDE_DESC + slot - M_OVERRIDE,
                      false));
    REQUIRE(!step->operands[slot].is_present || operation_is_per_batch(step, slot, batch.sizes[0]),
            CUDNN_STATUS_BAD_PARAM_SHAPE_MISMATCH, "an override is one int32 for each batch");
  }
  const json_t *settings = node_get(step->node, CUDNN_ATTR_OPERATION_MATMUL_DESC);
  /* Attention's graphs leave some factors as virtual floats, whose real type is the engine's choice. */
  const tensor *a = &step->operands[A].description, *b = &step->operands[B].description;
  bool is_open = (a->is_virtual && a->type == ELEMENT_F32) || (b->is_virtual && b->type == ELEMENT_F32);
  if (!is_open &&
      !product_types_are_valid(a, b, &step->operands[C].description,
                               element_from_cudnn(node_integer(settings, CUDNN_ATTR_MATMUL_COMP_TYPE, -1))))
    return CUDNN_STATUS_NOT_SUPPORTED_DATA_TYPE;
  step->leaves_gaps = step->operands[M_OVERRIDE].is_present;
  step->compute = compute;
  step->multiplies = true;
  return CUDNN_STATUS_SUCCESS;
}
