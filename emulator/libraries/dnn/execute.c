/* Runs an execution plan on the addresses of a variant pack. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "emulator/libraries/dnn/descriptor.h"
#include "emulator/libraries/dnn/engine.h"

enum { WORKSPACE_ALIGNMENT = 16 };

typedef struct {
  graph *work;
  const engine *chosen;
  void *workspace, *addresses[MAX_TENSORS];
  uint64_t scalars[MAX_TENSORS]; /* tensors passed by value, as they were when the call was made */
} binding;

static CUresult run(const void *payload, emu_execution *execution) {
  binding bound = *(const binding *)payload;
  for (size_t i = 0; i < bound.work->tensor_count; i++)
    if (bound.work->tensors[i].description.is_by_value) bound.addresses[i] = &bound.scalars[i];
  workspace_scribble(bound.workspace, bound.chosen->workspace_bytes);
  CUresult result = graph_evaluate(bound.work, bound.addresses, bound.chosen->rounding, execution);
  workspace_scribble(bound.workspace, bound.chosen->workspace_bytes);
  return result;
}

static void release(const void *payload) {
  graph_release(((const binding *)payload)->work);
}

static void *pointer_at(const json_t *pack, cudnnBackendAttributeName_t id, size_t index) {
  return (void *)(intptr_t)value_integer(node_get(pack, id), index);
}

static void *address_of(const json_t *pack, int64_t uid) {
  const json_t *uids = node_get(pack, CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS);
  for (size_t i = 0; i < value_count(uids); i++)
    if (value_integer(uids, i) == uid) return pointer_at(pack, CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, i);
  return NULL;
}

static cudnnStatus_t bind_tensor(binding *bound, size_t index, const json_t *pack, emu_range *range) {
  const graph_tensor *entry = &bound->work->tensors[index];
  const tensor *description = &entry->description;
  if (description->is_virtual) return CUDNN_STATUS_SUCCESS;
  void *address = bound->addresses[index] = address_of(pack, description->uid);
  REQUIRE(address, CUDNN_STATUS_BAD_PARAM_NULL_POINTER, "the variant pack has no pointer for tensor %" PRId64,
          description->uid);
  if (description->is_by_value) {
    memcpy(&bound->scalars[index], address, element_size(description->type));
    return CUDNN_STATUS_SUCCESS;
  }
  REQUIRE(is_aligned(address, description->alignment), CUDNN_STATUS_BAD_PARAM_MISALIGNED_POINTER,
          "tensor %" PRId64 " at %p is not aligned to the %" PRId64 " bytes that it declares",
          description->uid, address, description->alignment);
  if (description->ragged_offsets) return CUDNN_STATUS_SUCCESS;
  *range = (emu_range){.name = entry->is_output ? "an output tensor" : "an input tensor",
                       .address = address,
                       .bytes = layout_bytes(&description->axes, description->type),
                       .written = entry->is_output};
  return CUDNN_STATUS_SUCCESS;
}

static void trace(const json_t *plan, const json_t *pack) {
  char *text = json_dumps(plan, JSON_COMPACT);
  emu_trace_text(",\"plan\":%s,\"pack\":{\"type\":%d", text ? text : "null", node_type(pack));
  free(text);
  const json_t *uids = node_get(pack, CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS);
  emu_trace_text(",\"%d\":[", CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS);
  for (size_t i = 0; i < value_count(uids); i++)
    emu_trace_text("%s%" PRId64, i ? "," : "", value_integer(uids, i));
  emu_trace_text("],\"%d\":[", CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS);
  for (size_t i = 0; i < value_count(uids); i++) {
    if (i) emu_trace_text(",");
    emu_trace_pointer_value(pointer_at(pack, CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, i));
  }
  emu_trace_text("],\"%d\":", CUDNN_ATTR_VARIANT_PACK_WORKSPACE);
  emu_trace_pointer_value(pointer_at(pack, CUDNN_ATTR_VARIANT_PACK_WORKSPACE, 0));
  emu_trace_text("}");
}

EMU_EXPORT cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, cudnnBackendDescriptor_t executionPlan,
                                             cudnnBackendDescriptor_t variantPack) {
  EMU_ENTER(CUDNN_STATUS_EXECUTION_FAILED);
  const descriptor *plan = executionPlan, *pack = variantPack;
  TRY(dnn_check_handle(handle));
  TRY(descriptor_check_finalised(plan, CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR));
  TRY(descriptor_check_finalised(pack, CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR));
  binding bound = {plan->work,
                   engine_of_config(node_get(plan->node, CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG))};
  size_t workspace_bytes = bound.chosen->workspace_bytes;
  if (workspace_bytes) bound.workspace = pointer_at(pack->node, CUDNN_ATTR_VARIANT_PACK_WORKSPACE, 0);
  REQUIRE(!workspace_bytes || (bound.workspace && is_aligned(bound.workspace, WORKSPACE_ALIGNMENT)),
          CUDNN_STATUS_BAD_PARAM, "the plan needs a workspace of %zu bytes, aligned to %d", workspace_bytes,
          WORKSPACE_ALIGNMENT);
  emu_range ranges[MAX_TENSORS + 1] = {
      {.name = "the workspace", .address = bound.workspace, .bytes = workspace_bytes, .written = true}};
  for (size_t i = 0; i < bound.work->tensor_count; i++)
    TRY(bind_tensor(&bound, i, pack->node, &ranges[i + 1]));
  if (emu_trace_begin(__func__)) trace(plan->node, pack->node);
  bound.work->references++;
  return dnn_submit(handle, &(emu_operation){.name = __func__,
                                             .run = run,
                                             .release = release,
                                             .payload = &bound,
                                             .payload_bytes = sizeof bound,
                                             .ranges = ranges,
                                             .range_count = bound.work->tensor_count + 1});
}
