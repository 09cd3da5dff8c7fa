/* A loop that stays a loop counts its iterations with a kernel on the device, which can also keep XLA's
 * induction variable. The body then reads that copy, which leaves XLA's increment dead, so that the loop
 * costs no more operations than XLA's. */
#include "runtime/formats/literal.h"
#include "runtime/formats/wire.h"
#include "runtime/passes/liveness.h"
#include "runtime/passes/rewriter.h"

enum { BODY = 1 };

typedef struct {
  xrt_rewriter *rewriter;
  xrt_liveness work; /* Only for its budget. */
  xrt_arena arena;
  size_t loop_count;
} sharing;

/* If the thunk is a fusion of nothing but `parameter + constant`, on an integer of four or eight bytes, this
 * sets the size and the step. */
static xrt_status read_increment(sharing *s, const xrt_thunk *thunk, xrt_induction *out_induction) {
  enum { NODE_COUNT = 3 };
  *out_induction = (xrt_induction){0};
  unsigned traits = XRT_THUNK_KERNEL | XRT_THUNK_PURE;
  if ((thunk->traits & traits) != traits || thunk->use_count != 2 || thunk->uses[0].access != XRT_READ)
    return XRT_OK;
  const xrt_source_computation *fused =
      xrt_source_callee(&s->rewriter->source->source, thunk->instruction->bytes, 0);
  xrt_source_node *nodes = NULL;
  if (fused && fused->instructions.count == NODE_COUNT && thunk->uses[1].slice.size <= sizeof(uint64_t)) {
    XRT_TRY(xrt_source_link(fused, &s->arena, &nodes, s->rewriter->error));
  }
  const xrt_source_node *sum = nodes ? &nodes[NODE_COUNT - 1] : NULL;
  if (!sum || sum->id != fused->root_id || !xrt_bytes_are(sum->opcode, "add") ||
      sum->operand_ids.count != 2 || !xrt_bytes_are(nodes[sum->operands[0]].opcode, "parameter")) {
    return XRT_OK;
  }
  xrt_bytes literal = xrt_source_field(nodes[sum->operands[1]].bytes, xla_HloInstructionProto_literal_tag),
            step;
  xrt_shape shape;
  xrt_error error;
  xrt_status status =
      literal.size ? xrt_literal_decode(&s->arena, literal, &shape, &step, &error) : XRT_MALFORMED;
  if (status == XRT_OUT_OF_MEMORY) return xrt_fail_memory(s->rewriter->error);
  if (status == XRT_OK && (shape.type == XRT_TYPE_S32 || shape.type == XRT_TYPE_S64) &&
      step.size == thunk->uses[1].slice.size && step.size == xrt_type_size(shape.type)) {
    *out_induction =
        (xrt_induction){.step = xrt_little_endian(step.data, step.size), .size = (uint32_t)step.size};
  }
  return XRT_OK;
}

typedef struct {
  sharing *sharing;
  xrt_slice slice;
} search;

static bool leaves_alone(void *state, xrt_thunk *thunk, xrt_use *use) {
  const search *wanted = state;
  return xrt_liveness_charge(&wanted->sharing->work, 1) &&
         (use->access == XRT_READ || !xrt_slices_overlap(use->slice, wanted->slice));
}

static bool may_write(sharing *s, xrt_thunk *thunk, xrt_slice slice) {
  return !xrt_visit_uses(thunk, leaves_alone, &(search){s, slice});
}

/* The place of the first thunk from `start` on that may write any of the slice, or the sequence's count. */
static size_t next_writer(sharing *s, const xrt_sequence *sequence, size_t start, xrt_slice slice) {
  while (start < sequence->count && !may_write(s, sequence->thunks[start], slice)) start++;
  return start;
}

/* What the last writer of a slice before `*place` copied there, and then its place; absent if it is no such
 * copy. */
static xrt_slice copied_into(sharing *s, const xrt_sequence *sequence, size_t *place, xrt_slice slice) {
  while (*place > 0) {
    xrt_thunk *thunk = sequence->thunks[--*place];
    if (!may_write(s, thunk, slice)) continue;
    bool is_copy = thunk->traits & XRT_THUNK_COPY && xrt_slices_equal(thunk->uses[1].slice, slice);
    return is_copy ? thunk->uses[0].slice : (xrt_slice){0};
  }
  return (xrt_slice){0};
}

static bool read_constant(sharing *s, xrt_slice slice, uint64_t *out_value) {
  const xrt_program *program = s->rewriter->program;
  if (!slice.size || slice.offset || program->allocations[slice.allocation].is_written) return false;
  xrt_liveness_charge(&s->work, program->constant_count);
  for (const xrt_constant *each = program->constants; each < program->constants + program->constant_count;
       each++) {
    if (each->allocation != slice.allocation || each->content.size != slice.size) continue;
    *out_value = xrt_little_endian(each->content.data, slice.size);
    return true;
  }
  return false;
}

/* Whether the increment at `place` in the body adds to what its variable held when the iteration began, and
 * that starts as a constant. XLA may lend the variable's bytes to another value until the increment. */
static bool counts_iterations(sharing *s, const xrt_sequence *outer, size_t loop, size_t place,
                              uint64_t *out_first) {
  const xrt_sequence *body = &outer->thunks[loop]->children[BODY];
  const xrt_use *uses = body->thunks[place]->uses;
  xrt_slice variable = uses[1].slice, source = uses[0].slice;
  size_t read_at = place;
  if (!xrt_slices_equal(source, variable)) source = copied_into(s, body, &read_at, source);
  return xrt_slices_equal(source, variable) && read_at <= next_writer(s, body, 0, variable) &&
         next_writer(s, body, place + 1, variable) == body->count &&
         read_constant(s, copied_into(s, outer, &loop, variable), out_first) && s->work.budget;
}

typedef struct {
  xrt_slice variable, counter;
  bool has_moved;
} redirection;

static bool read_counter(void *state, xrt_thunk *thunk, xrt_use *use) {
  redirection *r = state;
  if (thunk->is_pinned || !xrt_slices_equal(use->slice, r->variable)) return true;
  for (const xrt_use *other = thunk->uses; other < thunk->uses + thunk->use_count; other++) {
    if (xrt_slices_overlap(other->decoded, use->decoded) && !xrt_slices_equal(other->decoded, use->decoded))
      return true;
  }
  use->slice = r->counter;
  r->has_moved = true;
  return true;
}

/* Has the thunks read one of the loop's operands in place of the variable. */
static bool redirect(xrt_sequence thunks, xrt_slice variable, const xrt_use *counter) {
  redirection r = {variable, counter->slice};
  r.counter.size = variable.size;
  r.counter.type = variable.type;
  xrt_visit_sequence_uses(&thunks, read_counter, &r);
  return r.has_moved;
}

/* A loop keeps one induction, which serves every variable that counts alike. */
static bool can_keep(const xrt_induction *kept, xrt_induction other) {
  return !kept || (kept->size == other.size && kept->first == other.first && kept->step == other.step);
}

static xrt_status share_counter(sharing *s, const xrt_sequence *outer, size_t place) {
  xrt_thunk *loop = outer->thunks[place];
  xrt_induction *kept = NULL, found;
  const xrt_sequence *body = &loop->children[BODY];
  for (size_t i = 0; i < body->count && s->work.budget; i++) {
    XRT_TRY(read_increment(s, body->thunks[i], &found));
    if (!found.size || !counts_iterations(s, outer, place, i, &found.first) || !can_keep(kept, found))
      continue;
    if (!kept) {
      kept = loop->induction = XRT_NEW(&s->rewriter->program->arena, xrt_induction, 1);
      if (!kept) return xrt_fail_memory(s->rewriter->error);
      *kept = found;
    }
    xrt_slice variable = body->thunks[i]->uses[1].slice;
    xrt_sequence before = {body->thunks, next_writer(s, body, 0, variable)},
                 after = {body->thunks + i + 1, body->count - i - 1};
    kept->is_read_before |= redirect(before, variable, &loop->uses[XRT_INDUCTION_BEFORE]);
    kept->is_read_after |= redirect(after, variable, &loop->uses[XRT_INDUCTION_AFTER]);
  }
  s->loop_count += kept && (kept->is_read_before || kept->is_read_after);
  return XRT_OK;
}

static xrt_status visit_sequence(sharing *s, const xrt_sequence *sequence) {
  for (size_t i = 0; i < sequence->count; i++) {
    const xrt_thunk *thunk = sequence->thunks[i];
    for (size_t j = 0; j < thunk->child_count; j++) XRT_TRY(visit_sequence(s, &thunk->children[j]));
    if (xrt_thunk_is_counted_loop(thunk)) XRT_TRY(share_counter(s, sequence, i));
  }
  return XRT_OK;
}

xrt_status xrt_share_counters(xrt_rewriter *rewriter) {
  if (!(rewriter->source->traits & XRT_THUNK_LOOP)) return XRT_OK;
  sharing s = {rewriter, xrt_liveness_of(rewriter->program)};
  xrt_status status = visit_sequence(&s, &rewriter->program->root);
  xrt_arena_free(&s.arena);
  if (s.loop_count) xrt_rewriter_report(rewriter, "%zu loop%s", s.loop_count, s.loop_count == 1 ? "" : "s");
  return status;
}
