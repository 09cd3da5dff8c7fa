#include "steps.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_SLOTS = 4096 };

typedef struct contract_input {
  const char *name;
  xrt_type type;
  size_t rank;
  int64_t count; /* 0 if variants choose it. */
} contract_input;

/* The first two of each give a variant's width and length. */
static const contract_input prefill_inputs[MAX_STEP_INPUTS] = {
    {"tokens", XRT_TYPE_S32, 1}, {"window", XRT_TYPE_U8, 1}, {"slot", XRT_TYPE_S32},
    {"start", XRT_TYPE_S32},     {"count", XRT_TYPE_S32},    {"temperature", XRT_TYPE_F32},
    {"top_k", XRT_TYPE_S32},     {"top_p", XRT_TYPE_F32},    {"seed", XRT_TYPE_U32, 1, 2},
};
static const contract_input decode_inputs[] = {{"positions", XRT_TYPE_S32, 1}, {"window", XRT_TYPE_U8, 1}};

static size_t vector_size(const xrt_model_tensor *vector, const xrt_model_variant *variant) {
  return (size_t)(vector->dimensions[0] < 0 ? variant->sizes[vector->sizes[0]] : vector->dimensions[0]);
}

static bool find_input(const xrt_model_function *function, const contract_input *wanted, size_t *out_place,
                       xrt_error *error) {
  for (*out_place = 0; *out_place < function->input_count; ++*out_place) {
    const xrt_model_tensor *input = function->inputs[*out_place];
    if (strcmp(input->name, wanted->name) == 0 && input->type == wanted->type &&
        input->rank == wanted->rank && (!wanted->count || input->dimensions[0] == wanted->count)) {
      return true;
    }
  }
  return language_fail(error, XRT_MALFORMED, "%s has no input %s of the type %s and rank %zu", function->name,
                       wanted->name, xrt_type_name(wanted->type), wanted->rank);
}

static bool read_function(step_function *self, const xrt_model *model, const char *name,
                          const contract_input *inputs, size_t input_count, size_t context,
                          xrt_error *error) {
  if (xrt_model_find_function(model, name, &self->function, error) != XRT_OK) return false;
  const xrt_model_function *function = self->function;
  for (size_t i = 0; i < input_count; i++) {
    if (!find_input(function, &inputs[i], &self->places[i], error)) return false;
  }
  if (function->input_count != input_count || !function->has_state || function->output_count != 1 ||
      function->outputs[0]->type != XRT_TYPE_S32 || function->outputs[0]->rank != 1) {
    return language_fail(error, XRT_MALFORMED,
                         "%s must have %zu inputs, state, and a vector of s32 as its output", name,
                         input_count);
  }
  self->shapes = calloc(function->variant_count, sizeof *self->shapes);
  if (!self->shapes) return language_fail_for_memory(error);
  for (size_t i = 0; i < function->variant_count; i++) {
    const xrt_model_variant *variant = function->variants[i];
    step_shape *shape = &self->shapes[i];
    shape->width = vector_size(function->inputs[self->places[0]], variant);
    shape->length = vector_size(function->inputs[self->places[1]], variant);
    bool is_decode = inputs == decode_inputs;
    if (!shape->width || shape->width > (is_decode ? MAX_SLOTS : context) || shape->length > context ||
        vector_size(function->outputs[0], variant) != (is_decode ? shape->width : 1)) {
      return language_fail(error, XRT_MALFORMED,
                           "variant %zu of %s has sizes that do not suit a context of %zu", i, name, context);
    }
  }
  return true;
}

/* The widest variant must reach the end of the context, so that every step has one. */
static bool find_widest(const step_function *self, size_t context, size_t *out_width, xrt_error *error) {
  step_shape widest = {0};
  for (const step_shape *each = self->shapes; each < self->shapes + self->function->variant_count; each++) {
    if (each->width > widest.width || (each->width == widest.width && each->length > widest.length)) {
      widest = *each;
    }
  }
  *out_width = widest.width;
  return widest.length == context ||
         language_fail(error, XRT_MALFORMED,
                       "the widest variant of %s reaches %zu tokens, and the context is %zu",
                       self->function->name, widest.length, context);
}

bool steps_init(step_functions *self, const xrt_model *model, size_t context, xrt_error *error) {
  *self = (step_functions){.window = calloc(context, 1)};
  if (!self->window) return language_fail_for_memory(error);
  return read_function(&self->prefill, model, "prefill", prefill_inputs, MAX_STEP_INPUTS, context, error) &&
         read_function(&self->decode, model, "decode", decode_inputs, 2, context, error) &&
         find_widest(&self->prefill, context, &self->max_chunk, error) &&
         find_widest(&self->decode, context, &self->slot_count, error);
}

void steps_release(step_functions *self) {
  free(self->prefill.shapes);
  free(self->decode.shapes);
  free(self->window);
}

static size_t smaller(size_t a, size_t b) {
  return a < b ? a : b;
}

step_shape steps_choose_prefill(const step_functions *self, size_t start, size_t remaining) {
  /* Two small chunks cost less than a large one that is mostly padding. */
  size_t least_width = smaller((remaining + 1) / 2, self->max_chunk);
  const step_shape *shape = self->prefill.shapes;
  while (shape->width < least_width || shape->length < start + smaller(remaining, shape->width)) shape++;
  return *shape;
}

step_shape steps_choose_decode(const step_functions *self, step_shape least) {
  const step_shape *shape = self->decode.shapes;
  while (shape->width < least.width || shape->length < least.length) shape++;
  return *shape;
}

xrt_status steps_submit(const step_functions *self, xrt_runner *runner, xrt_call call, step *work,
                        xrt_request **out_request, xrt_error *error) {
  const step_function *called = work->is_prefill ? &self->prefill : &self->decode;
  const int64_t width = (int64_t)work->shape.width, length = (int64_t)work->shape.length;
  uint32_t seed[] = {(uint32_t)(work->settings.seed >> 32), (uint32_t)work->settings.seed};
  const xrt_value values[MAX_STEP_INPUTS] = {
      {work->inputs, work->shape.width * sizeof *work->inputs, &width, 1},
      {self->window, work->shape.length, &length, 1},
      {&work->slot, sizeof work->slot},
      {&work->start, sizeof work->start},
      {&work->count, sizeof work->count},
      {&work->settings.temperature, sizeof work->settings.temperature},
      {&work->settings.top_k, sizeof work->settings.top_k},
      {&work->settings.top_p, sizeof work->settings.top_p},
      {seed, sizeof seed},
  };
  xrt_value inputs[MAX_STEP_INPUTS];
  call.function = called->function->name;
  call.inputs = inputs;
  call.input_count = called->function->input_count;
  for (size_t i = 0; i < call.input_count; i++) inputs[called->places[i]] = values[i];
  xrt_value output = {work->outputs, (work->is_prefill ? 1 : work->shape.width) * sizeof *work->outputs};
  call.outputs = &output;
  call.output_count = 1;
  return xrt_runner_submit(runner, &call, 1, out_request, error);
}
