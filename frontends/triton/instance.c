/* Placing a model's instances on GPUs. */
#include <stdlib.h>
#include <sys/param.h>

#include "frontends/common/devices.h"
#include "frontends/triton/config.h"
#include "frontends/triton/model.h"

/* A sharded model cuts the instance groups' GPUs into sets, and an instance runs on the set of its own GPU.
 */
static bool choose_gpus(const served_model *model, triton_instance *instance, int32_t *out_gpus,
                        failure *why) {
  triton_kind kind;
  int32_t own, listed[COMMON_MAX_GPUS];
  TRY_TRITON(why, TRITONBACKEND_ModelInstanceKind(instance, &kind));
  TRY_TRITON(why, TRITONBACKEND_ModelInstanceDeviceId(instance, &own));
  size_t ranks = model->rank_count;
  if (ranks > COMMON_MAX_GPUS) return fail(why, FAILURE_INVALID, "the model is compiled for %zu GPUs", ranks);
  if (kind != TRITON_KIND_GPU || ranks == 1) {
    for (size_t i = 0; i < ranks; i++) out_gpus[i] = kind == TRITON_KIND_GPU ? own : (int32_t)i;
    return true;
  }
  size_t count = config_read_gpus(model->config, listed, COMMON_MAX_GPUS), place = 0;
  if (count < ranks) {
    return fail(why, FAILURE_INVALID, "the model is compiled for %zu GPUs, and its instance groups have %zu",
                ranks, count);
  }
  while (place < count && listed[place] != own) place++;
  if (place == count)
    return fail(why, FAILURE_INVALID, "unload a sharded model before moving it to GPU %d", own);
  size_t set = MIN(place / ranks, count / ranks - 1);
  for (size_t i = 0; i < ranks; i++) out_gpus[i] = listed[set * ranks + i];
  return true;
}

static bool create_runner(served_model *model, const int32_t *gpus, xrt_runner **out_runner, failure *why) {
  xrt_device *devices[COMMON_MAX_GPUS];
  for (size_t i = 0; i < model->rank_count; i++) {
    if (!(devices[i] = backend_device(model->backend, gpus[i], why))) return false;
  }
  xrt_runner_options options = {.struct_size = sizeof options,
                                .devices = devices,
                                .device_count = model->rank_count,
                                .function = model->function->name,
                                .executable_options = &model->options.executable,
                                .context_options = &model->options.context};
  TRY_XRT(why, xrt_runner_create, model->model, &options, out_runner);
  return true;
}

/* Called with the model's lock. */
static replica *acquire_replica(served_model *model, const int32_t *gpus, failure *why) {
  replica *found;
  LIST_FOREACH(found, &model->replicas, link) {
    if (model->rank_count > 1 && found->first_gpu == gpus[0]) break;
  }
  if (!found) {
    found = calloc(1, sizeof *found);
    if (found ? !create_runner(model, gpus, &found->runner, why) : !fail_for_memory(why)) {
      free(found);
      return NULL;
    }
    found->first_gpu = gpus[0];
    LIST_INSERT_HEAD(&model->replicas, found, link);
  }
  found->users++;
  return found;
}

static void release_replica(served_model *model, replica *used) {
  pthread_mutex_lock(&model->lock);
  if (used && --used->users == 0) {
    LIST_REMOVE(used, link);
    xrt_runner_destroy(used->runner);
    free(used);
  }
  pthread_mutex_unlock(&model->lock);
}

static void log_placement(const served_instance *self) {
  const char *name = "";
  triton_check(TRITONBACKEND_ModelInstanceName(self->handle, &name));
  const xrt_runner_info *runner = xrt_runner_get_info(self->replica->runner);
  const char *note = common_emulator_note(runner->devices[0], self->model->backend->wanted);
  if (note) triton_log(TRITON_LOG_WARNING, "%s: %s", name, note);
  for (size_t i = 0; !note && i < runner->rank_count; i++) {
    const xrt_device_info *info = xrt_device_get_info(runner->devices[i]);
    triton_log(TRITON_LOG_INFO, "%s: running on GPU %d (%s)", name, info->ordinal, info->name);
  }
}

static bool initialize(triton_instance *instance, failure *why) {
  triton_model *handle;
  void *state;
  TRY_TRITON(why, TRITONBACKEND_ModelInstanceModel(instance, &handle));
  TRY_TRITON(why, TRITONBACKEND_ModelState(handle, &state));
  served_model *model = state;
  int32_t gpus[COMMON_MAX_GPUS] = {0};
  if (!choose_gpus(model, instance, gpus, why)) return false;
  served_instance *self = malloc(sizeof *self);
  if (!self) return fail_for_memory(why);
  *self = (served_instance){.handle = instance, .model = model, .gpu = -1};
  triton_check(TRITONBACKEND_ModelInstanceSetState(instance, self));

  pthread_mutex_lock(&model->lock);
  self->replica = acquire_replica(model, gpus, why);
  pthread_mutex_unlock(&model->lock);
  if (!self->replica) return false;
  const xrt_device *device = xrt_runner_get_info(self->replica->runner)->devices[0];
  if (model->rank_count == 1 && xrt_device_get_info(device)->backend == XRT_BACKEND_GPU) self->gpu = gpus[0];
  self->sequences = sequences_create(self->replica->runner, &model->options);
  log_placement(self);
  return self->sequences || fail_for_memory(why);
}

TRITON_ENTRY TRITONBACKEND_ModelInstanceInitialize(triton_instance *instance) {
  failure why;
  return initialize(instance, &why) ? NULL : triton_error_of(&why);
}

TRITON_ENTRY TRITONBACKEND_ModelInstanceFinalize(triton_instance *instance) {
  void *state = NULL;
  triton_check(TRITONBACKEND_ModelInstanceState(instance, &state));
  served_instance *self = state;
  if (!self) return NULL;
  sequences_destroy(self->sequences);
  release_replica(self->model, self->replica);
  free(self);
  return NULL;
}
