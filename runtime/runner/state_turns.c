/* The order of a state's calls, and what a failure leaves of it. */
#include "runtime/runner/execution.h"
#include "runtime/runner/state.h"

void xrt_state_mark(xrt_state *state, size_t array, bool is_spoiled) {
  state->spoiled_count += (size_t)is_spoiled - (size_t)state->is_spoiled[array];
  state->is_spoiled[array] = is_spoiled;
}

xrt_status xrt_state_check(const xrt_state *state, size_t array, xrt_error *error) {
  if (!state->is_spoiled[array]) return XRT_OK;
  return xrt_fail(
      error, XRT_ABORTED,
      "the state \"%.120s\" was being updated by a request that failed or was cancelled; reset it",
      state->runner->model->state[array].tensor->name);
}

static xrt_status check_inputs(const xrt_state *state, const xrt_function_entry *function, xrt_error *error) {
  for (size_t slot = 0; state->spoiled_count && slot < function->program_input_count; slot++) {
    int32_t array = function->state_arrays[slot];
    if (array != XRT_NO_STATE) XRT_TRY(xrt_state_check(state, (size_t)array, error));
  }
  return XRT_OK;
}

static void await_first(const xrt_state *state, const xrt_turn *turn) {
  while (TAILQ_FIRST(&state->turns) != turn) pthread_cond_wait(&state->runner->changed, &state->runner->lock);
}

static void wake_later(const xrt_state *state, const xrt_turn *turn) {
  if (TAILQ_NEXT(turn, link)) pthread_cond_broadcast(&state->runner->changed);
}

static void leave(xrt_state *state, xrt_turn *turn) {
  wake_later(state, turn);
  TAILQ_REMOVE(&state->turns, turn, link);
}

void xrt_state_take_turn(xrt_state *state, xrt_turn *turn, xrt_deadline deadline) {
  *turn = (xrt_turn){.deadline = deadline.nanoseconds};
  pthread_mutex_lock(&state->runner->lock);
  TAILQ_INSERT_TAIL(&state->turns, turn, link);
  pthread_mutex_unlock(&state->runner->lock);
}

/* An earlier call may be about to replace what is spoiled. And work cannot be taken back from the device, so
 * it must not wait there for a call that may outlast its deadline. */
static bool can_launch(const xrt_state *state, const xrt_turn *turn) {
  for (const xrt_turn *each = TAILQ_FIRST(&state->turns); each != turn; each = TAILQ_NEXT(each, link)) {
    if (!each->has_launched || state->spoiled_count || each->deadline > turn->deadline) return false;
  }
  return true;
}

xrt_status xrt_state_await_launch(xrt_state *state, const xrt_turn *turn, const xrt_function_entry *function,
                                  xrt_request_limits limits, xrt_error *error) {
  xrt_status status = XRT_OK;
  pthread_mutex_lock(&state->runner->lock);
  while (status == XRT_OK && !can_launch(state, turn)) {
    status = xrt_limits_wait_before_start(state->runner, limits, error);
  }
  if (status == XRT_OK) status = check_inputs(state, function, error);
  pthread_mutex_unlock(&state->runner->lock);
  return status;
}

void xrt_state_launched(xrt_state *state, xrt_turn *turn) {
  pthread_mutex_lock(&state->runner->lock);
  turn->has_launched = true;
  wake_later(state, turn);
  pthread_mutex_unlock(&state->runner->lock);
}

bool xrt_state_try_turn(xrt_state *state, xrt_turn *turn) {
  if (!TAILQ_EMPTY(&state->turns) || state->spoiled_count) return false;
  *turn = (xrt_turn){0};
  TAILQ_INSERT_TAIL(&state->turns, turn, link);
  return true;
}

void xrt_state_end_turn(xrt_state *state, xrt_turn *turn, const xrt_function_entry *function,
                        bool has_started, xrt_status status) {
  if (has_started && (status != XRT_OK || state->spoiled_count)) {
    const int32_t *written = function->state_arrays + function->program_input_count;
    for (size_t i = 0; i < function->program_output_count; i++) {
      if (written[i] != XRT_NO_STATE) xrt_state_mark(state, (size_t)written[i], status != XRT_OK);
    }
  }
  leave(state, turn);
}

xrt_status xrt_state_finish(xrt_state *state, xrt_turn *turn, const xrt_function_entry *function,
                            bool has_started, xrt_status status, xrt_error *error) {
  pthread_mutex_lock(&state->runner->lock);
  if (has_started) await_first(state, turn);
  if (status == XRT_OK) status = check_inputs(state, function, error);
  xrt_state_end_turn(state, turn, function, has_started, status);
  pthread_mutex_unlock(&state->runner->lock);
  return status;
}

void xrt_state_lock(xrt_state *state, xrt_turn *turn) {
  *turn = (xrt_turn){0};
  pthread_mutex_lock(&state->runner->lock);
  TAILQ_INSERT_TAIL(&state->turns, turn, link);
  await_first(state, turn);
  pthread_mutex_unlock(&state->runner->lock);
}

void xrt_state_unlock(xrt_state *state, xrt_turn *turn) {
  pthread_mutex_lock(&state->runner->lock);
  leave(state, turn);
  pthread_mutex_unlock(&state->runner->lock);
}
