/* The inputs and outputs, and the allocations that they stand for. */
#include "runtime/import/hlo_module.h"

enum { RESULT = -1 };

/* A parameter's number or RESULT, and then a shape index. */
typedef struct {
  int64_t steps[XRT_MAX_TUPLE_DEPTH + 2];
  size_t length;
} path;

typedef struct {
  xrt_decoding *decoding;
  xrt_map tensors; /* By path. */
} signature;

static xrt_bytes key_of(const path *at) {
  return (xrt_bytes){(const uint8_t *)at->steps, at->length * sizeof *at->steps};
}

static bool find_tensor(const signature *s, int64_t root, xrt_pb_numbers index, size_t *out_tensor) {
  path at = {{root}, 1 + index.count};
  if (at.length > XRT_COUNT(at.steps)) return false;
  for (size_t i = 0; i < index.count; i++) at.steps[1 + i] = index.values[i];
  return xrt_map_find(&s->tensors, key_of(&at), out_tensor);
}

static xrt_status add_leaf(signature *s, const xrt_shape *shape, const path *at) {
  xrt_decoder *decoder = &s->decoding->decoder;
  xrt_program *program = s->decoding->program;
  if (shape->is_dynamic) XRT_TRY(xrt_decode_missing(decoder, "dynamic shapes in the signature; pad them"));
  size_t position = program->tensor_count;
  if (position == XRT_MAX_COUNT)
    return xrt_malformed(decoder, "the signature passes %d tensors", XRT_MAX_COUNT);
  xrt_tensor_info *tensor = XRT_APPEND(decoder->arena, program->tensors, program->tensor_count);
  bool is_output = at->steps[0] == RESULT;
  size_t *count = is_output ? &program->info.output_count : &program->info.input_count;
  const char *name = xrt_arena_format(decoder->arena, "%s%zu", is_output ? "out" : "arg", (*count)++);
  if (!tensor || !name || !xrt_map_intern_copy(&s->tensors, decoder->arena, key_of(at), &position)) {
    return xrt_fail_memory(decoder->error);
  }
  *tensor = (xrt_tensor_info){
      .name = name,
      .type = shape->type,
      .element_bits = shape->element_bits,
      .rank = shape->rank,
      .dimensions = shape->dimensions,
      .minor_to_major = shape->minor_to_major,
      .element_count = shape->element_count,
      .size = shape->size,
      .alignment = XRT_INPUT_ALIGNMENT,
      .is_plain = xrt_shape_is_row_major(shape) && shape->element_bits % 8 == 0,
      .alias = -1,
  };
  return XRT_OK;
}

static xrt_status add_leaves(signature *s, const xrt_shape *shape, path *at) {
  if (!shape->is_tuple) return add_leaf(s, shape, at);
  at->length++;
  for (size_t i = 0; i < shape->member_count; i++) {
    at->steps[at->length - 1] = (int64_t)i;
    XRT_TRY(add_leaves(s, &shape->members[i], at));
  }
  at->length--;
  return XRT_OK;
}

static xrt_status add_shape(signature *s, xrt_bytes bytes, int64_t root) {
  xrt_decoder *decoder = &s->decoding->decoder;
  xrt_shape shape;
  XRT_TRY(xrt_shape_decode(decoder->arena, bytes, &shape, decoder->error));
  return add_leaves(s, &shape, &(path){{root}, 1});
}

static xrt_status claim(xrt_decoding *decoding, size_t position, uint32_t index) {
  xrt_program *program = decoding->program;
  xrt_tensor_info *tensor = &program->tensors[position];
  xrt_allocation *allocation = &program->allocations[index];
  if (allocation->size < tensor->size) {
    return xrt_malformed(&decoding->decoder, "%s is larger than its allocation", tensor->name);
  }
  allocation->kind = position < program->info.input_count ? XRT_ALLOCATION_INPUT : XRT_ALLOCATION_OUTPUT;
  allocation->tensor = (uint32_t)position;
  program->tensor_allocations[position] = index;
  tensor->is_plain &= tensor->size == allocation->size;
  tensor->size = allocation->size;
  tensor->alignment = allocation->alignment;
  tensor->memory = allocation->memory;
  return XRT_OK;
}

/* Gives a tensor an allocation of its own, with a copy between that and the one that the thunks use. */
static xrt_status detach(xrt_decoding *decoding, size_t position, uint32_t used) {
  xrt_program *program = decoding->program;
  uint32_t own;
  program->allocations[used].is_used = true;
  XRT_TRY(xrt_add_allocation(decoding, program->allocations[used], &own));
  struct xrt_transfer *transfer = XRT_APPEND(&program->arena, decoding->transfers, decoding->transfer_count);
  if (!transfer) return xrt_fail_memory(decoding->decoder.error);
  bool is_input = position < program->info.input_count;
  *transfer = is_input ? (struct xrt_transfer){used, own, false} : (struct xrt_transfer){own, used, true};
  return claim(decoding, position, own);
}

static xrt_status bind_inputs(signature *s) {
  xrt_decoding *decoding = s->decoding;
  xrt_decoder *decoder = &decoding->decoder;
  xrt_pb_list list = decoding->proto.buffer_allocations.values;
  for (uint32_t i = 0; i < list.count; i++) {
    xla_BufferAllocationProto proto = {0};
    XRT_TRY(XRT_PB_DECODE(decoder->arena, list.items[i], xla_BufferAllocationProto, &proto, decoder->error));
    if (!proto.is_entry_computation_parameter || proto.is_thread_local) continue;
    if (proto.parameter_number < 0 ||
        (size_t)proto.parameter_number >= decoding->proto.program_shape.parameters.count) {
      return xrt_malformed(decoder, "allocation %u is for a parameter that the signature lacks", i);
    }
    size_t position;
    if (!find_tensor(s, proto.parameter_number, proto.parameter_shape_index, &position)) continue;
    if (decoding->program->tensor_allocations[position]) {
      return xrt_malformed(decoder, "input %zu has two allocations", position);
    }
    XRT_TRY(claim(decoding, position, i + 1));
  }
  return XRT_OK;
}

static xrt_status bind_output(xrt_decoding *decoding, size_t position, const xla_OutputInfoProto *proto) {
  xrt_program *program = decoding->program;
  xrt_tensor_info *output = &program->tensors[position];
  if ((uint64_t)proto->allocation_index >= decoding->xla_allocation_count ||
      program->tensor_allocations[position]) {
    return xrt_malformed(&decoding->decoder, "%s has no proper allocation", output->name);
  }
  uint32_t index = (uint32_t)proto->allocation_index + 1;
  xrt_allocation allocation = program->allocations[index];
  if (allocation.kind == XRT_ALLOCATION_NULL) return XRT_OK;
  if (allocation.kind == XRT_ALLOCATION_INPUT && proto->has_alias_config) {
    /* The thunks work in the output's buffer. Donating makes the copy into it one onto itself. */
    XRT_TRY(detach(decoding, allocation.tensor, index));
    output->alias = (int32_t)allocation.tensor;
    program->tensors[allocation.tensor].alias = (int32_t)(position - program->info.input_count);
  } else if (allocation.kind != XRT_ALLOCATION_TEMPORARY) {
    return detach(decoding, position, index);
  }
  return claim(decoding, position, index);
}

static xrt_status bind_outputs(signature *s) {
  xrt_decoder *decoder = &s->decoding->decoder;
  xrt_pb_list list = s->decoding->proto.output_info_map;
  for (size_t i = 0; i < list.count; i++) {
    xla_OutputInfoMapEntry entry = {0};
    size_t position;
    XRT_TRY(XRT_PB_DECODE(decoder->arena, list.items[i], xla_OutputInfoMapEntry, &entry, decoder->error));
    if (find_tensor(s, RESULT, entry.shape_index.indexes, &position)) {
      XRT_TRY(bind_output(s->decoding, position, &entry.output_info));
    }
  }
  return XRT_OK;
}

/* JAX puts the argument's name, with its path in the pytree, in the parameter's metadata. */
static xrt_status name_input(xrt_decoding *decoding, const xla_HloInstructionProto *parameter, void *state) {
  xrt_bytes name = parameter->metadata.op_name;
  size_t position;
  if (!name.size || parameter->parameter_number < 0) return XRT_OK;
  if (!find_tensor(state, parameter->parameter_number, (xrt_pb_numbers){0}, &position)) return XRT_OK;
  char *text = xrt_arena_string(decoding->decoder.arena, name);
  if (!text) return xrt_fail_memory(decoding->decoder.error);
  decoding->program->tensors[position].name = text;
  return XRT_OK;
}

static xrt_status add_up(xrt_decoding *decoding) {
  xrt_program *program = decoding->program;
  for (size_t i = 0; i < program->tensor_count; i++) {
    const xrt_tensor_info *tensor = &program->tensors[i];
    size_t *total = i < program->info.input_count ? &program->info.input_bytes : &program->info.output_bytes;
    *total += tensor->size;
    if (*total > XRT_MAX_BYTES) return xrt_malformed(&decoding->decoder, "the signature is impossibly large");
    if (tensor->size && !program->tensor_allocations[i]) {
      return xrt_malformed(&decoding->decoder, "%s has no allocation", tensor->name);
    }
  }
  return XRT_OK;
}

xrt_status xrt_read_signature(xrt_decoding *decoding) {
  xrt_program *program = decoding->program;
  const xla_ProgramShapeProto *shapes = &decoding->proto.program_shape;
  signature s = {decoding};
  for (size_t i = 0; i < shapes->parameters.count; i++) {
    XRT_TRY(add_shape(&s, shapes->parameters.items[i], (int64_t)i));
  }
  if (!shapes->result.data) return xrt_malformed(&decoding->decoder, "the executable has no signature");
  XRT_TRY(add_shape(&s, shapes->result, RESULT));
  program->tensor_allocations = XRT_NEW(&program->arena, uint32_t, program->tensor_count);
  if (!program->tensor_allocations) return xrt_fail_memory(decoding->decoder.error);
  XRT_TRY(bind_inputs(&s));
  XRT_TRY(bind_outputs(&s));
  XRT_TRY(add_up(decoding));
  return xrt_visit_instructions(decoding, "parameter", true, name_input, &s);
}

/* Should a thunk write to an input that has no alias, it gets a private copy. */
xrt_status xrt_protect_inputs(xrt_decoding *decoding) {
  xrt_program *program = decoding->program;
  for (size_t i = 0; i < program->info.input_count; i++) {
    uint32_t index = program->tensor_allocations[i];
    if (!index || !program->allocations[index].is_written) continue;
    XRT_TRY(detach(decoding, i, index));
    program->allocations[index].kind = XRT_ALLOCATION_TEMPORARY;
  }
  return XRT_OK;
}
