/* Allocating, registering and asking about memory. */
#include "emulator/driver/allocations.h"
#include "emulator/driver/stream.h"

static CUresult allocate(memory_kind kind, size_t size, void *out_address) {
  CUcontext context;
  TRY(context_current(&context));
  REQUIRE(out_address && size > 0);
  TRY(emu_check_unsafe_call(this_thread.call));
  allocation *memory;
  TRY(allocation_create(context, kind, size, &memory));
  memcpy(out_address, &memory->base, sizeof memory->base);
  allocation_poison_unlocked(memory);
  return CUDA_SUCCESS;
}

static allocation *find_to_free(uint64_t address, memory_kind kind) {
  allocation *memory = allocation_find(address);
  if (!memory || memory->base != address) return NULL;
  return memory->kind == kind || (kind == MEMORY_DEVICE && memory->kind == MEMORY_MANAGED) ? memory : NULL;
}

/* As on a GPU, freeing waits for the device. After a fault it frees all the same, and reports the fault. */
static CUresult deallocate(memory_kind kind, uint64_t address) {
  TRY(context_check(this_thread.context));
  TRY(emu_check_unsafe_call(this_thread.call));
  allocation *memory = find_to_free(address, kind);
  if (memory) {
    stream_wait_for_all(memory->context);
    memory = find_to_free(address, kind);
  }
  if (!memory) {
    return emu_fail(
        kind == MEMORY_REGISTERED ? CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED : CUDA_ERROR_INVALID_VALUE,
        "%p is not the start of an allocation that %s frees", host_pointer(address), this_thread.call);
  }
  CUcontext context = memory->context;
  allocation_free_unlocked(memory);
  return context_health(context);
}

EMU_EXPORT CUresult cuMemAlloc(CUdeviceptr *out_address, size_t size) {
  API();
  return allocate(MEMORY_DEVICE, size, out_address);
}

EMU_EXPORT CUresult cuMemAllocManaged(CUdeviceptr *out_address, size_t size, unsigned flags) {
  API();
  REQUIRE(flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST);
  return allocate(MEMORY_MANAGED, size, out_address);
}

EMU_EXPORT CUresult cuMemAllocHost(void **out_address, size_t size) {
  API();
  return allocate(MEMORY_PINNED, size, (void *)out_address);
}

EMU_EXPORT CUresult cuMemHostAlloc(void **out_address, size_t size, unsigned flags) {
  API();
  REQUIRE(flags <= (CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP | CU_MEMHOSTALLOC_WRITECOMBINED));
  return allocate(MEMORY_PINNED, size, (void *)out_address);
}

EMU_EXPORT CUresult cuMemFree(CUdeviceptr address) {
  CLEANUP_API();
  return address ? deallocate(MEMORY_DEVICE, address) : CUDA_SUCCESS;
}

EMU_EXPORT CUresult cuMemFreeHost(void *address) {
  CLEANUP_API();
  return address ? deallocate(MEMORY_PINNED, (uintptr_t)address) : CUDA_SUCCESS;
}

EMU_EXPORT CUresult cuMemHostRegister(void *address, size_t size, unsigned flags) {
  API();
  CUcontext context;
  TRY(context_current(&context));
  REQUIRE(address && size > 0 && flags < 2 * CU_MEMHOSTREGISTER_READ_ONLY);
  TRY(emu_check_unsafe_call(__func__));
  if (allocation_overlaps((uintptr_t)address, size)) {
    return emu_fail(CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED, "the range at %p overlaps known memory",
                    address);
  }
  allocation *memory;
  return allocation_adopt(context, MEMORY_REGISTERED, (uintptr_t)address, size, &memory);
}

EMU_EXPORT CUresult cuMemHostUnregister(void *address) {
  CLEANUP_API();
  return deallocate(MEMORY_REGISTERED, (uintptr_t)address);
}

EMU_EXPORT CUresult cuMemHostGetDevicePointer(CUdeviceptr *out_address, void *address, unsigned flags) {
  API();
  TRY(context_check(this_thread.context));
  REQUIRE(out_address && flags == 0);
  const allocation *memory = allocation_find((uintptr_t)address);
  if (!memory || !allocation_is_on_host(memory)) return INVALID("%p is not pinned host memory", address);
  *out_address = (uintptr_t)address;
  return CUDA_SUCCESS;
}

EMU_EXPORT CUresult cuMemGetInfo(size_t *out_free, size_t *out_total) {
  API();
  CUcontext context;
  TRY(context_current(&context));
  const size_t total = device_memory_bytes();
  if (out_free) *out_free = context->bytes_in_use < total ? total - context->bytes_in_use : 0;
  if (out_total) *out_total = total;
  return CUDA_SUCCESS;
}

EMU_EXPORT CUresult cuMemGetAddressRange(CUdeviceptr *out_base, size_t *out_size, CUdeviceptr address) {
  API();
  TRY(context_check(this_thread.context));
  const allocation *memory = allocation_find(address);
  if (!memory) return emu_fail(CUDA_ERROR_NOT_FOUND, "%p is not in any allocation", host_pointer(address));
  if (out_base) *out_base = memory->base;
  if (out_size) *out_size = memory->size;
  return CUDA_SUCCESS;
}

static __attribute__((noinline)) bool is_addressable(const allocation *memory) {
  return memory->size && this_thread.context && allocation_is_visible(memory, this_thread.context);
}

#define STORE(type, value) (memcpy(out, &(type){value}, sizeof(type)), CUDA_SUCCESS)

/* For an unknown address, `memory` is all zeros, and so is each attribute. */
static inline __attribute__((always_inline)) CUresult get_attribute(void *out, CUpointer_attribute attribute,
                                                                    const allocation *memory,
                                                                    CUdeviceptr address) {
  REQUIRE(out);
  switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT:
      return STORE(CUcontext, memory->kind == MEMORY_MAPPED ? NULL : memory->context);
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
      return STORE(unsigned, memory->memory_type);
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
      return STORE(CUdeviceptr, is_addressable(memory) ? address : 0);
    case CU_POINTER_ATTRIBUTE_HOST_POINTER:
      return STORE(uintptr_t, allocation_is_on_host(memory) || memory->kind == MEMORY_MANAGED ? address : 0);
    case CU_POINTER_ATTRIBUTE_BUFFER_ID:
      return STORE(unsigned long long, memory->id);
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
      return STORE(unsigned, memory->kind == MEMORY_MANAGED);
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
      return STORE(int, memory->context ? memory->context->device : 0);
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
      return STORE(CUdeviceptr, memory->range_base);
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
      return STORE(size_t, memory->range_size);
    case CU_POINTER_ATTRIBUTE_MAPPED:
      return STORE(unsigned, memory->size != 0);
    case CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR:
      return STORE(CUdeviceptr, memory->base);
    case CU_POINTER_ATTRIBUTE_MAPPING_SIZE:
      return STORE(size_t, allocation_mapped_size(memory));
    case CU_POINTER_ATTRIBUTE_ACCESS_FLAGS:
      return STORE(unsigned, is_addressable(memory) ? CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READWRITE : 0);
    default:
      return emu_fail(CUDA_ERROR_NOT_SUPPORTED, "pointer attribute %d is not emulated", attribute);
  }
}

EMU_EXPORT CUresult cuPointerGetAttribute(void *out, CUpointer_attribute attribute, CUdeviceptr address) {
  API();
  const allocation *memory = allocation_find(address);
  if (!memory) return INVALID("%p is not in any allocation", host_pointer(address));
  if (attribute == CU_POINTER_ATTRIBUTE_DEVICE_POINTER) {
    TRY(context_check(this_thread.context));
    if (!is_addressable(memory))
      return INVALID("kernels of the current context cannot use %p", host_pointer(address));
  }
  return get_attribute(out, attribute, memory, address);
}

static inline __attribute__((always_inline)) CUresult get_attributes(unsigned count,
                                                                     const CUpointer_attribute *attributes,
                                                                     void *const *outs, CUdeviceptr address) {
  REQUIRE(attributes && outs);
  static const allocation unknown;
  const allocation *memory = allocation_find(address);
  if (!memory) memory = &unknown;
  for (const CUpointer_attribute *end = attributes + count; attributes < end; attributes++)
    TRY(get_attribute(*outs++, *attributes, memory, address));
  return CUDA_SUCCESS;
}

EMU_EXPORT CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute *attributes, void **outs,
                                           CUdeviceptr address) {
  ENTER();
  pthread_mutex_lock(&driver_mutex);
  CUresult status = shortcut_is_open() ? CUDA_SUCCESS : begin_call(__func__);
  if (status == CUDA_SUCCESS) status = get_attributes(count, attributes, outs, address);
  pthread_mutex_unlock(&driver_mutex);
  return status;
}
