/* Instantiation, and the rules that a whole graph must keep. */
#include "emulator/driver/graph_exec.h"

#include "emulator/driver/races.h"

#define BODY_NODE_TYPES                                                                           \
  (NODE_TYPE_BIT(KERNEL) | NODE_TYPE_BIT(MEMCPY) | NODE_TYPE_BIT(MEMSET) | NODE_TYPE_BIT(EMPTY) | \
   NODE_TYPE_BIT(GRAPH) | NODE_TYPE_BIT(CONDITIONAL))

typedef struct {
  CUgraphExec exec;
  CUgraphNode failed_node;
  CUgraphInstantiateResult result;
  bool several_contexts;
  int depth;
} instantiation;

static void free_plan(plan *old) {
  for (plan_step *step = old->steps; step < old->steps + old->count; step++) {
    for (size_t i = 0; i < step->body_count; i++) free_plan(&step->bodies[i]);
    free(step->bodies);
    free(step->edges);
  }
  free(old->steps);
  free(old->order);
  free(old->host_order);
}

void graph_exec_release(CUgraphExec exec) {
  if (--exec->references > 0) return;
  free_plan(&exec->root);
  for (size_t slot = 0; slot < exec->slot_count; slot++) work_release(exec->bindings[slot].payload.work);
  races_forget((uintptr_t)exec->conditions, exec->condition_count * sizeof *exec->conditions);
  task_release(exec->last_launch);
  free(exec->conditions);
  free(exec->bindings);
  free(exec->steps);
  free(exec);
}

static CUresult refuse(instantiation *state, CUgraphNode node, CUgraphInstantiateResult result,
                       CUresult status) {
  state->failed_node = node;
  state->result = result;
  return status;
}

/* `body_context` is that of the innermost conditional node around this one, if any. */
static CUresult check_node(instantiation *state, CUgraphNode node, CUcontext body_context) {
  const work *item = node->payload.work;
  CUcontext context = item && node->type != CU_GRAPH_NODE_TYPE_HOST ? item->context : node->condition.context;
  if (context && state->exec->context && context != state->exec->context) state->several_contexts = true;
  if (context) state->exec->context = context;
  if (node->type == CU_GRAPH_NODE_TYPE_GRAPH && !node->bodies[0]->node_count) {
    return refuse(state, node, CUDA_GRAPH_INSTANTIATE_INVALID_STRUCTURE,
                  INVALID("a child graph has no nodes, which is reported to crash NVIDIA's driver"));
  }
  if (!body_context) return CUDA_SUCCESS;
  if (!(BODY_NODE_TYPES >> node->type & 1)) {
    return refuse(
        state, node, CUDA_GRAPH_INSTANTIATE_NODE_OPERATION_NOT_SUPPORTED,
        INVALID("a conditional body holds only kernel, copy, memset, empty, child and conditional nodes; "
                "this one has a node of type %d",
                node->type));
  }
  if (context && context != body_context) {
    return refuse(state, node, CUDA_GRAPH_INSTANTIATE_MULTIPLE_CTXS_NOT_SUPPORTED,
                  INVALID("all of a conditional body must be on the device of its node"));
  }
  if (node->type == CU_GRAPH_NODE_TYPE_MEMCPY && item->range_count < 2) {
    return refuse(state, node, CUDA_GRAPH_INSTANTIATE_NODE_OPERATION_NOT_SUPPORTED,
                  INVALID("a copy in a conditional body cannot use pageable memory"));
  }
  return CUDA_SUCCESS;
}

static CUresult build_plan(instantiation *state, CUgraph graph, CUcontext body_context, plan *out_plan);

static CUresult build_step(instantiation *state, CUgraphNode node, CUcontext body_context, plan_step *step) {
  CUgraphExec exec = state->exec;
  TRY(check_node(state, node, body_context));
  *step = (plan_step){node->type,       node->id,         node->index,
                      exec->slot_count, state->depth + 1, .conditional_type = node->conditional_type};
  if (!array_make_room((void *)&exec->steps, exec->slot_count, sizeof(plan_step *)) ||
      !APPEND(exec->bindings, exec->slot_count, ((binding){node->payload}))) {
    return fail_host_memory();
  }
  work_retain(node->payload.work);
  exec->steps[step->slot] = step;
  for (size_t i = 0; i < node->edge_count; i++) {
    const plan_edge edge = {node->edges[i].from->index, node->edges[i].data};
    if (!APPEND(step->edges, step->edge_count, edge)) return fail_host_memory();
  }
  if (node->type == CU_GRAPH_NODE_TYPE_CONDITIONAL) {
    step->condition = exec->condition_count;
    if (!APPEND(exec->conditions, exec->condition_count, ((exec_condition){node->condition})))
      return fail_host_memory();
    body_context = node->condition.context;
  }
  state->depth++;
  while (step->body_count < node->body_count) {
    if (!APPEND(step->bodies, step->body_count, ((plan){0}))) return fail_host_memory();
    TRY(build_plan(state, node->bodies[step->body_count - 1], body_context,
                   &step->bodies[step->body_count - 1]));
  }
  state->depth--;
  return CUDA_SUCCESS;
}

/* Keeps the order of addition wherever the edges allow, which takes one pass unless edges were added later.
 */
static CUresult order_steps(instantiation *state, plan *target) {
  bool *placed = calloc(target->count + 1, sizeof *placed);
  if (!placed) return fail_host_memory();
  size_t count = 0;
  for (size_t before = SIZE_MAX; count != before && count < target->count;) {
    before = count;
    for (const plan_step *step = target->steps; step < target->steps + target->count; step++) {
      bool can_go = !placed[step->index];
      for (size_t i = 0; can_go && i < step->edge_count; i++) can_go = placed[step->edges[i].from];
      if (can_go) placed[target->order[count++] = step->index] = true;
    }
  }
  free(placed);
  if (count == target->count) return CUDA_SUCCESS;
  return refuse(state, NULL, CUDA_GRAPH_INSTANTIATE_INVALID_STRUCTURE, INVALID("the graph has a cycle"));
}

static bool matters_to_host(CUgraphExec exec, const plan_step *step) {
  const node_payload *payload = &exec->bindings[step->slot].payload;
  if (step->type == CU_GRAPH_NODE_TYPE_GRAPH) return step->bodies[0].host_count > 0;
  if (payload->work) return payload->work->needs == COMPUTE_NOTHING;
  return step->body_count || payload->event;
}

static CUresult build_plan(instantiation *state, CUgraph graph, CUcontext body_context, plan *out_plan) {
  for (size_t i = 0; i < graph->condition_count; i++) {
    if (graph->conditions[i].used) continue;
    return refuse(state, NULL, CUDA_GRAPH_INSTANTIATE_CONDITIONAL_HANDLE_UNUSED,
                  INVALID("a conditional handle has no conditional node"));
  }
  out_plan->steps = calloc(graph->node_count + 1, sizeof *out_plan->steps);
  out_plan->order = calloc(graph->node_count + 1, sizeof *out_plan->order);
  if (!out_plan->steps || !out_plan->order) return fail_host_memory();
  out_plan->count = graph->node_count;
  for (size_t i = 0; i < graph->node_count; i++)
    TRY(build_step(state, graph->nodes[i], body_context, &out_plan->steps[i]));
  TRY(order_steps(state, out_plan));
  for (size_t i = 0; i < out_plan->count; i++) {
    const size_t index = out_plan->order[i];
    if (!matters_to_host(state->exec, &out_plan->steps[index])) continue;
    if (!APPEND(out_plan->host_order, out_plan->host_count, index)) return fail_host_memory();
  }
  return CUDA_SUCCESS;
}

static int compare_steps(const void *left, const void *right) {
  const uint64_t left_id = (*(const plan_step *const *)left)->node_id;
  const uint64_t right_id = (*(const plan_step *const *)right)->node_id;
  return (left_id > right_id) - (left_id < right_id);
}

static CUresult check_source(CUgraph graph, cuuint64_t flags) {
  TRY(handle_check(graph, HANDLE_GRAPH));
  if (flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH) {
    return emu_fail(CUDA_ERROR_NOT_SUPPORTED, "launching graphs from the device is not emulated");
  }
  REQUIRE(flags < 2 * CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY);
  if (graph->parent && graph->parent->type == CU_GRAPH_NODE_TYPE_CONDITIONAL) {
    return INVALID("a conditional body cannot be instantiated alone");
  }
  if (graph_root(graph)->captures)
    return emu_fail(CUDA_ERROR_ILLEGAL_STATE, "a stream is being captured into the graph");
  if (graph->instantiations && graph_node_types(graph) & UNIQUE_NODE_TYPES) {
    return emu_fail(CUDA_ERROR_NOT_SUPPORTED,
                    "a graph with conditional or allocation nodes can have only one instantiation");
  }
  return CUDA_SUCCESS;
}

static CUresult instantiate(instantiation *state, CUgraphExec *out_exec, CUgraph graph, cuuint64_t flags) {
  static int execs_made;
  CUcontext context;
  TRY(context_current(&context));
  REQUIRE(out_exec);
  TRY(check_source(graph, flags));
  CUgraphExec exec = state->exec = malloc(sizeof *exec);
  if (!exec) return fail_host_memory();
  *exec = (struct CUgraphExec_st){.references = 1, execs_made++, graph, graph->id, flags};
  CUresult status = build_plan(state, graph, NULL, &exec->root);
  if (status == CUDA_SUCCESS) status = handle_register(&exec->handle, HANDLE_GRAPH_EXEC, context);
  if (status != CUDA_SUCCESS) {
    graph_exec_release(exec);
    return status;
  }
  if (state->several_contexts) exec->context = NULL;
  if (exec->steps) qsort(exec->steps, exec->slot_count, sizeof(plan_step *), compare_steps);
  graph->instantiations++;
  if (emu_trace_begin("graph_instantiate")) {
    emu_trace_text(",\"exec\":%d,\"graph\":%d,\"nodes\":%zu", exec->ordinal, graph->ordinal,
                   exec->slot_count);
    emu_trace_end(context->device, -1);
  }
  *out_exec = exec;
  return CUDA_SUCCESS;
}

EMU_EXPORT CUresult cuGraphInstantiateWithFlags(CUgraphExec *out_exec, CUgraph graph,
                                                unsigned long long flags) {
  API();
  REQUIRE(!(flags & CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD));
  return instantiate(&(instantiation){0}, out_exec, graph, flags);
}

EMU_EXPORT CUresult cuGraphInstantiateWithParams(CUgraphExec *out_exec, CUgraph graph,
                                                 CUDA_GRAPH_INSTANTIATE_PARAMS *parameters) {
  API();
  REQUIRE(parameters);
  instantiation state = {.result = CUDA_GRAPH_INSTANTIATE_ERROR};
  const CUresult status = instantiate(&state, out_exec, graph, parameters->flags);
  parameters->hErrNode_out = state.failed_node;
  parameters->result_out = status == CUDA_SUCCESS ? CUDA_GRAPH_INSTANTIATE_SUCCESS : state.result;
  return status;
}

EMU_EXPORT CUresult cuGraphExecDestroy(CUgraphExec exec) {
  CLEANUP_API();
  TRY(handle_check(exec, HANDLE_GRAPH_EXEC));
  handle_unregister(&exec->handle);
  if (handle_is_live(exec->source, HANDLE_GRAPH) && exec->source->id == exec->source_id)
    exec->source->instantiations--;
  graph_exec_release(exec);
  return CUDA_SUCCESS;
}
