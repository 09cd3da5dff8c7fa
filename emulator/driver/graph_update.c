/* Updating an instantiated graph, with the refusals that cuda.h allows a GPU. */
#include "emulator/driver/graph_exec.h"
#include "emulator/driver/kernel.h"

static CUresult check_payload(const node_payload *before, const node_payload *after) {
  const work *old = before->work;
  if (!old) return CUDA_SUCCESS;
  if (old->type->node_type != CU_GRAPH_NODE_TYPE_HOST && old->context != after->work->context) {
    return INVALID("an update cannot move a node to another device");
  }
  return old->type->check_update ? old->type->check_update(old, after->work) : CUDA_SUCCESS;
}

static void bind(binding *target, node_payload payload) {
  work_retain(payload.work);
  work_release(target->payload.work);
  target->payload = payload;
}

/* Updating from a whole graph. Nodes are paired in the order in which they were added. */

static CUresult refuse(CUgraphExecUpdateResultInfo *info, CUgraphExecUpdateResult result, CUgraphNode node,
                       const char *reason) {
  *info = (CUgraphExecUpdateResultInfo){result, node};
  return emu_fail(CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE, "the graph cannot be updated: %s", reason);
}

static bool has_same_edges(const plan_step *step, CUgraphNode node) {
  if (step->edge_count != node->edge_count) return false;
  for (size_t i = 0; i < step->edge_count; i++) {
    if (step->edges[i].from != node->edges[i].from->index ||
        memcmp(&step->edges[i].data, &node->edges[i].data, sizeof(CUgraphEdgeData)) != 0) {
      return false;
    }
  }
  return true;
}

static CUresult check_plan(CUgraphExec exec, const plan *old, CUgraph graph,
                           CUgraphExecUpdateResultInfo *info) {
  if (old->count != graph->node_count) {
    return refuse(info, CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED, NULL, "the number of nodes has changed");
  }
  for (const plan_step *step = old->steps; step < old->steps + old->count; step++) {
    CUgraphNode node = graph->nodes[step->index];
    if (step->type != node->type) {
      return refuse(info, CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED, node,
                    "the type of a node has changed");
    }
    if (!has_same_edges(step, node)) {
      return refuse(info, CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED, node,
                    "the edges of a node have changed");
    }
    if (step->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC) {
      return refuse(info, CU_GRAPH_EXEC_UPDATE_ERROR_NOT_SUPPORTED, node, "it has an allocation node");
    }
    if (step->body_count != node->body_count || step->conditional_type != node->conditional_type) {
      return refuse(info, CU_GRAPH_EXEC_UPDATE_ERROR_PARAMETERS_CHANGED, node,
                    "a conditional node has changed");
    }
    const node_payload *before = &exec->bindings[step->slot].payload;
    if (before->work != node->payload.work && check_payload(before, &node->payload) != CUDA_SUCCESS) {
      return refuse(info, CU_GRAPH_EXEC_UPDATE_ERROR_PARAMETERS_CHANGED, node, emu_error_detail());
    }
    for (size_t i = 0; i < step->body_count; i++)
      TRY(check_plan(exec, &step->bodies[i], node->bodies[i], info));
  }
  return CUDA_SUCCESS;
}

static void bind_plan(CUgraphExec exec, const plan *old, CUgraph graph) {
  for (const plan_step *step = old->steps; step < old->steps + old->count; step++) {
    CUgraphNode node = graph->nodes[step->index];
    bind(&exec->bindings[step->slot], node->payload);
    if (step->type == CU_GRAPH_NODE_TYPE_CONDITIONAL)
      exec->conditions[step->condition].declared = node->condition;
    for (size_t i = 0; i < step->body_count; i++) bind_plan(exec, &step->bodies[i], node->bodies[i]);
  }
}

static CUresult update_plan(CUgraphExec exec, const plan *old, CUgraph graph,
                            CUgraphExecUpdateResultInfo *info) {
  TRY(handle_check(graph, HANDLE_GRAPH));
  TRY(check_plan(exec, old, graph, info));
  bind_plan(exec, old, graph);
  *info = (CUgraphExecUpdateResultInfo){CU_GRAPH_EXEC_UPDATE_SUCCESS};
  return CUDA_SUCCESS;
}

static void trace_update(const char *operation, CUgraphExec exec, const char *key, long long value) {
  if (!emu_trace_begin(operation)) return;
  emu_trace_int("exec", exec->ordinal);
  emu_trace_int(key, value);
  emu_trace_end(exec->handle.context->device, -1);
}

EMU_EXPORT CUresult cuGraphExecUpdate(CUgraphExec exec, CUgraph graph,
                                      CUgraphExecUpdateResultInfo *out_info) {
  API();
  REQUIRE(out_info);
  *out_info = (CUgraphExecUpdateResultInfo){CU_GRAPH_EXEC_UPDATE_ERROR};
  TRY(handle_check(exec, HANDLE_GRAPH_EXEC));
  TRY(update_plan(exec, &exec->root, graph, out_info));
  trace_update("graph_update", exec, "graph", graph->ordinal);
  return CUDA_SUCCESS;
}

/* Updating one node. */

static int compare_id_to_step(const void *id, const void *step) {
  const uint64_t wanted = *(const uint64_t *)id;
  const uint64_t found = (*(const plan_step *const *)step)->node_id;
  return (wanted > found) - (wanted < found);
}

static CUresult find_step(CUgraphExec exec, CUgraphNode node, const plan_step **out_step) {
  TRY(handle_check(exec, HANDLE_GRAPH_EXEC));
  if (!handle_is_live(node, HANDLE_NODE)) {
    return INVALID("%p is not a live node: updates need the graph that was instantiated", (void *)node);
  }
  const plan_step **found =
      exec->steps ? bsearch(&node->id, exec->steps, exec->slot_count, sizeof(plan_step *), compare_id_to_step)
                  : NULL;
  *out_step = found ? *found : NULL;
  return found ? CUDA_SUCCESS : INVALID("the node was not in the graph when it was instantiated");
}

static CUresult update_node(CUgraphExec exec, CUgraphNode node, CUgraphNodeParams parameters) {
  const plan_step *step;
  TRY(find_step(exec, node, &step));
  REQUIRE(parameters.type == step->type);
  trace_update("graph_update_node", exec, "node", (long long)step->index);
  if (step->type == CU_GRAPH_NODE_TYPE_GRAPH) {
    CUgraphExecUpdateResultInfo info;
    return update_plan(exec, &step->bodies[0], parameters.graph.graph, &info);
  }
  binding *target = &exec->bindings[step->slot];
  node_payload payload;
  TRY(payload_from_parameters(&parameters, target->payload.work, &payload));
  const CUresult status = check_payload(&target->payload, &payload);
  if (status == CUDA_SUCCESS) bind(target, payload);
  work_release(payload.work);
  return status;
}

EMU_EXPORT CUresult cuGraphExecNodeSetParams(CUgraphExec exec, CUgraphNode node,
                                             CUgraphNodeParams *parameters) {
  API();
  REQUIRE(parameters);
  return update_node(exec, node, *parameters);
}

static __attribute__((noinline)) CUresult update_kernel(CUgraphExec exec, CUgraphNode node,
                                                        const CUDA_KERNEL_NODE_PARAMS *kernel) {
  if (kernel && kernel->func && shortcut_is_open())
    return launch_check_shape(kernel->func, &LAUNCH_SHAPE_OF(kernel));
  LOCK();
  TRY(begin_call("cuGraphExecKernelNodeSetParams_v2"));
  return update_node(exec, node, kernel_parameters(kernel));
}

EMU_EXPORT CUresult cuGraphExecKernelNodeSetParams(CUgraphExec exec, CUgraphNode node,
                                                   const CUDA_KERNEL_NODE_PARAMS *kernel) {
  ENTER();
  /* With computing off, nothing will look at the kernel's arguments. */
  if (kernel && launch_takes_shortcut(kernel->func, LAUNCH_SHAPE_OF(kernel))) return CUDA_SUCCESS;
  return update_kernel(exec, node, kernel);
}

EMU_EXPORT CUresult cuGraphExecMemcpyNodeSetParams(CUgraphExec exec, CUgraphNode node,
                                                   const CUDA_MEMCPY3D *copy, CUcontext context) {
  API();
  return update_node(exec, node, copy_parameters(copy, context));
}

EMU_EXPORT CUresult cuGraphExecMemsetNodeSetParams(CUgraphExec exec, CUgraphNode node,
                                                   const CUDA_MEMSET_NODE_PARAMS *fill, CUcontext context) {
  API();
  return update_node(exec, node, memset_parameters(fill, context));
}

EMU_EXPORT CUresult cuGraphExecHostNodeSetParams(CUgraphExec exec, CUgraphNode node,
                                                 const CUDA_HOST_NODE_PARAMS *host) {
  API();
  return update_node(exec, node, host_parameters(host));
}

EMU_EXPORT CUresult cuGraphExecChildGraphNodeSetParams(CUgraphExec exec, CUgraphNode node, CUgraph child) {
  API();
  return update_node(exec, node, (CUgraphNodeParams){CU_GRAPH_NODE_TYPE_GRAPH, .graph = {child}});
}

EMU_EXPORT CUresult cuGraphNodeSetEnabled(CUgraphExec exec, CUgraphNode node, unsigned enabled) {
  API();
  const plan_step *step;
  TRY(find_step(exec, node, &step));
  if (step->type > CU_GRAPH_NODE_TYPE_MEMSET)
    return INVALID("only kernel, copy and memset nodes can be disabled");
  exec->bindings[step->slot].disabled = !enabled;
  return CUDA_SUCCESS;
}
