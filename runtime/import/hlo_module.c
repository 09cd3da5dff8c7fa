#include "runtime/import/hlo_module.h"

#include "runtime/formats/wire.h"

/* Much cheaper than decoding the instruction, as the opcode comes second. */
static bool has_opcode(xrt_bytes instruction, const char *opcode) {
  for (xrt_wire_field entry; xrt_wire_take_field(&instruction, &entry);) {
    if (entry.number == xla_HloInstructionProto_opcode_tag) return xrt_bytes_are(entry.bytes, opcode);
  }
  return false;
}

static xrt_status visit_module(xrt_decoding *decoding, xrt_arena *arena, const char *opcode,
                               bool is_entry_only, xrt_instruction_visitor *visit, void *state) {
  xrt_error *error = decoding->decoder.error;
  xla_HloModuleProtoWithConfig with_config = {0};
  xla_HloModuleProto module = {0};
  XRT_TRY(XRT_PB_DECODE(arena, decoding->program->hlo_module_with_config, xla_HloModuleProtoWithConfig,
                        &with_config, error));
  XRT_TRY(XRT_PB_DECODE(arena, with_config.hlo_module, xla_HloModuleProto, &module, error));
  /* The entry comes last. */
  for (size_t i = module.computations.count; i-- > 0;) {
    xla_HloComputationProto computation = {0};
    XRT_TRY(XRT_PB_DECODE(arena, module.computations.items[i], xla_HloComputationProto, &computation, error));
    if (is_entry_only ? computation.id != module.entry_computation_id : computation.is_fusion_computation)
      continue;
    if (is_entry_only) decoding->entry_root_id = computation.root_id;
    for (size_t j = 0; j < computation.instructions.count; j++) {
      xrt_bytes bytes = computation.instructions.items[j];
      if (!has_opcode(bytes, opcode)) continue;
      xla_HloInstructionProto instruction = {0};
      XRT_TRY(XRT_PB_DECODE(arena, bytes, xla_HloInstructionProto, &instruction, error));
      XRT_TRY(visit(decoding, &instruction, state));
    }
    if (is_entry_only) break;
  }
  return XRT_OK;
}

xrt_status xrt_visit_instructions(xrt_decoding *decoding, const char *opcode, bool is_entry_only,
                                  xrt_instruction_visitor *visit, void *state) {
  xrt_arena lists = {.limit = decoding->program->arena.limit};
  xrt_status status = visit_module(decoding, &lists, opcode, is_entry_only, visit, state);
  xrt_arena_free(&lists);
  return status;
}
