/* One load of a model: each of its functions, ready for requests. */
#pragma once

#include "batcher.h"

/* What every model is loaded with. */
typedef struct platform {
  const settings *options;
  xrt_device *device;
  xrt_registry *registry;
} platform;

/* Named MODEL if it is the model's only function, and otherwise MODEL:FUNCTION. */
typedef struct endpoint {
  struct deployment *owner;
  loaded_function function;
  function_metrics *metrics;
  batcher *batcher;
} endpoint;

typedef struct deployment {
  xrt_model *model;
  endpoint *endpoints;
  size_t endpoint_count;
  size_t users; /* The repository's count, under its lock. */
} deployment;

/* NULL on failure. */
deployment *deployment_create(const platform *on, const char *name, const char *path, failure *why);
void deployment_destroy(deployment *self);

/* See batcher_flush. */
void deployment_hurry(deployment *self);
