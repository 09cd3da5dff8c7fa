/* One operation of a graph. Each family checks its descriptor and computes on its tensors' values. */
#ifndef XRT_EMULATOR_LIBRARIES_DNN_OPERATION_H
#define XRT_EMULATOR_LIBRARIES_DNN_OPERATION_H

#include "emulator/libraries/dnn/tensor.h"

enum { MAX_OPERANDS = 9 };

typedef struct {
  tensor description;
  bool is_present, is_output;
} operand;

typedef struct operation operation;

/* `values` are by operand; outputs are zero, or as in memory if the operation accumulates. */
typedef CUresult operation_method(const operation *step, double *const values[MAX_OPERANDS]);

struct operation {
  const json_t *node; /* kept alive by the plan */
  operation_method *compute;
  operand operands[MAX_OPERANDS];
  bool accumulates;
  bool leaves_gaps; /* in its output: later operations see zeros there, and a final result keeps what it held
                     */
  bool multiplies;  /* tensor cores would round its inputs */
};

cudnnStatus_t operation_read(const json_t *node, operation *step);

/* For the families: fills a slot from a tensor attribute, if that is set. */
cudnnStatus_t operation_add(operation *step, int slot, cudnnBackendAttributeName_t id, bool is_output);
const shape *operation_shape(const operation *step, int slot);
/* Whether an operand is one int32 for each batch, as lengths are. */
bool operation_is_per_batch(const operation *step, int slot, int64_t batch);

/* Whether a product may have these operand, result and compute types; if not, the error detail says so. */
bool product_types_are_valid(const tensor *a, const tensor *b, const tensor *result, element_type compute);

cudnnStatus_t convolution_read(operation *step);
cudnnStatus_t pointwise_read(operation *step);
cudnnStatus_t reduction_read(operation *step);
cudnnStatus_t matmul_read(operation *step);
cudnnStatus_t reshape_read(operation *step);
cudnnStatus_t paged_cache_read(operation *step);
cudnnStatus_t random_read(operation *step);
cudnnStatus_t norm_forward_read(operation *step);
cudnnStatus_t norm_backward_read(operation *step);

#endif
