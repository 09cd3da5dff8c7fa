/* All that one batch needs to run: a stream, buffers, and a context for each batch size, bound in advance. */
#pragma once

#include "request.h"
#include "settings.h"

/* A function on a device. */
typedef struct loaded_function {
  xrt_device *device;
  const xrt_model_function *source;
  xrt_executable **executables; /* For each variant. */
  signature signature;
} loaded_function;

typedef struct lane lane;

/* Destroy it even after a failure. */
bool lane_create(const loaded_function *function, const settings *options, lane **out_lane, failure *why);
void lane_destroy(lane *self);

/* Runs the requests as one batch, padded with zeros, and fills in their outputs. Their rows must fit the
 * largest batch size, and they must agree on the inputs that have no batch axis. */
bool lane_run(lane *self, const request *const *requests, size_t count, failure *why);
