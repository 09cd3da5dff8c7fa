/* What a context puts in graphs, and how it falls back when the driver will not have it. The graphs
 * themselves belong to the sets of buffers. */
#pragma once

#include "runtime/execute/graph.h"

/* Each leaves less to graphs than the one before. */
typedef enum {
  XRT_TIER_FULL,
  XRT_TIER_NO_OVERLAP,
  XRT_TIER_NO_CONDITIONALS,
  XRT_TIER_NO_CAPTURES,
  XRT_TIER_STREAM,
} xrt_tier;

typedef struct {
  xrt_tier tier;
  xrt_overlap overlap;
  const xrt_plan *plan; /* NULL at XRT_TIER_STREAM. */
  xrt_plan own_plan;    /* Used instead of the program's after a fallback. */
  xrt_arena plan_arena;
  bool only_launches; /* A request calls no library or handler, which might allocate or wait. */
  CUgraph *captures;  /* By position, for those with XRT_THUNK_CAPTURED_ONCE; or NULL. */
  bool *is_excluded;  /* By thunk: it runs between the graphs. */

  /* After a capture was invalidated, requests run without graphs until the next attempt. */
  xrt_capture_failure failure;
  const xrt_thunk *last_invalidated;
  unsigned repeats;               /* How often in a row it was that thunk's capture. */
  uint64_t backoff, next_attempt; /* In requests. */
} xrt_graph_cache;

xrt_status xrt_graph_cache_open(xrt_context *context, xrt_error *error);
void xrt_graph_cache_close(xrt_context *context);
xrt_graph_settings xrt_graph_cache_settings(xrt_context *context);

/* Builds or updates the graphs of the current set of buffers, with less in them if the driver refuses. If
 * another thread gets in the way, it succeeds and leaves the set not ready. */
xrt_status xrt_graph_cache_make_ready(xrt_context *context);
