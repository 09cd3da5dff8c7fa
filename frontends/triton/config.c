#include "frontends/triton/config.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "frontends/common/choices.h"
#include "serving/merging.h"

#define REFUSE(why, ...) fail(why, FAILURE_INVALID, "config.pbtxt: " __VA_ARGS__)

static bool parse_number(const char *key, const char *text, size_t *out_number, failure *why) {
  char *end;
  *out_number = strtoull(text, &end, 10);
  return (isdigit((unsigned char)*text) && !*end && *out_number >= 1 && *out_number <= INT_MAX) ||
         REFUSE(why, "the parameter %s takes a whole number from 1 to %d", key, INT_MAX);
}

static bool read_parameter(const char *key, const char *text, const char **out_function,
                           serving_options *options, failure *why) {
  xrt_error error;
  if (strcmp(key, "function") == 0) return (*out_function = text) != NULL;
  if (strcmp(key, "mode") == 0) {
    return common_parse_mode(text, &options->executable.mode, &error) == XRT_OK ||
           REFUSE(why, "the parameter mode %s", error.message);
  }
  if (strcmp(key, "request_timeout_ms") == 0)
    return parse_number(key, text, &options->request_timeout_ms, why);
  return strncmp(key, "TRITON_", strlen("TRITON_")) == 0 ||
         REFUSE(why, "the parameter \"%s\" is unknown; there are function, mode and request_timeout_ms", key);
}

bool config_read_parameters(const json_t *config, const char **out_function, serving_options *options,
                            failure *why) {
  *out_function = NULL;
  const char *key;
  json_t *value;
  json_object_foreach(json_object_get(config, "parameters"), key, value) {
    const char *text = json_string_value(json_object_get(value, "string_value"));
    if (!read_parameter(key, text ? text : "", out_function, options, why)) return false;
  }
  return true;
}

static json_int_t max_batch_size(const json_t *config) {
  return json_integer_value(json_object_get(config, "max_batch_size"));
}

/* With batching, the configuration leaves out the first axis. */
static size_t first_axis(const json_t *config) {
  return max_batch_size(config) > 0;
}

bool config_adds_axis(const json_t *config, const xrt_model_tensor *tensor) {
  return tensor->rank == first_axis(config);
}

/* Triton has no dimension of 0 either. NULL if memory ran out. */
static json_t *dimensions_of(const json_t *config, const xrt_model_tensor *tensor) {
  json_t *list = config_adds_axis(config, tensor) ? json_pack("[i]", 1) : json_array();
  for (size_t axis = first_axis(config); list && axis < tensor->rank; axis++) {
    int64_t size = tensor->dimensions[axis];
    if (json_array_append_new(list, json_integer(size ? size : -1)) == 0) continue;
    json_decref(list);
    list = NULL;
  }
  return list;
}

static bool dimensions_agree(const json_t *given, const json_t *wanted) {
  if (json_array_size(given) != json_array_size(wanted)) return false;
  for (size_t i = 0; i < json_array_size(given); i++) {
    json_int_t a = json_integer_value(json_array_get(given, i)),
               b = json_integer_value(json_array_get(wanted, i));
    if (a != b && a != -1 && b != -1) return false;
  }
  return true;
}

static bool check_tensor(const json_t *config, const json_t *given, const json_t *wanted,
                         const xrt_model_tensor *tensor, const char *side, failure *why) {
  const json_t *reshape = json_object_get(given, "reshape"),
               *wanted_type = json_object_get(wanted, "data_type");
  const json_t *shape = reshape ? json_object_get(reshape, "shape") : json_object_get(given, "dims");
  bool fits = dimensions_agree(shape, json_object_get(wanted, "dims")) ||
              (!json_array_size(shape) && config_adds_axis(config, tensor));
  if (json_is_true(json_object_get(given, "optional")))
    return REFUSE(why, "input \"%s\" cannot be optional", tensor->name);
  if (fits && json_equal(json_object_get(given, "data_type"), wanted_type)) return true;
  char *dimensions = json_dumps(json_object_get(wanted, "dims"), 0);
  REFUSE(why, "with max_batch_size %lld, %s \"%s\" must have data_type %s and dims %s",
         max_batch_size(config), side, tensor->name, json_string_value(wanted_type),
         dimensions ? dimensions : "");
  free(dimensions);
  return false;
}

static const char *name_of(const json_t *entry) {
  const char *name = json_string_value(json_object_get(entry, "name"));
  return name ? name : "";
}

static bool reconcile_tensor(json_t *config, const char *side, const xrt_model_tensor *tensor, bool is_needed,
                             bool may_complete, failure *why) {
  triton_type type = triton_type_of(tensor->type);
  if (!type) {
    return fail(why, FAILURE_INVALID, "%s \"%s\" is %s, a type that Triton lacks", side, tensor->name,
                xrt_type_name(tensor->type));
  }
  json_t *list = json_object_get(config, side), *given = NULL;
  for (size_t i = 0; i < json_array_size(list); i++) {
    if (strcmp(name_of(json_array_get(list, i)), tensor->name) == 0) given = json_array_get(list, i);
  }
  if (!given && !is_needed) return true;
  if (!given && !may_complete)
    return REFUSE(why, "%s \"%s\" is missing, and Triton's auto-complete is off", side, tensor->name);
  json_t *wanted = json_pack("{ss ss+ so}", "name", tensor->name, "data_type", "TYPE_",
                             TRITONSERVER_DataTypeString(type), "dims", dimensions_of(config, tensor));
  if (!given) return json_array_append_new(list, wanted) == 0 || fail_for_memory(why);
  bool agrees = wanted ? check_tensor(config, given, wanted, tensor, side, why) : fail_for_memory(why);
  json_decref(wanted);
  return agrees;
}

/* A configuration may name only some of the outputs. */
static bool reconcile_tensors(json_t *config, const char *side, const xrt_model_tensor *const *tensors,
                              size_t count, bool may_complete, failure *why) {
  const json_t *list = json_object_get(config, side);
  for (size_t i = 0; i < json_array_size(list); i++) {
    const char *name = name_of(json_array_get(list, i));
    size_t found = 0;
    while (found < count && strcmp(tensors[found]->name, name) != 0) found++;
    if (found == count) return REFUSE(why, "the model has no %s \"%s\"", side, name);
  }
  bool are_needed = strcmp(side, "input") == 0 || !json_array_size(list);
  for (size_t i = 0; i < count; i++) {
    if (!reconcile_tensor(config, side, tensors[i], are_needed, may_complete, why)) return false;
  }
  return true;
}

static bool reconcile_batch_size(json_t *config, const xrt_model_function *function, bool may_complete,
                                 failure *why) {
  /* Triton would give each row of a batch to another sequence. */
  bool can_batch = function_is_batch_first(function) && !function->has_state;
  json_int_t most = can_batch ? (json_int_t)function_max_rows(function, NULL) : 0;
  if (max_batch_size(config) > most) {
    return REFUSE(why, "max_batch_size is %lld, and must be at most %lld, since %s", max_batch_size(config),
                  most,
                  can_batch             ? "that is the largest exported batch size"
                  : function->has_state ? "the function has state"
                                        : "not every input and output has the batch as its first axis");
  }
  bool names_tensors =
      json_array_size(json_object_get(config, "input")) || json_array_size(json_object_get(config, "output"));
  if (!may_complete || max_batch_size(config) || names_tensors) return true;
  return json_object_set_new(config, "max_batch_size", json_integer(most)) == 0 || fail_for_memory(why);
}

static bool reconcile_sequences(json_t *config, bool may_complete, failure *why) {
  const json_t *given = json_object_get(config, "sequence_batching");
  if (json_array_size(json_object_get(given, "state"))) {
    return REFUSE(why, "sequence_batching must list no state, since xrt holds it");
  }
  if (given) return true;
  if (!may_complete || json_object_get(config, "dynamic_batching")) {
    return REFUSE(why, "the function has state, so it needs sequence_batching");
  }
  json_t *added = json_pack("{sI s{si}}", "max_sequence_idle_microseconds",
                            (json_int_t)DEFAULT_SEQUENCE_TIMEOUT_MS * 1000, "oldest",
                            "max_candidate_sequences", DEFAULT_MAX_SEQUENCES);
  return json_object_set_new(config, "sequence_batching", added) == 0 || fail_for_memory(why);
}

/* Otherwise Triton gathers only requests of one shape, although lengths that pad alike can share a batch. */
static bool allow_ragged_batches(json_t *config, const xrt_model_function *function, failure *why) {
  const json_t *inputs = json_object_get(config, "input");
  for (size_t i = 0; function->size_count > 1 && i < json_array_size(inputs); i++) {
    if (json_object_set_new(json_array_get(inputs, i), "allow_ragged_batch", json_true()) != 0)
      return fail_for_memory(why);
  }
  return true;
}

static bool reconcile_scheduler(json_t *config, const xrt_model_function *function, bool may_complete,
                                failure *why) {
  if (json_is_true(json_object_get(json_object_get(config, "model_transaction_policy"), "decoupled"))) {
    return REFUSE(why, "the model is not decoupled: each request has one answer");
  }
  if (function->has_state) return reconcile_sequences(config, may_complete, why);
  if (json_object_get(config, "sequence_batching"))
    return REFUSE(why, "the function has no state for sequence_batching");
  if (json_object_get(config, "dynamic_batching")) {
    return function_can_merge(function) ||
           REFUSE(why, "dynamic_batching needs rows that are known to be independent, and these are not: %s",
                  function->batch < 0 ? "the function has no batch size"
                                      : function->sizes[function->batch]->reason);
  }
  if (!may_complete || !function_can_merge(function) || max_batch_size(config) < 2) return true;
  return json_object_set_new(config, "dynamic_batching", json_object()) == 0 || fail_for_memory(why);
}

bool config_reconcile(json_t *config, const xrt_model_function *function, bool may_complete, failure *why) {
  return reconcile_batch_size(config, function, may_complete, why) &&
         reconcile_tensors(config, "input", function->inputs, function->input_count, may_complete, why) &&
         reconcile_tensors(config, "output", function->outputs, function->output_count, may_complete, why) &&
         reconcile_scheduler(config, function, may_complete, why) &&
         (!may_complete || !json_object_get(config, "dynamic_batching") ||
          allow_ragged_batches(config, function, why));
}

/* Triton does not tell a backend when it gives up on a sequence, so its state lingers until it expires here.
 */
void config_read_sequences(const json_t *config, serving_options *options) {
  const json_t *batching = json_object_get(config, "sequence_batching");
  json_int_t idle_us = json_integer_value(json_object_get(batching, "max_sequence_idle_microseconds"));
  json_int_t open =
      json_integer_value(json_object_get(json_object_get(batching, "oldest"), "max_candidate_sequences"));
  options->sequence_timeout_ms = MIN(idle_us / 1000 + 1, INT_MAX) * 2;
  options->max_sequences = MAX(open, 16) * 4;
}

size_t config_read_gpus(const json_t *config, int32_t *out_ordinals, size_t capacity) {
  const json_t *groups = json_object_get(config, "instance_group");
  size_t count = 0;
  for (size_t group = 0; group < json_array_size(groups); group++) {
    const json_t *gpus = json_object_get(json_array_get(groups, group), "gpus");
    for (size_t i = 0; i < json_array_size(gpus) && count < capacity; i++) {
      out_ordinals[count] = (int32_t)json_integer_value(json_array_get(gpus, i));
      size_t first = 0;
      while (out_ordinals[first] != out_ordinals[count]) first++;
      count += first == count;
    }
  }
  return count;
}
