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

/* A row in a thunk's table of operands. A kind keeps the slices that it decoded, and those are its keys into
 * the table, so a pass moves an operand without knowing the kind. */
typedef struct {
  xrt_slice slice; /* Where it is. For a slice of a view, the whole buffer in which the view moves. */
  xrt_access access;
  bool is_workspace;   /* What the thunk leaves there means nothing. */
  bool is_overwritten; /* The thunk writes all of it, and reads none of it. */
  bool is_overread;    /* Idle threads may read past its end, and ignore what they find. */
  uint32_t alignment;  /* What the thunk may assume of its address. */
  uint64_t traffic;    /* How many of its bytes the thunk reads or writes. */
  xrt_slice decoded;
} xrt_use;

/* The passes leave a thunk with more operands as it is, since they compare each pair. */
enum { XRT_MAX_ANALYZED_USES = 256 };

/* How a view's offset follows the iterations of a loop. */
typedef struct xrt_view_motion {
  uint32_t reach; /* 1 for the innermost loop around the thunk that places the view, 2 for the next. */
  uint64_t (*offset_at)(const struct xrt_view_motion *motion, uint64_t iteration);
} xrt_view_motion;

typedef enum {
  XRT_NO_COPY,
  XRT_COPY_BESIDE_THUNK,
  XRT_COPY_IN_STEP /* By the kernel that runs between the iterations of the loop whose body holds the thunk.
                    */
} xrt_copy_time;

/* A loop's step makes at most this many fetches, and as many stores. Its fetches wait for its stores only if
 * together they move no more than these bytes. */
enum { XRT_MAX_STEP_COPIES = 16, XRT_ORDERED_STEP_BYTES = 64 << 10 };

/* A graph's addresses are fixed, so in a loop on the device a thunk works on a copy of a moving slice. */
typedef struct {
  xrt_slice whole, view; /* As decoded. */
  xrt_copy_time fetch, store;
} xrt_staged_slice;

/* An integer that a counted loop keeps for its body, whoever drives the loop. In each iteration, one of the
 * loop's operands holds it as it is before the body adds `step`, and another as it is afterwards. */
enum { XRT_INDUCTION_BEFORE = 1, XRT_INDUCTION_AFTER = 2 };

typedef struct {
  uint64_t first, step;
  uint32_t size; /* 4 or 8 bytes. */
  bool is_read_before, is_read_after;
} xrt_induction;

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
  /* Its results depend on its operands alone, and it has no other effect. It writes every byte of each
   * XRT_WRITE operand, and reads none unless that is also declared with XRT_READ. */
  XRT_THUNK_PURE = 1 << 10,
  /* Runs code that may leave its results partly unwritten. Results that overlap no other operand are cleared
   * before it. */
  XRT_THUNK_PARTIAL = 1 << 11,
  /* Only copies its first operand to its second, which has the same size. */
  XRT_THUNK_COPY = 1 << 12,
  /* Only places views for its children. With no children, it copies its first operand to its second. */
  XRT_THUNK_SLICING = 1 << 13,
  /* A compiled kernel, whose operands are its arguments in order. Its HLO instruction says what it does. */
  XRT_THUNK_KERNEL = 1 << 14,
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
  /* Its id: its number in the program as read. The passes keep it, so the copies of a thunk in an unrolled
   * loop have one id, and share their loaded and prepared state as the loop's iterations do. */
  uint32_t index;
  uint32_t position;     /* Its place in the order of its own program, before its children. */
  uint32_t stream_index; /* The side stream that it moves to; 0 to stay. */
  unsigned traits;
  int64_t id, stream_id;
  const char *annotation;
  struct xrt_source_instruction *instruction; /* The one that the annotation names, or NULL. */
  xrt_use *uses;
  size_t use_count;
  xrt_sequence *children;
  size_t child_count;
  uint32_t loop_reach; /* How many enclosing loops, counting outwards, hold an iteration that it reads. */

  /* Set by decoding. Each reason completes "it ...", and implies those below it. */
  const void *data;
  const char *detail;
  uint32_t async_stream_index; /* The side stream on which it puts its work by itself, or 0. */
  uint64_t trip_count;         /* Of a loop that is not XRT_THUNK_PREDICATED. */
  const char *host_reason;     /* Waits for the device or the application. */
  const char *graph_reason;    /* Cannot be in a graph. */
  const char *body_reason;     /* Cannot be in the body of a conditional node. */
  xrt_staged_slice *stagings;  /* Of an XRT_THUNK_SLICING thunk with children, one for each view. */
  size_t staging_count;

  /* Set by the passes, in a rewritten program. */
  const xrt_thunk *original;
  const xrt_thunk_kind *decoded_kind; /* Its `kind` wraps this one. */
  uint64_t iteration;                 /* Of the innermost loop around it, if that is unrolled. */
  int64_t predecessor;                /* The id of the thunk that XLA put just before it, or -1. */
  xrt_induction *induction;           /* Of a counted loop, or NULL. */
  bool is_unrolled;
  bool is_pinned;           /* Its operands must stay where they are. */
  bool is_repeat;           /* An earlier thunk has the same id. */
  bool is_removed;          /* It is about to be dropped from its sequence. */
  bool has_new_predecessor; /* So it must not start before that one has ended. */
};

static inline bool xrt_slices_overlap(xrt_slice a, xrt_slice b) {
  return a.allocation == b.allocation &&
         XRT_MAX(a.offset, b.offset) < XRT_MIN(a.offset + a.size, b.offset + b.size);
}

static inline bool xrt_slice_contains(xrt_slice whole, xrt_slice part) {
  return whole.allocation == part.allocation && whole.offset <= part.offset &&
         part.offset + part.size <= whole.offset + whole.size;
}

static inline bool xrt_slices_equal(xrt_slice a, xrt_slice b) {
  return a.allocation == b.allocation && a.offset == b.offset && a.size == b.size;
}

static inline bool xrt_thunk_is_counted_loop(const xrt_thunk *thunk) {
  return (thunk->traits & (XRT_THUNK_LOOP | XRT_THUNK_PREDICATED)) == XRT_THUNK_LOOP;
}

/* What the thunk's stagings copy each time that it runs. */
uint64_t xrt_thunk_staged_bytes(const xrt_thunk *thunk);

/* Where the passes have put a slice that the thunk decoded. */
xrt_slice xrt_thunk_locate(const xrt_thunk *thunk, xrt_slice decoded);

/* Whether one of the thunk's other operands overlaps this one and has this access. */
bool xrt_thunk_has_overlap(const xrt_thunk *thunk, const xrt_use *use, xrt_access access);
/* Sets is_overwritten in the operands of a pure thunk. */
void xrt_thunk_find_overwrites(xrt_thunk *thunk);

/* The table in thunks/, by ThunkProto case. NULL for a case that it lacks. */
const xrt_thunk_kind *xrt_thunk_kind_find(uint32_t number);

/* Puts the thunk's number and name before the message, unless a thunk inside it has done so. */
void xrt_thunk_blame(const xrt_thunk *thunk, xrt_error *error) __attribute__((cold));
