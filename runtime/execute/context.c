#include "runtime/execute/context.h"

#include <stdlib.h>

#include "runtime/base/options.h"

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

xrt_status xrt_run_relax_capture(xrt_run *run) {
  return xrt_context_relax_capture(xrt_context_of(run));
}

xrt_status xrt_prepare_watch(xrt_preparer *preparer, xrt_watch_function *watch, void *object, bool polls) {
  xrt_watchers *watchers = &((preparing *)preparer)->context->watchers;
  xrt_watcher *added = XRT_APPEND(&preparer->scope->arena, watchers->list, watchers->count);
  if (!added) return xrt_fail_memory(preparer->error);
  *added = (xrt_watcher){.watch = watch, .object = object, .polls = polls};
  watchers->any_polls |= polls;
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
  if (status == XRT_OK) status = xrt_observers_prepare(&p.preparer, context->program, &context->observers);
  CUresult result = scope->cuda->cuStreamSynchronize(context->own_stream);
  return status != XRT_OK ? status : xrt_driver_check(scope->cuda, result, "cuStreamSynchronize", error);
}

static xrt_status fill(xrt_context *context, xrt_error *error) {
  xrt_executable *executable = context->executable;
  context->run = (xrt_run){
      .cuda = context->scope.cuda,
      .options = &context->options,
      .executable_options = &executable->options,
      .loaded = executable->loaded,
  };
  XRT_TRY(xrt_context_memory_open(context, error));
  XRT_TRY(xrt_buffer_sets_open(context, error));
  XRT_TRY(xrt_scope_stream(&context->scope, &context->own_stream, error));
  context->request.stream = context->order.stream = context->own_stream;
  XRT_TRY(xrt_graph_cache_open(context, error));
  if (!context->graphs.plan) XRT_TRY(xrt_side_streams_open(context, error));
  XRT_TRY(xrt_limits_open(context, error));
  return prepare_thunks(context, error);
}

static xrt_status fill_on_device(xrt_context *context, xrt_error *error) {
  xrt_guard guard;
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
  XRT_TRY(xrt_check_not_forked(error));
  xrt_context_options known;
  xrt_executable *chosen;
  XRT_TRY(xrt_options_read(options, &known, sizeof known, error));
  XRT_TRY(xrt_executable_for_observers(executable, known.observe, &chosen, error));
  /* The caller's scratch memory was sized for the other executable. */
  if (chosen != executable) known.scratch = (xrt_buffer){0};
  xrt_context *context = calloc(1, sizeof *context);
  if (!context) {
    xrt_executable_destroy(chosen);
    return xrt_fail_memory(error);
  }
  context->options = known;
  context->executable = chosen;
  context->program = chosen->program;
  xrt_scope_open(&context->scope, executable->scope.device);
  xrt_error attempt;
  xrt_status status = fill_on_device(context, &attempt);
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
  xrt_limits_close(context);
  xrt_graph_cache_close(context);
  xrt_scope_close(&context->scope);
  xrt_device_leave(context->scope.device, &guard);
  xrt_executable_destroy(context->executable);
  free(context);
}

const xrt_context_statistics *xrt_context_get_statistics(const xrt_context *context) {
  return context ? &context->statistics : NULL;
}

const xrt_thunk_records *xrt_context_get_timeline(const xrt_context *context) {
  return context ? context->observers.timeline : NULL;
}

const xrt_thunk_records *xrt_context_get_checksums(const xrt_context *context) {
  return context ? context->observers.checksums : NULL;
}
