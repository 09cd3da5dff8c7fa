/* Side streams, and the events that join them. */
#include "runtime/execute/context.h"

xrt_status xrt_lanes_create(xrt_context *context, xrt_error *error) {
  const xrt_program *program = context->program;
  xrt_scope *scope = &context->scope;
  if (program->lane_count == 1) return XRT_OK;
  size_t event_count = program->lane_count + program->event_count;
  context->lanes = XRT_NEW(&scope->arena, CUstream, program->lane_count);
  context->lane_events = XRT_NEW(&scope->arena, CUevent, event_count);
  if (!context->lanes || !context->lane_events) return xrt_fail_memory(error);
  context->events = context->lane_events + program->lane_count;
  for (size_t i = 1; i < program->lane_count; i++)
    XRT_TRY(xrt_scope_stream(scope, &context->lanes[i], error));
  for (size_t i = 0; i < event_count; i++) {
    XRT_TRY(xrt_scope_event(scope, CU_EVENT_DISABLE_TIMING, &context->lane_events[i], error));
  }
  return XRT_OK;
}

xrt_status xrt_lanes_fork(xrt_context *context) {
  context->lanes[0] = context->request_stream;
  for (uint32_t lane = 1; lane < context->program->lane_count; lane++)
    XRT_TRY(xrt_run_follow(&context->run, lane, 0));
  return XRT_OK;
}

xrt_status xrt_lanes_join(xrt_context *context) {
  xrt_run_switch(&context->run, 0);
  for (uint32_t lane = 1; lane < context->program->lane_count; lane++)
    XRT_TRY(xrt_run_follow(&context->run, 0, lane));
  return XRT_OK;
}

uint32_t xrt_run_switch(xrt_run *run, uint32_t lane) {
  const xrt_context *context = xrt_context_of(run);
  uint32_t previous = run->lane;
  if (context->lanes) {
    run->lane = lane;
    run->stream = context->lanes[lane];
  }
  return previous;
}

xrt_status xrt_run_follow(xrt_run *run, uint32_t lane, uint32_t other) {
  const xrt_context *context = xrt_context_of(run);
  if (!context->lanes || lane == other) return XRT_OK;
  XRT_TRY(XRT_CUDA(run->cuda, run->error, cuEventRecord, context->lane_events[other], context->lanes[other]));
  return XRT_CUDA(run->cuda, run->error, cuStreamWaitEvent, context->lanes[lane], context->lane_events[other],
                  0);
}

xrt_status xrt_run_record(xrt_run *run, uint32_t event) {
  const xrt_context *context = xrt_context_of(run);
  if (!context->lanes) return XRT_OK;
  return XRT_CUDA(run->cuda, run->error, cuEventRecord, context->events[event], run->stream);
}

xrt_status xrt_run_await(xrt_run *run, uint32_t event) {
  const xrt_context *context = xrt_context_of(run);
  if (!context->lanes) return XRT_OK;
  return XRT_CUDA(run->cuda, run->error, cuStreamWaitEvent, run->stream, context->events[event], 0);
}
