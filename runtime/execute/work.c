/* Launches, copies and fills: onto the stream, or to the recorder. */
#include <sys/random.h>

#include "runtime/execute/context.h"

void xrt_launch_configure(const xrt_launch *launch, xrt_launch_config *out) {
  CUlaunchConfig *config = &out->config;
  *config = (CUlaunchConfig){launch->grid[0],      launch->grid[1],
                             launch->grid[2],      launch->block[0],
                             launch->block[1],     launch->block[2],
                             launch->shared_bytes, NULL,
                             out->attributes,      0};
  if (launch->cluster[0]) {
    CUlaunchAttribute *cluster = &out->attributes[config->numAttrs++];
    *cluster = (CUlaunchAttribute){.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION};
    memcpy(&cluster->value.clusterDim, launch->cluster, sizeof launch->cluster);
  }
  if (launch->overlaps_previous) {
    CUlaunchAttribute *overlap = &out->attributes[config->numAttrs++];
    *overlap = (CUlaunchAttribute){.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION};
    overlap->value.programmaticStreamSerializationAllowed = 1;
  }
}

xrt_status xrt_run_launch(xrt_run *run, const xrt_launch *launch) {
  if (run->recorder) return xrt_record_launch(run, launch);
  xrt_launch_config config;
  xrt_launch_configure(launch, &config);
  return xrt_launch_on_stream(run, launch, &config);
}

xrt_status xrt_run_builtin(xrt_run *run, CUfunction function, unsigned blocks, unsigned threads,
                           const void *argument, size_t size) {
  void *parameters[] = {(void *)argument};
  xrt_launch launch = {
      function, {blocks, 1, 1}, {threads, 1, 1}, .parameters = parameters, .values = {argument, size}};
  return xrt_run_launch(run, &launch);
}

xrt_status xrt_run_copy(xrt_run *run, xrt_direction direction, CUdeviceptr to, CUdeviceptr from,
                        size_t size) {
  if (size == 0 || to == from) return XRT_OK;
  if (run->recorder) return xrt_record_copy(run, direction, to, from, size);
  switch (direction) {
    case XRT_DEVICE_TO_DEVICE:
      return XRT_CUDA(run->cuda, run->error, cuMemcpyDtoDAsync, to, from, size, run->stream);
    case XRT_DEVICE_TO_HOST:
      return XRT_CUDA(run->cuda, run->error, cuMemcpyDtoHAsync, xrt_pointer(to), from, size, run->stream);
    case XRT_HOST_TO_DEVICE:
      return XRT_CUDA(run->cuda, run->error, cuMemcpyHtoDAsync, to, xrt_pointer(from), size, run->stream);
    default:
      return XRT_CUDA(run->cuda, run->error, cuMemcpyAsync, to, from, size, run->stream);
  }
}

xrt_status xrt_run_fill(xrt_run *run, CUdeviceptr to, uint32_t value, unsigned element_size, size_t count) {
  if (count == 0) return XRT_OK;
  if (run->recorder) return xrt_record_fill(run, to, value, element_size, count);
  if (element_size == 1)
    return XRT_CUDA(run->cuda, run->error, cuMemsetD8Async, to, (uint8_t)value, count, run->stream);
  return XRT_CUDA(run->cuda, run->error, cuMemsetD32Async, to, value, count, run->stream);
}

/* SplitMix64, from a start that the kernel supplies once. */
static uint64_t next_random(uint64_t *state) {
  if (!*state && getrandom(state, sizeof *state, GRND_NONBLOCK) < 0)
    *state = (uint64_t)xrt_clock_nanoseconds();
  uint64_t value = *state += 0x9e3779b97f4a7c15;
  value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
  value = (value ^ value >> 27) * 0x94d049bb133111eb;
  return value ^ value >> 31;
}

uint64_t xrt_run_seed(xrt_run *run) {
  xrt_context *context = xrt_context_of(run);
  if (context->options.seed) return context->options.seed;
  while (!context->request.seed) context->request.seed = next_random(&context->request.random_state);
  return context->request.seed;
}
