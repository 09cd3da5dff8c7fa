/* What a thunk kind is to the runtime. Each says how to enqueue itself and what it reads and writes; graphs
 * are built on top of that. This folder is all of the runtime's state that thunks/ sees:
 *
 *   decode   once for a program      decoder.h   validates; no GPU
 *   load     once for an executable  loader.h    kernels and plans, shared by threads afterwards
 *   prepare  once for a context      loader.h    handles and whatever a request changes
 *   enqueue  for a request           run.h       neither allocates nor locks
 */
#pragma once

#include "runtime/base/bytes.h"
#include "runtime/base/error.h"

typedef struct xrt_decoder xrt_decoder;
typedef struct xrt_loader xrt_loader;
typedef struct xrt_preparer xrt_preparer;
typedef struct xrt_run xrt_run;
typedef struct xrt_thunk xrt_thunk;

/* Bytes that are known to lie within their allocation. A zeroed slice is absent, and its address is 0. */
typedef struct {
  uint64_t offset, size;
  uint32_t allocation;
  xrt_type type; /* Of its elements, if the file says. */
} xrt_slice;

/* A write may also read. */
typedef enum { XRT_READ, XRT_WRITE } xrt_access;

typedef struct {
  xrt_slice slice;
  xrt_access access;
  bool is_workspace; /* What the thunk leaves there means nothing. */
} xrt_use;

typedef struct {
  xrt_thunk **thunks;
  size_t count;
  uint32_t index; /* Among the program's sequences. */
} xrt_sequence;

typedef enum {
  /* Enqueues through a library or the driver, on run->stream, and not only through xrt_run_launch, copy and
   * fill. Graphs capture it, again whenever its addresses change. */
  XRT_THUNK_CAPTURED = 1 << 0,
  /* Keeps its program order among the thunks with this trait: it has effects that its slices do not show. */
  XRT_THUNK_ORDERED = 1 << 1,
  /* Uses xrt_run_workspace. */
  XRT_THUNK_WORKSPACE = 1 << 2,
  /* Passes values that change with each request, so its graph nodes are refreshed before every launch. */
  XRT_THUNK_PER_LAUNCH = 1 << 3,
  /* Only groups thunks or orders streams. Graphs take its children as if they stood in its place. */
  XRT_THUNK_TRANSPARENT = 1 << 4,
  /* Decides which children run: a conditional node in a graph, and otherwise the host. */
  XRT_THUNK_CONTROL = 1 << 5,
  XRT_THUNK_LOOP = 1 << 6,
  /* Gives its stream id a meaning of its own. Other thunks are moved to that stream. */
  XRT_THUNK_OWN_STREAM = 1 << 7,
  /* A control thunk that waits for a predicate when the host drives it. */
  XRT_THUNK_PREDICATED = 1 << 8,
  /* Every rank must launch it from the same capture, though their buffers move at different times. So a
   * context captures it once, or keeps it out of graphs if it uses an input or an output. */
  XRT_THUNK_CAPTURED_ONCE = 1 << 9,
} xrt_thunk_trait;

typedef struct {
  const char *name;
  unsigned traits;
  /* Gets the kind's own message. Required, as is enqueue. */
  xrt_status (*decode)(xrt_decoder *decoder, xrt_bytes bytes, xrt_thunk *thunk);
  /* Both run after the children's. The state is found again with xrt_loaded and xrt_prepared. */
  xrt_status (*load)(xrt_loader *loader, const xrt_thunk *thunk, void **out_state);
  xrt_status (*prepare)(xrt_preparer *preparer, const xrt_thunk *thunk, const void *loaded, void **out_state);
  xrt_status (*enqueue)(xrt_run *run, const xrt_thunk *thunk);
} xrt_thunk_kind;

struct xrt_thunk {
  /* Set by the runtime. Decoding may replace the kind and add traits. */
  const xrt_thunk_kind *kind;
  uint32_t index; /* In program order, before its children. */
  uint32_t lane;  /* The side stream that it moves to; 0 to stay. */
  unsigned traits;
  int64_t id, stream_id;
  const char *annotation;
  xrt_use *uses;
  size_t use_count;
  xrt_sequence *children;
  size_t child_count;
  uint32_t loop_reach; /* How many enclosing loops, counting outwards, hold an iteration that it reads. */

  /* Set by decoding. Each reason completes "it ...", and implies those below it. */
  const void *data;
  const char *detail;
  uint32_t async_lane;      /* The side stream on which it puts its work by itself, or 0. */
  uint64_t trip_count;      /* Of a loop that is not XRT_THUNK_PREDICATED. */
  const char *host_reason;  /* Waits for the device or the application. */
  const char *graph_reason; /* Cannot be in a graph. */
  const char *body_reason;  /* Cannot be in the body of a conditional node. */
};

/* The table in thunks/, by ThunkProto case. NULL for a case that it lacks. */
const xrt_thunk_kind *xrt_thunk_kind_find(uint32_t number);

/* Puts the thunk's number and name before the message, unless a thunk inside it has done so. */
void xrt_thunk_blame(const xrt_thunk *thunk, xrt_error *error) __attribute__((cold));
