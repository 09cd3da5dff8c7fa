/* The calls that launch kernels, and the limits on a launch's shape. */
#include "emulator/driver/kernel.h"
#include "emulator/driver/stream.h"

#define PORTABLE_CLUSTER_BLOCKS 8
#define MAX_CLUSTER_BLOCKS 16

static CUresult check_cluster(CUfunction function, const launch_shape *shape) {
  const ptx_kernel_info *info = &function->info;
  const uint32_t *cluster = shape->cluster[0] ? shape->cluster : info->required_cluster;
  if (settings.capability < 90) return emu_fail(CUDA_ERROR_NOT_SUPPORTED, "clusters need capability 9.0");
  uint64_t blocks = 1;
  for (int axis = 0; axis < 3; axis++) {
    const bool as_compiled = !info->required_cluster[0] || cluster[axis] == info->required_cluster[axis];
    if (!cluster[axis] || shape->grid[axis] % cluster[axis] || !as_compiled) {
      return emu_fail(
          CUDA_ERROR_INVALID_CLUSTER_SIZE,
          "%s: a cluster of %ux%ux%u does not divide the grid, or is not what the kernel requires",
          info->name, cluster[0], cluster[1], cluster[2]);
    }
    blocks *= cluster[axis];
  }
  uint32_t limit = function->allows_large_clusters ? MAX_CLUSTER_BLOCKS : PORTABLE_CLUSTER_BLOCKS;
  if (info->max_cluster_rank && info->max_cluster_rank < limit) limit = info->max_cluster_rank;
  if (blocks <= limit) return CUDA_SUCCESS;
  return emu_fail(CUDA_ERROR_INVALID_CLUSTER_SIZE, "%s: a cluster may have at most %u blocks", info->name,
                  limit);
}

static CUresult check_residency(CUfunction function, const launch_shape *shape, uint64_t threads) {
  const uint64_t limit = (uint64_t)function_resident_blocks(function, (int)threads, shape->shared_bytes) *
                         (uint64_t)device_attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 0);
  if ((uint64_t)shape->grid[0] * shape->grid[1] * shape->grid[2] <= limit) return CUDA_SUCCESS;
  return emu_fail(CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE,
                  "%s: the blocks of a cooperative launch do not all fit", function->info.name);
}

CUresult launch_check_shape(CUfunction function, const launch_shape *shape) {
  const ptx_kernel_info *info = &function->info;
  const uint32_t *grid = shape->grid;
  const uint32_t *block = shape->block;
  if (grid[0] - 1 >= MAX_GRID_WIDTH || grid[1] - 1 >= MAX_GRID_HEIGHT || grid[2] - 1 >= MAX_GRID_HEIGHT) {
    return INVALID("%s: a grid of %ux%ux%u is empty or too large", info->name, grid[0], grid[1], grid[2]);
  }
  const uint64_t area = (uint64_t)block[0] * block[1];
  const uint64_t threads = area * block[2];
  if (area > MAX_BLOCK_THREADS || block[2] > MAX_BLOCK_DEPTH || threads - 1 >= function->max_threads ||
      (info->required_block[0] &&
       (block[0] != info->required_block[0] || block[1] != info->required_block[1] ||
        block[2] != info->required_block[2]))) {
    return INVALID("%s: a block of %ux%ux%u is empty, too large, or not what the kernel requires", info->name,
                   block[0], block[1], block[2]);
  }
  if (shape->shared_bytes > function->max_dynamic_shared_bytes) {
    return INVALID(
        "%s: %u bytes of dynamic shared memory need CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES",
        info->name, shape->shared_bytes);
  }
  if (shape->cooperative) TRY(check_residency(function, shape, threads));
  return shape->cluster[0] || info->required_cluster[0] ? check_cluster(function, shape) : CUDA_SUCCESS;
}

CUresult launch_set_attribute(launch_shape *shape, CUlaunchAttributeID id,
                              const CUlaunchAttributeValue *value) {
  switch (id) {
    case CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION:
      shape->cluster[0] = value->clusterDim.x;
      shape->cluster[1] = value->clusterDim.y;
      shape->cluster[2] = value->clusterDim.z;
      return CUDA_SUCCESS;
    case CU_LAUNCH_ATTRIBUTE_COOPERATIVE:
      shape->cooperative = value->cooperative;
      return CUDA_SUCCESS;
    case CU_LAUNCH_ATTRIBUTE_PRIORITY:
      shape->priority = value->priority;
      return CUDA_SUCCESS;
    case CU_LAUNCH_ATTRIBUTE_IGNORE: /* these change only speed */
    case CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW:
    case CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE:
    case CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN:
    case CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN_MAP:
    case CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT:
      return CUDA_SUCCESS;
    default:
      return INVALID("attribute %d is not valid here, or is not emulated", id);
  }
}

static CUresult read_shape(const CUlaunchConfig *config, launch_shape *out_shape) {
  REQUIRE(config && (config->attrs || !config->numAttrs));
  *out_shape = LAUNCH_SHAPE_OF(config);
  for (const CUlaunchAttribute *each = config->attrs; each < config->attrs + config->numAttrs; each++) {
    if (each->id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION) {
      out_shape->programmatic = each->value.programmaticStreamSerializationAllowed;
    } else {
      TRY(launch_set_attribute(out_shape, each->id, &each->value));
    }
  }
  return CUDA_SUCCESS;
}

/* Kept out of line, so that the shortcut needs no stack frame. */
static __attribute__((noinline)) CUresult submit(const CUlaunchConfig *config, CUfunction function,
                                                 void **arguments, void **extra, const char *call) {
  launch_shape shape;
  TRY(read_shape(config, &shape));
  if (shortcut_is_open() && function) return launch_check_shape(function, &shape);
  LOCK();
  TRY(begin_call(call));
  CUstream stream;
  TRY(stream_resolve_for_work(config->hStream, &stream));
  TRY(handle_check(function, HANDLE_FUNCTION));
  if (function->handle.context != stream->handle.context) {
    return emu_fail(CUDA_ERROR_INVALID_HANDLE, "%s was loaded on device %d and the stream is on device %d",
                    function->info.name, function->handle.context->device, stream->handle.context->device);
  }
  work *item;
  TRY(kernel_create(function, &shape, arguments, extra, &item));
  /* Older devices ignore the request, and older drivers capture it as a full edge. */
  const bool overlaps = settings.capability >= 90 && (!stream->capture || settings.driver_version >= 12030);
  return stream_submit(stream, item, shape.programmatic && overlaps);
}

EMU_EXPORT CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                                   unsigned block_x, unsigned block_y, unsigned block_z,
                                   unsigned shared_bytes, CUstream stream, void **arguments, void **extra) {
  ENTER();
  if (launch_takes_shortcut(
          function, (launch_shape){{grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared_bytes})) {
    return CUDA_SUCCESS;
  }
  const CUlaunchConfig config = {grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes, stream};
  return submit(&config, function, arguments, extra, __func__);
}

EMU_EXPORT CUresult cuLaunchCooperativeKernel(CUfunction function, unsigned grid_x, unsigned grid_y,
                                              unsigned grid_z, unsigned block_x, unsigned block_y,
                                              unsigned block_z, unsigned shared_bytes, CUstream stream,
                                              void **arguments) {
  ENTER();
  CUlaunchAttribute cooperative = {CU_LAUNCH_ATTRIBUTE_COOPERATIVE, .value.cooperative = 1};
  const CUlaunchConfig config = {grid_x,  grid_y,       grid_z, block_x,      block_y,
                                 block_z, shared_bytes, stream, &cooperative, 1};
  return submit(&config, function, arguments, NULL, __func__);
}

static bool asks_at_most_to_overlap(const CUlaunchConfig *config) {
  return !config->numAttrs || (config->numAttrs == 1 && config->attrs &&
                               config->attrs->id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION);
}

EMU_EXPORT CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **arguments,
                                     void **extra) {
  ENTER();
  if (config && asks_at_most_to_overlap(config) && launch_takes_shortcut(function, LAUNCH_SHAPE_OF(config))) {
    return CUDA_SUCCESS;
  }
  return submit(config, function, arguments, extra, __func__);
}
