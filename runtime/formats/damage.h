/* The one wording for a file that is of the right kind but broken. */
#pragma once

#include "runtime/base/error.h"

#define xrt_fail_damaged(error, format, ...) \
  xrt_fail(error, XRT_MALFORMED, "the file is damaged: " format "; copy or save it again", ##__VA_ARGS__)

#define xrt_fail_truncated(error, where) \
  xrt_fail(error, XRT_MALFORMED,         \
           "the file is truncated or damaged: it ends inside %s; copy or save it again", where)
