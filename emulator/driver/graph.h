/* Graphs as the caller builds them. */
#ifndef XRT_EMULATOR_DRIVER_GRAPH_H
#define XRT_EMULATOR_DRIVER_GRAPH_H

#include "emulator/driver/work.h"

/* The part of a node that an update can change. */
typedef struct {
  work *work;
  CUevent event; /* NULL in the event nodes that a library captures */
} node_payload;

typedef struct {
  CUgraphNode from;
  CUgraphEdgeData data;
} graph_edge;

typedef struct {
  CUgraphConditionalHandle handle;
  CUcontext context;
  unsigned initial;
  bool has_default;
  bool used;
} graph_condition;

struct CUgraphNode_st {
  handle_header handle;
  uint64_t id;
  CUgraph graph;
  size_t index;
  CUgraphNodeType type;
  node_payload payload;
  graph_edge *edges; /* from its dependencies */
  size_t edge_count;
  uint64_t newest_dependent; /* the highest id among the nodes that follow it */
  CUgraph *bodies;           /* a child graph, or the branches of a conditional node */
  size_t body_count;
  CUgraphConditionalNodeType conditional_type;
  graph_condition condition;
};

struct CUgraph_st {
  handle_header handle;
  uint64_t id;
  int ordinal;        /* its name in a trace */
  CUgraphNode parent; /* the node that owns it, if any */
  CUgraphNode *nodes;
  size_t node_count;
  graph_condition *conditions;
  size_t condition_count;
  int captures;       /* into it or into its bodies; kept by the outermost graph */
  int instantiations; /* that are alive */
};

/* Where a node goes. `edges` may be NULL. */
typedef struct {
  CUgraph graph;
  const CUgraphNode *after;
  const CUgraphEdgeData *edges;
  size_t count;
} node_position;

#define NODE_TYPE_BIT(type) (1U << CU_GRAPH_NODE_TYPE_##type)
/* A graph with one of these cannot be cloned, or instantiated twice at once. */
#define UNIQUE_NODE_TYPES (NODE_TYPE_BIT(CONDITIONAL) | NODE_TYPE_BIT(MEM_ALLOC) | NODE_TYPE_BIT(MEM_FREE))

CUresult graph_create(CUgraphNode parent, CUgraph *out_graph);
void graph_destroy(CUgraph graph);
CUgraph graph_root(CUgraph graph);
/* A bit for each type of node in it, at any depth. */
unsigned graph_node_types(CUgraph graph);

CUresult graph_check_position(const node_position *position);
/* The node takes its own reference to the work. */
CUresult graph_add_node(const node_position *position, CUgraphNodeType type, node_payload payload,
                        CUgraphNode *out_node);
/* Undoes graph_add_node. */
void graph_remove_last_node(CUgraph graph);
/* Gives a node an empty body, or a clone of `model`. */
CUresult graph_add_body(CUgraphNode node, CUgraph model);

/* For each node, whether it is one of `nodes` or leads to one. The caller frees the array. */
CUresult graph_find_ancestors(CUgraph graph, const CUgraphNode *nodes, size_t count, bool **out_reached);

/* Makes the payload that `parameters` describe, for a node that had `previous`. The caller releases its work.
 */
CUresult payload_from_parameters(const CUgraphNodeParams *parameters, const work *previous,
                                 node_payload *out_payload);

/* The general form of the parameters of each typed call. NULL gives parameters that are refused. */
CUgraphNodeParams kernel_parameters(const CUDA_KERNEL_NODE_PARAMS *kernel);
CUgraphNodeParams copy_parameters(const CUDA_MEMCPY3D *copy, CUcontext context);
CUgraphNodeParams memset_parameters(const CUDA_MEMSET_NODE_PARAMS *fill, CUcontext context);
CUgraphNodeParams host_parameters(const CUDA_HOST_NODE_PARAMS *host);

#endif
