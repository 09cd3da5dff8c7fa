/* Instantiated graphs. Their structure is fixed; updates change only the bindings. */
#ifndef XRT_EMULATOR_DRIVER_GRAPH_EXEC_H
#define XRT_EMULATOR_DRIVER_GRAPH_EXEC_H

#include "emulator/driver/graph.h"
#include "emulator/driver/task.h"

typedef struct plan_step plan_step;

/* One graph or body. */
typedef struct {
  plan_step *steps; /* in the order in which their nodes were added */
  size_t count;
  size_t *order;      /* each step after its dependencies */
  size_t *host_order; /* the part of that order that does something even with computing off */
  size_t host_count;
} plan;

typedef struct {
  size_t from;
  CUgraphEdgeData data;
} plan_edge;

struct plan_step {
  CUgraphNodeType type;
  uint64_t node_id;
  size_t index;
  size_t slot; /* among the bindings */
  int depth;   /* 1 in the outermost graph */
  plan_edge *edges;
  size_t edge_count;
  plan *bodies;
  size_t body_count;
  CUgraphConditionalNodeType conditional_type;
  size_t condition;
};

typedef struct {
  node_payload payload;
  bool disabled;
} binding;

typedef struct {
  graph_condition declared;
  uint32_t value;
  bool has_value;
} exec_condition;

struct CUgraphExec_st {
  handle_header handle;
  int references; /* the caller's, and one for each launch */
  int ordinal;
  CUgraph source; /* it may have been destroyed */
  uint64_t source_id;
  cuuint64_t flags;
  CUcontext context; /* of its device work; NULL if it has none, or is on several devices */
  plan root;
  binding *bindings;
  size_t slot_count;
  const plan_step **steps; /* at every depth, sorted by node id */
  exec_condition *conditions;
  size_t condition_count;
  task *last_launch; /* launches of one graph never overlap */
};

void graph_exec_release(CUgraphExec exec);

/* cudaGraphSetConditional. False if the kernel is not part of a graph that has this handle. */
bool graph_set_condition(task *kernel, CUgraphConditionalHandle handle, uint32_t value);

#endif
