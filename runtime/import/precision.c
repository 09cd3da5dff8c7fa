/* The precision that the HLO module asks of library calls whose thunks do not record it. */
#include "runtime/import/hlo_module.h"

static xrt_status note_call(xrt_decoding *decoding, const xla_HloInstructionProto *call, void *state) {
  xrt_pb_numbers precisions = call->precision_config.operand_precision;
  for (size_t i = 0; i < precisions.count; i++) {
    if (precisions.values[i] > xla_PrecisionConfigPrecision_HIGH) return XRT_OK;
  }
  size_t unused = 0;
  bool is_noted =
      xrt_map_intern(&decoding->calls_allowing_tf32, decoding->decoder.arena, call->name, &unused);
  return is_noted ? XRT_OK : xrt_fail_memory(decoding->decoder.error);
}

xrt_status xrt_decode_allows_tf32(xrt_decoder *decoder, const xrt_thunk *thunk, bool *out_allows) {
  xrt_decoding *decoding = xrt_decoding_of(decoder);
  if (!decoding->has_read_precisions)
    XRT_TRY(xrt_visit_instructions(decoding, "custom-call", false, note_call, NULL));
  decoding->has_read_precisions = true;
  size_t unused;
  *out_allows = xrt_map_find(&decoding->calls_allowing_tf32, xrt_bytes_of(thunk->annotation), &unused);
  return XRT_OK;
}
