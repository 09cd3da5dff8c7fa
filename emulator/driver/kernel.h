/* A kernel launch as work. */
#ifndef XRT_EMULATOR_DRIVER_KERNEL_H
#define XRT_EMULATOR_DRIVER_KERNEL_H

#include "emulator/driver/module.h"
#include "emulator/driver/work.h"

typedef struct {
  uint32_t grid[3];
  uint32_t block[3];
  uint32_t shared_bytes;
  uint32_t cluster[3]; /* zeros unless the launch asks for clusters */
  bool cooperative;
  bool programmatic;
  int priority;
} launch_shape;

typedef struct {
  work work;
  CUfunction function;
  launch_shape shape;
  void *parameters;
  void *arguments[]; /* into `parameters` */
} kernel_work;

/* Needs no lock. */
CUresult launch_check_shape(CUfunction function, const launch_shape *shape);
CUresult launch_set_attribute(launch_shape *shape, CUlaunchAttributeID id,
                              const CUlaunchAttributeValue *value);
launch_shape launch_shape_of_node(const CUDA_KERNEL_NODE_PARAMS *parameters);

CUresult kernel_create(CUfunction function, const launch_shape *shape, void *const *arguments,
                       void *const *extra, work **out_work);
/* NULL if the work is something else, such as a library's call. */
const kernel_work *kernel_of_work(const work *item);

#endif
