/* cuDNN's descriptors, engines and saved plans. */
#include "tests/libraries/dnn_builder.h"

enum { MAX_RESULTS = 16 };

#define SCALAR(uid) TENSOR(uid, .sizes = {1, 1, 1, 1})
#define GET(object, name, type, room, count, elements) \
  cudnnBackendGetAttribute(object, CUDNN_ATTR_##name, CUDNN_TYPE_##type, room, count, elements)

static const window unit_window = {2, {1, 1}, {1, 1}};

static descriptor product_graph(void) {
  return finalised(
      DRAFT_GRAPH(finalised(draft_convolution(FORWARD, unit_window, SCALAR(1), SCALAR(2), SCALAR(3), 1, 0))));
}

static void attributes_are_checked(void **state) {
  descriptor tensor = CREATE(TENSOR), engine = CREATE(ENGINE);
  int64_t number = 1;
  REFUSED(cudnnBackendSetAttribute(tensor, CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT32, 1, &number),
          CUDNN_STATUS_BAD_PARAM_ATTRIBUTE_TYPE, "CUDNN_ATTR_TENSOR_UNIQUE_ID");
  REFUSED(cudnnBackendSetAttribute(tensor, CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, 2, &number),
          CUDNN_STATUS_BAD_PARAM, "2 elements");
  REFUSED(cudnnBackendSetAttribute(tensor, CUDNN_ATTR_ENGINE_GLOBAL_INDEX, CUDNN_TYPE_INT64, 1, &number),
          CUDNN_STATUS_BAD_PARAM, "does not belong");
  REFUSED(cudnnBackendFinalize(tensor), CUDNN_STATUS_BAD_PARAM, "is required");
  REFUSED(GET(tensor, TENSOR_UNIQUE_ID, INT64, 1, NULL, &number), CUDNN_STATUS_NOT_INITIALIZED,
          "before finalising");
#define LINK_GRAPH(graph)                                                                               \
  cudnnBackendSetAttribute(engine, CUDNN_ATTR_ENGINE_OPERATION_GRAPH, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, \
                           &(descriptor){graph})
  REFUSED(LINK_GRAPH(CREATE(OPERATIONGRAPH)), CUDNN_STATUS_BAD_PARAM_NOT_FINALIZED, "not finalised");
  REFUSED(LINK_GRAPH(SCALAR(1)), CUDNN_STATUS_BAD_PARAM_DESCRIPTOR_TYPE, "wrong kind");
  REFUSED(cudnnBackendSetAttribute(SCALAR(1), CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, 1, &number),
          CUDNN_STATUS_NOT_INITIALIZED, "after finalising");
}

static cudnnStatus_t check_forward(descriptor x, descriptor w, descriptor y, cudnnDataType_t compute) {
  window shape = unit_window;
  shape.compute = compute;
  return cudnnBackendFinalize(draft_convolution(FORWARD, shape, x, w, y, 1, 0));
}

static void operations_and_graphs_are_checked(void **state) {
  REFUSED(check_forward(SCALAR(1), SCALAR(2), TENSOR(3, .sizes = {1, 1, 1, 2}), CUDNN_DATA_FLOAT),
          CUDNN_STATUS_BAD_PARAM_SHAPE_MISMATCH, "the convolution gives 1");
  REFUSED(check_forward(SCALAR(1), SCALAR(2), SCALAR(3), CUDNN_DATA_HALF),
          CUDNN_STATUS_NOT_SUPPORTED_DATA_TYPE, "computing in float16");
  REFUSED(check_forward(TENSOR(1, CUDNN_DATA_INT8, {1, 4, 2, 2}), TENSOR(2, CUDNN_DATA_INT8, {1, 4, 2, 2}),
                        SCALAR(3), CUDNN_DATA_INT32),
          CUDNN_STATUS_NOT_SUPPORTED_LAYOUT, "channels");
#define NEGATE(x, y) pointwise(CUDNN_POINTWISE_NEG, x, NULL, y)
  REFUSED(cudnnBackendFinalize(DRAFT_GRAPH(NEGATE(SCALAR(1), SCALAR(2)), NEGATE(SCALAR(2), SCALAR(1)))),
          CUDNN_STATUS_BAD_PARAM, "cycle");
  REFUSED(cudnnBackendFinalize(
              DRAFT_GRAPH(NEGATE(TENSOR(1, .sizes = {1, 1, 1, 1}, .is_virtual = true), SCALAR(2)))),
          CUDNN_STATUS_BAD_PARAM, "virtual tensor 1");
  REFUSED(cudnnBackendFinalize(DRAFT_GRAPH(NEGATE(SCALAR(1), TENSOR(1, .sizes = {2, 1, 1, 1})))),
          CUDNN_STATUS_BAD_PARAM_DUPLICATED_ENTRIES, "the id 1");
  REFUSED(cudnnBackendFinalize(draft_engine(product_graph(), -1)), CUDNN_STATUS_BAD_PARAM, "no engine -1");
}

static void execution_checks_its_pointers(void **state) {
  descriptor plan = plain_plan(product_graph()),
             hungry = finalised(draft_plan(finalised(draft_config(product_graph(), 1))));
  float *x = upload(ELEMENT_F32, NULL, 16);
  _Alignas(32) float host = 0;
  REFUSED(EXECUTE(plan, NULL, x, x), CUDNN_STATUS_BAD_PARAM_NULL_POINTER, "tensor 3");
  REFUSED(EXECUTE(plan, NULL, x, x, x + 4), CUDNN_STATUS_BAD_PARAM_MISALIGNED_POINTER, "32 bytes");
  REFUSED(EXECUTE(plan, NULL, x, x, &host), CUDNN_STATUS_BAD_PARAM, "an output tensor");
  REFUSED(EXECUTE(hungry, NULL, x, x, x + 8), CUDNN_STATUS_BAD_PARAM, "needs a workspace");
  REFUSED(EXECUTE(hungry, x, x, x, x + 8), CUDNN_STATUS_BAD_PARAM, "the workspace");
}

static bool uses_tensor_cores(descriptor config) {
  descriptor engine = CREATE(ENGINE);
  cudnnBackendNumericalNote_t notes[CUDNN_NUMERICAL_NOTE_TYPE_COUNT];
  int64_t count;
  OK(GET(config, ENGINECFG_ENGINE, BACKEND_DESCRIPTOR, 1, NULL, &engine));
  OK(GET(engine, ENGINE_NUMERICAL_NOTE, NUMERICAL_NOTE, COUNT_OF(notes), &count, notes));
  return count > 0 && notes[0] == CUDNN_NUMERICAL_NOTE_TENSOR_CORE;
}

static void suggested_engines_round_as_their_notes_say(void **state) {
  descriptor heuristic = CREATE(ENGINEHEUR), configs[MAX_RESULTS];
  LINK(heuristic, ENGINEHEUR_OPERATION_GRAPH, product_graph());
  SET(heuristic, ENGINEHEUR_MODE, HEUR_MODE, int, CUDNN_HEUR_MODE_A);
  for (int i = 0; i < MAX_RESULTS; i++) configs[i] = CREATE(ENGINECFG);
  int64_t count, workspace_bytes;
  OK(GET(finalised(heuristic), ENGINEHEUR_RESULTS, BACKEND_DESCRIPTOR, MAX_RESULTS, &count, configs));
  assert_true(count > 3);
  REFUSED(cudnnBackendFinalize(draft_plan(configs[0])), CUDNN_STATUS_NOT_SUPPORTED, "does not support");
  double value = 1 + 0x1p-11;
  void *x = upload(ELEMENT_F32, &value, 1), *y = upload(ELEMENT_F32, NULL, 1);
  for (int i = 1; i < count; i++) {
    descriptor plan = finalised(draft_plan(configs[i]));
    OK(GET(plan, EXECUTION_PLAN_WORKSPACE_SIZE, INT64, 1, NULL, &workspace_bytes));
    OK(EXECUTE(plan, workspace_bytes ? upload_bytes(NULL, workspace_bytes) : NULL, x, x, y));
    EXPECT(ELEMENT_F32, y, (double[]){uses_tensor_cores(configs[i]) ? 1 : value * value}, 1, 0);
  }
}

static void knobs_keep_to_their_ranges(void **state) {
  descriptor graph = product_graph(), info = CREATE(KNOB_INFO);
  cudnnBackendKnobType_t type;
  int64_t maximum;
  OK(GET(finalised(draft_engine(graph, 1)), ENGINE_KNOB_INFO, BACKEND_DESCRIPTOR, 1, NULL, &info));
  OK(GET(info, KNOB_INFO_TYPE, KNOB_TYPE, 1, NULL, &type));
  OK(GET(info, KNOB_INFO_MAXIMUM_VALUE, INT64, 1, NULL, &maximum));
  for (int excess = 0; excess < 2; excess++) {
    descriptor choice = CREATE(KNOB_CHOICE), config = draft_config(graph, 1);
    SET(choice, KNOB_CHOICE_KNOB_TYPE, KNOB_TYPE, int, type);
    SET(choice, KNOB_CHOICE_KNOB_VALUE, INT64, int64_t, maximum + excess);
    LINK(config, ENGINECFG_KNOB_CHOICES, finalised(choice));
    assert_int_equal(cudnnBackendFinalize(config),
                     excess ? CUDNN_STATUS_NOT_SUPPORTED : CUDNN_STATUS_SUCCESS);
  }
}

static char *saved_product_plan(void) {
  descriptor plan = plain_plan(product_graph());
  int64_t size;
  OK(GET(plan, EXECUTION_PLAN_JSON_REPRESENTATION, CHAR, 0, &size, NULL));
  char *text = host_memory(size);
  OK(GET(plan, EXECUTION_PLAN_JSON_REPRESENTATION, CHAR, size, &size, text));
  return text;
}

static descriptor draft_restored(const char *text) {
  descriptor plan = draft_plan(NULL);
  OK(cudnnBackendSetAttribute(plan, CUDNN_ATTR_EXECUTION_PLAN_JSON_REPRESENTATION, CUDNN_TYPE_CHAR,
                              (int64_t)strlen(text), text));
  return plan;
}

static void saved_plans_run_again(void **state) {
  void *x = upload(ELEMENT_F32, (double[]){3}, 1), *y = upload(ELEMENT_F32, NULL, 1);
  OK(EXECUTE(finalised(draft_restored(saved_product_plan())), NULL, x, x, y));
  EXPECT(ELEMENT_F32, y, (double[]){9}, 1, 0);
  REFUSED(cudnnBackendFinalize(draft_restored("{\"engineId\": 3}")), CUDNN_STATUS_NOT_SUPPORTED,
          "NVIDIA's cuDNN");
  REFUSED(cudnnBackendFinalize(draft_restored("{")), CUDNN_STATUS_BAD_PARAM, "not JSON");
}

/* Changing any one digit gives a plan that works, or an error. */
static void damaged_plans_are_refused(void **state) {
  char *text = saved_product_plan();
  int refused_count = 0;
  for (char *digit = text; (digit = strpbrk(digit, "0123456789")); digit++) {
    char original = *digit;
    *digit = original == '0' ? '9' : '0';
    refused_count += cudnnBackendFinalize(draft_restored(text)) != CUDNN_STATUS_SUCCESS;
    *digit = original;
  }
  assert_true(refused_count > 100);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      LIBRARY_TEST(attributes_are_checked),        LIBRARY_TEST(operations_and_graphs_are_checked),
      LIBRARY_TEST(execution_checks_its_pointers), LIBRARY_TEST(suggested_engines_round_as_their_notes_say),
      LIBRARY_TEST(knobs_keep_to_their_ranges),    LIBRARY_TEST(saved_plans_run_again),
      LIBRARY_TEST(damaged_plans_are_refused),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
