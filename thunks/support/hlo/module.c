#include "thunks/support/hlo/module.h"

#include "runtime/base/map.h"

enum { MAX_CALL_DEPTH = 32 };
#define MAX_CELLS ((size_t)1 << 34)

typedef struct {
  xrt_decoder *decoder;
  const char *remedy;
  xrt_map computations, instructions; /* Addresses by id. */
  size_t cell_count;
  bool is_complete;
} reader;

size_t xrt_hlo_size_of(const xrt_shape *shape) {
  size_t size = shape->element_count;
  for (size_t i = 0; i < shape->member_count && size <= MAX_CELLS; i++)
    size += xrt_hlo_size_of(&shape->members[i]);
  return size;
}

bool xrt_hlo_shapes_match(const xrt_shape *a, const xrt_shape *b) {
  if (a->type != b->type || a->rank != b->rank || a->member_count != b->member_count) return false;
  for (size_t i = 0; i < a->member_count; i++) {
    if (!xrt_hlo_shapes_match(&a->members[i], &b->members[i])) return false;
  }
  return !a->rank || memcmp(a->dimensions, b->dimensions, a->rank * sizeof *a->dimensions) == 0;
}

void xrt_hlo_row_major_strides(const xrt_shape *shape, int64_t *out_strides) {
  for (int64_t i = (int64_t)shape->rank - 1, stride = 1; i >= 0; stride *= shape->dimensions[i--])
    out_strides[i] = stride;
}

static const xrt_shape *find_unknown_type(const xrt_shape *shape) {
  const xrt_shape *found = NULL;
  for (size_t i = 0; i < shape->member_count && !found; i++) found = find_unknown_type(&shape->members[i]);
  bool is_known = shape->is_tuple || (xrt_cell_class_of(shape->type) && !shape->is_dynamic);
  return is_known ? found : shape;
}

static xrt_status remember(reader *r, xrt_map *map, int64_t id, const void *object) {
  bool is_kept = xrt_map_intern_copy(map, r->decoder->arena, XRT_KEY(id), &(size_t){(uintptr_t)object});
  return is_kept ? XRT_OK : xrt_fail_memory(r->decoder->error);
}

/* XLA writes everything after what it refers to, which also rules out cycles. */
static const void *recall(const xrt_map *map, int64_t id) {
  return xrt_map_address(map, XRT_KEY(id));
}

static xrt_status link_instruction(reader *r, const xla_HloInstructionProto *proto,
                                   xrt_instruction *instruction) {
  instruction->operand_count = proto->operand_ids.count;
  instruction->operands = XRT_NEW(r->decoder->arena, const xrt_instruction *, instruction->operand_count);
  if (!instruction->operands) return xrt_fail_memory(r->decoder->error);
  /* Newer releases put the computation's id in the upper half. */
  for (size_t i = 0; i < instruction->operand_count; i++) {
    instruction->operands[i] = recall(&r->instructions, (uint32_t)proto->operand_ids.values[i]);
    XRT_TRY(xrt_hlo_require(r->decoder, proto, instruction->operands[i]));
  }
  if (proto->called_computation_ids.count) {
    instruction->called = recall(&r->computations, proto->called_computation_ids.values[0]);
    XRT_TRY(xrt_hlo_require(r->decoder, proto,
                            instruction->called && instruction->called->depth < MAX_CALL_DEPTH));
  }
  return remember(r, &r->instructions, (uint32_t)proto->id, instruction);
}

static xrt_status add_parameter(reader *r, const xla_HloInstructionProto *proto, xrt_computation *computation,
                                const xrt_instruction *instruction) {
  size_t number = (size_t)proto->parameter_number;
  XRT_TRY(
      xrt_hlo_require(r->decoder, proto, number < computation->count && !computation->parameters[number]));
  computation->parameters[number] = instruction;
  computation->parameter_count = XRT_MAX(computation->parameter_count, number + 1);
  return XRT_OK;
}

static xrt_status choose_operation(reader *r, const xla_HloInstructionProto *proto,
                                   xrt_instruction *instruction) {
  static xrt_operation_decoder *const families[] = {xrt_hlo_decode_elementwise, xrt_hlo_decode_movement,
                                                    xrt_hlo_decode_contraction};
  for (size_t i = 0; i < XRT_COUNT(families); i++) {
    xrt_status status = families[i](r->decoder, proto, instruction);
    if (status != XRT_UNSUPPORTED) return status;
  }
  r->is_complete = false;
  return xrt_decode_missing(r->decoder, "the HLO operation %.*s; %s", XRT_BYTES_ARGS(proto->opcode),
                            r->remedy);
}

static xrt_status read_instruction(reader *r, xrt_bytes bytes, xrt_computation *computation,
                                   size_t position) {
  xrt_decoder *decoder = r->decoder;
  xla_HloInstructionProto proto = {0};
  xrt_instruction *instruction = computation->instructions[position] =
      XRT_NEW(decoder->arena, xrt_instruction, 1);
  if (!instruction) return xrt_fail_memory(decoder->error);
  XRT_TRY(XRT_PB_DECODE(decoder->arena, bytes, xla_HloInstructionProto, &proto, decoder->error));
  XRT_TRY(xrt_shape_decode(decoder->arena, proto.shape, &instruction->shape, decoder->error));
  instruction->at = r->cell_count;
  instruction->size = xrt_hlo_size_of(&instruction->shape);
  instruction->cost = (double)instruction->size + (double)proto.operand_ids.count + 1;
  r->cell_count += instruction->size;
  if (r->cell_count > MAX_CELLS)
    return xrt_fail(decoder->error, XRT_UNSUPPORTED, "HLO too large to evaluate; %s", r->remedy);
  XRT_TRY(link_instruction(r, &proto, instruction));
  const xrt_shape *unknown = find_unknown_type(&instruction->shape);
  if (unknown) {
    r->is_complete = false;
    XRT_TRY(xrt_decode_missing(decoder, "HLO on %s%s; %s", unknown->is_dynamic ? "dynamic " : "",
                               xrt_type_name(unknown->type), r->remedy));
  }
  if (xrt_bytes_are(proto.opcode, "parameter")) return add_parameter(r, &proto, computation, instruction);
  return unknown ? XRT_OK : choose_operation(r, &proto, instruction);
}

static xrt_status read_computation(reader *r, xrt_bytes bytes) {
  xrt_decoder *decoder = r->decoder;
  xla_HloComputationProto proto = {0};
  XRT_TRY(XRT_PB_DECODE(decoder->arena, bytes, xla_HloComputationProto, &proto, decoder->error));
  xrt_computation *computation = XRT_NEW(decoder->arena, xrt_computation, 1);
  if (!computation) return xrt_fail_memory(decoder->error);
  computation->count = proto.instructions.count;
  computation->instructions = XRT_NEW(decoder->arena, xrt_instruction *, computation->count);
  computation->parameters = XRT_NEW(decoder->arena, const xrt_instruction *, computation->count);
  if (!computation->instructions || !computation->parameters) return xrt_fail_memory(decoder->error);
  r->instructions = (xrt_map){0};
  for (size_t i = 0; i < computation->count; i++) {
    XRT_TRY(read_instruction(r, proto.instructions.items[i], computation, i));
    const xrt_instruction *instruction = computation->instructions[i];
    computation->cost += instruction->cost;
    if (instruction->called) computation->depth = XRT_MAX(computation->depth, instruction->called->depth + 1);
  }
  computation->root = recall(&r->instructions, (uint32_t)proto.root_id);
  bool is_whole = computation->root != NULL;
  for (size_t i = 0; i < computation->parameter_count; i++) is_whole &= computation->parameters[i] != NULL;
  if (!is_whole) return xrt_malformed(decoder, "an HLO computation lacks its root or a parameter");
  return remember(r, &r->computations, proto.id, computation);
}

xrt_status xrt_hlo_decode(xrt_decoder *decoder, xrt_bytes module, const char *remedy,
                          xrt_hlo_module *out_module) {
  xla_HloModuleProto proto = {0};
  reader r = {decoder, remedy, .is_complete = true};
  XRT_TRY(XRT_PB_DECODE(decoder->arena, module, xla_HloModuleProto, &proto, decoder->error));
  for (size_t i = 0; i < proto.computations.count; i++)
    XRT_TRY(read_computation(&r, proto.computations.items[i]));
  const xrt_computation *entry = recall(&r.computations, proto.entry_computation_id);
  if (!entry) return xrt_malformed(decoder, "an HLO module has no entry computation");
  *out_module = (xrt_hlo_module){r.is_complete ? entry : NULL, r.cell_count};
  return XRT_OK;
}

void xrt_hlo_evaluate(const xrt_computation *computation, xrt_cell *cells) {
  for (size_t i = 0; i < computation->count; i++) {
    const xrt_instruction *instruction = computation->instructions[i];
    if (instruction->evaluate) instruction->evaluate(instruction, cells);
  }
}
