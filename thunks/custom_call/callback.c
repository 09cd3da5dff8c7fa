/* Custom calls that hand their arrays to the host: Python callbacks, and XLA's debug print. */
#include <inttypes.h>

#include "thunks/custom_call/attributes.h"
#include "thunks/custom_call/line.h"
#include "thunks/support/staging.h"

typedef struct {
  xrt_handler handler; /* A printer if there is a format, and otherwise a callback. */
  const char *format;
  uint64_t index;
  xrt_staging staging;
} host_call;

static xrt_status prepare(xrt_preparer *preparer, const xrt_thunk *thunk, const void *loaded,
                          void **out_state) {
  const host_call *host = thunk->data;
  XRT_THUNK_STATE(preparer, out_state, xrt_staged_arrays, state);
  return xrt_staging_prepare(preparer, &host->staging, state);
}

static xrt_status enqueue(xrt_run *run, const xrt_thunk *thunk) {
  const host_call *host = thunk->data;
  const xrt_staged_arrays *state = xrt_prepared(run, thunk);
  XRT_TRY(xrt_staging_fetch(run, &host->staging, state));
  XRT_TRY(xrt_run_synchronize(run));
  xrt_staging_unpack(&host->staging, state);
  if (host->format) {
    char line[XRT_LINE_BYTES];
    xrt_line_format(line, host->format, state->arrays, host->staging.argument_count);
    ((xrt_printer *)host->handler.function)(host->handler.user, line);
    return XRT_OK;
  }
  XRT_TRY(xrt_staging_call(run, &host->staging, state, host->handler, host->index));
  return xrt_staging_send(run, &host->staging, state);
}

static void call_the_host(xrt_thunk *thunk, const char *reason) {
  static const xrt_thunk_kind kind = {.name = XRT_CUSTOM_CALL, .prepare = prepare, .enqueue = enqueue};
  thunk->kind = &kind;
  thunk->traits |= XRT_THUNK_ORDERED;
  thunk->host_reason = reason;
}

static xrt_handler find_printer(const xrt_decoder *decoder) {
  return xrt_registry_find(decoder->registry, XRT_HANDLER_PRINTER, xrt_bytes_of(""));
}

xrt_status xrt_decode_print_call(xrt_decoder *decoder, xrt_thunk *thunk, const xrt_custom_call *call) {
  XRT_THUNK_DATA(decoder, thunk, host_call, host);
  XRT_TRY(xrt_attribute_text(decoder, call, "format", &host->format));
  host->handler = find_printer(decoder);
  if (host->handler.function) call_the_host(thunk, "prints arrays");
  return xrt_staging_plan(decoder, call, &host->staging);
}

xrt_status xrt_decode_python_call(xrt_decoder *decoder, xrt_thunk *thunk, const xrt_custom_call *call) {
  XRT_THUNK_DATA(decoder, thunk, host_call, host);
  int64_t index;
  XRT_TRY(xrt_attribute_integer(decoder, call, "index", &index));
  XRT_TRY(xrt_decode_detail(decoder, "%s, callback %" PRId64, call->target, index));
  XRT_TRY(xrt_staging_plan(decoder, call, &host->staging));
  call_the_host(thunk, "calls back into the application");
  host->index = (uint64_t)index;
  host->handler = xrt_registry_find_callback(decoder->registry, host->index);
  if (host->handler.function) return XRT_OK;
  host->handler = find_printer(decoder);
  if (host->handler.function && !host->staging.result_count) {
    host->format = xrt_arena_format(decoder->arena, "callback %" PRId64 ":", index);
    return host->format ? XRT_OK : xrt_fail_memory(decoder->error);
  }
  return xrt_decode_missing(decoder,
                            "Python callback %" PRId64
                            ": bind a C function to it, with --ffi "
                            "LIBRARY:callback.%" PRId64 "=SYMBOL or xrt_registry_add_callback",
                            index, index);
}
