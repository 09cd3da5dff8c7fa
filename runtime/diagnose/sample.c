#include "runtime/diagnose/sample.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>

#include "runtime/base/types.h"
#include "runtime/diagnose/elements.h"
#include "runtime/model/model.h"
#include "runtime/weights/store.h"

xrt_status xrt_sample_open(const xrt_model *model, const char *path, xrt_sample *out_sample,
                           xrt_error *error) {
  const xrt_model_info *info = xrt_model_get_info(model);
  *out_sample = (xrt_sample){.model = model, .caveat = "The model has no sample"};
  if (info->manifest) XRT_TRY(xrt_json_parse(xrt_bytes_of(info->manifest), &out_sample->manifest, error));
  const char *name = json_string_value(json_object_get(out_sample->manifest, "sample"));
  if (!name) return XRT_OK;
  char file[PATH_MAX];
  if (*name == '.' || strchr(name, '/') || snprintf(file, sizeof file, "%s/%s", path, name) >= PATH_MAX) {
    return xrt_fail(error, XRT_MALFORMED, "the sample \"%.120s\" is not a file in the folder itself", name);
  }
  XRT_TRY(xrt_safetensors_load(file, &out_sample->file, error));
  const char *id = json_string_value(json_object_get(out_sample->manifest, "weights_id"));
  out_sample->caveat = NULL;
  if (id && model->initial_state && !xrt_weight_store_has_id(model->initial_state, id))
    out_sample->caveat = "The state's initial values were replaced after the export";
  if (!info->has_exported_weights) out_sample->caveat = "The weights were replaced after the export";
  return XRT_OK;
}

void xrt_sample_close(xrt_sample *sample) {
  xrt_safetensors_destroy(sample->file);
  json_decref(sample->manifest);
}

enum { TF32_FRACTION_BITS = 10 };

/* Each is some tens of roundings, as the errors of a deep network add up. */
static double tolerance_for_bits(int fraction_bits) {
  if (fraction_bits > 23) return 1e-9;
  if (fraction_bits > TF32_FRACTION_BITS) return 1e-4;
  if (fraction_bits > 7) return 1e-2;
  return fraction_bits > 3 ? 5e-2 : 0.15;
}

static double tolerance_for(xrt_type type, bool may_be_tf32) {
  if (!xrt_type_is_inexact(type)) return 0;
  int bits = xrt_type_fraction_bits(type);
  return tolerance_for_bits(may_be_tf32 && bits == 23 ? TF32_FRACTION_BITS : bits);
}

/* The narrowest float in the function decides. Where export has not listed them, the signature must do. */
static double find_tolerance(const json_t *entry, const xrt_model_function *function) {
  const json_t *listed = json_object_get(entry, "float_types");
  double tolerance = 0;
  for (size_t i = 0; i < json_array_size(listed); i++) {
    const char *name = json_string_value(json_array_get(listed, i));
    bool is_tf32 = name && strcmp(name, "tf32") == 0;
    if (name)
      tolerance = fmax(tolerance, tolerance_for(is_tf32 ? XRT_TYPE_F32 : xrt_type_named(name), is_tf32));
  }
  for (size_t i = 0; i < function->input_count; i++) {
    tolerance = fmax(tolerance, tolerance_for(function->inputs[i]->type, !listed));
  }
  for (size_t i = 0; i < function->output_count; i++) {
    tolerance = fmax(tolerance, tolerance_for(function->outputs[i]->type, !listed));
  }
  return tolerance;
}

typedef struct {
  const xrt_sample *sample;
  xrt_trial *trial;
  xrt_arena *arena;
  xrt_error *error;
  const int64_t *sample_sizes; /* Those of the variant that the sample was made for. */
} maker;

static const xrt_array *find_array(const maker *at, const char *role, const xrt_model_tensor *tensor) {
  char name[4096];
  (void)snprintf(name, sizeof name, "%s/%s/%s", at->trial->function->name, role, tensor->name);
  return at->sample->file ? xrt_safetensors_find(at->sample->file, name) : NULL;
}

static bool fits(const xrt_array *array, const xrt_model_tensor *tensor, const int64_t *sizes) {
  if (array->size != xrt_model_tensor_size(tensor, sizes)) return false;
  /* A type that safetensors lacks is stored as the bytes of a host array. */
  if (!xrt_safetensors_type_name(tensor->type)) return array->type == XRT_TYPE_U8;
  bool is_same = array->type == tensor->type && array->rank == tensor->rank;
  for (size_t i = 0; is_same && i < tensor->rank; i++) {
    is_same = array->dimensions[i] == xrt_model_tensor_extent(tensor, i, sizes);
  }
  return is_same;
}

/* The first of the function's arrays in the sample that does not have these sizes, or NULL. */
static const xrt_array *find_misfit(const maker *at, const int64_t *sizes) {
  const xrt_model_function *function = at->trial->function;
  for (size_t i = 0; i < function->input_count + function->output_count; i++) {
    bool is_input = i < function->input_count;
    const xrt_model_tensor *tensor =
        is_input ? function->inputs[i] : function->outputs[i - function->input_count];
    const xrt_array *array = find_array(at, is_input ? "input" : "output", tensor);
    if (array && !fits(array, tensor, sizes)) return array;
  }
  return NULL;
}

static xrt_status find_sample_sizes(maker *at) {
  const xrt_model_function *function = at->trial->function;
  for (size_t i = 0; i < function->variant_count; i++) {
    at->sample_sizes = function->variants[i]->sizes;
    if (!find_misfit(at, at->sample_sizes)) return XRT_OK;
  }
  return xrt_fail(at->error, XRT_MALFORMED,
                  "the sample's %.200s has the wrong type or shape; export the model again",
                  find_misfit(at, function->variants[0]->sizes)->name);
}

/* Index i along each axis takes the source's i modulo its extent. Gives the end of what it wrote. */
static char *repeat(char *to, const int64_t *extents, const char *from, const int64_t *from_extents,
                    size_t rank, size_t from_size) {
  if (!rank || memcmp(extents, from_extents, rank * sizeof *extents) == 0)
    return mempcpy(to, from, from_size);
  size_t step = from_size / (size_t)*from_extents;
  for (int64_t i = 0; i < *extents; i++) {
    to = repeat(to, extents + 1, from + (size_t)(i % *from_extents) * step, from_extents + 1, rank - 1, step);
  }
  return to;
}

static xrt_status allocate(const maker *at, const xrt_model_tensor *tensor, xrt_value *value) {
  value->data = xrt_arena_allocate(at->arena, value->size, 1);
  return value->data ? XRT_OK : xrt_fail(at->error, XRT_OUT_OF_MEMORY, "no host memory for %s", tensor->name);
}

static void extend_signs(xrt_type type, uint8_t *bytes, size_t count) {
  unsigned shift = 8 - xrt_type_bits(type);
  for (size_t i = 0; i < count; i++) bytes[i] = (uint8_t)((int8_t)(bytes[i] << shift) >> shift);
}

/* Gives the value its shape, and its data if there is an array. */
static xrt_status take(const maker *at, const xrt_model_tensor *tensor, const xrt_array *array,
                       xrt_value *value) {
  const int64_t *sizes = at->trial->variant->sizes;
  int64_t *extents = XRT_NEW(at->arena, int64_t, 2 * tensor->rank);
  if (!extents) return xrt_fail_memory(at->error);
  int64_t *sample_extents = extents + tensor->rank;
  for (size_t i = 0; i < tensor->rank; i++) {
    extents[i] = xrt_model_tensor_extent(tensor, i, sizes);
    sample_extents[i] = xrt_model_tensor_extent(tensor, i, at->sample_sizes);
  }
  *value =
      (xrt_value){.size = xrt_model_tensor_size(tensor, sizes), .dimensions = extents, .rank = tensor->rank};
  if (!array) return XRT_OK;
  XRT_TRY(allocate(at, tensor, value));
  if (value->size) (void)repeat(value->data, extents, array->data, sample_extents, tensor->rank, array->size);
  if (xrt_type_is_narrow_signed(tensor->type)) extend_signs(tensor->type, value->data, value->size);
  return XRT_OK;
}

static xrt_status make_inputs(const maker *at) {
  xrt_trial *trial = at->trial;
  const xrt_model_function *function = trial->function;
  for (size_t i = 0; i < function->input_count; i++) {
    const xrt_model_tensor *tensor = function->inputs[i];
    XRT_TRY(take(at, tensor, find_array(at, "input", tensor), &trial->inputs[i]));
    if (trial->inputs[i].data) continue;
    XRT_TRY(allocate(at, tensor, &trial->inputs[i]));
    xrt_fill_seeded(tensor->type, trial->inputs[i].data, trial->inputs[i].size, i);
    trial->is_made_up = true;
  }
  for (size_t i = 0; i < function->size_count; i++) {
    trial->is_made_up |=
        trial->variant->sizes[i] != at->sample_sizes[i] && !function->sizes[i]->is_independent;
  }
  return XRT_OK;
}

xrt_status xrt_sample_make_trial(const xrt_sample *sample, size_t function_index,
                                 const xrt_model_variant *variant, xrt_arena *arena, xrt_trial *out_trial,
                                 xrt_error *error) {
  const xrt_model_info *info = xrt_model_get_info(sample->model);
  const xrt_model_function *function = xrt_model_get_function(sample->model, function_index);
  size_t output_count = function->output_count;
  size_t count = output_count + (function->has_state ? info->state_count : 0);
  const json_t *entry = json_array_get(json_object_get(sample->manifest, "functions"), function_index);
  xrt_trial *trial = out_trial;
  *trial = (xrt_trial){.function = function,
                       .variant = variant,
                       .inputs = XRT_NEW(arena, xrt_value, function->input_count),
                       .result_count = count,
                       .results = XRT_NEW(arena, const xrt_model_tensor *, count),
                       .expected = XRT_NEW(arena, xrt_value, count),
                       .tolerance = find_tolerance(entry, function),
                       .no_sample = json_string_value(json_object_get(entry, "no_sample"))};
  if (!trial->inputs || !trial->results || !trial->expected) return xrt_fail_memory(error);
  maker at = {.sample = sample, .trial = trial, .arena = arena, .error = error};
  XRT_TRY(find_sample_sizes(&at));
  XRT_TRY(make_inputs(&at));
  bool is_known = !sample->caveat && !trial->is_made_up;
  for (size_t i = 0; i < count; i++) {
    const xrt_model_tensor *tensor = i < output_count ? function->outputs[i] : info->state[i - output_count];
    trial->results[i] = tensor;
    if (i >= output_count) trial->tolerance = fmax(trial->tolerance, tolerance_for(tensor->type, false));
    const xrt_array *array = is_known && i < output_count ? find_array(&at, "output", tensor) : NULL;
    XRT_TRY(take(&at, tensor, array, &trial->expected[i]));
  }
  return XRT_OK;
}
