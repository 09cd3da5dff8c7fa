/* Loops. A counted one never runs its condition. */
#include "thunks/control/while.h"

#include "kernels/control.h"
#include "proto/thunk.pb.h"
#include "runtime/thunk/decoder.h"
#include "runtime/thunk/loader.h"
#include "runtime/thunk/run.h"

extern const xrt_builtin xrt_kernels_control;

enum { CONDITION, BODY };

typedef struct {
  bool is_counted;
  xrt_slice predicate, counter;
} loop_data;

bool xrt_loop_is_counted(const xrt_thunk *thunk, uint64_t *out_trip_count) {
  const loop_data *loop = thunk->data;
  *out_trip_count = thunk->trip_count;
  return loop->is_counted;
}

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
  loop->is_counted = proto.has_trip_count;
  thunk->trip_count = (uint64_t)XRT_MAX(proto.trip_count, 0);
  if (loop->is_counted) {
    XRT_TRY(xrt_decode_detail(decoder, "%llu iterations", (unsigned long long)thunk->trip_count));
  } else {
    thunk->traits |= XRT_THUNK_PREDICATED;
    thunk->detail = "until its condition fails";
    XRT_TRY(xrt_decode_slice(decoder, proto.condition_result_buffer_index, XRT_READ, &loop->predicate));
    XRT_TRY(xrt_decode_require(decoder, loop->predicate, 1, "the predicate"));
  }
  XRT_TRY(xrt_decode_reserve(decoder, sizeof(xrt_loop_state), &loop->counter));
  XRT_TRY(xrt_decode_sequence(decoder, proto.condition_thunk_sequence, NULL));
  if (!loop->is_counted && takes_moving_slice(&thunk->children[CONDITION])) {
    thunk->graph_reason =
        "takes a moving slice in its condition, before the device has counted the iteration";
  }
  return xrt_decode_sequence(decoder, proto.body_thunk_sequence, NULL);
}

static xrt_status load(xrt_loader *loader, const xrt_thunk *thunk, void **out_state) {
  if (!loader->has_conditional_nodes) return XRT_OK;
  return xrt_builtin_function(loader->scope, &xrt_kernels_control, "xrt_step_loop", (CUfunction *)out_state,
                              loader->error);
}

static uint64_t limit_of(const xrt_run *run, const xrt_thunk *thunk) {
  const loop_data *loop = thunk->data;
  if (loop->is_counted) return thunk->trip_count;
  return run->options->max_loop_iterations ? run->options->max_loop_iterations : UINT64_MAX;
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
  if (!loop->is_counted) XRT_TRY(xrt_run_sequence(run, &thunk->children[CONDITION]));
  return xrt_run_builtin(run, (CUfunction)xrt_loaded(run, thunk), 1, 1, &step, sizeof step);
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

/* Such a loop has fewer than 2^31 iterations, so the high word is stored only once. */
static xrt_status store_iteration(xrt_run *run, const xrt_thunk *thunk, uint64_t iteration) {
  const loop_data *loop = thunk->data;
  return xrt_run_fill(run, xrt_address(run, loop->counter), (uint32_t)iteration, sizeof(uint32_t),
                      iteration ? 1 : 2);
}

static xrt_status drive(xrt_run *run, const xrt_thunk *thunk, xrt_loop *frame) {
  const loop_data *loop = thunk->data;
  for (uint64_t limit = limit_of(run, thunk);; frame->iteration++) {
    if (!loop->is_counted) {
      uint8_t holds;
      XRT_TRY(xrt_run_sequence(run, &thunk->children[CONDITION]));
      XRT_TRY(xrt_run_read(run, xrt_address(run, loop->predicate), sizeof holds, &holds));
      if (!holds) return XRT_OK;
    }
    if (frame->iteration == limit)
      return loop->is_counted ? XRT_OK : xrt_fail_loop_limit(run->options, run->error);
    XRT_TRY(xrt_run_next_iteration(run));
    if (thunk->traits & XRT_THUNK_SHARES_COUNTER) XRT_TRY(store_iteration(run, thunk, frame->iteration));
    XRT_TRY(xrt_run_sequence(run, &thunk->children[BODY]));
  }
}

static xrt_status enqueue(xrt_run *run, const xrt_thunk *thunk) {
  const loop_data *loop = thunk->data;
  if (loop->is_counted && thunk->trip_count == 0) return XRT_OK;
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
