#include "runtime/passes/values.h"

#include <stdlib.h>

#include "runtime/thunk/added.h"
#include "runtime/weights/cache.h"

xrt_status xrt_load_values_open(xrt_load_values *v, xrt_rewriter *rewriter) {
  const xrt_program *source = rewriter->source;
  *v = (xrt_load_values){rewriter, .fingerprints = {source, &v->arena, rewriter->error}};
  for (uint32_t i = 0; i < source->allocation_count; i++) {
    xrt_load_value *value = XRT_APPEND(&v->arena, v->values, v->value_count);
    if (!value) return xrt_fail_memory(rewriter->error);
    uint64_t size = source->allocations[i].size;
    *value = (xrt_load_value){{(uintptr_t)source, i}, (double)size, size > XRT_SMALL_VALUE_BYTES ? i : 0};
  }
  for (const xrt_constant *each = source->constants; each < source->constants + source->constant_count;
       each++) {
    if (each->content.size) v->values[each->allocation].constant = each;
  }
  for (size_t i = 0; i < source->info.weight_count; i++) {
    const xrt_weight *weight = &source->weights[i];
    xrt_load_value *value = &v->values[weight->allocation];
    value->digest = xrt_weight_digest(weight);
    const xrt_sharding *sharding = weight->sharding;
    xrt_digest_add(&value->digest, (xrt_bytes){(const uint8_t *)sharding->tiles,
                                               sharding->rank_count * sizeof *sharding->tiles});
    value->last_weight = weight->allocation;
  }
  return XRT_OK;
}

uint32_t xrt_load_values_group_of(xrt_load_values *v, uint32_t allocation) {
  uint32_t at = allocation;
  while (at && v->values[at].group != at) {
    uint32_t parent = v->values[at].group;
    v->values[at].group = parent ? v->values[parent].group : 0;
    at = v->values[at].group;
  }
  return at;
}

/* Makes `made` depend on `bytes` bytes of a slice. */
static void add_input(xrt_load_values *v, xrt_load_value *made, xrt_slice slice, uint64_t bytes) {
  xrt_load_value *input = &v->values[slice.allocation];
  if (input->constant) {
    input->digest = (xrt_digest){0};
    xrt_digest_add(&input->digest, input->constant->content);
    input->constant = NULL;
  }
  xrt_digest_add_digest(&made->digest, input->digest);
  xrt_digest_add_number(&made->digest, slice.offset);
  xrt_digest_add_number(&made->digest, slice.size);
  double size = (double)v->rewriter->program->allocations[slice.allocation].size;
  made->source_bytes += XRT_MIN(input->source_bytes, size) * (double)bytes / size;
  made->last_weight = XRT_MAX(made->last_weight, input->last_weight);
  uint32_t group = xrt_load_values_group_of(v, slice.allocation);
  if (group && made->group) v->values[group].group = made->group;
  if (!made->group) made->group = group;
}

/* Finds or adds the value with `made`'s digest. `is_new` is set if it is added, and otherwise left alone. */
static xrt_status intern(xrt_load_values *v, const xrt_load_value *made, xrt_slice like, xrt_slice *out_value,
                         bool *is_new) {
  size_t index = v->value_count;
  if (!xrt_map_intern_copy(&v->by_digest, &v->arena, XRT_KEY(made->digest), &index)) {
    return xrt_fail_memory(v->rewriter->error);
  }
  *out_value = (xrt_slice){0, like.size, (uint32_t)index, like.type};
  if (index < v->value_count) return XRT_OK;
  *is_new = true;
  xrt_load_value *added = XRT_APPEND(&v->arena, v->values, v->value_count);
  if (!added) return xrt_fail_memory(v->rewriter->error);
  *added = *made;
  xrt_allocation allocation = {
      .kind = XRT_ALLOCATION_CONSTANT, .alignment = XRT_FULL_ALIGNMENT, .size = like.size};
  return xrt_program_add_allocation(v->rewriter->program, allocation, &out_value->allocation,
                                    v->rewriter->error);
}

static xrt_status add_step(xrt_load_values *v, xrt_thunk *thunk, const xrt_load_value *made) {
  xrt_load_step *step = thunk ? XRT_APPEND(&v->arena, v->steps, v->step_count) : NULL;
  if (!step) return xrt_fail_memory(v->rewriter->error);
  *step = (xrt_load_step){thunk, made->last_weight, v->step_count};
  return XRT_OK;
}

static xrt_status add_copy(xrt_load_values *v, const xrt_thunk *reader, xrt_slice from, xrt_slice to,
                           const xrt_load_value *made) {
  xrt_thunk *copy = xrt_thunk_make_copy(v->rewriter->program, from, to);
  if (copy) copy->index = reader->index;
  return add_step(v, copy, made);
}

xrt_status xrt_load_values_join(xrt_load_values *v, const xrt_thunk *reader, const xrt_slice *pieces,
                                size_t count, xrt_slice *out_value) {
  xrt_load_value made = {0};
  xrt_slice whole = {0};
  for (size_t i = 0; i < count; i++) {
    add_input(v, &made, pieces[i], pieces[i].size);
    whole.size += pieces[i].size;
  }
  bool is_new = false;
  XRT_TRY(intern(v, &made, whole, out_value, &is_new));
  xrt_slice to = {.allocation = out_value->allocation};
  for (size_t i = 0; i < count && is_new; i++, to.offset += to.size) {
    to.size = pieces[i].size;
    XRT_TRY(add_copy(v, reader, pieces[i], to, &made));
  }
  return XRT_OK;
}

/* The first operand with this access that is the same as operand `index`, or the count of operands. */
static size_t find_same(const xrt_thunk *thunk, size_t index, xrt_access access) {
  size_t i = 0;
  while (i < thunk->use_count && !(thunk->uses[i].access == access &&
                                   xrt_slices_equal(thunk->uses[i].slice, thunk->uses[index].slice))) {
    i++;
  }
  return i;
}

/* A result that the thunk updates in place starts as a copy of the value that it reads there. */
static xrt_status add_computation(xrt_load_values *v, const xrt_thunk *thunk, const xrt_slice *operands,
                                  const xrt_load_value *made) {
  xrt_thunk *step = xrt_rewriter_clone(v->rewriter, thunk);
  if (!step) return xrt_fail_memory(v->rewriter->error);
  for (size_t i = 0; i < thunk->use_count; i++) {
    size_t result = find_same(thunk, i, XRT_WRITE);
    bool is_result = result < thunk->use_count;
    step->uses[i].slice = operands[is_result ? result : i];
    if (is_result && i == find_same(thunk, i, XRT_READ))
      XRT_TRY(add_copy(v, thunk, operands[i], operands[result], made));
  }
  return add_step(v, step, made);
}

xrt_status xrt_load_values_compute(xrt_load_values *v, const xrt_thunk *thunk, xrt_slice *operands) {
  xrt_load_value made = {0};
  XRT_TRY(xrt_thunk_digest(&v->fingerprints, thunk->original, &made.digest));
  double result_bytes = 0;
  for (size_t i = 0; i < thunk->use_count; i++) {
    const xrt_use *use = &thunk->uses[i];
    bool is_updated = find_same(thunk, i, XRT_WRITE) < thunk->use_count;
    if (use->access == XRT_READ)
      add_input(v, &made, operands[i], is_updated ? use->slice.size : use->traffic);
    if (use->access == XRT_WRITE && !use->is_workspace) result_bytes += (double)use->slice.size;
  }
  bool is_new = false;
  for (size_t i = 0; i < thunk->use_count; i++) {
    if (thunk->uses[i].access == XRT_READ) continue;
    xrt_load_value result = made;
    size_t first = find_same(thunk, i, XRT_WRITE);
    xrt_digest_add_number(&result.digest, first);
    xrt_digest_add_number(&result.digest, thunk->uses[i].slice.size);
    result.source_bytes *= (double)thunk->uses[i].slice.size / XRT_MAX(result_bytes, 1);
    XRT_TRY(intern(v, &result, thunk->uses[i].slice, &operands[i], &is_new));
  }
  return is_new ? add_computation(v, thunk, operands, &made) : XRT_OK;
}

/* Steps that come from the same weights run together, so that those can be freed before others are uploaded.
 */
static int compare_steps(const void *left, const void *right) {
  const xrt_load_step *a = left, *b = right;
  if (a->last_weight != b->last_weight) return a->last_weight < b->last_weight ? -1 : 1;
  return (a->number > b->number) - (a->number < b->number);
}

static xrt_status list_hoisted(xrt_load_values *v, const bool *is_needed) {
  xrt_program *program = v->rewriter->program;
  for (size_t i = v->rewriter->source->allocation_count; i < v->value_count; i++) {
    if (!is_needed[i]) continue;
    xrt_hoisted *added = XRT_APPEND(&program->arena, program->hoisted, program->hoisted_count);
    if (!added) return xrt_fail_memory(v->rewriter->error);
    *added = (xrt_hoisted){(uint32_t)i, v->values[i].digest};
  }
  return XRT_OK;
}

static bool is_whole(const xrt_load_values *v, xrt_slice slice) {
  return slice.size == v->rewriter->program->allocations[slice.allocation].size;
}

static bool copies_a_spent_value(const xrt_load_values *v, const xrt_thunk *step, const bool *is_needed) {
  if (!(step->traits & XRT_THUNK_COPY)) return false;
  xrt_slice from = step->uses[0].slice, to = step->uses[1].slice;
  return from.allocation >= v->rewriter->source->allocation_count && !is_needed[from.allocation] &&
         is_whole(v, from) && is_whole(v, to);
}

/* Drops the steps that nothing needs. A value that is last used to start another is made in that one's
 * memory, or filling a stack layer by layer would copy all of it for each. */
static xrt_status prune_steps(xrt_load_values *v, bool *is_needed) {
  uint32_t *homes = XRT_NEW(&v->arena, uint32_t, v->value_count);
  if (!homes) return xrt_fail_memory(v->rewriter->error);
  for (uint32_t i = 0; i < v->value_count; i++) homes[i] = i;
  for (size_t i = v->step_count; i-- > 0;) {
    xrt_thunk *step = v->steps[i].thunk;
    bool is_move = copies_a_spent_value(v, step, is_needed), runs = xrt_prologue_needs(step, is_needed);
    if (runs && is_move) homes[step->uses[0].slice.allocation] = homes[step->uses[1].slice.allocation];
    if (!runs || is_move) v->steps[i].thunk = NULL;
    for (xrt_use *use = step->uses; use < step->uses + step->use_count; use++)
      use->slice.allocation = homes[use->slice.allocation];
  }
  return XRT_OK;
}

xrt_status xrt_load_values_make_prologue(xrt_load_values *v, bool *is_needed) {
  xrt_program *program = v->rewriter->program;
  XRT_TRY(list_hoisted(v, is_needed));
  if (!program->hoisted_count) return XRT_OK;
  program->prologue = XRT_NEW(&program->arena, xrt_program, 1);
  if (!program->prologue) return xrt_fail_memory(v->rewriter->error);
  qsort(v->steps, v->step_count, sizeof *v->steps, compare_steps);
  XRT_TRY(prune_steps(v, is_needed));
  for (size_t i = 0; i < v->step_count; i++) {
    if (v->steps[i].thunk)
      XRT_TRY(xrt_rewriter_append(v->rewriter, &program->prologue->root, v->steps[i].thunk));
  }
  return XRT_OK;
}
