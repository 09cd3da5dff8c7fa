/* Reductions over the dimensions in which the output has size 1. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "emulator/libraries/dnn/operation.h"

enum { X, Y };

static int64_t operator_of(const operation *step) {
  return node_integer(node_get(step->node, CUDNN_ATTR_OPERATION_REDUCTION_DESC),
                      CUDNN_ATTR_REDUCTION_OPERATOR, -1);
}

static double identity(int64_t kind) {
  if (kind == CUDNN_REDUCE_TENSOR_MIN) return INFINITY;
  if (kind == CUDNN_REDUCE_TENSOR_MAX) return -INFINITY;
  return kind == CUDNN_REDUCE_TENSOR_MUL || kind == CUDNN_REDUCE_TENSOR_MUL_NO_ZEROS;
}

static double combine(int64_t kind, double total, double x) {
  switch (kind) {
    case CUDNN_REDUCE_TENSOR_MUL:
      return total * x;
    case CUDNN_REDUCE_TENSOR_MUL_NO_ZEROS:
      return x == 0 ? total : total * x;
    case CUDNN_REDUCE_TENSOR_MIN:
      return fmin(total, x);
    case CUDNN_REDUCE_TENSOR_MAX:
      return fmax(total, x);
    case CUDNN_REDUCE_TENSOR_AMAX:
      return fmax(total, fabs(x));
    case CUDNN_REDUCE_TENSOR_NORM1:
      return total + fabs(x);
    case CUDNN_REDUCE_TENSOR_NORM2:
      return hypot(total, x);
    default:
      return total + x;
  }
}

static CUresult compute(const operation *step, double *const values[MAX_OPERANDS]) {
  int64_t kind = operator_of(step);
  int64_t inputs = shape_count(operation_shape(step, X)), outputs = shape_count(operation_shape(step, Y));
  int64_t *map = broadcast_row_map(operation_shape(step, Y), operation_shape(step, X));
  if (!map) return out_of_host_memory();
  int64_t length = shape_row_length(operation_shape(step, X)),
          kept = shape_row_length(operation_shape(step, Y));
  double scale = kind == CUDNN_REDUCE_TENSOR_AVG ? (double)outputs / (double)inputs : 1;
  for (int64_t i = 0; i < outputs; i++) values[Y][i] = identity(kind);
  for (int64_t row = 0; row < inputs / length; row++) {
    double *total = values[Y] + map[row] * kept;
    for (int64_t i = 0; i<length; i++, total += kept> 1)
      *total = combine(kind, *total, scale * values[X][row * length + i]);
  }
  free(map);
  return CUDA_SUCCESS;
}

cudnnStatus_t reduction_read(operation *step) {
  TRY(operation_add(step, X, CUDNN_ATTR_OPERATION_REDUCTION_XDESC, false));
  TRY(operation_add(step, Y, CUDNN_ATTR_OPERATION_REDUCTION_YDESC, true));
  REQUIRE((uint64_t)operator_of(step) <= CUDNN_REDUCE_TENSOR_MUL_NO_ZEROS, CUDNN_STATUS_BAD_PARAM,
          "%" PRId64 " is not a reduction", operator_of(step));
  const shape *x = operation_shape(step, X), *y = operation_shape(step, Y);
  /* The gradients of grouped attention add up each group of heads. */
  REQUIRE(x->rank == 4 ? shape_broadcasts_to_groups(y, x) : shape_broadcasts(y, x),
          CUDNN_STATUS_BAD_PARAM_SHAPE_MISMATCH,
          "each size of a reduction's output must be 1, or that of its input");
  step->compute = compute;
  return CUDNN_STATUS_SUCCESS;
}
