/* Reading a graph's structure back. */
#include "emulator/driver/graph.h"

/* The caller's arrays, any of which may be NULL. With none, only the count is wanted. */
typedef struct {
  CUgraphNode *from;
  CUgraphNode *to;
  CUgraphEdgeData *data;
  size_t *count;
  size_t found;
  bool lossy;
} listing;

static void list(listing *out, CUgraphNode from, CUgraphNode to, CUgraphEdgeData data) {
  const size_t index = out->found++;
  if ((!out->from && !out->to) || index >= *out->count) return;
  if (out->from) out->from[index] = from;
  if (out->to) out->to[index] = to;
  if (out->data) out->data[index] = data;
  if (!out->data && (data.type || data.from_port)) out->lossy = true;
}

static CUresult finish(listing *out) {
  const size_t capacity = *out->count;
  while ((out->from || out->to) && out->found < capacity) {
    if (*out->count == capacity) *out->count = out->found;
    if (out->from) out->from[out->found] = NULL;
    if (out->to) out->to[out->found] = NULL;
    out->found++;
  }
  if (!out->from && !out->to) *out->count = out->found;
  return out->lossy ? emu_fail(CUDA_ERROR_LOSSY_QUERY, "an edge has data, and no array was given for it")
                    : CUDA_SUCCESS;
}

static CUresult list_nodes(CUgraph graph, listing out, bool only_roots) {
  TRY(handle_check(graph, HANDLE_GRAPH));
  REQUIRE(out.count);
  for (size_t i = 0; i < graph->node_count; i++) {
    if (!only_roots || !graph->nodes[i]->edge_count) list(&out, NULL, graph->nodes[i], (CUgraphEdgeData){0});
  }
  return finish(&out);
}

/* Lists the edges of a graph, or only those with a given end. */
static CUresult list_edges(CUgraph graph, CUgraphNode from, CUgraphNode to, listing out) {
  TRY(require_driver(12030, this_thread.call));
  REQUIRE(out.count);
  for (size_t i = to ? to->index : 0; i < (to ? to->index + 1 : graph->node_count); i++) {
    CUgraphNode node = graph->nodes[i];
    for (size_t j = 0; j < node->edge_count; j++) {
      if (!from || node->edges[j].from == from) list(&out, node->edges[j].from, node, node->edges[j].data);
    }
  }
  return finish(&out);
}

EMU_EXPORT CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode *nodes, size_t *count) {
  API();
  return list_nodes(graph, (listing){NULL, nodes, NULL, count}, false);
}

EMU_EXPORT CUresult cuGraphGetRootNodes(CUgraph graph, CUgraphNode *nodes, size_t *count) {
  API();
  return list_nodes(graph, (listing){NULL, nodes, NULL, count}, true);
}

EMU_EXPORT CUresult cuGraphGetEdges(CUgraph graph, CUgraphNode *from, CUgraphNode *to, CUgraphEdgeData *data,
                                    size_t *count) {
  API();
  TRY(handle_check(graph, HANDLE_GRAPH));
  return list_edges(graph, NULL, NULL, (listing){from, to, data, count});
}

EMU_EXPORT CUresult cuGraphNodeGetDependencies(CUgraphNode node, CUgraphNode *nodes, CUgraphEdgeData *data,
                                               size_t *count) {
  API();
  TRY(handle_check(node, HANDLE_NODE));
  return list_edges(node->graph, NULL, node, (listing){nodes, NULL, data, count});
}

EMU_EXPORT CUresult cuGraphNodeGetDependentNodes(CUgraphNode node, CUgraphNode *nodes, CUgraphEdgeData *data,
                                                 size_t *count) {
  API();
  TRY(handle_check(node, HANDLE_NODE));
  return list_edges(node->graph, node, NULL, (listing){NULL, nodes, data, count});
}

EMU_EXPORT CUresult cuGraphNodeGetType(CUgraphNode node, CUgraphNodeType *out_type) {
  API();
  TRY(handle_check(node, HANDLE_NODE));
  REQUIRE(out_type);
  *out_type = node->type;
  return CUDA_SUCCESS;
}

EMU_EXPORT CUresult cuGraphChildGraphNodeGetGraph(CUgraphNode node, CUgraph *out_graph) {
  API();
  TRY(handle_check(node, HANDLE_NODE));
  REQUIRE(out_graph && node->type == CU_GRAPH_NODE_TYPE_GRAPH);
  *out_graph = node->bodies[0];
  return CUDA_SUCCESS;
}
