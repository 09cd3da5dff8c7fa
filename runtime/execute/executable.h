/* A program on one device. It never changes after it is made. */
#pragma once

#include "runtime/device/scope.h"
#include "runtime/ir/program.h"

struct xrt_executable {
  xrt_references references;
  xrt_program *program;
  xrt_scope scope;
  xrt_executable_options options;
  xrt_executable_info info;
  bool has_conditional_nodes;
  uint64_t workspace_bytes; /* For each lane. */
  CUdeviceptr *bases;       /* By allocation; only those of constants are set. */
  void **loaded;            /* By thunk. */
};

/* Calls `visit` for each thunk in program order, but after its children, and blames it for a failure. */
typedef xrt_status xrt_thunk_visitor(void *state, const xrt_thunk *thunk);
xrt_status xrt_visit_thunks(const xrt_sequence *sequence, xrt_thunk_visitor *visit, void *state,
                            xrt_error *error);
