/* A decoded and validated executable, as it was read or as the passes rewrote it. It never changes after
 * loading. */
#pragma once

#include "runtime/base/arena.h"
#include "runtime/base/references.h"
#include "runtime/ir/digest.h"
#include "runtime/ir/schedule.h"
#include "runtime/ir/source.h"

enum { XRT_INPUT_ALIGNMENT = 16, XRT_FULL_ALIGNMENT = 256 };
enum { XRT_MAX_THUNK_DEPTH = 64, XRT_MAX_COUNT = 1 << 22 };

/* How far past the end of an operand the idle threads of a kernel may read. */
enum { XRT_OVERREAD_MARGIN = 4096 };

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
  bool may_be_overread; /* By up to XRT_OVERREAD_MARGIN. */
  uint64_t size;
  uint32_t tensor; /* Of an input or output: its place in `tensors`. */
  uint64_t offset; /* Of a temporary: in the context's scratch or pinned block. */
  /* Of a view: the buffer that it lies in and, unless the host places it, how it moves with which loop. */
  xrt_slice whole;
  const xrt_view_motion *motion;
  const xrt_thunk *loop;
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

/* The program's devices, and the sharding of each input and output. */
typedef struct {
  xrt_placement placement;
  xrt_sharding *inputs, *outputs;
} xrt_shardings;

/* A constant that the prologue computes and requests read. */
typedef struct {
  uint32_t allocation;
  xrt_digest digest; /* Of the computation and of the weights that it starts from. */
} xrt_hoisted;

struct xrt_program {
  xrt_references references;
  xrt_arena arena;
  xrt_bytes file;
  xrt_program_info info;
  xrt_target_scope target_scope;
  xrt_bytes hlo_module_with_config; /* Still encoded, and perhaps empty. */
  xrt_source source;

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
  xrt_thunk **thunks; /* As read, by id. The file's come first, then the copies and fills that xrt adds. */
  size_t thunk_count;
  size_t position_count; /* Of the thunks under `root`. */
  xrt_thunk_info *thunk_infos;
  uint32_t sequence_count, stream_count, event_count;
  unsigned traits;                  /* Of any thunk. */
  const xrt_thunk *needs_host;      /* The first with a graph_reason or XRT_THUNK_PER_LAUNCH. */
  const xrt_thunk *needs_predicate; /* The first with XRT_THUNK_PREDICATED. */
  xrt_plan plan;                    /* For a driver with conditional nodes. */

  /* Of a program as read. */
  xrt_rewriting rewriting;
  xrt_program *rewritten; /* What graphs run in its place. NULL if the passes changed nothing. */
  xrt_pass_info *pass_infos;

  /* Of a rewritten program, which has its own arena, allocations and root, and borrows the rest. */
  xrt_program *prologue; /* The thunks that run at load, on the same allocations; or NULL. */
  xrt_hoisted *hoisted;
  size_t hoisted_count;
};

xrt_status xrt_program_add_allocation(xrt_program *program, xrt_allocation allocation, uint32_t *out_index,
                                      xrt_error *error);
/* Gives a thunk the next id and an entry in thunk_infos. */
xrt_status xrt_program_add_thunk(xrt_program *program, xrt_thunk *thunk, xrt_error *error);

/* The largest power of two, up to 256, that the slice's address is always a multiple of. */
static inline uint32_t xrt_program_alignment_of(const xrt_program *program, xrt_slice slice) {
  uint64_t bits = program->allocations[slice.allocation].alignment | slice.offset;
  return (uint32_t)(bits & -bits);
}

/* These derive the rest of a program from its thunks, once those are final: first their positions and what
 * they need of the host, and then which allocations they use and where the temporaries lie. */
void xrt_program_number_thunks(xrt_program *program);
xrt_status xrt_program_place_allocations(xrt_program *program, xrt_error *error);

/* For a walk backwards through a prologue: whether a thunk writes an allocation that is marked. If so, this
 * marks those that it reads. */
bool xrt_prologue_needs(const xrt_thunk *thunk, bool *is_needed);
