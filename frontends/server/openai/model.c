#include "frontends/server/openai/model.h"

#include <stdlib.h>

bool fail_as(const xrt_error *error, failure *why) {
  switch (error->status) {
    case XRT_INVALID_ARGUMENT:
      return fail(why, FAILURE_INVALID, "%s", error->message);
    case XRT_BUSY:
      return fail(why, FAILURE_UNAVAILABLE, "%s", error->message);
    default:
      return succeeded(error->status, error, why);
  }
}

static void destroy(void *scheduler) {
  served_model *self = scheduler;
  generator_destroy(self->scheduler);
  language_destroy(self->text);
  free(self);
}

static bool create(const serving_options *options, const char *name, const char *path, xrt_runner *runner,
                   void **out_scheduler, failure *why) {
  function_metrics *metrics = metrics_of(name);
  served_model *self = metrics ? malloc(sizeof *self) : NULL;
  if (!self) return fail_for_memory(why);
  xrt_error error;
  const char *manifest = xrt_model_get_info(xrt_runner_get_info(runner)->model)->manifest;
  *self = (served_model){
      .text = language_open(path, manifest, &error), .metrics = metrics, .loaded_at = time(NULL)};
  generator_options limits = {.max_queue = options->max_queue,
                              .timeout_ms = (int64_t)options->request_timeout_ms,
                              .metrics = metrics};
  if (self->text) self->scheduler = generator_create(runner, self->text, &limits, &error);
  if (!self->scheduler) {
    destroy(self);
    return succeeded(error.status, &error, why);
  }
  *out_scheduler = self;
  return true;
}

const scheduler_type language_scheduler = {
    .kind = "a language model", .accepts = language_is_in, .create = create, .destroy = destroy};

const served_model *served_model_of(const deployment *loaded) {
  return loaded && loaded->scheduler_type == &language_scheduler ? loaded->scheduler : NULL;
}
