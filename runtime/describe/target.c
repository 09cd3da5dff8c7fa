/* XLA's GpuTargetConfigProto. JAX refuses text with a field that its release does not know. */
#include <limits.h>
#include <stdlib.h>

#include "proto/target.pb.h"
#include "runtime/describe/gpu.h"
#include "runtime/describe/writer.h"
#include "runtime/device/device.h"

/* The libraries that XLA may count on. Its table of CUB's scratch sizes is for this CUB alone. */
static const xla_RuntimeVersionProto cuda_version = {.major = 12, .minor = 8, .patch = 0};
static const xla_RuntimeVersionProto cudnn_version = {9, 10, 2};
static const char cub_version[] = "3.1.2";
enum { PRESET_DRIVER_VERSION = 13000 };

#define INTEGER_FIELDS(X)          \
  X(threads_per_block_limit)       \
  X(threads_per_warp)              \
  X(shared_memory_per_block)       \
  X(shared_memory_per_block_optin) \
  X(shared_memory_per_core)        \
  X(threads_per_core_limit)        \
  X(core_count)                    \
  X(fpus_per_core)                 \
  X(block_dim_limit_x)             \
  X(block_dim_limit_y)             \
  X(block_dim_limit_z)             \
  X(memory_bandwidth)              \
  X(l2_cache_size)                 \
  X(device_memory_size)            \
  X(registers_per_core_limit)      \
  X(registers_per_block_limit)

/* cuDNN puts these into the plans that it makes with no GPU, and loads a plan only where they are the same.
 */
#define CUDNN_FIELDS(X) \
  X(thread_dim_limit_x) X(thread_dim_limit_y) X(thread_dim_limit_z) X(reserved_shared_memory_per_block)

/* The literals hold for every compute capability from 7.0. */
static xla_GpuDeviceInfoProto device_info(const xrt_gpu *gpu) {
  return (xla_GpuDeviceInfoProto){
      .threads_per_block_limit = 1024,
      .threads_per_warp = 32,
      .shared_memory_per_block = 48 * 1024,
      .shared_memory_per_block_optin = gpu->shared_per_block,
      .shared_memory_per_core = gpu->shared_per_core,
      .threads_per_core_limit = gpu->threads_per_core,
      .core_count = gpu->cores,
      .fpus_per_core = 10 * gpu->major + gpu->minor <= 80 ? 64 : 128,
      .block_dim_limit_x = INT32_MAX,
      .block_dim_limit_y = UINT16_MAX,
      .block_dim_limit_z = UINT16_MAX,
      .memory_bandwidth = gpu->memory_bytes_per_second,
      .l2_cache_size = gpu->l2_bytes,
      .clock_rate_ghz = (float)gpu->clock_khz / 1e6F,
      .device_memory_size = gpu->memory_bytes,
      .registers_per_core_limit = 65536,
      .registers_per_block_limit = 65536,
      .has_cuda_compute_capability = true,
      .cuda_compute_capability = {gpu->major, gpu->minor,
                                  gpu->major >= 9
                                      ? xla_CudaComputeCapabilityProto_FeatureExtension_ACCELERATED_FEATURES
                                      : xla_CudaComputeCapabilityProto_FeatureExtension_NONE},
  };
}

static void write_version(xrt_writer *writer, const char *field, xla_RuntimeVersionProto version) {
  xrt_write_line(writer, "%s { major: %d minor: %d patch: %d }", field, version.major, version.minor,
                 version.patch);
}

static void write_text(xrt_writer *writer, const xrt_gpu *gpu, const xla_GpuDeviceInfoProto *info) {
  xrt_write_line(writer, "gpu_device_info {");
#define WRITE_FIELD(name) xrt_write_line(writer, "  " #name ": %lld", (long long)info->name);
  INTEGER_FIELDS(WRITE_FIELD)
  /* Not %f, whose decimal mark is the locale's. */
  xrt_write_line(writer, "  clock_rate_ghz: %d.%06d", gpu->clock_khz / 1000000, gpu->clock_khz % 1000000);
  bool is_plain =
      info->cuda_compute_capability.feature_extension == xla_CudaComputeCapabilityProto_FeatureExtension_NONE;
  xrt_write_line(writer, "  cuda_compute_capability { major: %d minor: %d feature_extension: %s }",
                 gpu->major, gpu->minor, is_plain ? "NONE" : "ACCELERATED_FEATURES");
  if (info->has_device_interconnect_info) {
    xrt_write_line(writer, "  dnn_version: \"%.*s\"", XRT_BYTES_ARGS(info->dnn_version));
    xrt_write_line(writer, "  device_interconnect_info { active_links: %d }", gpu->nvlinks);
  }
  if (info->cub_version.data) xrt_write_line(writer, "  cub_version: \"%s\"", cub_version);
  if (info->driver_version.data) {
    xrt_write_line(writer, "  driver_version: \"%.*s\"", XRT_BYTES_ARGS(info->driver_version));
    CUDNN_FIELDS(WRITE_FIELD)
  }
  xrt_write_line(writer, "}");
  xrt_write_line(writer, "platform_name: \"CUDA\"");
  write_version(writer, "dnn_version_info", cudnn_version);
  write_version(writer, "runtime_version", cuda_version);
  xrt_write(writer, "device_description_str: \"");
  for (const char *at = gpu->name; *at; at++) xrt_write(writer, "%s%c", strchr("\"\\", *at) ? "\\" : "", *at);
  xrt_write_line(writer, "\"");
}

/* Gives N for JAX 0.N. */
static xrt_status read_release(const char *version, unsigned long *out_release, xrt_error *error) {
  *out_release = 0;
  if (!version) return XRT_OK;
  char *end;
  unsigned long major = strtoul(version, &end, 10);
  if (end == version || *version == '-' || end[0] != '.' || end[1] < '0' || end[1] > '9') {
    return xrt_fail(error, XRT_INVALID_ARGUMENT, "\"%.100s\" is no version of JAX, such as 0.12.1", version);
  }
  *out_release = major > 0 ? ULONG_MAX : strtoul(end + 1, NULL, 10);
  return XRT_OK;
}

xrt_status xrt_describe_target(const xrt_target_options *given, xrt_description **out_description,
                               xrt_error *error) {
  XRT_WRITER(writer, out_description, error);
  xrt_target_options options;
  XRT_TRY(xrt_options_read(given, &options, sizeof options, error));
  if (!options.preset == !options.device) {
    return xrt_fail(error, XRT_INVALID_ARGUMENT, "a target needs either a preset or a device");
  }
  unsigned long release;
  XRT_TRY(read_release(options.jax_version, &release, error));
  xrt_gpu gpu;
  XRT_TRY(options.preset ? xrt_gpu_of_preset(options.preset, &gpu, error)
                         : xrt_gpu_of_device(options.device, &gpu, error));

  xla_GpuTargetConfigProto target = {.has_gpu_device_info = true,
                                     .gpu_device_info = device_info(&gpu),
                                     .platform_name = xrt_bytes_of("CUDA"),
                                     .has_dnn_version_info = true,
                                     .dnn_version_info = cudnn_version,
                                     .device_description_str = xrt_writer_string(&writer, "%s", gpu.name),
                                     .has_runtime_version = true,
                                     .runtime_version = cuda_version};
  xla_GpuDeviceInfoProto *info = &target.gpu_device_info;
  if (release >= 10) {
    info->dnn_version =
        xrt_writer_string(&writer, "%d.%d.%d", cudnn_version.major, cudnn_version.minor, cudnn_version.patch);
    info->has_device_interconnect_info = true;
    info->device_interconnect_info.active_links = gpu.nvlinks;
  }
  /* 0.10 and 0.11 know the field, but then call CUDA to compile a large sort, and fail without a GPU. */
  if (release >= 12) info->cub_version = xrt_bytes_of(cub_version);
  if (release >= 12) {
    int driver = options.device ? options.device->info.driver_version : PRESET_DRIVER_VERSION;
    info->driver_version = xrt_writer_string(&writer, "%d.%d.0", driver / 1000, driver % 1000 / 10);
    info->thread_dim_limit_x = info->thread_dim_limit_y = info->threads_per_block_limit;
    info->thread_dim_limit_z = 64;
    info->reserved_shared_memory_per_block = gpu.shared_per_core - gpu.shared_per_block;
  }
  write_text(&writer, &gpu, info);
  return xrt_writer_finish(&writer, XRT_ENCODE(&writer, xla_GpuTargetConfigProto, &target), out_description,
                           error);
}
