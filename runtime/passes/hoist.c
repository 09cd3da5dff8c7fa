/* Moves work that depends only on weights and constants to a prologue, which runs once, at load.
 *
 * A walk in program order tracks which bytes hold such a value. Each reader is pointed at the value itself,
 * and the thunks that made it for them are then dead. A value that is larger than the weights that it comes
 * from is not kept, so its thunk stays; nor are values that together outgrow their weights. */
#include <stdlib.h>

#include "runtime/passes/liveness.h"
#include "runtime/passes/values.h"

/* Room for padding. */
#define MAX_GROWTH 1.125

/* Bytes of an allocation that hold a value. */
typedef struct {
  uint64_t offset;
  xrt_slice value;
} piece;

typedef struct {
  piece *pieces; /* Disjoint, by rising offset. */
  size_t count, capacity;
} contents;

typedef struct {
  xrt_thunk *thunk;
  xrt_use *use;
  xrt_slice before;
} redirection;

typedef struct {
  xrt_rewriter *rewriter;
  xrt_load_values values;
  xrt_liveness work;  /* Only for its budget. */
  contents *contents; /* By allocation of the source. */
  redirection *redirections;
  size_t redirection_count;
} hoister;

/* The first piece that ends after the offset. */
static size_t find_piece(const contents *known, uint64_t offset) {
  size_t low = 0;
  for (size_t high = known->count; low < high;) {
    size_t middle = (low + high) / 2;
    if (known->pieces[middle].offset + known->pieces[middle].value.size <= offset) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

static piece clip(piece whole, uint64_t begin, uint64_t end) {
  begin = XRT_MAX(begin, whole.offset);
  end = XRT_MIN(end, whole.offset + whole.value.size);
  return (piece){begin, {whole.value.offset + begin - whole.offset, end - begin, whole.value.allocation}};
}

/* Notes what a slice holds from now on. An absent value means something that a request computes. */
static bool store(hoister *h, xrt_slice slice, xrt_slice value) {
  contents *known = &h->contents[slice.allocation];
  if (!slice.size || (!known->count && !value.size)) return true;
  uint64_t end = slice.offset + slice.size;
  size_t first = find_piece(known, slice.offset), after = first, count = 0;
  while (after < known->count && known->pieces[after].offset < end) after++;
  if (!xrt_liveness_charge(&h->work, 1 + known->count - first)) {
    known->count = 0;
    return true;
  }
  piece added[3];
  if (first < after && known->pieces[first].offset < slice.offset)
    added[count++] = clip(known->pieces[first], 0, slice.offset);
  if (value.size) added[count++] = (piece){slice.offset, value};
  if (first < after && known->pieces[after - 1].offset + known->pieces[after - 1].value.size > end) {
    added[count++] = clip(known->pieces[after - 1], end, UINT64_MAX);
  }
  size_t total = known->count - (after - first) + count;
  while (known->capacity < total) {
    if (!XRT_APPEND(&h->values.arena, known->pieces, known->capacity)) return false;
  }
  memmove(known->pieces + first + count, known->pieces + after, (known->count - after) * sizeof(piece));
  memcpy(known->pieces + first, added, count * sizeof(piece));
  known->count = total;
  return true;
}

static bool forget_write(void *state, xrt_thunk *thunk, xrt_use *use) {
  return use->access == XRT_READ || store(state, use->slice, (xrt_slice){0});
}

/* Gives the value that an operand holds, at an address that suits it; or an absent slice. */
static xrt_status look_up(hoister *h, const xrt_thunk *thunk, const xrt_use *use, xrt_slice *out_value) {
  const xrt_program *program = h->rewriter->program;
  const xrt_allocation *allocation = &program->allocations[use->slice.allocation];
  bool is_constant = allocation->kind == XRT_ALLOCATION_CONSTANT && !allocation->is_written;
  *out_value = is_constant && allocation->memory == XRT_MEMORY_DEVICE ? use->slice : (xrt_slice){0};
  if (is_constant) return XRT_OK;
  const contents *known = &h->contents[use->slice.allocation];
  uint64_t reached = use->slice.offset, end = reached + use->slice.size;
  size_t first = find_piece(known, reached), count = 0;
  for (; first + count < known->count && reached < end && known->pieces[first + count].offset <= reached;
       count++) {
    reached = known->pieces[first + count].offset + known->pieces[first + count].value.size;
  }
  if (!xrt_liveness_charge(&h->work, count) || reached < end || !count) return XRT_OK;
  *out_value = clip(known->pieces[first], use->slice.offset, end).value;
  if (count > 1 || xrt_program_alignment_of(program, *out_value) < use->alignment) {
    /* Each piece may become a thunk. */
    xrt_liveness_charge(&h->work, 1024 * count);
    xrt_slice *pieces = XRT_NEW(&h->values.arena, xrt_slice, count);
    if (!pieces) return xrt_fail_memory(h->rewriter->error);
    for (size_t i = 0; i < count; i++)
      pieces[i] = clip(known->pieces[first + i], use->slice.offset, end).value;
    XRT_TRY(xrt_load_values_join(&h->values, thunk, pieces, count, out_value));
  }
  out_value->type = use->slice.type;
  return XRT_OK;
}

/* Whether each operand that overlaps this one is the same bytes, so that they can move as one. */
static bool overlaps_exactly(const xrt_thunk *thunk, const xrt_use *use) {
  for (const xrt_use *other = thunk->uses; other < thunk->uses + thunk->use_count; other++) {
    if (!xrt_slices_overlap(other->slice, use->slice)) continue;
    if (!xrt_slices_equal(other->slice, use->slice) || other->alignment != use->alignment) return false;
  }
  return true;
}

static bool is_computed(const hoister *h, xrt_slice value) {
  return value.allocation >= h->rewriter->source->allocation_count;
}

static bool is_worth_keeping(const hoister *h, xrt_slice value) {
  double size = (double)h->rewriter->program->allocations[value.allocation].size;
  return !is_computed(h, value) || h->rewriter->rewriting == XRT_REWRITE_HOIST_ALL ||
         size <= XRT_SMALL_VALUE_BYTES ||
         size <= MAX_GROWTH * h->values.values[value.allocation].source_bytes;
}

static xrt_status redirect(hoister *h, xrt_thunk *thunk, xrt_use *use, xrt_slice value) {
  if (!value.size || xrt_slices_equal(value, use->slice) || !is_worth_keeping(h, value)) return XRT_OK;
  redirection *added = XRT_APPEND(&h->values.arena, h->redirections, h->redirection_count);
  if (!added) return xrt_fail_memory(h->rewriter->error);
  *added = (redirection){thunk, use, use->slice};
  use->slice = value;
  return XRT_OK;
}

static xrt_status visit_leaf(hoister *h, xrt_thunk *thunk) {
  const xrt_program *program = h->rewriter->program;
  xrt_slice values[XRT_MAX_ANALYZED_USES];
  bool can_move[XRT_MAX_ANALYZED_USES], is_known = thunk->traits & XRT_THUNK_PURE;
  for (size_t i = 0; i < thunk->use_count; i++) {
    const xrt_use *use = &thunk->uses[i];
    bool is_exact = overlaps_exactly(thunk, use);
    values[i] = (xrt_slice){0};
    if (use->access == XRT_READ && is_exact) XRT_TRY(look_up(h, thunk, use, &values[i]));
    can_move[i] = values[i].size && !xrt_thunk_has_overlap(thunk, use, XRT_WRITE);
    is_known &= is_exact && use->slice.size && (use->access == XRT_WRITE || values[i].size) &&
                program->allocations[use->slice.allocation].memory == XRT_MEMORY_DEVICE;
  }
  if (is_known && thunk->traits & XRT_THUNK_COPY) {
    values[1] = values[0];
  } else if (is_known) {
    XRT_TRY(xrt_load_values_compute(&h->values, thunk, values));
  }
  for (size_t i = 0; i < thunk->use_count; i++) {
    xrt_use *use = &thunk->uses[i];
    if (can_move[i]) XRT_TRY(redirect(h, thunk, use, values[i]));
    if (use->access == XRT_WRITE && !store(h, use->slice, use->is_workspace ? (xrt_slice){0} : values[i])) {
      return xrt_fail_memory(h->rewriter->error);
    }
  }
  return XRT_OK;
}

/* What a loop or a branch writes is unknown on entry to each of its sequences, and after it. */
static xrt_status visit_sequence(hoister *h, const xrt_sequence *sequence) {
  for (size_t i = 0; i < sequence->count; i++) {
    xrt_thunk *thunk = sequence->thunks[i];
    if (!thunk->is_pinned && !(thunk->traits & XRT_THUNK_CONTROL)) {
      XRT_TRY(visit_leaf(h, thunk));
      continue;
    }
    bool has_memory = xrt_visit_uses(thunk, forget_write, h);
    for (size_t j = 0; j < thunk->child_count && has_memory; j++) {
      XRT_TRY(visit_sequence(h, &thunk->children[j]));
      has_memory = xrt_visit_sequence_uses(&thunk->children[j], forget_write, h);
    }
    if (!has_memory) return xrt_fail_memory(h->rewriter->error);
  }
  return XRT_OK;
}

static void mark_kept(const hoister *h, bool *is_kept) {
  memset(is_kept, 0, h->values.value_count);
  for (const redirection *each = h->redirections; each < h->redirections + h->redirection_count; each++) {
    if (!each->thunk->is_removed) is_kept[each->use->slice.allocation] = true;
  }
}

static void unmark(const xrt_sequence *sequence) {
  for (size_t i = 0; i < sequence->count; i++) {
    xrt_thunk *thunk = sequence->thunks[i];
    thunk->is_removed = false;
    for (size_t j = 0; j < thunk->child_count; j++) unmark(&thunk->children[j]);
  }
}

/* Points readers back where the kept values of a group would outgrow its weights. */
static xrt_status limit_growth(hoister *h, const bool *is_kept) {
  xrt_program *program = h->rewriter->program;
  double *room = XRT_NEW(&h->values.arena, double, h->values.value_count);
  if (!room) return xrt_fail_memory(h->rewriter->error);
  for (uint32_t i = 0; i < h->values.value_count; i++) {
    double size = (double)program->allocations[i].size;
    bool is_source = !is_computed(h, (xrt_slice){.allocation = i});
    if (size <= XRT_SMALL_VALUE_BYTES || !(is_source || is_kept[i])) continue;
    room[xrt_load_values_group_of(&h->values, i)] += is_source ? MAX_GROWTH * size : -size;
  }
  bool has_undone = false;
  for (const redirection *each = h->redirections; each < h->redirections + h->redirection_count; each++) {
    uint32_t group = xrt_load_values_group_of(&h->values, each->use->slice.allocation);
    if (!is_computed(h, each->use->slice) || !group || room[group] >= 0) continue;
    each->use->slice = each->before;
    has_undone = true;
  }
  if (!has_undone) return XRT_OK;
  unmark(&program->root);
  xrt_mark_dead(program);
  return XRT_OK;
}

static xrt_status hoist(hoister *h) {
  xrt_rewriter *rewriter = h->rewriter;
  XRT_TRY(xrt_load_values_open(&h->values, rewriter));
  h->contents = XRT_NEW(&h->values.arena, contents, rewriter->source->allocation_count);
  if (!h->contents) return xrt_fail_memory(rewriter->error);
  XRT_TRY(visit_sequence(h, &rewriter->program->root));
  if (!h->redirection_count) return XRT_OK;
  bool *is_kept = XRT_NEW(&h->values.arena, bool, h->values.value_count);
  if (!is_kept) return xrt_fail_memory(rewriter->error);
  xrt_mark_dead(rewriter->program);
  mark_kept(h, is_kept);
  if (rewriter->rewriting != XRT_REWRITE_HOIST_ALL) XRT_TRY(limit_growth(h, is_kept));
  mark_kept(h, is_kept);
  size_t count = xrt_rewriter_sweep(rewriter, "runs once, at load");
  if (!count) {
    for (size_t i = 0; i < h->redirection_count; i++)
      h->redirections[i].use->slice = h->redirections[i].before;
    return XRT_OK;
  }
  XRT_TRY(xrt_load_values_make_prologue(&h->values, is_kept));
  size_t kept = rewriter->program->hoisted_count;
  xrt_rewriter_report(rewriter, "%zu thunk%s, for %zu value%s kept", count, count == 1 ? "" : "s", kept,
                      kept == 1 ? "" : "s");
  return XRT_OK;
}

xrt_status xrt_hoist(xrt_rewriter *rewriter) {
  if (rewriter->rewriting == XRT_REWRITE_NO_HOISTING) return XRT_OK;
  hoister h = {rewriter, .work = xrt_liveness_of(rewriter->program)};
  xrt_status status = hoist(&h);
  xrt_arena_free(&h.values.arena);
  return status;
}
