#include <inttypes.h>

#include "runtime/execute/context.h"

void xrt_context_set_limits(xrt_context *context, xrt_request_limits limits) {
  context->limits.deadline = limits.deadline.nanoseconds;
  context->limits.cancellation.parent = limits.is_cancelled;
  if (!context->limits.activity.gpu && (context->limits.has_device_loops || context->watchers.any_polls)) {
    xrt_activity_attach(&context->limits.activity, context->scope.device);
  }
}

/* The first cause stays. */
static void signal_stop(xrt_limits *limits, xrt_status cause) {
  uint32_t none = 0;
  __atomic_compare_exchange_n(&limits->signals->stop, &none, cause, false, __ATOMIC_SEQ_CST,
                              __ATOMIC_SEQ_CST);
}

void xrt_context_cancel(xrt_context *context) {
  if (!context || xrt_is_forked()) return;
  context->limits.cancellation.is_cancelled = true;
  signal_stop(&context->limits, XRT_CANCELLED);
}

static xrt_status fail_stopped(xrt_status cause, xrt_error *error) {
  if (cause == XRT_CANCELLED) return xrt_fail(error, XRT_CANCELLED, "the request was cancelled");
  return xrt_fail(error, XRT_TIMEOUT, "the request was stopped at its deadline");
}

xrt_status xrt_fail_loop_limit(const xrt_context_options *options, xrt_error *error) {
  return xrt_fail(error, XRT_ABORTED, "the loop was stopped at the context's limit of %" PRIu64 " iterations",
                  options->max_loop_iterations);
}

static xrt_status check_device_loops(const xrt_context *context, xrt_error *error) {
  const xrt_loop_signals *signals = context->limits.signals;
  uint32_t loop = __atomic_load_n(&signals->stopped_loop, __ATOMIC_ACQUIRE);
  if (!loop) return XRT_OK;
  xrt_status status = loop & XRT_LOOP_AT_LIMIT
                          ? xrt_fail_loop_limit(&context->options, error)
                          : fail_stopped(__atomic_load_n(&signals->stop, __ATOMIC_RELAXED), error);
  size_t index = (loop & ~XRT_LOOP_AT_LIMIT) - 1;
  if (index < context->program->thunk_count) xrt_thunk_blame(context->program->thunks[index], error);
  return status;
}

/* With the partial outputs' lock held. A stop signal hits every request that is under way, and a request that
 * can reach the limit on iterations runs alone, so a failure belongs to all that are not settled. */
static bool add_partial_outputs(xrt_context *context) {
  xrt_limits *limits = &context->limits;
  const xrt_program *program = context->program;
  xrt_error cause;
  if (check_device_loops(context, &cause) == XRT_OK) return true;
  uint64_t known = XRT_MAX(limits->collected, (uint64_t)limits->settled), latest = known;
  for (size_t i = 0; i < context->sets.count; i++) {
    const xrt_buffer_set *set = context->sets.slots[i];
    uint64_t request = set->last_request;
    for (size_t j = program->info.input_count; j < program->tensor_count && request > known; j++) {
      xrt_partial_output output = {
          &limits->source, request, set->last_stream, {set->buffers[j].data, program->tensors[j].size}};
      if (output.buffer.size &&
          !xrt_partial_outputs_add(&context->scope.device->partial_outputs, output, &cause))
        return false;
    }
    latest = XRT_MAX(latest, request);
  }
  limits->collected = latest;
  return true;
}

static void collect(void *context) {
  (void)add_partial_outputs(context);
}

xrt_status xrt_limits_open(xrt_context *context, xrt_error *error) {
  xrt_limits *limits = &context->limits;
  const xrt_program *program = context->program;
  limits->deadline = INT64_MAX;
  limits->signals = &limits->unused_signals;
  if (!context->graphs.plan || !context->executable->has_conditional_nodes ||
      !(program->traits & XRT_THUNK_LOOP))
    return XRT_OK;
  CUdeviceptr signals;
  XRT_TRY(
      xrt_scope_allocate(&context->scope, XRT_MEMORY_PINNED_HOST, sizeof(xrt_loop_signals), &signals, error));
  limits->signals = xrt_pointer(signals);
  *limits->signals = (xrt_loop_signals){0};
  limits->has_device_loops = true;
  limits->has_iteration_limit = context->options.max_loop_iterations && program->needs_predicate;
  limits->source = (xrt_output_source){.collect = collect, .object = context};
  xrt_partial_outputs_attach(&context->scope.device->partial_outputs, &limits->source);
  return XRT_OK;
}

/* A wait that timed out on collectives has recorded the event, as the request's stream may be gone by now. */
static void abort_collectives(xrt_context *context) {
  const xrt_stream_order *order = &context->order;
  xrt_run *run = &context->run;
  if (!context->watchers.any_polls || !order->is_pending || !order->is_recorded) return;
  if (run->cuda->cuEventQuery(order->event) != CUDA_ERROR_NOT_READY) return;
  run->stream = context->own_stream;
  (void)run->cuda->cuStreamWaitEvent(run->stream, order->event, 0);
  xrt_watchers_notify_quietly(&context->watchers, run, XRT_WAIT_EXPIRED);
}

void xrt_limits_close(xrt_context *context) {
  xrt_limits *limits = &context->limits;
  limits->cancellation.parent = NULL;
  if (limits->has_device_loops) {
    signal_stop(limits, XRT_CANCELLED);
    xrt_partial_outputs_detach(&context->scope.device->partial_outputs, &limits->source);
  }
  abort_collectives(context);
  if (limits->activity.gpu) xrt_activity_detach(&limits->activity, context->scope.device);
}

xrt_deadline xrt_limits_deadline_within(xrt_context *context, int64_t timeout_ms) {
  xrt_limits *limits = &context->limits;
  xrt_deadline deadline = {limits->deadline, &limits->cancellation};
  if (timeout_ms <= 0) return deadline;
  if (!limits->timeout_start) limits->timeout_start = xrt_clock_nanoseconds();
  deadline.nanoseconds =
      XRT_MIN(deadline.nanoseconds, xrt_deadline_from(limits->timeout_start, timeout_ms).nanoseconds);
  return deadline;
}

xrt_deadline xrt_limits_deadline(xrt_context *context) {
  return xrt_limits_deadline_within(context, context->options.timeout_ms);
}

xrt_deadline xrt_run_deadline(const xrt_run *run) {
  const xrt_limits *limits = &xrt_context_of(run)->limits;
  xrt_deadline timeout = xrt_deadline_after(xrt_peer_timeout_ms(run->options));
  return (xrt_deadline){XRT_MIN(timeout.nanoseconds, limits->deadline), &limits->cancellation};
}

void xrt_run_restart_timeout(xrt_run *run) {
  xrt_context_of(run)->limits.timeout_start = 0;
}

bool xrt_run_is_cancelled(const xrt_run *run) {
  return xrt_is_cancelled(&xrt_context_of(run)->limits.cancellation);
}

CUdeviceptr xrt_run_loop_signals(const xrt_run *run) {
  return (uintptr_t)xrt_context_of(run)->limits.signals;
}

xrt_status xrt_limits_stop(xrt_context *context) {
  xrt_status cause = xrt_run_is_cancelled(&context->run) ? XRT_CANCELLED : XRT_TIMEOUT;
  signal_stop(&context->limits, cause);
  return fail_stopped(cause, context->run.error);
}

xrt_status xrt_limits_check(xrt_context *context) {
  XRT_TRY(check_device_loops(context, context->run.error));
  return xrt_deadline_has_passed(xrt_limits_deadline(context)) ? xrt_limits_stop(context) : XRT_OK;
}

static void clear_signals(xrt_context *context) {
  xrt_limits *limits = &context->limits;
  __atomic_store_n(&limits->signals->stopped_loop, 0, __ATOMIC_SEQ_CST);
  __atomic_store_n(&limits->signals->stop, 0, __ATOMIC_SEQ_CST);
  limits->settled = context->statistics.executions;
}

xrt_status xrt_limits_report(xrt_context *context) {
  xrt_partial_outputs *outputs = &context->scope.device->partial_outputs;
  xrt_status status = check_device_loops(context, context->run.error);
  pthread_mutex_lock(&outputs->lock);
  xrt_partial_outputs_dismiss(outputs, &context->limits.source, context->limits.settled + 1);
  clear_signals(context);
  pthread_mutex_unlock(&outputs->lock);
  /* In the reverse of xrt_context_cancel's order, so that the flag is never left without the signal. */
  context->limits.cancellation.is_cancelled = false;
  return status;
}

xrt_status xrt_limits_defer_report(xrt_context *context) {
  xrt_limits *limits = &context->limits;
  if (!xrt_limits_are_signalled(limits)) {
    limits->settled = context->statistics.executions;
    return XRT_OK;
  }
  xrt_partial_outputs *outputs = &context->scope.device->partial_outputs;
  pthread_mutex_lock(&outputs->lock);
  bool is_added = add_partial_outputs(context);
  if (is_added) clear_signals(context);
  pthread_mutex_unlock(&outputs->lock);
  /* The request that is starting may have been cancelled meanwhile. */
  if (limits->cancellation.is_cancelled) signal_stop(limits, XRT_CANCELLED);
  return is_added ? XRT_OK : xrt_fail_memory(context->run.error);
}
