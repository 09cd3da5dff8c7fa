#include "runtime/thunk/decoder.h"
#include "runtime/thunk/run.h"

static xrt_status decode(xrt_decoder *decoder, xrt_bytes bytes, xrt_thunk *thunk) {
  return xrt_decode_sequence(decoder, bytes, NULL);
}

static xrt_status enqueue(xrt_run *run, const xrt_thunk *thunk) {
  return xrt_run_sequence(run, &thunk->children[0]);
}

const xrt_thunk_kind xrt_sequential_thunk = {
    .name = "sequential", .traits = XRT_THUNK_TRANSPARENT, .decode = decode, .enqueue = enqueue};
