#include "runtime/execute/context.h"

xrt_status xrt_side_streams_open(xrt_context *context, xrt_error *error) {
  const xrt_program *program = context->program;
  xrt_scope *scope = &context->scope;
  xrt_side_streams *side = &context->side_streams;
  if (program->stream_count == 1) return XRT_OK;
  size_t event_count = program->stream_count + program->event_count;
  side->streams = XRT_NEW(&scope->arena, CUstream, program->stream_count);
  side->tails = XRT_NEW(&scope->arena, CUevent, event_count);
  if (!side->streams || !side->tails) return xrt_fail_memory(error);
  side->events = side->tails + program->stream_count;
  for (size_t i = 1; i < program->stream_count; i++)
    XRT_TRY(xrt_scope_stream(scope, &side->streams[i], error));
  for (size_t i = 0; i < event_count; i++) {
    XRT_TRY(xrt_scope_event(scope, CU_EVENT_DISABLE_TIMING, &side->tails[i], error));
  }
  return XRT_OK;
}

xrt_status xrt_side_streams_fork(xrt_context *context) {
  context->side_streams.streams[0] = context->request.stream;
  for (uint32_t stream_index = 1; stream_index < context->program->stream_count; stream_index++)
    XRT_TRY(xrt_run_follow(&context->run, stream_index, 0));
  return XRT_OK;
}

xrt_status xrt_side_streams_join(xrt_context *context) {
  xrt_run_switch(&context->run, 0);
  for (uint32_t stream_index = 1; stream_index < context->program->stream_count; stream_index++)
    XRT_TRY(xrt_run_follow(&context->run, 0, stream_index));
  return XRT_OK;
}

uint32_t xrt_run_switch(xrt_run *run, uint32_t stream_index) {
  const xrt_side_streams *side = &xrt_context_of(run)->side_streams;
  uint32_t previous = run->stream_index;
  if (side->streams) {
    run->stream_index = stream_index;
    run->stream = side->streams[stream_index];
  }
  return previous;
}

CUstream xrt_run_stream_at(const xrt_run *run, uint32_t stream_index) {
  const xrt_side_streams *side = &xrt_context_of(run)->side_streams;
  return side->streams ? side->streams[stream_index] : run->stream;
}

xrt_status xrt_run_follow(xrt_run *run, uint32_t stream_index, uint32_t other) {
  const xrt_side_streams *side = &xrt_context_of(run)->side_streams;
  if (!side->streams || stream_index == other) return XRT_OK;
  XRT_TRY(XRT_CUDA(run->cuda, run->error, cuEventRecord, side->tails[other], side->streams[other]));
  return XRT_CUDA(run->cuda, run->error, cuStreamWaitEvent, side->streams[stream_index], side->tails[other],
                  0);
}

xrt_status xrt_run_record_event(xrt_run *run, uint32_t event) {
  const xrt_side_streams *side = &xrt_context_of(run)->side_streams;
  if (!side->streams) return XRT_OK;
  return XRT_CUDA(run->cuda, run->error, cuEventRecord, side->events[event], run->stream);
}

xrt_status xrt_run_wait_event(xrt_run *run, uint32_t event) {
  const xrt_side_streams *side = &xrt_context_of(run)->side_streams;
  if (!side->streams) return XRT_OK;
  return XRT_CUDA(run->cuda, run->error, cuStreamWaitEvent, run->stream, side->events[event], 0);
}
