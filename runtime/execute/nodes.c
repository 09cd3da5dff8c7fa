/* Each kind of node: adding it, and updating it when its operands have changed. */
#include "runtime/execute/recorder.h"
#include "runtime/execute/relocations.h"

/* For the cuGraphExec...SetParams calls. A refusal is no failure: the graph is then built anew. */
#define UPDATE(run, name, ...)                                                                         \
  do {                                                                                                 \
    xrt_recorder *updater = (run)->recorder;                                                           \
    if (updater->was_refused) break;                                                                   \
    updater->settings->statistics->node_updates++;                                                     \
    updater->was_refused = (run)->cuda->name(updater->graph->executable, __VA_ARGS__) != CUDA_SUCCESS; \
  } while (0)

/* For the cuGraphAdd...Node calls, which all begin alike. */
#define ADD(run, name, node, ...)                                                                           \
  XRT_CUDA((run)->cuda, (run)->error, name, node, (run)->recorder->target, (run)->recorder->frontier.nodes, \
           (run)->recorder->frontier.count, __VA_ARGS__)

/* Such a kernel waits for its predecessors itself, but ptxas may move its invariant loads ahead of that wait.
 * XLA allows for this only towards the kernel just before it in program order, so other edges stay full. */
static xrt_status add_overlapping_kernel(xrt_run *run, const xrt_launch *launch, CUgraphNode *out_node) {
  xrt_recorder *recorder = run->recorder;
  xrt_frontier frontier = recorder->frontier;
  CUgraphEdgeData *edges = XRT_NEW(&recorder->scratch, CUgraphEdgeData, frontier.count);
  if (!edges) return xrt_fail_memory(run->error);
  for (size_t i = 0; i < frontier.count; i++) {
    if (frontier.nodes[i] != recorder->latest_kernel) continue;
    edges[i].from_port = CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC;
    edges[i].type = CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC;
  }
  CUgraphNodeParams parameters;
  memset(&parameters, 0, sizeof parameters);
  parameters.type = CU_GRAPH_NODE_TYPE_KERNEL;
  parameters.kernel = (CUDA_KERNEL_NODE_PARAMS_v3)XRT_KERNEL_PARAMETERS(launch);
  return XRT_CUDA(run->cuda, run->error, cuGraphAddNode_v2, out_node, recorder->target, frontier.nodes, edges,
                  frontier.count, &parameters);
}

static xrt_status add_kernel(xrt_run *run, const xrt_launch *launch, xrt_graph_entry *entry) {
  xrt_recorder *recorder = run->recorder;
  entry->kernel.function = launch->function;
  entry->kernel.size = launch->values.size;
  entry->kernel.values = (uint8_t *)xrt_arena_string(&recorder->graph->arena, launch->values);
  if (!entry->kernel.values) return xrt_fail_memory(run->error);
  if (launch->overlaps_previous && recorder->frontier.count &&
      !recorder->settings->overlap.has_no_early_start && run->cuda->cuGraphAddNode_v2) {
    XRT_TRY(add_overlapping_kernel(run, launch, &entry->node));
  } else {
    CUDA_KERNEL_NODE_PARAMS parameters = XRT_KERNEL_PARAMETERS(launch);
    XRT_TRY(ADD(run, cuGraphAddKernelNode, &entry->node, &parameters));
  }
  if (launch->cluster[0]) {
    CUkernelNodeAttrValue value = {
        .clusterDim = {launch->cluster[0], launch->cluster[1], launch->cluster[2]}};
    XRT_TRY(XRT_CUDA(run->cuda, run->error, cuGraphKernelNodeSetAttribute, entry->node,
                     CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, &value));
  }
  XRT_TRY(xrt_relocations_add(run, launch, entry->node, entry->kernel.values, &entry->is_relocatable));
  return xrt_recorder_advance(run, entry->node, true);
}

xrt_status xrt_record_launch(xrt_run *run, const xrt_launch *launch) {
  xrt_graph_entry *entry;
  XRT_TRY(xrt_recorder_next_entry(run, XRT_ENTRY_KERNEL, &entry));
  if (run->recorder->is_building) return add_kernel(run, launch, entry);
  if (entry->kernel.function != launch->function || entry->kernel.size != launch->values.size) {
    return xrt_recorder_mismatch(run);
  }
  if (xrt_bytes_equal(launch->values, (xrt_bytes){entry->kernel.values, entry->kernel.size})) return XRT_OK;
  CUDA_KERNEL_NODE_PARAMS parameters = XRT_KERNEL_PARAMETERS(launch);
  UPDATE(run, cuGraphExecKernelNodeSetParams, entry->node, &parameters);
  memcpy(entry->kernel.values, launch->values.data, launch->values.size);
  return XRT_OK;
}

static bool has_operands(const xrt_graph_entry *entry, const uint64_t operands[3]) {
  return memcmp(entry->operands, operands, sizeof entry->operands) == 0;
}

static CUDA_MEMCPY3D describe_copy(xrt_direction direction, CUdeviceptr to, CUdeviceptr from, size_t size) {
  CUDA_MEMCPY3D copy = {.WidthInBytes = size, .Height = 1, .Depth = 1};
  if (direction == XRT_HOST_TO_DEVICE || direction == XRT_HOST_TO_HOST) {
    copy.srcMemoryType = CU_MEMORYTYPE_HOST;
    copy.srcHost = xrt_pointer(from);
  } else {
    copy.srcMemoryType = CU_MEMORYTYPE_DEVICE;
    copy.srcDevice = from;
  }
  if (direction == XRT_DEVICE_TO_HOST || direction == XRT_HOST_TO_HOST) {
    copy.dstMemoryType = CU_MEMORYTYPE_HOST;
    copy.dstHost = xrt_pointer(to);
  } else {
    copy.dstMemoryType = CU_MEMORYTYPE_DEVICE;
    copy.dstDevice = to;
  }
  return copy;
}

xrt_status xrt_record_copy(xrt_run *run, xrt_direction direction, CUdeviceptr to, CUdeviceptr from,
                           size_t size) {
  xrt_recorder *recorder = run->recorder;
  const uint64_t operands[] = {to, from, size};
  xrt_graph_entry *entry;
  XRT_TRY(xrt_recorder_next_entry(run, XRT_ENTRY_COPY, &entry));
  if (has_operands(entry, operands)) return XRT_OK;
  CUDA_MEMCPY3D copy = describe_copy(direction, to, from, size);
  if (recorder->is_building) {
    XRT_TRY(ADD(run, cuGraphAddMemcpyNode, &entry->node, &copy, recorder->settings->context));
    XRT_TRY(xrt_recorder_advance(run, entry->node, false));
  } else {
    UPDATE(run, cuGraphExecMemcpyNodeSetParams, entry->node, &copy, recorder->settings->context);
  }
  memcpy(entry->operands, operands, sizeof operands);
  return XRT_OK;
}

xrt_status xrt_record_fill(xrt_run *run, CUdeviceptr to, uint32_t value, unsigned element_size,
                           size_t count) {
  xrt_recorder *recorder = run->recorder;
  const uint64_t operands[] = {to, (uint64_t)element_size << 32 | value, count};
  xrt_graph_entry *entry;
  XRT_TRY(xrt_recorder_next_entry(run, XRT_ENTRY_FILL, &entry));
  if (has_operands(entry, operands)) return XRT_OK;
  CUDA_MEMSET_NODE_PARAMS fill = {
      .dst = to, .value = value, .elementSize = element_size, .width = count, .height = 1};
  if (recorder->is_building) {
    XRT_TRY(ADD(run, cuGraphAddMemsetNode, &entry->node, &fill, recorder->settings->context));
    XRT_TRY(xrt_recorder_advance(run, entry->node, false));
  } else {
    UPDATE(run, cuGraphExecMemsetNodeSetParams, entry->node, &fill, recorder->settings->context);
  }
  memcpy(entry->operands, operands, sizeof operands);
  return XRT_OK;
}

static xrt_status capture(xrt_run *run, const xrt_thunk *thunk, CUgraph *out_graph) {
  xrt_recorder *recorder = run->recorder;
  CUstream stream = run->stream, own = recorder->settings->stream;
  XRT_TRY(xrt_run_relax_capture(run));
  XRT_TRY(XRT_CUDA(run->cuda, run->error, cuStreamBeginCapture, own, CU_STREAM_CAPTURE_MODE_RELAXED));
  run->recorder = NULL;
  run->stream = own;
  xrt_status status = thunk->kind->enqueue(run, thunk);
  run->recorder = recorder;
  run->stream = stream;
  CUresult result = run->cuda->cuStreamEndCapture(own, out_graph);
  recorder->settings->failure->was_invalidated = result == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
  XRT_TRY(status);
  XRT_TRY(xrt_driver_check(run->cuda, result, "cuStreamEndCapture", run->error));
  /* XLA's source reports that the driver crashes on a child graph with no nodes. */
  size_t count = 0;
  CUgraphNode filler;
  XRT_TRY(XRT_CUDA(run->cuda, run->error, cuGraphGetNodes, *out_graph, NULL, &count));
  return count ? XRT_OK : XRT_CUDA(run->cuda, run->error, cuGraphAddEmptyNode, &filler, *out_graph, NULL, 0);
}

static xrt_status place_child(xrt_run *run, CUgraph child) {
  xrt_graph_entry *entry;
  XRT_TRY(xrt_recorder_next_entry(run, XRT_ENTRY_CAPTURE, &entry));
  if (!run->recorder->is_building) {
    UPDATE(run, cuGraphExecChildGraphNodeSetParams, entry->node, child);
    return XRT_OK;
  }
  XRT_TRY(ADD(run, cuGraphAddChildGraphNode, &entry->node, child));
  return xrt_recorder_advance(run, entry->node, false);
}

/* A library's nodes are opaque, so as a child graph they can at least be replaced together. */
static xrt_status capture_as_child(xrt_run *run, const xrt_thunk *thunk) {
  CUgraph *kept =
      thunk->traits & XRT_THUNK_CAPTURED_ONCE ? &run->recorder->settings->captures[thunk->position] : NULL;
  if (kept && *kept) return place_child(run, *kept);
  CUgraph child = NULL;
  xrt_status status = capture(run, thunk, &child);
  if (status == XRT_OK && kept) return place_child(run, *kept = child);
  if (status == XRT_OK) status = place_child(run, child);
  if (child) (void)run->cuda->cuGraphDestroy(child);
  return status;
}

xrt_status xrt_record_capture(xrt_run *run, const xrt_thunk *thunk) {
  xrt_capture_failure *failure = run->recorder->settings->failure;
  *failure = (xrt_capture_failure){0};
  xrt_status status = capture_as_child(run, thunk);
  /* A handler reports CUDA's refusal as a failure of its own. */
  if (status == XRT_DEVICE_ERROR || (status == XRT_ABORTED && failure->was_invalidated))
    failure->thunk = thunk;
  return status;
}
