/* JAX 0.9 saves a send or a receive without its buffer. The HLO still tells which that is, if it is one of
 * the program's own inputs or outputs. */
#include "runtime/import/hlo_module.h"

/* Each search reads the whole entry computation. */
enum { MAX_SEARCHES = 1024 };

typedef struct {
  enum { BY_NAME, BY_ID, BY_OPERAND } by;
  xrt_bytes name;
  int64_t id;
  /* The instruction that was found. */
  bool is_found;
  int64_t own_id, operand, parameter_number;
  int64_t position; /* Of `id` among its operands. */
  size_t operand_count;
} search;

static xrt_status consider(xrt_decoding *decoding, const xla_HloInstructionProto *instruction, void *state) {
  (void)decoding;
  search *wanted = state;
  xrt_pb_numbers operands = instruction->operand_ids;
  size_t position = 0;
  while (position < operands.count && operands.values[position] != wanted->id) position++;
  bool matches = wanted->by == BY_NAME ? xrt_bytes_equal(instruction->name, wanted->name)
                 : wanted->by == BY_ID ? instruction->id == wanted->id
                                       : position < operands.count && instruction->tuple_index == 0;
  if (!matches || wanted->is_found) return XRT_OK;
  wanted->is_found = true;
  wanted->own_id = instruction->id;
  wanted->operand = operands.count ? operands.values[0] : -1;
  wanted->parameter_number = instruction->parameter_number;
  wanted->position = (int64_t)position;
  wanted->operand_count = operands.count;
  return XRT_OK;
}

static xrt_status find(xrt_decoding *decoding, const char *opcode, search wanted, search *out_result) {
  *out_result = wanted;
  if (decoding->hlo_searches++ >= MAX_SEARCHES) return XRT_OK;
  return xrt_visit_instructions(decoding, opcode, true, consider, out_result);
}

static xrt_status find_input(xrt_decoding *decoding, xrt_bytes name, int64_t *out_tensor) {
  search step;
  XRT_TRY(find(decoding, "send", (search){BY_NAME, name}, &step));
  if (step.is_found) XRT_TRY(find(decoding, "parameter", (search){BY_ID, .id = step.operand}, &step));
  size_t count = decoding->program->info.input_count;
  bool has_tuples = decoding->proto.program_shape.parameters.count != count;
  if (step.is_found && !has_tuples && (uint64_t)step.parameter_number < count)
    *out_tensor = step.parameter_number;
  return XRT_OK;
}

static xrt_status find_output(xrt_decoding *decoding, xrt_bytes name, int64_t *out_tensor) {
  const xrt_program_info *info = &decoding->program->info;
  search step;
  XRT_TRY(find(decoding, "recv", (search){BY_NAME, name}, &step));
  if (step.is_found) XRT_TRY(find(decoding, "recv-done", (search){BY_OPERAND, .id = step.own_id}, &step));
  if (step.is_found)
    XRT_TRY(find(decoding, "get-tuple-element", (search){BY_OPERAND, .id = step.own_id}, &step));
  if (step.is_found && step.own_id != decoding->program->source.entry->root_id) {
    XRT_TRY(find(decoding, "tuple", (search){BY_OPERAND, .id = step.own_id}, &step));
    step.is_found &= step.operand_count == info->output_count;
  }
  if (step.is_found && step.own_id == decoding->program->source.entry->root_id &&
      (size_t)step.position < info->output_count) {
    *out_tensor = (int64_t)info->input_count + step.position;
  }
  return XRT_OK;
}

xrt_status xrt_decode_lost_buffer(xrt_decoder *decoder, xrt_bytes name, bool is_sent, xrt_slice *out_slice) {
  xrt_decoding *decoding = xrt_decoding_of(decoder);
  int64_t position = -1;
  *out_slice = (xrt_slice){0};
  XRT_TRY(is_sent ? find_input(decoding, name, &position) : find_output(decoding, name, &position));
  if (position < 0) return XRT_OK;
  const xrt_tensor_info *tensor = &decoding->program->tensors[position];
  uint32_t allocation = decoding->program->tensor_allocations[position];
  for (size_t i = 0; i < decoding->transfer_count; i++) {
    if (decoding->transfers[i].is_after && decoding->transfers[i].to == allocation) return XRT_OK;
  }
  *out_slice = (xrt_slice){0, tensor->size, allocation, tensor->type};
  return XRT_OK;
}
