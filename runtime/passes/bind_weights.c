/* Takes a model's weights out of a program's signature. Their allocations become constants. */
#include "runtime/passes/passes.h"
#include "runtime/weights/weights.h"

/* The signature while it is rebuilt. */
typedef struct {
  xrt_program *program;
  const char *const *names;
  xrt_error *error;
  xrt_tensor_info *tensors;
  xrt_sharding *shardings;
  uint32_t *allocations;
  size_t count;
} signature;

static xrt_status keep(signature *s, size_t position, const xrt_sharding *old, int32_t alias) {
  xrt_program *program = s->program;
  xrt_tensor_info *part = &s->tensors[s->count];
  xrt_tensor_info *whole = old->whole == old->part ? part : XRT_NEW(&program->arena, xrt_tensor_info, 1);
  const char *name = xrt_arena_string(&program->arena, xrt_bytes_of(s->names[s->count]));
  if (!whole || !name) return xrt_fail_memory(s->error);
  *part = *old->part;
  *whole = *old->whole;
  part->name = whole->name = name;
  part->alias = whole->alias = alias;
  s->shardings[s->count] = *old;
  s->shardings[s->count].part = part;
  s->shardings[s->count].whole = whole;
  s->allocations[s->count] = program->tensor_allocations[position];
  program->allocations[program->tensor_allocations[position]].tensor = (uint32_t)s->count++;
  return XRT_OK;
}

static xrt_status bind(xrt_program *program, size_t position, const xrt_array *array, xrt_error *error) {
  const xrt_sharding *sharding = &program->shardings.inputs[position];
  program->info.input_bytes -= sharding->part->size;
  uint32_t index = program->tensor_allocations[position];
  if (!index) return XRT_OK;
  xrt_allocation *allocation = &program->allocations[index];
  allocation->kind = XRT_ALLOCATION_CONSTANT;
  allocation->alignment = XRT_FULL_ALIGNMENT;
  if (!allocation->is_used || !sharding->part->size) return XRT_OK;
  xrt_weight *weight = XRT_APPEND(&program->arena, program->weights, program->info.weight_count);
  if (!weight) return xrt_fail_memory(error);
  *weight = (xrt_weight){.array = array, .sharding = sharding, .allocation = index};
  program->info.weight_bytes += sharding->part->size;
  return XRT_OK;
}

xrt_status xrt_bind_weights(xrt_program *program, const xrt_array *const *arrays, const char *const *names,
                            xrt_error *error) {
  xrt_arena *arena = &program->arena;
  size_t parameter_count = program->info.input_count;
  signature s = {
      .program = program,
      .names = names,
      .error = error,
      .tensors = XRT_NEW(arena, xrt_tensor_info, program->tensor_count),
      .shardings = XRT_NEW(arena, xrt_sharding, program->tensor_count),
      .allocations = XRT_NEW(arena, uint32_t, program->tensor_count),
  };
  int32_t *input_numbers = XRT_NEW(arena, int32_t, parameter_count);
  if (!s.tensors || !s.shardings || !s.allocations || !input_numbers) return xrt_fail_memory(error);
  for (size_t i = 0; i < parameter_count; i++) {
    input_numbers[i] = arrays[i] ? -1 : (int32_t)s.count;
    XRT_TRY(arrays[i] ? bind(program, i, arrays[i], error)
                      : keep(&s, i, &program->shardings.inputs[i], program->tensors[i].alias));
  }
  size_t input_count = s.count;
  for (size_t i = 0; i < program->info.output_count; i++) {
    int32_t alias = program->tensors[parameter_count + i].alias;
    XRT_TRY(
        keep(&s, parameter_count + i, &program->shardings.outputs[i], alias < 0 ? -1 : input_numbers[alias]));
  }
  program->info.input_count = input_count;
  program->tensors = s.tensors;
  program->tensor_count = s.count;
  program->tensor_allocations = s.allocations;
  program->shardings.inputs = s.shardings;
  program->shardings.outputs = s.shardings + input_count;
  return XRT_OK;
}
