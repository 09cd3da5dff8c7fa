/* The options of `xrt run` that look into a request: --trace, --nvtx, --check and the checksums. */
#pragma once

#include "tools/execution/session.h"

typedef struct {
  uint32_t observations;
  const char *trace, *saved_checksums, *expected_checksums;
} observation_options;

/* Its input is a zeroed observation_options. */
extern const struct argp observation_argp;

/* Refuses files that cannot be written, before anything runs. `output` may be NULL. */
bool observation_check_files(const observation_options *options, const session_options *run,
                             const char *output);
/* After the request has been waited for, even if a check failed. */
bool observation_report(const observation_options *options, const session *opened);
