/* The options of `xrt run` that look into a request: --trace, --nvtx, --check and the checksums. */
#pragma once

#include "frontends/cli/execution/session.h"

typedef struct {
  uint32_t observations;
  const char *trace, *saved_checksums, *expected_checksums;
} observation_options;

/* Its input is a zeroed observation_options. */
extern const struct argp observation_argp;

/* Refuses files that cannot be written, before anything runs. */
bool observation_claim_files(const observation_options *options);
/* Whether the last request left records, as it does if it ran to its end, even if a check then failed. */
bool observation_has_records(const session *opened);
bool observation_report(const observation_options *options, const session *opened);
