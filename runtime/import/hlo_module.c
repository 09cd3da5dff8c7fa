#include "runtime/import/hlo_module.h"

static xrt_status visit_module(xrt_decoding *decoding, xrt_arena *arena, const char *opcode,
                               bool is_entry_only, xrt_instruction_visitor *visit, void *state) {
  const xrt_source *source = &decoding->program->source;
  for (size_t i = source->computation_count; i-- > 0;) {
    const xrt_source_computation *computation = &source->computations[i];
    if (is_entry_only ? computation != source->entry : computation->is_fusion) continue;
    for (size_t j = 0; j < computation->instructions.count; j++) {
      xrt_bytes bytes = computation->instructions.items[j];
      if (!xrt_source_has_opcode(bytes, opcode)) continue;
      xla_HloInstructionProto instruction = {0};
      XRT_TRY(XRT_PB_DECODE(arena, bytes, xla_HloInstructionProto, &instruction, decoding->decoder.error));
      XRT_TRY(visit(decoding, &instruction, state));
    }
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
