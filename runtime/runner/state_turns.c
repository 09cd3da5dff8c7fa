/* The order of a state's calls, and what a failure leaves of it. */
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

static void await(const xrt_state *state, const uint64_t *counter, uint64_t turn) {
  while (*counter != turn) pthread_cond_wait(&state->runner->changed, &state->runner->lock);
}

static void pass(const xrt_state *state, uint64_t *counter) {
  if (++*counter != state->taken) pthread_cond_broadcast(&state->runner->changed);
}

uint64_t xrt_state_take_turn(xrt_state *state) {
  pthread_mutex_lock(&state->runner->lock);
  uint64_t turn = state->taken++;
  pthread_mutex_unlock(&state->runner->lock);
  return turn;
}

xrt_status xrt_state_await_launch(xrt_state *state, uint64_t turn, const xrt_function_entry *function,
                                  xrt_error *error) {
  pthread_mutex_lock(&state->runner->lock);
  await(state, &state->launched, turn);
  /* An earlier call may be about to replace what is spoiled. */
  if (state->spoiled_count) await(state, &state->finished, turn);
  xrt_status status = check_inputs(state, function, error);
  pthread_mutex_unlock(&state->runner->lock);
  return status;
}

void xrt_state_launched(xrt_state *state) {
  pthread_mutex_lock(&state->runner->lock);
  pass(state, &state->launched);
  pthread_mutex_unlock(&state->runner->lock);
}

xrt_status xrt_state_finish(xrt_state *state, uint64_t turn, const xrt_function_entry *function,
                            bool has_started, xrt_status status, xrt_error *error) {
  pthread_mutex_lock(&state->runner->lock);
  await(state, &state->finished, turn);
  if (status == XRT_OK) status = check_inputs(state, function, error);
  if (has_started && (status != XRT_OK || state->spoiled_count)) {
    const int32_t *written = function->state_arrays + function->program_input_count;
    for (size_t i = 0; i < function->program_output_count; i++) {
      if (written[i] != XRT_NO_STATE) xrt_state_mark(state, (size_t)written[i], status != XRT_OK);
    }
  }
  pass(state, &state->finished);
  pthread_mutex_unlock(&state->runner->lock);
  return status;
}

void xrt_state_lock(xrt_state *state) {
  pthread_mutex_lock(&state->runner->lock);
  await(state, &state->finished, state->taken++);
  pthread_mutex_unlock(&state->runner->lock);
}

void xrt_state_unlock(xrt_state *state) {
  pthread_mutex_lock(&state->runner->lock);
  pass(state, &state->launched);
  pass(state, &state->finished);
  pthread_mutex_unlock(&state->runner->lock);
}
