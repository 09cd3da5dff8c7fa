/* Turns what the passes have made into programs that can be planned and run. */
#include "runtime/passes/rewriter.h"
#include "runtime/thunk/run.h"
#include "runtime/weights/weights.h"

typedef struct {
  xrt_rewriter *rewriter;
  bool *is_seen; /* By id. */
} sealing;

/* While this runs, xrt_address looks slices up in the table of `moved`, unless that is NULL. */
static xrt_status enqueue_with(xrt_run *run, const xrt_thunk *thunk, const xrt_thunk *moved) {
  const xrt_thunk *outer = run->rewritten;
  run->rewritten = moved;
  xrt_status status = thunk->decoded_kind->enqueue(run, thunk);
  run->rewritten = outer;
  return status;
}

static xrt_status enqueue_moved(xrt_run *run, const xrt_thunk *thunk) {
  return enqueue_with(run, thunk, thunk);
}

static xrt_status enqueue_unmoved(xrt_run *run, const xrt_thunk *thunk) {
  return enqueue_with(run, thunk, NULL);
}

/* Such a thunk needs no search for each operand, which takes time in the square of their number. */
static bool is_unmoved(const xrt_thunk *thunk) {
  for (const xrt_use *use = thunk->uses; use < thunk->uses + thunk->use_count; use++) {
    if (!xrt_slices_equal(use->slice, use->decoded)) return false;
  }
  return true;
}

static void note_seen(sealing *s, xrt_thunk *thunk) {
  if (!thunk->original) return;
  thunk->is_repeat = s->is_seen[thunk->index];
  s->is_seen[thunk->index] = true;
}

/* Gives a leaf its children back. Their operands follow its own in its table, and they use that table. */
static xrt_status restore_children(sealing *s, xrt_thunk *thunk, const xrt_thunk *leaf, size_t *next_use) {
  const xrt_thunk *original = thunk->original;
  xrt_arena *arena = &s->rewriter->program->arena;
  thunk->child_count = original->child_count;
  thunk->children = XRT_NEW(arena, xrt_sequence, original->child_count);
  if (!thunk->children) return xrt_fail_memory(s->rewriter->error);
  for (size_t i = 0; i < original->child_count; i++) {
    for (size_t j = 0; j < original->children[i].count; j++) {
      xrt_thunk *child = xrt_rewriter_clone(s->rewriter, original->children[i].thunks[j]);
      XRT_TRY(xrt_rewriter_append(s->rewriter, &thunk->children[i], child));
      child->original = original->children[i].thunks[j];
      child->stream_index = child->async_stream_index = 0;
      child->has_new_predecessor = !j && thunk->has_new_predecessor;
      for (size_t k = 0; k < child->use_count; k++) child->uses[k].slice = leaf->uses[(*next_use)++].slice;
      note_seen(s, child);
      XRT_TRY(restore_children(s, child, leaf, next_use));
    }
  }
  return XRT_OK;
}

static xrt_status seal_sequence(sealing *s, const xrt_sequence *sequence) {
  for (size_t i = 0; i < sequence->count; i++) {
    xrt_thunk *thunk = sequence->thunks[i];
    xrt_thunk_kind *kind = XRT_NEW(&s->rewriter->program->arena, xrt_thunk_kind, 1);
    if (!kind) return xrt_fail_memory(s->rewriter->error);
    *kind = *thunk->kind;
    kind->enqueue = is_unmoved(thunk) ? enqueue_unmoved : enqueue_moved;
    thunk->decoded_kind = thunk->kind;
    thunk->kind = kind;
    thunk->has_new_predecessor = !i || thunk->predecessor != sequence->thunks[i - 1]->index;
    note_seen(s, thunk);
    for (size_t j = 0; j < thunk->child_count; j++) XRT_TRY(seal_sequence(s, &thunk->children[j]));
    if (thunk->traits & XRT_THUNK_CONTROL || !thunk->original || !thunk->original->child_count) continue;
    XRT_TRY(restore_children(s, thunk, thunk, &(size_t){thunk->original->use_count}));
  }
  return XRT_OK;
}

static xrt_status seal_program(xrt_rewriter *rewriter, xrt_program *program, bool **out_is_seen) {
  sealing s = {rewriter, *out_is_seen = XRT_NEW(&rewriter->program->arena, bool, program->thunk_count)};
  if (!s.is_seen) return xrt_fail_memory(rewriter->error);
  XRT_TRY(seal_sequence(&s, &program->root));
  xrt_program_number_thunks(program);
  return XRT_OK;
}

static xrt_status seal_prologue(xrt_rewriter *rewriter) {
  xrt_program *program = rewriter->program, *prologue = program->prologue;
  *prologue = (xrt_program){
      .info = program->info,
      .allocations = program->allocations,
      .allocation_count = program->allocation_count,
      .root = prologue->root,
      .thunks = program->thunks,
      .thunk_count = program->thunk_count,
      .stream_count = 1,
  };
  prologue->info.input_count = prologue->info.output_count = prologue->info.temporary_bytes = 0;
  XRT_TRY(xrt_verify(prologue, true, rewriter->error));
  for (size_t i = 0; i < prologue->root.count; i++) prologue->root.thunks[i]->predecessor = -1;
  bool *is_seen;
  return seal_program(rewriter, prologue, &is_seen);
}

static void count_resident_bytes(xrt_program *program) {
  size_t *total = &program->info.rewritten_weight_bytes;
  *total = 0;
  for (size_t i = 0; i < program->info.weight_count; i++) {
    const xrt_weight *weight = &program->weights[i];
    if (program->allocations[weight->allocation].is_used) *total += weight->sharding->part->size;
  }
  for (size_t i = 0; i < program->hoisted_count; i++) {
    const xrt_allocation *allocation = &program->allocations[program->hoisted[i].allocation];
    if (allocation->is_used) *total += allocation->size;
  }
}

xrt_status xrt_seal(xrt_rewriter *rewriter) {
  xrt_program *program = rewriter->program;
  bool *is_seen;
  XRT_TRY(seal_program(rewriter, program, &is_seen));
  /* Some of a thunk's unrolled copies may be left. */
  for (size_t i = 0; i < program->thunk_count; i++) {
    if (is_seen[i]) rewriter->notes[i] = NULL;
  }
  XRT_TRY(xrt_program_place_allocations(program, rewriter->error));
  count_resident_bytes(program);
  return program->prologue ? seal_prologue(rewriter) : XRT_OK;
}
