/* Conditional nodes. An update passes through their bodies, and leaves the nodes themselves alone. */
#include "runtime/execute/recorder.h"

xrt_status xrt_run_condition(xrt_run *run, CUgraphConditionalHandle *out_condition) {
  xrt_recorder *recorder = run->recorder;
  xrt_graph_entry *entry;
  XRT_TRY(xrt_recorder_next_entry(run, XRT_ENTRY_CONDITION, &entry));
  if (recorder->is_building) {
    XRT_TRY(XRT_CUDA(run->cuda, run->error, cuGraphConditionalHandleCreate, &entry->condition,
                     recorder->target, recorder->settings->context, 0, 0));
  }
  *out_condition = entry->condition;
  return XRT_OK;
}

xrt_status xrt_run_conditional(xrt_run *run, const xrt_thunk *thunk, CUgraphConditionalHandle condition,
                               CUgraphConditionalNodeType type, size_t body_count, xrt_body_function *body) {
  xrt_recorder *recorder = run->recorder;
  if (!recorder->is_building) {
    for (size_t i = 0; i < body_count; i++) XRT_TRY(body(run, thunk, i, condition));
    return XRT_OK;
  }
  CUgraphNodeParams parameters;
  memset(&parameters, 0, sizeof parameters);
  parameters.type = CU_GRAPH_NODE_TYPE_CONDITIONAL;
  parameters.conditional.handle = condition;
  parameters.conditional.type = type;
  parameters.conditional.size = (unsigned)body_count;
  parameters.conditional.ctx = recorder->settings->context;
  CUgraph outer = recorder->target;
  CUgraphNode node;
  XRT_TRY(XRT_CUDA(run->cuda, run->error, cuGraphAddNode_v2, &node, outer, recorder->frontier.nodes, NULL,
                   recorder->frontier.count, &parameters));
  for (size_t i = 0; i < body_count; i++) {
    recorder->target = parameters.conditional.phGraph_out[i];
    recorder->frontier = (xrt_frontier){0};
    XRT_TRY(body(run, thunk, i, condition));
  }
  recorder->target = outer;
  return xrt_recorder_advance(run, node, false);
}
