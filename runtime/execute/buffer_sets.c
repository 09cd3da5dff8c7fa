#include "runtime/execute/buffer_sets.h"

#include <stdio.h>

#include "runtime/execute/context.h"

enum { DEFAULT_SET_LIMIT = 16 };

xrt_status xrt_buffer_sets_open(xrt_context *context, xrt_error *error) {
  xrt_buffer_sets *sets = &context->sets;
  sets->limit = context->options.max_buffer_sets ? context->options.max_buffer_sets : DEFAULT_SET_LIMIT;
  sets->candidate = XRT_NEW(&context->scope.arena, xrt_buffer, context->program->tensor_count);
  sets->ranges = XRT_NEW(&context->scope.arena, xrt_range, context->program->info.output_count + 1);
  sets->capture_count =
      context->program->traits & XRT_THUNK_CAPTURED_ONCE ? context->program->thunk_count : 0;
  sets->captures = XRT_NEW(&context->scope.arena, CUgraph, sets->capture_count);
  return sets->candidate && sets->ranges && sets->captures ? XRT_OK : xrt_fail_memory(error);
}

static uint64_t hash_of(const xrt_buffer *buffers, size_t count) {
  uint64_t hash = 1;
  for (size_t i = 0; i < count; i++) {
    hash = (hash ^ (uintptr_t)buffers[i].data) * 0x9e3779b97f4a7c15;
    hash ^= hash >> 32;
  }
  return hash | 1;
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
  memcpy(set->bases, context->bases, program->allocation_count * sizeof *set->bases);
  xrt_buffer_set **slot = XRT_APPEND(arena, context->sets.slots, context->sets.count);
  if (slot) *slot = set;
  return slot ? set : NULL;
}

static xrt_buffer_set *least_needed(const xrt_buffer_sets *sets) {
  xrt_buffer_set *least = sets->slots[0];
  for (size_t i = 1; i < sets->count; i++) {
    xrt_buffer_set *set = sets->slots[i];
    if (set->is_bound != least->is_bound ? !set->is_bound : set->last_use < least->last_use) least = set;
  }
  return least;
}

static bool was_seen(xrt_buffer_sets *sets, uint64_t hash) {
  bool is_among = false;
  for (size_t i = 0; i < XRT_REMEMBERED_SETS; i++) is_among |= sets->seen[i] == hash;
  if (!is_among) sets->seen[sets->miss_count++ % XRT_REMEMBERED_SETS] = hash;
  return is_among;
}

static xrt_buffer_set *choose_slot(xrt_context *context, bool will_stay) {
  xrt_buffer_sets *sets = &context->sets;
  if (!will_stay && sets->passing) return sets->passing;
  xrt_buffer_set *set = sets->count < sets->limit ? add_slot(context) : least_needed(sets);
  if (!will_stay) {
    sets->passing = set;
  } else if (set == sets->passing) {
    sets->passing = NULL;
  }
  return set;
}

static void move_slot(const xrt_program *program, xrt_buffer_set *set, const xrt_buffer *buffers) {
  for (size_t i = 0; i < program->tensor_count; i++) {
    uint32_t allocation = program->tensor_allocations[i];
    if (set->buffers[i].data != buffers[i].data && allocation) {
      set->has_moved[i] = true;
      set->bases[allocation] = (uintptr_t)buffers[i].data;
    }
    set->buffers[i] = buffers[i];
  }
  set->is_ready = false;
  set->is_bound = false;
}

static xrt_status find_or_admit(xrt_context *context, bool is_binding, xrt_buffer_set **out_set,
                                xrt_error *error) {
  const xrt_program *program = context->program;
  xrt_buffer_sets *sets = &context->sets;
  uint64_t hash = hash_of(sets->candidate, program->tensor_count);
  for (size_t i = 0; i < sets->count; i++) {
    xrt_buffer_set *set = *out_set = sets->slots[i];
    if (set->hash == hash &&
        memcmp(set->buffers, sets->candidate, program->tensor_count * sizeof(xrt_buffer)) == 0) {
      return XRT_OK;
    }
  }
  XRT_TRY(xrt_check_request(context, sets->candidate, context->set ? context->set->buffers : NULL,
                            sets->ranges, error));
  *out_set = choose_slot(context, was_seen(sets, hash) || is_binding);
  if (!*out_set) return xrt_fail_memory(error);
  move_slot(program, *out_set, sets->candidate);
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
    if (set == sets->passing) sets->passing = NULL;
  }
  if (context->set) context->set->successor = set;
  context->set = set;
  set->last_use = context->statistics.executions + sets->miss_count;
  return XRT_OK;
}

static xrt_status fall_back(xrt_context *context, xrt_error *error) {
  static const char *const outcomes[] = {
      [XRT_TIER_NO_OVERLAP] = "kernels do not overlap their predecessors",
      [XRT_TIER_NO_CONDITIONALS] = "the host drives loops and branches",
      [XRT_TIER_STREAM] = "it runs without graphs",
  };
  xrt_tier tier = context->tier + 1;
  if (tier == XRT_TIER_NO_CONDITIONALS && !(context->program->traits & XRT_THUNK_CONTROL)) tier++;
  char why[sizeof error->message + 100];
  (void)snprintf(why, sizeof why, "%s, as the driver refused a graph: %s", outcomes[tier], error->message);
  return xrt_context_fall_back(context, tier, why, error);
}

xrt_status xrt_buffer_sets_make_ready(xrt_context *context, xrt_error *error) {
  xrt_buffer_set *set = context->set;
  xrt_run *run = &context->run;
  run->bases = set->bases;
  /* A call that succeeds leaves the caller's error as it was. */
  xrt_error attempt;
  run->error = &attempt;
  xrt_status status = XRT_OK;
  while (context->plan) {
    xrt_graph_settings settings = xrt_context_graph_settings(context);
    status = xrt_graphs_build_or_update(&set->graphs, run, &settings, set->has_moved);
    if (status != XRT_DEVICE_ERROR) break;
    status = fall_back(context, &attempt);
    if (status != XRT_OK) break;
  }
  if (status != XRT_OK) {
    *error = attempt;
    /* A library that timed out in a capture may still be at work, until its watcher stops it. */
    run->stream = context->own_stream;
    (void)xrt_context_notify(context, XRT_WAIT_POLL);
  }
  run->error = error;
  XRT_TRY(status);
  memset(set->has_moved, 0, context->program->tensor_count);
  set->is_ready = true;
  return XRT_OK;
}

void xrt_run_drop_graphs(xrt_run *run) {
  xrt_context *context = xrt_context_of(run);
  for (size_t i = 0; i < context->sets.count; i++) {
    xrt_graphs_destroy(&context->sets.slots[i]->graphs, context->scope.cuda);
    context->sets.slots[i]->is_ready = false;
  }
  CUgraph *captures = context->sets.captures;
  for (size_t i = 0; captures && i < context->sets.capture_count; i++) {
    if (captures[i]) (void)context->scope.cuda->cuGraphDestroy(captures[i]);
    captures[i] = NULL;
  }
}
