#include "runtime/execute/watchers.h"

#include "runtime/thunk/run.h"

xrt_status xrt_watchers_notify(const xrt_watchers *watchers, xrt_run *run, xrt_wait_event event) {
  xrt_error *error = run->error;
  xrt_error later;
  xrt_status first = XRT_OK;
  for (size_t i = 0; i < watchers->count; i++) {
    const xrt_watcher *watcher = &watchers->list[i];
    if (event == XRT_WAIT_POLL && !watcher->polls) continue;
    xrt_status status = watcher->watch(run, watcher->object, event);
    if (status == XRT_OK || first != XRT_OK) continue;
    first = status;
    run->error = &later;
  }
  run->error = error;
  return first;
}

void xrt_watchers_notify_quietly(const xrt_watchers *watchers, xrt_run *run, xrt_wait_event event) {
  xrt_error ignored;
  xrt_error *error = run->error;
  run->error = &ignored;
  (void)xrt_watchers_notify(watchers, run, event);
  run->error = error;
}
