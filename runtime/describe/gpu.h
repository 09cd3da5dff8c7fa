/* The figures by which XLA knows a GPU. */
#pragma once

#include "runtime/base/error.h"

typedef struct {
  const char *preset;
  const char *name; /* As the driver gives it. XLA finds CUB's scratch sizes by it. */
  int major, minor;
  int cores, threads_per_core;
  int shared_per_core, shared_per_block; /* Bytes; the latter with the opt-in. */
  int clock_khz, l2_bytes;
  int nvlinks;
  int64_t memory_bytes, memory_bytes_per_second;
} xrt_gpu;

xrt_status xrt_gpu_of_preset(const char *preset, xrt_gpu *out_gpu, xrt_error *error);
xrt_status xrt_gpu_of_device(const xrt_device *device, xrt_gpu *out_gpu, xrt_error *error);
