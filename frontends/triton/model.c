#include "frontends/triton/model.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "frontends/triton/config.h"
#include "serving/merging.h"

static bool read_config(served_model *self, triton_model *model, failure *why) {
  triton_message *message;
  TRY_TRITON(why, TRITONBACKEND_ModelConfig(model, TRITON_CONFIG_VERSION, &message));
  self->config = triton_message_to_json(message, why);
  triton_check(TRITONSERVER_MessageDelete(message));
  return self->config != NULL;
}

static bool write_config(const served_model *self, triton_model *model, failure *why) {
  char *text = json_dumps(self->config, JSON_COMPACT);
  if (!text) return fail_for_memory(why);
  triton_message *message;
  triton_error *error = TRITONSERVER_MessageNewFromSerializedJson(&message, text, strlen(text));
  free(text);
  TRY_TRITON(why, error);
  error = TRITONBACKEND_ModelSetConfig(model, TRITON_CONFIG_VERSION, message);
  triton_check(TRITONSERVER_MessageDelete(message));
  return triton_succeeded(error, why);
}

static bool open_folder(served_model *self, triton_model *model, failure *why) {
  int artifact_type;
  const char *folder, *file = json_string_value(json_object_get(self->config, "default_model_filename"));
  uint64_t version;
  TRY_TRITON(why, TRITONBACKEND_ModelRepository(model, &artifact_type, &folder));
  TRY_TRITON(why, TRITONBACKEND_ModelVersion(model, &version));
  char *path;
  if (asprintf(&path, "%s/%" PRIu64 "%s%s", folder, version, file && *file ? "/" : "", file ? file : "") <
      0) {
    return fail_for_memory(why);
  }
  self->model = backend_open_model(self->backend, path, why);
  free(path);
  return self->model != NULL;
}

static bool find_function(served_model *self, const char *name, const char *model_name, failure *why) {
  xrt_error error;
  if (!name && xrt_model_find_function(self->model, model_name, &self->function, &error) == XRT_OK)
    return true;
  return xrt_model_find_function(self->model, name, &self->function, &error) == XRT_OK ||
         fail(why, FAILURE_INVALID,
              "%s. Choose one in config.pbtxt: parameters {key: \"function\" value {string_value: \"NAME\"}}",
              error.message);
}

static void warn_of_shared_state(const served_model *self, const char *name) {
  const xrt_model_function *other;
  for (size_t i = 0; self->function->has_state && (other = xrt_model_get_function(self->model, i)); i++) {
    if (other == self->function || !other->has_state) continue;
    triton_log(TRITON_LOG_WARNING,
               "\"%s\": a sequence belongs to one model, so the function \"%s\" never sees its state", name,
               other->name);
  }
}

static bool initialize(triton_model *model, failure *why) {
  triton_backend *backend;
  void *shared;
  const char *name, *function;
  bool may_complete;
  TRY_TRITON(why, TRITONBACKEND_ModelBackend(model, &backend));
  TRY_TRITON(why, TRITONBACKEND_BackendState(backend, &shared));
  TRY_TRITON(why, TRITONBACKEND_ModelName(model, &name));
  TRY_TRITON(why, TRITONBACKEND_ModelAutoCompleteConfig(model, &may_complete));
  served_model *self = malloc(sizeof *self);
  if (!self) return fail_for_memory(why);
  *self = (served_model){.backend = shared, .options = serving_defaults(), .lock = PTHREAD_MUTEX_INITIALIZER};
  self->options.executable.tuning_cache = self->backend->tuning_cache;
  triton_check(TRITONBACKEND_ModelSetState(model, self));

  if (!read_config(self, model, why) ||
      !config_read_parameters(self->config, &function, &self->options, why) ||
      !open_folder(self, model, why) || !find_function(self, function, name, why) ||
      !config_reconcile(self->config, self->function, may_complete, why) ||
      (may_complete && !write_config(self, model, why))) {
    return false;
  }
  config_read_sequences(self->config, &self->options);
  self->rank_count = function_rank_count(self->function);
  self->merges = function_can_merge(self->function);
  self->has_loops = function_has_loops(self->function);
  warn_of_shared_state(self, name);
  return true;
}

TRITON_ENTRY TRITONBACKEND_ModelInitialize(triton_model *model) {
  failure why;
  return initialize(model, &why) ? NULL : triton_error_of(&why);
}

TRITON_ENTRY TRITONBACKEND_ModelFinalize(triton_model *model) {
  void *state = NULL;
  triton_check(TRITONBACKEND_ModelState(model, &state));
  served_model *self = state;
  if (!self) return NULL;
  backend_close_model(self->backend, self->model);
  json_decref(self->config);
  free(self);
  return NULL;
}
