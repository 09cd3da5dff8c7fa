#include "runtime/describe/gpu.h"

#include <strings.h>

#include "runtime/device/device.h"

#define KIB 1024
#define MIB (KIB * KIB)

/* The SXM boards are as in XLA's target specifications; the L4 is as CUDA's deviceQuery reports it. */
static const xrt_gpu presets[] = {
    {"a100", "NVIDIA A100-SXM4-80GB", 8, 0, 108, 2048, 164 * KIB, 163 * KIB, 1410000, 40 * MIB, 12,
     85100068864, 2039040000000},
    {"h100", "NVIDIA H100 80GB HBM3", 9, 0, 132, 2048, 228 * KIB, 227 * KIB, 1980000, 50 * MIB, 18,
     84978434048, 3352320000000},
    {"h200", "NVIDIA H200", 9, 0, 132, 2048, 228 * KIB, 227 * KIB, 1980000, 50 * MIB, 18, 151397597184,
     4800000000000},
    {"b200", "NVIDIA B200", 10, 0, 148, 2048, 228 * KIB, 227 * KIB, 1965000, 132644864, 18, 191514411008,
     7672320000000},
    {"l4", "NVIDIA L4", 8, 9, 58, 1536, 100 * KIB, 99 * KIB, 2040000, 48 * MIB, 0, 23612293120, 300048000000},
};

xrt_status xrt_gpu_of_preset(const char *preset, xrt_gpu *out_gpu, xrt_error *error) {
  for (size_t i = 0; i < XRT_COUNT(presets); i++) {
    if (strcasecmp(preset, presets[i].preset) != 0) continue;
    *out_gpu = presets[i];
    return XRT_OK;
  }
  return xrt_fail(error, XRT_INVALID_ARGUMENT,
                  "there is no preset \"%.100s\"; choose a100, h100, h200, b200 or l4, or run `xrt target` "
                  "on a machine that has the GPU",
                  preset);
}

/* The driver API does not count links, but the board's name tells. */
static int nvlinks_of(const char *name) {
  for (size_t i = 0; i < XRT_COUNT(presets); i++) {
    if (strcmp(name, presets[i].name) == 0) return presets[i].nvlinks;
  }
  return 0;
}

xrt_status xrt_gpu_of_device(const xrt_device *device, xrt_gpu *out_gpu, xrt_error *error) {
  *out_gpu = (xrt_gpu){.name = device->info.name,
                       .major = device->info.compute_major,
                       .minor = device->info.compute_minor,
                       .nvlinks = nvlinks_of(device->info.name),
                       .memory_bytes = (int64_t)device->info.memory_bytes};
  int memory_khz = 0;
  int bus_bits = 0;
  const struct {
    CUdevice_attribute attribute;
    int *value;
  } queries[] = {
      {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, &out_gpu->cores},
      {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, &out_gpu->threads_per_core},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, &out_gpu->shared_per_core},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, &out_gpu->shared_per_block},
      {CU_DEVICE_ATTRIBUTE_CLOCK_RATE, &out_gpu->clock_khz},
      {CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, &out_gpu->l2_bytes},
      {CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE, &memory_khz},
      {CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH, &bus_bits},
  };
  for (size_t i = 0; i < XRT_COUNT(queries); i++) {
    XRT_TRY(XRT_CUDA(&device->cuda, error, cuDeviceGetAttribute, queries[i].value, queries[i].attribute,
                     device->handle));
  }
  /* Two transfers in each cycle. */
  out_gpu->memory_bytes_per_second = 2 * (int64_t)memory_khz * 1000 * (bus_bits / 8);
  return XRT_OK;
}
