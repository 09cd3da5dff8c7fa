/* NVTX ranges. The header does nothing unless a profiler has injected itself into the process. */
#include <nvtx3/nvToolsExt.h>

#include "runtime/observe/observe.h"

typedef struct {
  nvtxDomainHandle_t domain; /* Contexts share it by its name, so none destroys it. */
  size_t depth;
} ranges;

static xrt_status push(xrt_run *run, const xrt_thunk *thunk, void *object) {
  ranges *self = object;
  nvtxEventAttributes_t range = {.version = NVTX_VERSION,
                                 .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
                                 .payloadType = NVTX_PAYLOAD_TYPE_UNSIGNED_INT64,
                                 .payload.ullValue = thunk->index,
                                 .messageType = NVTX_MESSAGE_TYPE_ASCII,
                                 .message.ascii = *thunk->annotation ? thunk->annotation : thunk->kind->name};
  nvtxDomainRangePushEx(self->domain, &range);
  self->depth++;
  return XRT_OK;
}

static xrt_status pop(xrt_run *run, const xrt_thunk *thunk, void *object) {
  ranges *self = object;
  nvtxDomainRangePop(self->domain);
  self->depth--;
  return XRT_OK;
}

static xrt_status watch(xrt_run *run, void *object, xrt_wait_event event) {
  const ranges *self = object;
  while (event == XRT_WAIT_ABANDONED && self->depth) pop(run, NULL, object);
  return XRT_OK;
}

xrt_status xrt_ranges_create(xrt_preparer *preparer, const xrt_program *program, xrt_observers *observers,
                             xrt_observer *out_observer) {
  ranges *self = XRT_NEW(&preparer->scope->arena, ranges, 1);
  if (!self) return xrt_fail_memory(preparer->error);
  self->domain = nvtxDomainCreateA("xrt");
  *out_observer = (xrt_observer){push, pop, watch, self};
  return XRT_OK;
}
