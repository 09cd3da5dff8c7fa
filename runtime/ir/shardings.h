/* A program's devices, and the sharding of each input and output. */
#pragma once

#include <xrt.h>

typedef struct {
  xrt_placement placement;
  xrt_sharding *inputs, *outputs;
} xrt_shardings;

/* For a program whose signature and libraries are known. */
xrt_status xrt_shardings_decode(xrt_program *program, xrt_error *error);
