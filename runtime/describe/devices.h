#pragma once

#include "runtime/describe/writer.h"

/* TensorFlow's name for a GPU. */
xrt_bytes xrt_device_path(xrt_writer *writer, uint32_t process, int64_t ordinal);
