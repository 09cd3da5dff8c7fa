/* Every rank gives each of the others a piece: of equal size, or ragged. */
#include <inttypes.h>

#include "thunks/collective/collective.h"

static xrt_status swap_with(xrt_run *run, const xrt_collective_call *call, uint32_t peer, const char *source,
                            char *destination, size_t count, ncclDataType_t type) {
  XRT_TRY(XRT_ISSUE(run, call, ncclSend, source, count, type, (int)peer));
  return XRT_ISSUE(run, call, ncclRecv, destination, count, type, (int)peer);
}

static xrt_status swap_chunks_of(xrt_run *run, const xrt_collective_call *call,
                                 const xrt_collective_operand *operand) {
  const char *source = xrt_slice_pointer(run, operand->source);
  char *destination = xrt_slice_pointer(run, operand->destination);
  size_t count = operand->count / call->group_rank.size, step = operand->size / call->group_rank.size;
  if (call->world->nccl->ncclAlltoAll) {
    return XRT_ISSUE(run, call, ncclAlltoAll, source, destination, count, operand->type);
  }
  /* NCCL has that call from 2.28. */
  for (uint32_t peer = 0; peer < call->group_rank.size; peer++) {
    XRT_TRY(
        swap_with(run, call, peer, source + peer * step, destination + peer * step, count, operand->type));
  }
  return XRT_OK;
}

static xrt_status swap_chunks(xrt_run *run, const xrt_collective_call *call) {
  for (size_t i = 0; i < call->collective->operand_count; i++) {
    XRT_TRY(swap_chunks_of(run, call, &call->collective->operands[i]));
  }
  return XRT_OK;
}

static xrt_status swap_arrays(xrt_run *run, const xrt_collective_call *call) {
  for (uint32_t peer = 0; peer < call->group_rank.size; peer++) {
    const xrt_collective_operand *operand = &call->collective->operands[peer];
    XRT_TRY(swap_with(run, call, peer, xrt_slice_pointer(run, operand->source),
                      xrt_slice_pointer(run, operand->destination), operand->count, operand->type));
  }
  return XRT_OK;
}

static xrt_status decode(xrt_decoder *decoder, xrt_bytes bytes, xrt_thunk *thunk) {
  xla_AllToAllThunkProto proto = {0};
  xrt_collective *collective = NULL;
  XRT_TRY(XRT_DECODE(decoder, bytes, xla_AllToAllThunkProto, &proto));
  XRT_TRY(xrt_collective_decode(decoder, thunk, XRT_COLLECTIVE_FIELDS(proto), &collective));
  uint32_t ranks = collective->grouping->common_size;
  collective->issue = proto.has_split_dimension ? swap_chunks : swap_arrays;
  if (proto.has_split_dimension) return xrt_collective_require(decoder, collective, ranks, ranks);
  bool fits = ranks && collective->operand_count == ranks;
  for (size_t i = 1; i < collective->operand_count && fits; i++) {
    fits = collective->operands[i].size == collective->operands[0].size;
  }
  if (!fits) return xrt_malformed(decoder, "it needs one array for each rank of a group, all of one size");
  return xrt_collective_require(decoder, collective, 1, 1);
}

XRT_COLLECTIVE_KIND(all_to_all, decode);

/* ---- Ragged: runs of rows, which four tables on the device describe. ---- */

enum { INPUT, OUTPUT, INPUT_OFFSETS, SEND_SIZES, OUTPUT_OFFSETS, RECEIVE_SIZES, BUFFER_COUNT };

typedef struct {
  size_t run_count;
  uint64_t row_size, input_rows, output_rows;
  size_t row_count; /* Of NCCL's elements in a row. */
  /* The output offsets that a rank holds are into its peers' outputs, so they are swapped first. */
  xrt_collective_operand offsets;
} ragged;

static int64_t *table(const xrt_collective_call *call, size_t which) {
  const ragged *layout = call->collective->details;
  return (int64_t *)call->staging + (which - INPUT_OFFSETS) * layout->run_count;
}

static xrt_status swap_offsets(xrt_run *run, const xrt_collective_call *call) {
  const ragged *layout = call->collective->details;
  return swap_chunks_of(run, call, &layout->offsets);
}

static xrt_status check_runs(xrt_run *run, const xrt_collective_call *call, size_t offsets, uint64_t rows) {
  const ragged *layout = call->collective->details;
  for (size_t i = 0; i < layout->run_count; i++) {
    int64_t *offset = &table(call, offsets)[i], size = table(call, offsets + 1)[i];
    if (!size) *offset = 0;
    if ((uint64_t)size <= rows && (uint64_t)*offset <= rows - (uint64_t)size) continue;
    return xrt_fail(run->error, XRT_ABORTED,
                    "%" PRId64 " rows at offset %" PRId64 " do not lie within the %" PRIu64 " of its %s",
                    size, *offset, rows, offsets == INPUT_OFFSETS ? "input" : "output");
  }
  return XRT_OK;
}

static xrt_status read_tables(xrt_run *run, const xrt_collective_call *call) {
  const ragged *layout = call->collective->details;
  XRT_TRY(xrt_collective_group(run, call, swap_offsets));
  for (size_t i = INPUT_OFFSETS; i < BUFFER_COUNT; i++) {
    xrt_slice slice =
        i == OUTPUT_OFFSETS ? layout->offsets.destination : call->collective->operands[i].source;
    XRT_TRY(xrt_run_copy(run, XRT_DEVICE_TO_HOST, (uintptr_t)table(call, i), xrt_address(run, slice),
                         layout->offsets.size));
  }
  XRT_TRY(xrt_run_synchronize(run));
  XRT_TRY(check_runs(run, call, INPUT_OFFSETS, layout->input_rows));
  return check_runs(run, call, OUTPUT_OFFSETS, layout->output_rows);
}

static xrt_status swap_rows(xrt_run *run, const xrt_collective_call *call) {
  const ragged *layout = call->collective->details;
  const xrt_collective_operand *operands = call->collective->operands;
  const char *input = xrt_slice_pointer(run, operands[INPUT].source);
  char *output = xrt_slice_pointer(run, operands[OUTPUT].destination);
  ncclDataType_t type = operands[INPUT].type;
  for (size_t i = 0; i < layout->run_count; i++) {
    int peer = (int)(i / (layout->run_count / call->group_rank.size));
    XRT_TRY(XRT_ISSUE(run, call, ncclSend, input + (size_t)table(call, INPUT_OFFSETS)[i] * layout->row_size,
                      (size_t)table(call, SEND_SIZES)[i] * layout->row_count, type, peer));
    XRT_TRY(XRT_ISSUE(run, call, ncclRecv, output + (size_t)table(call, OUTPUT_OFFSETS)[i] * layout->row_size,
                      (size_t)table(call, RECEIVE_SIZES)[i] * layout->row_count, type, peer));
  }
  return XRT_OK;
}

static xrt_status decode_tables(xrt_decoder *decoder, int64_t run_count, xrt_collective *collective) {
  ragged *layout = collective->details;
  uint32_t ranks = collective->grouping->common_size;
  if (!ranks || run_count <= 0 || run_count % ranks) {
    return xrt_malformed(decoder, "its %" PRId64 " updates cannot be divided among a group", run_count);
  }
  for (size_t i = INPUT_OFFSETS; i < BUFFER_COUNT; i++) {
    const xrt_collective_operand *operand = &collective->operands[i];
    if (operand->xla_type == XRT_TYPE_S64 && operand->count == (size_t)run_count) continue;
    return xrt_malformed(decoder, "its offsets and sizes are not s64[%" PRId64 "]", run_count);
  }
  layout->run_count = (size_t)run_count;
  layout->offsets = collective->operands[OUTPUT_OFFSETS];
  collective->staging_size = (BUFFER_COUNT - INPUT_OFFSETS) * layout->offsets.size;
  return xrt_decode_reserve(decoder, layout->offsets.size, &layout->offsets.destination);
}

static xrt_status decode_ragged(xrt_decoder *decoder, xrt_bytes bytes, xrt_thunk *thunk) {
  xla_RaggedAllToAllThunkProto proto = {0};
  xrt_collective *collective = NULL;
  XRT_TRY(XRT_DECODE(decoder, bytes, xla_RaggedAllToAllThunkProto, &proto));
  if (proto.buffers.count != BUFFER_COUNT) return xrt_malformed(decoder, "it needs %d buffers", BUFFER_COUNT);
  XRT_TRY(xrt_collective_decode(decoder, thunk, XRT_COLLECTIVE_FIELDS(proto, .read_only_from = INPUT_OFFSETS),
                                &collective));
  thunk->host_reason = "reads its offsets and sizes on the host";
  collective->before = read_tables;
  collective->issue = swap_rows;
  ragged *layout = collective->details = XRT_NEW(decoder->arena, ragged, 1);
  if (!layout) return xrt_fail_memory(decoder->error);
  const xrt_collective_operand *input = &collective->operands[INPUT], *output = &collective->operands[OUTPUT];
  if ((uint64_t)proto.num_row_elements > XRT_MAX_BYTES || input->xla_type != output->xla_type) {
    return xrt_malformed(decoder, "its rows are too long, or its input and output differ in type");
  }
  layout->row_size = (uint64_t)proto.num_row_elements * xrt_type_size(input->xla_type);
  layout->row_count = xrt_nccl_count(input->xla_type, (size_t)proto.num_row_elements);
  layout->input_rows = layout->row_size ? input->size / layout->row_size : INT64_MAX;
  layout->output_rows = layout->row_size ? output->size / layout->row_size : INT64_MAX;
  XRT_TRY(xrt_collective_require(decoder, collective, 1, 1));
  return decode_tables(decoder, proto.num_total_updates, collective);
}

XRT_COLLECTIVE_KIND(ragged_all_to_all, decode_ragged);
