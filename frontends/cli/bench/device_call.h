/* A session's call with its arrays on the device, so that timing it times no copies. */
#pragma once

#include "frontends/cli/execution/session.h"

/* The stream lives in the pool. */
bool device_stream_create(const session *opened, xrt_stream *out_stream);
/* An input that the program can update in place is donated. The buffers live in the pool. */
bool device_call_create(const session *opened, xrt_stream stream, xrt_call *out_call);
