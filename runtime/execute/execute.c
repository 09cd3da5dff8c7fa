/* A request, from xrt_execute to its launches. */
#include "runtime/base/options.h"
#include "runtime/execute/context.h"
#include "runtime/execute/wait.h"

static bool runs_as_own_graph(const xrt_run *run, const xrt_thunk *thunk) {
  enum {
    EXCLUDED = XRT_THUNK_TRANSPARENT | XRT_THUNK_OWN_STREAM | XRT_THUNK_PER_LAUNCH | XRT_THUNK_CAPTURED_ONCE
  };
  return run->options->observe & XRT_OBSERVE_GRAPHS && !(thunk->traits & EXCLUDED) && !thunk->child_count &&
         !thunk->graph_reason && !thunk->loop_reach;
}

static xrt_status enqueue_observed(xrt_run *run, const xrt_thunk *thunk) {
  if (!runs_as_own_graph(run, thunk)) return thunk->kind->enqueue(run, thunk);
  xrt_graph_settings settings = xrt_graph_cache_settings(xrt_context_of(run));
  return xrt_graph_launch_thunk(run, &settings, thunk);
}

static __attribute__((noinline)) xrt_status enqueue_slow_path(xrt_run *run, const xrt_thunk *thunk) {
  const xrt_context *context = xrt_context_of(run);
  size_t observer_count = thunk->traits & XRT_THUNK_TRANSPARENT ? 0 : context->observers.count;
  uint32_t home = xrt_run_switch(run, thunk->stream_index ? thunk->stream_index : run->stream_index);
  xrt_status status = XRT_OK;
  size_t entered = 0;
  while (entered < observer_count && status == XRT_OK) {
    const xrt_observer *observer = &context->observers.list[entered++];
    status = observer->before(run, thunk, observer->object);
  }
  if (status == XRT_OK) status = enqueue_observed(run, thunk);
  while (entered > 0 && status == XRT_OK) {
    const xrt_observer *observer = &context->observers.list[--entered];
    status = observer->after(run, thunk, observer->object);
  }
  xrt_run_switch(run, home);
  return status;
}

static inline xrt_status enqueue(xrt_run *run, const xrt_thunk *thunk) {
  bool is_plain = !thunk->stream_index && !xrt_context_of(run)->observers.count;
  xrt_status status = is_plain ? thunk->kind->enqueue(run, thunk) : enqueue_slow_path(run, thunk);
  if (status != XRT_OK) xrt_thunk_blame(thunk, run->error);
  return status;
}

static inline xrt_status take_step(xrt_context *context, const xrt_step *step) {
  xrt_run *run = &context->run;
  xrt_graphs *graphs = &context->sets.current->graphs;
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
  const xrt_schedule *schedule =
      context->request.schedules ? &context->request.schedules[sequence->index] : NULL;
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
  xrt_buffer_set *guess = context->sets.current && !is_binding ? context->sets.current->successor : NULL;
  if (!guess || !are_same(guess->buffers + input_count, outputs, output_count) ||
      !are_same(guess->buffers, inputs, input_count)) {
    return xrt_buffer_sets_select(context, inputs, outputs, is_binding, error);
  }
  context->sets.current = guess;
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
  const xrt_schedule *root =
      context->graphs.plan ? &context->graphs.plan->schedules[context->program->root.index] : NULL;
  return root && root->step_count == 1 && !root->steps->thunk && context->run.cuda->cuStreamGetCaptureInfo &&
         context->run.cuda->cuStreamUpdateCaptureDependencies;
}

static xrt_status join_capture(xrt_context *context) {
  if (!context->program->needs_predicate) return xrt_run_sequence(&context->run, &context->program->root);
  xrt_graph_settings settings = xrt_graph_cache_settings(context);
  return xrt_graphs_join_capture(&context->run, &settings);
}

static xrt_status check_capture(const xrt_context *context, xrt_error *error) {
  const xrt_program *program = context->program;
  const xrt_thunk *obstacle =
      program->needs_host || is_one_graph(context) ? program->needs_host : program->needs_predicate;
  if (obstacle) return refuse_capture(obstacle, error);
  if (!context->observers.count) return XRT_OK;
  return xrt_fail(error, XRT_INVALID_ARGUMENT, "a context that profiles or checks cannot join a capture");
}

/* Side streams are joined even after a failure, so that waiting for the request's stream covers them. */
static __attribute__((cold)) xrt_status abandon(xrt_context *context, xrt_status status) {
  xrt_run *run = &context->run;
  xrt_error ignored, *error = run->error;
  /* To a thunk that waits, cancelling looks like its deadline. */
  if (status == XRT_TIMEOUT && xrt_run_is_cancelled(run)) status = xrt_limits_stop(context);
  run->error = &ignored;
  /* The loops that the request has launched must end too. */
  if (status == XRT_TIMEOUT) (void)xrt_limits_stop(context);
  if (context->side_streams.streams) (void)xrt_side_streams_join(context);
  if (context->order.records_each_request && !context->request.is_captured) (void)xrt_order_record(context);
  run->error = error;
  xrt_watchers_notify_quietly(&context->watchers, run, XRT_WAIT_ABANDONED);
  return status;
}

/* Refuses inputs that an earlier request left unfinished. This one's outputs are about to be overwritten. */
static __attribute__((cold)) xrt_status check_partial_outputs(xrt_context *context) {
  const xrt_program *program = context->program;
  xrt_partial_outputs *partial = &context->scope.device->partial_outputs;
  for (size_t i = 0; i < program->tensor_count; i++) {
    xrt_buffer used = {context->sets.current->buffers[i].data, program->tensors[i].size};
    if (i >= program->info.input_count) {
      xrt_partial_outputs_forget(partial, used);
      continue;
    }
    xrt_status status = xrt_partial_outputs_check(partial, used, context->run.error);
    if (status == XRT_OK) continue;
    xrt_error_prefix(context->run.error, "input %s", program->tensors[i].name);
    return status;
  }
  return XRT_OK;
}

static inline xrt_status follow_earlier_requests(xrt_context *context, CUstream stream) {
  const xrt_limits *limits = &context->limits;
  if (!xrt_order_keeps_stream(&context->order, stream)) XRT_TRY(xrt_order_change_stream(context, stream));
  bool may_have_failed = limits->has_iteration_limit || xrt_limits_are_signalled(limits);
  return may_have_failed ? xrt_settle_earlier_requests(context, stream) : XRT_OK;
}

static inline void begin_request(xrt_context *context, CUstream stream, bool is_captured) {
  xrt_run *run = &context->run;
  xrt_buffer_set *set = context->sets.current;
  const xrt_plan *plan = context->graphs.plan;
  context->request.stream = run->stream = stream;
  context->request.is_captured = is_captured;
  context->request.schedules = plan && set->is_ready && !is_captured ? plan->schedules : NULL;
  context->request.seed = 0;
  context->limits.host_iterations = 0;
  run->request = ++context->statistics.executions;
  run->bases = set->bases;
  run->is_launching = true;
  atomic_store_explicit(&set->last_stream, stream, memory_order_relaxed);
  atomic_store_explicit(&set->last_request, run->request, memory_order_relaxed);
  if (is_captured) return;
  atomic_store_explicit(&context->limits.activity.request, run->request, memory_order_relaxed);
  context->order.is_pending = true;
  context->order.is_recorded = false;
}

static inline xrt_status enqueue_request(xrt_context *context, bool is_captured) {
  bool is_staged = context->sets.current->is_staged;
  if (is_staged) XRT_TRY(xrt_buffer_sets_stage(context, true));
  if (context->side_streams.streams) XRT_TRY(xrt_side_streams_fork(context));
  XRT_TRY(is_captured ? join_capture(context) : xrt_run_sequence(&context->run, &context->program->root));
  if (context->side_streams.streams) XRT_TRY(xrt_side_streams_join(context));
  if (is_staged) XRT_TRY(xrt_buffer_sets_stage(context, false));
  return context->order.records_each_request && !is_captured ? xrt_order_record(context) : XRT_OK;
}

static inline xrt_status run_request(xrt_context *context, const xrt_buffer *inputs, size_t input_count,
                                     const xrt_buffer *outputs, size_t output_count, CUstream stream,
                                     xrt_error *error) {
  CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
  XRT_TRY(XRT_CUDA(context->run.cuda, error, cuStreamIsCapturing, stream, &capture));
  bool is_captured = capture != CU_STREAM_CAPTURE_STATUS_NONE;
  context->limits.timeout_start = 0;
  XRT_TRY(is_captured ? check_capture(context, error) : follow_earlier_requests(context, stream));
  XRT_TRY(select_buffers(context, inputs, input_count, outputs, output_count, false, error));
  if (xrt_partial_outputs_exist(&context->scope.device->partial_outputs))
    XRT_TRY(check_partial_outputs(context));
  if (!context->graphs.only_launches || is_captured) XRT_TRY(xrt_context_relax_capture(context));
  if (!context->sets.current->is_ready && !is_captured) XRT_TRY(xrt_graph_cache_make_ready(context));
  begin_request(context, stream, is_captured);
  xrt_status status = enqueue_request(context, is_captured);
  return status == XRT_OK ? XRT_OK : abandon(context, status);
}

xrt_status xrt_execute(xrt_context *context, const xrt_buffer *inputs, size_t input_count,
                       const xrt_buffer *outputs, size_t output_count, xrt_stream stream, xrt_error *error) {
  XRT_ENSURE_ERROR(error);
  XRT_REQUIRE(context, error);
  XRT_TRY(xrt_context_enter(context, error));
  xrt_status status = run_request(context, inputs, input_count, outputs, output_count, stream, error);
  xrt_context_leave(context);
  return status;
}

static xrt_status prepare_bound_set(xrt_context *context) {
  xrt_graphs *graphs = &context->sets.current->graphs;
  bool is_new = !graphs->graphs;
  XRT_TRY(xrt_context_relax_capture(context));
  XRT_TRY(xrt_graph_cache_make_ready(context));
  /* An upload of older graphs would wait for their launches. */
  return is_new ? xrt_graphs_upload(graphs, &context->run) : XRT_OK;
}

xrt_status xrt_context_bind(xrt_context *context, const xrt_buffer *inputs, size_t input_count,
                            const xrt_buffer *outputs, size_t output_count, xrt_error *error) {
  XRT_ENSURE_ERROR(error);
  XRT_REQUIRE(context, error);
  XRT_TRY(xrt_context_enter(context, error));
  xrt_status status = select_buffers(context, inputs, input_count, outputs, output_count, true, error);
  if (status == XRT_OK && !context->sets.current->is_ready) status = prepare_bound_set(context);
  xrt_context_leave(context);
  return status;
}
