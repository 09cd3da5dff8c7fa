/* Constants, whose data is in their own messages or, from JAX 0.10.2, only in the HLO module. */
#include "runtime/base/types.h"
#include "runtime/formats/literal.h"
#include "runtime/import/hlo_module.h"

#define SYMBOL_PREFIX "buffer_for_"

/* A literal has a byte for each element. The device has them packed. */
static xrt_status pack(xrt_decoder *decoder, const xrt_shape *shape, xrt_bytes *elements) {
  int64_t count = (int64_t)shape->element_count;
  xrt_tensor_info flat = {
      .type = shape->type,
      .element_bits = xrt_type_bits(shape->type),
      .rank = 1,
      .dimensions = &count,
      .minor_to_major = &(int64_t){0},
      .element_count = shape->element_count,
  };
  flat.size = (flat.element_count * flat.element_bits + 7) / 8;
  uint8_t *packed = xrt_arena_allocate(decoder->arena, flat.size, 1);
  if (!packed) return xrt_fail_memory(decoder->error);
  xrt_tensor_pack(&flat, elements->data, packed);
  *elements = (xrt_bytes){packed, flat.size};
  return XRT_OK;
}

static xrt_status take_literal(xrt_decoding *decoding, const xla_HloInstructionProto *instruction,
                               void *wanted) {
  xrt_decoder *decoder = &decoding->decoder;
  char *name = xrt_arena_string(decoder->arena, instruction->name);
  if (!name) return xrt_fail_memory(decoder->error);
  for (char *c = name; *c; c++) {
    if (strchr(".-;", *c)) *c = '_';
  }
  size_t position;
  if (!instruction->literal.data || !xrt_map_find(wanted, xrt_bytes_of(name), &position)) return XRT_OK;
  xrt_constant *constant = &decoding->program->constants[position];
  if (constant->content.size) return XRT_OK;
  xrt_shape shape;
  XRT_TRY(
      xrt_literal_decode(decoder->arena, instruction->literal, &shape, &constant->content, decoder->error));
  bool fits_unpacked = decoding->program->allocations[constant->allocation].size >= constant->content.size;
  if (xrt_type_bits(shape.type) >= 8 || (fits_unpacked && shape.element_count != 1)) return XRT_OK;
  return pack(decoder, &shape, &constant->content);
}

static xrt_status read_constant(xrt_decoding *decoding, xrt_bytes bytes, xrt_map *wanted) {
  xrt_decoder *decoder = &decoding->decoder;
  xrt_program *program = decoding->program;
  xla_ConstantInfoProto proto = {0};
  XRT_TRY(XRT_PB_DECODE(decoder->arena, bytes, xla_ConstantInfoProto, &proto, decoder->error));
  uint64_t index = (uint64_t)proto.allocation_index + 1;
  if (index && (index > decoding->xla_allocation_count ||
                program->allocations[index].kind != XRT_ALLOCATION_CONSTANT)) {
    return xrt_malformed(decoder, "constant %.*s has no proper allocation",
                         XRT_BYTES_ARGS(proto.symbol_name));
  }
  size_t position = program->constant_count++;
  const char *symbol = xrt_arena_string(decoder->arena, proto.symbol_name);
  if (!symbol) return xrt_fail_memory(decoder->error);
  program->constants[position] = (xrt_constant){symbol, proto.content.data, (uint32_t)index};
  if (proto.content.data.size || strncmp(symbol, SYMBOL_PREFIX, strlen(SYMBOL_PREFIX)) != 0) return XRT_OK;
  bool is_noted =
      xrt_map_intern(wanted, decoder->arena, xrt_bytes_of(symbol + strlen(SYMBOL_PREFIX)), &position);
  return is_noted ? XRT_OK : xrt_fail_memory(decoder->error);
}

static xrt_status check_constants(xrt_decoding *decoding) {
  xrt_program *program = decoding->program;
  bool *has_data = XRT_NEW(&program->arena, bool, program->allocation_count);
  if (!has_data) return xrt_fail_memory(decoding->decoder.error);
  for (size_t i = 0; i < program->constant_count; i++) {
    const xrt_constant *constant = &program->constants[i];
    uint64_t size =
        constant->allocation ? program->allocations[constant->allocation].size : constant->content.size;
    program->info.constant_bytes += size;
    if (constant->content.size > size || program->info.constant_bytes > XRT_MAX_BYTES) {
      return xrt_malformed(&decoding->decoder, "constant %s does not fit its allocation", constant->symbol);
    }
    has_data[constant->allocation] = true;
  }
  for (size_t i = 0; i < program->allocation_count; i++) {
    const xrt_allocation *allocation = &program->allocations[i];
    if (allocation->kind == XRT_ALLOCATION_CONSTANT && allocation->is_used && allocation->size &&
        !has_data[i]) {
      return xrt_malformed(&decoding->decoder, "allocation %zu is a constant with no data", i - 1);
    }
  }
  return XRT_OK;
}

xrt_status xrt_read_constants(xrt_decoding *decoding) {
  xrt_program *program = decoding->program;
  xrt_pb_list list = decoding->proto.constants;
  xrt_map wanted = {0};
  program->constants = XRT_NEW(&program->arena, xrt_constant, list.count);
  if (!program->constants) return xrt_fail_memory(decoding->decoder.error);
  for (size_t i = 0; i < list.count; i++) XRT_TRY(read_constant(decoding, list.items[i], &wanted));
  if (wanted.count) XRT_TRY(xrt_visit_instructions(decoding, "constant", false, take_literal, &wanted));
  return check_constants(decoding);
}
