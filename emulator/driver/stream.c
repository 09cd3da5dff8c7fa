#include "emulator/driver/stream.h"

#include "emulator/driver/capture.h"
#include "emulator/driver/races.h"
#include "emulator/driver/scheduler.h"
#include "emulator/driver/trace.h"

static CUresult add_stream(CUcontext context, int ordinal, unsigned flags, CUstream *out_stream) {
  static uint64_t last_id;
  CUstream stream = *out_stream = malloc(sizeof *stream);
  if (!stream) return fail_host_memory();
  *stream = (struct CUstream_st){{HANDLE_STREAM, context}, context->streams, ordinal, ++last_id, flags};
  context->streams = stream;
  return CUDA_SUCCESS;
}

static CUresult find_default_stream(CUstream handle, CUstream *out_stream) {
  CUcontext context;
  TRY(context_current(&context));
  if (handle != CU_STREAM_PER_THREAD) {
    if (!context->legacy_stream) TRY(add_stream(context, 0, CU_STREAM_DEFAULT, &context->legacy_stream));
    *out_stream = context->legacy_stream;
    return CUDA_SUCCESS;
  }
  for (*out_stream = context->streams; *out_stream; *out_stream = (*out_stream)->next) {
    if ((*out_stream)->per_thread && pthread_equal((*out_stream)->thread, pthread_self()))
      return CUDA_SUCCESS;
  }
  TRY(add_stream(context, ++context->streams_made, CU_STREAM_DEFAULT, out_stream));
  (*out_stream)->per_thread = true;
  (*out_stream)->thread = pthread_self();
  return CUDA_SUCCESS;
}

CUresult stream_resolve(CUstream handle, CUstream *out_stream) {
  if ((uintptr_t)handle <= (uintptr_t)CU_STREAM_PER_THREAD) return find_default_stream(handle, out_stream);
  TRY(handle_check(handle, HANDLE_STREAM));
  *out_stream = handle;
  return context_health(handle->handle.context);
}

CUresult stream_resolve_for_work(CUstream handle, CUstream *out_stream) {
  TRY(context_check(this_thread.context));
  TRY(stream_resolve(handle, out_stream));
  CUcontext context = (*out_stream)->handle.context;
  if (context != this_thread.context) {
    return emu_fail(CUDA_ERROR_INVALID_HANDLE,
                    "the stream is on device %d and the current context on device %d", context->device,
                    this_thread.context->device);
  }
  return capture_check_legacy_use(*out_stream);
}

void stream_append(CUstream stream, task *added, bool programmatic) {
  CUcontext context = stream->handle.context;
  scheduler_note_submission();
  races_follow_host(added);
  task_depend(added, stream->last, programmatic && stream->last_is_kernel);
  if (stream_is_legacy(stream)) {
    for (CUstream other = context->streams; other; other = other->next) {
      if (other != stream && stream_is_blocking(other)) task_depend(added, other->last, false);
    }
  } else if (stream_is_blocking(stream) && context->legacy_stream) {
    task_depend(added, context->legacy_stream->last, false);
  }
  stream->last_is_kernel = added->work && added->work->type->node_type == CU_GRAPH_NODE_TYPE_KERNEL;
  task_assign(&stream->last, added);
  task_submit(added);
  task_release(added);
}

static CUresult submit(CUstream stream, work *item, bool programmatic) {
  TRY(work_check_ranges(item));
  if (stream->capture) return capture_add(stream, item->type->node_type, item, NULL, programmatic);
  if (settings.tracing && item->type->describe(item))
    emu_trace_end(stream->handle.context->device, stream->ordinal);
  if (!emu_is_computing()) return work_run_now(item);
  task *added;
  TRY(task_create(stream->handle.context, stream->ordinal, item, &added));
  stream_append(stream, added, programmatic);
  return CUDA_SUCCESS;
}

CUresult stream_submit(CUstream stream, work *item, bool programmatic) {
  const CUresult status = submit(stream, item, programmatic);
  work_release(item);
  return status;
}

CUresult stream_wait(CUstream stream) {
  CUcontext context = stream->handle.context;
  scheduler_wait(stream->last);
  return context_health(context);
}

CUresult stream_join_all(CUcontext context, task **out_join) {
  TRY(task_create(context, 0, NULL, out_join));
  task_depend(*out_join, context->abandoned, false);
  for (CUstream stream = context->streams; stream; stream = stream->next)
    task_depend(*out_join, stream->last, false);
  task_submit(*out_join);
  return CUDA_SUCCESS;
}

void stream_wait_for_all(CUcontext context) {
  task *join;
  if (stream_join_all(context, &join) != CUDA_SUCCESS) {
    context_fault(context, CUDA_ERROR_OUT_OF_MEMORY);
    return;
  }
  scheduler_wait(join);
  task_release(join);
}

/* Takes a stream out of its context. Its work goes on. */
static void detach(CUstream stream) {
  CUcontext context = stream->handle.context;
  capture_abandon(stream);
  task *join;
  if (stream->last && task_create(context, stream->ordinal, NULL, &join) == CUDA_SUCCESS) {
    task_depend(join, context->abandoned, false);
    task_depend(join, stream->last, false);
    task_assign(&context->abandoned, join);
    task_submit(join);
    task_release(join);
  }
  task_assign(&stream->last, NULL);
  for (CUstream *link = &context->streams; *link; link = &(*link)->next) {
    if (*link != stream) continue;
    *link = stream->next;
    break;
  }
}

void stream_discard_all(CUcontext context) {
  for (CUstream stream = context->streams, next; stream; stream = next) {
    next = stream->next;
    detach(stream);
    if (stream_is_legacy(stream) || stream->per_thread) free(stream);
  }
  context->legacy_stream = NULL;
  task_assign(&context->abandoned, NULL);
}

static CUresult create(CUstream *out_stream, unsigned flags, int priority) {
  CUcontext context;
  TRY(context_current(&context));
  REQUIRE(out_stream && flags <= CU_STREAM_NON_BLOCKING);
  CUstream stream;
  TRY(add_stream(context, ++context->streams_made, flags, &stream));
  stream->priority = priority > 0                          ? 0
                     : priority < GREATEST_STREAM_PRIORITY ? GREATEST_STREAM_PRIORITY
                                                           : priority;
  const CUresult status = handle_register(&stream->handle, HANDLE_STREAM, context);
  if (status != CUDA_SUCCESS) {
    detach(stream);
    free(stream);
    return status;
  }
  *out_stream = stream;
  return CUDA_SUCCESS;
}

EMU_EXPORT CUresult cuStreamCreate(CUstream *out_stream, unsigned flags) {
  API();
  return create(out_stream, flags, 0);
}

EMU_EXPORT CUresult cuStreamCreateWithPriority(CUstream *out_stream, unsigned flags, int priority) {
  API();
  return create(out_stream, flags, priority);
}

EMU_EXPORT CUresult cuStreamDestroy(CUstream stream) {
  CLEANUP_API();
  TRY(handle_check(stream, HANDLE_STREAM));
  detach(stream);
  handle_unregister(&stream->handle);
  free(stream);
  return CUDA_SUCCESS;
}

EMU_EXPORT CUresult cuStreamSynchronize(CUstream handle) {
  ENTER();
  if (shortcut_is_open()) return CUDA_SUCCESS;
  BEGIN();
  return emu_synchronize(handle);
}

CUresult emu_synchronize(CUstream handle) {
  LOCK();
  CUstream stream;
  TRY(stream_resolve(handle, &stream));
  TRY(capture_check_stream_wait(stream));
  trace_bare("stream_sync", stream->handle.context->device, stream->ordinal);
  if (stream_is_legacy(stream) && emu_is_computing()) { /* it is done only when the blocking streams are */
    task *join;
    TRY(task_create(stream->handle.context, stream->ordinal, NULL, &join));
    stream_append(stream, join, false);
  }
  return stream_wait(stream);
}

EMU_EXPORT CUresult cuStreamQuery(CUstream handle) {
  ENTER();
  if (shortcut_is_open()) return CUDA_SUCCESS;
  BEGIN();
  CUstream stream;
  TRY(stream_resolve(handle, &stream));
  TRY(capture_check_stream_wait(stream));
  bool done = scheduler_poll(stream->last);
  for (CUstream other = stream->handle.context->streams; stream_is_legacy(stream) && other;
       other = other->next) {
    if (stream_is_blocking(other) && !scheduler_poll(other->last)) done = false;
  }
  return done ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

int emu_stream_device(CUstream handle) {
  LOCK();
  if ((uintptr_t)handle <= (uintptr_t)CU_STREAM_PER_THREAD) return emu_current_device();
  return handle_is_live(handle, HANDLE_STREAM) ? handle->handle.context->device : -1;
}

#define STREAM_GETTER(function, type, value)                                   \
  EMU_EXPORT CUresult function(CUstream handle, __typeof__(type) *out_value) { \
    API();                                                                     \
    REQUIRE(out_value);                                                        \
    CUstream stream;                                                           \
    TRY(stream_resolve(handle, &stream));                                      \
    *out_value = (value);                                                      \
    return CUDA_SUCCESS;                                                       \
  }

STREAM_GETTER(cuStreamGetPriority, int, stream->priority)
STREAM_GETTER(cuStreamGetFlags, unsigned, stream->flags)
STREAM_GETTER(cuStreamGetId, unsigned long long, stream->id)
STREAM_GETTER(cuStreamGetCtx, CUcontext, stream->handle.context)
STREAM_GETTER(cuStreamGetDevice, CUdevice, stream->handle.context->device)
