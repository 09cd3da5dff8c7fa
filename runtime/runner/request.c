#include "runtime/runner/request.h"

#include <stdlib.h>

#include "runtime/base/options.h"
#include "runtime/base/thread.h"
#include "runtime/runner/direct.h"
#include "runtime/runner/execution.h"
#include "runtime/runner/state.h"

struct xrt_request {
  xrt_runner *runner;
  xrt_request *next_free;
  atomic_bool is_cancelled, has_ended;
  bool is_held; /* By the caller. Guarded by the runner's lock. */
  xrt_completion *on_completion;
  void *user;
  xrt_error error; /* Its status is the request's. */
};

/* A completion runs on an instance's own thread, which must not wait for that instance. */
static _Thread_local bool is_in_completion;

static xrt_status find_replica_of(xrt_runner *runner, const void *array, xrt_replica **out_replica,
                                  xrt_error *error) {
  const xrt_device *first = runner->devices[0];
  int ordinal = -1;
  xrt_guard guard;
  XRT_TRY(xrt_device_enter_to_enqueue(first, &guard, error));
  /* An address that CUDA does not know is refused later, with its tensor's name. */
  (void)first->cuda.cuPointerGetAttribute(&ordinal, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, (uintptr_t)array);
  xrt_device_leave(first, &guard);
  for (size_t i = 0; i < runner->info.replica_count && !*out_replica; i++) {
    if (runner->replicas[i].devices[0]->info.ordinal == ordinal) *out_replica = &runner->replicas[i];
  }
  return XRT_OK;
}

/* Gives NULL if any replica will do. */
static xrt_status choose_replica(xrt_runner *runner, const xrt_batch *batch, xrt_replica **out_replica,
                                 xrt_error *error) {
  const xrt_model_function *function = &batch->variant->function->info;
  xrt_state *state = batch->first.state;
  *out_replica = NULL;
  if (state && state->runner != runner) {
    return xrt_fail(error, XRT_INVALID_ARGUMENT, "the state belongs to another runner");
  }
  if (function->has_state) {
    if (!state)
      return xrt_fail(error, XRT_INVALID_ARGUMENT, "%s has state, so its call needs one", function->name);
    *out_replica = state->replica;
  } else if (batch->device_array && runner->info.replica_count > 1) {
    return find_replica_of(runner, batch->device_array, out_replica, error);
  }
  return XRT_OK;
}

/* With the lock held. Replicas take turns. */
static xrt_instance *take_idle(xrt_runner *runner, xrt_replica *wanted) {
  for (size_t i = 0; !wanted && i < runner->info.replica_count; i++) {
    xrt_replica *next = &runner->replicas[runner->next_replica];
    if (++runner->next_replica == runner->info.replica_count) runner->next_replica = 0;
    if (next->idle) wanted = next;
  }
  xrt_instance *instance = wanted ? wanted->idle : NULL;
  if (!instance) return NULL;
  wanted->idle = instance->next_idle;
  instance->is_busy = true;
  return instance;
}

/* With the lock held. */
static void put_back(xrt_instance *instance) {
  instance->is_busy = false;
  instance->next_idle = instance->replica->idle;
  instance->replica->idle = instance;
  pthread_cond_broadcast(&instance->runner->changed);
}

static void release(xrt_instance *instance) {
  pthread_mutex_lock(&instance->runner->lock);
  put_back(instance);
  pthread_mutex_unlock(&instance->runner->lock);
}

static xrt_status acquire(xrt_runner *runner, xrt_replica *replica, xrt_request_limits limits,
                          xrt_instance **out_instance, xrt_error *error) {
  xrt_status status = XRT_OK;
  pthread_mutex_lock(&runner->lock);
  if (runner->is_closed) status = xrt_fail(error, XRT_CANCELLED, "the runner is being destroyed");
  while (status == XRT_OK && !(*out_instance = take_idle(runner, replica))) {
    status = is_in_completion ? xrt_fail(error, XRT_BUSY, "no instance is free, and a completion cannot wait")
                              : xrt_limits_wait_before_start(runner, limits, error);
  }
  pthread_mutex_unlock(&runner->lock);
  return status;
}

static xrt_request_limits limits_of(const xrt_call *call) {
  xrt_request_limits limits = XRT_NO_LIMITS;
  if (call->timeout_ms > 0) limits.deadline = xrt_deadline_after(call->timeout_ms);
  limits.is_cancelled = (const atomic_bool *)call->is_cancelled;
  return limits;
}

/* False if the call must take the long way. */
static bool try_direct(xrt_runner *runner, const xrt_call *call, xrt_status *out_status, xrt_error *error) {
  const xrt_function_entry *function = xrt_direct_function(runner, call);
  if (!function || xrt_is_forked()) return false;
  xrt_state *state = call->state;
  xrt_turn turn;
  pthread_mutex_lock(&runner->lock);
  bool is_free = runner->replicas->idle && (!state || xrt_state_try_turn(state, &turn));
  xrt_instance *instance = is_free ? take_idle(runner, runner->replicas) : NULL;
  pthread_mutex_unlock(&runner->lock);
  if (!instance) return false;
  xrt_context *context = xrt_direct_match(instance, function, call);
  bool has_started = false;
  *out_status = context ? xrt_direct_run(instance, function, context, call->stream, limits_of(call),
                                         &has_started, error)
                        : XRT_OK;
  pthread_mutex_lock(&runner->lock);
  if (state) xrt_state_end_turn(state, &turn, function, has_started, *out_status);
  put_back(instance);
  pthread_mutex_unlock(&runner->lock);
  return context != NULL;
}

static xrt_status run(xrt_runner *runner, const xrt_call *calls, size_t count, xrt_error *error) {
  xrt_batch batch;
  xrt_replica *replica;
  xrt_instance *instance;
  XRT_TRY(xrt_check_not_forked(error));
  XRT_TRY(xrt_batch_check(runner, calls, count, &batch, error));
  XRT_TRY(choose_replica(runner, &batch, &replica, error));
  xrt_request_limits limits = limits_of(calls);
  XRT_TRY(acquire(runner, replica, limits, &instance, error));
  xrt_status status = xrt_execution_stage(instance, &batch, limits, true, error);
  if (status == XRT_OK) status = xrt_execution_finish(instance, error);
  release(instance);
  return status;
}

xrt_status xrt_runner_run(xrt_runner *runner, const xrt_call *call, xrt_error *error) {
  XRT_ENSURE_ERROR(error);
  XRT_REQUIRE(runner, error);
  XRT_REQUIRE(call, error);
  xrt_status status;
  return try_direct(runner, call, &status, error) ? status : run(runner, call, 1, error);
}

xrt_status xrt_runner_run_batch(xrt_runner *runner, const xrt_call *calls, size_t call_count,
                                xrt_error *error) {
  XRT_ENSURE_ERROR(error);
  XRT_REQUIRE(runner, error);
  XRT_REQUIRE(calls, error);
  return call_count == 1 ? xrt_runner_run(runner, calls, error) : run(runner, calls, call_count, error);
}

/* With the lock held. */
static void recycle(xrt_request *request) {
  request->next_free = request->runner->free_requests;
  request->runner->free_requests = request;
}

/* Entered and left with the lock held. The instance is free before the completion, which can then submit. */
static void serve_request(xrt_instance *instance, xrt_request *request) {
  xrt_runner *runner = instance->runner;
  pthread_mutex_unlock(&runner->lock);
  request->error.status = xrt_execution_finish(instance, &request->error);
  pthread_mutex_lock(&runner->lock);
  instance->submitted = NULL;
  put_back(instance);
  if (request->on_completion) {
    pthread_mutex_unlock(&runner->lock);
    is_in_completion = true;
    request->on_completion(request->user, request->error.status == XRT_OK ? NULL : &request->error);
    is_in_completion = false;
    pthread_mutex_lock(&runner->lock);
    pthread_cond_broadcast(&runner->changed);
  }
  request->has_ended = true;
  if (!request->is_held) recycle(request);
}

static void *serve(void *object) {
  xrt_instance *instance = object;
  xrt_runner *runner = instance->runner;
  pthread_mutex_lock(&runner->lock);
  /* A busy instance may be about to get a request from a completion. */
  while (!runner->is_closed || instance->is_busy) {
    if (instance->submitted) {
      serve_request(instance, instance->submitted);
    } else {
      pthread_cond_wait(runner->is_closed ? &runner->changed : &instance->woken, &runner->lock);
    }
  }
  pthread_mutex_unlock(&runner->lock);
  return NULL;
}

/* Gives the instance its thread, and a request from the pool. */
static xrt_status prepare(xrt_instance *instance, xrt_request **out_request, xrt_error *error) {
  xrt_runner *runner = instance->runner;
  pthread_mutex_lock(&runner->lock);
  xrt_status status =
      instance->has_worker ? XRT_OK : xrt_thread_start(&instance->worker, serve, instance, error);
  instance->has_worker = status == XRT_OK;
  xrt_request *request = status == XRT_OK ? runner->free_requests : NULL;
  if (request) runner->free_requests = request->next_free;
  pthread_mutex_unlock(&runner->lock);
  XRT_TRY(status);
  if (!request && !(request = malloc(sizeof *request))) return xrt_fail_memory(error);
  request->runner = runner;
  atomic_init(&request->is_cancelled, false);
  atomic_init(&request->has_ended, false);
  *out_request = request;
  return XRT_OK;
}

xrt_status xrt_runner_submit(xrt_runner *runner, const xrt_call *calls, size_t call_count,
                             xrt_request **out_request, xrt_error *error) {
  XRT_ENSURE_ERROR(error);
  if (out_request) *out_request = NULL;
  XRT_REQUIRE(runner, error);
  XRT_REQUIRE(calls, error);
  xrt_batch batch;
  xrt_replica *replica;
  xrt_instance *instance;
  XRT_TRY(xrt_check_not_forked(error));
  XRT_TRY(xrt_batch_check(runner, calls, call_count, &batch, error));
  if (!calls->on_completion) XRT_REQUIRE(out_request, error);
  XRT_TRY(choose_replica(runner, &batch, &replica, error));
  xrt_request_limits limits = limits_of(calls);
  XRT_TRY(acquire(runner, replica, limits, &instance, error));
  xrt_request *request = NULL;
  xrt_status status = prepare(instance, &request, error);
  if (status == XRT_OK) {
    limits.is_cancelled = &request->is_cancelled;
    status = xrt_execution_stage(instance, &batch, limits, false, error);
  }
  pthread_mutex_lock(&runner->lock);
  if (status == XRT_OK) {
    request->on_completion = calls->on_completion;
    request->user = calls->user;
    request->is_held = out_request != NULL;
    request->is_cancelled = runner->is_closed;
    if (out_request) {
      xrt_retain(&runner->references);
      *out_request = request;
    }
    instance->submitted = request;
    if (runner->is_closed) pthread_cond_broadcast(&runner->changed);
    pthread_cond_signal(&instance->woken);
  } else {
    if (request) recycle(request);
    put_back(instance);
  }
  pthread_mutex_unlock(&runner->lock);
  return status;
}

bool xrt_request_poll(const xrt_request *request) {
  return !request || request->has_ended || xrt_is_forked();
}

xrt_status xrt_request_wait(xrt_request *request, int64_t timeout_ms, xrt_error *error) {
  XRT_ENSURE_ERROR(error);
  XRT_REQUIRE(request, error);
  XRT_TRY(xrt_check_not_forked(error));
  xrt_runner *runner = request->runner;
  if (!request->has_ended && timeout_ms != 0) {
    xrt_deadline deadline = xrt_deadline_after(timeout_ms);
    pthread_mutex_lock(&runner->lock);
    while (!request->has_ended && xrt_condition_wait(&runner->changed, &runner->lock, deadline)) continue;
    pthread_mutex_unlock(&runner->lock);
  }
  if (!request->has_ended) return xrt_fail(error, XRT_BUSY, "the request is still running");
  if (request->error.status != XRT_OK) *error = request->error;
  return request->error.status;
}

void xrt_request_cancel(xrt_request *request) {
  if (request) request->is_cancelled = true;
}

void xrt_request_release(xrt_request *request) {
  if (!request || xrt_is_forked()) return;
  xrt_runner *runner = request->runner;
  pthread_mutex_lock(&runner->lock);
  request->is_held = false;
  if (request->has_ended) recycle(request);
  pthread_mutex_unlock(&runner->lock);
  xrt_runner_release(runner);
}

void xrt_requests_stop(xrt_runner *runner) {
  size_t count = runner->instances ? runner->info.instance_count : 0;
  pthread_mutex_lock(&runner->lock);
  runner->is_closed = true;
  for (size_t i = 0; i < count; i++) {
    xrt_instance *instance = runner->instances[i];
    if (!instance) continue;
    xrt_request_cancel(instance->submitted);
    pthread_cond_signal(&instance->woken);
  }
  for (size_t i = 0; i < count; i++) {
    while (runner->instances[i] && runner->instances[i]->is_busy)
      pthread_cond_wait(&runner->changed, &runner->lock);
  }
  pthread_mutex_unlock(&runner->lock);
  for (size_t i = 0; i < count; i++) {
    if (runner->instances[i] && runner->instances[i]->has_worker)
      pthread_join(runner->instances[i]->worker, NULL);
  }
}

void xrt_requests_free(xrt_runner *runner) {
  while (runner->free_requests) {
    xrt_request *request = runner->free_requests;
    runner->free_requests = request->next_free;
    free(request);
  }
}

/* Takes one instance, and no other. */
static void acquire_exactly(xrt_instance *instance) {
  xrt_runner *runner = instance->runner;
  pthread_mutex_lock(&runner->lock);
  while (instance->is_busy) pthread_cond_wait(&runner->changed, &runner->lock);
  xrt_instance **link = &instance->replica->idle;
  while (*link != instance) link = &(*link)->next_idle;
  *link = instance->next_idle;
  instance->is_busy = true;
  pthread_mutex_unlock(&runner->lock);
}

static bool has_variant(const xrt_runner *runner, const xrt_model_variant *variant) {
  const xrt_variant_entry *entry = xrt_variant_entry_of(variant);
  return entry->index < runner->model->variant_count && runner->model->variants[entry->index] == entry &&
         xrt_runner_loads(runner, entry->function);
}

xrt_status xrt_runner_get_context(xrt_runner *runner, const xrt_model_variant *variant, size_t instance,
                                  size_t rank, xrt_context **out_context, xrt_error *error) {
  XRT_ENSURE_ERROR(error);
  XRT_REQUIRE(out_context, error);
  *out_context = NULL;
  XRT_REQUIRE(runner, error);
  XRT_REQUIRE(variant, error);
  XRT_TRY(xrt_check_not_forked(error));
  const xrt_variant_entry *entry = xrt_variant_entry_of(variant);
  if (!has_variant(runner, variant) || instance >= runner->info.instance_count ||
      rank >= runner->layouts[entry->index].rank_count) {
    return xrt_fail(error, XRT_INVALID_ARGUMENT, "the runner has no such variant, instance or rank");
  }
  xrt_instance *own = runner->instances[instance];
  acquire_exactly(own);
  xrt_status status = xrt_instance_load(own, entry, error);
  *out_context = own->ranks[rank].contexts[entry->index];
  release(own);
  return status;
}
