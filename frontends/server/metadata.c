#include "frontends/server/metadata.h"

#include "frontends/server/datatype.h"
#include "serving/merging.h"

json_t *json_appended(json_t *array, json_t *item) {
  if (json_array_append_new(array, item) == 0) return array;
  json_decref(array);
  return NULL;
}

json_t *metadata_shape(const xrt_model_tensor *tensor, size_t first_axis) {
  json_t *shape = json_array();
  for (size_t axis = first_axis; axis < tensor->rank; axis++) {
    shape = json_appended(shape, json_integer(tensor->dimensions[axis]));
  }
  return shape;
}

static json_t *describe_tensors(const xrt_model_tensor *const *tensors, size_t count) {
  json_t *list = json_array();
  for (size_t i = 0; i < count; i++) {
    list = json_appended(
        list, json_pack("{ss ss so}", "name", tensors[i]->name, "datatype", datatype_name(tensors[i]->type),
                        "shape", metadata_shape(tensors[i], 0)));
  }
  return list;
}

json_t *metadata_of_model(const endpoint *target) {
  const xrt_model_function *function = target->function;
  return json_pack("{ss s[s] ss so so}", "name", target->name, "versions", MODEL_VERSION, "platform", "xla",
                   "inputs", describe_tensors(function->inputs, function->input_count), "outputs",
                   describe_tensors(function->outputs, function->output_count));
}

static json_t *configure_tensors(const xrt_model_tensor *const *tensors, size_t count, bool is_batched) {
  json_t *list = json_array();
  for (size_t i = 0; i < count; i++) {
    xrt_type type = tensors[i]->type;
    list = json_appended(list, json_pack("{ss ss+ so}", "name", tensors[i]->name, "data_type", "TYPE_",
                                         datatype_has_json(type) ? datatype_name(type) : "INVALID", "dims",
                                         metadata_shape(tensors[i], is_batched)));
  }
  return list;
}

json_t *metadata_config(const endpoint *target, const serving_options *options) {
  const xrt_model_function *function = target->function;
  bool is_batched = function_is_batch_first(function);
  json_t *config =
      json_pack("{ss ss ss sI so so}", "name", target->name, "platform", "xla", "backend", "xrt",
                "max_batch_size", (json_int_t)(is_batched ? function_max_rows(function, NULL) : 0), "input",
                configure_tensors(function->inputs, function->input_count, is_batched), "output",
                configure_tensors(function->outputs, function->output_count, is_batched));
  int result = 0;
  if (function->has_state) {
    json_int_t idle_us = (json_int_t)options->sequence_timeout_ms * 1000;
    result = json_object_set_new(config, "sequence_batching",
                                 json_pack("{sI}", "max_sequence_idle_microseconds", idle_us));
  } else if (function_can_merge(function) && !options->keeps_apart) {
    result = json_object_set_new(
        config, "dynamic_batching",
        json_pack("{sI}", "max_queue_delay_microseconds", (json_int_t)options->max_delay_us));
  }
  if (result == 0) return config;
  json_decref(config);
  return NULL;
}

static json_t *duration(uint64_t count, uint64_t nanoseconds) {
  return json_pack("{sI sI}", "count", (json_int_t)count, "ns", (json_int_t)nanoseconds);
}

/* A batch's copies are not timed apart, so compute_infer includes them. */
json_t *metadata_statistics(const endpoint *target) {
  const function_metrics *metrics = target->metrics;
  uint64_t successes = metrics->requests.counts[FAILURE_NONE], failures = 0;
  for (size_t kind = FAILURE_NONE + 1; kind < FAILURE_KIND_COUNT; kind++)
    failures += metrics->requests.counts[kind];
  json_t *times = json_pack(
      "{so so so so so so so so}", "success", duration(successes, metrics->request_time.nanoseconds), "fail",
      duration(failures, metrics->failed_time), "queue",
      duration(histogram_count(&metrics->queue_time), metrics->queue_time.nanoseconds), "compute_input",
      duration(successes, 0), "compute_infer", duration(successes, metrics->run_time), "compute_output",
      duration(successes, 0), "cache_hit", duration(0, 0), "cache_miss", duration(0, 0));
  return json_pack(
      "{ss ss sI sI sI so s[]}", "name", target->name, "version", MODEL_VERSION, "last_inference",
      (json_int_t)metrics->last_request_ms, "inference_count", (json_int_t)metrics->rows, "execution_count",
      (json_int_t)histogram_count(&metrics->batch_time), "inference_stats", times, "batch_stats");
}
