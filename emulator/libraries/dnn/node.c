#include "emulator/libraries/dnn/node.h"

#include <stdlib.h>
#include <string.h>

#include "emulator/libraries/dnn/engine.h"
#include "emulator/libraries/dnn/graph.h"

static const char saved_plan_key[] = "xrt_emulator_plan";

static cudnnStatus_t check_graph(json_t *node) {
  graph *work;
  TRY(graph_create(node, &work));
  graph_release(work);
  return CUDNN_STATUS_SUCCESS;
}

static cudnnStatus_t check_variant_pack(const json_t *node) {
  const json_t *uids = node_get(node, CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS);
  size_t count = value_count(uids),
         pointers = value_count(node_get(node, CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS));
  REQUIRE(count == pointers, CUDNN_STATUS_BAD_PARAM, "the variant pack has %zu ids, but %zu pointers", count,
          pointers);
  for (size_t i = 0; i < count; i++)
    for (size_t earlier = 0; earlier < i; earlier++)
      REQUIRE(value_integer(uids, i) != value_integer(uids, earlier),
              CUDNN_STATUS_BAD_PARAM_DUPLICATED_ENTRIES,
              "entries %zu and %zu of the variant pack have the same id", earlier, i);
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t node_check(json_t *node) {
  TRY(node_check_required(node));
  switch (node_type(node)) {
    case CUDNN_BACKEND_TENSOR_DESCRIPTOR:
      return tensor_read(node, &(tensor){0});
    case CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR:
      return check_graph(node);
    case CUDNN_BACKEND_ENGINE_DESCRIPTOR:
      return engine_check(node);
    case CUDNN_BACKEND_ENGINECFG_DESCRIPTOR:
      return engine_check_config(node);
    case CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR:
      return engine_check_heuristic(node);
    case CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR:
      return check_variant_pack(node);
    case CUDNN_BACKEND_KNOB_INFO_DESCRIPTOR:
      return emu_fail(CUDNN_STATUS_NOT_SUPPORTED, "knob information comes from an engine");
    case CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR:
      REQUIRE(!engine_of_config(node_get(node, CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG))->is_unsupported,
              CUDNN_STATUS_NOT_SUPPORTED, "the engine does not support this graph; try the heuristic's next");
      return CUDNN_STATUS_SUCCESS;
    default:
      return operation_read(node, &(operation){0});
  }
}

/* Only a tensor can contain its own type, and the parser bounds that depth. */
static cudnnStatus_t check_tree(json_t *node) {
  const char *key;
  json_t *value;
  json_object_foreach(node, key, value) {
    if (strcmp(key, "type") == 0) continue;
    const attribute *field;
    TRY(attribute_find(node_type(node), (int)strtol(key, NULL, 10), &field));
    TRY(attribute_check_value(field, value));
    for (size_t i = 0; field->type == CUDNN_TYPE_BACKEND_DESCRIPTOR && i < value_count(value); i++)
      TRY(check_tree(value_at(value, i)));
  }
  return node_check(node);
}

char *plan_save(const json_t *plan) {
  json_t *document = json_pack("{sO}", saved_plan_key, plan);
  char *text = json_dumps(document, JSON_COMPACT);
  json_decref(document);
  return text;
}

cudnnStatus_t plan_restore(const char *text, json_t **plan) {
  json_t *document = json_loads(text, 0, NULL);
  REQUIRE(document, CUDNN_STATUS_BAD_PARAM, "the saved plan is not JSON");
  json_t *node = json_object_get(document, saved_plan_key);
  cudnnStatus_t status = CUDNN_STATUS_NOT_SUPPORTED;
  if (node_type(node) == CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR) {
    status = check_tree(node);
  } else {
    emu_fail(status, "the plan was saved by NVIDIA's cuDNN, and runs only on the GPU that it was made for");
  }
  *plan = status ? NULL : json_incref(node);
  json_decref(document);
  return status;
}
