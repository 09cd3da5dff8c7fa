/* Changes one field of a protobuf message, at any depth, and keeps the lengths around it right. Changing
 * bytes alone seldom gets past the first length. */
#pragma once

#include "tests/formats/bytes.h"

xrt_bytes proto_mutate(xrt_bytes message, unsigned *seed);

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t capacity);
