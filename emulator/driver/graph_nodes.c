/* Adding each type of node to a graph, and changing its parameters. */
#include "emulator/driver/graph.h"
#include "emulator/driver/kernel.h"

/* Zeroed, as CUDA requires of the unused part. */
static CUgraphNodeParams parameters_of_type(CUgraphNodeType type) {
  CUgraphNodeParams parameters;
  memset(&parameters, 0, sizeof parameters);
  parameters.type = type;
  return parameters;
}

/* The structs in CUgraphNodeParams start with the fields of those that the typed calls take. */

CUgraphNodeParams kernel_parameters(const CUDA_KERNEL_NODE_PARAMS *kernel) {
  CUgraphNodeParams parameters = parameters_of_type(CU_GRAPH_NODE_TYPE_KERNEL);
  if (kernel) memcpy(&parameters.kernel, kernel, sizeof *kernel);
  return parameters;
}

CUgraphNodeParams copy_parameters(const CUDA_MEMCPY3D *copy, CUcontext context) {
  CUgraphNodeParams parameters = parameters_of_type(CU_GRAPH_NODE_TYPE_MEMCPY);
  if (copy) parameters.memcpy.copyParams = *copy;
  parameters.memcpy.copyCtx = context;
  return parameters;
}

CUgraphNodeParams memset_parameters(const CUDA_MEMSET_NODE_PARAMS *fill, CUcontext context) {
  CUgraphNodeParams parameters = parameters_of_type(CU_GRAPH_NODE_TYPE_MEMSET);
  if (fill) memcpy(&parameters.memset, fill, sizeof *fill);
  parameters.memset.ctx = context;
  return parameters;
}

CUgraphNodeParams host_parameters(const CUDA_HOST_NODE_PARAMS *host) {
  CUgraphNodeParams parameters = parameters_of_type(CU_GRAPH_NODE_TYPE_HOST);
  if (host) memcpy(&parameters.host, host, sizeof *host);
  return parameters;
}

CUresult payload_from_parameters(const CUgraphNodeParams *parameters, const work *previous,
                                 node_payload *out_payload) {
  *out_payload = (node_payload){0};
  union {
    CUDA_KERNEL_NODE_PARAMS kernel;
    CUDA_MEMSET_NODE_PARAMS fill;
    CUDA_HOST_NODE_PARAMS host;
  } typed;
  memcpy(&typed, parameters->reserved1, sizeof typed);
  switch (parameters->type) {
    case CU_GRAPH_NODE_TYPE_KERNEL:
      return kernel_from_node(&typed.kernel, previous, &out_payload->work);
    case CU_GRAPH_NODE_TYPE_MEMCPY:
      REQUIRE(parameters->memcpy.flags == 0 && parameters->memcpy.reserved == 0);
      return copy_from_node(&parameters->memcpy.copyParams, parameters->memcpy.copyCtx, &out_payload->work);
    case CU_GRAPH_NODE_TYPE_MEMSET:
      return memset_from_node(&typed.fill, parameters->memset.ctx, &out_payload->work);
    case CU_GRAPH_NODE_TYPE_HOST:
      return host_function_from_node(&typed.host, &out_payload->work);
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
      out_payload->event = parameters->eventWait.event;
      return handle_check(out_payload->event, HANDLE_EVENT);
    case CU_GRAPH_NODE_TYPE_EMPTY:
      return CUDA_SUCCESS;
    default:
      return emu_fail(CUDA_ERROR_NOT_SUPPORTED, "that is not possible, or not emulated, for nodes of type %d",
                      parameters->type);
  }
}

static CUresult adopt_child(CUgraphNode node, const CUDA_CHILD_GRAPH_NODE_PARAMS *child) {
  TRY(handle_check(child->graph, HANDLE_GRAPH));
  REQUIRE(child->graph != graph_root(node->graph) && child->graph != node->graph);
  if (child->graph->captures)
    return emu_fail(CUDA_ERROR_ILLEGAL_STATE, "a stream is being captured into the child graph");
  if (child->ownership == CU_GRAPH_CHILD_GRAPH_OWNERSHIP_CLONE) return graph_add_body(node, child->graph);
  TRY(require_driver(12090, "moving a child graph"));
  REQUIRE(child->ownership == CU_GRAPH_CHILD_GRAPH_OWNERSHIP_MOVE && !child->graph->parent);
  if (graph_node_types(child->graph) & NODE_TYPE_BIT(CONDITIONAL)) {
    return emu_fail(CUDA_ERROR_NOT_SUPPORTED, "a graph with conditional nodes cannot be a child graph");
  }
  if (!APPEND(node->bodies, node->body_count, child->graph)) return fail_host_memory();
  child->graph->parent = node;
  return CUDA_SUCCESS;
}

/* A handle belongs to the node's graph or to one that encloses it. */
static graph_condition *find_condition(CUgraph graph, CUgraphConditionalHandle handle) {
  for (; graph; graph = graph->parent ? graph->parent->graph : NULL) {
    for (size_t i = graph->condition_count; i-- > 0;) {
      if (graph->conditions[i].handle == handle) return &graph->conditions[i];
    }
  }
  return NULL;
}

static CUresult check_conditional_size(CUgraphConditionalNodeType type, unsigned size) {
  REQUIRE(type <= CU_GRAPH_COND_TYPE_SWITCH && size > 0);
  REQUIRE(type == CU_GRAPH_COND_TYPE_SWITCH || size <= (type == CU_GRAPH_COND_TYPE_IF ? 2U : 1U));
  if (type == CU_GRAPH_COND_TYPE_SWITCH || size > 1)
    return require_driver(12080, "an else branch or a switch node");
  return require_driver(12030, "a conditional node");
}

static CUresult make_conditional(CUgraphNode node, CUDA_CONDITIONAL_NODE_PARAMS *parameters) {
  TRY(check_conditional_size(parameters->type, parameters->size));
  graph_condition *condition = find_condition(node->graph, parameters->handle);
  if (!condition)
    return INVALID("the conditional handle was not made for this graph or one that encloses it");
  if (condition->used) return INVALID("the conditional handle already has a node");
  if (condition->context != parameters->ctx)
    return INVALID("a conditional node must have its handle's context");
  while (node->body_count < parameters->size) TRY(graph_add_body(node, NULL));
  condition->used = true;
  node->condition = *condition;
  node->conditional_type = parameters->type;
  parameters->phGraph_out = node->bodies;
  return CUDA_SUCCESS;
}

static CUresult add(CUgraphNode *out_node, const node_position *position, CUgraphNodeParams *parameters) {
  REQUIRE(out_node && parameters);
  TRY(graph_check_position(position));
  const bool is_child = parameters->type == CU_GRAPH_NODE_TYPE_GRAPH;
  const bool is_conditional = parameters->type == CU_GRAPH_NODE_TYPE_CONDITIONAL;
  node_payload payload = {0};
  if (!is_child && !is_conditional) TRY(payload_from_parameters(parameters, NULL, &payload));
  CUgraphNode node;
  CUresult status = graph_add_node(position, parameters->type, payload, &node);
  work_release(payload.work);
  TRY(status);
  if (is_child) status = adopt_child(node, &parameters->graph);
  if (is_conditional) status = make_conditional(node, &parameters->conditional);
  if (status != CUDA_SUCCESS) graph_remove_last_node(position->graph);
  *out_node = status == CUDA_SUCCESS ? node : NULL;
  return status;
}

EMU_EXPORT CUresult cuGraphAddNode(CUgraphNode *out_node, CUgraph graph, const CUgraphNode *after,
                                   const CUgraphEdgeData *edges, size_t count,
                                   CUgraphNodeParams *parameters) {
  API();
  TRY(require_driver(12030, __func__));
  REQUIRE(parameters && !parameters->reserved0[0] && !parameters->reserved0[1] && !parameters->reserved0[2] &&
          !parameters->reserved2);
  return add(out_node, &(node_position){graph, after, edges, count}, parameters);
}

static CUresult add_typed(CUgraphNode *out_node, CUgraph graph, const CUgraphNode *after, size_t count,
                          CUgraphNodeParams parameters) {
  return add(out_node, &(node_position){graph, after, NULL, count}, &parameters);
}

EMU_EXPORT CUresult cuGraphAddKernelNode(CUgraphNode *out_node, CUgraph graph, const CUgraphNode *after,
                                         size_t count, const CUDA_KERNEL_NODE_PARAMS *kernel) {
  API();
  return add_typed(out_node, graph, after, count, kernel_parameters(kernel));
}

EMU_EXPORT CUresult cuGraphAddMemcpyNode(CUgraphNode *out_node, CUgraph graph, const CUgraphNode *after,
                                         size_t count, const CUDA_MEMCPY3D *copy, CUcontext context) {
  API();
  return add_typed(out_node, graph, after, count, copy_parameters(copy, context));
}

EMU_EXPORT CUresult cuGraphAddMemsetNode(CUgraphNode *out_node, CUgraph graph, const CUgraphNode *after,
                                         size_t count, const CUDA_MEMSET_NODE_PARAMS *fill,
                                         CUcontext context) {
  API();
  return add_typed(out_node, graph, after, count, memset_parameters(fill, context));
}

EMU_EXPORT CUresult cuGraphAddHostNode(CUgraphNode *out_node, CUgraph graph, const CUgraphNode *after,
                                       size_t count, const CUDA_HOST_NODE_PARAMS *host) {
  API();
  return add_typed(out_node, graph, after, count, host_parameters(host));
}

EMU_EXPORT CUresult cuGraphAddEmptyNode(CUgraphNode *out_node, CUgraph graph, const CUgraphNode *after,
                                        size_t count) {
  API();
  return add_typed(out_node, graph, after, count, parameters_of_type(CU_GRAPH_NODE_TYPE_EMPTY));
}

EMU_EXPORT CUresult cuGraphAddChildGraphNode(CUgraphNode *out_node, CUgraph graph, const CUgraphNode *after,
                                             size_t count, CUgraph child) {
  API();
  return add_typed(out_node, graph, after, count,
                   (CUgraphNodeParams){CU_GRAPH_NODE_TYPE_GRAPH, .graph = {child}});
}

EMU_EXPORT CUresult cuGraphAddEventRecordNode(CUgraphNode *out_node, CUgraph graph, const CUgraphNode *after,
                                              size_t count, CUevent event) {
  API();
  return add_typed(out_node, graph, after, count,
                   (CUgraphNodeParams){CU_GRAPH_NODE_TYPE_EVENT_RECORD, .eventRecord = {event}});
}

EMU_EXPORT CUresult cuGraphAddEventWaitNode(CUgraphNode *out_node, CUgraph graph, const CUgraphNode *after,
                                            size_t count, CUevent event) {
  API();
  return add_typed(out_node, graph, after, count,
                   (CUgraphNodeParams){CU_GRAPH_NODE_TYPE_WAIT_EVENT, .eventWait = {event}});
}

EMU_EXPORT CUresult cuGraphConditionalHandleCreate(CUgraphConditionalHandle *out_handle, CUgraph graph,
                                                   CUcontext context, unsigned initial, unsigned flags) {
  static CUgraphConditionalHandle last_handle;
  API();
  TRY(require_driver(12030, __func__));
  TRY(handle_check(graph, HANDLE_GRAPH));
  TRY(context_check(context));
  REQUIRE(out_handle && flags <= CU_GRAPH_COND_ASSIGN_DEFAULT);
  *out_handle = ++last_handle;
  const graph_condition condition = {last_handle, context, initial, flags != 0};
  return APPEND(graph->conditions, graph->condition_count, condition) ? CUDA_SUCCESS : fail_host_memory();
}

/* Changing a node of a graph that has not been instantiated, or for a later cuGraphExecUpdate. */

static CUresult set_parameters(CUgraphNode node, CUgraphNodeParams parameters) {
  TRY(handle_check(node, HANDLE_NODE));
  REQUIRE(parameters.type == node->type);
  node_payload payload;
  TRY(payload_from_parameters(&parameters, node->payload.work, &payload));
  work_release(node->payload.work);
  node->payload = payload;
  return CUDA_SUCCESS;
}

EMU_EXPORT CUresult cuGraphNodeSetParams(CUgraphNode node, CUgraphNodeParams *parameters) {
  API();
  REQUIRE(parameters);
  return set_parameters(node, *parameters);
}

EMU_EXPORT CUresult cuGraphKernelNodeSetParams(CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS *kernel) {
  API();
  return set_parameters(node, kernel_parameters(kernel));
}

EMU_EXPORT CUresult cuGraphMemcpyNodeSetParams(CUgraphNode node, const CUDA_MEMCPY3D *copy) {
  API();
  return set_parameters(node, copy_parameters(copy, this_thread.context));
}

EMU_EXPORT CUresult cuGraphMemsetNodeSetParams(CUgraphNode node, const CUDA_MEMSET_NODE_PARAMS *fill) {
  API();
  return set_parameters(node, memset_parameters(fill, this_thread.context));
}

static CUresult find_kernel(CUgraphNode node, const kernel_work **out_kernel) {
  TRY(handle_check(node, HANDLE_NODE));
  *out_kernel = kernel_of_work(node->payload.work);
  return *out_kernel ? CUDA_SUCCESS : INVALID("the node is not a kernel, or is a library's own");
}

EMU_EXPORT CUresult cuGraphKernelNodeGetParams(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS *out_parameters) {
  API();
  REQUIRE(out_parameters);
  const kernel_work *kernel;
  TRY(find_kernel(node, &kernel));
  const launch_shape *shape = &kernel->shape;
  *out_parameters =
      (CUDA_KERNEL_NODE_PARAMS){kernel->function, shape->grid[0],      shape->grid[1],
                                shape->grid[2],   shape->block[0],     shape->block[1],
                                shape->block[2],  shape->shared_bytes, (void **)kernel->arguments};
  return CUDA_SUCCESS;
}

EMU_EXPORT CUresult cuGraphKernelNodeSetAttribute(CUgraphNode node, CUkernelNodeAttrID id,
                                                  const CUkernelNodeAttrValue *value) {
  API();
  REQUIRE(value);
  const kernel_work *kernel;
  TRY(find_kernel(node, &kernel));
  launch_shape shape = kernel->shape;
  TRY(launch_set_attribute(&shape, id, value));
  work *changed;
  TRY(kernel_create(kernel->function, &shape, kernel->arguments, NULL, &changed));
  work_release(node->payload.work);
  node->payload.work = changed;
  return CUDA_SUCCESS;
}
