/* A graph as cuDNN's C++ frontend serializes it: a finished plan, and how to bind its tensors. */
#pragma once

#include "runtime/base/arena.h"
#include "thunks/blas/scalar.h"

/* The most of each thing below. Attention has a few dozen tensors. */
enum { XRT_FRONTEND_MAX_TENSORS = 512 };

typedef struct {
  xrt_scalar value;
  int64_t uid;
} xrt_frontend_value;

/* A tensor that begins inside another. */
typedef struct {
  int64_t uid, whole;
  uint64_t offset;
} xrt_frontend_alias;

/* A tensor in the frontend's part of the workspace. Before each run, `size` bytes are set to `floats` or 0.
 */
typedef struct {
  int64_t uid;
  uint64_t offset, size;
  const float *floats;
} xrt_frontend_temporary;

typedef struct {
  xrt_bytes plan;
  uint64_t workspace_size; /* The frontend's part, which the plan's follows. */
  int64_t *uids;           /* Those that the plan takes. */
  xrt_frontend_value *values;
  xrt_frontend_alias *aliases;
  xrt_frontend_temporary *temporaries;
  size_t uid_count, value_count, alias_count, temporary_count;
} xrt_frontend_graph;

xrt_status xrt_frontend_graph_read(xrt_arena *arena, xrt_bytes bytes, xrt_frontend_graph *out_graph,
                                   xrt_error *error);
