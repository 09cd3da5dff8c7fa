/* All of a group's calls on one stream become one operation, in which they advance together. As in NCCL, a
 * communicator runs one launch at a time, in the order of issue, whichever streams they are on. */
#include "emulator/libraries/nccl/launch.h"

#include <stdlib.h>

#include "emulator/libraries/nccl/transfer.h"

typedef struct {
  call one;
  ptrdiff_t after; /* the earlier call that uses the same rings, or -1 */
  bool leads;      /* the first call of its communicator, which holds it for all of them */
  turn *previous;  /* if it leads: the communicator's launch before this one */
} step;

typedef struct {
  turn *place;
  bool is_captured;
  size_t count;
  step steps[];
} launch;

typedef struct {
  transfer *state;
  bool is_done, holds_communicator;
} step_progress;

static bool take_communicator(const launch *work, const step *leader) {
  ncclComm_t comm = leader->one.comm;
  if (comm->is_aborted) return false;
  bool is_next = !leader->previous || leader->previous->completions > work->place->completions;
  return is_next && !atomic_exchange(&comm->is_busy, true);
}

static void end_execution(const launch *work, emu_execution *execution) {
  step_progress *progress = execution->state;
  for (size_t i = 0; progress && i < work->count; i++) {
    if (progress[i].holds_communicator) work->steps[i].one.comm->is_busy = false;
    free(progress[i].state);
  }
  free(progress);
  execution->state = NULL;
  work->place->completions++;
}

static CUresult take_communicators(const launch *work, step_progress *progress) {
  for (size_t i = 0; i < work->count; i++) {
    const step *leader = &work->steps[i];
    if (!leader->leads || progress[i].holds_communicator) continue;
    progress[i].holds_communicator = take_communicator(work, leader);
    REQUIRE(progress[i].holds_communicator || leader->one.comm->is_aborted, CUDA_ERROR_NOT_READY,
            "%s on rank %d waits for an earlier operation of its communicator",
            call_name(leader->one.signature.kind), leader->one.comm->rank);
  }
  return CUDA_SUCCESS;
}

static CUresult advance_steps(const launch *work, step_progress *progress) {
  CUresult result = CUDA_SUCCESS;
  for (size_t i = 0; i < work->count; i++) {
    const step *current = &work->steps[i];
    if (current->one.comm->is_aborted) progress[i].is_done = true;
    if (progress[i].is_done) continue;
    if (current->after < 0 || progress[current->after].is_done) {
      if (!progress[i].state) progress[i].state = transfer_create(&current->one);
      if (!progress[i].state) return out_of_host_memory();
      progress[i].is_done = transfer_advance(progress[i].state);
    }
    if (!progress[i].is_done) result = CUDA_ERROR_NOT_READY;
  }
  return result;
}

static CUresult attempt(const launch *work, emu_execution *execution) {
  if (!execution->state) execution->state = calloc(work->count, sizeof(step_progress));
  if (!execution->state) return out_of_host_memory();
  TRY(take_communicators(work, execution->state));
  return advance_steps(work, execution->state);
}

static CUresult run(const void *payload, emu_execution *execution) {
  const launch *work = *(launch *const *)payload;
  CUresult result = execution->cancelled ? CUDA_SUCCESS : attempt(work, execution);
  if (result != CUDA_ERROR_NOT_READY) end_execution(work, execution);
  return result;
}

static _Atomic int *operation_count(const launch *work, ncclComm_t comm) {
  return work->is_captured ? &comm->captured_count : &comm->queued_count;
}

static void release(const void *payload) {
  launch *work = *(launch *const *)payload;
  work->place->completions = UINT64_MAX;
  turn_release(work->place);
  for (size_t i = 0; i < work->count; i++) {
    step *leader = &work->steps[i];
    if (!leader->leads) continue;
    turn_release(leader->previous);
    --*operation_count(work, leader->one.comm);
    communicator_release(leader->one.comm);
  }
  free(work);
}

static bool share_rings(const call *a, const call *b) {
  if (call_lane(a) == LANE_COLLECTIVE) return call_lane(b) == LANE_COLLECTIVE;
  return a->signature.kind == b->signature.kind && a->peer == b->peer;
}

static void take_turn(launch *work, step *leader, uint64_t capture_id) {
  ncclComm_t comm = leader->one.comm;
  if (capture_id && capture_id != comm->capture_id) {
    turn_release(comm->last_capture);
    comm->last_capture = NULL;
    comm->capture_id = capture_id;
  }
  turn **last = capture_id ? &comm->last_capture : &comm->last_launch;
  leader->previous = *last;
  *last = work->place;
  work->place->references++;
  comm->references++;
  ++*operation_count(work, comm);
}

static void add_step(launch *work, const call *one, uint64_t capture_id) {
  step *added = &work->steps[work->count];
  *added = (step){*one, .after = -1, .leads = true};
  if (work->is_captured) {
    added->one.signature.capture = call_lane(one) == LANE_COLLECTIVE ? ++one->comm->collectives_captured : 1;
  }
  for (size_t i = 0; i < work->count; i++) {
    if (work->steps[i].one.comm != one->comm) continue;
    added->leads = false;
    if (share_rings(&work->steps[i].one, one)) added->after = (ptrdiff_t)i;
  }
  if (added->leads) take_turn(work, added, capture_id);
  work->count++;
}

static CUresult do_nothing(const void *payload, emu_execution *execution) {
  return CUDA_SUCCESS;
}

/* An operation carries one trace record, so all calls but the last get an empty operation for theirs. */
static CUresult trace_steps(const launch *work, CUstream stream) {
  for (size_t i = 0; call_trace(&work->steps[i].one) && i + 1 < work->count; i++)
    TRY(emu_submit(stream, &(emu_operation){call_name(work->steps[i].one.signature.kind), do_nothing}));
  return CUDA_SUCCESS;
}

static bool share_stream(const call *a, const call *b) {
  return a->stream == b->stream && a->comm->device == b->comm->device;
}

static CUresult submit_stream(const call_list *list, const call *first) {
  launch *work = malloc(sizeof *work + list->count * sizeof(step));
  turn *place = calloc(1, sizeof *place);
  emu_range *ranges = malloc(2 * list->count * sizeof *ranges);
  if (!work || !place || !ranges) {
    free(work);
    free(place);
    free(ranges);
    return out_of_host_memory();
  }
  uint64_t capture_id = emu_capture_id(first->stream);
  place->references = 1;
  *work = (launch){place, capture_id != 0};
  for (const call *one = first; one < list->calls + list->count; one++) {
    if (!share_stream(one, first)) continue;
    ranges[2 * work->count] = call_send_range(one);
    ranges[2 * work->count + 1] = call_receive_range(one);
    add_step(work, one, capture_id);
  }
  emu_operation operation = {.name = call_name(first->signature.kind),
                             .run = run,
                             .release = release,
                             .payload = &work,
                             .payload_bytes = sizeof work,
                             .ranges = ranges,
                             .range_count = 2 * work->count,
                             .flags = EMU_CAPTURES_EVENTS};
  CUresult result = trace_steps(work, first->stream);
  if (result == CUDA_SUCCESS) {
    result = emu_submit(first->stream, &operation);
  } else {
    release(&work);
  }
  free(ranges);
  return result;
}

static CUresult order_streams(CUstream earlier, CUstream later) {
  CUevent event;
  TRY(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
  CUresult result = cuEventRecord(event, earlier);
  if (result == CUDA_SUCCESS) result = cuStreamWaitEvent(later, event, 0);
  cuEventDestroy(event);
  return result;
}

/* `issued` are the calls as they were made, and `list` has them on the streams that they run on. */
static CUresult launch_stream(const call_list *list, const call *issued, size_t first) {
  const call *head = &list->calls[first];
  for (size_t i = first; i < list->count; i++) {
    if (!share_stream(&list->calls[i], head)) continue;
    int device = emu_stream_device(issued[i].stream);
    REQUIRE(device == head->comm->device, CUDA_ERROR_INVALID_VALUE,
            "the communicator is on device %d, but the stream on device %d", head->comm->device, device);
    REQUIRE(emu_capture_id(issued[i].stream) == emu_capture_id(head->stream), CUDA_ERROR_INVALID_VALUE,
            "the streams that a communicator uses in one group must all be in the same capture, or in none");
    if (issued[i].stream != head->stream) TRY(order_streams(issued[i].stream, head->stream));
  }
  TRY(submit_stream(list, head));
  for (size_t i = first; i < list->count; i++)
    if (share_stream(&list->calls[i], head) && issued[i].stream != head->stream)
      TRY(order_streams(head->stream, issued[i].stream));
  return CUDA_SUCCESS;
}

/* NCCL selects each communicator's device itself, so that one thread can drive them all. */
static CUresult launch_on_device(const call_list *list, const call *issued, size_t first) {
  int device = list->calls[first].comm->device;
  if (device == emu_current_device()) return launch_stream(list, issued, first);
  CUcontext context;
  TRY(cuDevicePrimaryCtxRetain(&context, device));
  CUresult result = cuCtxPushCurrent(context);
  if (result == CUDA_SUCCESS) {
    result = launch_stream(list, issued, first);
    cuCtxPopCurrent(&context);
  }
  cuDevicePrimaryCtxRelease(device);
  return result;
}

ncclResult_t launch_calls(const call_list *issued) {
  call_list list = {malloc((issued->count + 1) * sizeof(call)), issued->count};
  REQUIRE(list.calls, ncclSystemError, "the host has no memory left for a group");
  /* A communicator's calls all run on the first of its streams, joined to the others by events. */
  for (size_t i = 0; i < list.count; i++) {
    size_t first = 0;
    while (issued->calls[first].comm != issued->calls[i].comm) first++;
    list.calls[i] = issued->calls[i];
    list.calls[i].stream = issued->calls[first].stream;
  }
  CUresult result = CUDA_SUCCESS;
  for (size_t i = 0; result == CUDA_SUCCESS && i < list.count; i++) {
    size_t first = 0;
    while (!share_stream(&list.calls[first], &list.calls[i])) first++;
    if (first == i) result = launch_on_device(&list, issued->calls, i);
  }
  free(list.calls);
  if (result == CUDA_SUCCESS) return ncclSuccess;
  return result == CUDA_ERROR_INVALID_VALUE ? ncclInvalidArgument : ncclUnhandledCudaError;
}
