#include "frontends/server/request.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "frontends/server/datatype.h"
#include "frontends/server/exchange.h"
#include "frontends/server/memory.h"
#include "frontends/server/metadata.h"

#define REFUSE(why, ...) fail(why, FAILURE_INVALID, __VA_ARGS__)
#define REFUSE_INPUT(why, input, format, ...) REFUSE(why, "input \"%s\": " format, (input)->name, __VA_ARGS__)

/* A piece of JSON for a message. */
typedef struct excerpt {
  char text[100];
} excerpt;

static excerpt excerpt_of(const json_t *value) {
  excerpt result = {"missing"};
  char *text = json_dumps(value, JSON_ENCODE_ANY | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(9));
  if (text) (void)snprintf(result.text, sizeof result.text, "%.90s%s", text, strlen(text) > 90 ? "..." : "");
  free(text);
  return result;
}

/* Clients made from the protocol's schema write null for what they leave out. */
static json_t *member(const json_t *object, const char *key) {
  json_t *value = json_object_get(object, key);
  return json_is_null(value) ? NULL : value;
}

static json_t *parameter(const json_t *object, const char *key) {
  return member(member(object, "parameters"), key);
}

static bool check_parameters(const json_t *object, failure *why) {
  const json_t *parameters = member(object, "parameters");
  return !parameters || json_is_object(parameters) || REFUSE(why, "\"parameters\" must be an object");
}

/* Leaves the flag as it is if the parameter is absent. */
static bool parse_flag(const json_t *object, const char *key, bool *flag, failure *why) {
  const json_t *value = parameter(object, key);
  if (value) *flag = json_is_true(value);
  return !value || json_is_boolean(value) || REFUSE(why, "the parameter %s must be true or false", key);
}

/* As in Triton, 0 and "" mean no sequence. Quotes keep the string "1" apart from the number. */
static bool parse_sequence(request *self, failure *why) {
  const json_t *id = parameter(self->tree, "sequence_id");
  const char *text = json_string_value(id);
  json_int_t number = json_integer_value(id);
  size_t longest = sizeof self->sequence_id - sizeof "\"\"" - 1;
  if (id && (text ? strlen(text) > longest : !json_is_integer(id) || number < 0)) {
    return REFUSE(why, "sequence_id must be a whole number, or a string of at most %zu bytes", longest);
  }
  if (text) (void)snprintf(self->sequence_id, sizeof self->sequence_id, "\"%s\"", text);
  if (number) (void)snprintf(self->sequence_id, sizeof self->sequence_id, "%lld", number);
  if (number || (text && *text)) self->step.id = self->sequence_id;
  return parse_flag(self->tree, "sequence_start", &self->step.is_start, why) &&
         parse_flag(self->tree, "sequence_end", &self->step.is_end, why);
}

static bool parse_envelope(request *self, failure *why) {
  const json_t *id = member(self->tree, "id"), *timeout = parameter(self->tree, "timeout");
  self->id = json_string_value(id);
  if (id && !self->id) return REFUSE(why, "\"id\" must be a string");
  self->timeout_us = json_integer_value(timeout);
  if (timeout && (!json_is_integer(timeout) || self->timeout_us < 0)) {
    return REFUSE(why, "the parameter timeout must be a whole number of microseconds");
  }
  return check_parameters(self->tree, why) && parse_sequence(self, why);
}

bool request_parse(request *self, const char *body, size_t size, const char *json_length, failure *why) {
  *self = (request){0};
  if (!size) return REFUSE(why, "the request has no body");
  char *end;
  self->json_size = json_length ? strtoull(json_length, &end, 10) : size;
  if (json_length && (!isdigit((unsigned char)*json_length) || *end || self->json_size > size)) {
    return REFUSE(why, JSON_LENGTH_HEADER " must be a number up to the body's size, %zu", size);
  }
  self->binary = body + self->json_size;
  self->binary_size = size - self->json_size;
  return document_parse(body, self->json_size, &self->document, &self->tree, why) &&
         parse_envelope(self, why);
}

static bool check_extensions(const json_t *entry, const char *side, const char *name, failure *why) {
  const json_t *classes = parameter(entry, "classification");
  bool has_classes = classes && !(json_is_integer(classes) && json_integer_value(classes) == 0);
  if (has_classes || parameter(entry, "shared_memory_region")) {
    return REFUSE(why, "%s \"%s\": shared memory and classification are not supported", side, name);
  }
  return check_parameters(entry, why);
}

static bool find_named(const json_t *entry, const xrt_model_tensor *const *tensors, size_t count,
                       const char *side, size_t *out_index, failure *why) {
  const char *name = json_string_value(member(entry, "name"));
  if (!name) return REFUSE(why, "each %s must be an object with a \"name\"", side);
  for (*out_index = 0; *out_index < count; ++*out_index) {
    if (strcmp(tensors[*out_index]->name, name) == 0) return check_extensions(entry, side, name, why);
  }
  char names[400] = "";
  for (size_t i = 0, used = 0; i < count && used < sizeof names; i++) {
    used += snprintf(names + used, sizeof names - used, "%s\"%s\"", i ? ", " : "", tensors[i]->name);
  }
  return REFUSE(why, "%s \"%.200s\" is unknown; the model has %s", side, name, *names ? names : "none");
}

static bool parse_shape(const xrt_model_tensor *input, const json_t *shape, int64_t *dimensions,
                        size_t *out_size, failure *why) {
  bool fits = json_is_array(shape) && json_array_size(shape) == input->rank;
  *out_size = xrt_type_size(input->type);
  for (size_t axis = 0; fits && axis < input->rank; axis++) {
    int64_t size = dimensions[axis] = json_integer_value(json_array_get(shape, axis));
    fits = json_is_integer(json_array_get(shape, axis)) && size >= 0 &&
           (input->dimensions[axis] < 0 || size == input->dimensions[axis]) &&
           !__builtin_mul_overflow(*out_size, size, out_size);
  }
  if (fits) return true;
  json_t *wanted = metadata_shape(input, 0);
  REFUSE_INPUT(why, input, "the shape is %s, and must be %s", excerpt_of(shape).text,
               excerpt_of(wanted).text);
  json_decref(wanted);
  return false;
}

static bool take_binary(request *self, const xrt_model_tensor *input, const json_t *declared,
                        xrt_value *value, failure *why) {
  if (!json_is_integer(declared) || json_integer_value(declared) != (json_int_t)value->size) {
    return REFUSE_INPUT(why, input, "binary_data_size is %s, but its shape takes %zu bytes",
                        excerpt_of(declared).text, value->size);
  }
  if (value->size > self->binary_size) {
    return REFUSE_INPUT(why, input, "it takes %zu bytes, but only %zu are left after the JSON", value->size,
                        self->binary_size);
  }
  value->data = (char *)self->binary;
  self->binary += value->size;
  self->binary_size -= value->size;
  return true;
}

static bool prepare_target(const request *self, const xrt_model_tensor *input, xrt_value *value,
                           data_target *target, failure *why) {
  if (!datatype_has_json(input->type)) {
    return REFUSE_INPUT(why, input, "%s must be sent as binary data", datatype_name(input->type));
  }
  size_t count = value->size / xrt_type_size(input->type);
  /* So a shape alone cannot reserve memory. */
  if (count > self->json_size) {
    return REFUSE_INPUT(why, input, "the data has far fewer elements than its shape, which has %zu", count);
  }
  value->data = memory_allocate(value->size, why);
  *target = (data_target){input->name, input->type, input->rank, value->dimensions, count, value->data};
  return value->data != NULL;
}

static bool parse_input(request *self, const json_t *entry, int64_t **dimensions, failure *why) {
  size_t index;
  if (!find_named(entry, self->function->inputs, self->function->input_count, "input", &index, why))
    return false;
  const xrt_model_tensor *input = self->function->inputs[index];
  xrt_value *value = &self->inputs[index];
  if (value->data) return REFUSE(why, "input \"%s\" is given twice", input->name);

  const json_t *datatype = member(entry, "datatype");
  if (!json_is_string(datatype) || strcmp(json_string_value(datatype), datatype_name(input->type)) != 0) {
    return REFUSE_INPUT(why, input, "the datatype is %s, and must be \"%s\"", excerpt_of(datatype).text,
                        datatype_name(input->type));
  }
  *value = (xrt_value){.dimensions = *dimensions, .rank = input->rank, .type = input->type};
  if (!parse_shape(input, member(entry, "shape"), *dimensions, &value->size, why)) return false;
  *dimensions += input->rank;

  const json_t *data = member(entry, "data"), *binary_size = parameter(entry, "binary_data_size");
  if (!data == !binary_size) {
    return REFUSE_INPUT(why, input, "it has %s \"data\" %s the parameter binary_data_size",
                        data ? "both" : "neither", data ? "and" : "nor");
  }
  data_target *target = &self->targets[self->target_count++];
  return data ? prepare_target(self, input, value, target, why)
              : take_binary(self, input, binary_size, value, why);
}

static bool parse_inputs(request *self, failure *why) {
  const json_t *entries = member(self->tree, "inputs");
  if (!json_is_array(entries)) return REFUSE(why, "the request must have a list \"inputs\"");
  int64_t *dimensions = self->dimensions;
  bool has_data = false;
  for (size_t i = 0; i < json_array_size(entries); i++) {
    if (!parse_input(self, json_array_get(entries, i), &dimensions, why)) return false;
    has_data |= self->targets[i].elements != NULL;
  }
  for (size_t i = 0; i < self->function->input_count; i++) {
    if (!self->inputs[i].data) return REFUSE(why, "input \"%s\" is missing", self->function->inputs[i]->name);
  }
  if (self->binary_size) return REFUSE(why, "%zu bytes follow the JSON, for no input", self->binary_size);
  return !has_data || document_read_data(self->document, self->targets, self->target_count, why);
}

static bool add_output(request *self, size_t index, bool is_binary, failure *why) {
  const xrt_model_tensor *output = self->function->outputs[index];
  if (self->outputs[index].type) return REFUSE(why, "output \"%s\" is named twice", output->name);
  if (!is_binary && !datatype_has_json(output->type)) {
    return REFUSE(why, "output \"%s\": %s must be asked for with the parameter binary_data", output->name,
                  datatype_name(output->type));
  }
  self->outputs[index].type = output->type;
  self->wanted[self->wanted_count++] = (request_output){index, is_binary};
  return true;
}

static bool parse_outputs(request *self, failure *why) {
  const xrt_model_function *function = self->function;
  const json_t *entries = member(self->tree, "outputs");
  if (entries && !json_is_array(entries)) return REFUSE(why, "\"outputs\" must be a list");
  bool are_all_binary = false;
  if (!parse_flag(self->tree, "binary_data_output", &are_all_binary, why)) return false;
  for (size_t i = 0, index; i < json_array_size(entries); i++) {
    const json_t *entry = json_array_get(entries, i);
    bool is_binary = are_all_binary;
    if (!find_named(entry, function->outputs, function->output_count, "output", &index, why) ||
        !parse_flag(entry, "binary_data", &is_binary, why) || !add_output(self, index, is_binary, why)) {
      return false;
    }
  }
  for (size_t i = 0; !json_array_size(entries) && i < function->output_count; i++) {
    if (!add_output(self, i, are_all_binary, why)) return false;
  }
  return true;
}

bool request_bind(request *self, const xrt_model_function *function, failure *why) {
  size_t axis_count = 0;
  for (size_t i = 0; i < function->input_count; i++) axis_count += function->inputs[i]->rank;
  self->function = function;
  self->inputs = calloc(function->input_count + function->output_count + 1, sizeof *self->inputs);
  self->wanted = calloc(function->output_count + 1, sizeof *self->wanted);
  self->targets = calloc(function->input_count + 1, sizeof *self->targets);
  self->dimensions = calloc(axis_count + 1, sizeof *self->dimensions);
  if (!self->inputs || !self->wanted || !self->targets || !self->dimensions) return fail_for_memory(why);
  self->outputs = self->inputs + function->input_count;
  self->call = (xrt_call){.struct_size = sizeof self->call,
                          .function = function->name,
                          .inputs = self->inputs,
                          .input_count = function->input_count,
                          .outputs = self->outputs,
                          .output_count = function->output_count};
  bool is_valid = parse_inputs(self, why) && parse_outputs(self, why);
  /* The parser's memory is several times the text's, and need not wait in the queue. */
  document_destroy(self->document);
  self->document = NULL;
  return is_valid;
}

void request_release(request *self) {
  for (size_t i = 0; i < self->target_count; i++) memory_free(self->targets[i].elements);
  free(self->inputs);
  free(self->wanted);
  free(self->targets);
  free(self->dimensions);
  json_decref(self->tree);
  document_destroy(self->document);
}
