/* What every model is loaded and served with. */
#pragma once

#include <xrt.h>

struct scheduler_type;

enum { DEFAULT_MAX_SEQUENCES = 256, DEFAULT_SEQUENCE_TIMEOUT_MS = 300000 };

typedef struct serving_options {
  /* Each model runs on all of these, with as many replicas as they hold. If there is only one, a model
   * for several GPUs takes as many as it needs, from that one on. */
  xrt_device **devices;
  size_t device_count;
  xrt_program_options program;
  xrt_executable_options executable;
  xrt_context_options context;
  size_t instance_count; /* For each replica. */

  bool keeps_apart;
  size_t max_delay_us, max_queue, request_timeout_ms;
  size_t max_sequences, sequence_timeout_ms;

  /* Ends with NULL. A model that none of these accepts gets the batcher. */
  const struct scheduler_type *const *schedulers;
} serving_options;

/* With one device, which the caller supplies. */
static inline serving_options serving_defaults(void) {
  return (serving_options){.device_count = 1,
                           .program = {.struct_size = sizeof(xrt_program_options)},
                           .executable = {.struct_size = sizeof(xrt_executable_options)},
                           .context = {.struct_size = sizeof(xrt_context_options)},
                           .instance_count = 2,
                           .max_queue = 256,
                           .request_timeout_ms = 60000,
                           .max_sequences = DEFAULT_MAX_SEQUENCES,
                           .sequence_timeout_ms = DEFAULT_SEQUENCE_TIMEOUT_MS};
}
