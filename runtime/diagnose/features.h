/* The features of CUDA that xrt uses, each with a small experiment that shows whether it works. */
#pragma once

#include "runtime/device/device.h"

typedef struct xrt_experiment xrt_experiment;

typedef struct {
  const char *name;
  int driver_version;  /* The oldest that has it. */
  const char *without; /* What xrt does if the driver refuses it; NULL if nothing can run then. */
  xrt_status (*run)(xrt_experiment *experiment);
} xrt_feature;

extern const xrt_feature xrt_features[];
extern const size_t xrt_feature_count;

/* XRT_ABORTED means a wrong result. After XRT_TIMEOUT the device is still busy, and must be left alone. */
xrt_status xrt_feature_try(const xrt_feature *feature, xrt_device *device, xrt_error *error);
