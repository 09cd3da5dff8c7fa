/* A program on one device. It never changes after it is made. */
#pragma once

#include "runtime/device/scope.h"
#include "runtime/ir/program.h"

struct xrt_executable {
  xrt_references references;
  xrt_program *source;        /* The application's. */
  const xrt_program *program; /* What runs: that one, or a form of it that the passes made. */
  xrt_scope scope;
  xrt_executable_options options;
  xrt_executable_info info;
  bool has_conditional_nodes;
  uint64_t workspace_bytes; /* For each stream. */
  CUdeviceptr *bases;       /* By allocation; only those of constants are set. */
  void **loaded;            /* By id. */
};

static inline uint32_t xrt_executable_rank(const xrt_executable *executable) {
  return executable->options.replica * executable->source->info.partition_count +
         executable->options.partition;
}

/* Calls `visit` once for each id, in program order but after a thunk's children, and blames the thunk for a
 * failure. */
typedef xrt_status xrt_thunk_visitor(void *state, const xrt_thunk *thunk);
xrt_status xrt_visit_thunks(const xrt_sequence *sequence, xrt_thunk_visitor *visit, void *state,
                            xrt_error *error);

/* Gives a reference to the executable that a context with these observations runs. Unless graphs were asked
 * for, profiles and checks follow the program as it was read, for which this may make another executable. */
xrt_status xrt_executable_for_observers(xrt_executable *executable, uint32_t observations,
                                        xrt_executable **out_executable, xrt_error *error);
