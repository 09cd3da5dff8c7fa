/* Through JAX 0.9: waits for a collective that moved to a communication stream. */
#include "proto/collective.pb.h"
#include "runtime/thunk/decoder.h"
#include "runtime/thunk/run.h"

static xrt_status decode(xrt_decoder *decoder, xrt_bytes bytes, xrt_thunk *thunk) {
  xla_CollectiveDoneThunkProto proto = {0};
  XRT_TRY(XRT_DECODE(decoder, bytes, xla_CollectiveDoneThunkProto, &proto));
  if (!proto.has_async_events_unique_id) return XRT_OK;
  XRT_THUNK_DATA(decoder, thunk, uint32_t, event);
  return xrt_decode_event(decoder, XRT_IDS_COMMUNICATION, proto.async_events_unique_id, event);
}

static xrt_status enqueue(xrt_run *run, const xrt_thunk *thunk) {
  const uint32_t *event = thunk->data;
  return event ? xrt_run_wait_event(run, *event) : XRT_OK;
}

const xrt_thunk_kind xrt_collective_done_thunk = {.name = "collective_done",
                                                  .traits = XRT_THUNK_TRANSPARENT | XRT_THUNK_OWN_STREAM,
                                                  .decode = decode,
                                                  .enqueue = enqueue};
