#include "runtime/model/signature.h"

#include "runtime/base/map.h"
#include "runtime/base/types.h"

enum { MAX_RANK = 64 };

static const char batch_name[] = "batch";

static const char *text_at(const json_t *object, const char *key) {
  return json_string_value(json_object_get(object, key));
}

static int32_t find_size(const xrt_model_function *function, const char *name) {
  for (size_t i = 0; name && i < function->size_count; i++) {
    if (strcmp(function->sizes[i]->name, name) == 0) return (int32_t)i;
  }
  return -1;
}

static bool lists(const json_t *list, const char *name) {
  for (size_t i = 0; i < json_array_size(list); i++) {
    const char *item = json_string_value(json_array_get(list, i));
    if (item && strcmp(item, name) == 0) return true;
  }
  return false;
}

static xrt_status add_size(const json_t *entry, const char *name, xrt_arena *arena,
                           const xrt_model_size **sizes, xrt_model_function *function, xrt_error *error) {
  const char *padding = text_at(json_object_get(entry, "padding"), name);
  const char *reason = text_at(json_object_get(entry, "reasons"), name);
  if (!reason) reason = "the folder has no proof that its rows are independent";
  xrt_model_size *size = XRT_NEW(arena, xrt_model_size, 1);
  if (!size) return xrt_fail_memory(error);
  size->name = xrt_arena_string(arena, xrt_bytes_of(name));
  size->is_independent = lists(json_object_get(entry, "independent"), name);
  if (!size->is_independent) size->reason = xrt_arena_string(arena, xrt_bytes_of(reason));
  if (!size->name || (!size->is_independent && !size->reason)) return xrt_fail_memory(error);
  /* A later release may know more ways to pad, and not padding is always right. */
  if (size->is_independent || (padding && strcmp(padding, "copy") == 0)) {
    size->padding = XRT_PADDING_COPY;
  } else if (padding && strcmp(padding, "zero") == 0) {
    size->padding = XRT_PADDING_ZERO;
  }
  sizes[function->size_count++] = size;
  return XRT_OK;
}

/* The first variant names the sizes. Version 1 has only "batch_size". */
static xrt_status read_size_names(const json_t *entry, xrt_arena *arena, xrt_model_function *function,
                                  xrt_error *error) {
  const json_t *first = json_array_get(json_object_get(entry, "variants"), 0);
  json_t *named = json_object_get(first, "sizes");
  if (json_object_size(named) > XRT_MAX_SIZES) {
    return xrt_fail(error, XRT_MALFORMED, "it passes the limit of %d named sizes", XRT_MAX_SIZES);
  }
  const xrt_model_size **sizes = XRT_NEW(arena, const xrt_model_size *, XRT_MAX_SIZES);
  if (!sizes) return xrt_fail_memory(error);
  function->sizes = sizes;
  if (!named && json_object_get(first, "batch_size")) {
    XRT_TRY(add_size(entry, batch_name, arena, sizes, function, error));
  }
  for (void *at = json_object_iter(named); at; at = json_object_iter_next(named, at)) {
    XRT_TRY(add_size(entry, json_object_iter_key(at), arena, sizes, function, error));
  }
  function->batch = find_size(function, batch_name);
  return XRT_OK;
}

xrt_status xrt_signature_read_sizes(const json_t *entry, const xrt_model_function *function,
                                    int64_t *out_sizes, xrt_error *error) {
  const json_t *named = json_object_get(entry, "sizes"), *batch = json_object_get(entry, "batch_size");
  bool is_valid = (named ? json_object_size(named) : batch != NULL) == function->size_count;
  for (size_t i = 0; i < function->size_count; i++) {
    out_sizes[i] = json_integer_value(named ? json_object_get(named, function->sizes[i]->name) : batch);
    is_valid &= out_sizes[i] > 0;
  }
  return is_valid
             ? XRT_OK
             : xrt_fail(error, XRT_MALFORMED, "every variant must have the same named sizes, all positive");
}

static bool read_shape(const json_t *shape, const xrt_model_function *function, int64_t *dimensions,
                       int32_t *sizes) {
  for (size_t i = 0; i < json_array_size(shape); i++) {
    const json_t *extent = json_array_get(shape, i);
    sizes[i] = find_size(function, json_string_value(extent));
    dimensions[i] = json_is_integer(extent) ? json_integer_value(extent) : -1;
    if (dimensions[i] < 0 && sizes[i] < 0) return false;
  }
  return json_is_array(shape);
}

/* Fails for a tensor that has the batch as several axes, since it has no rows. */
static bool find_batch_axis(const xrt_model_tensor *tensor, int32_t batch, int32_t *out_axis) {
  *out_axis = XRT_NO_BATCH_AXIS;
  for (size_t i = 0; batch >= 0 && i < tensor->rank; i++) {
    if (tensor->sizes[i] != batch) continue;
    if (*out_axis != XRT_NO_BATCH_AXIS) return false;
    *out_axis = (int32_t)i;
  }
  return true;
}

typedef struct {
  xrt_arena *arena;
  xrt_function_entry *function;
  xrt_signature signature;
  int32_t *batch_axes;
  xrt_error *error;
} builder;

static xrt_status start(builder *b, size_t input_count, size_t output_count) {
  size_t count = input_count + output_count;
  xrt_function_entry *function = b->function;
  b->signature.tensors = XRT_NEW(b->arena, xrt_model_tensor, count);
  b->signature.names = XRT_NEW(b->arena, const char *, count);
  b->signature.is_state = XRT_NEW(b->arena, bool, count);
  b->batch_axes = XRT_NEW(b->arena, int32_t, count);
  function->state_arrays = XRT_NEW(b->arena, int32_t, count);
  if (!b->signature.tensors || !b->signature.names || !b->signature.is_state || !b->batch_axes ||
      !function->state_arrays) {
    return xrt_fail_memory(b->error);
  }
  for (size_t i = 0; i < count; i++) {
    b->batch_axes[i] = XRT_NO_BATCH_AXIS;
    function->state_arrays[i] = XRT_NO_STATE;
  }
  function->program_input_count = input_count;
  function->program_output_count = output_count;
  function->info.input_batch_axes = b->batch_axes;
  function->info.output_batch_axes = b->batch_axes + input_count;
  return XRT_OK;
}

/* Lists what a call passes and gets, which is all but the state and the tokens. */
static xrt_status finish(builder *b) {
  xrt_model_function *info = &b->function->info;
  size_t input_count = b->function->program_input_count;
  size_t count = input_count + b->function->program_output_count;
  const xrt_model_tensor **listed = XRT_NEW(b->arena, const xrt_model_tensor *, count);
  if (!listed) return xrt_fail_memory(b->error);
  for (size_t slot = 0; slot < count; slot++) {
    xrt_model_tensor *tensor = &b->signature.tensors[slot];
    tensor->position = slot < input_count ? slot : slot - input_count;
    if (b->signature.is_state[slot] || tensor->type == XRT_TYPE_TOKEN) continue;
    listed[info->input_count + info->output_count] = tensor;
    ++*(slot < input_count ? &info->input_count : &info->output_count);
  }
  info->inputs = listed;
  info->outputs = listed + info->input_count;
  return XRT_OK;
}

static xrt_status read_tensors(builder *b, const json_t *entries, const char *key, size_t first_slot) {
  const xrt_model_function *function = &b->function->info;
  xrt_map names = {0};
  for (size_t i = 0, slot = first_slot; i < json_array_size(entries); i++, slot++) {
    const json_t *entry = json_array_get(entries, i), *shape = json_object_get(entry, "shape");
    const char *name = text_at(entry, "name"), *type = text_at(entry, "type");
    size_t rank = XRT_MIN(json_array_size(shape), MAX_RANK), first = i;
    int64_t *dimensions = XRT_NEW(b->arena, int64_t, rank);
    int32_t *sizes = XRT_NEW(b->arena, int32_t, rank);
    name = xrt_arena_string(b->arena, xrt_bytes_of(name ? name : ""));
    if (!dimensions || !sizes || !name) return xrt_fail_memory(b->error);
    xrt_model_tensor *tensor = &b->signature.tensors[slot];
    *tensor = (xrt_model_tensor){.name = name,
                                 .type = type ? xrt_type_named(type) : XRT_TYPE_INVALID,
                                 .rank = rank,
                                 .dimensions = dimensions,
                                 .sizes = sizes};
    if (!*name || !type || rank < json_array_size(shape) || !read_shape(shape, function, dimensions, sizes) ||
        !find_batch_axis(tensor, function->batch, &b->batch_axes[slot])) {
      return xrt_fail(b->error, XRT_MALFORMED, "entry %zu of \"%s\" lacks a valid name, type or shape", i,
                      key);
    }
    if (!xrt_map_intern(&names, b->arena, xrt_bytes_of(name), &first)) return xrt_fail_memory(b->error);
    if (first != i) return xrt_fail(b->error, XRT_MALFORMED, "two %s are named \"%.120s\"", key, name);
    b->signature.names[slot] = name;
    b->signature.is_state[slot] = json_is_true(json_object_get(entry, "state"));
  }
  return XRT_OK;
}

xrt_status xrt_signature_read(const json_t *entry, xrt_arena *arena, xrt_function_entry *function,
                              xrt_signature *out_signature, xrt_error *error) {
  const json_t *inputs = json_object_get(entry, "inputs"), *outputs = json_object_get(entry, "outputs");
  if (!json_is_array(inputs) || !json_is_array(outputs)) {
    return xrt_fail(error, XRT_MALFORMED, "\"inputs\" and \"outputs\" must be lists");
  }
  builder b = {.arena = arena, .function = function, .error = error};
  XRT_TRY(read_size_names(entry, arena, &function->info, error));
  XRT_TRY(start(&b, json_array_size(inputs), json_array_size(outputs)));
  XRT_TRY(read_tensors(&b, inputs, "inputs", 0));
  XRT_TRY(read_tensors(&b, outputs, "outputs", json_array_size(inputs)));
  *out_signature = b.signature;
  return finish(&b);
}

xrt_status xrt_signature_of_program(const xrt_program *program, xrt_arena *arena,
                                    xrt_function_entry *function, xrt_error *error) {
  const xrt_program_info *info = xrt_program_get_info(program);
  builder b = {.arena = arena, .function = function, .error = error};
  function->info.batch = -1;
  XRT_TRY(start(&b, info->input_count, info->output_count));
  for (size_t slot = 0; slot < info->input_count + info->output_count; slot++) {
    const xrt_tensor_info *whole = xrt_variant_sharding(function->info.variants[0], slot)->whole;
    int32_t *sizes = XRT_NEW(arena, int32_t, whole->rank);
    if (!sizes) return xrt_fail_memory(error);
    for (size_t i = 0; i < whole->rank; i++) sizes[i] = -1;
    b.signature.tensors[slot] = (xrt_model_tensor){.name = whole->name,
                                                   .type = whole->type,
                                                   .rank = whole->rank,
                                                   .dimensions = whole->dimensions,
                                                   .sizes = sizes};
  }
  return finish(&b);
}

static bool agrees(const xrt_model_tensor *tensor, const int64_t *sizes, const xrt_tensor_info *whole) {
  if (tensor->type != whole->type || tensor->rank != whole->rank) return false;
  for (size_t i = 0; i < whole->rank; i++) {
    if (xrt_model_tensor_extent(tensor, i, sizes) != whole->dimensions[i]) return false;
  }
  return true;
}

xrt_status xrt_signature_check(const xrt_signature *signature, const xrt_variant_entry *variant,
                               xrt_error *error) {
  const xrt_function_entry *function = variant->function;
  for (size_t slot = 0; slot < function->program_input_count + function->program_output_count; slot++) {
    const xrt_model_tensor *tensor = &signature->tensors[slot];
    if (agrees(tensor, variant->info.sizes, xrt_variant_sharding(&variant->info, slot)->whole)) continue;
    return xrt_fail(error, XRT_MALFORMED,
                    "\"%.120s\" has another type or shape in the executable; export the model again",
                    tensor->name);
  }
  return XRT_OK;
}

size_t xrt_model_tensor_size(const xrt_model_tensor *tensor, const int64_t *sizes) {
  if (!tensor) return 0;
  size_t size = xrt_type_size(tensor->type);
  bool overflows = false;
  for (size_t i = 0; i < tensor->rank; i++) {
    int64_t extent = tensor->sizes[i] >= 0 && !sizes ? -1 : xrt_model_tensor_extent(tensor, i, sizes);
    if (extent == 0) return 0;
    overflows |= extent < 0 || __builtin_mul_overflow(size, (size_t)extent, &size);
  }
  return overflows ? SIZE_MAX : size;
}
