/* What a context puts in graphs, and how it falls back when the driver will not have it. The graphs
 * themselves belong to the sets of buffers. */
#pragma once

#include "runtime/execute/graph.h"

/* Each leaves less to graphs than the one before. */
typedef enum { XRT_TIER_FULL, XRT_TIER_NO_OVERLAP, XRT_TIER_NO_CONDITIONALS, XRT_TIER_STREAM } xrt_tier;

typedef struct {
  xrt_tier tier;
  const xrt_plan *plan; /* NULL at XRT_TIER_STREAM. */
  xrt_plan own_plan;    /* Used instead of the program's after a fallback. */
  bool only_launches;   /* A request calls no library or handler, which might allocate or wait. */
  CUgraph *captures;    /* By position, for those with XRT_THUNK_CAPTURED_ONCE; or NULL. */
} xrt_graph_cache;

xrt_status xrt_graph_cache_open(xrt_context *context, xrt_error *error);
xrt_graph_settings xrt_graph_cache_settings(xrt_context *context);

/* Builds or updates the graphs of the current set of buffers, with less in them if the driver refuses. */
xrt_status xrt_graph_cache_make_ready(xrt_context *context);
