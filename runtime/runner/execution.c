#include "runtime/runner/execution.h"

#include "runtime/runner/launch_order.h"
#include "runtime/runner/staging.h"
#include "runtime/runner/state.h"

enum { CANCEL_POLL_MS = 5 };

xrt_status xrt_limits_check_before_start(xrt_request_limits limits, xrt_error *error) {
  if (limits.is_cancelled && *limits.is_cancelled) {
    return xrt_fail(error, XRT_CANCELLED, "the request was cancelled before it started");
  }
  if (!xrt_deadline_has_passed(limits.deadline)) return XRT_OK;
  return xrt_fail(error, XRT_TIMEOUT, "the request's deadline passed before it could start");
}

xrt_status xrt_limits_wait_before_start(xrt_runner *runner, xrt_request_limits limits, xrt_error *error) {
  XRT_TRY(xrt_limits_check_before_start(limits, error));
  (void)xrt_condition_wait(&runner->changed, &runner->lock,
                           limits.is_cancelled ? xrt_deadline_after(CANCEL_POLL_MS) : limits.deadline);
  return XRT_OK;
}

static xrt_status synchronize(const xrt_instance *instance, size_t rank, xrt_error *error) {
  const xrt_device *device = instance->ranks[rank].scope.device;
  xrt_guard guard;
  XRT_TRY(xrt_device_enter(device, &guard, error));
  xrt_status status = XRT_CUDA(&device->cuda, error, cuStreamSynchronize, xrt_rank_stream(instance, rank));
  xrt_device_leave(device, &guard);
  return status;
}

/* After a failure, copies may still be reading the caller's arrays or the pinned memory. */
static void drain(const xrt_instance *instance) {
  xrt_error ignored;
  for (size_t i = 0; i < instance->call.layout->rank_count; i++) (void)synchronize(instance, i, &ignored);
}

/* Keeps what the calls say about their outputs. */
static xrt_status keep_calls(xrt_instance *instance, const xrt_batch *batch, bool is_inline,
                             xrt_error *error) {
  xrt_staged_call *call = &instance->call;
  size_t size = call->variant->function->info.output_count * sizeof(xrt_value);
  XRT_TRY(xrt_host_buffer_reserve(&instance->sizes, batch->count * sizeof batch->sizes, error));
  int64_t *sizes = instance->sizes.data;
  for (size_t i = 0; i < batch->count; i++) xrt_batch_call_sizes(batch, i, sizes + i * XRT_MAX_SIZES);
  call->call_sizes = sizes;
  call->outputs = batch->first.outputs;
  if (!size || (is_inline && batch->count == 1)) return XRT_OK;
  XRT_TRY(xrt_host_buffer_reserve(&instance->outputs, batch->count * size, error));
  for (size_t i = 0; i < batch->count; i++) {
    memcpy((char *)instance->outputs.data + i * size, xrt_batch_call(batch, i)->outputs, size);
  }
  call->outputs = instance->outputs.data;
  return XRT_OK;
}

/* The event is recorded on the caller's thread, where CU_STREAM_PER_THREAD means the caller's stream. */
static xrt_status follow_stream(xrt_instance *instance, CUstream stream, xrt_error *error) {
  const xrt_device *device = instance->ranks->scope.device;
  xrt_guard guard;
  XRT_TRY(xrt_device_enter_to_enqueue(device, &guard, error));
  xrt_status status = XRT_CUDA(&device->cuda, error, cuEventRecord, instance->inputs_ready, stream);
  if (status == XRT_OK) {
    status =
        XRT_CUDA(&device->cuda, error, cuStreamWaitEvent, instance->call.stream, instance->inputs_ready, 0);
  }
  xrt_device_leave(device, &guard);
  return status;
}

xrt_status xrt_execution_stage(xrt_instance *instance, const xrt_batch *batch, xrt_request_limits limits,
                               bool is_inline, xrt_error *error) {
  xrt_staged_call *call = &instance->call;
  bool uses_callers_stream = batch->device_array && is_inline;
  call->variant = batch->variant;
  call->layout = &instance->runner->layouts[batch->variant->index];
  call->on_enqueue = batch->first.on_enqueue;
  call->user = batch->first.user;
  call->call_count = batch->count;
  call->is_padded = batch->is_padded;
  call->stream = uses_callers_stream ? batch->first.stream : instance->ranks->stream;
  call->limits = limits;
  call->state = batch->variant->function->info.has_state ? batch->first.state : NULL;
  call->has_started = false;
  XRT_TRY(keep_calls(instance, batch, is_inline, error));
  XRT_TRY(xrt_instance_load(instance, batch->variant, error));
  if (batch->device_array && !is_inline) XRT_TRY(follow_stream(instance, batch->first.stream, error));
  xrt_status status = xrt_stage_inputs(instance, batch, error);
  if (status != XRT_OK) {
    drain(instance);
  } else if (call->state) {
    xrt_state_take_turn(call->state, &call->turn, limits.deadline);
  }
  return status;
}

static xrt_context *context_of(const xrt_instance *instance, size_t rank) {
  return instance->ranks[rank].contexts[instance->call.variant->index];
}

static xrt_status execute(const xrt_instance *instance, size_t rank, xrt_error *error) {
  const xrt_staged_call *call = &instance->call;
  const xrt_function_entry *function = call->variant->function;
  const xrt_buffer *buffers = instance->ranks[rank].buffers;
  bool is_profiled = call->on_enqueue && rank == 0;
  xrt_context_set_limits(context_of(instance, rank), call->limits);
  if (is_profiled) call->on_enqueue(call->user, call->stream, false);
  xrt_status status = xrt_execute(context_of(instance, rank), buffers, function->program_input_count,
                                  buffers + function->program_input_count, function->program_output_count,
                                  xrt_rank_stream(instance, rank), error);
  if (is_profiled) call->on_enqueue(call->user, call->stream, true);
  return status;
}

static xrt_status execute_with_copies(xrt_instance *instance, size_t rank, xrt_error *error) {
  xrt_staged_call *call = &instance->call;
  const xrt_driver *cuda = instance->ranks[rank].scope.cuda;
  CUstream stream = xrt_rank_stream(instance, rank);
  CUevent state_ready = call->state ? call->state->ranks[rank].ready : NULL;
  if (state_ready) XRT_TRY(XRT_CUDA(cuda, error, cuStreamWaitEvent, stream, state_ready, 0));
  const xrt_context_statistics *statistics = xrt_context_get_statistics(context_of(instance, rank));
  uint64_t executions = statistics->executions;
  xrt_status status = execute(instance, rank, error);
  if (!instance->threads) call->has_started = xrt_has_started(status, statistics, executions);
  if (status == XRT_OK && call->has_staged_outputs) status = xrt_fetch_outputs(instance, rank, error);
  if (!state_ready) return status;
  /* The state's next call must follow even the part of a request that failed. */
  CUresult result = cuda->cuEventRecord(state_ready, stream);
  return status != XRT_OK ? status : xrt_driver_check(cuda, result, "cuEventRecord", error);
}

static xrt_status enqueue(xrt_instance *instance, size_t rank, xrt_error *error) {
  const xrt_device *device = instance->ranks[rank].scope.device;
  xrt_guard guard;
  XRT_TRY(xrt_device_enter_to_enqueue(device, &guard, error));
  xrt_status status = execute_with_copies(instance, rank, error);
  xrt_device_leave(device, &guard);
  return status;
}

/* Graphs are built before any rank starts, as allocating while a peer is inside NCCL can deadlock. */
static xrt_status enqueue_together(void *object, size_t rank, xrt_error *error) {
  xrt_instance *instance = object;
  const xrt_staged_call *call = &instance->call;
  const xrt_function_entry *function = call->variant->function;
  const xrt_buffer *buffers = instance->ranks[rank].buffers;
  bool takes_part = rank < call->layout->rank_count;
  xrt_status status = XRT_OK;
  if (takes_part) {
    status = xrt_context_bind(context_of(instance, rank), buffers, function->program_input_count,
                              buffers + function->program_input_count, function->program_output_count, error);
  }
  if (xrt_threads_agree(instance->threads, status == XRT_OK) && takes_part) {
    if (rank == 0) instance->call.has_started = true;
    status = enqueue(instance, rank, error);
  }
  return xrt_blame_rank(instance->runner, call->variant, rank, status, error);
}

static xrt_status wait_for_rank(void *object, size_t rank, xrt_error *error) {
  const xrt_instance *instance = object;
  const xrt_staged_call *call = &instance->call;
  if (rank >= call->layout->rank_count) return XRT_OK;
  /* A request can end badly on one rank, as by a check, and still finish on the others. */
  if (instance->threads) xrt_set_cancellation_token(NULL);
  xrt_status status = xrt_wait(context_of(instance, rank), XRT_FOREVER, error);
  if (status == XRT_OK && call->has_staged_outputs) status = synchronize(instance, rank, error);
  return status == XRT_OK ? XRT_OK : xrt_blame_rank(instance->runner, call->variant, rank, status, error);
}

static xrt_status enqueue_all(xrt_instance *instance, xrt_error *error) {
  xrt_staged_call *call = &instance->call;
  XRT_TRY(xrt_limits_check_before_start(call->limits, error));
  if (!instance->threads && !call->layout->has_collectives) {
    if (call->state || call->has_staged_outputs) return enqueue(instance, 0, error);
    call->has_started = true;
    return execute(instance, 0, error);
  }
  uint64_t gpus =
      call->layout->has_collectives ? xrt_gpu_set(instance->replica->devices, call->layout->rank_count) : 0;
  while (!xrt_launch_order_try_enter(gpus)) XRT_TRY(xrt_limits_check_before_start(call->limits, error));
  xrt_status status = instance->threads
                          ? xrt_threads_run(instance->threads, enqueue_together, instance, error)
                          : enqueue(instance, 0, error);
  xrt_launch_order_leave(gpus);
  return status;
}

/* The limits point into the request, which is about to be given back. */
static void forget_limits(const xrt_instance *instance) {
  for (size_t i = 0; i < instance->call.layout->rank_count; i++) {
    xrt_context_set_limits(context_of(instance, i), XRT_NO_LIMITS);
  }
}

static void abandon(xrt_instance *instance) {
  const xrt_staged_call *call = &instance->call;
  xrt_error ignored;
  if (!call->has_started) return;
  /* The other ranks would wait on their GPUs for the one that failed. */
  for (size_t i = 0; i < call->layout->rank_count; i++) xrt_context_cancel(context_of(instance, i));
  (void)xrt_instance_each_rank(instance, wait_for_rank, instance, &ignored);
}

xrt_status xrt_execution_finish(xrt_instance *instance, xrt_error *error) {
  xrt_staged_call *call = &instance->call;
  const xrt_function_entry *function = call->variant->function;
  xrt_status status =
      call->state ? xrt_state_await_launch(call->state, &call->turn, function, call->limits, error) : XRT_OK;
  if (status == XRT_OK) status = enqueue_all(instance, error);
  if (call->state) xrt_state_launched(call->state, &call->turn);
  if (status == XRT_OK) {
    status = xrt_instance_each_rank(instance, wait_for_rank, instance, error);
  } else {
    abandon(instance);
  }
  if (xrt_limits_are_set(call->limits)) forget_limits(instance);
  if (status == XRT_OK && call->has_staged_outputs) status = xrt_deliver_outputs(instance, error);
  /* Its communicators may have been aborted. A check that failed leaves them, and its records, as they are.
   */
  if (status != XRT_OK && call->has_started && call->layout->has_collectives &&
      !(status == XRT_ABORTED && instance->runner->context_options.observe)) {
    xrt_instance_unload(instance, call->variant);
  }
  if (status != XRT_OK) drain(instance);
  return call->state ? xrt_state_finish(call->state, &call->turn, function, call->has_started, status, error)
                     : status;
}
