/* A decoded and validated executable. It never changes after loading. */
#pragma once

#include "runtime/base/arena.h"
#include "runtime/base/references.h"
#include "runtime/ir/shardings.h"
#include "runtime/ir/thunk.h"
#include "runtime/plan/plan.h"

enum { XRT_INPUT_ALIGNMENT = 16, XRT_FULL_ALIGNMENT = 256 };

typedef enum {
  XRT_ALLOCATION_NULL,
  XRT_ALLOCATION_INPUT,
  XRT_ALLOCATION_OUTPUT,
  XRT_ALLOCATION_CONSTANT,
  XRT_ALLOCATION_TEMPORARY,
  XRT_ALLOCATION_VIEW
} xrt_allocation_kind;

/* Allocation 0 is null, XLA's follow in order, and then those that xrt adds. */
typedef struct {
  xrt_allocation_kind kind;
  xrt_memory memory;
  uint32_t alignment;
  bool is_used, is_written;
  uint64_t size;
  uint32_t tensor; /* Of an input or output: its place in `tensors`. */
  uint64_t offset; /* Of a temporary: in the context's scratch or pinned block. */
  xrt_slice whole; /* Of a view. */
} xrt_allocation;

typedef struct {
  const char *symbol;
  xrt_bytes content;   /* Empty if the module initialises it. */
  uint32_t allocation; /* 0 if kernels reach it only by its symbol. */
} xrt_constant;

/* Kernel code, in either form or both. */
typedef struct {
  xrt_bytes cubin, ptx;
} xrt_module;

typedef enum { XRT_TARGET_PORTABLE, XRT_TARGET_FAMILY, XRT_TARGET_EXACT } xrt_target_scope;

struct xrt_program {
  xrt_references references;
  xrt_arena arena;
  xrt_bytes mapping;
  xrt_program_info info;
  xrt_target_scope target_scope;
  xrt_bytes hlo_module_with_config; /* Still encoded, and perhaps empty. */

  /* The inputs and then the outputs, which is also the order of a request's buffers. */
  xrt_tensor_info *tensors;
  uint32_t *tensor_allocations;
  size_t tensor_count;
  xrt_shardings shardings;

  xrt_allocation *allocations;
  size_t allocation_count;
  uint64_t pinned_bytes;
  xrt_constant *constants;
  size_t constant_count;
  struct xrt_weight *weights;
  struct xrt_weight_store *weight_store; /* NULL unless it is of a model folder. */
  xrt_module *modules;
  size_t module_count;

  xrt_sequence root;
  xrt_thunk **thunks; /* By index. The file's come first, then the copies that the signature needs. */
  size_t thunk_count;
  xrt_thunk_info *thunk_infos;
  uint32_t sequence_count, lane_count, event_count;
  unsigned traits;                  /* Of any thunk. */
  const xrt_thunk *needs_host;      /* The first with a graph_reason or XRT_THUNK_PER_LAUNCH. */
  const xrt_thunk *needs_predicate; /* The first with XRT_THUNK_PREDICATED. */
  xrt_plan plan;                    /* For a driver with conditional nodes. */
};
