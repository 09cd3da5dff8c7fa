/* Copies the program for the later passes. On the way it unrolls counted loops, so that each moving slice
 * becomes an address, and drops the thunks that only group others or order streams. */
#include "runtime/passes/rewriter.h"
#include "runtime/thunk/added.h"

enum { CONDITION, BODY };

/* The deepest models have fewer layers than this. Longer loops are unrolled only to save large copies. */
enum { MAX_TRIPS = 128, MAX_TRIPS_WITH_LARGE_SLICES = 1024, LARGE_SLICE_BYTES = 1 << 20 };
/* In thunks, where every eight operands count as one more: for a loop, and added to the whole program. */
enum { MAX_LOOP_SIZE = 16384, MAX_GROWTH = 32768, USES_PER_THUNK = 8 };

typedef struct {
  bool unrolls, is_open;
  uint64_t iteration;
} loop_state;

typedef struct {
  xrt_rewriter *rewriter;
  loop_state *loops; /* By id. */
  const loop_state *innermost;
  uint64_t growth;
  int64_t previous; /* The id of the thunk that was copied last, or -1 at a loop's or a branch's edge. */
  size_t loop_count;
} unroller;

typedef struct {
  uint64_t size, staging_bytes;
  bool has_moving_slice;
  bool needs_loops; /* It would not work, or gain nothing, if the loops around it were gone. */
} survey;

static survey survey_thunk(unroller *u, const xrt_thunk *thunk) {
  survey own = {1 + thunk->use_count / USES_PER_THUNK, xrt_thunk_staged_bytes(thunk), thunk->loop_reach > 0,
                thunk->graph_reason || thunk->loop_reach > 1};
  bool is_counted = xrt_thunk_is_counted_loop(thunk);
  for (size_t i = is_counted ? BODY : 0; i < thunk->child_count; i++) {
    for (size_t j = 0; j < thunk->children[i].count; j++) {
      survey child = survey_thunk(u, thunk->children[i].thunks[j]);
      own.size += child.size;
      own.staging_bytes = XRT_MAX(own.staging_bytes, child.staging_bytes);
      own.has_moving_slice |= child.has_moving_slice;
      own.needs_loops |= child.needs_loops;
    }
  }
  if (!(thunk->traits & (XRT_THUNK_CONTROL | XRT_THUNK_TRANSPARENT | XRT_THUNK_SLICING))) {
    own.needs_loops |= own.has_moving_slice;
  }
  uint64_t trips = thunk->trip_count;
  uint64_t most_trips = own.staging_bytes >= LARGE_SLICE_BYTES ? MAX_TRIPS_WITH_LARGE_SLICES : MAX_TRIPS;
  if (!is_counted || own.needs_loops || trips > most_trips) return own;
  uint64_t size = trips * own.size, growth = size - XRT_MIN(size, own.size);
  if (growth && (size > MAX_LOOP_SIZE || u->growth + growth > MAX_GROWTH)) return own;
  u->growth += growth;
  u->loops[thunk->index].unrolls = true;
  return (survey){size};
}

static bool is_fixed(const unroller *u, const xrt_allocation *view) {
  return view->loop && u->loops[view->loop->index].is_open;
}

/* A view that still moves stands for its whole buffer, which is what its thunk will ask the address of. */
static xrt_use resolve(const unroller *u, xrt_use use) {
  const xrt_program *source = u->rewriter->source;
  const xrt_allocation *view = &source->allocations[use.decoded.allocation];
  for (; view->kind == XRT_ALLOCATION_VIEW && !is_fixed(u, view);
       view = &source->allocations[view->whole.allocation]) {
    use.decoded = view->whole;
    use.alignment = xrt_program_alignment_of(source, view->whole);
  }
  use.slice = use.decoded;
  for (; view->kind == XRT_ALLOCATION_VIEW; view = &source->allocations[view->whole.allocation]) {
    uint64_t iteration = u->loops[view->loop->index].iteration;
    use.slice.offset += view->whole.offset + view->motion->offset_at(view->motion, iteration);
    use.slice.allocation = view->whole.allocation;
  }
  return use;
}

/* Collectives fix their addresses in a capture, and what the host or a handler does is not all declared. */
static bool is_pinned(const xrt_thunk *thunk) {
  return thunk->graph_reason || thunk->traits & (XRT_THUNK_ORDERED | XRT_THUNK_CAPTURED_ONCE);
}

typedef struct {
  const unroller *unroller;
  xrt_thunk *clone;
} gathering;

static bool count_use(void *state, xrt_thunk *thunk, xrt_use *use) {
  ++*(size_t *)state;
  return true;
}

static bool gather_use(void *state, xrt_thunk *thunk, xrt_use *use) {
  const gathering *g = state;
  xrt_use *added = &g->clone->uses[g->clone->use_count++];
  *added = resolve(g->unroller, *use);
  added->is_overwritten = false;
  g->clone->is_pinned |= is_pinned(thunk);
  return true;
}

static xrt_status add_clone(unroller *u, xrt_thunk *clone, const xrt_thunk *original, xrt_sequence *into) {
  XRT_TRY(xrt_rewriter_append(u->rewriter, into, clone));
  clone->original = original;
  clone->index = original->index;
  clone->annotation = original->annotation;
  clone->stream_index = clone->async_stream_index = 0;
  clone->is_unrolled = u->innermost->is_open;
  clone->iteration = clone->is_unrolled ? u->innermost->iteration : 0;
  clone->is_pinned |= is_pinned(original) || xrt_copies_an_alias(u->rewriter->program, clone) ||
                      clone->use_count > XRT_MAX_ANALYZED_USES;
  clone->predecessor = u->previous;
  u->previous = original->index;
  xrt_thunk_find_overwrites(clone);
  return XRT_OK;
}

static xrt_status copy_leaf(unroller *u, xrt_thunk *thunk, xrt_sequence *into) {
  xrt_arena *arena = &u->rewriter->program->arena;
  size_t count = 0;
  xrt_visit_uses(thunk, count_use, &count);
  xrt_thunk *clone = XRT_NEW(arena, xrt_thunk, 1);
  xrt_use *uses = XRT_NEW(arena, xrt_use, count);
  if (!clone || !uses) return xrt_fail_memory(u->rewriter->error);
  *clone = *thunk;
  clone->uses = uses;
  clone->use_count = clone->child_count = 0;
  xrt_visit_uses(thunk, gather_use, &(gathering){u, clone});
  if (thunk->child_count || thunk->traits & XRT_THUNK_SLICING) clone->traits &= ~(unsigned)XRT_THUNK_PURE;
  return add_clone(u, clone, thunk, into);
}

static xrt_status copy_sequence(unroller *u, const xrt_sequence *sequence, xrt_sequence *into);

static xrt_status copy_control(unroller *u, const xrt_thunk *thunk, xrt_sequence *into) {
  xrt_thunk *clone = xrt_rewriter_clone(u->rewriter, thunk);
  xrt_sequence *children = XRT_NEW(&u->rewriter->program->arena, xrt_sequence, thunk->child_count);
  if (!clone || !children) return xrt_fail_memory(u->rewriter->error);
  for (size_t i = 0; i < clone->use_count; i++) clone->uses[i] = resolve(u, clone->uses[i]);
  clone->children = children;
  XRT_TRY(add_clone(u, clone, thunk, into));
  const loop_state *outer = u->innermost;
  if (thunk->traits & XRT_THUNK_LOOP) u->innermost = &u->loops[thunk->index];
  for (size_t i = xrt_thunk_is_counted_loop(thunk) ? BODY : 0; i < thunk->child_count; i++) {
    XRT_TRY(copy_sequence(u, &thunk->children[i], &children[i]));
    u->previous = -1;
  }
  u->innermost = outer;
  return XRT_OK;
}

static xrt_status copy_iterations(unroller *u, const xrt_thunk *thunk, xrt_sequence *into) {
  const loop_state *outer = u->innermost;
  loop_state *loop = &u->loops[thunk->index];
  u->innermost = loop;
  loop->is_open = true;
  for (loop->iteration = 0; loop->iteration < thunk->trip_count; loop->iteration++) {
    u->previous = -1;
    XRT_TRY(copy_sequence(u, &thunk->children[BODY], into));
  }
  u->previous = -1;
  loop->is_open = false;
  u->innermost = outer;
  u->loop_count += !u->rewriter->notes[thunk->index];
  u->rewriter->notes[thunk->index] = "unrolled";
  return XRT_OK;
}

static xrt_status copy_thunk(unroller *u, xrt_thunk *thunk, xrt_sequence *into) {
  if (u->loops[thunk->index].unrolls) return copy_iterations(u, thunk, into);
  if (thunk->traits & XRT_THUNK_CONTROL) return copy_control(u, thunk, into);
  bool has_fixed_slices = thunk->traits & XRT_THUNK_SLICING && (!thunk->loop_reach || u->innermost->is_open);
  if (!has_fixed_slices && !(thunk->traits & XRT_THUNK_TRANSPARENT)) return copy_leaf(u, thunk, into);
  for (size_t i = 0; i < thunk->child_count; i++) XRT_TRY(copy_sequence(u, &thunk->children[i], into));
  if (!has_fixed_slices || thunk->child_count || thunk->use_count != 2) return XRT_OK;
  xrt_slice from = resolve(u, thunk->uses[0]).slice, to = resolve(u, thunk->uses[1]).slice;
  return add_clone(u, xrt_thunk_make_copy(u->rewriter->program, from, to), thunk, into);
}

static xrt_status copy_sequence(unroller *u, const xrt_sequence *sequence, xrt_sequence *into) {
  for (size_t i = 0; i < sequence->count; i++) XRT_TRY(copy_thunk(u, sequence->thunks[i], into));
  return XRT_OK;
}

xrt_status xrt_unroll(xrt_rewriter *rewriter) {
  const xrt_sequence *root = &rewriter->source->root;
  static const loop_state none;
  unroller u = {rewriter, XRT_NEW(&rewriter->program->arena, loop_state, rewriter->source->thunk_count),
                &none, .previous = -1};
  if (!u.loops) return xrt_fail_memory(rewriter->error);
  for (size_t i = 0; i < root->count; i++) survey_thunk(&u, root->thunks[i]);
  XRT_TRY(copy_sequence(&u, root, &rewriter->program->root));
  if (u.loop_count) xrt_rewriter_report(rewriter, "%zu loop%s", u.loop_count, u.loop_count == 1 ? "" : "s");
  return XRT_OK;
}
