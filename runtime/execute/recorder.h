/* One pass over a graph's thunks, which builds it or updates it. */
#pragma once

#include "runtime/execute/graph.h"

typedef enum {
  XRT_ENTRY_UNIT,
  XRT_ENTRY_KERNEL,
  XRT_ENTRY_COPY,
  XRT_ENTRY_FILL,
  XRT_ENTRY_CAPTURE,
  XRT_ENTRY_CONDITION
} xrt_entry_kind;

/* In the order of enqueuing. A unit's entry comes before those of its work. */
typedef struct xrt_graph_entry {
  xrt_entry_kind kind;
  bool is_relocatable; /* Of a kernel, or of a unit that is only such a kernel: see relocations.h. */
  CUgraphNode node;
  union {
    size_t end; /* Of a unit: the first entry that is not its own. */
    CUgraphConditionalHandle condition;
    struct {
      CUfunction function;
      uint8_t *values;
      size_t size;
    } kernel;
    uint64_t operands[3]; /* Of a copy or a fill. */
  };
} xrt_graph_entry;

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
  xrt_arena scratch; /* For the pass. */
  CUgraph target;    /* The graph itself, or a conditional node's body. */
  xrt_frontier frontier;
  CUgraphNode latest_kernel; /* NULL if the latest node is of another kind. */
  size_t node_count;

  /* While updating. */
  size_t cursor;
  bool was_refused;      /* The driver refused an update, so the rest of the pass makes none. */
  const bool *has_moved; /* By tensor. NULL to refresh the units that change with each launch. */
} xrt_recorder;

/* Initialises any version of CUDA_KERNEL_NODE_PARAMS. */
#define XRT_KERNEL_PARAMETERS(launch)                                                                \
  {                                                                                                  \
    (launch)->function, (launch)->grid[0], (launch)->grid[1], (launch)->grid[2], (launch)->block[0], \
        (launch)->block[1], (launch)->block[2], (launch)->shared_bytes, (launch)->parameters         \
  }

/* Updates the unit whose entry is at the cursor, if it needs that. */
xrt_status xrt_recorder_update_unit(xrt_run *run, const xrt_unit *unit);
xrt_status xrt_record_group(xrt_run *run, const xrt_group *group);
xrt_status xrt_record_capture(xrt_run *run, const xrt_thunk *thunk);

/* Adds an entry, or while updating gives the next one, which must be of this kind. The pointer is good until
 * the next call. */
xrt_status xrt_recorder_next_entry(xrt_run *run, xrt_entry_kind kind, xrt_graph_entry **out_entry);
/* The failure of an update whose work no longer matches the graph, which is then built anew. */
xrt_status xrt_recorder_mismatch(xrt_run *run);

/* Makes a new node the frontier. */
xrt_status xrt_recorder_advance(xrt_run *run, CUgraphNode node, bool is_kernel);
