#include "emulator/libraries/dnn/engine.h"

#include <inttypes.h>

#define NUMERICAL(note) (1u << CUDNN_NUMERICAL_NOTE_##note)

enum { PLAIN, TENSOR_CORES, HALF_INPUTS, ATOMIC_SUMS, COMPILED, UNSUPPORTED };

static const engine engines[] = {
    [PLAIN] = {0},
    [TENSOR_CORES] = {1 << 14, ELEMENT_TF32, NUMERICAL(TENSOR_CORE), .has_knobs = true},
    [HALF_INPUTS] = {1 << 16, ELEMENT_F16, NUMERICAL(TENSOR_CORE) | NUMERICAL(DOWN_CONVERT_INPUTS)},
    [ATOMIC_SUMS] = {1 << 20, ELEMENT_NONE, NUMERICAL(NONDETERMINISTIC)},
    [COMPILED] = {0, ELEMENT_TF32, NUMERICAL(TENSOR_CORE), 1u << CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION,
                  true},
    [UNSUPPORTED] = {.is_unsupported = true},
};

/* The first two catch a caller that takes the first suggestion, or ignores the notes. */
static const int suggestions[] = {UNSUPPORTED, HALF_INPUTS, TENSOR_CORES, ATOMIC_SUMS, COMPILED, PLAIN};

static const struct {
  cudnnBackendKnobType_t type;
  int minimum, maximum;
} knobs[] = {{CUDNN_KNOB_TYPE_TILE_SIZE, 0, 3}, {CUDNN_KNOB_TYPE_STAGES, 2, 4}};

static const engine *engine_of(const json_t *engine_node) {
  return &engines[node_integer(engine_node, CUDNN_ATTR_ENGINE_GLOBAL_INDEX, 0)];
}

const engine *engine_of_config(const json_t *config) {
  return engine_of(node_get(config, CUDNN_ATTR_ENGINECFG_ENGINE));
}

cudnnStatus_t engine_check(const json_t *engine_node) {
  int64_t index = node_integer(engine_node, CUDNN_ATTR_ENGINE_GLOBAL_INDEX, 0);
  REQUIRE((uint64_t)index < COUNT_OF(engines), CUDNN_STATUS_BAD_PARAM,
          "there is no engine %" PRId64 " among %zu", index, COUNT_OF(engines));
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t engine_check_config(const json_t *config) {
  const json_t *choices = node_get(config, CUDNN_ATTR_ENGINECFG_KNOB_CHOICES);
  for (size_t i = 0; i < value_count(choices); i++) {
    int64_t type = node_integer(value_at(choices, i), CUDNN_ATTR_KNOB_CHOICE_KNOB_TYPE, 0);
    int64_t value = node_integer(value_at(choices, i), CUDNN_ATTR_KNOB_CHOICE_KNOB_VALUE, 0);
    bool is_valid = false;
    for (size_t k = 0; engine_of_config(config)->has_knobs && k < COUNT_OF(knobs); k++)
      is_valid |= knobs[k].type == type && value >= knobs[k].minimum && value <= knobs[k].maximum;
    REQUIRE(is_valid, CUDNN_STATUS_NOT_SUPPORTED,
            "the engine has no knob %" PRId64 " that can be set to %" PRId64, type, value);
  }
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t engine_check_heuristic(const json_t *heuristic) {
  int64_t mode = node_integer(heuristic, CUDNN_ATTR_ENGINEHEUR_MODE, 0);
  REQUIRE((uint64_t)mode < CUDNN_HEUR_MODES_COUNT, CUDNN_STATUS_BAD_PARAM,
          "%" PRId64 " is not a heuristic mode", mode);
  return CUDNN_STATUS_SUCCESS;
}

/* Takes over both values, and gives NULL if either is. */
static json_t *appended(json_t *list, json_t *element) {
  if (json_array_append_new(list, element) == 0) return list;
  json_decref(list);
  return NULL;
}

static json_t *knob_infos(const engine *chosen) {
  json_t *list = json_array();
  for (size_t i = 0; chosen->has_knobs && i < COUNT_OF(knobs); i++) {
    json_t *info = node_create(CUDNN_BACKEND_KNOB_INFO_DESCRIPTOR);
    info = node_with(info, CUDNN_ATTR_KNOB_INFO_TYPE, json_integer(knobs[i].type));
    info = node_with(info, CUDNN_ATTR_KNOB_INFO_MINIMUM_VALUE, json_integer(knobs[i].minimum));
    info = node_with(info, CUDNN_ATTR_KNOB_INFO_MAXIMUM_VALUE, json_integer(knobs[i].maximum));
    list = appended(list, node_with(info, CUDNN_ATTR_KNOB_INFO_STRIDE, json_integer(1)));
  }
  return list;
}

static json_t *suggested_config(json_t *graph_node, int index) {
  json_t *engine_node = node_create(CUDNN_BACKEND_ENGINE_DESCRIPTOR), *choices = json_array();
  engine_node = node_with(engine_node, CUDNN_ATTR_ENGINE_OPERATION_GRAPH, json_incref(graph_node));
  engine_node = node_with(engine_node, CUDNN_ATTR_ENGINE_GLOBAL_INDEX, json_integer(index));
  for (size_t i = 0; engines[index].has_knobs && i < COUNT_OF(knobs); i++) {
    json_t *choice = node_create(CUDNN_BACKEND_KNOB_CHOICE_DESCRIPTOR);
    choice = node_with(choice, CUDNN_ATTR_KNOB_CHOICE_KNOB_TYPE, json_integer(knobs[i].type));
    choices = appended(choices,
                       node_with(choice, CUDNN_ATTR_KNOB_CHOICE_KNOB_VALUE, json_integer(knobs[i].maximum)));
  }
  json_t *config =
      node_with(node_create(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR), CUDNN_ATTR_ENGINECFG_ENGINE, engine_node);
  return node_with(config, CUDNN_ATTR_ENGINECFG_KNOB_CHOICES, choices);
}

static const json_t *operand_of(const json_t *operations, size_t index, cudnnBackendAttributeName_t id) {
  return node_get(value_at(operations, index), id);
}

/* NVIDIA's precompiled engines take a convolution with a side input and a bias only if the side input and the
 * output declare the same alignment. That was found by asking cuDNN 9.19, and is not in its manual. */
static bool misses_fused_pattern(const json_t *graph_node, const json_t **out_output) {
  const json_t *operations = node_get(graph_node, CUDNN_ATTR_OPERATIONGRAPH_OPS);
  size_t count = value_count(operations);
  if (count < 3 || !operand_of(operations, 0, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X) ||
      !operand_of(operations, 2, CUDNN_ATTR_OPERATION_POINTWISE_BDESC))
    return false;
  const json_t *side = operand_of(operations, 1, CUDNN_ATTR_OPERATION_POINTWISE_BDESC);
  const json_t *output = *out_output =
      operand_of(operations, count - 1, CUDNN_ATTR_OPERATION_POINTWISE_YDESC);
  return json_equal(node_get(side, CUDNN_ATTR_TENSOR_DIMENSIONS),
                    node_get(output, CUDNN_ATTR_TENSOR_DIMENSIONS)) &&
         node_integer(side, CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, 0) !=
             node_integer(output, CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, 0);
}

static json_t *heuristic_results(const json_t *heuristic) {
  json_t *graph_node = node_get(heuristic, CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH), *list = json_array();
  bool is_fallback = node_integer(heuristic, CUDNN_ATTR_ENGINEHEUR_MODE, 0) == CUDNN_HEUR_MODE_FALLBACK;
  const json_t *output;
  if (misses_fused_pattern(graph_node, &output)) {
    bool is_double = node_integer(output, CUDNN_ATTR_TENSOR_DATA_TYPE, 0) == CUDNN_DATA_DOUBLE;
    return is_double ? list : appended(list, suggested_config(graph_node, COMPILED));
  }
  for (size_t i = 0; i < COUNT_OF(suggestions); i++)
    if (!is_fallback || suggestions[i] == PLAIN)
      list = appended(list, suggested_config(graph_node, suggestions[i]));
  return list;
}

static json_t *note_list(unsigned notes) {
  json_t *list = json_array();
  for (int note = 0; notes >> note; note++)
    if (notes >> note & 1) list = appended(list, json_integer(note));
  return list;
}

json_t *engine_answer(const json_t *node, cudnnBackendAttributeName_t id) {
  switch (id) {
    case CUDNN_ATTR_OPERATIONGRAPH_ENGINE_GLOBAL_COUNT:
      return json_integer(COUNT_OF(engines));
    case CUDNN_ATTR_ENGINE_KNOB_INFO:
      return knob_infos(engine_of(node));
    case CUDNN_ATTR_ENGINE_NUMERICAL_NOTE:
      return note_list(engine_of(node)->numerical_notes);
    case CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE:
      return note_list(engine_of(node)->behaviour_notes);
    case CUDNN_ATTR_ENGINEHEUR_RESULTS:
      return heuristic_results(node);
    case CUDNN_ATTR_ENGINECFG_WORKSPACE_SIZE:
      return json_integer((json_int_t)engine_of_config(node)->workspace_bytes);
    case CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE:
      return engine_answer(node_get(node, CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG),
                           CUDNN_ATTR_ENGINECFG_WORKSPACE_SIZE);
    default:
      return json_incref(node_get(node, id));
  }
}
