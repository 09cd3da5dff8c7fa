/* NVIDIA does not document this form. The keys are those that cuDNN 9.19 writes, and any other is refused. */
#include "thunks/dnn/saved_graph.h"

#include <stdlib.h>

#include "runtime/formats/json.h"

enum { MAX_TENSORS = 512, MAX_FIELDS = XRT_GRAPH_SPEC_MAX_ATTRIBUTES - 1 };

/* clang-format off */
#define NAMED(name) {"CUDNN_" #name, CUDNN_##name}
#define MODE(name) NAMED(POINTWISE_##name)
static const struct {
  const char *name;
  int value;
} constants[] = {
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

/* A key, and the attribute that it becomes. */
typedef struct {
  const char *key;
  cudnnBackendAttributeName_t name;
  cudnnBackendAttributeType_t type;
  bool is_optional;
  int64_t unset; /* What cuDNN writes for an optional attribute that was not set. */
} field;

typedef struct {
  cudnnBackendDescriptorType_t type;
  field fields[MAX_FIELDS + 1];
} descriptor_form;

typedef struct {
  const char *name;
  descriptor_form operation, settings;
  cudnnBackendAttributeName_t settings_name;
} operation_form;

#define FIELD(text, attribute, kind) \
  { .key = (text), .name = CUDNN_ATTR_##attribute, .type = CUDNN_TYPE_##kind }
#define OPTION(text, attribute, kind, value)                                                       \
  {                                                                                                \
    .key = (text), .name = CUDNN_ATTR_##attribute, .type = CUDNN_TYPE_##kind, .is_optional = true, \
    .unset = (value)                                                                               \
  }
#define OPERAND(text, attribute) FIELD(text, OPERATION_##attribute, BACKEND_DESCRIPTOR)
#define OPERATION(kind, ...)                              \
  .name = "CUDNN_BACKEND_OPERATION_" #kind "_DESCRIPTOR", \
  .operation = {CUDNN_BACKEND_OPERATION_##kind##_DESCRIPTOR, {__VA_ARGS__}}
#define SETTINGS(kind, attribute, ...)               \
  .settings_name = CUDNN_ATTR_OPERATION_##attribute, \
  .settings = {CUDNN_BACKEND_##kind##_DESCRIPTOR, {__VA_ARGS__}}

static const descriptor_form tensor_form = {
    .type = CUDNN_BACKEND_TENSOR_DESCRIPTOR,
    .fields = {
        FIELD("name", TENSOR_UNIQUE_ID, INT64), FIELD("dataType", TENSOR_DATA_TYPE, DATA_TYPE),
        FIELD("dim", TENSOR_DIMENSIONS, INT64), FIELD("stride", TENSOR_STRIDES, INT64),
        FIELD("ptrAlignment", TENSOR_BYTE_ALIGNMENT, INT64), FIELD("isVirtual", TENSOR_IS_VIRTUAL, BOOLEAN),
        FIELD("isByValue", TENSOR_IS_BY_VALUE, BOOLEAN), OPTION("vectCount", TENSOR_VECTOR_COUNT, INT64, 1),
        OPTION("vectDim", TENSOR_VECTORIZED_DIMENSION, INT64, -1),
        FIELD("reordering", TENSOR_REORDERING_MODE, TENSOR_REORDERING_MODE),
        FIELD("isRagged", TENSOR_RAGGED_OFFSET_DESC, BACKEND_DESCRIPTOR)}};

static const operation_form operation_forms[] = {
    {OPERATION(MATMUL, OPERAND("matA", MATMUL_ADESC), OPERAND("matB", MATMUL_BDESC),
               OPERAND("matC", MATMUL_CDESC), OPERAND("mOverride", MATMUL_GEMM_M_OVERRIDE_DESC),
               OPERAND("nOverride", MATMUL_GEMM_N_OVERRIDE_DESC),
               OPERAND("kOverride", MATMUL_GEMM_K_OVERRIDE_DESC)),
     SETTINGS(MATMUL, MATMUL_DESC, FIELD("mathPrec", MATMUL_COMP_TYPE, DATA_TYPE))},
    {OPERATION(POINTWISE, OPERAND("X", POINTWISE_XDESC), OPERAND("B", POINTWISE_BDESC),
               OPERAND("T", POINTWISE_TDESC), OPERAND("Y", POINTWISE_YDESC),
               FIELD("alpha1", OPERATION_POINTWISE_ALPHA1, FLOAT),
               FIELD("alpha2", OPERATION_POINTWISE_ALPHA2, FLOAT)),
     SETTINGS(POINTWISE, POINTWISE_PW_DESCRIPTOR, FIELD("pointwiseMode", POINTWISE_MODE, POINTWISE_MODE),
              FIELD("mathPrec", POINTWISE_MATH_PREC, DATA_TYPE), FIELD("axis", POINTWISE_AXIS, INT64))},
    {OPERATION(REDUCTION, OPERAND("X", REDUCTION_XDESC), OPERAND("Y", REDUCTION_YDESC)),
     SETTINGS(REDUCTION, REDUCTION_DESC, FIELD("reductionOp", REDUCTION_OPERATOR, REDUCTION_OPERATOR_TYPE),
              FIELD("mathPrec", REDUCTION_COMP_TYPE, DATA_TYPE),
              OPTION("isDeterministic", REDUCTION_IS_DETERMINISTIC, BOOLEAN, false))},
    {OPERATION(RNG, OPERAND("seedTensor", RNG_SEED), OPERAND("offset", RNG_OFFSET_DESC),
               OPERAND("Y", RNG_YDESC)),
     SETTINGS(RNG, RNG_DESC, FIELD("distribution", RNG_DISTRIBUTION, RNG_DISTRIBUTION),
              FIELD("bernoulli_dist_probability", RNG_BERNOULLI_DIST_PROBABILITY, DOUBLE))},
    {OPERATION(RESHAPE, OPERAND("X", RESHAPE_XDESC), OPERAND("Y", RESHAPE_YDESC))},
    {OPERATION(PAGED_CACHE_LOAD, OPERAND("container", PAGED_CACHE_LOAD_CONTAINER_DESC),
               OPERAND("sequence", PAGED_CACHE_LOAD_SEQUENCE_DESC),
               OPERAND("pageTable", PAGED_CACHE_LOAD_PAGE_TABLE_DESC), OPERAND("Y", PAGED_CACHE_LOAD_YDESC))},
};

typedef struct {
  xrt_graph_spec *spec;
  xrt_error *error;
  struct {
    const json_t *name;
    xrt_node node;
  } tensors[MAX_TENSORS];
  size_t tensor_count;
} reader;

static const char *text_of(const json_t *value) {
  return json_is_string(value) ? json_string_value(value) : "";
}

static xrt_status fail_unknown(const reader *self, const char *text) {
  return xrt_fail(self->error, XRT_UNSUPPORTED, "its graph has \"%.60s\", which xrt does not know", text);
}

/* A ragged tensor holds its offsets whole, in a list. Operations give only names. */
static bool find_tensor(const reader *self, const json_t *reference, xrt_node *out_node) {
  const json_t *name =
      json_is_array(reference) ? json_object_get(json_array_get(reference, 0), "name") : reference;
  for (size_t i = 0; i < self->tensor_count; i++) {
    *out_node = self->tensors[i].node;
    if (json_equal(self->tensors[i].name, name)) return true;
  }
  return false;
}

/* A tensor's name is its uid, in a string. */
static bool read_integers(const json_t *value, int64_t out_values[CUDNN_DIM_MAX], size_t *out_count) {
  *out_count = json_is_array(value) ? json_array_size(value) : 1;
  for (size_t i = 0; i < *out_count; i++) {
    const json_t *each = json_is_array(value) ? json_array_get(value, i) : value;
    if (i == CUDNN_DIM_MAX || !(json_is_integer(each) || json_is_string(each))) return false;
    out_values[i] = json_is_string(each) ? strtoll(text_of(each), NULL, 10) : json_integer_value(each);
  }
  return true;
}

static xrt_status read_field(reader *self, const field *known, const json_t *value) {
  int64_t values[CUDNN_DIM_MAX] = {json_is_true(value)};
  size_t count = 1;
  if (known->type == CUDNN_TYPE_FLOAT || known->type == CUDNN_TYPE_DOUBLE) {
    xrt_graph_spec_real(self->spec, known->name, known->type, json_number_value(value));
    return json_is_number(value) ? XRT_OK : fail_unknown(self, known->key);
  }
  if (known->type == CUDNN_TYPE_BACKEND_DESCRIPTOR) {
    if (!find_tensor(self, value, values))
      return xrt_fail(self->error, XRT_MALFORMED, "its graph lacks a tensor");
  } else if (known->type == CUDNN_TYPE_INT64) {
    if (!read_integers(value, values, &count)) return fail_unknown(self, known->key);
  } else if (known->type != CUDNN_TYPE_BOOLEAN) {
    size_t i = 0;
    while (i < XRT_COUNT(constants) && strcmp(constants[i].name, text_of(value)) != 0) i++;
    if (i == XRT_COUNT(constants)) return fail_unknown(self, text_of(value));
    values[0] = constants[i].value;
  }
  if (!known->is_optional || values[0] != known->unset)
    xrt_graph_spec_list(self->spec, known->name, known->type, values, count);
  return XRT_OK;
}

/* Adds a descriptor with those of the form's keys that the object has. */
static xrt_status read_descriptor(reader *self, const descriptor_form *form, const json_t *object,
                                  xrt_node *out_node) {
  *out_node = xrt_graph_spec_node(self->spec, form->type);
  for (const field *known = form->fields; known->key; known++) {
    const json_t *value = json_object_get(object, known->key);
    if (value) XRT_TRY(read_field(self, known, value));
  }
  return XRT_OK;
}

static bool has_key(const descriptor_form *form, const char *key) {
  const field *known = form->fields;
  while (known->key && strcmp(known->key, key) != 0) known++;
  return known->key != NULL;
}

static xrt_status check_keys(const reader *self, json_t *object, const descriptor_form *form,
                             const descriptor_form *other) {
  const char *key;
  json_t *value;
  json_object_foreach(object, key, value) {
    if (strcmp(key, "operation") != 0 && !has_key(form, key) && !has_key(other, key))
      return fail_unknown(self, key);
  }
  return XRT_OK;
}

static xrt_status read_tensor(reader *self, json_t *tensor) {
  const json_t *name = json_object_get(tensor, "name");
  xrt_node node;
  if (find_tensor(self, name, &node)) return XRT_OK;
  if (self->tensor_count == MAX_TENSORS)
    return xrt_fail(self->error, XRT_UNSUPPORTED, "its graph has over %d tensors", MAX_TENSORS);
  XRT_TRY(check_keys(self, tensor, &tensor_form, &tensor_form));
  XRT_TRY(read_descriptor(self, &tensor_form, tensor, &self->tensors[self->tensor_count].node));
  self->tensors[self->tensor_count++].name = name;
  return XRT_OK;
}

static xrt_status read_operation(reader *self, json_t *operation, xrt_node *out_node) {
  const char *name = text_of(json_object_get(operation, "operation"));
  const operation_form *form = operation_forms, *end = form + XRT_COUNT(operation_forms);
  while (form < end && strcmp(form->name, name) != 0) form++;
  if (form == end) return fail_unknown(self, name);
  XRT_TRY(check_keys(self, operation, &form->operation, &form->settings));
  xrt_node settings = 0;
  if (form->settings_name) XRT_TRY(read_descriptor(self, &form->settings, operation, &settings));
  XRT_TRY(read_descriptor(self, &form->operation, operation, out_node));
  if (form->settings_name) xrt_graph_spec_link(self->spec, form->settings_name, settings);
  return XRT_OK;
}

static xrt_status read_graph(reader *self, const json_t *graph) {
  const json_t *tensors = json_object_get(graph, "tensors"), *operations = json_object_get(graph, "nodes");
  size_t count = json_array_size(operations);
  if (count < 1 || count > XRT_GRAPH_SPEC_MAX_VALUES) {
    return xrt_fail(self->error, XRT_UNSUPPORTED, "it holds no graph of 1 to %d operations",
                    XRT_GRAPH_SPEC_MAX_VALUES);
  }
  for (size_t i = 0; i < json_array_size(tensors); i++) {
    json_t *tensor = json_array_get(tensors, i),
           *offsets = json_array_get(json_object_get(tensor, "isRagged"), 0);
    if (offsets) XRT_TRY(read_tensor(self, offsets));
    XRT_TRY(read_tensor(self, tensor));
  }
  xrt_node nodes[XRT_GRAPH_SPEC_MAX_VALUES];
  for (size_t i = 0; i < count; i++) XRT_TRY(read_operation(self, json_array_get(operations, i), &nodes[i]));
  xrt_graph_spec_graph(self->spec, nodes, count);
  return self->spec->is_out_of_memory ? xrt_fail_memory(self->error) : XRT_OK;
}

xrt_status xrt_saved_graph_read(xrt_bytes plan, xrt_graph_spec *spec, xrt_error *error) {
  while (plan.size && !plan.data[plan.size - 1]) plan.size--;
  json_t *document;
  XRT_TRY(xrt_json_parse(plan, &document, error));
  reader self = {.spec = spec, .error = error};
  xrt_status status = read_graph(&self, json_object_get(document, "operationGraph"));
  json_decref(document);
  return status;
}
