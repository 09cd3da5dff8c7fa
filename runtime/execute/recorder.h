/* One pass over a graph's thunks, which builds it or updates it. */
#pragma once

#include "runtime/execute/graph.h"

typedef enum {
  XRT_RECORD_UNIT,
  XRT_RECORD_KERNEL,
  XRT_RECORD_COPY,
  XRT_RECORD_FILL,
  XRT_RECORD_CAPTURE,
  XRT_RECORD_CONDITION
} xrt_record_kind;

/* In the order of enqueuing. A unit's record comes before those of its work. */
typedef struct xrt_record {
  xrt_record_kind kind;
  CUgraphNode node;
  union {
    size_t end; /* Of a unit: the first record that is not its own. */
    CUgraphConditionalHandle condition;
    struct {
      CUfunction function;
      uint8_t *values;
      size_t size;
    } kernel;
    uint64_t operands[3]; /* Of a copy or a fill. */
  };
} xrt_record;

/* The nodes that the next one follows. */
typedef struct {
  const CUgraphNode *nodes;
  size_t count;
} xrt_frontier;

typedef struct xrt_recorder {
  xrt_graph *graph;
  const xrt_graph_settings *settings;
  bool is_building;

  /* While building. */
  xrt_arena *arena;  /* For the records. */
  xrt_arena scratch; /* For the pass. */
  CUgraph target;    /* The graph itself, or a conditional node's body. */
  xrt_frontier frontier;
  CUgraphNode latest_kernel; /* NULL if the latest node is of another kind. */
  size_t node_count;

  /* While updating. */
  size_t cursor;
  const bool *has_moved; /* By tensor. NULL to refresh the units that change with each launch. */
} xrt_recorder;

xrt_status xrt_record_group(xrt_run *run, const xrt_group *group);
xrt_status xrt_record_capture(xrt_run *run, const xrt_thunk *thunk);

/* Adds a record, or while updating gives the next one, which must be of this kind. The pointer is good until
 * the next call. */
xrt_status xrt_record_next(xrt_run *run, xrt_record_kind kind, xrt_record **out_record);
/* The failure of an update whose work no longer matches the graph, which is then built anew. */
xrt_status xrt_record_mismatch(xrt_run *run);

/* Makes a new node the frontier. */
xrt_status xrt_record_advance(xrt_run *run, CUgraphNode node, bool is_kernel);
