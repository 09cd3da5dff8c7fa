#include "runtime/execute/buffer_sets.h"

#include <wchar.h>

#include "runtime/execute/context.h"

enum { DEFAULT_SET_LIMIT = 16 };

_Static_assert((int)XRT_OVERREAD_MARGIN <= (int)XRT_OVERREAD_BYTES,
               "the device checks as much as kernels read");

xrt_status xrt_buffer_sets_open(xrt_context *context, xrt_error *error) {
  xrt_buffer_sets *sets = &context->sets;
  sets->limit = context->options.max_buffer_sets ? context->options.max_buffer_sets : DEFAULT_SET_LIMIT;
  sets->candidate = XRT_NEW(&context->scope.arena, xrt_buffer, context->program->tensor_count);
  sets->ranges = XRT_NEW(&context->scope.arena, xrt_range, context->program->info.output_count + 2);
  if (!sets->candidate || !sets->ranges) return xrt_fail_memory(error);
  const xrt_program *program = context->program;
  for (uint32_t i = 0; i < program->tensor_count; i++) {
    if (!program->tensors[i].size || !program->allocations[program->tensor_allocations[i]].may_be_overread)
      continue;
    xrt_overread_tensor *added = XRT_APPEND(&context->scope.arena, sets->overread, sets->overread_count);
    if (!added) return xrt_fail_memory(error);
    added->tensor = i;
  }
  return XRT_OK;
}

static uint32_t hash_of(const xrt_buffer *buffers, size_t count) {
  uint64_t hash = 0;
  for (const xrt_buffer *end = buffers + count; buffers < end; buffers++)
    hash = (hash + (uintptr_t)buffers->data) * 0x9e3779b97f4a7c15;
  return (uint32_t)(hash >> 32) | 1;
}

static xrt_buffer_set *add_slot(xrt_context *context) {
  const xrt_program *program = context->program;
  xrt_arena *arena = &context->scope.arena;
  xrt_buffer_set *set = XRT_NEW(arena, xrt_buffer_set, 1);
  if (!set) return NULL;
  set->buffers = XRT_NEW(arena, xrt_buffer, program->tensor_count);
  set->bases = XRT_NEW(arena, CUdeviceptr, program->allocation_count);
  set->has_moved = XRT_NEW(arena, bool, program->tensor_count);
  set->successor = set;
  if (!set->buffers || !set->bases || !set->has_moved) return NULL;
  memcpy(set->bases, context->memory.bases, program->allocation_count * sizeof *set->bases);
  xrt_buffer_set **slot = XRT_APPEND(arena, context->sets.slots, context->sets.count);
  if (slot) *slot = set;
  return slot ? set : NULL;
}

/* The one used least recently, but a bound one only if all are. */
static xrt_buffer_set *least_needed(const xrt_buffer_sets *sets) {
  xrt_buffer_set *least = NULL;
  uint64_t lowest = UINT64_MAX;
  for (xrt_buffer_set *const *slot = sets->slots, *const *end = slot + sets->count; slot < end; slot++) {
    uint64_t rank = (*slot)->last_use | (uint64_t)(*slot)->is_bound << 63;
    if (rank >= lowest) continue;
    lowest = rank;
    least = *slot;
  }
  return least;
}

static bool was_seen(xrt_buffer_sets *sets, uint32_t hash) {
  /* wmemchr is the C library's vectorised search for a 32-bit value. */
  if (wmemchr(sets->seen, (wchar_t)hash, XRT_REMEMBERED_SETS)) return true;
  sets->seen[sets->miss_count++ % XRT_REMEMBERED_SETS] = (wchar_t)hash;
  return false;
}

static xrt_buffer_set *choose_slot(xrt_context *context, bool will_stay) {
  xrt_buffer_sets *sets = &context->sets;
  if (!will_stay && sets->spare) return sets->spare;
  xrt_buffer_set *set = sets->count < sets->limit ? add_slot(context) : least_needed(sets);
  if (!will_stay) {
    sets->spare = set;
  } else if (set == sets->spare) {
    sets->spare = NULL;
  }
  return set;
}

static xrt_status plan_staging(xrt_context *context, xrt_error *error) {
  xrt_buffer_sets *sets = &context->sets;
  for (xrt_overread_tensor *each = sets->overread; each < sets->overread + sets->overread_count; each++) {
    const xrt_tensor_info *tensor = &context->program->tensors[each->tensor];
    xrt_buffer used = {sets->candidate[each->tensor].data, tensor->size};
    each->needs_staging = !xrt_device_allows_overread(context->scope.device, used);
    if (!each->needs_staging || each->staging) continue;
    XRT_TRY(xrt_context_relax_capture(context));
    XRT_TRY(xrt_scope_allocate(&context->scope, tensor->memory, tensor->size, &each->staging, error));
  }
  return XRT_OK;
}

static inline void place_tensor(CUdeviceptr *base, bool *has_moved, CUdeviceptr address) {
  *has_moved |= *base != address;
  *base = address;
}

static void move_to_candidate(xrt_context *context, xrt_buffer_set *set) {
  const xrt_buffer_sets *sets = &context->sets;
  const xrt_buffer *buffers = sets->candidate;
  const uint32_t *allocations = context->program->tensor_allocations;
  size_t count = context->program->tensor_count;
  CUdeviceptr *bases = set->bases;
  bool *has_moved = set->has_moved;
  memcpy(set->buffers, buffers, count * sizeof *buffers);
  for (size_t i = 0; i < count; i++)
    place_tensor(&bases[allocations[i]], &has_moved[i], (uintptr_t)buffers[i].data);
  /* An empty tensor may have the null allocation. */
  bases[0] = 0;
  set->is_ready = set->is_bound = set->is_staged = false;
  atomic_store_explicit(&set->last_request, 0, memory_order_relaxed);
  for (size_t i = 0; i < sets->overread_count; i++) {
    const xrt_overread_tensor *each = &sets->overread[i];
    if (each->needs_staging)
      place_tensor(&bases[allocations[each->tensor]], &has_moved[each->tensor], each->staging);
    set->is_staged |= each->needs_staging;
  }
}

/* Gives the candidate a slot. Threads that read buffers look through the slots of a context with loops. */
static xrt_buffer_set *admit(xrt_context *context, bool will_stay) {
  pthread_mutex_t *lock =
      context->limits.has_device_loops ? &context->scope.device->partial_outputs.lock : NULL;
  if (lock) pthread_mutex_lock(lock);
  xrt_buffer_set *set = choose_slot(context, will_stay);
  if (set) move_to_candidate(context, set);
  if (lock) pthread_mutex_unlock(lock);
  return set;
}

static xrt_status find_or_admit(xrt_context *context, bool is_binding, xrt_buffer_set **out_set,
                                xrt_error *error) {
  const xrt_program *program = context->program;
  xrt_buffer_sets *sets = &context->sets;
  uint32_t hash = hash_of(sets->candidate, program->tensor_count);
  for (size_t i = 0, count = sets->count; i < count; i++) {
    xrt_buffer_set *set = sets->slots[i];
    if (set->hash != hash ||
        memcmp(set->buffers, sets->candidate, program->tensor_count * sizeof(xrt_buffer)) != 0)
      continue;
    *out_set = set;
    return XRT_OK;
  }
  XRT_TRY(xrt_check_request(context, sets->candidate, sets->current ? sets->current->buffers : NULL,
                            sets->ranges, error));
  XRT_TRY(plan_staging(context, error));
  *out_set = admit(context, was_seen(sets, hash) || is_binding);
  if (!*out_set) return xrt_fail_memory(error);
  (*out_set)->hash = hash;
  return XRT_OK;
}

xrt_status xrt_buffer_sets_select(xrt_context *context, const xrt_buffer *inputs, const xrt_buffer *outputs,
                                  bool is_binding, xrt_error *error) {
  const xrt_program_info *info = &context->program->info;
  xrt_buffer_sets *sets = &context->sets;
  if (info->input_count) memcpy(sets->candidate, inputs, info->input_count * sizeof *inputs);
  if (info->output_count)
    memcpy(sets->candidate + info->input_count, outputs, info->output_count * sizeof *outputs);
  xrt_buffer_set *set;
  XRT_TRY(find_or_admit(context, is_binding, &set, error));
  if (is_binding) {
    set->is_bound = true;
    if (set == sets->spare) sets->spare = NULL;
  }
  if (sets->current) sets->current->successor = set;
  sets->current = set;
  set->last_use = context->statistics.executions + sets->miss_count;
  return XRT_OK;
}

xrt_status xrt_buffer_sets_stage(xrt_context *context, bool is_before) {
  const xrt_program *program = context->program;
  const xrt_buffer_sets *sets = &context->sets;
  for (size_t i = 0; i < sets->overread_count; i++) {
    size_t index = sets->overread[i].tensor;
    if (is_before != (index < program->info.input_count)) continue;
    const xrt_tensor_info *tensor = &program->tensors[index];
    CUdeviceptr given = (uintptr_t)sets->current->buffers[index].data;
    CUdeviceptr used = sets->current->bases[program->tensor_allocations[index]];
    XRT_TRY(xrt_run_copy(&context->run,
                         tensor->memory == XRT_MEMORY_DEVICE ? XRT_DEVICE_TO_DEVICE : XRT_HOST_TO_HOST,
                         is_before ? used : given, is_before ? given : used, tensor->size));
  }
  return XRT_OK;
}
