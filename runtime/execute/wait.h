/* Waiting for the device. */
#pragma once

#include "runtime/base/error.h"

/* Before a request on `stream`, which follows the earlier ones: lets those end if they may have failed, so
 * that their failure and their stop signal do not reach it. */
xrt_status xrt_settle_earlier_requests(xrt_context *context, xrt_stream stream);
