/* XLA's assertion. The host waits for it, so that nothing it guards is ever enqueued. */
#include "thunks/custom_call/attributes.h"

typedef struct {
  xrt_slice predicate;
  const char *message;
} assertion;

static xrt_status enqueue(xrt_run *run, const xrt_thunk *thunk) {
  const assertion *check = thunk->data;
  uint8_t holds;
  XRT_TRY(xrt_run_read(run, xrt_address(run, check->predicate), sizeof holds, &holds));
  return holds ? XRT_OK : xrt_fail(run->error, XRT_ABORTED, "assertion failed: %s", check->message);
}

xrt_status xrt_decode_assert_call(xrt_decoder *decoder, xrt_thunk *thunk, const xrt_custom_call *call) {
  static const xrt_thunk_kind kind = {.name = XRT_CUSTOM_CALL, .enqueue = enqueue};
  thunk->kind = &kind;
  thunk->traits |= XRT_THUNK_ORDERED;
  thunk->host_reason = "checks an assertion";
  XRT_THUNK_DATA(decoder, thunk, assertion, check);
  XRT_TRY(xrt_call_require_counts(decoder, call, 1, call->result_count));
  XRT_TRY(xrt_call_require(decoder, &call->operands[0], XRT_TYPE_PRED, 1, "predicate"));
  check->predicate = call->operands[0].slice;
  return xrt_attribute_text(decoder, call, "error_msg", &check->message);
}
