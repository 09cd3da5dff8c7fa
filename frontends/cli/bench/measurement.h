/* Times a session's requests. */
#pragma once

#include "frontends/cli/execution/session.h"

typedef struct {
  size_t calls; /* 0 for as many as take a few seconds, up to 1,000. */
  size_t rotate;
} measurement_options;

typedef struct {
  size_t calls;
  double median_us, p99_us, min_us, mean_us; /* Of a whole request. */
  double enqueue_us;                         /* The median of putting its work on the stream. */
  double device_us;                          /* The median between events; NaN on the emulator. */
  double first_result_ms;                    /* From the start of the process. */
  uint64_t peak_rss_kb;
  xrt_context_statistics counts; /* Over the timed calls. */
} measurement;

bool measure(const session *opened, measurement_options options, measurement *out_result);
