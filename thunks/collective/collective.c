#include "thunks/collective/collective.h"

#include <inttypes.h>

xrt_status xrt_operand_decode(xrt_decoder *decoder, const xla_CollectiveBufferProto *proto,
                              const xrt_collective_fields *fields, size_t index,
                              xrt_collective_operand *operand) {
  XRT_TRY(xrt_decode_slice(decoder, proto->source_buffer, XRT_READ, &operand->source));
  XRT_TRY(xrt_decode_slice(decoder, proto->destination_buffer, XRT_WRITE, &operand->destination));
  xrt_pb_numbers types = fields->config->operand_element_type;
  xrt_type type = operand->xla_type = index < types.count ? (xrt_type)types.values[index] : XRT_TYPE_INVALID;
  if (!xrt_type_size(type)) return xrt_malformed(decoder, "buffer %zu has no element type", index);
  if (!xrt_nccl_type(type, fields->reduction != 0, &operand->type)) {
    return xrt_fail(decoder->error, XRT_UNSUPPORTED,
                    "a collective that %s %s, which NCCL cannot; use a wider type",
                    fields->reduction ? "reduces" : "moves", xrt_type_name(type));
  }
  if ((uint64_t)proto->element_count > XRT_MAX_BYTES) {
    return xrt_malformed(decoder, "a buffer has %" PRId64 " elements", proto->element_count);
  }
  operand->count = xrt_nccl_count(type, (size_t)proto->element_count);
  operand->size = (uint64_t)proto->element_count * xrt_type_size(type);
  return XRT_OK;
}

static xrt_status decode_operands(xrt_decoder *decoder, const xrt_collective_fields *fields,
                                  xrt_collective *collective) {
  size_t count = fields->buffers.count;
  collective->operands = XRT_NEW(decoder->arena, xrt_collective_operand, count);
  if (!collective->operands) return xrt_fail_memory(decoder->error);
  collective->operand_count = fields->read_only_from ? XRT_MIN(fields->read_only_from, count) : count;
  for (size_t i = 0; i < count; i++) {
    xrt_collective_operand *operand = &collective->operands[i];
    xla_CollectiveBufferProto proto = {0};
    XRT_TRY(XRT_DECODE(decoder, fields->buffers.items[i], xla_CollectiveBufferProto, &proto));
    if (i >= collective->operand_count) proto.destination_buffer = (xrt_bytes){0};
    XRT_TRY(xrt_operand_decode(decoder, &proto, fields, i, operand));
    XRT_TRY(xrt_decode_require(decoder, operand->source, operand->size, "a source"));
  }
  return XRT_OK;
}

xrt_status xrt_collective_describe(xrt_decoder *decoder, const xrt_collective *collective) {
  uint64_t size = 0;
  for (size_t i = 0; i < collective->operand_count; i++) {
    const xrt_collective_operand *operand = &collective->operands[i];
    uint64_t agreed[] = {operand->xla_type, operand->count, collective->reduction};
    collective->table->fingerprint = xrt_fingerprint(collective->table->fingerprint, agreed, sizeof agreed);
    size += operand->size;
  }
  uint32_t ranks = collective->grouping->common_size;
  if (!ranks) return xrt_decode_detail(decoder, "%" PRIu64 " bytes, in groups of several sizes", size);
  return xrt_decode_detail(decoder, "%" PRIu64 " bytes, in groups of %u", size, ranks);
}

xrt_status xrt_collective_decode(xrt_decoder *decoder, xrt_thunk *thunk, const xrt_collective_fields *fields,
                                 xrt_collective **out_collective) {
  XRT_THUNK_DATA(decoder, thunk, xrt_collective, collective);
  *out_collective = collective;
  if (thunk->kind->traits & XRT_THUNK_CAPTURED)
    thunk->body_reason = "calls NCCL, which adds event nodes to a graph";
  XRT_TRY(xrt_group_table_add_thunk(decoder, thunk, &collective->table, &collective->number));
  XRT_TRY(xrt_group_table_add_grouping(decoder, collective->table, fields->config, &collective->grouping));
  collective->reduction = fields->reduction;
  collective->is_async = fields->is_async;
  if (fields->is_async) {
    XRT_TRY(xrt_decode_stream(decoder, XRT_IDS_COMMUNICATION, (uint64_t)thunk->stream_id,
                              &collective->stream_index));
    thunk->async_stream_index = collective->stream_index;
    XRT_TRY(xrt_decode_event(decoder, XRT_IDS_COMMUNICATION, fields->event_id, &collective->event));
  }
  XRT_TRY(decode_operands(decoder, fields, collective));
  return collective->operand_count ? xrt_collective_describe(decoder, collective) : XRT_OK;
}

xrt_status xrt_collective_require(xrt_decoder *decoder, const xrt_collective *collective, uint32_t multiple,
                                  uint32_t divisor) {
  if (!multiple || !divisor) return xrt_malformed(decoder, "its replica groups differ in size");
  for (size_t i = 0; i < collective->operand_count; i++) {
    const xrt_collective_operand *operand = &collective->operands[i];
    if (operand->size / xrt_type_size(operand->xla_type) % divisor) {
      return xrt_malformed(decoder, "a buffer's elements cannot be divided among %u ranks", divisor);
    }
    uint64_t size = 0;
    if (__builtin_mul_overflow(operand->size / divisor, multiple, &size)) size = UINT64_MAX;
    XRT_TRY(xrt_decode_require(decoder, operand->destination, size, "a destination"));
  }
  return XRT_OK;
}

xrt_status xrt_collective_load(xrt_loader *loader, const xrt_thunk *thunk, void **out_state) {
  (void)thunk;
  (void)out_state;
  const xrt_nccl *nccl = NULL;
  return xrt_nccl_load(loader->scope->device, &nccl, loader->error);
}

xrt_status xrt_collective_prepare(xrt_preparer *preparer, const xrt_thunk *thunk, const void *loaded,
                                  void **out_state) {
  (void)loaded;
  XRT_THUNK_STATE(preparer, out_state, xrt_collective_call, call);
  const xrt_collective *collective = call->collective = thunk->data;
  XRT_TRY(xrt_world_prepare(preparer, collective->table, &call->world));
  call->group_rank = xrt_grouping_rank(collective->grouping, call->world->rank);
  if (!collective->staging_size) return XRT_OK;
  CUdeviceptr staging = 0;
  XRT_TRY(xrt_scope_allocate(preparer->scope, XRT_MEMORY_PINNED_HOST, collective->staging_size, &staging,
                             preparer->error));
  call->staging = xrt_pointer(staging);
  return XRT_OK;
}

xrt_status xrt_collective_begin(xrt_run *run, const xrt_collective_call *call) {
  xrt_world *world = call->world;
  if (world->is_broken) return xrt_world_refuse(world, run->error);
  if (world->request == run->request) XRT_TRY(xrt_run_follow(run, run->stream_index, world->stream_index));
  world->request = run->request;
  world->stream_index = run->stream_index;
  return xrt_run_fill(run, (uintptr_t)world->progress, call->collective->number + 1, sizeof(uint32_t), 1);
}

static xrt_status issue_as_group(xrt_run *run, const xrt_collective_call *call, xrt_collective_step *issue) {
  xrt_world *world = call->world;
  XRT_TRY(xrt_nccl_check(world->nccl, world->nccl->ncclGroupStart(), "ncclGroupStart", run->error));
  xrt_status status = issue(run, call);
  ncclResult_t result = world->nccl->ncclGroupEnd();
  if (status == XRT_OK) status = xrt_nccl_check(world->nccl, result, "ncclGroupEnd", run->error);
  if (status == XRT_OK) status = xrt_world_wait_for_nccl(world, xrt_run_deadline(run), run->error);
  if (status != XRT_OK) xrt_world_break(world, run->error);
  return status;
}

static xrt_status follow(xrt_run *run, CUevent event, CUstream stream, CUstream other) {
  XRT_TRY(XRT_CUDA(run->cuda, run->error, cuEventRecord, event, other));
  return XRT_CUDA(run->cuda, run->error, cuStreamWaitEvent, stream, event, 0);
}

/* NCCL launches a non-blocking communicator's work from a thread of its own, where CU_STREAM_PER_THREAD names
 * another stream. */
xrt_status xrt_collective_group(xrt_run *run, const xrt_collective_call *call, xrt_collective_step *issue) {
  if (run->stream != CU_STREAM_PER_THREAD) return issue_as_group(run, call, issue);
  const xrt_world *world = call->world;
  XRT_TRY(follow(run, world->proxy_event, world->proxy_stream, CU_STREAM_PER_THREAD));
  run->stream = world->proxy_stream;
  xrt_status status = issue_as_group(run, call, issue);
  run->stream = CU_STREAM_PER_THREAD;
  return status == XRT_OK ? follow(run, world->proxy_event, CU_STREAM_PER_THREAD, world->proxy_stream)
                          : status;
}

static xrt_status take_steps(xrt_run *run, const xrt_collective_call *call) {
  const xrt_collective *collective = call->collective;
  XRT_TRY(xrt_collective_begin(run, call));
  if (collective->before) XRT_TRY(collective->before(run, call));
  if (collective->issue) XRT_TRY(xrt_collective_group(run, call, collective->issue));
  return collective->after ? collective->after(run, call) : XRT_OK;
}

xrt_status xrt_collective_enqueue(xrt_run *run, const xrt_thunk *thunk) {
  const xrt_collective *collective = thunk->data;
  const xrt_collective_call *call = xrt_prepared(run, thunk);
  if (!collective->is_async) return take_steps(run, call);
  XRT_TRY(xrt_run_follow(run, collective->stream_index, run->stream_index));
  uint32_t before = xrt_run_switch(run, collective->stream_index);
  xrt_status status = take_steps(run, call);
  if (status == XRT_OK) status = xrt_run_record_event(run, collective->event);
  xrt_run_switch(run, before);
  return status;
}
