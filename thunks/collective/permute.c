#include "thunks/collective/permute.h"

#include <inttypes.h>

#include "runtime/thunk/added.h"

static xrt_link own_link(const xrt_collective_call *call) {
  const xrt_permutation *permutation = call->collective->details;
  const xrt_grouping *grouping = call->collective->grouping;
  return permutation->links[xrt_grouping_id(grouping, call->world->rank)];
}

static int position_of(const xrt_collective_call *call, int32_t id) {
  const xrt_group_rank *group_ranks = call->collective->grouping->group_ranks;
  return group_ranks ? (int)group_ranks[id].position : id;
}

static xrt_status issue(xrt_run *run, const xrt_collective_call *call) {
  const xrt_permutation *permutation = call->collective->details;
  xrt_link link = own_link(call);
  for (size_t i = 0; i < call->collective->operand_count; i++) {
    const xrt_collective_operand *operand = &call->collective->operands[i];
    if (permutation->receives && link.source >= 0) {
      XRT_TRY(XRT_ISSUE(run, call, ncclRecv, xrt_slice_pointer(run, operand->destination), operand->count,
                        operand->type, position_of(call, link.source)));
    }
    if (permutation->sends && link.target >= 0) {
      XRT_TRY(XRT_ISSUE(run, call, ncclSend, xrt_slice_pointer(run, operand->source), operand->count,
                        operand->type, position_of(call, link.target)));
    }
  }
  return XRT_OK;
}

xrt_status xrt_permutation_finish(xrt_run *run, const xrt_collective_call *call) {
  const xrt_permutation *permutation = call->collective->details;
  if (!permutation->receives || own_link(call).source >= 0) return XRT_OK;
  for (size_t i = 0; i < call->collective->operand_count; i++) {
    XRT_TRY(xrt_run_zero(run, call->collective->operands[i].destination));
  }
  return XRT_OK;
}

static xrt_status add_pair(xrt_decoder *decoder, xrt_bytes bytes, const xrt_grouping *grouping,
                           xrt_link *links) {
  xla_SourceTarget pair = {0};
  XRT_TRY(XRT_DECODE(decoder, bytes, xla_SourceTarget, &pair));
  const char *fault = NULL;
  if ((uint64_t)pair.source >= grouping->id_count || (uint64_t)pair.target >= grouping->id_count) {
    fault = "names a device that the program lacks";
  } else if (grouping->group_ranks &&
             grouping->group_ranks[pair.source].color != grouping->group_ranks[pair.target].color) {
    fault = "joins two replica groups";
  } else if (links[pair.source].target >= 0 || links[pair.target].source >= 0) {
    fault = "repeats a source or a target";
  }
  if (fault)
    return xrt_malformed(decoder, "its pair %" PRId64 " -> %" PRId64 " %s", pair.source, pair.target, fault);
  links[pair.source].target = (int32_t)pair.target;
  links[pair.target].source = (int32_t)pair.source;
  return XRT_OK;
}

xrt_status xrt_permutation_decode(xrt_decoder *decoder, xrt_pb_list pairs, xrt_collective *collective) {
  const xrt_grouping *grouping = collective->grouping;
  if (grouping->mode == XRT_CROSS_BOTH)
    return xrt_malformed(decoder, "pairs have no meaning in its group mode");
  xrt_permutation *permutation = XRT_NEW(decoder->arena, xrt_permutation, 1);
  xrt_link *links = XRT_NEW(decoder->arena, xrt_link, grouping->id_count);
  if (!permutation || !links) return xrt_fail_memory(decoder->error);
  size_t size = grouping->id_count * sizeof *links;
  memset(links, 0xff, size);
  for (size_t i = 0; i < pairs.count; i++) XRT_TRY(add_pair(decoder, pairs.items[i], grouping, links));
  *permutation = (xrt_permutation){links, .sends = true, .receives = true};
  collective->details = permutation;
  collective->issue = issue;
  collective->after = xrt_permutation_finish;
  collective->table->fingerprint = xrt_fingerprint(collective->table->fingerprint, links, size);
  return XRT_OK;
}

static xrt_status decode(xrt_decoder *decoder, xrt_bytes bytes, xrt_thunk *thunk) {
  xla_CollectivePermuteThunkProto proto = {0};
  xrt_collective *collective = NULL;
  XRT_TRY(XRT_DECODE(decoder, bytes, xla_CollectivePermuteThunkProto, &proto));
  XRT_TRY(xrt_collective_decode(decoder, thunk, XRT_COLLECTIVE_FIELDS(proto), &collective));
  XRT_TRY(xrt_permutation_decode(decoder, proto.source_target_pairs, collective));
  return xrt_collective_require(decoder, collective, 1, 1);
}

XRT_COLLECTIVE_KIND(collective_permute, decode);
