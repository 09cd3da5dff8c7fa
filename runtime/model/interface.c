#include "runtime/model/interface.h"

#include "runtime/base/map.h"
#include "runtime/ir/program.h"

static const char *text_at(const json_t *object, const char *key) {
  return json_string_value(json_object_get(object, key));
}

static bool read_shape(const json_t *shape, int32_t *out_batch_axis) {
  *out_batch_axis = XRT_NO_BATCH_AXIS;
  for (size_t i = 0; i < json_array_size(shape); i++) {
    if (json_is_integer(json_array_get(shape, i))) continue;
    const char *word = json_string_value(json_array_get(shape, i));
    if (!word || strcmp(word, "batch") != 0 || *out_batch_axis != XRT_NO_BATCH_AXIS) return false;
    *out_batch_axis = (int32_t)i;
  }
  return json_is_array(shape);
}

static xrt_status read_leaves(const json_t *function, const char *key, xrt_arena *arena, xrt_leaves *leaves,
                              bool *is_batched, xrt_error *error) {
  const json_t *entries = json_object_get(function, key);
  if (!json_is_array(entries)) return xrt_fail(error, XRT_MALFORMED, "\"%s\" must be a list", key);
  int32_t *axes = XRT_NEW(arena, int32_t, json_array_size(entries));
  if (!axes) return xrt_fail_memory(error);
  *leaves = (xrt_leaves){entries, axes};
  xrt_map names = {0};
  for (size_t i = 0; i < json_array_size(entries); i++) {
    const json_t *entry = json_array_get(entries, i);
    const char *name = text_at(entry, "name");
    if (!name || !*name || !text_at(entry, "type") ||
        !read_shape(json_object_get(entry, "shape"), &axes[i])) {
      return xrt_fail(error, XRT_MALFORMED, "entry %zu of \"%s\" lacks a valid name, type or shape", i, key);
    }
    size_t first = i;
    if (!xrt_map_intern(&names, arena, xrt_bytes_of(name), &first)) return xrt_fail_memory(error);
    if (first != i) return xrt_fail(error, XRT_MALFORMED, "two %s are named \"%.120s\"", key, name);
    *is_batched |= axes[i] != XRT_NO_BATCH_AXIS;
  }
  return XRT_OK;
}

xrt_status xrt_interface_read(const json_t *function, xrt_arena *arena, xrt_interface *out_interface,
                              xrt_error *error) {
  bool *is_batched = &out_interface->is_batched;
  *is_batched = false;
  XRT_TRY(read_leaves(function, "inputs", arena, &out_interface->inputs, is_batched, error));
  return read_leaves(function, "outputs", arena, &out_interface->outputs, is_batched, error);
}

static bool agrees(const xrt_leaves *leaves, size_t index, size_t batch_size, const xrt_tensor_info *whole) {
  const json_t *entry = json_array_get(leaves->entries, index), *shape = json_object_get(entry, "shape");
  if (strcmp(text_at(entry, "type"), xrt_type_name(whole->type)) != 0) return false;
  if (json_array_size(shape) != whole->rank) return false;
  for (size_t i = 0; i < whole->rank; i++) {
    bool is_batch = (int32_t)i == leaves->batch_axes[index];
    int64_t size = is_batch ? (int64_t)batch_size : json_integer_value(json_array_get(shape, i));
    if (size != whole->dimensions[i]) return false;
  }
  return true;
}

/* A program's signature while it is rebuilt without the weights. */
typedef struct {
  xrt_program *program;
  size_t batch_size;
  xrt_error *error;
  xrt_tensor_info *tensors;
  xrt_sharding *shardings;
  uint32_t *allocations;
  size_t count;
  int32_t *input_numbers; /* By parameter; -1 for a weight. */
} rebuilding;

static xrt_status keep(rebuilding *r, size_t position, const xrt_sharding *old, const xrt_leaves *leaves,
                       size_t index, int32_t alias) {
  xrt_program *program = r->program;
  const char *name = text_at(json_array_get(leaves->entries, index), "name");
  if (!agrees(leaves, index, r->batch_size, old->whole)) {
    return xrt_fail(r->error, XRT_MALFORMED,
                    "\"%.120s\" has another type or shape in the executable; export the model again", name);
  }
  xrt_tensor_info *part = &r->tensors[r->count];
  xrt_tensor_info *whole = old->whole == old->part ? part : XRT_NEW(&program->arena, xrt_tensor_info, 1);
  name = xrt_arena_string(&program->arena, xrt_bytes_of(name));
  if (!whole || !name) return xrt_fail_memory(r->error);
  *part = *old->part;
  *whole = *old->whole;
  part->name = whole->name = name;
  part->alias = whole->alias = alias;
  r->shardings[r->count] = *old;
  r->shardings[r->count].part = part;
  r->shardings[r->count].whole = whole;
  r->allocations[r->count] = program->tensor_allocations[position];
  program->allocations[program->tensor_allocations[position]].tensor = (uint32_t)r->count++;
  return XRT_OK;
}

static xrt_status take_weight(rebuilding *r, size_t position, const char *name) {
  xrt_program *program = r->program;
  const xrt_sharding *sharding = &program->shardings.inputs[position];
  const xrt_array *array;
  XRT_TRY(xrt_weight_store_find(program->weight_store, name, sharding->whole, &array, r->error));
  program->info.input_bytes -= sharding->part->size;
  uint32_t index = program->tensor_allocations[position];
  if (!index) return XRT_OK;
  program->allocations[index].kind = XRT_ALLOCATION_CONSTANT;
  if (!program->allocations[index].is_used || !sharding->part->size) return XRT_OK;
  xrt_weight *weight = XRT_APPEND(&program->arena, program->weights, program->info.weight_count);
  if (!weight) return xrt_fail_memory(r->error);
  *weight = (xrt_weight){array, sharding, index};
  program->info.weight_bytes += sharding->part->size;
  return XRT_OK;
}

static xrt_status rebuild(rebuilding *r, const xrt_interface *interface, const json_t *parameters) {
  xrt_program *program = r->program;
  size_t parameter_count = program->info.input_count;
  for (size_t i = 0; i < parameter_count; i++) {
    const char *weight = json_string_value(json_array_get(parameters, i));
    r->input_numbers[i] = weight ? -1 : (int32_t)r->count;
    XRT_TRY(weight ? take_weight(r, i, weight)
                   : keep(r, i, &program->shardings.inputs[i], &interface->inputs, r->count,
                          program->tensors[i].alias));
  }
  size_t input_count = r->count;
  for (size_t i = 0; i < program->info.output_count; i++) {
    int32_t alias = program->tensors[parameter_count + i].alias;
    XRT_TRY(keep(r, parameter_count + i, &program->shardings.outputs[i], &interface->outputs, i,
                 alias < 0 ? -1 : r->input_numbers[alias]));
  }
  program->info.input_count = input_count;
  program->tensors = r->tensors;
  program->tensor_count = r->count;
  program->tensor_allocations = r->allocations;
  program->shardings.inputs = r->shardings;
  program->shardings.outputs = r->shardings + input_count;
  if (input_count == parameter_count) return XRT_OK;
  /* The plan lists, by number, the tensors whose addresses each of its nodes holds. */
  return xrt_plan_and_describe(program, r->error);
}

static xrt_status check_counts(const xrt_interface *interface, const json_t *parameters,
                               const xrt_model_variant *variant, xrt_error *error) {
  const xrt_program_info *info = &variant->program->info;
  size_t nulls = 0, names = 0;
  for (size_t i = 0; i < json_array_size(parameters); i++) {
    nulls += json_is_null(json_array_get(parameters, i));
    names += json_is_string(json_array_get(parameters, i));
  }
  if (interface->is_batched != (variant->batch_size > 0)) {
    return xrt_fail(error, XRT_MALFORMED,
                    "a variant has a batch size if, and only if, a shape has \"batch\"");
  }
  if (json_array_size(parameters) == info->input_count && nulls + names == info->input_count &&
      nulls == json_array_size(interface->inputs.entries) &&
      json_array_size(interface->outputs.entries) == info->output_count) {
    return XRT_OK;
  }
  return xrt_fail(
      error, XRT_MALFORMED,
      "the executable's %zu parameters and %zu outputs are not those listed; export the model again",
      info->input_count, info->output_count);
}

xrt_status xrt_interface_apply(const xrt_interface *interface, const json_t *parameters,
                               xrt_weight_store *store, const xrt_model_variant *variant, xrt_error *error) {
  XRT_TRY(check_counts(interface, parameters, variant, error));
  xrt_program *program = variant->program;
  xrt_arena *arena = &program->arena;
  size_t count = json_array_size(interface->inputs.entries) + program->info.output_count;
  rebuilding r = {
      .program = program,
      .batch_size = variant->batch_size,
      .error = error,
      .tensors = XRT_NEW(arena, xrt_tensor_info, count),
      .shardings = XRT_NEW(arena, xrt_sharding, count),
      .allocations = XRT_NEW(arena, uint32_t, count),
      .input_numbers = XRT_NEW(arena, int32_t, program->info.input_count),
  };
  if (!r.tensors || !r.shardings || !r.allocations || !r.input_numbers) return xrt_fail_memory(error);
  program->weight_store = xrt_weight_store_retain(store);
  return rebuild(&r, interface, parameters);
}
