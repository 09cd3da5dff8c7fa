/* Runs its children as one NCCL group. */
#include "proto/thunk.pb.h"
#include "thunks/collective/collective.h"

typedef enum { BEFORE, ISSUE, AFTER } phase;

static xrt_status run_phase(xrt_run *run, const xrt_collective_call *group, phase now) {
  const xrt_thunk *thunk = group->collective->details;
  const xrt_sequence *children = &thunk->children[0];
  for (size_t i = 0; i < children->count; i++) {
    xrt_thunk *child = children->thunks[i];
    /* XLA turns a collective among one rank into a copy. */
    if (child->kind->enqueue != xrt_collective_enqueue) {
      if (now == BEFORE) XRT_TRY(child->kind->enqueue(run, child));
      continue;
    }
    const xrt_collective *collective = child->data;
    xrt_collective_step *step = now == BEFORE  ? collective->before
                                : now == ISSUE ? collective->issue
                                               : collective->after;
    if (step) XRT_TRY(step(run, xrt_prepared(run, child)));
    if (now == AFTER && collective->is_async) XRT_TRY(xrt_run_record_event(run, collective->event));
  }
  return XRT_OK;
}

static xrt_status before(xrt_run *run, const xrt_collective_call *call) {
  return run_phase(run, call, BEFORE);
}

static xrt_status issue(xrt_run *run, const xrt_collective_call *call) {
  return run_phase(run, call, ISSUE);
}

static xrt_status after(xrt_run *run, const xrt_collective_call *call) {
  return run_phase(run, call, AFTER);
}

static xrt_status decode(xrt_decoder *decoder, xrt_bytes bytes, xrt_thunk *thunk) {
  xla_CollectiveGroupThunkProto proto = {0};
  XRT_TRY(XRT_DECODE(decoder, bytes, xla_CollectiveGroupThunkProto, &proto));
  xla_CollectiveConfigProto all_ranks = {.group_mode = XRT_FLATTENED};
  xrt_collective_fields fields = {&all_ranks, .is_async = proto.has_async_events_unique_id,
                                  .event_id = proto.async_events_unique_id};
  xrt_collective *collective = NULL;
  XRT_TRY(xrt_collective_decode(decoder, thunk, &fields, &collective));
  collective->before = before;
  collective->issue = issue;
  collective->after = after;
  collective->details = thunk;
  return xrt_decode_thunks(decoder, proto.thunks, NULL);
}

XRT_COLLECTIVE_KIND(collective_group, decode);
