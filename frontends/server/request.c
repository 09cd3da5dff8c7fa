#include "request.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "datatype.h"
#include "document.h"

#define REFUSE(why, ...) fail(why, HTTP_BAD_REQUEST, __VA_ARGS__)
#define REFUSE_INPUT(why, input, format, ...) REFUSE(why, "input \"%s\": " format, (input)->name, __VA_ARGS__)

typedef struct parser {
  request *request;
  const char *binary; /* What no input has taken yet. */
  size_t binary_size;
  const tensor *first_batched, *last_binary;
  failure *why;
} parser;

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

static const tensor *find_named(const json_t *entry, const tensor_list *list, const char *side,
                                failure *why) {
  const char *name = json_string_value(member(entry, "name"));
  const tensor *found = name ? tensor_find(list, name) : NULL;
  if (!name) {
    REFUSE(why, "each %s must be an object with a \"name\"", side);
  } else if (!found) {
    char names[400] = "";
    for (size_t i = 0, used = 0; i < list->count && used < sizeof names; i++) {
      used += snprintf(names + used, sizeof names - used, "%s\"%s\"", i ? ", " : "", list->items[i].name);
    }
    REFUSE(why, "%s \"%.200s\" is unknown; the model has %s", side, name, *names ? names : "none");
  } else if (parameter(entry, "shared_memory_region") || parameter(entry, "classification")) {
    REFUSE(why, "%s \"%s\": shared memory and classification are not supported", side, name);
    return NULL;
  }
  return found;
}

static bool accept_rows(parser *p, const tensor *input, json_int_t rows) {
  const signature *function = p->request->signature;
  if (rows < 1 || (size_t)rows > signature_max_rows(function)) {
    return REFUSE_INPUT(p->why, input, "the batch size is %lld, and must be from 1 to %zu", rows,
                        signature_max_rows(function));
  }
  if (p->first_batched) {
    return (size_t)rows == p->request->rows ||
           REFUSE_INPUT(p->why, input, "the batch size is %lld, but that of \"%s\" is %zu", rows,
                        p->first_batched->name, p->request->rows);
  }
  size_t padded = function->batch_sizes[signature_variant_for(function, rows)];
  if (!function->is_by_rows && padded != (size_t)rows) {
    return REFUSE_INPUT(p->why, input,
                        "the batch size is %lld, and must be an exported one such as %zu, since padding "
                        "could change the outputs that have no batch axis",
                        rows, padded);
  }
  p->first_batched = input;
  p->request->rows = rows;
  return true;
}

static bool accept_shape(parser *p, const tensor *input, const json_t *shape) {
  bool fits = json_is_array(shape) && json_array_size(shape) == input->rank;
  for (size_t axis = 0; fits && axis < input->rank; axis++) {
    json_int_t size = json_integer_value(json_array_get(shape, axis));
    fits = json_is_integer(json_array_get(shape, axis)) && size == tensor_dimension(input, axis, size);
  }
  if (!fits) {
    json_t *wanted = tensor_shape(input, -1);
    REFUSE_INPUT(p->why, input, "the shape is %s, and must be %s", excerpt_of(shape).text,
                 excerpt_of(wanted).text);
    json_decref(wanted);
    return false;
  }
  return input->batch_axis == XRT_NO_BATCH_AXIS ||
         accept_rows(p, input, json_integer_value(json_array_get(shape, input->batch_axis)));
}

static bool take_binary(parser *p, const tensor *input, const json_t *declared, request_input *out_input) {
  size_t size = tensor_bytes(input, p->request->rows);
  if (!json_is_integer(declared) || json_integer_value(declared) != (json_int_t)size) {
    return REFUSE_INPUT(p->why, input, "binary_data_size is %s, but its shape takes %zu bytes",
                        excerpt_of(declared).text, size);
  }
  if (size > p->binary_size) {
    return REFUSE_INPUT(p->why, input, "it takes %zu bytes, but only %zu are left after the JSON", size,
                        p->binary_size);
  }
  /* Kernels assume 0 or 1. */
  for (size_t i = 0; input->type == XRT_TYPE_PRED && i < size; i++) {
    if (p->binary[i] & ~1) return REFUSE_INPUT(p->why, input, "element %zu is neither 0 nor 1", i);
  }
  out_input->data = p->binary;
  p->binary += size;
  p->binary_size -= size;
  p->last_binary = input;
  return true;
}

typedef struct decoder {
  const tensor *input;
  size_t rows;
  char *elements;
  size_t count;
  failure *why;
} decoder;

static bool decode_element(decoder *d, const json_t *value) {
  xrt_type type = d->input->type;
  if (!element_from_json(type, value, d->elements + d->count * xrt_type_size(type))) {
    return REFUSE_INPUT(d->why, d->input, "element %zu is %s, which %s cannot hold", d->count,
                        excerpt_of(value).text, datatype_name(type));
  }
  d->count++;
  return true;
}

static bool decode_nested(decoder *d, const json_t *value, size_t axis) {
  if (axis == d->input->rank) return decode_element(d, value);
  size_t size = tensor_dimension(d->input, axis, d->rows);
  if (!json_is_array(value) || json_array_size(value) != size) {
    return REFUSE_INPUT(d->why, d->input, "nested data needs lists of %zu along dimension %zu", size, axis);
  }
  for (size_t i = 0; i < size; i++) {
    if (!decode_nested(d, json_array_get(value, i), axis + 1)) return false;
  }
  return true;
}

static bool decode_flat(decoder *d, const json_t *list) {
  size_t count = tensor_elements(d->input, d->rows);
  if (json_array_size(list) != count) {
    return REFUSE_INPUT(d->why, d->input, "the data has %zu elements, but its shape has %zu",
                        json_array_size(list), count);
  }
  while (d->count < count) {
    if (!decode_element(d, json_array_get(list, d->count))) return false;
  }
  return true;
}

static bool decode_data(parser *p, const tensor *input, const json_t *data, request_input *out_input) {
  if (!datatype_has_json(input->type)) {
    return REFUSE_INPUT(p->why, input, "%s must be sent as binary data", datatype_name(input->type));
  }
  out_input->data = out_input->decoded = malloc(tensor_bytes(input, p->request->rows) + 1);
  if (!out_input->decoded) return fail_for_memory(p->why);
  decoder d = {input, p->request->rows, out_input->decoded, 0, p->why};
  bool is_flat = json_is_array(data) && !json_is_array(json_array_get(data, 0));
  return is_flat ? decode_flat(&d, data) : decode_nested(&d, data, 0);
}

static bool parse_input(parser *p, const json_t *entry) {
  const tensor_list *inputs = &p->request->signature->inputs;
  const tensor *input = find_named(entry, inputs, "input", p->why);
  if (!input) return false;
  request_input *slot = &p->request->inputs[input - inputs->items];
  if (slot->data) return REFUSE(p->why, "input \"%s\" is given twice", input->name);

  const json_t *datatype = member(entry, "datatype");
  if (!json_is_string(datatype) || strcmp(json_string_value(datatype), datatype_name(input->type)) != 0) {
    return REFUSE_INPUT(p->why, input, "the datatype is %s, and must be \"%s\"", excerpt_of(datatype).text,
                        datatype_name(input->type));
  }
  if (!accept_shape(p, input, member(entry, "shape"))) return false;

  const json_t *data = member(entry, "data"), *binary_size = parameter(entry, "binary_data_size");
  if (!data == !binary_size) {
    return REFUSE_INPUT(p->why, input, "it has %s \"data\" %s the parameter binary_data_size",
                        data ? "both" : "neither", data ? "and" : "nor");
  }
  return data ? decode_data(p, input, data, slot) : take_binary(p, input, binary_size, slot);
}

static bool parse_inputs(parser *p, const json_t *entries) {
  if (!json_is_array(entries)) return REFUSE(p->why, "the request must have a list \"inputs\"");
  for (size_t i = 0; i < json_array_size(entries); i++) {
    if (!parse_input(p, json_array_get(entries, i))) return false;
  }
  const tensor_list *inputs = &p->request->signature->inputs;
  for (size_t i = 0; i < inputs->count; i++) {
    if (!p->request->inputs[i].data) return REFUSE(p->why, "input \"%s\" is missing", inputs->items[i].name);
  }
  if (!p->binary_size) return true;
  if (!p->last_binary) return REFUSE(p->why, "%zu bytes follow the JSON, for no input", p->binary_size);
  return REFUSE_INPUT(p->why, p->last_binary, "%zu more bytes follow its data", p->binary_size);
}

static bool add_output(request *self, const tensor *output, const json_t *is_binary, failure *why) {
  for (size_t i = 0; i < self->output_count; i++) {
    if (self->outputs[i].tensor == output) return REFUSE(why, "output \"%s\" is named twice", output->name);
  }
  if (is_binary && !json_is_boolean(is_binary)) {
    return REFUSE(why, "output \"%s\": whether it is binary must be true or false", output->name);
  }
  if (!json_is_true(is_binary) && !datatype_has_json(output->type)) {
    return REFUSE(why, "output \"%s\": %s must be asked for with the parameter binary_data", output->name,
                  datatype_name(output->type));
  }
  void *data = malloc(tensor_bytes(output, self->rows) + 1);
  if (!data) return fail_for_memory(why);
  self->outputs[self->output_count++] = (request_output){output, json_is_true(is_binary), data};
  return true;
}

static bool parse_outputs(request *self, const json_t *root, failure *why) {
  const tensor_list *outputs = &self->signature->outputs;
  const json_t *entries = member(root, "outputs"), *all_binary = parameter(root, "binary_data_output");
  if (entries && !json_is_array(entries)) return REFUSE(why, "\"outputs\" must be a list");
  for (size_t i = 0; i < json_array_size(entries); i++) {
    const json_t *entry = json_array_get(entries, i), *is_binary = parameter(entry, "binary_data");
    const tensor *output = find_named(entry, outputs, "output", why);
    if (!output || !add_output(self, output, is_binary ? is_binary : all_binary, why)) return false;
  }
  for (size_t i = 0; !json_array_size(entries) && i < outputs->count; i++) {
    if (!add_output(self, &outputs->items[i], all_binary, why)) return false;
  }
  return true;
}

static bool parse_id(request *self, const json_t *root, failure *why) {
  self->id = json_incref(member(root, "id"));
  return !self->id || json_is_string(self->id) || REFUSE(why, "\"id\" must be a string");
}

/* Generous, so that data of a wrong shape still gets a message that names its tensor. */
static size_t max_json_values(const signature *function) {
  size_t count = (1 << 18) + 32 * (function->inputs.count + function->outputs.count);
  for (size_t i = 0; i < function->inputs.count; i++) {
    const tensor *input = &function->inputs.items[i];
    count += tensor_elements(input, signature_max_rows(function)) * (input->rank + 1);
  }
  return count;
}

bool request_parse(request *self, const signature *function, const char *body, size_t size,
                   const char *json_length, failure *why) {
  *self = (request){.signature = function,
                    .rows = function->batch_sizes[0],
                    .inputs = calloc(function->inputs.count + 1, sizeof *self->inputs),
                    .outputs = calloc(function->outputs.count + 1, sizeof *self->outputs)};
  if (!self->inputs || !self->outputs) return fail_for_memory(why);
  if (!size) return REFUSE(why, "the request has no body");

  char *end;
  size_t json_size = json_length ? strtoull(json_length, &end, 10) : size;
  if (json_length && (!isdigit((unsigned char)*json_length) || *end || json_size > size)) {
    return REFUSE(why, JSON_LENGTH_HEADER " must be a number up to the body's size, %zu", size);
  }
  json_t *root = document_parse(body, json_size, max_json_values(function), why);
  parser p = {self, body + json_size, size - json_size, .why = why};
  bool is_valid = root && parse_id(self, root, why) && parse_inputs(&p, member(root, "inputs")) &&
                  parse_outputs(self, root, why);
  json_decref(root);
  return is_valid;
}

void request_release(request *self) {
  for (size_t i = 0; self->inputs && i < self->signature->inputs.count; i++) free(self->inputs[i].decoded);
  for (size_t i = 0; i < self->output_count; i++) free(self->outputs[i].data);
  free(self->inputs);
  free(self->outputs);
  json_decref(self->id);
}
