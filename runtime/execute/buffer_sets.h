/* The sets of buffers that a context knows, each with its own graphs.
 *
 * A set that is new takes over one passing slot, whose graphs are moved to it. A set that comes back, or that
 * the caller binds, gets a slot of its own. So a stream of new addresses neither builds graphs nor pushes
 * out the sets that recur. */
#pragma once

#include "runtime/execute/buffer_checks.h"
#include "runtime/execute/graph.h"

typedef struct xrt_buffer_set {
  xrt_buffer *buffers; /* Inputs, then outputs. */
  CUdeviceptr *bases;  /* By allocation. */
  bool *has_moved;     /* By tensor, since the graphs were last brought up to date. */
  bool is_ready;       /* Its graphs exist and have these addresses. */
  bool is_bound;
  xrt_graphs graphs;
  uint64_t hash, last_use;
  struct xrt_buffer_set *successor; /* The set that came next the last time. */
} xrt_buffer_set;

enum { XRT_REMEMBERED_SETS = 64 };

typedef struct {
  xrt_buffer_set **slots;
  size_t count, limit;
  xrt_buffer_set *passing;
  uint64_t seen[XRT_REMEMBERED_SETS]; /* Hashes of sets that were new. */
  size_t miss_count;
  xrt_buffer *candidate;
  xrt_range *ranges;

  CUgraph *captures; /* Those that all sets share, by thunk. */
  size_t capture_count;
} xrt_buffer_sets;

xrt_status xrt_buffer_sets_open(xrt_context *context, xrt_error *error);

/* Checks the buffers unless they are known, and makes their set the context's. */
xrt_status xrt_buffer_sets_select(xrt_context *context, const xrt_buffer *inputs, const xrt_buffer *outputs,
                                  bool is_binding, xrt_error *error);

/* Builds or moves the graphs of the context's set, with less in them if the driver refuses. */
xrt_status xrt_buffer_sets_make_ready(xrt_context *context, xrt_error *error);
