#include "runtime/observe/observe.h"

/* The first is the outermost, so that the checks' own work is in no thunk's span or range. */
static const struct {
  uint32_t observations;
  xrt_observer_factory *create;
} kinds[] = {
    {XRT_OBSERVE_CHECKSUMS | XRT_OBSERVE_NAN | XRT_OBSERVE_INFINITY, xrt_checker_create},
    {XRT_OBSERVE_TIMELINE, xrt_timeline_create},
    {XRT_OBSERVE_NVTX, xrt_ranges_create},
};

xrt_status xrt_observers_prepare(xrt_preparer *preparer, const xrt_program *program,
                                 xrt_observers *observers) {
  uint32_t wanted = preparer->options->observe;
  if (wanted & XRT_OBSERVE_GRAPHS && !(wanted & XRT_OBSERVE_CHECKSUMS)) {
    return xrt_fail(preparer->error, XRT_INVALID_ARGUMENT, "XRT_OBSERVE_GRAPHS needs XRT_OBSERVE_CHECKSUMS");
  }
  wanted &= ~(uint32_t)XRT_OBSERVE_GRAPHS;
  for (size_t i = 0; i < XRT_COUNT(kinds); i++) {
    if (!(wanted & kinds[i].observations)) continue;
    wanted &= ~kinds[i].observations;
    xrt_observer *observer = XRT_APPEND(&preparer->scope->arena, observers->list, observers->count);
    if (!observer) return xrt_fail_memory(preparer->error);
    XRT_TRY(kinds[i].create(preparer, program, observers, observer));
    XRT_TRY(xrt_prepare_watch(preparer, observer->watch, observer->object, false));
  }
  if (!wanted) return XRT_OK;
  return xrt_fail(preparer->error, XRT_INVALID_ARGUMENT,
                  "`observe` has bits that this xrt does not know: %#x", wanted);
}
