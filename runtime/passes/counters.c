/* A loop that stays a loop counts its iterations on the device, and XLA's induction variable often holds the
 * same number. The body then reads the loop's counter instead, which leaves XLA's increment dead, so that the
 * loop costs no more operations than XLA's. */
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

static bool is_number(xrt_bytes bytes, uint64_t number) {
  return bytes.size && bytes.size <= sizeof number && xrt_little_endian(bytes.data, bytes.size) == number;
}

/* Whether the thunk is a fusion of nothing but `parameter + 1`, on an integer of four or eight bytes. */
static xrt_status is_increment(sharing *s, const xrt_thunk *thunk, bool *out_is) {
  enum { NODE_COUNT = 3 };
  *out_is = false;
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
  *out_is = status == XRT_OK && (shape.type == XRT_TYPE_S32 || shape.type == XRT_TYPE_S64) &&
            step.size == thunk->uses[1].slice.size && is_number(step, 1);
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

/* The last thunk before `end` that may write any of the slice, or NULL. */
static const xrt_thunk *last_writer(sharing *s, const xrt_sequence *sequence, size_t end, xrt_slice slice) {
  while (end-- > 0) {
    if (!xrt_visit_uses(sequence->thunks[end], leaves_alone, &(search){s, slice}))
      return sequence->thunks[end];
  }
  return NULL;
}

/* What the last writer of a slice copied there; absent if it is no such copy. */
static xrt_slice copied_into(sharing *s, const xrt_sequence *sequence, size_t end, xrt_slice slice) {
  const xrt_thunk *writer = last_writer(s, sequence, end, slice);
  bool is_copy = writer && writer->traits & XRT_THUNK_COPY && xrt_slices_equal(writer->uses[1].slice, slice);
  return is_copy ? writer->uses[0].slice : (xrt_slice){0};
}

static bool is_constant_zero(sharing *s, xrt_slice slice) {
  const xrt_program *program = s->rewriter->program;
  if (!slice.size || slice.offset || program->allocations[slice.allocation].is_written) return false;
  xrt_liveness_charge(&s->work, program->constant_count);
  for (const xrt_constant *each = program->constants; each < program->constants + program->constant_count;
       each++) {
    if (each->allocation == slice.allocation)
      return each->content.size == slice.size && is_number(each->content, 0);
  }
  return false;
}

/* Whether the increment at `place` in the body is the only writer of a variable that starts as 0, and adds to
 * it. */
static bool counts_iterations(sharing *s, const xrt_sequence *outer, size_t loop, size_t place) {
  const xrt_sequence *body = &outer->thunks[loop]->children[BODY];
  const xrt_use *uses = body->thunks[place]->uses;
  xrt_slice variable = uses[1].slice;
  const xrt_sequence rest = {body->thunks + place + 1, body->count - place - 1};
  return !last_writer(s, body, place, variable) && !last_writer(s, &rest, rest.count, variable) &&
         (xrt_slices_equal(uses[0].slice, variable) ||
          xrt_slices_equal(copied_into(s, body, place, uses[0].slice), variable)) &&
         is_constant_zero(s, copied_into(s, outer, loop, variable)) && s->work.budget;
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

static xrt_status share_counter(sharing *s, const xrt_sequence *outer, size_t place) {
  xrt_thunk *loop = outer->thunks[place];
  const xrt_sequence *body = &loop->children[BODY];
  for (size_t i = 0; i < body->count && s->work.budget; i++) {
    bool is;
    XRT_TRY(is_increment(s, body->thunks[i], &is));
    if (!is || !counts_iterations(s, outer, place, i)) continue;
    redirection r = {body->thunks[i]->uses[1].slice, loop->uses->slice};
    r.counter.size = r.variable.size;
    r.counter.type = r.variable.type;
    xrt_visit_sequence_uses(&(xrt_sequence){body->thunks, i}, read_counter, &r);
    s->loop_count += r.has_moved && !(loop->traits & XRT_THUNK_SHARES_COUNTER);
    if (r.has_moved) loop->traits |= XRT_THUNK_SHARES_COUNTER;
  }
  return XRT_OK;
}

static xrt_status visit_sequence(sharing *s, const xrt_sequence *sequence) {
  for (size_t i = 0; i < sequence->count; i++) {
    const xrt_thunk *thunk = sequence->thunks[i];
    for (size_t j = 0; j < thunk->child_count; j++) XRT_TRY(visit_sequence(s, &thunk->children[j]));
    bool is_counted = thunk->traits & XRT_THUNK_LOOP && !(thunk->traits & XRT_THUNK_PREDICATED);
    if (is_counted && thunk->trip_count <= INT32_MAX) XRT_TRY(share_counter(s, sequence, i));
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
