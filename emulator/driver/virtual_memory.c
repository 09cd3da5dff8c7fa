/* Virtual memory management. Physical memory is an anonymous file, so two mappings of it really alias. */
#include <sys/mman.h>
#include <unistd.h>

#include "emulator/driver/allocations.h"
#include "emulator/driver/stream.h"

#define RESERVATION_FLAGS (MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE)

typedef struct {
  handle_header handle;
  int references; /* the caller's, and one for each mapping */
  int file;
  size_t size;
  CUcontext context;
  bool poisoned;
} physical_memory;

typedef struct {
  uint64_t base;
  size_t size;
} reservation;

static reservation *reservations;
static size_t reservation_count;

static reservation *find_reservation(uint64_t base, size_t size) {
  for (size_t i = 0; i < reservation_count; i++) {
    const uint64_t offset = base - reservations[i].base;
    if (offset < reservations[i].size && size <= reservations[i].size - offset) return &reservations[i];
  }
  return NULL;
}

EMU_EXPORT CUresult cuMemGetAllocationGranularity(size_t *out_size, const CUmemAllocationProp *properties,
                                                  CUmemAllocationGranularity_flags option) {
  API();
  REQUIRE(out_size && properties);
  *out_size = GRANULE;
  return CUDA_SUCCESS;
}

EMU_EXPORT CUresult cuMemAddressReserve(CUdeviceptr *out_address, size_t size, size_t alignment,
                                        CUdeviceptr hint, unsigned long long flags) {
  API();
  REQUIRE(out_address && flags == 0 && size > 0 && size % GRANULE == 0 && (alignment & (alignment - 1)) == 0);
  if (alignment < GRANULE) alignment = GRANULE;
  REQUIRE(size < SIZE_MAX - alignment);
  char *pages = mmap(NULL, size + alignment, PROT_NONE, RESERVATION_FLAGS, -1, 0);
  if (pages == MAP_FAILED) return fail_host_memory();
  const size_t head = -(uintptr_t)pages % alignment;
  if (head) munmap(pages, head);
  munmap(pages + head + size, alignment - head);
  *out_address = (uintptr_t)pages + head;
  if (APPEND(reservations, reservation_count, ((reservation){*out_address, size}))) return CUDA_SUCCESS;
  munmap(pages + head, size);
  return fail_host_memory();
}

EMU_EXPORT CUresult cuMemAddressFree(CUdeviceptr address, size_t size) {
  CLEANUP_API();
  reservation *found = find_reservation(address, size);
  if (!found || found->size != size) return INVALID("that range is not a whole reservation");
  if (allocation_overlaps(address, size)) return INVALID("part of the reservation is still mapped");
  munmap(host_pointer(address), size);
  *found = reservations[--reservation_count];
  return CUDA_SUCCESS;
}

static void release_physical(physical_memory *memory) {
  if (--memory->references > 0) return;
  handle_unregister(&memory->handle);
  memory->context->bytes_in_use -= memory->size;
  if (memory->file >= 0) close(memory->file);
  free(memory);
}

EMU_EXPORT CUresult cuMemCreate(CUmemGenericAllocationHandle *out_handle, size_t size,
                                const CUmemAllocationProp *properties, unsigned long long flags) {
  API();
  REQUIRE(out_handle && properties && flags == 0 && size > 0 && size % GRANULE == 0);
  REQUIRE(properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE);
  TRY(device_check(properties->location.id));
  CUcontext context = context_of_device(properties->location.id);
  if (size > device_memory_bytes() || context->bytes_in_use > device_memory_bytes() - size) {
    return emu_fail(CUDA_ERROR_OUT_OF_MEMORY, "device %d does not have %zu bytes free", context->device,
                    size);
  }
  physical_memory *memory = malloc(sizeof *memory);
  if (!memory) return fail_host_memory();
  *memory = (physical_memory){
      .references = 1, .file = memfd_create("device memory", MFD_CLOEXEC), .size = size, .context = context};
  context->bytes_in_use += size;
  if (memory->file < 0 || ftruncate(memory->file, (off_t)size) != 0 ||
      handle_register(&memory->handle, HANDLE_PHYSICAL_MEMORY, NULL) != CUDA_SUCCESS) {
    release_physical(memory);
    return fail_host_memory();
  }
  *out_handle = (uintptr_t)memory;
  return CUDA_SUCCESS;
}

EMU_EXPORT CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
  CLEANUP_API();
  TRY(handle_check(host_pointer(handle), HANDLE_PHYSICAL_MEMORY));
  release_physical(host_pointer(handle));
  return CUDA_SUCCESS;
}

EMU_EXPORT CUresult cuMemMap(CUdeviceptr address, size_t size, size_t offset,
                             CUmemGenericAllocationHandle handle, unsigned long long flags) {
  API();
  physical_memory *physical = host_pointer(handle);
  TRY(handle_check(physical, HANDLE_PHYSICAL_MEMORY));
  REQUIRE(flags == 0 && offset == 0 && address % GRANULE == 0 && size % GRANULE == 0);
  REQUIRE(size > 0 && size <= physical->size);
  const reservation *range = find_reservation(address, size);
  if (!range || allocation_overlaps(address, size)) {
    return INVALID("the range is not reserved, or is already mapped");
  }
  if (mmap(host_pointer(address), size, PROT_READ | PROT_WRITE, MAP_FIXED | MAP_SHARED, physical->file, 0) ==
      MAP_FAILED) {
    return fail_host_memory();
  }
  allocation *mapping;
  TRY(allocation_adopt(physical->context, MEMORY_MAPPED, address, size, &mapping));
  mapping->physical = &physical->handle;
  mapping->range_base = range->base;
  mapping->range_size = range->size;
  physical->references++;
  if (!physical->poisoned) allocation_poison(address, size);
  physical->poisoned = true;
  return CUDA_SUCCESS;
}

static CUresult check_whole_mappings(uint64_t address, size_t size) {
  REQUIRE(size > 0);
  for (size_t checked = 0; checked < size;) {
    const allocation *mapping = allocation_find(address + checked);
    if (!mapping || mapping->kind != MEMORY_MAPPED || mapping->base != address + checked ||
        mapping->size > size - checked) {
      return INVALID("the range does not consist of whole mappings");
    }
    checked += mapping->size;
  }
  return CUDA_SUCCESS;
}

EMU_EXPORT CUresult cuMemUnmap(CUdeviceptr address, size_t size) {
  CLEANUP_API();
  TRY(check_whole_mappings(address, size));
  stream_wait_for_all(allocation_find(address)->context);
  TRY(check_whole_mappings(address, size));
  for (size_t done = 0; done < size;) {
    allocation *mapping = allocation_find(address + done);
    done += mapping->size;
    release_physical((physical_memory *)mapping->physical);
    allocation_remove(mapping);
  }
  /* Left writable, because a peer's kernel may still be running in it. */
  if (mmap(host_pointer(address), size, PROT_READ | PROT_WRITE, MAP_FIXED | RESERVATION_FLAGS, -1, 0) ==
      MAP_FAILED) {
    return fail_host_memory();
  }
  return CUDA_SUCCESS;
}

EMU_EXPORT CUresult cuMemSetAccess(CUdeviceptr address, size_t size, const CUmemAccessDesc *accesses,
                                   size_t count) {
  API();
  REQUIRE(accesses && count > 0);
  TRY(check_whole_mappings(address, size));
  for (const CUmemAccessDesc *access = accesses; access < accesses + count; access++) {
    REQUIRE(access->location.type == CU_MEM_LOCATION_TYPE_DEVICE);
    TRY(device_check(access->location.id));
    const uint32_t bit = 1U << access->location.id;
    for (size_t done = 0; done < size;) {
      allocation *mapping = allocation_find(address + done);
      mapping->mapped_devices &= ~bit;
      if (access->flags != CU_MEM_ACCESS_FLAGS_PROT_NONE) mapping->mapped_devices |= bit;
      done += mapping->size;
    }
  }
  return CUDA_SUCCESS;
}

EMU_EXPORT CUresult cuMemRetainAllocationHandle(CUmemGenericAllocationHandle *out_handle, void *address) {
  API();
  const allocation *mapping = allocation_find((uintptr_t)address);
  REQUIRE(out_handle && mapping && mapping->kind == MEMORY_MAPPED);
  ((physical_memory *)mapping->physical)->references++;
  *out_handle = (uintptr_t)mapping->physical;
  return CUDA_SUCCESS;
}
