/* The structure of graphs: nodes, edges and bodies. */
#include "emulator/driver/graph.h"

static uint64_t last_id;

CUresult graph_create(CUgraphNode parent, CUgraph *out_graph) {
  static int graphs_made;
  CUgraph graph = calloc(1, sizeof *graph);
  if (!graph || handle_register(&graph->handle, HANDLE_GRAPH, NULL) != CUDA_SUCCESS) {
    free(graph);
    return fail_host_memory();
  }
  graph->id = ++last_id;
  graph->ordinal = graphs_made++;
  graph->parent = parent;
  *out_graph = graph;
  return CUDA_SUCCESS;
}

void graph_remove_last_node(CUgraph graph) {
  CUgraphNode node = graph->nodes[--graph->node_count];
  handle_unregister(&node->handle);
  for (size_t i = 0; i < node->body_count; i++) graph_destroy(node->bodies[i]);
  work_release(node->payload.work);
  free(node->bodies);
  free(node->edges);
  free(node);
}

void graph_destroy(CUgraph graph) {
  while (graph->node_count) graph_remove_last_node(graph);
  handle_unregister(&graph->handle);
  free(graph->nodes);
  free(graph->conditions);
  free(graph);
}

CUgraph graph_root(CUgraph graph) {
  while (graph->parent) graph = graph->parent->graph;
  return graph;
}

unsigned graph_node_types(CUgraph graph) {
  unsigned types = 0;
  for (size_t i = 0; i < graph->node_count; i++) {
    CUgraphNode node = graph->nodes[i];
    types |= 1U << node->type;
    for (size_t body = 0; body < node->body_count; body++) types |= graph_node_types(node->bodies[body]);
  }
  return types;
}

CUresult graph_check_position(const node_position *position) {
  TRY(handle_check(position->graph, HANDLE_GRAPH));
  REQUIRE(position->after || !position->count);
  for (size_t i = 0; i < position->count; i++) {
    TRY(handle_check(position->after[i], HANDLE_NODE));
    if (position->after[i]->graph != position->graph)
      return INVALID("a dependency is a node of another graph");
  }
  return CUDA_SUCCESS;
}

static CUresult check_edge_data(CUgraphNode from, CUgraphNode to, const CUgraphEdgeData *data) {
  static const CUgraphEdgeData plain;
  if (memcmp(data, &plain, sizeof plain) == 0) return CUDA_SUCCESS;
  TRY(require_driver(12030, "an edge with data"));
  REQUIRE(data->to_port == 0 && memcmp(data->reserved, plain.reserved, sizeof plain.reserved) == 0);
  REQUIRE(data->type <= CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC &&
          data->from_port <= CU_GRAPH_KERNEL_NODE_PORT_LAUNCH_ORDER);
  if (from->type != CU_GRAPH_NODE_TYPE_KERNEL || to->type != CU_GRAPH_NODE_TYPE_KERNEL) {
    return INVALID("a programmatic edge joins only kernel nodes");
  }
  if (data->type ? !data->from_port : data->from_port == CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC) {
    return INVALID("a programmatic edge needs both its type and a port");
  }
  return CUDA_SUCCESS;
}

static CUresult add_edge(CUgraphNode from, CUgraphNode to, const CUgraphEdgeData *data) {
  const graph_edge edge = {from, data ? *data : (CUgraphEdgeData){0}};
  TRY(check_edge_data(from, to, &edge.data));
  for (size_t i = 0; from->newest_dependent >= to->id && i < to->edge_count; i++) {
    if (to->edges[i].from == from)
      return INVALID("node %zu is a dependency of node %zu twice", from->index, to->index);
  }
  if (from->newest_dependent < to->id) from->newest_dependent = to->id;
  return APPEND(to->edges, to->edge_count, edge) ? CUDA_SUCCESS : fail_host_memory();
}

CUresult graph_add_node(const node_position *position, CUgraphNodeType type, node_payload payload,
                        CUgraphNode *out_node) {
  CUgraph graph = position->graph;
  CUgraphNode node = malloc(sizeof *node);
  if (!node || !APPEND(graph->nodes, graph->node_count, node)) {
    free(node);
    return fail_host_memory();
  }
  *node = (struct CUgraphNode_st){.id = ++last_id, graph, graph->node_count - 1, type, payload};
  work_retain(payload.work);
  CUresult status = handle_register(&node->handle, HANDLE_NODE, NULL);
  for (size_t i = 0; status == CUDA_SUCCESS && i < position->count; i++) {
    status = add_edge(position->after[i], node, position->edges ? &position->edges[i] : NULL);
  }
  if (status != CUDA_SUCCESS) graph_remove_last_node(graph);
  *out_node = status == CUDA_SUCCESS ? node : NULL;
  return status;
}

static CUresult clone_nodes(CUgraph clone, CUgraph model) {
  for (size_t i = 0; i < model->node_count; i++) {
    CUgraphNode original = model->nodes[i];
    CUgraphNode node;
    TRY(graph_add_node(&(node_position){clone}, original->type, original->payload, &node));
    for (size_t body = 0; body < original->body_count; body++)
      TRY(graph_add_body(node, original->bodies[body]));
  }
  for (size_t i = 0; i < model->node_count; i++) {
    for (size_t j = 0; j < model->nodes[i]->edge_count; j++) {
      const graph_edge *edge = &model->nodes[i]->edges[j];
      TRY(add_edge(clone->nodes[edge->from->index], clone->nodes[i], &edge->data));
    }
  }
  return CUDA_SUCCESS;
}

static CUresult clone_graph(CUgraph model, CUgraphNode parent, CUgraph *out_graph) {
  if (graph_node_types(model) & UNIQUE_NODE_TYPES) {
    return emu_fail(CUDA_ERROR_NOT_SUPPORTED,
                    "a graph with conditional or allocation nodes cannot be cloned or be a child graph");
  }
  CUgraph clone;
  TRY(graph_create(parent, &clone));
  const CUresult status = clone_nodes(clone, model);
  if (status != CUDA_SUCCESS) graph_destroy(clone);
  *out_graph = status == CUDA_SUCCESS ? clone : NULL;
  return status;
}

CUresult graph_add_body(CUgraphNode node, CUgraph model) {
  if (!array_make_room((void *)&node->bodies, node->body_count, sizeof(CUgraph))) return fail_host_memory();
  CUgraph *body = &node->bodies[node->body_count];
  TRY(model ? clone_graph(model, node, body) : graph_create(node, body));
  node->body_count++;
  return CUDA_SUCCESS;
}

CUresult graph_find_ancestors(CUgraph graph, const CUgraphNode *nodes, size_t count, bool **out_reached) {
  bool *reached = calloc(graph->node_count + 1, sizeof *reached);
  CUgraphNode *pending = malloc((graph->node_count + 1) * sizeof(CUgraphNode));
  if (!reached || !pending) {
    free(reached);
    free(pending);
    return fail_host_memory();
  }
  for (size_t i = 0; i < count; i++) {
    pending[i] = nodes[i];
    reached[nodes[i]->index] = true;
  }
  while (count) {
    CUgraphNode node = pending[--count];
    for (size_t i = 0; i < node->edge_count; i++) {
      CUgraphNode from = node->edges[i].from;
      if (!reached[from->index]) pending[count++] = from;
      reached[from->index] = true;
    }
  }
  free(pending);
  *out_reached = reached;
  return CUDA_SUCCESS;
}

EMU_EXPORT CUresult cuGraphCreate(CUgraph *out_graph, unsigned flags) {
  API();
  REQUIRE(out_graph && flags == 0);
  TRY(graph_create(NULL, out_graph));
  if (emu_trace_begin("graph_create")) {
    emu_trace_int("graph", (*out_graph)->ordinal);
    emu_trace_end(emu_current_device(), -1);
  }
  return CUDA_SUCCESS;
}

EMU_EXPORT CUresult cuGraphDestroy(CUgraph graph) {
  CLEANUP_API();
  TRY(handle_check(graph, HANDLE_GRAPH));
  if (graph->parent) return INVALID("the graph belongs to a node, and goes with it");
  if (graph->captures) return emu_fail(CUDA_ERROR_ILLEGAL_STATE, "a stream is being captured into the graph");
  graph_destroy(graph);
  return CUDA_SUCCESS;
}

EMU_EXPORT CUresult cuGraphClone(CUgraph *out_clone, CUgraph graph) {
  API();
  REQUIRE(out_clone);
  TRY(handle_check(graph, HANDLE_GRAPH));
  return clone_graph(graph, NULL, out_clone);
}

EMU_EXPORT CUresult cuGraphAddDependencies(CUgraph graph, const CUgraphNode *from, const CUgraphNode *to,
                                           const CUgraphEdgeData *data, size_t count) {
  API();
  TRY(require_driver(12030, __func__));
  TRY(graph_check_position(&(node_position){graph, from, data, count}));
  TRY(graph_check_position(&(node_position){graph, to, data, count}));
  for (size_t i = 0; i < count; i++) {
    REQUIRE(from[i] != to[i]);
    TRY(add_edge(from[i], to[i], data ? &data[i] : NULL));
  }
  return CUDA_SUCCESS;
}
