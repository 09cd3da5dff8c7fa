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

/* CUlaunchConfig and CUDA_KERNEL_NODE_PARAMS name their fields alike. */
#define LAUNCH_SHAPE_OF(from)                                                \
  ((launch_shape){{(from)->gridDimX, (from)->gridDimY, (from)->gridDimZ},    \
                  {(from)->blockDimX, (from)->blockDimY, (from)->blockDimZ}, \
                  (from)->sharedMemBytes})

/* With computing off, whether a launch is of the common sort that is plainly valid, so that nothing is left
 * to do. For the others launch_check_shape decides. */
static inline bool launch_takes_shortcut(CUfunction function, launch_shape shape) {
  return shortcut_is_open() && function && shape.grid[0] - 1 < MAX_GRID_WIDTH &&
         ((shape.grid[1] - 1) | (shape.grid[2] - 1)) < MAX_GRID_HEIGHT &&
         !((shape.block[1] ^ 1) | (shape.block[2] ^ 1) | function->info.required_cluster[0]) &&
         shape.block[0] - 1 < function->max_threads &&
         (!function->info.required_block[0] ||
          (shape.block[0] == function->max_threads && shape.block[0] == function->info.required_block[0])) &&
         shape.shared_bytes <= function->max_dynamic_shared_bytes;
}

CUresult kernel_create(CUfunction function, const launch_shape *shape, void *const *arguments,
                       void *const *extra, work **out_work);
/* NULL if the work is something else, such as a library's call. */
const kernel_work *kernel_of_work(const work *item);

#endif
