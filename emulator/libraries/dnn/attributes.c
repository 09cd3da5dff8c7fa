#include "emulator/libraries/dnn/attributes.h"

#include <stdio.h>
#include <stdlib.h>

enum { MANY = 256, KEY_BYTES = 16 };

/* Short names for the table. */
enum {
  CUDNN_BACKEND_FORWARD_DESCRIPTOR = CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
  CUDNN_BACKEND_DATA_GRADIENT_DESCRIPTOR = CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
  CUDNN_BACKEND_FILTER_GRADIENT_DESCRIPTOR = CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
  CUDNN_BACKEND_ANY_OPERATION_DESCRIPTOR = ANY_OPERATION,
};

#define ROW(owner, name, use, type, count, nested)                                                           \
  {                                                                                                          \
    "CUDNN_ATTR_" #name, CUDNN_ATTR_##name, (int)CUDNN_BACKEND_##owner##_DESCRIPTOR, use, CUDNN_TYPE_##type, \
        count, nested                                                                                        \
  }
#define VALUE(owner, name, use, type, count) ROW(owner, name, use, type, count, 0)
#define NESTED(owner, name, use, nested, count) \
  ROW(owner, name, use, BACKEND_DESCRIPTOR, count, CUDNN_BACKEND_##nested##_DESCRIPTOR)
#define TENSOR(owner, name, use) NESTED(owner, name, use, TENSOR, 1)

static const attribute attributes[] = {
    VALUE(TENSOR, TENSOR_UNIQUE_ID, REQUIRED, INT64, 1),
    VALUE(TENSOR, TENSOR_DATA_TYPE, REQUIRED, DATA_TYPE, 1),
    VALUE(TENSOR, TENSOR_BYTE_ALIGNMENT, REQUIRED, INT64, 1),
    VALUE(TENSOR, TENSOR_DIMENSIONS, REQUIRED, INT64, CUDNN_DIM_MAX),
    VALUE(TENSOR, TENSOR_STRIDES, REQUIRED, INT64, CUDNN_DIM_MAX),
    VALUE(TENSOR, TENSOR_VECTOR_COUNT, OPTIONAL, INT64, 1),
    VALUE(TENSOR, TENSOR_VECTORIZED_DIMENSION, OPTIONAL, INT64, 1),
    VALUE(TENSOR, TENSOR_IS_VIRTUAL, OPTIONAL, BOOLEAN, 1),
    VALUE(TENSOR, TENSOR_IS_BY_VALUE, OPTIONAL, BOOLEAN, 1),
    VALUE(TENSOR, TENSOR_REORDERING_MODE, OPTIONAL, TENSOR_REORDERING_MODE, 1),

    VALUE(CONVOLUTION, CONVOLUTION_COMP_TYPE, REQUIRED, DATA_TYPE, 1),
    VALUE(CONVOLUTION, CONVOLUTION_CONV_MODE, REQUIRED, CONVOLUTION_MODE, 1),
    VALUE(CONVOLUTION, CONVOLUTION_SPATIAL_DIMS, REQUIRED, INT64, 1),
    VALUE(CONVOLUTION, CONVOLUTION_DILATIONS, REQUIRED, INT64, CUDNN_DIM_MAX),
    VALUE(CONVOLUTION, CONVOLUTION_FILTER_STRIDES, REQUIRED, INT64, CUDNN_DIM_MAX),
    VALUE(CONVOLUTION, CONVOLUTION_PRE_PADDINGS, REQUIRED, INT64, CUDNN_DIM_MAX),
    VALUE(CONVOLUTION, CONVOLUTION_POST_PADDINGS, REQUIRED, INT64, CUDNN_DIM_MAX),

    VALUE(FORWARD, OPERATION_CONVOLUTION_FORWARD_ALPHA, REQUIRED, DOUBLE, 1),
    VALUE(FORWARD, OPERATION_CONVOLUTION_FORWARD_BETA, REQUIRED, DOUBLE, 1),
    NESTED(FORWARD, OPERATION_CONVOLUTION_FORWARD_CONV_DESC, REQUIRED, CONVOLUTION, 1),
    TENSOR(FORWARD, OPERATION_CONVOLUTION_FORWARD_X, REQUIRED),
    TENSOR(FORWARD, OPERATION_CONVOLUTION_FORWARD_W, REQUIRED),
    TENSOR(FORWARD, OPERATION_CONVOLUTION_FORWARD_Y, REQUIRED),

    VALUE(DATA_GRADIENT, OPERATION_CONVOLUTION_BWD_DATA_ALPHA, REQUIRED, DOUBLE, 1),
    VALUE(DATA_GRADIENT, OPERATION_CONVOLUTION_BWD_DATA_BETA, REQUIRED, DOUBLE, 1),
    NESTED(DATA_GRADIENT, OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC, REQUIRED, CONVOLUTION, 1),
    TENSOR(DATA_GRADIENT, OPERATION_CONVOLUTION_BWD_DATA_DX, REQUIRED),
    TENSOR(DATA_GRADIENT, OPERATION_CONVOLUTION_BWD_DATA_W, REQUIRED),
    TENSOR(DATA_GRADIENT, OPERATION_CONVOLUTION_BWD_DATA_DY, REQUIRED),

    VALUE(FILTER_GRADIENT, OPERATION_CONVOLUTION_BWD_FILTER_ALPHA, REQUIRED, DOUBLE, 1),
    VALUE(FILTER_GRADIENT, OPERATION_CONVOLUTION_BWD_FILTER_BETA, REQUIRED, DOUBLE, 1),
    NESTED(FILTER_GRADIENT, OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC, REQUIRED, CONVOLUTION, 1),
    TENSOR(FILTER_GRADIENT, OPERATION_CONVOLUTION_BWD_FILTER_X, REQUIRED),
    TENSOR(FILTER_GRADIENT, OPERATION_CONVOLUTION_BWD_FILTER_DW, REQUIRED),
    TENSOR(FILTER_GRADIENT, OPERATION_CONVOLUTION_BWD_FILTER_DY, REQUIRED),

    VALUE(POINTWISE, POINTWISE_MODE, REQUIRED, POINTWISE_MODE, 1),
    VALUE(POINTWISE, POINTWISE_MATH_PREC, REQUIRED, DATA_TYPE, 1),
    VALUE(POINTWISE, POINTWISE_NAN_PROPAGATION, OPTIONAL, NAN_PROPOGATION, 1),
    VALUE(POINTWISE, POINTWISE_RELU_LOWER_CLIP, OPTIONAL, DOUBLE, 1),
    VALUE(POINTWISE, POINTWISE_RELU_UPPER_CLIP, OPTIONAL, DOUBLE, 1),
    VALUE(POINTWISE, POINTWISE_RELU_LOWER_CLIP_SLOPE, OPTIONAL, DOUBLE, 1),
    VALUE(POINTWISE, POINTWISE_ELU_ALPHA, OPTIONAL, DOUBLE, 1),
    VALUE(POINTWISE, POINTWISE_SOFTPLUS_BETA, OPTIONAL, DOUBLE, 1),
    VALUE(POINTWISE, POINTWISE_SWISH_BETA, OPTIONAL, DOUBLE, 1),
    VALUE(POINTWISE, POINTWISE_AXIS, OPTIONAL, INT64, 1),

    NESTED(OPERATION_POINTWISE, OPERATION_POINTWISE_PW_DESCRIPTOR, REQUIRED, POINTWISE, 1),
    TENSOR(OPERATION_POINTWISE, OPERATION_POINTWISE_XDESC, REQUIRED),
    TENSOR(OPERATION_POINTWISE, OPERATION_POINTWISE_BDESC, OPTIONAL),
    TENSOR(OPERATION_POINTWISE, OPERATION_POINTWISE_TDESC, OPTIONAL),
    TENSOR(OPERATION_POINTWISE, OPERATION_POINTWISE_YDESC, OPTIONAL),
    TENSOR(OPERATION_POINTWISE, OPERATION_POINTWISE_DXDESC, OPTIONAL),
    TENSOR(OPERATION_POINTWISE, OPERATION_POINTWISE_DYDESC, OPTIONAL),
    VALUE(OPERATION_POINTWISE, OPERATION_POINTWISE_ALPHA1, OPTIONAL, DOUBLE, 1),
    VALUE(OPERATION_POINTWISE, OPERATION_POINTWISE_ALPHA2, OPTIONAL, DOUBLE, 1),

    VALUE(REDUCTION, REDUCTION_OPERATOR, REQUIRED, REDUCTION_OPERATOR_TYPE, 1),
    VALUE(REDUCTION, REDUCTION_COMP_TYPE, REQUIRED, DATA_TYPE, 1),
    VALUE(REDUCTION, REDUCTION_IS_DETERMINISTIC, OPTIONAL, BOOLEAN, 1),

    NESTED(OPERATION_REDUCTION, OPERATION_REDUCTION_DESC, REQUIRED, REDUCTION, 1),
    TENSOR(OPERATION_REDUCTION, OPERATION_REDUCTION_XDESC, REQUIRED),
    TENSOR(OPERATION_REDUCTION, OPERATION_REDUCTION_YDESC, REQUIRED),

    VALUE(MATMUL, MATMUL_COMP_TYPE, REQUIRED, DATA_TYPE, 1),

    NESTED(OPERATION_MATMUL, OPERATION_MATMUL_DESC, REQUIRED, MATMUL, 1),
    TENSOR(OPERATION_MATMUL, OPERATION_MATMUL_ADESC, REQUIRED),
    TENSOR(OPERATION_MATMUL, OPERATION_MATMUL_BDESC, REQUIRED),
    TENSOR(OPERATION_MATMUL, OPERATION_MATMUL_CDESC, REQUIRED),

    VALUE(OPERATION_NORM_FORWARD, OPERATION_NORM_FWD_MODE, REQUIRED, NORM_MODE, 1),
    VALUE(OPERATION_NORM_FORWARD, OPERATION_NORM_FWD_PHASE, REQUIRED, NORM_FWD_PHASE, 1),
    TENSOR(OPERATION_NORM_FORWARD, OPERATION_NORM_FWD_XDESC, REQUIRED),
    TENSOR(OPERATION_NORM_FORWARD, OPERATION_NORM_FWD_SCALE_DESC, REQUIRED),
    TENSOR(OPERATION_NORM_FORWARD, OPERATION_NORM_FWD_BIAS_DESC, OPTIONAL),
    TENSOR(OPERATION_NORM_FORWARD, OPERATION_NORM_FWD_EPSILON_DESC, REQUIRED),
    TENSOR(OPERATION_NORM_FORWARD, OPERATION_NORM_FWD_YDESC, REQUIRED),
    TENSOR(OPERATION_NORM_FORWARD, OPERATION_NORM_FWD_MEAN_DESC, OPTIONAL),
    TENSOR(OPERATION_NORM_FORWARD, OPERATION_NORM_FWD_INV_VARIANCE_DESC, OPTIONAL),

    VALUE(OPERATION_NORM_BACKWARD, OPERATION_NORM_BWD_MODE, REQUIRED, NORM_MODE, 1),
    TENSOR(OPERATION_NORM_BACKWARD, OPERATION_NORM_BWD_XDESC, REQUIRED),
    TENSOR(OPERATION_NORM_BACKWARD, OPERATION_NORM_BWD_SCALE_DESC, REQUIRED),
    TENSOR(OPERATION_NORM_BACKWARD, OPERATION_NORM_BWD_DYDESC, REQUIRED),
    TENSOR(OPERATION_NORM_BACKWARD, OPERATION_NORM_BWD_MEAN_DESC, OPTIONAL),
    TENSOR(OPERATION_NORM_BACKWARD, OPERATION_NORM_BWD_INV_VARIANCE_DESC, REQUIRED),
    TENSOR(OPERATION_NORM_BACKWARD, OPERATION_NORM_BWD_EPSILON_DESC, OPTIONAL),
    TENSOR(OPERATION_NORM_BACKWARD, OPERATION_NORM_BWD_DXDESC, REQUIRED),
    TENSOR(OPERATION_NORM_BACKWARD, OPERATION_NORM_BWD_DSCALE_DESC, REQUIRED),
    TENSOR(OPERATION_NORM_BACKWARD, OPERATION_NORM_BWD_DBIAS_DESC, OPTIONAL),

    VALUE(OPERATIONGRAPH, OPERATIONGRAPH_HANDLE, REQUIRED, HANDLE, 1),
    NESTED(OPERATIONGRAPH, OPERATIONGRAPH_OPS, REQUIRED, ANY_OPERATION, MANY),
    VALUE(OPERATIONGRAPH, OPERATIONGRAPH_IS_DYNAMIC_SHAPE_ENABLED, OPTIONAL, BOOLEAN, 1),
    VALUE(OPERATIONGRAPH, OPERATIONGRAPH_ENGINE_GLOBAL_COUNT, READ_ONLY, INT64, 1),

    NESTED(ENGINE, ENGINE_OPERATION_GRAPH, REQUIRED, OPERATIONGRAPH, 1),
    VALUE(ENGINE, ENGINE_GLOBAL_INDEX, REQUIRED, INT64, 1),
    VALUE(ENGINE, ENGINE_SM_COUNT_TARGET, OPTIONAL, INT32, 1),
    NESTED(ENGINE, ENGINE_KNOB_INFO, READ_ONLY, KNOB_INFO, MANY),
    VALUE(ENGINE, ENGINE_NUMERICAL_NOTE, READ_ONLY, NUMERICAL_NOTE, MANY),
    VALUE(ENGINE, ENGINE_BEHAVIOR_NOTE, READ_ONLY, BEHAVIOR_NOTE, MANY),

    VALUE(KNOB_INFO, KNOB_INFO_TYPE, READ_ONLY, KNOB_TYPE, 1),
    VALUE(KNOB_INFO, KNOB_INFO_MINIMUM_VALUE, READ_ONLY, INT64, 1),
    VALUE(KNOB_INFO, KNOB_INFO_MAXIMUM_VALUE, READ_ONLY, INT64, 1),
    VALUE(KNOB_INFO, KNOB_INFO_STRIDE, READ_ONLY, INT64, 1),

    VALUE(KNOB_CHOICE, KNOB_CHOICE_KNOB_TYPE, REQUIRED, KNOB_TYPE, 1),
    VALUE(KNOB_CHOICE, KNOB_CHOICE_KNOB_VALUE, REQUIRED, INT64, 1),

    NESTED(ENGINECFG, ENGINECFG_ENGINE, REQUIRED, ENGINE, 1),
    NESTED(ENGINECFG, ENGINECFG_KNOB_CHOICES, OPTIONAL, KNOB_CHOICE, MANY),
    VALUE(ENGINECFG, ENGINECFG_WORKSPACE_SIZE, READ_ONLY, INT64, 1),

    NESTED(ENGINEHEUR, ENGINEHEUR_OPERATION_GRAPH, REQUIRED, OPERATIONGRAPH, 1),
    VALUE(ENGINEHEUR, ENGINEHEUR_MODE, REQUIRED, HEUR_MODE, 1),
    VALUE(ENGINEHEUR, ENGINEHEUR_SM_COUNT_TARGET, OPTIONAL, INT32, 1),
    NESTED(ENGINEHEUR, ENGINEHEUR_RESULTS, READ_ONLY, ENGINECFG, MANY),

    VALUE(EXECUTION_PLAN, EXECUTION_PLAN_HANDLE, OPTIONAL, HANDLE, 1),
    NESTED(EXECUTION_PLAN, EXECUTION_PLAN_ENGINE_CONFIG, REQUIRED, ENGINECFG, 1),
    VALUE(EXECUTION_PLAN, EXECUTION_PLAN_JSON_REPRESENTATION, OPTIONAL, CHAR, INT32_MAX),
    VALUE(EXECUTION_PLAN, EXECUTION_PLAN_WORKSPACE_SIZE, READ_ONLY, INT64, 1),

    VALUE(VARIANT_PACK, VARIANT_PACK_UNIQUE_IDS, REQUIRED, INT64, MANY),
    VALUE(VARIANT_PACK, VARIANT_PACK_DATA_POINTERS, REQUIRED, VOID_PTR, MANY),
    VALUE(VARIANT_PACK, VARIANT_PACK_WORKSPACE, REQUIRED, VOID_PTR, 1),
};

bool descriptor_type_is_emulated(int type) {
  for (size_t i = 0; i < COUNT_OF(attributes); i++)
    if ((int)attributes[i].owner == type) return true;
  return false;
}

cudnnStatus_t attribute_find(int owner, int id, const attribute **result) {
  for (size_t i = 0; i < COUNT_OF(attributes); i++) {
    *result = &attributes[i];
    if ((int)attributes[i].id != id) continue;
    REQUIRE((int)attributes[i].owner == owner, CUDNN_STATUS_BAD_PARAM,
            "%s does not belong to a descriptor of type %d", attributes[i].name, owner);
    return CUDNN_STATUS_SUCCESS;
  }
  return emu_fail(CUDNN_STATUS_NOT_SUPPORTED, "attribute %d is not emulated", id);
}

static bool is_operation(int type) {
  return (type >= CUDNN_BACKEND_FORWARD_DESCRIPTOR && type <= CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR) ||
         type == CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR ||
         type == CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR ||
         type == CUDNN_BACKEND_OPERATION_NORM_FORWARD_DESCRIPTOR ||
         type == CUDNN_BACKEND_OPERATION_NORM_BACKWARD_DESCRIPTOR;
}

static bool suits(const attribute *field, const json_t *element) {
  if (field->type == CUDNN_TYPE_DOUBLE) return json_is_string(element);
  if (field->type != CUDNN_TYPE_BACKEND_DESCRIPTOR) return json_is_integer(element);
  int type = node_type(element);
  return field->nested_type == ANY_OPERATION ? is_operation(type) : type == field->nested_type;
}

cudnnStatus_t attribute_check_value(const attribute *field, const json_t *value) {
  size_t count = value_count(value), minimum = field->use == REQUIRED || field->max_count == 1;
  REQUIRE(field->use != READ_ONLY, CUDNN_STATUS_BAD_PARAM, "%s is read-only", field->name);
  REQUIRE(count >= minimum && count <= (size_t)field->max_count, CUDNN_STATUS_BAD_PARAM,
          "%s takes from %zu to %d elements, not %zu", field->name, minimum, field->max_count, count);
  for (size_t i = 0; i < count; i++)
    REQUIRE(suits(field, value_at(value, i)), CUDNN_STATUS_BAD_PARAM_DESCRIPTOR_TYPE,
            "element %zu of %s is of the wrong kind", i, field->name);
  return CUDNN_STATUS_SUCCESS;
}

/* Handles are not part of a node. */
cudnnStatus_t node_check_required(const json_t *node) {
  int type = node_type(node);
  for (const attribute *field = attributes; field < attributes + COUNT_OF(attributes); field++)
    REQUIRE((int)field->owner != type || field->use != REQUIRED || field->type == CUDNN_TYPE_HANDLE ||
                node_get(node, field->id),
            CUDNN_STATUS_BAD_PARAM, "%s is required, but not set", field->name);
  return CUDNN_STATUS_SUCCESS;
}

json_t *node_create(cudnnBackendDescriptorType_t type) {
  return json_pack("{si}", "type", (int)type);
}

static const char *key_of(cudnnBackendAttributeName_t id, char key[KEY_BYTES]) {
  snprintf(key, KEY_BYTES, "%d", (int)id);
  return key;
}

bool node_set(json_t *node, cudnnBackendAttributeName_t id, json_t *value) {
  return json_object_set_new(node, key_of(id, (char[KEY_BYTES]){0}), value) == 0;
}

int node_type(const json_t *node) {
  const json_t *type = json_object_get(node, "type");
  return json_is_integer(type) ? (int)json_integer_value(type) : -1;
}

json_t *node_get(const json_t *node, cudnnBackendAttributeName_t id) {
  return json_object_get(node, key_of(id, (char[KEY_BYTES]){0}));
}

int64_t node_integer(const json_t *node, cudnnBackendAttributeName_t id, int64_t fallback) {
  const json_t *value = node_get(node, id);
  return value ? value_integer(value, 0) : fallback;
}

static double value_real(const json_t *value, size_t index) {
  return strtod(json_string_value(value_at(value, index)), NULL);
}

double node_real(const json_t *node, cudnnBackendAttributeName_t id, double fallback) {
  const json_t *value = node_get(node, id);
  return value ? value_real(value, 0) : fallback;
}

size_t value_count(const json_t *value) {
  return json_is_array(value) ? json_array_size(value) : value != NULL;
}

json_t *value_at(const json_t *value, size_t index) {
  return json_is_array(value) ? json_array_get(value, index) : (json_t *)value;
}

int64_t value_integer(const json_t *value, size_t index) {
  return json_integer_value(value_at(value, index));
}

json_t *value_from_element(cudnnBackendAttributeType_t type, const void *elements, size_t index) {
  switch (type) {
    case CUDNN_TYPE_FLOAT:
      return json_sprintf("%.9g", ((const float *)elements)[index]);
    case CUDNN_TYPE_DOUBLE:
      return json_sprintf("%.17g", ((const double *)elements)[index]);
    case CUDNN_TYPE_BOOLEAN:
      return json_integer(((const uint8_t *)elements)[index] != 0);
    case CUDNN_TYPE_INT64:
      return json_integer(((const int64_t *)elements)[index]);
    case CUDNN_TYPE_VOID_PTR:
      return json_integer((intptr_t)((void *const *)elements)[index]);
    default:
      return json_integer(((const int32_t *)elements)[index]);
  }
}

void value_to_element(const json_t *value, cudnnBackendAttributeType_t type, void *elements, size_t index) {
  int64_t integer = value_integer(value, index);
  if (type == CUDNN_TYPE_FLOAT) {
    ((float *)elements)[index] = (float)value_real(value, index);
  } else if (type == CUDNN_TYPE_DOUBLE) {
    ((double *)elements)[index] = value_real(value, index);
  } else if (type == CUDNN_TYPE_BOOLEAN) {
    ((bool *)elements)[index] = integer;
  } else if (type == CUDNN_TYPE_INT64) {
    ((int64_t *)elements)[index] = integer;
  } else if (type == CUDNN_TYPE_VOID_PTR) {
    ((void **)elements)[index] = (void *)(intptr_t)integer;
  } else {
    ((int32_t *)elements)[index] = (int32_t)integer;
  }
}
