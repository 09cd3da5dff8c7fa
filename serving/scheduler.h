/* A scheduler for a kind of model that the batcher does not suit, such as a language model. */
#pragma once

#include <stdio.h>

#include "serving/failure.h"
#include "serving/options.h"

typedef struct scheduler_type {
  const char *kind; /* For messages, such as "a language model". */
  bool (*accepts)(const xrt_model *model);
  /* The runner is the scheduler's alone, and outlives it, as do the other arguments. */
  bool (*create)(const serving_options *options, const char *name, const char *path, xrt_runner *runner,
                 void **out_scheduler, failure *why);
  /* Called once no request is left, and only after `create` has succeeded. */
  void (*destroy)(void *scheduler);
} scheduler_type;
