/* NVIDIA does not document this form. The keys are those that cuDNN 9.19 writes, and any other is refused. */
#include "emulator/libraries/dnn/nvidia_plan.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
  const char *name;
  int value;
} constant;

/* clang-format off */
#define NAMED(name) {"CUDNN_" #name, CUDNN_##name}
#define MODE(name) NAMED(POINTWISE_##name)
static const constant constants[] = {
    NAMED(DATA_FLOAT), NAMED(DATA_DOUBLE), NAMED(DATA_HALF), NAMED(DATA_BFLOAT16), NAMED(DATA_INT8),
    NAMED(DATA_UINT8), NAMED(DATA_INT32), NAMED(DATA_INT64), NAMED(DATA_BOOLEAN), NAMED(DATA_FP8_E4M3),
    NAMED(DATA_FP8_E5M2), NAMED(DATA_FAST_FLOAT_FOR_FP8),
    NAMED(TENSOR_REORDERING_NONE), NAMED(RNG_DISTRIBUTION_BERNOULLI),
    NAMED(REDUCE_TENSOR_ADD), NAMED(REDUCE_TENSOR_MUL), NAMED(REDUCE_TENSOR_MIN), NAMED(REDUCE_TENSOR_MAX),
    NAMED(REDUCE_TENSOR_AMAX), NAMED(REDUCE_TENSOR_AVG), NAMED(REDUCE_TENSOR_NORM1), NAMED(REDUCE_TENSOR_NORM2),
    MODE(ADD), MODE(ADD_SQUARE), MODE(DIV), MODE(MAX), MODE(MIN), MODE(MOD), MODE(MUL), MODE(POW), MODE(SUB),
    MODE(ABS), MODE(CEIL), MODE(COS), MODE(EXP), MODE(FLOOR), MODE(LOG), MODE(NEG), MODE(RSQRT), MODE(SIN),
    MODE(SQRT), MODE(TAN), MODE(ERF), MODE(IDENTITY), MODE(RECIPROCAL), MODE(ATAN2), MODE(TANH_FWD),
    MODE(SIGMOID_FWD), MODE(GELU_FWD), MODE(GELU_APPROX_TANH_FWD), MODE(CMP_EQ), MODE(CMP_NEQ), MODE(CMP_GT),
    MODE(CMP_GE), MODE(CMP_LT), MODE(CMP_LE), MODE(LOGICAL_AND), MODE(LOGICAL_OR), MODE(LOGICAL_NOT),
    MODE(GEN_INDEX), MODE(BINARY_SELECT),
};
/* clang-format on */

typedef enum { INTEGERS, FLAG, REAL, CONSTANT, UID, TENSOR_NAME, TENSOR_IN_LIST } form;

/* A key that becomes an attribute, of the operation itself or of the descriptor of its settings. */
typedef struct {
  const char *key;
  cudnnBackendAttributeName_t id;
  form form;
  bool is_setting;
} field;

enum { MAX_FIELDS = 12 };

typedef struct {
  const char *name;
  cudnnBackendDescriptorType_t type, settings_type;
  cudnnBackendAttributeName_t settings_id;
  bool has_settings;
  field fields[MAX_FIELDS];
} family;

#define FIELD(text, name, kind) \
  { .key = (text), .id = CUDNN_ATTR_##name, .form = (kind) }
#define SETTING(text, name, kind) \
  { .key = (text), .id = CUDNN_ATTR_##name, .form = (kind), .is_setting = true }
#define OPERAND(text, name) FIELD(text, OPERATION_##name, TENSOR_NAME)
#define OPERATION(kind) \
  .name = "CUDNN_BACKEND_OPERATION_" #kind "_DESCRIPTOR", .type = CUDNN_BACKEND_OPERATION_##kind##_DESCRIPTOR
#define WITH_SETTINGS(kind, id)                                        \
  OPERATION(kind), .settings_type = CUDNN_BACKEND_##kind##_DESCRIPTOR, \
                   .settings_id = CUDNN_ATTR_OPERATION_##id, .has_settings = true

static const family tensor_family = {
    .type = CUDNN_BACKEND_TENSOR_DESCRIPTOR,
    .fields = {FIELD("name", TENSOR_UNIQUE_ID, UID), FIELD("dataType", TENSOR_DATA_TYPE, CONSTANT),
               FIELD("dim", TENSOR_DIMENSIONS, INTEGERS), FIELD("stride", TENSOR_STRIDES, INTEGERS),
               FIELD("isVirtual", TENSOR_IS_VIRTUAL, FLAG), FIELD("isByValue", TENSOR_IS_BY_VALUE, FLAG),
               FIELD("vectCount", TENSOR_VECTOR_COUNT, INTEGERS),
               FIELD("vectDim", TENSOR_VECTORIZED_DIMENSION, INTEGERS),
               FIELD("ptrAlignment", TENSOR_BYTE_ALIGNMENT, INTEGERS),
               FIELD("reordering", TENSOR_REORDERING_MODE, CONSTANT),
               FIELD("isRagged", TENSOR_RAGGED_OFFSET_DESC, TENSOR_IN_LIST)}};

static const family operation_families[] = {
    {WITH_SETTINGS(MATMUL, MATMUL_DESC),
     .fields = {SETTING("mathPrec", MATMUL_COMP_TYPE, CONSTANT), OPERAND("matA", MATMUL_ADESC),
                OPERAND("matB", MATMUL_BDESC), OPERAND("matC", MATMUL_CDESC),
                OPERAND("mOverride", MATMUL_GEMM_M_OVERRIDE_DESC),
                OPERAND("nOverride", MATMUL_GEMM_N_OVERRIDE_DESC),
                OPERAND("kOverride", MATMUL_GEMM_K_OVERRIDE_DESC)}},
    {WITH_SETTINGS(POINTWISE, POINTWISE_PW_DESCRIPTOR),
     .fields = {SETTING("pointwiseMode", POINTWISE_MODE, CONSTANT),
                SETTING("mathPrec", POINTWISE_MATH_PREC, CONSTANT), SETTING("axis", POINTWISE_AXIS, INTEGERS),
                FIELD("alpha1", OPERATION_POINTWISE_ALPHA1, REAL),
                FIELD("alpha2", OPERATION_POINTWISE_ALPHA2, REAL), OPERAND("X", POINTWISE_XDESC),
                OPERAND("B", POINTWISE_BDESC), OPERAND("T", POINTWISE_TDESC), OPERAND("Y", POINTWISE_YDESC)}},
    {WITH_SETTINGS(REDUCTION, REDUCTION_DESC),
     .fields = {SETTING("reductionOp", REDUCTION_OPERATOR, CONSTANT),
                SETTING("mathPrec", REDUCTION_COMP_TYPE, CONSTANT),
                SETTING("isDeterministic", REDUCTION_IS_DETERMINISTIC, FLAG), OPERAND("X", REDUCTION_XDESC),
                OPERAND("Y", REDUCTION_YDESC)}},
    {WITH_SETTINGS(RNG, RNG_DESC),
     .fields = {SETTING("distribution", RNG_DISTRIBUTION, CONSTANT),
                SETTING("bernoulli_dist_probability", RNG_BERNOULLI_DIST_PROBABILITY, REAL),
                OPERAND("seedTensor", RNG_SEED), OPERAND("offset", RNG_OFFSET_DESC),
                OPERAND("Y", RNG_YDESC)}},
    {OPERATION(RESHAPE), .fields = {OPERAND("X", RESHAPE_XDESC), OPERAND("Y", RESHAPE_YDESC)}},
    {OPERATION(PAGED_CACHE_LOAD), .fields = {OPERAND("container", PAGED_CACHE_LOAD_CONTAINER_DESC),
                                             OPERAND("sequence", PAGED_CACHE_LOAD_SEQUENCE_DESC),
                                             OPERAND("pageTable", PAGED_CACHE_LOAD_PAGE_TABLE_DESC),
                                             OPERAND("Y", PAGED_CACHE_LOAD_YDESC)}},
};

static const char *text_of(const json_t *value) {
  return json_is_string(value) ? json_string_value(value) : "";
}

static cudnnStatus_t translate(const family *kind, json_t *source, const json_t *tensors, json_t **node);

static cudnnStatus_t translate_named_tensor(const json_t *name, const json_t *tensors, json_t **node) {
  for (size_t i = 0; i < json_array_size(tensors); i++) {
    json_t *each = json_array_get(tensors, i);
    if (json_equal(json_object_get(each, "name"), name))
      return translate(&tensor_family, each, tensors, node);
  }
  return emu_fail(CUDNN_STATUS_BAD_PARAM, "the saved plan lacks tensor \"%s\"", text_of(name));
}

static cudnnStatus_t translate_constant(const char *name, json_t **value) {
  for (size_t i = 0; i < COUNT_OF(constants); i++) {
    if (strcmp(constants[i].name, name) != 0) continue;
    *value = json_integer(constants[i].value);
    return CUDNN_STATUS_SUCCESS;
  }
  return emu_fail(CUDNN_STATUS_NOT_SUPPORTED, "\"%s\" in a saved plan is not emulated", name);
}

/* Leaves NULL if memory runs out. */
static cudnnStatus_t translate_value(form kind, json_t *source, const json_t *tensors, json_t **value) {
  switch (kind) {
    case INTEGERS:
      *value = json_incref(source);
      return CUDNN_STATUS_SUCCESS;
    case FLAG:
      *value = json_integer(json_is_true(source));
      return CUDNN_STATUS_SUCCESS;
    case REAL:
      *value = value_from_element(CUDNN_TYPE_DOUBLE, &(double){json_number_value(source)}, 0);
      return CUDNN_STATUS_SUCCESS;
    case UID:
      *value = json_integer(strtoll(text_of(source), NULL, 10));
      return CUDNN_STATUS_SUCCESS;
    case CONSTANT:
      return translate_constant(text_of(source), value);
    case TENSOR_NAME:
      return translate_named_tensor(source, tensors, value);
    default:
      REQUIRE(!json_object_get(json_array_get(source, 0), "isRagged"), CUDNN_STATUS_BAD_PARAM,
              "the offsets of a ragged tensor cannot be ragged");
      return translate(&tensor_family, json_array_get(source, 0), tensors, value);
  }
}

static cudnnStatus_t translate_fields(const family *kind, json_t *source, const json_t *tensors,
                                      json_t *node) {
  if (kind->has_settings && !node_set(node, kind->settings_id, node_create(kind->settings_type)))
    return dnn_out_of_memory();
  const char *key;
  json_t *member;
  json_object_foreach(source, key, member) {
    if (kind->name && strcmp(key, "operation") == 0) continue;
    const field *known = kind->fields;
    while (known->key && strcmp(known->key, key) != 0) known++;
    REQUIRE(known->key, CUDNN_STATUS_NOT_SUPPORTED, "\"%s\" in a saved plan is not emulated", key);
    json_t *value = NULL;
    TRY(translate_value(known->form, member, tensors, &value));
    if (!node_set(known->is_setting ? node_get(node, kind->settings_id) : node, known->id, value))
      return dnn_out_of_memory();
  }
  return CUDNN_STATUS_SUCCESS;
}

static cudnnStatus_t translate(const family *kind, json_t *source, const json_t *tensors, json_t **node) {
  json_t *made = node_create(kind->type);
  cudnnStatus_t status = made ? translate_fields(kind, source, tensors, made) : dnn_out_of_memory();
  if (status) json_decref(made);
  *node = status ? NULL : made;
  return status;
}

static cudnnStatus_t translate_operations(const json_t *graph, json_t *operations) {
  const json_t *sources = json_object_get(graph, "nodes");
  for (size_t i = 0; i < json_array_size(sources); i++) {
    json_t *source = json_array_get(sources, i), *node;
    const char *name = text_of(json_object_get(source, "operation"));
    const family *kind = operation_families, *end = kind + COUNT_OF(operation_families);
    while (kind < end && strcmp(kind->name, name) != 0) kind++;
    REQUIRE(kind < end, CUDNN_STATUS_NOT_SUPPORTED, "\"%s\" in a saved plan is not emulated", name);
    TRY(translate(kind, source, json_object_get(graph, "tensors"), &node));
    if (json_array_append_new(operations, node) != 0) return dnn_out_of_memory();
  }
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t nvidia_plan_translate(const json_t *document, json_t **plan) {
  const json_t *graph = json_object_get(document, "operationGraph");
  REQUIRE(graph, CUDNN_STATUS_NOT_SUPPORTED,
          "the plan lacks the operation graph that the emulator and NVIDIA's cuDNN save in it");
  json_t *operations = json_array();
  cudnnStatus_t status = operations ? translate_operations(graph, operations) : dnn_out_of_memory();
  if (status) {
    json_decref(operations);
    return status;
  }
  json_t *node = node_with(node_create(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR),
                           CUDNN_ATTR_OPERATIONGRAPH_OPS, operations);
  node = node_with(node_create(CUDNN_BACKEND_ENGINE_DESCRIPTOR), CUDNN_ATTR_ENGINE_OPERATION_GRAPH, node);
  node = node_with(node, CUDNN_ATTR_ENGINE_GLOBAL_INDEX, json_integer(0));
  node = node_with(node_create(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR), CUDNN_ATTR_ENGINECFG_ENGINE, node);
  *plan = node_with(node_create(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR),
                    CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, node);
  return *plan ? CUDNN_STATUS_SUCCESS : dnn_out_of_memory();
}
