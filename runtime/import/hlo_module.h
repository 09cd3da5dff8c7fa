/* What a program takes from its HLO module, which may be absent. */
#pragma once

#include "proto/hlo.pb.h"
#include "runtime/import/decoding.h"

typedef xrt_status xrt_instruction_visitor(xrt_decoding *decoding, const xla_HloInstructionProto *instruction,
                                           void *state);

/* Visits the instructions with this opcode: in the entry computation, or in all that are not fusions. */
xrt_status xrt_visit_instructions(xrt_decoding *decoding, const char *opcode, bool is_entry_only,
                                  xrt_instruction_visitor *visit, void *state);
