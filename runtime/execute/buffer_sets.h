/* The sets of buffers that a context knows, each with its own graphs.
 *
 * For addresses that it has not seen, a context updates the graphs of one spare slot in place. A set that
 * comes back, or that the caller binds, gets a slot of its own. So a stream of new addresses neither builds
 * graphs nor evicts the sets that recur. */
#pragma once

#include "runtime/execute/buffer_checks.h"
#include "runtime/execute/graph.h"

typedef struct xrt_buffer_set {
  xrt_buffer *buffers; /* Inputs, then outputs. */
  CUdeviceptr *bases;  /* By allocation. */
  bool *has_moved;     /* By tensor, since the graphs were last brought up to date. */
  bool is_ready;       /* Its graphs exist and have these addresses. */
  bool is_bound;
  bool is_staged; /* The program works on a copy of some buffer, which it could otherwise read past. */
  xrt_graphs graphs;
  uint32_t hash;
  uint64_t last_use;
  _Atomic uint64_t last_request; /* That ran on these buffers, or 0. */
  _Atomic CUstream last_stream;
  struct xrt_buffer_set *successor; /* The set that came next the last time. */
} xrt_buffer_set;

enum { XRT_REMEMBERED_SETS = 64 };

/* An input or output that a kernel may read past. */
typedef struct {
  uint32_t tensor;
  bool needs_staging;  /* In the candidate. */
  CUdeviceptr staging; /* Allocated when it is first needed. */
} xrt_overread_tensor;

typedef struct {
  xrt_buffer_set *current;
  xrt_buffer_set **slots;
  size_t count, limit;
  xrt_buffer_set *spare;
  wchar_t seen[XRT_REMEMBERED_SETS]; /* Hashes of sets that were new. */
  size_t miss_count;
  xrt_buffer *candidate;
  xrt_range *ranges;
  xrt_overread_tensor *overread;
  size_t overread_count;
} xrt_buffer_sets;

xrt_status xrt_buffer_sets_open(xrt_context *context, xrt_error *error);

/* Checks the buffers unless they are known, and makes their set the current one. */
xrt_status xrt_buffer_sets_select(xrt_context *context, const xrt_buffer *inputs, const xrt_buffer *outputs,
                                  bool is_binding, xrt_error *error);

/* For a set that is staged: copies its inputs in before the request, or its outputs out after it. */
xrt_status xrt_buffer_sets_stage(xrt_context *context, bool is_before);
