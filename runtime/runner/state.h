/* A state's memory, and the order of its calls.
 *
 * Each call takes a turn. It launches once the turns before it have launched, and follows them on the device
 * by an event. It finishes once they have finished, and so learns whether they failed. A call that has not
 * started can leave at any time. */
#pragma once

#include "runtime/runner/instance.h"

struct xrt_state {
  xrt_runner *runner;
  xrt_replica *replica;
  TAILQ_HEAD(, xrt_turn) turns; /* The oldest first. Guarded by the runner's lock, as is `is_spoiled`. */
  bool *is_spoiled;             /* By array: a request that was writing it failed. */
  size_t spoiled_count;
  struct {
    xrt_scope scope;
    CUdeviceptr blocks[XRT_MEMORY_KINDS];
    CUevent ready; /* NULL if a replica has one instance, since its calls cannot overlap. */
  } ranks[];
};

static inline xrt_buffer xrt_state_buffer(const xrt_state *state, size_t rank, size_t array) {
  const xrt_runner *runner = state->runner;
  const xrt_tensor_info *part = runner->model->state[array].sharding->part;
  return (xrt_buffer){
      xrt_pointer(state->ranks[rank].blocks[part->memory] + runner->state_offsets[array].offset), part->size};
}

/* Lays out a state, and uploads the initial values to each replica. */
xrt_status xrt_initial_state_load(xrt_runner *runner, xrt_error *error);
void xrt_initial_state_free(xrt_runner *runner);

/* Every turn must go through all four, in this order. */
void xrt_state_take_turn(xrt_state *state, xrt_turn *turn, xrt_deadline deadline);
/* Fails if the function reads a spoiled array, or if a limit fires first. */
xrt_status xrt_state_await_launch(xrt_state *state, const xrt_turn *turn, const xrt_function_entry *function,
                                  xrt_request_limits limits, xrt_error *error);
void xrt_state_launched(xrt_state *state, xrt_turn *turn);
/* Takes the request's status so far, and gives its last. */
xrt_status xrt_state_finish(xrt_state *state, xrt_turn *turn, const xrt_function_entry *function,
                            bool has_started, xrt_status status, xrt_error *error);

/* In place of those four, with the runner's lock held: a turn that starts at once or not at all, and that
 * later ones do not overlap. */
bool xrt_state_try_turn(xrt_state *state, xrt_turn *turn);
void xrt_state_end_turn(xrt_state *state, xrt_turn *turn, const xrt_function_entry *function,
                        bool has_started, xrt_status status);

/* A turn for the host, which has the state to itself between these two. */
void xrt_state_lock(xrt_state *state, xrt_turn *turn);
void xrt_state_unlock(xrt_state *state, xrt_turn *turn);
/* For that turn. */
void xrt_state_mark(xrt_state *state, size_t array, bool is_spoiled);
xrt_status xrt_state_check(const xrt_state *state, size_t array, xrt_error *error);
