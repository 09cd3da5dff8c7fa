#include "runtime/describe/gpu.h"

#include <strings.h>

#include "runtime/device/device.h"

#define KIB 1024
#define MIB (KIB * KIB)

/* The SXM boards are as in XLA's target specifications, and the others as in published output of CUDA's
 * deviceQuery. That misreports a Jetson's memory bus, so the AGX Orin's bandwidth is its nominal one. */
/* clang-format off */
static const xrt_gpu presets[] = {
    {.preset = "a100", .name = "NVIDIA A100-SXM4-80GB", .major = 8, .minor = 0, .cores = 108, .nvlinks = 12,
     .threads_per_core = 2048, .shared_per_core = 164 * KIB, .shared_per_block = 163 * KIB, .clock_khz = 1410000,
     .l2_bytes = 40 * MIB, .memory_bytes = 85100068864, .memory_bytes_per_second = 2039040000000},
    {.preset = "h100", .name = "NVIDIA H100 80GB HBM3", .major = 9, .minor = 0, .cores = 132, .nvlinks = 18,
     .threads_per_core = 2048, .shared_per_core = 228 * KIB, .shared_per_block = 227 * KIB, .clock_khz = 1980000,
     .l2_bytes = 50 * MIB, .memory_bytes = 84978434048, .memory_bytes_per_second = 3352320000000},
    {.preset = "h200", .name = "NVIDIA H200", .major = 9, .minor = 0, .cores = 132, .nvlinks = 18,
     .threads_per_core = 2048, .shared_per_core = 228 * KIB, .shared_per_block = 227 * KIB, .clock_khz = 1980000,
     .l2_bytes = 50 * MIB, .memory_bytes = 151397597184, .memory_bytes_per_second = 4800000000000},
    {.preset = "b200", .name = "NVIDIA B200", .major = 10, .minor = 0, .cores = 148, .nvlinks = 18,
     .threads_per_core = 2048, .shared_per_core = 228 * KIB, .shared_per_block = 227 * KIB, .clock_khz = 1965000,
     .l2_bytes = 132644864, .memory_bytes = 191514411008, .memory_bytes_per_second = 7672320000000},
    {.preset = "a10", .name = "NVIDIA A10", .major = 8, .minor = 6, .cores = 72,
     .threads_per_core = 1536, .shared_per_core = 100 * KIB, .shared_per_block = 99 * KIB, .clock_khz = 1695000,
     .l2_bytes = 6 * MIB, .memory_bytes = 23696375808, .memory_bytes_per_second = 600096000000},
    {.preset = "l4", .name = "NVIDIA L4", .major = 8, .minor = 9, .cores = 58,
     .threads_per_core = 1536, .shared_per_core = 100 * KIB, .shared_per_block = 99 * KIB, .clock_khz = 2040000,
     .l2_bytes = 48 * MIB, .memory_bytes = 23612293120, .memory_bytes_per_second = 300048000000},
    {.preset = "l40s", .name = "NVIDIA L40S", .major = 8, .minor = 9, .cores = 142,
     .threads_per_core = 1536, .shared_per_core = 100 * KIB, .shared_per_block = 99 * KIB, .clock_khz = 2520000,
     .l2_bytes = 96 * MIB, .memory_bytes = 47576711168, .memory_bytes_per_second = 864096000000},
    {.preset = "rtx4090", .name = "NVIDIA GeForce RTX 4090", .major = 8, .minor = 9, .cores = 128,
     .threads_per_core = 1536, .shared_per_core = 100 * KIB, .shared_per_block = 99 * KIB, .clock_khz = 2520000,
     .l2_bytes = 72 * MIB, .memory_bytes = 25250627584, .memory_bytes_per_second = 1008096000000},
    {.preset = "rtx5090", .name = "NVIDIA GeForce RTX 5090", .major = 12, .minor = 0, .cores = 170,
     .threads_per_core = 1536, .shared_per_core = 100 * KIB, .shared_per_block = 99 * KIB, .clock_khz = 2407000,
     .l2_bytes = 96 * MIB, .memory_bytes = 33668857856, .memory_bytes_per_second = 1792128000000},
    {.preset = "orin", .name = "Orin", .major = 8, .minor = 7, .cores = 16,
     .threads_per_core = 1536, .shared_per_core = 164 * KIB, .shared_per_block = 163 * KIB, .clock_khz = 1300000,
     .l2_bytes = 4 * MIB, .memory_bytes = 32110190592, .memory_bytes_per_second = 204800000000},
};
/* clang-format on */

/* "RTX 4090" and "rtx-4090" both name rtx4090. */
static bool is_named(const char *given, const char *preset) {
  for (; *given; given++) {
    if (!strchr(" -_", *given) && strncasecmp(given, preset++, 1) != 0) return false;
  }
  return !*preset;
}

xrt_status xrt_gpu_of_preset(const char *preset, xrt_gpu *out_gpu, xrt_error *error) {
  for (size_t i = 0; i < XRT_COUNT(presets); i++) {
    if (!is_named(preset, presets[i].preset)) continue;
    *out_gpu = presets[i];
    return XRT_OK;
  }
  return xrt_fail(error, XRT_INVALID_ARGUMENT,
                  "there is no preset \"%.100s\"; choose a100, h100, h200, b200, a10, l4, l40s, rtx4090, "
                  "rtx5090 or orin, or run `xrt target` on a machine that has the GPU",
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
