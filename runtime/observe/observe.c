#include "runtime/execute/context.h"

/* The first is the outermost, so that the checks' own work is in no thunk's span or range. */
static const struct {
  uint32_t observations;
  xrt_status (*create)(xrt_context *context, xrt_observer *out_observer, xrt_error *error);
} kinds[] = {
    {XRT_OBSERVE_CHECKSUMS | XRT_OBSERVE_NAN | XRT_OBSERVE_INFINITY, xrt_checker_create},
    {XRT_OBSERVE_TIMELINE, xrt_timeline_create},
    {XRT_OBSERVE_NVTX, xrt_ranges_create},
};

xrt_status xrt_observers_prepare(xrt_context *context, xrt_preparer *preparer) {
  uint32_t wanted = context->options.observe;
  for (size_t i = 0; i < XRT_COUNT(kinds); i++) {
    if (!(wanted & kinds[i].observations)) continue;
    wanted &= ~kinds[i].observations;
    xrt_observer *observer = XRT_APPEND(&context->scope.arena, context->observers, context->observer_count);
    if (!observer) return xrt_fail_memory(preparer->error);
    XRT_TRY(kinds[i].create(context, observer, preparer->error));
    XRT_TRY(xrt_prepare_watch(preparer, observer->watch, observer->object, false));
  }
  if (!wanted) return XRT_OK;
  return xrt_fail(preparer->error, XRT_INVALID_ARGUMENT,
                  "`observe` has bits that this xrt does not know: %#x", wanted);
}

const xrt_thunk_records *xrt_context_get_timeline(const xrt_context *context) {
  return context ? context->timeline : NULL;
}

const xrt_thunk_records *xrt_context_get_checksums(const xrt_context *context) {
  return context ? context->checksums : NULL;
}
