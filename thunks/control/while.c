/* Loops. A counted one never runs its condition. */
#include "kernels/control.h"
#include "proto/thunk.pb.h"
#include "runtime/thunk/decoder.h"
#include "runtime/thunk/loader.h"
#include "runtime/thunk/run.h"
#include "thunks/slice/windows.h"

extern const xrt_builtin xrt_kernels_control;

enum { CONDITION, BODY };

typedef struct {
  xrt_slice predicate, counter, before, after;
} loop_data;

typedef struct {
  CUfunction step, staged_step;
} loaded_loop;

_Static_assert(2 * XRT_MAX_STEP_COPIES <= XRT_STAGED_STEP_COPIES, "a step's copies must fit in its argument");

static bool takes_moving_slice(const xrt_sequence *sequence) {
  for (size_t i = 0; i < sequence->count; i++) {
    const xrt_thunk *thunk = sequence->thunks[i];
    if (thunk->loop_reach) return true;
    for (size_t j = 0; j < thunk->child_count; j++) {
      if (takes_moving_slice(&thunk->children[j])) return true;
    }
  }
  return false;
}

static xrt_status decode(xrt_decoder *decoder, xrt_bytes bytes, xrt_thunk *thunk) {
  xla_WhileThunkProto proto = {0};
  XRT_TRY(XRT_DECODE(decoder, bytes, xla_WhileThunkProto, &proto));
  XRT_THUNK_DATA(decoder, thunk, loop_data, loop);
  thunk->trip_count = (uint64_t)XRT_MAX(proto.trip_count, 0);
  if (proto.has_trip_count) {
    XRT_TRY(xrt_decode_detail(decoder, "%llu iterations", (unsigned long long)thunk->trip_count));
  } else {
    thunk->traits |= XRT_THUNK_PREDICATED;
    thunk->detail = "until its condition fails";
    XRT_TRY(xrt_decode_slice(decoder, proto.condition_result_buffer_index, XRT_READ, &loop->predicate));
    XRT_TRY(xrt_decode_require(decoder, loop->predicate, 1, "the predicate"));
  }
  XRT_TRY(xrt_decode_reserve(decoder, sizeof(xrt_loop_state), &loop->counter));
  if (proto.has_trip_count) {
    XRT_TRY(xrt_decode_reserve(decoder, sizeof(uint64_t), &loop->before));
    XRT_TRY(xrt_decode_reserve(decoder, sizeof(uint64_t), &loop->after));
  }
  XRT_TRY(xrt_decode_sequence(decoder, proto.condition_thunk_sequence, NULL));
  if (!proto.has_trip_count && takes_moving_slice(&thunk->children[CONDITION])) {
    thunk->graph_reason =
        "takes a moving slice in its condition, before the device has counted the iteration";
  }
  return xrt_decode_sequence(decoder, proto.body_thunk_sequence, NULL);
}

static xrt_status load(xrt_loader *loader, const xrt_thunk *thunk, void **out_state) {
  if (!loader->has_conditional_nodes) return XRT_OK;
  XRT_THUNK_STATE(loader, out_state, loaded_loop, loaded);
  XRT_TRY(xrt_builtin_function(loader->scope, &xrt_kernels_control, "xrt_step_loop", &loaded->step,
                               loader->error));
  if (!takes_moving_slice(&thunk->children[BODY])) return XRT_OK;
  return xrt_builtin_function(loader->scope, &xrt_kernels_control, "xrt_step_staged_loop",
                              &loaded->staged_step, loader->error);
}

static uint64_t limit_of(const xrt_run *run, const xrt_thunk *thunk) {
  if (xrt_thunk_is_counted_loop(thunk)) return thunk->trip_count;
  return run->options->max_loop_iterations ? run->options->max_loop_iterations : UINT64_MAX;
}

static xrt_status launch_staged_step(xrt_run *run, CUfunction function, const xrt_staged_step *staged) {
  enum { WARP = 32, MAX_THREADS = 1024, BYTES_PER_THREAD = 16 };
  uint64_t total = 0, largest = 0;
  for (size_t i = 0; i < staged->copy_count; i++) {
    total += staged->copies[i].size;
    largest = XRT_MAX(largest, staged->copies[i].size);
  }
  if (total > XRT_ORDERED_STEP_BYTES)
    return xrt_run_builtin(run, function, xrt_slice_blocks(largest), XRT_SLICE_THREADS, staged,
                           sizeof *staged);
  uint64_t threads = XRT_MIN(xrt_align_up(largest / BYTES_PER_THREAD + 1, WARP), (uint64_t)MAX_THREADS);
  return xrt_run_builtin(run, function, 1, (unsigned)threads, staged, sizeof *staged);
}

static xrt_status launch_step(xrt_run *run, const xrt_thunk *thunk, const xrt_loop_step *step) {
  const loaded_loop *loaded = xrt_loaded(run, thunk);
  const xrt_sequence *body = &thunk->children[BODY];
  xrt_staged_step staged = {*step};
  for (size_t i = 0; i < body->count; i++) xrt_windows_add_to_step(run, body->thunks[i], true, &staged);
  staged.store_count = staged.copy_count;
  for (size_t i = 0; i < body->count; i++) xrt_windows_add_to_step(run, body->thunks[i], false, &staged);
  if (staged.copy_count) return launch_staged_step(run, loaded->staged_step, &staged);
  return xrt_run_builtin(run, loaded->step, 1, 1, step, sizeof *step);
}

/* Decides on the next iteration, and counts it. */
static xrt_status record_step(xrt_run *run, const xrt_thunk *thunk, CUgraphConditionalHandle condition,
                              bool is_entry) {
  const loop_data *loop = thunk->data;
  xrt_loop_step step = {
      .condition = condition,
      .state = xrt_address(run, loop->counter),
      .predicate = xrt_address(run, loop->predicate),
      .limit = limit_of(run, thunk),
      .signals = xrt_run_loop_signals(run),
      .number = thunk->index + 1,
      .is_entry = is_entry,
  };
  if (thunk->induction) {
    step.before = thunk->induction->is_read_before ? xrt_address(run, loop->before) : 0;
    step.after = thunk->induction->is_read_after ? xrt_address(run, loop->after) : 0;
    step.first = thunk->induction->first;
    step.increment = thunk->induction->step;
  }
  if (!xrt_thunk_is_counted_loop(thunk)) XRT_TRY(xrt_run_sequence(run, &thunk->children[CONDITION]));
  return launch_step(run, thunk, &step);
}

static xrt_status record_body(xrt_run *run, const xrt_thunk *thunk, size_t index,
                              CUgraphConditionalHandle condition) {
  XRT_TRY(xrt_run_sequence(run, &thunk->children[BODY]));
  return record_step(run, thunk, condition, false);
}

static xrt_status record(xrt_run *run, const xrt_thunk *thunk) {
  CUgraphConditionalHandle condition;
  XRT_TRY(xrt_run_condition(run, &condition));
  XRT_TRY(record_step(run, thunk, condition, true));
  return xrt_run_conditional(run, thunk, condition, CU_GRAPH_COND_TYPE_WHILE, 1, record_body);
}

static xrt_status store_induction(xrt_run *run, const xrt_induction *induction, xrt_slice to,
                                  uint64_t steps) {
  uint64_t value = induction->first + steps * induction->step;
  for (size_t at = 0; at < induction->size; at += sizeof(uint32_t)) {
    XRT_TRY(xrt_run_fill(run, xrt_address(run, to) + at, (uint32_t)(value >> 8 * at), sizeof(uint32_t), 1));
  }
  return XRT_OK;
}

static xrt_status share_induction(xrt_run *run, const xrt_thunk *thunk, uint64_t iteration) {
  const loop_data *loop = thunk->data;
  const xrt_induction *induction = thunk->induction;
  if (induction->is_read_before) XRT_TRY(store_induction(run, induction, loop->before, iteration));
  return induction->is_read_after ? store_induction(run, induction, loop->after, iteration + 1) : XRT_OK;
}

static xrt_status drive(xrt_run *run, const xrt_thunk *thunk, xrt_loop *frame) {
  const loop_data *loop = thunk->data;
  for (uint64_t limit = limit_of(run, thunk);; frame->iteration++) {
    if (!xrt_thunk_is_counted_loop(thunk)) {
      uint8_t holds;
      XRT_TRY(xrt_run_sequence(run, &thunk->children[CONDITION]));
      XRT_TRY(xrt_run_read(run, xrt_address(run, loop->predicate), sizeof holds, &holds));
      if (!holds) return XRT_OK;
    }
    if (frame->iteration == limit)
      return xrt_thunk_is_counted_loop(thunk) ? XRT_OK : xrt_fail_loop_limit(run->options, run->error);
    XRT_TRY(xrt_run_next_iteration(run));
    if (thunk->induction) XRT_TRY(share_induction(run, thunk, frame->iteration));
    XRT_TRY(xrt_run_sequence(run, &thunk->children[BODY]));
  }
}

static xrt_status enqueue(xrt_run *run, const xrt_thunk *thunk) {
  const loop_data *loop = thunk->data;
  if (xrt_thunk_is_counted_loop(thunk) && thunk->trip_count == 0) return XRT_OK;
  bool is_recording = xrt_run_is_recording(run);
  xrt_loop frame = {.counter = is_recording ? xrt_address(run, loop->counter) : 0, .outer = run->loop};
  run->loop = &frame;
  xrt_status status = is_recording ? record(run, thunk) : drive(run, thunk, &frame);
  run->loop = frame.outer;
  return status;
}

const xrt_thunk_kind xrt_while_thunk = {.name = "while",
                                        .traits = XRT_THUNK_CONTROL | XRT_THUNK_LOOP,
                                        .decode = decode,
                                        .load = load,
                                        .enqueue = enqueue};
