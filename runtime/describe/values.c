#include "runtime/describe/values.h"

#include "proto/hlo.pb.h"
#include "runtime/formats/message.h"
#include "runtime/ir/program.h"

/* Whatever is used, value or computation, is listed before its users. */
typedef struct {
  xrt_arena *arena;
  xrt_error *error;
  xrt_values *values;
  xrt_value_block *computations;
  xrt_map computation_places, value_places; /* By id; the latter within one computation. */
} reader;

static xrt_status add_id(const reader *at, xrt_map *map, int64_t id, size_t place) {
  return xrt_map_intern_copy(map, at->arena, XRT_KEY(id), &place) ? XRT_OK : xrt_fail_memory(at->error);
}

static xrt_status link_value(const reader *at, const xla_HloInstructionProto *proto, xrt_hlo_value *siblings,
                             xrt_hlo_value *value) {
  value->operands = XRT_NEW(at->arena, const xrt_hlo_value *, proto->operand_ids.count);
  value->called = XRT_NEW(at->arena, const xrt_value_block *, proto->called_computation_ids.count);
  if (!value->operands || !value->called) return xrt_fail_memory(at->error);
  size_t place = 0;
  for (size_t i = 0; i < proto->operand_ids.count; i++) {
    if (!xrt_map_find(&at->value_places, XRT_KEY(proto->operand_ids.values[i]), &place)) {
      return xrt_fail(at->error, XRT_MALFORMED, "the HLO module lacks an operand of %.*s",
                      XRT_BYTES_ARGS(proto->name));
    }
    value->operands[value->operand_count++] = &siblings[place];
  }
  if (value->operand_count == 1 && xrt_bytes_are(proto->opcode, "get-tuple-element")) {
    const xrt_hlo_value **element =
        XRT_APPEND(at->arena, siblings[place].elements, siblings[place].element_count);
    if (!element) return xrt_fail_memory(at->error);
    *element = value;
  }
  for (size_t i = 0; i < proto->called_computation_ids.count; i++) {
    bool is_known =
        xrt_map_find(&at->computation_places, XRT_KEY(proto->called_computation_ids.values[i]), &place);
    value->called[value->called_count++] = is_known ? &at->computations[place] : NULL;
  }
  return XRT_OK;
}

static xrt_status read_value(reader *at, xrt_bytes bytes, int64_t root_id, xrt_value_block *computation) {
  xla_HloInstructionProto proto = {0};
  XRT_TRY(XRT_PB_DECODE(at->arena, bytes, xla_HloInstructionProto, &proto, at->error));
  xrt_hlo_value *value = &computation->values[computation->count];
  *value =
      (xrt_hlo_value){proto.name, xrt_bytes_are(proto.opcode, "tuple"), .tuple_index = proto.tuple_index};
  XRT_TRY(link_value(at, &proto, computation->values, value));
  if (proto.id == root_id) computation->root = value;
  if (xrt_bytes_are(proto.opcode, "parameter")) computation->parameter = value;
  size_t place = at->values->count;
  const xrt_hlo_value **added = XRT_APPEND(at->arena, at->values->all, at->values->count);
  if (!added || !xrt_map_intern(&at->values->places, at->arena, proto.name, &place))
    return xrt_fail_memory(at->error);
  *added = value;
  return add_id(at, &at->value_places, proto.id, computation->count++);
}

static xrt_status read_computation(reader *at, xrt_bytes bytes, size_t place) {
  xla_HloComputationProto proto = {0};
  XRT_TRY(XRT_PB_DECODE(at->arena, bytes, xla_HloComputationProto, &proto, at->error));
  if (proto.is_fusion_computation) return XRT_OK;
  xrt_value_block *computation = &at->computations[place];
  computation->values = XRT_NEW(at->arena, xrt_hlo_value, proto.instructions.count);
  if (!computation->values) return xrt_fail_memory(at->error);
  at->value_places = (xrt_map){0};
  for (size_t i = 0; i < proto.instructions.count; i++) {
    XRT_TRY(read_value(at, proto.instructions.items[i], proto.root_id, computation));
  }
  return add_id(at, &at->computation_places, proto.id, place);
}

xrt_status xrt_values_read(const xrt_program *program, xrt_arena *arena, xrt_values *out_values,
                           xrt_error *error) {
  xla_HloModuleProtoWithConfig both = {0};
  xla_HloModuleProto module = {0};
  XRT_TRY(XRT_PB_DECODE(arena, program->hlo_module_with_config, xla_HloModuleProtoWithConfig, &both, error));
  XRT_TRY(XRT_PB_DECODE(arena, both.hlo_module, xla_HloModuleProto, &module, error));
  reader at = {arena, error, out_values, XRT_NEW(arena, xrt_value_block, module.computations.count)};
  if (!at.computations) return xrt_fail_memory(error);
  for (size_t i = 0; i < module.computations.count; i++)
    XRT_TRY(read_computation(&at, module.computations.items[i], i));
  return XRT_OK;
}

const xrt_hlo_value *xrt_values_find(const xrt_values *values, const char *name) {
  size_t place;
  return xrt_map_find(&values->places, xrt_bytes_of(name), &place) ? values->all[place] : NULL;
}
