/* Thunks that only order streams. Graphs need none of them: their edges come from the buffers. */
#include "proto/thunk.pb.h"
#include "runtime/thunk/decoder.h"
#include "runtime/thunk/run.h"

enum { TRAITS = XRT_THUNK_TRANSPARENT | XRT_THUNK_OWN_STREAM };

typedef struct {
  uint32_t stream_index, other, event;
} ordering;

static xrt_status decode_wait(xrt_decoder *decoder, xrt_bytes bytes, xrt_thunk *thunk) {
  xla_WaitForStreamsThunkProto proto = {0};
  XRT_TRY(XRT_DECODE(decoder, bytes, xla_WaitForStreamsThunkProto, &proto));
  XRT_THUNK_DATA(decoder, thunk, ordering, order);
  XRT_TRY(xrt_decode_stream(decoder, XRT_IDS_LEGACY, (uint64_t)proto.stream_id, &order->stream_index));
  XRT_TRY(xrt_decode_stream(decoder, XRT_IDS_LEGACY, (uint64_t)proto.wait_for_stream_id, &order->other));
  return xrt_decode_detail(decoder, "stream %u waits for stream %u", order->stream_index, order->other);
}

static xrt_status enqueue_wait(xrt_run *run, const xrt_thunk *thunk) {
  const ordering *order = thunk->data;
  return xrt_run_follow(run, order->stream_index, order->other);
}

static xrt_status decode_start(xrt_decoder *decoder, xrt_bytes bytes, xrt_thunk *thunk) {
  xla_AsyncStartThunkProto proto = {0};
  XRT_TRY(XRT_DECODE(decoder, bytes, xla_AsyncStartThunkProto, &proto));
  XRT_THUNK_DATA(decoder, thunk, ordering, order);
  xrt_id_space space = proto.has_communication_stream_id     ? XRT_IDS_COMMUNICATION
                       : proto.has_memcpy_stream_id          ? XRT_IDS_COPY
                       : proto.has_locality_domain_stream_id ? XRT_IDS_LOCALITY
                                                             : XRT_IDS_COMPUTE;
  /* They are one oneof, so the others are 0. */
  uint64_t id = proto.computation_stream_id | proto.communication_stream_id | proto.memcpy_stream_id |
                proto.locality_domain_stream_id;
  XRT_TRY(xrt_decode_stream(decoder, space, id, &order->stream_index));
  XRT_TRY(xrt_decode_event(decoder, XRT_IDS_COMPUTE, proto.async_execution_id, &order->event));
  XRT_TRY(xrt_decode_detail(decoder, "on stream %u, then event %u", order->stream_index, order->event));
  return xrt_decode_sequence(decoder, proto.thunks, NULL);
}

static xrt_status enqueue_start(xrt_run *run, const xrt_thunk *thunk) {
  const ordering *order = thunk->data;
  XRT_TRY(xrt_run_follow(run, order->stream_index, run->stream_index));
  uint32_t home = xrt_run_switch(run, order->stream_index);
  xrt_status status = xrt_run_sequence(run, &thunk->children[0]);
  if (status == XRT_OK) status = xrt_run_record_event(run, order->event);
  xrt_run_switch(run, home);
  return status;
}

static xrt_status decode_done(xrt_decoder *decoder, xrt_bytes bytes, xrt_thunk *thunk) {
  xla_AsyncDoneThunkProto proto = {0};
  XRT_TRY(XRT_DECODE(decoder, bytes, xla_AsyncDoneThunkProto, &proto));
  XRT_THUNK_DATA(decoder, thunk, ordering, order);
  XRT_TRY(xrt_decode_event(decoder, XRT_IDS_COMPUTE, proto.async_execution_id, &order->event));
  return xrt_decode_detail(decoder, "waits for event %u", order->event);
}

static xrt_status decode_copy_done(xrt_decoder *decoder, xrt_bytes bytes, xrt_thunk *thunk) {
  xla_CopyDoneThunkProto proto = {0};
  XRT_TRY(XRT_DECODE(decoder, bytes, xla_CopyDoneThunkProto, &proto));
  XRT_THUNK_DATA(decoder, thunk, ordering, order);
  XRT_TRY(xrt_decode_event(decoder, XRT_IDS_COPY, (uint64_t)proto.copy_start_instr_id, &order->event));
  return xrt_decode_detail(decoder, "waits for event %u", order->event);
}

static xrt_status enqueue_done(xrt_run *run, const xrt_thunk *thunk) {
  const ordering *order = thunk->data;
  return xrt_run_wait_event(run, order->event);
}

const xrt_thunk_kind xrt_wait_for_streams_thunk = {"wait_for_streams", TRAITS, decode_wait,
                                                   .enqueue = enqueue_wait};
const xrt_thunk_kind xrt_async_start_thunk = {"async_start", TRAITS, decode_start, .enqueue = enqueue_start};
const xrt_thunk_kind xrt_async_done_thunk = {"async_done", TRAITS, decode_done, .enqueue = enqueue_done};
const xrt_thunk_kind xrt_copy_done_thunk = {"copy_done", TRAITS, decode_copy_done, .enqueue = enqueue_done};
