/* Initialisation, and what the devices say of themselves. They are H100s but for the chosen capability. */
#include <stdio.h>

#include "emulator/driver/context.h"

#define FIRST_PCI_BUS 0xe0

static _Atomic bool initialized;

CUresult begin_call(const char *function) {
  this_thread.call = function;
  if (!initialized) return emu_fail(CUDA_ERROR_NOT_INITIALIZED, "%s was called before cuInit", function);
  if (this_thread.in_host_function) {
    return emu_fail(CUDA_ERROR_NOT_PERMITTED, "%s was called from a host function", function);
  }
  return CUDA_SUCCESS;
}

EMU_EXPORT CUresult cuInit(unsigned flags) {
  ENTER();
  LOCK();
  REQUIRE(flags == 0);
  if (settings.invalid_variable) return INVALID("XRT_EMULATOR_%s has a bad value", settings.invalid_variable);
  if (!settings.devices) return emu_fail(CUDA_ERROR_NO_DEVICE, "XRT_EMULATOR_DEVICES is 0");
  if (initialized) return CUDA_SUCCESS;
  for (int device = 0; device < MAX_DEVICES; device++) context_of_device(device)->device = device;
  initialized = true;
  return CUDA_SUCCESS;
}

EMU_EXPORT CUresult cuDriverGetVersion(int *out_version) {
  ENTER();
  REQUIRE(out_version);
  *out_version = (int)settings.driver_version;
  return CUDA_SUCCESS;
}

CUresult device_check(CUdevice device) {
  if (device >= 0 && (uint64_t)device < settings.devices) return CUDA_SUCCESS;
  return emu_fail(CUDA_ERROR_INVALID_DEVICE, "there is no device %d; XRT_EMULATOR_DEVICES is %d", device,
                  (int)settings.devices);
}

size_t device_memory_bytes(void) {
  return settings.memory_mb << 20;
}

#define ATTRIBUTE(name) [CU_DEVICE_ATTRIBUTE_##name]

/* Attributes that are not listed are 0. */
static const int fixed_attributes[CU_DEVICE_ATTRIBUTE_MAX] = {
    ATTRIBUTE(MAX_THREADS_PER_BLOCK) = MAX_BLOCK_THREADS,
    ATTRIBUTE(MAX_BLOCK_DIM_X) = MAX_BLOCK_THREADS,
    ATTRIBUTE(MAX_BLOCK_DIM_Y) = MAX_BLOCK_THREADS,
    ATTRIBUTE(MAX_BLOCK_DIM_Z) = MAX_BLOCK_DEPTH,
    ATTRIBUTE(MAX_GRID_DIM_X) = MAX_GRID_WIDTH,
    ATTRIBUTE(MAX_GRID_DIM_Y) = MAX_GRID_HEIGHT,
    ATTRIBUTE(MAX_GRID_DIM_Z) = MAX_GRID_HEIGHT,
    ATTRIBUTE(WARP_SIZE) = 32,
    ATTRIBUTE(MAX_PITCH) = 2147483647,
    ATTRIBUTE(MAX_SHARED_MEMORY_PER_BLOCK) = DEFAULT_SHARED_BYTES,
    ATTRIBUTE(RESERVED_SHARED_MEMORY_PER_BLOCK) = 1024,
    ATTRIBUTE(TOTAL_CONSTANT_MEMORY) = 65536,
    ATTRIBUTE(MAX_REGISTERS_PER_BLOCK) = 65536,
    ATTRIBUTE(MAX_REGISTERS_PER_MULTIPROCESSOR) = 65536,
    ATTRIBUTE(CLOCK_RATE) = 1980000,
    ATTRIBUTE(MEMORY_CLOCK_RATE) = 2619000,
    ATTRIBUTE(GLOBAL_MEMORY_BUS_WIDTH) = 5120,
    ATTRIBUTE(L2_CACHE_SIZE) = 52428800,
    ATTRIBUTE(MULTIPROCESSOR_COUNT) = 132,
    ATTRIBUTE(MAX_THREADS_PER_MULTIPROCESSOR) = 2048,
    ATTRIBUTE(MAX_BLOCKS_PER_MULTIPROCESSOR) = 32,
    ATTRIBUTE(ECC_ENABLED) = 1,
    ATTRIBUTE(ASYNC_ENGINE_COUNT) = 3,
    ATTRIBUTE(CONCURRENT_KERNELS) = 1,
    ATTRIBUTE(UNIFIED_ADDRESSING) = 1,
    ATTRIBUTE(CAN_MAP_HOST_MEMORY) = 1,
    ATTRIBUTE(CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM) = 1,
    ATTRIBUTE(HOST_REGISTER_SUPPORTED) = 1,
    ATTRIBUTE(MANAGED_MEMORY) = 1,
    ATTRIBUTE(STREAM_PRIORITIES_SUPPORTED) = 1,
    ATTRIBUTE(COOPERATIVE_LAUNCH) = 1,
    ATTRIBUTE(VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED) = 1,
};

static int shared_bytes_per_block(void) {
  switch (settings.capability) {
    case 80:
    case 87:
      return 163 * 1024;
    case 90:
    case 100:
    case 103:
      return 227 * 1024;
    default:
      return (settings.capability > 80 ? 99 : 64) * 1024;
  }
}

int device_attribute(CUdevice_attribute attribute, CUdevice device) {
  switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
      return (int)settings.capability / 10;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR:
      return (int)settings.capability % 10;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN:
      return shared_bytes_per_block();
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR:
      return shared_bytes_per_block() +
             fixed_attributes[CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK];
    case CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH:
    case CU_DEVICE_ATTRIBUTE_TENSOR_MAP_ACCESS_SUPPORTED:
      return settings.capability >= 90;
    case CU_DEVICE_ATTRIBUTE_PCI_BUS_ID:
      return FIRST_PCI_BUS + device;
    case CU_DEVICE_ATTRIBUTE_NUMA_ID:
      return -1;
    default:
      return fixed_attributes[attribute];
  }
}

EMU_EXPORT CUresult cuDeviceGetCount(int *out_count) {
  API();
  REQUIRE(out_count);
  *out_count = (int)settings.devices;
  return CUDA_SUCCESS;
}

EMU_EXPORT CUresult cuDeviceGet(CUdevice *out_device, int ordinal) {
  API();
  REQUIRE(out_device);
  TRY(device_check(ordinal));
  *out_device = ordinal;
  return CUDA_SUCCESS;
}

EMU_EXPORT CUresult cuDeviceGetAttribute(int *out_value, CUdevice_attribute attribute, CUdevice device) {
  API();
  REQUIRE(out_value && attribute > 0 && attribute < CU_DEVICE_ATTRIBUTE_MAX);
  TRY(device_check(device));
  *out_value = device_attribute(attribute, device);
  return CUDA_SUCCESS;
}

EMU_EXPORT CUresult cuDeviceGetName(char *name, int capacity, CUdevice device) {
  API();
  REQUIRE(name && capacity > 0);
  TRY(device_check(device));
  if (settings.capability == 90) {
    snprintf(name, (size_t)capacity, "NVIDIA H100 80GB HBM3");
  } else {
    snprintf(name, (size_t)capacity, "Emulated sm_%d", (int)settings.capability);
  }
  return CUDA_SUCCESS;
}

EMU_EXPORT CUresult cuDeviceGetPCIBusId(char *text, int capacity, CUdevice device) {
  API();
  REQUIRE(text && capacity > 0);
  TRY(device_check(device));
  snprintf(text, (size_t)capacity, "0000:%02X:00.0", FIRST_PCI_BUS + device);
  return CUDA_SUCCESS;
}

EMU_EXPORT CUresult cuDeviceGetUuid(CUuuid *out_uuid, CUdevice device) {
  API();
  REQUIRE(out_uuid);
  TRY(device_check(device));
  memset(out_uuid, FIRST_PCI_BUS + device, sizeof *out_uuid);
  return CUDA_SUCCESS;
}

EMU_EXPORT CUresult cuDeviceTotalMem(size_t *out_bytes, CUdevice device) {
  API();
  REQUIRE(out_bytes);
  TRY(device_check(device));
  *out_bytes = device_memory_bytes();
  return CUDA_SUCCESS;
}

EMU_EXPORT CUresult cuDeviceCanAccessPeer(int *out_can, CUdevice device, CUdevice peer) {
  API();
  REQUIRE(out_can);
  TRY(device_check(device));
  TRY(device_check(peer));
  *out_can = device != peer;
  return CUDA_SUCCESS;
}

EMU_EXPORT CUresult cuDeviceGetP2PAttribute(int *out_value, CUdevice_P2PAttribute attribute, CUdevice device,
                                            CUdevice peer) {
  API();
  REQUIRE(out_value);
  TRY(device_check(device));
  TRY(device_check(peer));
  if (device == peer) return emu_fail(CUDA_ERROR_INVALID_DEVICE, "device %d is not its own peer", device);
  *out_value = attribute == CU_DEVICE_P2P_ATTRIBUTE_ACCESS_SUPPORTED ||
               attribute == CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED;
  return CUDA_SUCCESS;
}

/* Graphs hold no memory of their own here. */
EMU_EXPORT CUresult cuDeviceGraphMemTrim(CUdevice device) {
  API();
  return device_check(device);
}
