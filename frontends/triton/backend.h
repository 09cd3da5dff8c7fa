/* What all of Triton's models share: settings, handlers, devices and open folders. Any thread may use it. */
#pragma once

#include <pthread.h>
#include <sys/queue.h>

#include "frontends/common/choices.h"
#include "frontends/triton/bridge.h"

typedef struct shared_state {
  json_t *config;
  xrt_backend wanted;
  const char *tuning_cache;
  xrt_registry *registry;

  pthread_mutex_t device_lock, folder_lock;
  xrt_device *devices[COMMON_MAX_GPUS];
  LIST_HEAD(, open_folder) folders;
} shared_state;

/* A device stays open as long as the backend. NULL on failure. */
xrt_device *backend_device(shared_state *self, int64_t ordinal, failure *why);

/* Triton's models share one load of a folder, and so its weights, while its files stay the same. NULL on
 * failure. */
xrt_model *backend_open_model(shared_state *self, const char *path, failure *why);
void backend_close_model(shared_state *self, xrt_model *model);
