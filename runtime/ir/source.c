#include "runtime/ir/source.h"

#include "runtime/formats/message.h"
#include "runtime/formats/wire.h"

/* Fields of HloModuleConfigProto, of HloModuleProto and of Payload. */
enum { DEBUG_OPTIONS_FIELD = 14 };
enum { SCHEDULE_FIELD = 7, PAYLOADS_FIELD = 22, PAYLOAD_VALUE_FIELD = 1, PAYLOAD_ID_FIELD = 2 };

static const struct {
  const char *opcode;
  unsigned features;
} known_opcodes[] = {
    {"custom-call", XRT_SOURCE_CUSTOM_CALL},
    {"dot", XRT_SOURCE_DOT},
    {"dynamic-slice", XRT_SOURCE_SLICE},
    {"dynamic-update-slice", XRT_SOURCE_SLICE},
    {"gather", XRT_SOURCE_SLICE},
    {"rng-get-and-update-state", XRT_SOURCE_RNG_STATE},
    {"scatter", XRT_SOURCE_SCATTER | XRT_SOURCE_SLICE},
    {"slice", XRT_SOURCE_SLICE},
    {"sort", XRT_SOURCE_SORT},
};

xrt_bytes xrt_source_field(xrt_bytes instruction, uint32_t number) {
  for (xrt_wire_field field; xrt_wire_take_field(&instruction, &field);) {
    if (field.number == number && field.type == PB_WT_STRING) return field.bytes;
  }
  return (xrt_bytes){0};
}

bool xrt_source_has_opcode(xrt_bytes instruction, const char *opcode) {
  return xrt_bytes_are(xrt_source_field(instruction, xla_HloInstructionProto_opcode_tag), opcode);
}

xrt_source_instruction *xrt_source_find_instruction(const xrt_source *source, xrt_bytes name) {
  return xrt_map_address(&source->by_name, name);
}

const xrt_source_computation *xrt_source_find_computation(const xrt_source *source, int64_t id) {
  return xrt_map_address(&source->by_id, XRT_KEY(id));
}

const xrt_source_computation *xrt_source_callee(const xrt_source *source, xrt_bytes instruction,
                                                size_t number) {
  xrt_bytes ids = xrt_source_field(instruction, xla_HloInstructionProto_called_computation_ids_tag);
  for (uint64_t id; xrt_wire_take_varint(&ids, &id); number--) {
    if (!number) return xrt_source_find_computation(source, (int64_t)id);
  }
  return NULL;
}

unsigned xrt_source_features(const xrt_source *source, xrt_bytes instruction) {
  xrt_bytes opcode = xrt_source_field(instruction, xla_HloInstructionProto_opcode_tag);
  if (xrt_bytes_are(opcode, "fusion")) {
    const xrt_source_computation *fused = xrt_source_callee(source, instruction, 0);
    return fused ? fused->features : 0;
  }
  for (size_t i = 0; i < XRT_COUNT(known_opcodes) && opcode.size; i++) {
    if (*opcode.data == (uint8_t)*known_opcodes[i].opcode && xrt_bytes_are(opcode, known_opcodes[i].opcode))
      return known_opcodes[i].features;
  }
  return 0;
}

xrt_bytes xrt_source_config(const xrt_source *source, xrt_bytes instruction) {
  xrt_bytes payload = xrt_source_field(instruction, XRT_SOURCE_PAYLOAD_FIELD);
  if (!payload.size) return xrt_source_field(instruction, XRT_SOURCE_CONFIG_FIELD);
  xrt_wire_field id;
  bool is_in_table =
      xrt_wire_find(payload, PAYLOAD_ID_FIELD, PB_WT_VARINT, &id) && id.value < source->payloads.count;
  return is_in_table ? source->payloads.items[id.value] : xrt_wire_find_bytes(payload, PAYLOAD_VALUE_FIELD);
}

static bool add_address(xrt_map *map, xrt_arena *arena, xrt_bytes key, const void *address) {
  size_t value = (uintptr_t)address;
  return xrt_map_intern(map, arena, key, &value);
}

static xrt_status read_computation(xrt_source *source, xrt_bytes bytes, xrt_arena *arena, xrt_error *error) {
  xla_HloComputationProto proto = {0};
  XRT_TRY(XRT_PB_DECODE(arena, bytes, xla_HloComputationProto, &proto, error));
  xrt_source_computation *computation = &source->computations[source->computation_count++];
  *computation =
      (xrt_source_computation){proto.instructions, proto.id, proto.root_id, proto.is_fusion_computation};
  size_t named_count = computation->is_fusion ? 0 : proto.instructions.count;
  xrt_source_instruction *named = XRT_NEW(arena, xrt_source_instruction, named_count);
  if (!named) return xrt_fail_memory(error);
  for (size_t i = 0; i < proto.instructions.count; i++) {
    xrt_bytes instruction = proto.instructions.items[i];
    computation->features |= xrt_source_features(source, instruction);
    if (computation->is_fusion) continue;
    named[i] = (xrt_source_instruction){instruction, computation, i};
    xrt_bytes name = xrt_source_field(instruction, xla_HloInstructionProto_name_tag);
    if (name.size && !add_address(&source->by_name, arena, name, &named[i])) return xrt_fail_memory(error);
  }
  /* It is listed last, so that no computation seems to call itself. */
  return add_address(&source->by_id, arena, XRT_KEY(computation->id), computation) ? XRT_OK
                                                                                   : xrt_fail_memory(error);
}

xrt_status xrt_source_read(xrt_bytes module_with_config, xrt_arena *arena, xrt_source *out_source,
                           xrt_error *error) {
  xla_HloModuleProtoWithConfig both = {0};
  xla_HloModuleProto module = {0};
  XRT_TRY(XRT_PB_DECODE(arena, module_with_config, xla_HloModuleProtoWithConfig, &both, error));
  XRT_TRY(XRT_PB_DECODE(arena, both.hlo_module, xla_HloModuleProto, &module, error));
  *out_source = (xrt_source){XRT_NEW(arena, xrt_source_computation, module.computations.count)};
  if (!out_source->computations) return xrt_fail_memory(error);
  xrt_bytes config = xrt_wire_find_bytes(module_with_config, xla_HloModuleProtoWithConfig_config_tag);
  out_source->flags = xrt_wire_find_bytes(config, DEBUG_OPTIONS_FIELD);
  for (xrt_wire_field field; xrt_wire_take_field(&both.hlo_module, &field);) {
    if (field.type != PB_WT_STRING) continue;
    if (field.number == SCHEDULE_FIELD) out_source->schedule = field.bytes;
    if (field.number != PAYLOADS_FIELD) continue;
    xrt_bytes *payload = XRT_APPEND(arena, out_source->payloads.items, out_source->payloads.count);
    if (!payload) return xrt_fail_memory(error);
    *payload = field.bytes;
  }
  for (size_t i = 0; i < module.computations.count; i++) {
    XRT_TRY(read_computation(out_source, module.computations.items[i], arena, error));
  }
  out_source->entry = xrt_source_find_computation(out_source, module.entry_computation_id);
  return XRT_OK;
}

static bool add_numbers(xrt_arena *arena, const xrt_wire_field *field, xrt_pb_numbers *numbers) {
  bool is_packed = field->type == PB_WT_STRING;
  xrt_bytes rest = field->bytes;
  for (uint64_t value = field->value; !is_packed || xrt_wire_take_varint(&rest, &value);) {
    int64_t *added = XRT_APPEND(arena, numbers->values, numbers->count);
    if (!added) return false;
    *added = (int64_t)value;
    if (!is_packed) break;
  }
  return true;
}

/* Many times cheaper than nanopb, which matters as every load reads the instruction of each kernel. */
bool xrt_source_read_node(xrt_bytes bytes, xrt_arena *arena, xrt_source_node *node) {
  node->bytes = bytes;
  for (xrt_wire_field field; xrt_wire_take_field(&bytes, &field);) {
    bool is_number = field.type == PB_WT_VARINT;
    if (!is_number && field.type != PB_WT_STRING) continue;
    switch (field.number) {
      case xla_HloInstructionProto_opcode_tag:
        if (!is_number) node->opcode = field.bytes;
        break;
      case xla_HloInstructionProto_shape_tag:
        if (!is_number) node->shape = field.bytes;
        break;
      case xla_HloInstructionProto_id_tag:
        if (is_number) node->id = (int64_t)field.value;
        break;
      case xla_HloInstructionProto_parameter_number_tag:
        if (is_number) node->parameter_number = (int64_t)field.value;
        break;
      case xla_HloInstructionProto_operand_ids_tag:
        if (!add_numbers(arena, &field, &node->operand_ids)) return false;
        break;
      case xla_HloInstructionProto_called_computation_ids_tag:
        if (!add_numbers(arena, &field, &node->called_computation_ids)) return false;
        break;
      default:
        break;
    }
  }
  return true;
}

xrt_status xrt_source_link(const xrt_source_computation *computation, xrt_arena *arena,
                           xrt_source_node **out_nodes, xrt_error *error) {
  xrt_source_node *nodes = XRT_NEW(arena, xrt_source_node, computation->instructions.count);
  xrt_map places = {0};
  *out_nodes = NULL;
  if (!nodes) return xrt_fail_memory(error);
  for (size_t i = 0; i < computation->instructions.count; i++) {
    xrt_source_node *node = &nodes[i];
    if (!xrt_source_read_node(computation->instructions.items[i], arena, node)) return xrt_fail_memory(error);
    xrt_pb_numbers ids = node->operand_ids;
    node->operands = XRT_NEW(arena, size_t, ids.count);
    if (!node->operands) return xrt_fail_memory(error);
    for (size_t j = 0; j < ids.count; j++) {
      if (!xrt_map_find(&places, XRT_KEY(ids.values[j]), &node->operands[j])) return XRT_OK;
    }
    size_t place = i;
    if (!xrt_map_intern(&places, arena, XRT_KEY(node->id), &place)) return xrt_fail_memory(error);
  }
  *out_nodes = nodes;
  return XRT_OK;
}
