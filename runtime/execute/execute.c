/* A request, from xrt_execute to its launches. */
#include "runtime/base/options.h"
#include "runtime/execute/context.h"

static __attribute__((noinline)) xrt_status enqueue_slow_path(xrt_run *run, const xrt_thunk *thunk) {
  const xrt_context *context = xrt_context_of(run);
  size_t observer_count = thunk->traits & XRT_THUNK_TRANSPARENT ? 0 : context->observer_count;
  uint32_t home = xrt_run_switch(run, thunk->lane ? thunk->lane : run->lane);
  xrt_status status = XRT_OK;
  size_t entered = 0;
  while (entered < observer_count && status == XRT_OK) {
    const xrt_observer *observer = &context->observers[entered++];
    status = observer->before(run, thunk, observer->object);
  }
  if (status == XRT_OK) status = thunk->kind->enqueue(run, thunk);
  while (entered > 0 && status == XRT_OK) {
    const xrt_observer *observer = &context->observers[--entered];
    status = observer->after(run, thunk, observer->object);
  }
  xrt_run_switch(run, home);
  return status;
}

static inline xrt_status enqueue(xrt_run *run, const xrt_thunk *thunk) {
  bool is_plain = !thunk->lane && !xrt_context_of(run)->observer_count;
  xrt_status status = is_plain ? thunk->kind->enqueue(run, thunk) : enqueue_slow_path(run, thunk);
  if (status != XRT_OK) xrt_thunk_blame(thunk, run->error);
  return status;
}

static inline xrt_status take_step(xrt_context *context, const xrt_step *step) {
  xrt_run *run = &context->run;
  xrt_graphs *graphs = &context->set->graphs;
  if (step->thunk) return enqueue(run, step->thunk);
  if (step->is_single && graphs->settings.skips_single) return enqueue(run, step->group.units->thunk);
  if (step->group.is_per_launch) XRT_TRY(xrt_graphs_refresh(graphs, run, step));
  CUgraphExec graph = graphs->graphs[step->graph].executable;
  if (!graph) return XRT_OK;
  context->statistics.graph_launches++;
  return XRT_CUDA(run->cuda, run->error, cuGraphLaunch, graph, run->stream);
}

xrt_status xrt_run_sequence(xrt_run *run, const xrt_sequence *sequence) {
  xrt_context *context = xrt_context_of(run);
  if (run->recorder) return xrt_record_sequence(run, sequence);
  const xrt_schedule *schedule = context->schedules ? &context->schedules[sequence->index] : NULL;
  if (schedule && schedule->step_count) {
    for (size_t i = 0; i < schedule->step_count; i++) XRT_TRY(take_step(context, &schedule->steps[i]));
  } else {
    for (size_t i = 0; i < sequence->count; i++) XRT_TRY(enqueue(run, sequence->thunks[i]));
  }
  return XRT_OK;
}

static inline bool are_same(const xrt_buffer *known, const xrt_buffer *given, size_t count) {
  return count == 0 || memcmp(known, given, count * sizeof *known) == 0;
}

static inline xrt_status select_buffers(xrt_context *context, const xrt_buffer *inputs, size_t input_count,
                                        const xrt_buffer *outputs, size_t output_count, bool is_binding,
                                        xrt_error *error) {
  const xrt_program_info *info = &context->program->info;
  if (input_count != info->input_count || output_count != info->output_count) {
    return xrt_fail(error, XRT_INVALID_ARGUMENT, "%s takes %zu inputs and %zu outputs, but got %zu and %zu",
                    info->name, info->input_count, info->output_count, input_count, output_count);
  }
  if ((!inputs && input_count) || (!outputs && output_count)) {
    return xrt_fail(error, XRT_INVALID_ARGUMENT, "the array of %s is NULL",
                    !inputs && input_count ? "inputs" : "outputs");
  }
  xrt_buffer_set *guess = context->set && !is_binding ? context->set->successor : NULL;
  if (!guess || !are_same(guess->buffers + input_count, outputs, output_count) ||
      !are_same(guess->buffers, inputs, input_count)) {
    return xrt_buffer_sets_select(context, inputs, outputs, is_binding, error);
  }
  context->set = guess;
  guess->last_use = context->statistics.executions + context->sets.miss_count;
  return XRT_OK;
}

static xrt_status refuse_capture(const xrt_thunk *thunk, xrt_error *error) {
  const char *reason = thunk->graph_reason                    ? thunk->graph_reason
                       : thunk->traits & XRT_THUNK_PREDICATED ? "needs the host to read its predicate"
                                                              : "needs new values for each request";
  xrt_error_set(error, XRT_INVALID_ARGUMENT,
                "it %s, so it cannot join the stream's capture; execute it outside", reason);
  xrt_thunk_blame(thunk, error);
  return XRT_INVALID_ARGUMENT;
}

/* Then loops and branches can be conditional nodes in the caller's graph. */
static bool is_one_graph(const xrt_context *context) {
  const xrt_schedule *root = context->plan ? &context->plan->schedules[context->program->root.index] : NULL;
  return root && root->step_count == 1 && !root->steps->thunk && context->run.cuda->cuStreamGetCaptureInfo &&
         context->run.cuda->cuStreamUpdateCaptureDependencies;
}

static xrt_status join_capture(xrt_context *context) {
  if (!context->program->needs_predicate) return xrt_run_sequence(&context->run, &context->program->root);
  xrt_graph_settings settings = xrt_context_graph_settings(context);
  return xrt_graphs_join_capture(&context->run, &settings);
}

static xrt_status check_capture(const xrt_context *context, xrt_error *error) {
  const xrt_program *program = context->program;
  const xrt_thunk *obstacle =
      program->needs_host || is_one_graph(context) ? program->needs_host : program->needs_predicate;
  if (obstacle) return refuse_capture(obstacle, error);
  if (!context->observer_count) return XRT_OK;
  return xrt_fail(error, XRT_INVALID_ARGUMENT, "a context that profiles or checks cannot join a capture");
}

/* Side streams are joined even after a failure, so that waiting for the request's stream covers them. */
static xrt_status abandon(xrt_context *context, xrt_status status) {
  xrt_error ignored;
  xrt_error *error = context->run.error;
  context->run.error = &ignored;
  if (context->lanes) (void)xrt_lanes_join(context);
  (void)xrt_context_notify(context, XRT_WAIT_ABANDONED);
  context->run.error = error;
  return status;
}

static inline xrt_status run_request(xrt_context *context, CUstream stream, xrt_guard *guard,
                                     xrt_error *error) {
  xrt_run *run = &context->run;
  CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
  XRT_TRY(XRT_CUDA(run->cuda, error, cuStreamIsCapturing, stream, &capture));
  bool is_captured = capture != CU_STREAM_CAPTURE_STATUS_NONE;
  if (is_captured) XRT_TRY(check_capture(context, error));
  if (context->may_wait_or_allocate || is_captured || !context->set->is_ready) {
    XRT_TRY(xrt_device_relax_capture(context->scope.device, guard, error));
    if (!is_captured && !context->set->is_ready) XRT_TRY(xrt_buffer_sets_make_ready(context, error));
  }
  context->is_captured = is_captured;
  context->schedules = context->plan && !is_captured ? context->plan->schedules : NULL;
  context->request_stream = run->stream = stream;
  context->seed = 0;
  run->request = ++context->statistics.executions;
  run->bases = context->set->bases;
  run->is_launching = true;
  xrt_status status = context->lanes ? xrt_lanes_fork(context) : XRT_OK;
  if (status == XRT_OK)
    status = is_captured ? join_capture(context) : xrt_run_sequence(run, &context->program->root);
  if (status == XRT_OK && context->lanes) status = xrt_lanes_join(context);
  return status == XRT_OK ? XRT_OK : abandon(context, status);
}

xrt_status xrt_execute(xrt_context *context, const xrt_buffer *inputs, size_t input_count,
                       const xrt_buffer *outputs, size_t output_count, xrt_stream stream, xrt_error *error) {
  XRT_ENSURE_ERROR(error);
  XRT_REQUIRE(context, error);
  xrt_guard guard;
  XRT_TRY(xrt_context_enter(context, &guard, error));
  xrt_status status = select_buffers(context, inputs, input_count, outputs, output_count, false, error);
  if (status == XRT_OK) status = run_request(context, stream, &guard, error);
  xrt_context_leave(context, &guard);
  return status;
}

static xrt_status prepare_bound_set(xrt_context *context, xrt_error *error) {
  bool is_new = !context->set->graphs.graphs;
  XRT_TRY(xrt_buffer_sets_make_ready(context, error));
  /* An upload of older graphs would wait for their launches. */
  return is_new ? xrt_graphs_upload(&context->set->graphs, &context->run) : XRT_OK;
}

xrt_status xrt_context_bind(xrt_context *context, const xrt_buffer *inputs, size_t input_count,
                            const xrt_buffer *outputs, size_t output_count, xrt_error *error) {
  XRT_ENSURE_ERROR(error);
  XRT_REQUIRE(context, error);
  xrt_guard guard;
  XRT_TRY(xrt_context_enter(context, &guard, error));
  xrt_status status = xrt_device_relax_capture(context->scope.device, &guard, error);
  if (status == XRT_OK)
    status = select_buffers(context, inputs, input_count, outputs, output_count, true, error);
  if (status == XRT_OK && !context->set->is_ready) status = prepare_bound_set(context, error);
  xrt_context_leave(context, &guard);
  return status;
}
