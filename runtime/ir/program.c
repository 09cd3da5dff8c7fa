#include "runtime/ir/program.h"

#include "runtime/formats/shape.h"

xrt_status xrt_program_add_allocation(xrt_program *program, xrt_allocation allocation, uint32_t *out_index,
                                      xrt_error *error) {
  if (program->allocation_count == XRT_MAX_COUNT) {
    return xrt_fail(error, XRT_MALFORMED, "the program passes the limit of %d allocations", XRT_MAX_COUNT);
  }
  *out_index = (uint32_t)program->allocation_count;
  xrt_allocation *added = XRT_APPEND(&program->arena, program->allocations, program->allocation_count);
  if (!added) return xrt_fail_memory(error);
  *added = allocation;
  return XRT_OK;
}

xrt_status xrt_program_add_thunk(xrt_program *program, xrt_thunk *thunk, xrt_error *error) {
  size_t index = program->thunk_count, info_count = index;
  if (index == XRT_MAX_COUNT) {
    return xrt_fail(error, XRT_MALFORMED, "the program passes the limit of %d thunks", XRT_MAX_COUNT);
  }
  if (!XRT_APPEND(&program->arena, program->thunk_infos, info_count) ||
      !XRT_APPEND(&program->arena, program->thunks, program->thunk_count)) {
    return xrt_fail_memory(error);
  }
  thunk->index = (uint32_t)index;
  program->thunk_infos[index].parent = -1;
  program->thunks[index] = thunk;
  return XRT_OK;
}

static void number_sequence(xrt_program *program, xrt_sequence *sequence) {
  sequence->index = program->sequence_count++;
  for (size_t i = 0; i < sequence->count; i++) {
    xrt_thunk *thunk = sequence->thunks[i];
    thunk->position = (uint32_t)program->position_count++;
    program->traits |= thunk->traits;
    bool needs_host = thunk->graph_reason || thunk->traits & XRT_THUNK_PER_LAUNCH;
    if (!program->needs_host && needs_host) program->needs_host = thunk;
    if (!program->needs_predicate && thunk->traits & XRT_THUNK_PREDICATED) program->needs_predicate = thunk;
    for (size_t j = 0; j < thunk->child_count; j++) number_sequence(program, &thunk->children[j]);
  }
}

void xrt_program_number_thunks(xrt_program *program) {
  program->position_count = program->sequence_count = program->traits = 0;
  program->needs_host = program->needs_predicate = NULL;
  number_sequence(program, &program->root);
}

static void mark_used(xrt_program *program, const xrt_sequence *sequence) {
  for (size_t i = 0; i < sequence->count; i++) {
    const xrt_thunk *thunk = sequence->thunks[i];
    for (const xrt_use *use = thunk->uses; use < thunk->uses + thunk->use_count; use++) {
      program->allocations[use->slice.allocation].is_used = true;
      program->allocations[use->slice.allocation].may_be_overread |= use->is_overread;
    }
    for (size_t j = 0; j < thunk->child_count; j++) mark_used(program, &thunk->children[j]);
  }
}

xrt_status xrt_program_place_allocations(xrt_program *program, xrt_error *error) {
  xrt_allocation *const first = program->allocations, *const end = first + program->allocation_count;
  for (xrt_allocation *each = first; each < end; each++) each->is_used = each->may_be_overread = false;
  mark_used(program, &program->root);
  uint64_t ends[] = {[XRT_MEMORY_DEVICE] = 0, [XRT_MEMORY_PINNED_HOST] = 0}, overread_end = 0;
  for (xrt_allocation *each = first; each < end; each++) {
    if (each->kind != XRT_ALLOCATION_TEMPORARY) continue;
    if (!each->is_used || !each->size) {
      each->kind = XRT_ALLOCATION_NULL;
      continue;
    }
    each->offset = ends[each->memory];
    ends[each->memory] += xrt_align_up(each->size, XRT_FULL_ALIGNMENT);
    if (ends[each->memory] > XRT_MAX_BYTES) {
      return xrt_fail(error, XRT_MALFORMED, "the temporaries add up to an impossible size");
    }
    if (each->may_be_overread && each->memory == XRT_MEMORY_DEVICE) {
      overread_end = ends[XRT_MEMORY_DEVICE] + XRT_OVERREAD_MARGIN;
    }
  }
  /* The scratch memory may be the caller's, with nothing mapped after it. */
  program->info.temporary_bytes = XRT_MAX(ends[XRT_MEMORY_DEVICE], overread_end);
  program->pinned_bytes = ends[XRT_MEMORY_PINNED_HOST];
  return XRT_OK;
}

bool xrt_prologue_needs(const xrt_thunk *thunk, bool *is_needed) {
  const xrt_use *const end = thunk->uses + thunk->use_count;
  bool writes_needed = false;
  for (const xrt_use *use = thunk->uses; use < end; use++) {
    writes_needed |= use->access == XRT_WRITE && is_needed[use->slice.allocation];
  }
  for (const xrt_use *use = thunk->uses; use < end && writes_needed; use++) {
    is_needed[use->slice.allocation] |= use->access == XRT_READ;
  }
  return writes_needed;
}
