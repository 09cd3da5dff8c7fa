#include "frontends/triton/backend.h"

#include <stdlib.h>
#include <string.h>

#include "frontends/common/handlers.h"

xrt_device *backend_device(shared_state *self, int64_t ordinal, failure *why) {
  if (ordinal < 0 || ordinal >= COMMON_MAX_GPUS) {
    fail(why, FAILURE_INVALID, "there is no GPU %lld", (long long)ordinal);
    return NULL;
  }
  xrt_device_options options = {
      .struct_size = sizeof options, .backend = self->wanted, .ordinal = (int32_t)ordinal};
  xrt_error error;
  pthread_mutex_lock(&self->device_lock);
  if (!self->devices[ordinal])
    (void)succeeded(xrt_device_open(&options, &self->devices[ordinal], &error), &error, why);
  xrt_device *device = self->devices[ordinal];
  pthread_mutex_unlock(&self->device_lock);
  return device;
}

static void log_print(void *user, const char *line) {
  triton_log(TRITON_LOG_INFO, "a model prints: %s", line);
}

/* Triton keeps one value for each key, so semicolons separate the handlers. */
static bool load_handlers(shared_state *self, const char *list, failure *why) {
  char *text = strdup(list), **specifications = calloc(strlen(list) + 1, sizeof *specifications), *rest;
  bool is_loaded = (text && specifications) || fail_for_memory(why);
  if (is_loaded) {
    size_t count = 0;
    for (char *each = strtok_r(text, ";", &rest); each; each = strtok_r(NULL, ";", &rest))
      specifications[count++] = each;
    xrt_error error;
    is_loaded = succeeded(
        common_handlers_load(specifications, count, log_print, NULL, &self->registry, &error), &error, why);
  }
  free(specifications);
  free(text);
  return is_loaded;
}

static bool initialize(triton_backend *backend, failure *why) {
  uint32_t major, minor;
  TRY_TRITON(why, TRITONBACKEND_ApiVersion(&major, &minor));
  if (major != TRITON_API_MAJOR || minor < TRITON_API_MINOR) {
    return fail(why, FAILURE_INVALID,
                "xrt needs Triton's backend interface %d.%d or a later %d.x, and this is %u.%u",
                TRITON_API_MAJOR, TRITON_API_MINOR, TRITON_API_MAJOR, major, minor);
  }
  shared_state *self = calloc(1, sizeof *self);
  if (!self) return fail_for_memory(why);
  self->device_lock = self->folder_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
  self->wanted = XRT_BACKEND_AUTO;
  triton_check(TRITONBACKEND_BackendSetState(backend, self));

  triton_message *message;
  TRY_TRITON(why, TRITONBACKEND_BackendConfig(backend, &message));
  if (!(self->config = triton_message_to_json(message, why))) return false;
  const json_t *settings = json_object_get(self->config, "cmdline");
  const char *device = json_string_value(json_object_get(settings, "device"));
  const char *handlers = json_string_value(json_object_get(settings, "ffi"));
  self->tuning_cache = json_string_value(json_object_get(settings, "tuning-cache"));
  xrt_error error;
  if (device && common_parse_backend(device, &self->wanted, &error) != XRT_OK) {
    return fail(why, FAILURE_INVALID, "--backend-config xrt,device %s", error.message);
  }
  return load_handlers(self, handlers ? handlers : "", why);
}

TRITON_ENTRY TRITONBACKEND_Initialize(triton_backend *backend) {
  failure why;
  return initialize(backend, &why) ? NULL : triton_error_of(&why);
}

TRITON_ENTRY TRITONBACKEND_Finalize(triton_backend *backend) {
  void *state = NULL;
  triton_check(TRITONBACKEND_BackendState(backend, &state));
  shared_state *self = state;
  if (!self) return NULL;
  for (size_t i = 0; i < COMMON_MAX_GPUS; i++) xrt_device_destroy(self->devices[i]);
  xrt_registry_destroy(self->registry);
  json_decref(self->config);
  free(self);
  return NULL;
}
