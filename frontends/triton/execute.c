/* Running the requests that Triton has gathered. As in serving/batcher.c, those of a batch that fails or
 * overruns are retried alone, first within a time limit, so that an endless one runs last. */
#include <stdlib.h>
#include <sys/param.h>

#include "frontends/triton/job.h"

enum { CANCEL_CHECK_MS = 20 };

typedef struct batch {
  served_instance *instance;
  job **jobs;
  xrt_call *calls;
  size_t count, rows;
} batch;

static bool are_all_cancelled(const batch *work) {
  for (size_t i = 0; i < work->count; i++) {
    if (!job_is_cancelled(work->jobs[i])) return false;
  }
  return true;
}

/* Triton can only be asked whether a request is cancelled. That is worth a second thread only for a loop,
 * since nothing else can be stopped. */
static xrt_status run_calls(const batch *work, xrt_error *error) {
  xrt_runner *runner = work->instance->replica->runner;
  if (!work->instance->model->has_loops) return xrt_runner_run_batch(runner, work->calls, work->count, error);
  xrt_request *request;
  xrt_status status = xrt_runner_submit(runner, work->calls, work->count, &request, error);
  if (status != XRT_OK) return status;
  while ((status = xrt_request_wait(request, CANCEL_CHECK_MS, error)) == XRT_BUSY) {
    if (are_all_cancelled(work)) xrt_request_cancel(request);
  }
  xrt_request_release(request);
  return status;
}

static bool run_until(const batch *work, int64_t deadline, failure *why) {
  request_limits limits = {.deadline = deadline};
  if (!check_device(why) || !limits_check(&limits, why)) return false;
  for (size_t i = 0; i < work->count; i++) work->calls[i] = work->jobs[i]->call;
  work->calls->timeout_ms = MAX(deadline - clock_now(), 0) / MILLISECOND + 1;

  const sequence_step *step = &work->jobs[0]->step;
  sequence_turn turn = {0};
  if (step->id && !sequences_begin_turn(work->instance->sequences, step, &limits, &turn, why)) return false;
  work->calls->state = turn.state;
  xrt_error error;
  bool has_run = succeeded(run_calls(work, &error), &error, why);
  if (step->id) sequences_end_turn(work->instance->sequences, &turn, has_run);
  return has_run;
}

static void finish(job *done, const failure *why, int64_t compute_start, int64_t compute_end) {
  /* Triton starts and ends a sequence whatever becomes of the request, so the state must not outlive that. */
  if (why && (done->step.is_start || done->step.is_end))
    sequences_drop(done->instance->sequences, done->step.id);
  job_finish(done, why, compute_start, compute_end);
}

/* Answers the batch's requests, unless they are to be retried. */
static void attempt(const batch *work, bool is_last_try) {
  served_instance *instance = work->instance;
  int64_t timeout = (int64_t)instance->model->options.request_timeout_ms * MILLISECOND;
  int64_t start = clock_now(), arrival = work->jobs[0]->start, limit = timeout;
  if (!is_last_try && instance->model->has_loops)
    limit = batch_time_limit(instance->row_time, work->rows, timeout);
  failure why;
  bool has_run = run_until(work, start + limit, &why);
  if (!has_run && !is_last_try && (work->count > 1 || why.kind == FAILURE_TIMEOUT)) return;
  int64_t end = clock_now();
  for (size_t i = 0; i < work->count; i++) finish(work->jobs[i], has_run ? NULL : &why, start, end);
  if (!has_run) return;
  instance->row_time = recent_maximum(instance->row_time, (end - start) / (int64_t)work->rows);
  triton_check(TRITONBACKEND_ModelInstanceReportBatchStatistics(instance->handle, work->rows, arrival, start,
                                                                end, clock_now()));
}

/* Takes the first job, and those after it that fit and that no batch has had. */
static void take_batch(batch *work, job *first, const job *end) {
  const xrt_model_function *function = work->instance->model->function;
  size_t room = work->instance->model->merges ? function_max_rows(function, first->checked.variant) : 0;
  work->count = work->rows = 0;
  for (job *each = first; each < end; each++) {
    if (each != first && (!each->request || each->was_batched || work->rows + each->rows > room ||
                          !calls_can_merge(function, &first->checked, &each->checked))) {
      continue;
    }
    each->was_batched = true;
    work->jobs[work->count++] = each;
    work->rows += each->rows;
  }
}

static void run_jobs(batch *work, job *jobs, size_t count) {
  bool is_alone = count == 1 || !work->instance->model->merges;
  for (job *each = jobs; each < jobs + count; each++) {
    if (!each->request || each->was_batched) continue;
    take_batch(work, each, jobs + count);
    if (work->count > 1) attempt(work, false);
  }
  for (int round = is_alone ? 1 : 0; round < 2; round++) {
    for (job *each = jobs; each < jobs + count; each++) {
      if (!each->request) continue;
      take_batch(work, each, each + 1);
      attempt(work, round == 1);
    }
  }
}

TRITON_ENTRY TRITONBACKEND_ModelInstanceExecute(triton_instance *instance, triton_request **requests,
                                                uint32_t count) {
  int64_t start = clock_now();
  void *state = NULL;
  triton_check(TRITONBACKEND_ModelInstanceState(instance, &state));
  job *jobs = calloc(count, sizeof *jobs);
  batch work = {.instance = state,
                .jobs = calloc(count, sizeof *work.jobs),
                .calls = calloc(count, sizeof *work.calls)};
  failure why;
  bool has_memory = (jobs && work.jobs && work.calls) || fail_for_memory(&why);
  for (size_t i = 0; has_memory && i < count; i++) {
    bool is_ready =
        job_prepare(&jobs[i], state, requests[i], start, &why) &&
        (!job_is_cancelled(&jobs[i]) || fail(&why, FAILURE_CANCELLED, "the request was cancelled"));
    if (!is_ready) finish(&jobs[i], &why, start, start);
  }
  if (has_memory) run_jobs(&work, jobs, count);
  free(jobs);
  free(work.jobs);
  free(work.calls);
  return has_memory ? NULL : triton_error_of(&why);
}
