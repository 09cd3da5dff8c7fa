/* The operations of emulated libraries, as work. */
#include "emulator/driver/capture.h"
#include "emulator/driver/trace.h"

typedef struct {
  work work;
  CUresult (*run)(const void *payload, emu_execution *execution);
  void (*release)(const void *payload);
  char *record;
  max_align_t payload[]; /* and then the ranges */
} library_work;

static CUresult run_library(const work *self, task *running) {
  const library_work *call = (const library_work *)self;
  return call->run ? call->run(call->payload, &running->execution) : CUDA_SUCCESS;
}

static bool describe_library(const work *self) {
  const library_work *call = (const library_work *)self;
  if (call->record) trace_resume(call->record);
  return call->record != NULL;
}

static void destroy_library(work *self) {
  library_work *call = (library_work *)self;
  if (call->release) call->release(call->payload);
  free(call->record);
}

static const work_type library_type = {CU_GRAPH_NODE_TYPE_KERNEL, run_library, describe_library,
                                       destroy_library};

static work *create_library_work(const emu_operation *operation) {
  const size_t units = (operation->payload_bytes + sizeof(max_align_t) - 1) / sizeof(max_align_t);
  const size_t range_bytes = operation->range_count * sizeof(emu_range);
  library_work *call = work_create(&library_type, sizeof *call + units * sizeof(max_align_t) + range_bytes,
                                   this_thread.context, operation->name);
  if (!call) return NULL;
  call->run = operation->run;
  call->release = operation->release;
  if (units) memcpy(call->payload, operation->payload, operation->payload_bytes);
  if (range_bytes) call->work.ranges = memcpy(call->payload + units, operation->ranges, range_bytes);
  call->work.range_count = operation->range_count;
  call->work.synchronizes = operation->flags & EMU_CAPTURES_EVENTS;
  return &call->work;
}

static CUresult capture_operation(CUstream stream, work *item, unsigned flags) {
  TRY(work_check_ranges(item));
  if (flags & EMU_CAPTURES_EVENTS) TRY(capture_add(stream, CU_GRAPH_NODE_TYPE_WAIT_EVENT, NULL, NULL, false));
  if (flags & EMU_CAPTURES_ALLOCATION)
    TRY(capture_add(stream, CU_GRAPH_NODE_TYPE_MEM_ALLOC, NULL, NULL, false));
  work *prologue = create_library_work(&(emu_operation){item->name});
  if (!prologue) return fail_host_memory();
  TRY(stream_submit(stream, prologue, false));
  TRY(capture_add(stream, CU_GRAPH_NODE_TYPE_KERNEL, item, NULL, false));
  if (flags & EMU_CAPTURES_ALLOCATION)
    TRY(capture_add(stream, CU_GRAPH_NODE_TYPE_MEM_FREE, NULL, NULL, false));
  if (flags & EMU_CAPTURES_EVENTS)
    TRY(capture_add(stream, CU_GRAPH_NODE_TYPE_EVENT_RECORD, NULL, NULL, false));
  return CUDA_SUCCESS;
}

static CUresult submit_operation(CUstream handle, work *item, const emu_operation *operation) {
  TRY(begin_call(operation->name));
  CUstream stream;
  TRY(stream_resolve_for_work(handle, &stream));
  if (stream->capture) return capture_operation(stream, item, operation->flags);
  return stream_submit(stream, work_retain(item), false);
}

CUresult emu_submit(CUstream stream, const emu_operation *operation) {
  if (shortcut_is_open()) {
    if (operation->release) operation->release(operation->payload);
    return CUDA_SUCCESS;
  }
  char *record = trace_take();
  LOCK();
  work *item = create_library_work(operation);
  if (!item) {
    free(record);
    if (operation->release) operation->release(operation->payload);
    return fail_host_memory();
  }
  ((library_work *)item)->record = record;
  const CUresult status = submit_operation(stream, item, operation);
  work_release(item);
  return status;
}

CUresult emu_touch(emu_execution *execution, emu_range range) {
  LOCK();
  return task_touch((task *)(void *)((char *)execution - offsetof(task, execution)), &range);
}
