/* prefill(tokens, length) -> cache
 * generate(cache, tokens, length, limit) -> cache, tokens, length
 *
 * Tensors of one name share one buffer. That hands prefill's cache to generate, and has generate update it
 * in place: an input is donated by passing its buffer as the output too. */
#include "generator.h"

#include <err.h>
#include <stdlib.h>
#include <string.h>
#include <xrt.h>

#define TRY(function, ...)                         \
  do {                                             \
    xrt_error error;                               \
    if (function(__VA_ARGS__, &error) != XRT_OK) { \
      warnx("%s", error.message);                  \
      return false;                                \
    }                                              \
  } while (0)

/* The largest GPT-2 has 48 layers, with two tensors of cache each. */
enum { MAX_TENSORS = 128 };

typedef struct variable {
  const xrt_tensor_info *tensor;
  xrt_buffer buffer;
} variable;

typedef struct function {
  xrt_executable *executable;
  xrt_context *context;
  size_t input_count, output_count;
  xrt_buffer inputs[MAX_TENSORS], outputs[MAX_TENSORS];
} function;

struct generator {
  xrt_model *model;
  xrt_device *device;
  xrt_stream stream;
  function prefill, generate;
  size_t variable_count;
  variable variables[MAX_TENSORS];
  xrt_buffer tokens, length, limit;
  int32_t *text; /* The host's copy of `tokens`. */
};

static bool refuse(const char *name) {
  warnx("%s is not as examples/gpt2/export.py writes it; export the model again", name);
  return false;
}

static const variable *find_variable(const generator *self, const char *name) {
  for (size_t i = 0; i < self->variable_count; i++) {
    if (strcmp(self->variables[i].tensor->name, name) == 0) return &self->variables[i];
  }
  return NULL;
}

static bool assign_buffer(generator *self, const xrt_tensor_info *tensor, xrt_buffer *out_buffer) {
  const variable *known = find_variable(self, tensor->name);
  if (known) {
    *out_buffer = known->buffer;
    return true;
  }
  if (self->variable_count == MAX_TENSORS) return refuse(tensor->name);
  TRY(xrt_buffer_allocate, self->device, tensor->memory, tensor->size, out_buffer);
  self->variables[self->variable_count++] = (variable){tensor, *out_buffer};
  return true;
}

static bool open_function(generator *self, const char *name, function *out) {
  xrt_program *program;
  TRY(xrt_model_find_program, self->model, name, 0, &program);
  out->input_count = xrt_program_get_info(program)->input_count;
  out->output_count = xrt_program_get_info(program)->output_count;
  if (out->input_count > MAX_TENSORS || out->output_count > MAX_TENSORS) return refuse(name);
  for (size_t i = 0; i < out->input_count; i++) {
    if (!assign_buffer(self, xrt_program_get_input(program, i), &out->inputs[i])) return false;
  }
  for (size_t i = 0; i < out->output_count; i++) {
    if (!assign_buffer(self, xrt_program_get_output(program, i), &out->outputs[i])) return false;
  }
  /* The first executable uploads the weights, and the second finds them there. */
  TRY(xrt_executable_create, self->device, program, NULL, &out->executable);
  TRY(xrt_context_create, out->executable, NULL, &out->context);
  TRY(xrt_context_bind, out->context, out->inputs, out->input_count, out->outputs, out->output_count);
  return true;
}

static bool find_integers(const generator *self, const char *name, size_t rank, xrt_buffer *out_buffer) {
  const variable *found = find_variable(self, name);
  if (!found || found->tensor->type != XRT_TYPE_S32 || found->tensor->rank != rank) return refuse(name);
  *out_buffer = found->buffer;
  return true;
}

static bool open_model(generator *self, const char *folder, xrt_backend backend) {
  xrt_device_options options = {.struct_size = sizeof options, .backend = backend};
  TRY(xrt_model_load, folder, NULL, &self->model);
  TRY(xrt_device_open, &options, &self->device);
  TRY(xrt_stream_create, self->device, &self->stream);
  if (!open_function(self, "prefill", &self->prefill) || !open_function(self, "generate", &self->generate) ||
      !find_integers(self, "tokens", 1, &self->tokens) || !find_integers(self, "length", 0, &self->length) ||
      !find_integers(self, "limit", 0, &self->limit)) {
    return false;
  }
  self->text = calloc(1, self->tokens.size);
  if (!self->text) warnx("out of memory");
  return self->text != NULL;
}

generator *generator_open(const char *folder, xrt_backend backend) {
  generator *self = calloc(1, sizeof *self);
  if (!self) warnx("out of memory");
  if (self && open_model(self, folder, backend)) return self;
  generator_destroy(self);
  return NULL;
}

static void close_function(function *self) {
  xrt_context_destroy(self->context);
  xrt_executable_destroy(self->executable);
}

void generator_destroy(generator *self) {
  if (!self) return;
  close_function(&self->generate);
  close_function(&self->prefill);
  for (size_t i = 0; i < self->variable_count; i++) xrt_buffer_free(self->device, self->variables[i].buffer);
  if (self->stream) xrt_stream_destroy(self->device, self->stream);
  xrt_device_destroy(self->device);
  xrt_model_destroy(self->model);
  free(self->text);
  free(self);
}

const xrt_device_info *generator_device(const generator *self) {
  return xrt_device_get_info(self->device);
}

size_t generator_capacity(const generator *self) {
  return self->tokens.size / sizeof(int32_t);
}

const xrt_context_statistics *generator_statistics(const generator *self) {
  return xrt_context_get_statistics(self->generate.context);
}

static bool write_count(const generator *self, xrt_buffer buffer, size_t count) {
  int32_t value = (int32_t)count;
  TRY(xrt_buffer_write, self->device, buffer, &value, sizeof value, self->stream);
  return true;
}

static bool call(const generator *self, const function *callee) {
  TRY(xrt_execute, callee->context, callee->inputs, callee->input_count, callee->outputs,
      callee->output_count, self->stream);
  TRY(xrt_wait, callee->context, XRT_FOREVER);
  return true;
}

bool generator_prefill(generator *self, const int32_t *prompt, size_t count) {
  memcpy(self->text, prompt, count * sizeof *prompt);
  TRY(xrt_buffer_write, self->device, self->tokens, self->text, self->tokens.size, self->stream);
  return write_count(self, self->length, count) && call(self, &self->prefill);
}

static bool read_text(generator *self, size_t *out_count) {
  int32_t length;
  TRY(xrt_buffer_read, self->device, self->tokens, self->text, self->tokens.size, self->stream);
  TRY(xrt_buffer_read, self->device, self->length, &length, sizeof length, self->stream);
  *out_count = (size_t)length;
  return *out_count <= generator_capacity(self) || refuse("length");
}

const int32_t *generator_generate(generator *self, size_t limit, size_t *out_count) {
  bool is_done =
      write_count(self, self->limit, limit) && call(self, &self->generate) && read_text(self, out_count);
  return is_done ? self->text : NULL;
}
