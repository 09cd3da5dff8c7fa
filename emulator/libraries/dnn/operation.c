#include "emulator/libraries/dnn/operation.h"

cudnnStatus_t operation_read(const json_t *node, operation *step) {
  *step = (operation){.node = node};
  switch (node_type(node)) {
    case CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR:
    case CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR:
    case CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR:
      return convolution_read(step);
    case CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR:
      return pointwise_read(step);
    case CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR:
      return reduction_read(step);
    case CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR:
      return matmul_read(step);
    case CUDNN_BACKEND_OPERATION_RESHAPE_DESCRIPTOR:
      return reshape_read(step);
    case CUDNN_BACKEND_OPERATION_PAGED_CACHE_LOAD_DESCRIPTOR:
      return paged_cache_read(step);
    case CUDNN_BACKEND_OPERATION_RNG_DESCRIPTOR:
      return random_read(step);
    case CUDNN_BACKEND_OPERATION_NORM_FORWARD_DESCRIPTOR:
      return norm_forward_read(step);
    case CUDNN_BACKEND_OPERATION_NORM_BACKWARD_DESCRIPTOR:
      return norm_backward_read(step);
    default:
      return CUDNN_STATUS_SUCCESS;
  }
}

cudnnStatus_t operation_add(operation *step, int slot, cudnnBackendAttributeName_t id, bool is_output) {
  const json_t *node = node_get(step->node, id);
  if (!node) return CUDNN_STATUS_SUCCESS;
  operand *added = &step->operands[slot];
  added->is_present = true;
  added->is_output = is_output;
  TRY(tensor_read(node, &added->description));
  REQUIRE(!is_output || !added->description.is_by_value, CUDNN_STATUS_BAD_PARAM,
          "an output cannot be passed by value");
  return CUDNN_STATUS_SUCCESS;
}

const shape *operation_shape(const operation *step, int slot) {
  return &step->operands[slot].description.extent;
}

bool operation_is_per_batch(const operation *step, int slot, int64_t batch) {
  const tensor *given = &step->operands[slot].description;
  return given->type == ELEMENT_I32 && given->extent.sizes[0] == batch &&
         shape_count(&given->extent) == batch;
}

static bool is_byte_integer(element_type type) {
  return type == ELEMENT_I8 || type == ELEMENT_U8;
}

static bool types_suit(element_type a, element_type b, const tensor *result, element_type compute) {
  bool is_usual_result = result->is_virtual || result->type == a || result->type == compute;
  if (element_is_fp8(a)) return element_is_fp8(b) && compute == ELEMENT_F32;
  if (is_byte_integer(a))
    return b == ELEMENT_I8 && compute == ELEMENT_I32 &&
           (is_usual_result || result->type == ELEMENT_I8 || result->type == ELEMENT_F32);
  if (a != b || !is_usual_result) return false;
  if (a == ELEMENT_F16 || a == ELEMENT_BF16)
    return compute == ELEMENT_F32 || (compute == a && a == ELEMENT_F16);
  return (a == ELEMENT_F32 || a == ELEMENT_F64) && compute == a;
}

bool product_types_are_valid(const tensor *a, const tensor *b, const tensor *result, element_type compute) {
  REQUIRE(types_suit(a->type, b->type, result, compute), false,
          "no engine multiplies %s by %s into %s, computing in %s", element_name(a->type),
          element_name(b->type), element_name(result->type), element_name(compute));
  return true;
}
