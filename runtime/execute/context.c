#include "runtime/execute/context.h"

#include <stdlib.h>

#include "runtime/base/options.h"
#include "runtime/execute/buffer_checks.h"

typedef struct {
  xrt_finish_function *finish;
  void *object;
} finisher;

typedef struct {
  xrt_preparer preparer; /* First, so that thunks' calls find the rest. */
  xrt_context *context;
  void **prepared;
  finisher *finishers;
  size_t finisher_count;
} preparing;

xrt_scope *xrt_context_scope(xrt_context *context) {
  return &context->scope;
}

xrt_status xrt_prepare_watch(xrt_preparer *preparer, xrt_watch_function *watch, void *object, bool polls) {
  xrt_context *context = ((preparing *)preparer)->context;
  xrt_watcher *added = XRT_APPEND(&context->scope.arena, context->watchers, context->watcher_count);
  if (!added) return xrt_fail_memory(preparer->error);
  *added = (xrt_watcher){watch, object, polls};
  context->has_polling_watcher |= polls;
  return XRT_OK;
}

xrt_status xrt_prepare_last(xrt_preparer *preparer, xrt_finish_function *finish, void *object) {
  preparing *p = (preparing *)preparer;
  finisher *added = XRT_APPEND(&preparer->scope->arena, p->finishers, p->finisher_count);
  if (!added) return xrt_fail_memory(preparer->error);
  *added = (finisher){finish, object};
  return XRT_OK;
}

static xrt_status prepare_thunk(void *state, const xrt_thunk *thunk) {
  preparing *p = state;
  if (!thunk->kind->prepare) return XRT_OK;
  return thunk->kind->prepare(&p->preparer, thunk, p->context->run.loaded[thunk->index],
                              &p->prepared[thunk->index]);
}

static xrt_status prepare_thunks(xrt_context *context, xrt_error *error) {
  xrt_scope *scope = &context->scope;
  preparing p = {{scope, error, &context->options, &context->executable->options, context->own_stream},
                 context,
                 XRT_NEW(&scope->arena, void *, context->program->thunk_count)};
  if (!p.prepared) return xrt_fail_memory(error);
  context->run.prepared = p.prepared;
  xrt_status status = xrt_visit_thunks(&context->program->root, prepare_thunk, &p, error);
  for (size_t i = 0; i < p.finisher_count && status == XRT_OK; i++) {
    status = p.finishers[i].finish(&p.preparer, p.finishers[i].object);
  }
  if (status == XRT_OK) status = xrt_observers_prepare(context, &p.preparer);
  CUresult result = scope->cuda->cuStreamSynchronize(context->own_stream);
  return status != XRT_OK ? status : xrt_driver_check(scope->cuda, result, "cuStreamSynchronize", error);
}

static xrt_status obtain_scratch(xrt_context *context, xrt_error *error) {
  const xrt_executable_info *needs = &context->executable->info;
  context->scratch = (xrt_buffer){context->options.scratch.data, needs->scratch_bytes};
  if (context->options.scratch.data || context->options.scratch.size) {
    xrt_tensor_info scratch = {
        .name = "memory", .size = needs->scratch_bytes, .alignment = needs->scratch_alignment};
    return xrt_check_buffer(context->scope.device, "scratch", &scratch, context->options.scratch, error);
  }
  CUdeviceptr address;
  XRT_TRY(xrt_scope_allocate(&context->scope, XRT_MEMORY_DEVICE, needs->scratch_bytes, &address, error));
  context->scratch.data = xrt_pointer(address);
  return XRT_OK;
}

static xrt_status lay_out_memory(xrt_context *context, xrt_error *error) {
  const xrt_program *program = context->program;
  XRT_TRY(obtain_scratch(context, error));
  CUdeviceptr blocks[] = {
      [XRT_MEMORY_DEVICE] = (uintptr_t)context->scratch.data, [XRT_MEMORY_PINNED_HOST] = 0};
  size_t mailbox_bytes = program->needs_host || program->needs_predicate ? sizeof(uint64_t) : 0;
  XRT_TRY(xrt_scope_allocate(&context->scope, XRT_MEMORY_PINNED_HOST, program->pinned_bytes + mailbox_bytes,
                             &blocks[XRT_MEMORY_PINNED_HOST], error));
  context->mailbox = blocks[XRT_MEMORY_PINNED_HOST] + program->pinned_bytes;
  context->workspace = blocks[XRT_MEMORY_DEVICE] + program->info.temporary_bytes;
  context->bases = XRT_NEW(&context->scope.arena, CUdeviceptr, program->allocation_count);
  if (!context->bases) return xrt_fail_memory(error);
  for (size_t i = 0; i < program->allocation_count; i++) {
    const xrt_allocation *allocation = &program->allocations[i];
    bool is_temporary = allocation->kind == XRT_ALLOCATION_TEMPORARY;
    context->bases[i] =
        is_temporary ? blocks[allocation->memory] + allocation->offset : context->executable->bases[i];
  }
  return XRT_OK;
}

xrt_graph_settings xrt_context_graph_settings(xrt_context *context) {
  return (xrt_graph_settings){.plan = context->plan,
                              .stream = context->own_stream,
                              .allows_overlap = context->tier != XRT_TIER_NO_OVERLAP,
                              .skips_single = context->executable->options.mode == XRT_MODE_AUTO,
                              .context = context->scope.device->context,
                              .statistics = &context->statistics,
                              .captures = context->sets.captures};
}

xrt_status xrt_context_fall_back(xrt_context *context, xrt_tier tier, const char *why, xrt_error *error) {
  xrt_arena *arena = &context->scope.arena;
  xrt_run_drop_graphs(&context->run);
  const char *copy = xrt_arena_string(arena, xrt_bytes_of(why));
  if (!copy) return xrt_fail_memory(error);
  if (tier == XRT_TIER_NO_CONDITIONALS) {
    XRT_TRY(xrt_plan_make(context->program, false, arena, &context->plan_without_conditionals, error));
    context->plan = &context->plan_without_conditionals;
  } else if (tier == XRT_TIER_STREAM) {
    context->plan = NULL;
  }
  context->tier = tier;
  context->statistics.fallback = copy;
  context->may_wait_or_allocate = true;
  return XRT_OK;
}

static xrt_status choose_tier(xrt_context *context, xrt_error *error) {
  const xrt_executable *executable = context->executable;
  const xrt_program *program = context->program;
  if (executable->options.mode == XRT_MODE_STREAM || context->options.observe) {
    context->tier = XRT_TIER_STREAM;
    context->may_wait_or_allocate = context->options.observe || program->needs_host ||
                                    program->traits & (XRT_THUNK_CAPTURED | XRT_THUNK_PREDICATED);
    return xrt_lanes_create(context, error);
  }
  context->plan = &program->plan;
  const xrt_schedule *root = &program->plan.schedules[program->root.index];
  context->may_wait_or_allocate =
      program->needs_host || root->step_count > 1 || (root->step_count && root->steps->thunk);
  if (executable->has_conditional_nodes || !(program->traits & XRT_THUNK_CONTROL)) return XRT_OK;
  return xrt_context_fall_back(
      context, XRT_TIER_NO_CONDITIONALS,
      "the host drives loops and branches, as conditional nodes need a driver for CUDA 12.8", error);
}

static xrt_status fill(xrt_context *context, xrt_error *error) {
  xrt_executable *executable = context->executable;
  context->run = (xrt_run){
      .cuda = context->scope.cuda,
      .options = &context->options,
      .executable_options = &executable->options,
      .loaded = executable->loaded,
  };
  XRT_TRY(lay_out_memory(context, error));
  XRT_TRY(xrt_buffer_sets_open(context, error));
  XRT_TRY(xrt_scope_stream(&context->scope, &context->own_stream, error));
  context->request_stream = context->own_stream;
  XRT_TRY(choose_tier(context, error));
  return prepare_thunks(context, error);
}

static xrt_status fill_on_device(xrt_context *context, const xrt_context_options *options, xrt_error *error) {
  xrt_guard guard;
  XRT_TRY(xrt_options_read(options, &context->options, sizeof context->options, error));
  XRT_TRY(xrt_device_enter(context->scope.device, &guard, error));
  xrt_status status = fill(context, error);
  xrt_device_leave(context->scope.device, &guard);
  return status;
}

xrt_status xrt_context_create(xrt_executable *executable, const xrt_context_options *options,
                              xrt_context **out_context, xrt_error *error) {
  XRT_ENSURE_ERROR(error);
  XRT_REQUIRE(out_context, error);
  *out_context = NULL;
  XRT_REQUIRE(executable, error);
  xrt_context *context = calloc(1, sizeof *context);
  if (!context) return xrt_fail_memory(error);
  xrt_retain(&executable->references);
  context->executable = executable;
  context->program = executable->program;
  xrt_scope_open(&context->scope, executable->scope.device);
  xrt_error attempt;
  xrt_status status = fill_on_device(context, options, &attempt);
  if (status == XRT_OK) {
    *out_context = context;
  } else {
    *error = attempt;
    xrt_context_destroy(context);
  }
  return status;
}

void xrt_context_destroy(xrt_context *context) {
  if (!context || xrt_is_forked()) return;
  xrt_guard guard;
  xrt_device_enter_to_release(context->scope.device, &guard);
  xrt_run_drop_graphs(&context->run);
  xrt_scope_close(&context->scope);
  xrt_device_leave(context->scope.device, &guard);
  xrt_executable_destroy(context->executable);
  free(context);
}

const xrt_context_statistics *xrt_context_get_statistics(const xrt_context *context) {
  return context ? &context->statistics : NULL;
}
