/* TensorFlow's DeviceAttributes. No context is opened on the other GPUs. */
#include <inttypes.h>
#include <unistd.h>

#include "proto/descriptions.pb.h"
#include "runtime/base/clock.h"
#include "runtime/describe/writer.h"
#include "runtime/device/device.h"

typedef struct {
  CUdevice handle;
  char name[256], bus[32];
  size_t memory_bytes;
  int major, minor;
  int numa_node; /* -1 if unknown. */
} gpu_facts;

/* The same throughout a process, different in the next, and never 0. */
static uint64_t incarnation_of(int ordinal) {
  static _Atomic uint64_t first_call;
  uint64_t unset = 0;
  atomic_compare_exchange_strong(&first_call, &unset, (uint64_t)xrt_clock_nanoseconds());
  return (first_call + ((uint64_t)getpid() << 40) + 2 * (uint64_t)ordinal) * 2 + 1;
}

static xrt_status read_facts(const xrt_driver *cuda, int ordinal, gpu_facts *gpu, xrt_error *error) {
  *gpu = (gpu_facts){0};
  XRT_TRY(XRT_CUDA(cuda, error, cuDeviceGet, &gpu->handle, ordinal));
  XRT_TRY(XRT_CUDA(cuda, error, cuDeviceGetName, gpu->name, sizeof gpu->name - 1, gpu->handle));
  XRT_TRY(XRT_CUDA(cuda, error, cuDeviceGetPCIBusId, gpu->bus, sizeof gpu->bus - 1, gpu->handle));
  XRT_TRY(XRT_CUDA(cuda, error, cuDeviceTotalMem, &gpu->memory_bytes, gpu->handle));
  /* Older drivers do not know this attribute. */
  if (cuda->cuDeviceGetAttribute(&gpu->numa_node, CU_DEVICE_ATTRIBUTE_HOST_NUMA_ID, gpu->handle) !=
      CUDA_SUCCESS) {
    gpu->numa_node = -1;
  }
  XRT_TRY(XRT_CUDA(cuda, error, cuDeviceGetAttribute, &gpu->major,
                   CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, gpu->handle));
  return XRT_CUDA(cuda, error, cuDeviceGetAttribute, &gpu->minor,
                  CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, gpu->handle);
}

/* Ends the device's row of the table. */
static xrt_status add_links(xrt_writer *writer, const xrt_device *device, CUdevice from, xrt_pb_list *links,
                            xrt_error *error) {
  for (int ordinal = 0; ordinal < device->info.device_count; ordinal++) {
    CUdevice peer;
    int is_reachable = 0;
    XRT_TRY(XRT_CUDA(&device->cuda, error, cuDeviceGet, &peer, ordinal));
    if (peer != from)
      XRT_TRY(XRT_CUDA(&device->cuda, error, cuDeviceCanAccessPeer, &is_reachable, from, peer));
    if (!is_reachable) continue;
    xrt_write(writer, "%s%d", links->count ? "," : "", ordinal);
    tensorflow_InterconnectLink link = {
        .device_id = ordinal, .type = xrt_bytes_of("PeerAccess"), .strength = 1};
    xrt_writer_add(writer, links, XRT_ENCODE(writer, tensorflow_InterconnectLink, &link));
  }
  xrt_write_line(writer, "%s", links->count ? "" : "-");
  return XRT_OK;
}

static xrt_status add_device(xrt_writer *writer, const xrt_device *device, int ordinal, int64_t global_id,
                             xrt_pb_list *devices, xrt_error *error) {
  gpu_facts gpu;
  XRT_TRY(read_facts(&device->cuda, ordinal, &gpu, error));
  tensorflow_DeviceAttributes attributes = {
      .name = xrt_writer_device(writer, 0, ordinal),
      .device_type = xrt_bytes_of("GPU"),
      .memory_limit = (int64_t)gpu.memory_bytes,
      .has_locality = true,
      /* To TensorFlow a bus is a NUMA node, counted from 1. */
      .locality = {.bus_id = gpu.numa_node + 1, .numa_node = XRT_MAX(gpu.numa_node, 0), .has_links = true},
      .incarnation = incarnation_of(ordinal),
      .physical_device_desc =
          xrt_writer_string(writer, "device: %d, name: %s, pci bus id: %s, compute capability: %d.%d",
                            ordinal, gpu.name, gpu.bus, gpu.major, gpu.minor),
      .xla_global_id = global_id,
  };
  xrt_write(writer, "%3d  %9" PRId64 "  %-24s  sm_%-3d  %6zu MiB  %-12s  %4d  %016" PRIx64 "  ", ordinal,
            global_id, gpu.name, 10 * gpu.major + gpu.minor, gpu.memory_bytes >> 20, gpu.bus, gpu.numa_node,
            attributes.incarnation);
  XRT_TRY(add_links(writer, device, gpu.handle, &attributes.locality.links.link, error));
  xrt_writer_add(writer, devices, XRT_ENCODE(writer, tensorflow_DeviceAttributes, &attributes));
  return XRT_OK;
}

xrt_status xrt_describe_devices(const xrt_device *device, int64_t first_global_id,
                                xrt_description **out_description, xrt_error *error) {
  XRT_WRITER(writer, out_description, error);
  XRT_REQUIRE(device, error);
  if (first_global_id > INT32_MAX) return xrt_fail(error, XRT_INVALID_ARGUMENT, "a global id has 31 bits");
  xrt_write_line(&writer, "GPU  Global id  %-24s  Target  %10s  %-12s  NUMA  %-16s  Peers", "Name", "Memory",
                 "PCI bus", "Incarnation");
  tensorflow_DeviceList list = {0};
  for (int ordinal = 0; ordinal < device->info.device_count; ordinal++) {
    int64_t global_id = first_global_id < 0 ? -1 : first_global_id + ordinal;
    xrt_status status = add_device(&writer, device, ordinal, global_id, &list.devices, error);
    if (status == XRT_OK) continue;
    xrt_writer_abandon(&writer);
    return status;
  }
  return xrt_writer_finish(&writer, XRT_ENCODE(&writer, tensorflow_DeviceList, &list), out_description,
                           error);
}
