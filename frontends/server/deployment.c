#include "deployment.h"

#include <stdlib.h>

static bool create_executables(loaded_function *function, const settings *options, failure *why) {
  function->executables = calloc(function->source->variant_count, sizeof *function->executables);
  if (!function->executables) return fail_for_memory(why);
  xrt_executable_options executable_options = {.struct_size = sizeof executable_options,
                                               .mode = options->mode};
  for (size_t i = 0; i < function->source->variant_count; i++) {
    xrt_program *program = function->source->variants[i]->program;
    const xrt_program_info *info = xrt_program_get_info(program);
    if (info->replica_count > 1 || info->partition_count > 1) {
      return fail(why, HTTP_INTERNAL_ERROR, "%s is compiled for several GPUs, and xrt-serve uses one",
                  function->signature.name);
    }
    TRY_XRT(why, xrt_executable_create, function->device, program, &executable_options,
            &function->executables[i]);
  }
  return true;
}

static bool open_endpoint(endpoint *self, const platform *on, const char *name, failure *why) {
  if (!signature_init(&self->function.signature, name, self->function.source, why)) return false;
  if (!create_executables(&self->function, on->options, why)) return false;
  self->metrics = metrics_of(name);
  if (!self->metrics) return fail_for_memory(why);
  return batcher_create(&self->function, on->options, self->metrics, &self->batcher, why);
}

static void close_endpoint(endpoint *self) {
  batcher_destroy(self->batcher);
  for (size_t i = 0; self->function.executables && i < self->function.source->variant_count; i++) {
    xrt_executable_destroy(self->function.executables[i]);
  }
  free(self->function.executables);
  signature_release(&self->function.signature);
}

static bool load(deployment *self, const platform *on, const char *name, const char *path, failure *why) {
  xrt_program_options options = {.struct_size = sizeof options, .registry = on->registry};
  TRY_XRT(why, xrt_model_load, path, &options, &self->model);
  size_t count = xrt_model_get_info(self->model)->function_count;
  self->endpoints = calloc(count, sizeof *self->endpoints);
  if (!self->endpoints) return fail_for_memory(why);
  while (self->endpoint_count < count) {
    const xrt_model_function *source = xrt_model_get_function(self->model, self->endpoint_count);
    endpoint *next = &self->endpoints[self->endpoint_count++];
    *next = (endpoint){.owner = self, .function = {on->device, source}};
    char *long_name;
    if (asprintf(&long_name, "%s:%s", name, source->name) < 0) return fail_for_memory(why);
    bool is_open = open_endpoint(next, on, count == 1 ? name : long_name, why);
    free(long_name);
    if (!is_open) return false;
  }
  return true;
}

deployment *deployment_create(const platform *on, const char *name, const char *path, failure *why) {
  deployment *self = calloc(1, sizeof *self);
  if (self ? load(self, on, name, path, why) : fail_for_memory(why)) return self;
  deployment_destroy(self);
  return NULL;
}

void deployment_destroy(deployment *self) {
  if (!self) return;
  for (size_t i = 0; i < self->endpoint_count; i++) close_endpoint(&self->endpoints[i]);
  free(self->endpoints);
  xrt_model_destroy(self->model);
  free(self);
}

void deployment_hurry(deployment *self) {
  for (size_t i = 0; i < self->endpoint_count; i++) batcher_flush(self->endpoints[i].batcher);
}
