#include "frontends/cli/bench/measurement.h"

#include <math.h>
#include <stddef.h>

#include "frontends/cli/base/pool.h"
#include "frontends/cli/base/process.h"
#include "frontends/cli/bench/device_call.h"
#include "frontends/cli/bench/device_timer.h"

enum { MAX_DEFAULT_CALLS = 1000, MAX_WARM_UP_CALLS = 20, MAX_DEVICE_SAMPLES = 50 };
#define DEFAULT_DURATION_NS UINT64_C(3000000000)

/* The same call on several sets of buffers. */
typedef struct {
  const session *owner;
  xrt_call *calls;
  size_t count, next;
} rotation;

static xrt_call *next_call(rotation *buffers) {
  xrt_call *call = &buffers->calls[buffers->next];
  if (++buffers->next == buffers->count) buffers->next = 0;
  return call;
}

static size_t at_most(size_t count, size_t limit) {
  return count < limit ? count : limit;
}

/* The time that sorting would put at this place. Selection keeps the benchmark's own work out of a profile,
 * where a sort costs as much as the requests. */
static double ranked_us(uint64_t *times, size_t count, size_t place) {
  ptrdiff_t low = 0, high = (ptrdiff_t)count - 1, wanted = (ptrdiff_t)place;
  while (low < high) {
    uint64_t pivot = times[wanted];
    ptrdiff_t left = low, right = high;
    while (left <= right) {
      while (times[left] < pivot) left++;
      while (times[right] > pivot) right--;
      if (left > right) break;
      uint64_t moved = times[left];
      times[left++] = times[right];
      times[right--] = moved;
    }
    if (right < wanted) low = left;
    if (wanted < left) high = right;
  }
  return (double)times[place] / 1e3;
}

static double median_us(uint64_t *times, size_t count) {
  return ranked_us(times, count, (count - 1) / 2);
}

static void time_enqueue(void *user, xrt_stream stream, bool is_done) {
  uint64_t *time = user;
  *time = read_clock_ns(CLOCK_MONOTONIC) - (is_done ? *time : 0);
}

static bool time_call(rotation *buffers, uint64_t *out_enqueue_ns, uint64_t *out_total_ns) {
  xrt_call *call = next_call(buffers);
  call->on_enqueue = time_enqueue;
  call->user = out_enqueue_ns;
  uint64_t start = read_clock_ns(CLOCK_MONOTONIC);
  TRY_XRT(xrt_runner_run, buffers->owner->runner, call);
  *out_total_ns = read_clock_ns(CLOCK_MONOTONIC) - start;
  return true;
}

static bool time_calls(rotation *buffers, measurement *result) {
  size_t calls = result->calls;
  uint64_t *enqueue = POOL_NEW(uint64_t, calls), *total = POOL_NEW(uint64_t, calls);
  const xrt_context *context = buffers->owner->contexts[0];
  xrt_context_statistics before = *xrt_context_get_statistics(context);
  for (size_t i = 0; i < calls; i++) TRY(time_call(buffers, &enqueue[i], &total[i]));
  result->counts = *xrt_context_get_statistics(context);
  result->counts.graph_launches -= before.graph_launches;
  result->counts.graph_builds -= before.graph_builds;
  result->counts.node_updates -= before.node_updates;
  result->counts.host_waits -= before.host_waits;
  result->enqueue_us = median_us(enqueue, calls);
  result->median_us = median_us(total, calls);
  result->p99_us = ranked_us(total, calls, (calls * 99 - 1) / 100);
  uint64_t least = UINT64_MAX, sum = 0;
  for (size_t i = 0; i < calls; i++) {
    if (total[i] < least) least = total[i];
    sum += total[i];
  }
  result->min_us = (double)least / 1e3;
  result->mean_us = (double)sum / 1e3 / (double)calls;
  return true;
}

/* A pass of its own, so that the events add nothing to the other figures. */
static bool time_device(rotation *buffers, measurement *result) {
  const session *owner = buffers->owner;
  if (xrt_device_get_info(owner->ranks.devices[0])->backend != XRT_BACKEND_GPU) return true;
  device_timer *timer;
  TRY(device_timer_create(result->enqueue_us, &timer));
  uint64_t times[MAX_DEVICE_SAMPLES];
  size_t count = at_most((result->calls + 1) / 2, COUNT(times));
  for (size_t i = 0; i < count; i++)
    TRY(device_timer_run(timer, owner->runner, *next_call(buffers), &times[i]));
  result->device_us = median_us(times, count);
  return true;
}

bool measure(const session *opened, measurement_options options, measurement *out_result) {
  *out_result = (measurement){.calls = options.calls, .device_us = NAN};
  rotation buffers = {opened, POOL_NEW(xrt_call, options.rotate), options.rotate};
  xrt_stream stream;
  TRY(device_stream_create(opened, &stream));
  for (size_t i = 0; i < buffers.count; i++) {
    TRY(device_call_create(opened, stream, &buffers.calls[i]) &&
        session_run(opened, &buffers.calls[i]) == XRT_OK);
    if (i == 0) out_result->first_result_ms = process_age_ms();
  }
  /* A set gets a graph of its own when it is seen again. */
  uint64_t enqueue_ns, call_ns = 0;
  for (size_t i = 0; i < buffers.count; i++) TRY(time_call(&buffers, &enqueue_ns, &call_ns));
  if (!options.calls) out_result->calls = at_most(1 + DEFAULT_DURATION_NS / (call_ns + 1), MAX_DEFAULT_CALLS);
  TRY(launcher_share(&out_result->calls, sizeof out_result->calls));
  for (size_t i = at_most(out_result->calls / 5, MAX_WARM_UP_CALLS); i; i--)
    TRY(time_call(&buffers, &enqueue_ns, &call_ns));
  TRY(time_calls(&buffers, out_result) && time_device(&buffers, out_result));
  out_result->peak_rss_kb = process_peak_rss_kb();
  return true;
}
