/* Zeroes what a program could read or return without having written it, since those bytes would be left from
 * another request. They are the buffers that it allocates with no value, the results of foreign code, and any
 * part of an output that no thunk writes. Nothing is cleared that is sure to be overwritten first. */
#include "runtime/passes/empty_buffers.h"
#include "runtime/passes/liveness.h"
#include "runtime/passes/passes.h"
#include "runtime/thunk/added.h"

typedef struct {
  xrt_program *program;
  xrt_error *error;
  xrt_liveness liveness;
  xrt_empty_buffers empties;
  size_t placed_count; /* Of the empty buffers. */
} clearing;

/* A sequence with the fills that have been added so far. It has no thunks until it gets the first. */
typedef struct {
  xrt_sequence sequence;
  size_t taken; /* How many of the old thunks it holds. */
} rebuilt;

static xrt_status append(clearing *c, xrt_sequence *sequence, xrt_thunk *thunk) {
  xrt_thunk **added = XRT_APPEND(&c->program->arena, sequence->thunks, sequence->count);
  if (!added) return xrt_fail_memory(c->error);
  *added = thunk;
  return XRT_OK;
}

static xrt_status take_until(clearing *c, rebuilt *into, const xrt_sequence *old, size_t end) {
  for (; into->taken < end; into->taken++) XRT_TRY(append(c, &into->sequence, old->thunks[into->taken]));
  return XRT_OK;
}

static xrt_status add_fill(clearing *c, rebuilt *into, xrt_cursor at, xrt_slice slice, xrt_thunk **out_fill) {
  *out_fill = xrt_thunk_make_clear(c->program, slice);
  if (!*out_fill) return xrt_fail_memory(c->error);
  XRT_TRY(xrt_program_add_thunk(c->program, *out_fill, c->error));
  XRT_TRY(take_until(c, into, at.sequence, at.next));
  return append(c, &into->sequence, *out_fill);
}

static xrt_status clear_if_live(clearing *c, rebuilt *into, xrt_cursor at, xrt_slice slice) {
  xrt_thunk *fill;
  bool is_live = xrt_liveness_is_live(&c->liveness, at, xrt_byte_set_of(slice));
  return is_live && slice.size ? add_fill(c, into, at, slice, &fill) : XRT_OK;
}

static xrt_status finish(clearing *c, rebuilt *into, xrt_sequence *sequence) {
  if (!into->sequence.count) return XRT_OK;
  XRT_TRY(take_until(c, into, sequence, sequence->count));
  *sequence = into->sequence;
  return XRT_OK;
}

static xrt_status clear_results(clearing *c, rebuilt *into, xrt_cursor at) {
  const xrt_thunk *thunk = at.sequence->thunks[at.next];
  for (const xrt_use *use = thunk->uses; use < thunk->uses + thunk->use_count; use++) {
    if (use->access != XRT_WRITE || use->is_workspace || xrt_thunk_has_overlap(thunk, use, XRT_READ))
      continue;
    if (!xrt_liveness_is_live(&c->liveness, xrt_cursor_after(at), xrt_byte_set_of(use->slice))) continue;
    xrt_thunk *fill;
    XRT_TRY(add_fill(c, into, at, use->decoded, &fill));
    fill->uses->slice = use->slice;
    fill->annotation = thunk->annotation;
    fill->stream_index = thunk->stream_index;
  }
  return XRT_OK;
}

static bool touches(const xrt_thunk *thunk, xrt_slice slice) {
  for (size_t i = 0; i < thunk->use_count; i++) {
    if (xrt_slices_overlap(thunk->uses[i].slice, slice)) return true;
  }
  return thunk->child_count > 0;
}

/* Clears the empty buffers that begin before `step`. The thunks from `unnamed` to the cursor have no place in
 * the schedule, so a buffer that one of them touches could begin on either side of it. */
static xrt_status clear_empties(clearing *c, rebuilt *into, xrt_cursor at, xrt_empty_buffer_list *list,
                                size_t step, size_t unnamed) {
  for (; list->count && list->buffers->step < step; list->buffers++, list->count--) {
    size_t i = unnamed;
    while (i < at.next && xrt_liveness_spend(&c->liveness, at.sequence->thunks[i]) &&
           !touches(at.sequence->thunks[i], list->buffers->slice)) {
      i++;
    }
    if (i < at.next) continue;
    XRT_TRY(clear_if_live(c, into, at, list->buffers->slice));
    c->placed_count++;
  }
  return XRT_OK;
}

/* XLA lists a loop's body before its condition. */
static const xrt_source_computation *computation_of(const clearing *c, const xrt_thunk *parent,
                                                    size_t child) {
  if (!parent->instruction || !(parent->traits & XRT_THUNK_CONTROL)) return NULL;
  return xrt_source_callee(&c->program->source, parent->instruction->bytes,
                           parent->traits & XRT_THUNK_LOOP ? !child : child);
}

static xrt_status clear_sequence(clearing *c, xrt_sequence *sequence, const xrt_cursor *outer,
                                 const xrt_source_computation *computation) {
  xrt_empty_buffer_list none = {0}, *list = &none;
  if (computation && c->empties.lists)
    list = &c->empties.lists[computation - c->program->source.computations];
  rebuilt into = {0};
  xrt_cursor at = {sequence, 0, outer};
  size_t unnamed = 0, step;
  for (; at.next < sequence->count; at.next++) {
    xrt_thunk *thunk = sequence->thunks[at.next];
    if (xrt_empty_buffers_step_of(list, thunk->instruction, &step)) {
      XRT_TRY(clear_empties(c, &into, at, list, step, unnamed));
      unnamed = at.next + 1;
    }
    if (thunk->traits & XRT_THUNK_PARTIAL) XRT_TRY(clear_results(c, &into, at));
    for (size_t i = 0; i < thunk->child_count; i++) {
      XRT_TRY(clear_sequence(c, &thunk->children[i], &at, computation_of(c, thunk, i)));
    }
  }
  XRT_TRY(clear_empties(c, &into, at, list, SIZE_MAX, unnamed));
  return finish(c, &into, sequence);
}

/* By output: the bytes that no thunk writes. */
static xrt_byte_set *find_unwritten(const xrt_program *program, xrt_arena *arena) {
  size_t first = program->info.input_count;
  xrt_byte_set *sets = XRT_NEW(arena, xrt_byte_set, program->info.output_count);
  if (!sets) return NULL;
  for (size_t i = first; i < program->tensor_count; i++) {
    sets[i - first] =
        xrt_byte_set_of((xrt_slice){0, program->tensors[i].size, program->tensor_allocations[i]});
  }
  for (size_t i = 0; i < program->thunk_count; i++) {
    const xrt_thunk *thunk = program->thunks[i];
    for (const xrt_use *use = thunk->uses; use < thunk->uses + thunk->use_count; use++) {
      const xrt_allocation *allocation = &program->allocations[use->slice.allocation];
      if (use->access != XRT_WRITE || allocation->kind != XRT_ALLOCATION_OUTPUT) continue;
      xrt_byte_set_remove(&sets[allocation->tensor - first], use->slice);
    }
  }
  return sets;
}

/* If some empty buffer has no known place, as in files from JAX 0.9, any memory may hold it. */
static xrt_status clear_at_start(clearing *c, xrt_arena *scratch) {
  xrt_program *program = c->program;
  const xrt_byte_set *unwritten = find_unwritten(program, scratch);
  if (!unwritten) return xrt_fail_memory(c->error);
  rebuilt into = {0};
  for (uint32_t i = 0; i < program->allocation_count; i++) {
    const xrt_allocation *allocation = &program->allocations[i];
    bool is_output = allocation->kind == XRT_ALLOCATION_OUTPUT;
    /* An output with an alias starts as its input, and may be the same memory. */
    if (is_output ? program->tensors[allocation->tensor].alias >= 0
                  : allocation->kind != XRT_ALLOCATION_TEMPORARY)
      continue;
    bool has_gap = is_output && unwritten[allocation->tensor - program->info.input_count].count;
    if (!has_gap && c->placed_count == c->empties.count) continue;
    XRT_TRY(clear_if_live(c, &into, (xrt_cursor){&program->root}, (xrt_slice){0, allocation->size, i}));
  }
  return finish(c, &into, &program->root);
}

xrt_status xrt_clear_unwritten(xrt_program *program, xrt_error *error) {
  /* A thunk that could not be decoded has not declared what it writes. */
  if (program->info.missing) return XRT_OK;
  clearing c = {program, error, xrt_liveness_of(program)};
  xrt_arena scratch = {0};
  xrt_status status = xrt_empty_buffers_find(program, &scratch, &c.empties, error);
  if (status == XRT_OK) status = clear_sequence(&c, &program->root, NULL, program->source.entry);
  if (status == XRT_OK) status = clear_at_start(&c, &scratch);
  xrt_arena_free(&scratch);
  return status;
}
