/* Stream capture, and what it forbids. A forbidden call also invalidates the captures concerned. */
#ifndef XRT_EMULATOR_DRIVER_CAPTURE_H
#define XRT_EMULATOR_DRIVER_CAPTURE_H

#include "emulator/driver/stream.h"

/* Adds a node after the stream's frontier. It takes its own reference to `item`. */
CUresult capture_add(CUstream stream, CUgraphNodeType type, work *item, CUevent event, bool programmatic);
CUresult capture_record_event(CUstream stream, CUevent event);
/* For a stream that is being captured, an event that was, or both. */
CUresult capture_wait_event(CUstream stream, CUevent event);
/* The stream is being destroyed. */
void capture_abandon(CUstream stream);

/* Invalidates the stream's capture, with this thread's error detail as the reason. Returns `status`. */
CUresult capture_invalidate(CUstream stream, CUresult status);

CUresult capture_check_legacy_use(CUstream stream);
CUresult capture_check_stream_wait(CUstream stream);
CUresult capture_check_event_wait(CUevent event);
/* For a call that takes in all of a context's work. It invalidates every capture there, in any mode. */
CUresult capture_check_context_use(CUcontext context);
CUresult capture_check_context_wait(CUcontext context);

void frontier_clear(frontier *nodes);

#endif
