/* The collectives that are one NCCL call for each array. */
#include <inttypes.h>

#include "thunks/collective/collective.h"

/* Declares `each` as every operand in turn. */
#define FOR_EACH_OPERAND(call, each)                                        \
  for (const xrt_collective_operand *(each) = (call)->collective->operands; \
       (each) < (call)->collective->operands + (call)->collective->operand_count; (each)++)

#define POINTERS(run, operand) \
  xrt_slice_pointer(run, (operand)->source), xrt_slice_pointer(run, (operand)->destination)

/* By XLA's number. */
static const ncclRedOp_t reductions[] = {[1] = ncclSum, ncclProd, ncclMin, ncclMax};

static xrt_status decode_reduction(xrt_decoder *decoder, xrt_thunk *thunk,
                                   const xrt_collective_fields *fields, xrt_collective_step *issue,
                                   xrt_collective **out_collective) {
  if (!fields->reduction || (size_t)fields->reduction >= XRT_COUNT(reductions))
    return xrt_malformed(decoder, "it names no reduction");
  XRT_TRY(xrt_collective_decode(decoder, thunk, fields, out_collective));
  xrt_collective *collective = *out_collective;
  collective->issue = issue;
  for (size_t i = 0; i < collective->operand_count && reductions[fields->reduction] != ncclSum; i++) {
    if (xrt_nccl_count(collective->operands[i].xla_type, 1) > 1) {
      return xrt_malformed(decoder, "complex numbers can only be summed");
    }
  }
  return XRT_OK;
}

static xrt_status gather(xrt_run *run, const xrt_collective_call *call) {
  FOR_EACH_OPERAND(call, each) {
    XRT_TRY(XRT_ISSUE(run, call, ncclAllGather, POINTERS(run, each), each->count, each->type));
  }
  return XRT_OK;
}

static xrt_status decode_all_gather(xrt_decoder *decoder, xrt_bytes bytes, xrt_thunk *thunk) {
  xla_AllGatherThunkProto proto = {0};
  xrt_collective *collective = NULL;
  XRT_TRY(XRT_DECODE(decoder, bytes, xla_AllGatherThunkProto, &proto));
  XRT_TRY(xrt_collective_decode(decoder, thunk, XRT_COLLECTIVE_FIELDS(proto), &collective));
  collective->issue = gather;
  return xrt_collective_require(decoder, collective, collective->grouping->common_size, 1);
}

XRT_COLLECTIVE_KIND(all_gather, decode_all_gather);

static xrt_status reduce_to_all(xrt_run *run, const xrt_collective_call *call) {
  FOR_EACH_OPERAND(call, each) {
    XRT_TRY(XRT_ISSUE(run, call, ncclAllReduce, POINTERS(run, each), each->count, each->type,
                      reductions[call->collective->reduction]));
  }
  return XRT_OK;
}

xrt_status xrt_all_reduce_decode(xrt_decoder *decoder, xrt_thunk *thunk,
                                 const xrt_collective_fields *fields) {
  extern const xrt_thunk_kind xrt_all_reduce_thunk;
  xrt_collective *collective = NULL;
  thunk->kind = &xrt_all_reduce_thunk;
  XRT_TRY(decode_reduction(decoder, thunk, fields, reduce_to_all, &collective));
  return xrt_collective_require(decoder, collective, 1, 1);
}

/* The kernel that it may carry through JAX 0.10 is another way to the same result. */
static xrt_status decode_all_reduce(xrt_decoder *decoder, xrt_bytes bytes, xrt_thunk *thunk) {
  xla_AllReduceThunkProto proto = {0};
  XRT_TRY(XRT_DECODE(decoder, bytes, xla_AllReduceThunkProto, &proto));
  return xrt_all_reduce_decode(decoder, thunk, XRT_COLLECTIVE_FIELDS(proto, proto.reduction_kind));
}

XRT_COLLECTIVE_KIND(all_reduce, decode_all_reduce);

static xrt_status reduce_and_scatter(xrt_run *run, const xrt_collective_call *call) {
  FOR_EACH_OPERAND(call, each) {
    XRT_TRY(XRT_ISSUE(run, call, ncclReduceScatter, POINTERS(run, each), each->count / call->group_rank.size,
                      each->type, reductions[call->collective->reduction]));
  }
  return XRT_OK;
}

static xrt_status decode_reduce_scatter(xrt_decoder *decoder, xrt_bytes bytes, xrt_thunk *thunk) {
  xla_ReduceScatterThunkProto proto = {0};
  xrt_collective *collective = NULL;
  XRT_TRY(XRT_DECODE(decoder, bytes, xla_ReduceScatterThunkProto, &proto));
  XRT_TRY(decode_reduction(decoder, thunk, XRT_COLLECTIVE_FIELDS(proto, proto.reduction_kind),
                           reduce_and_scatter, &collective));
  return xrt_collective_require(decoder, collective, 1, collective->grouping->common_size);
}

XRT_COLLECTIVE_KIND(reduce_scatter, decode_reduce_scatter);

/* ---- With a root: the group's first rank, or one for each array in a buffer that follows them. ---- */

static xrt_status read_roots(xrt_run *run, const xrt_collective_call *call) {
  const xrt_collective *collective = call->collective;
  xrt_slice roots = collective->operands[collective->operand_count].source;
  XRT_TRY(xrt_run_copy(run, XRT_DEVICE_TO_HOST, (uintptr_t)call->staging, xrt_address(run, roots),
                       collective->staging_size));
  XRT_TRY(xrt_run_synchronize(run));
  for (size_t i = 0; i < collective->operand_count; i++) {
    int32_t root = ((const int32_t *)call->staging)[i];
    if ((uint32_t)root < call->group_rank.size) continue;
    return xrt_fail(run->error, XRT_ABORTED, "its root is %" PRId32 ", in a group of %u", root,
                    call->group_rank.size);
  }
  return XRT_OK;
}

static int root_of(const xrt_collective_call *call, const xrt_collective_operand *operand) {
  return call->staging ? ((const int32_t *)call->staging)[operand - call->collective->operands] : 0;
}

static xrt_status count_arrays(xrt_decoder *decoder, bool has_dynamic_root, xrt_collective_fields *fields) {
  if (!has_dynamic_root) return XRT_OK;
  if (fields->buffers.count < 2) return xrt_malformed(decoder, "it has no array beside its roots");
  fields->read_only_from = fields->buffers.count - 1;
  return XRT_OK;
}

static xrt_status decode_roots(xrt_decoder *decoder, xrt_thunk *thunk, bool has_dynamic_root,
                               xrt_collective *collective) {
  XRT_TRY(xrt_collective_require(decoder, collective, 1, 1));
  if (!has_dynamic_root) return XRT_OK;
  thunk->host_reason = "reads its root rank on the host";
  collective->before = read_roots;
  collective->staging_size = collective->operand_count * sizeof(int32_t);
  return xrt_decode_require(decoder, collective->operands[collective->operand_count].source,
                            collective->staging_size, "the roots");
}

static xrt_status broadcast(xrt_run *run, const xrt_collective_call *call) {
  FOR_EACH_OPERAND(call, each) {
    XRT_TRY(XRT_ISSUE(run, call, ncclBroadcast, POINTERS(run, each), each->count, each->type,
                      root_of(call, each)));
  }
  return XRT_OK;
}

static xrt_status decode_broadcast(xrt_decoder *decoder, xrt_bytes bytes, xrt_thunk *thunk) {
  xla_CollectiveBroadcastThunkProto proto = {0};
  xrt_collective *collective = NULL;
  XRT_TRY(XRT_DECODE(decoder, bytes, xla_CollectiveBroadcastThunkProto, &proto));
  xrt_collective_fields *fields = XRT_COLLECTIVE_FIELDS(proto);
  XRT_TRY(count_arrays(decoder, proto.has_dynamic_root, fields));
  XRT_TRY(xrt_collective_decode(decoder, thunk, fields, &collective));
  collective->issue = broadcast;
  return decode_roots(decoder, thunk, proto.has_dynamic_root, collective);
}

XRT_COLLECTIVE_KIND(collective_broadcast, decode_broadcast);

/* As in XLA, the result is defined only on the root. */
static xrt_status reduce_to_root(xrt_run *run, const xrt_collective_call *call) {
  if (!call->world->nccl->ncclReduce)
    return xrt_fail(run->error, XRT_UNAVAILABLE, "this NCCL lacks ncclReduce");
  FOR_EACH_OPERAND(call, each) {
    XRT_TRY(XRT_ISSUE(run, call, ncclReduce, POINTERS(run, each), each->count, each->type,
                      reductions[call->collective->reduction], root_of(call, each)));
  }
  return XRT_OK;
}

static xrt_status decode_reduce(xrt_decoder *decoder, xrt_bytes bytes, xrt_thunk *thunk) {
  xla_CollectiveReduceThunkProto proto = {0};
  xrt_collective *collective = NULL;
  XRT_TRY(XRT_DECODE(decoder, bytes, xla_CollectiveReduceThunkProto, &proto));
  xrt_collective_fields fields = {&proto.collective_config, proto.buffers, .reduction = proto.reduction_kind};
  XRT_TRY(count_arrays(decoder, proto.has_dynamic_root, &fields));
  XRT_TRY(decode_reduction(decoder, thunk, &fields, reduce_to_root, &collective));
  return decode_roots(decoder, thunk, proto.has_dynamic_root, collective);
}

XRT_COLLECTIVE_KIND(collective_reduce, decode_reduce);
