#include "serving/deployment.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* Requests name their tensors, and the names of a bare executable's can be any bytes. */
static bool check_names(const xrt_model_tensor *const *tensors, size_t count, failure *why) {
  for (size_t i = 0; i < count; i++) {
    bool is_usable = is_utf8(tensors[i]->name);
    for (size_t j = 0; is_usable && j < i; j++) is_usable = strcmp(tensors[i]->name, tensors[j]->name) != 0;
    if (!is_usable) {
      return fail(why, FAILURE_INTERNAL, "the tensor name \"%s\" is repeated or not UTF-8", tensors[i]->name);
    }
  }
  return true;
}

static bool add_endpoint(deployment *self, const xrt_model_function *function, bool is_only, failure *why) {
  char *name;
  if (asprintf(&name, is_only ? "%s" : "%s:%s", self->name, function->name) < 0) return fail_for_memory(why);
  endpoint *added = &self->endpoints[self->endpoint_count++];
  *added = (endpoint){.name = name, .function = function, .metrics = metrics_of(name)};
  if (added->metrics) added->queue = batcher_add_queue(self->batcher, function, added->metrics);
  if (!added->queue) return fail_for_memory(why);
  return check_names(function->inputs, function->input_count, why) &&
         check_names(function->outputs, function->output_count, why);
}

static bool open_endpoints(deployment *self, const serving_options *options, failure *why) {
  size_t count = xrt_model_get_info(self->model)->function_count;
  self->batcher = batcher_create(self->runner, options);
  self->sequences = sequences_create(self->runner, options);
  self->endpoints = calloc(count, sizeof *self->endpoints);
  if (!self->batcher || !self->sequences || !self->endpoints) return fail_for_memory(why);
  for (size_t i = 0; i < count; i++) {
    if (!add_endpoint(self, xrt_model_get_function(self->model, i), count == 1, why)) return false;
  }
  return true;
}

static bool open_runner(deployment *self, const serving_options *options, failure *why) {
  size_t ranks = 1;
  for (size_t i = 0; i < xrt_model_get_info(self->model)->function_count; i++) {
    ranks = MAX(ranks, function_rank_count(xrt_model_get_function(self->model, i)));
  }
  if (ranks > options->device_count && options->device_count > 1) {
    return fail(why, FAILURE_INTERNAL, "it is compiled for %zu GPUs, and the server was given %zu", ranks,
                options->device_count);
  }
  const xrt_device_info *first = xrt_device_get_info(options->devices[0]);
  xrt_device_options from_first = {
      .struct_size = sizeof from_first, .backend = first->backend, .ordinal = first->ordinal};
  size_t replicas = options->device_count / ranks;
  xrt_runner_options runner_options = {.struct_size = sizeof runner_options,
                                       .device_options = &from_first,
                                       .devices = replicas ? options->devices : NULL,
                                       .device_count = replicas * ranks,
                                       .instance_count = options->instance_count,
                                       .executable_options = &options->executable,
                                       .context_options = &options->context};
  TRY_XRT(why, xrt_runner_create, self->model, &runner_options, &self->runner);
  return true;
}

static bool load(deployment *self, const serving_options *options, const char *path, failure *why) {
  TRY_XRT(why, xrt_model_load, path, &options->program, &self->model);
  if (!open_runner(self, options, why)) return false;
  for (const scheduler_type *const *type = options->schedulers; type && *type; type++) {
    if (!(*type)->accepts(self->model)) continue;
    if (!(*type)->create(options, self->name, path, self->runner, &self->scheduler, why)) return false;
    self->scheduler_type = *type;
    return true;
  }
  return open_endpoints(self, options, why);
}

deployment *deployment_create(const serving_options *options, const char *name, const char *path,
                              failure *why) {
  deployment *self = calloc(1, sizeof *self);
  if (self) self->name = name;
  if (self ? load(self, options, path, why) : fail_for_memory(why)) return self;
  deployment_destroy(self);
  return NULL;
}

void deployment_destroy(deployment *self) {
  if (!self) return;
  if (self->scheduler_type) self->scheduler_type->destroy(self->scheduler);
  for (size_t i = 0; i < self->endpoint_count; i++) free(self->endpoints[i].name);
  free(self->endpoints);
  sequences_destroy(self->sequences);
  batcher_destroy(self->batcher);
  xrt_runner_destroy(self->runner);
  xrt_model_destroy(self->model);
  free(self);
}

const endpoint *deployment_find(const deployment *self, const char *function, failure *why) {
  if (self->scheduler_type) {
    fail(why, FAILURE_INVALID, "\"%s\" is %s, whose functions cannot be called one by one", self->name,
         self->scheduler_type->kind);
    return NULL;
  }
  if (!function && self->endpoint_count == 1) return self->endpoints;
  for (size_t i = 0; function && i < self->endpoint_count; i++) {
    if (strcmp(self->endpoints[i].function->name, function) == 0) return &self->endpoints[i];
  }
  fail(why, FAILURE_NOT_FOUND, "\"%s%s%.200s\" is not a function, as \"%s\" is", self->name,
       function ? ":" : "", function ? function : "", self->endpoints[0].name);
  return NULL;
}

static bool check_step(const endpoint *target, const sequence_step *step, failure *why) {
  if (target->function->has_state) {
    return step->id ||
           fail(why, FAILURE_INVALID, "\"%s\" has state, so a request needs a sequence_id", target->name);
  }
  return !(step->id || step->is_start || step->is_end) ||
         fail(why, FAILURE_INVALID, "\"%s\" has no state, so it takes no sequences", target->name);
}

bool deployment_check(const deployment *self, const endpoint *target, xrt_call *call,
                      const sequence_step *step, checked_call *out_checked, failure *why) {
  if (!check_step(target, step, why)) return false;
  *out_checked = (checked_call){.call = call};
  xrt_error error;
  return xrt_runner_check(self->runner, call, out_checked->sizes, &out_checked->variant, &error) == XRT_OK ||
         fail(why, FAILURE_INVALID, "%s", error.message);
}

bool deployment_run(deployment *self, const endpoint *target, checked_call *work, const sequence_step *step,
                    const request_limits *limits, failure *why) {
  if (!step->id) return batcher_run(self->batcher, target->queue, work, limits, why);
  sequence_turn turn;
  if (!sequences_begin_turn(self->sequences, step, limits, &turn, why)) return false;
  work->call->state = turn.state;
  bool has_run = batcher_run(self->batcher, target->queue, work, limits, why);
  /* A client must be able to end a sequence whose state a failure has spoiled. */
  if (!has_run && step->is_end && why->kind == FAILURE_INTERNAL) sequences_drop(self->sequences, step->id);
  sequences_end_turn(self->sequences, &turn, has_run);
  return has_run;
}

void deployment_flush(deployment *self) {
  if (self->batcher) batcher_flush(self->batcher);
}

void deployment_log_batching(const deployment *self) {
  for (size_t i = 0; i < self->endpoint_count; i++) {
    const xrt_model_function *function = self->endpoints[i].function;
    if (function->batch < 0 || function->sizes[function->batch]->is_independent) continue;
    log_line("\"%s\" runs each request alone, since its rows are not known to be independent: %s",
             self->endpoints[i].name, function->sizes[function->batch]->reason);
  }
}
