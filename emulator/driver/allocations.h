/* The table of all memory that a device can use. */
#ifndef XRT_EMULATOR_DRIVER_ALLOCATIONS_H
#define XRT_EMULATOR_DRIVER_ALLOCATIONS_H

#include "emulator/driver/context.h"

#define GRANULE ((size_t)2 << 20)

typedef enum {
  MEMORY_DEVICE,
  MEMORY_MANAGED,
  MEMORY_GLOBAL,     /* a module's variable */
  MEMORY_MAPPED,     /* by cuMemMap; its pages belong to the reservation */
  MEMORY_PINNED,     /* by cuMemHostAlloc */
  MEMORY_REGISTERED, /* by cuMemHostRegister; its pages belong to the caller */
} memory_kind;

typedef struct allocation {
  uint64_t base;
  size_t size;
  memory_kind kind;
  CUcontext context;
  int references; /* the table's, and one for each running operation that uses it */
  int ordinal;    /* its name in a trace */
  uint64_t id;
  const char *symbol;      /* of a global */
  uint32_t mapped_devices; /* of mapped memory: a bit for each device that has been given access */
  handle_header *physical; /* of mapped memory */
  CUmemorytype memory_type;
  uint64_t range_base; /* the allocation itself, or the reservation that mapped memory lies in */
  size_t range_size;
} allocation;

/* Fresh memory that is aligned to 256 bytes and no more. */
CUresult allocation_create(CUcontext context, memory_kind kind, size_t size, allocation **out_allocation);
/* Enters pages that someone else owns. */
CUresult allocation_adopt(CUcontext context, memory_kind kind, uint64_t base, size_t size,
                          allocation **out_allocation);
/* Takes it out of the table; its pages go when no operation uses them. */
void allocation_remove(allocation *memory);
void allocation_release(allocation *memory);
void allocation_discard_all(CUcontext context);
void allocation_poison(uint64_t base, size_t size);
/* These let go of the lock while they touch the pages, which for a model's weights takes long. */
void allocation_poison_unlocked(allocation *memory);
void allocation_free_unlocked(allocation *memory);

allocation *allocation_find(uint64_t address);
bool allocation_overlaps(uint64_t base, size_t size);

static inline bool allocation_is_on_host(const allocation *memory) {
  return memory->kind == MEMORY_PINNED || memory->kind == MEMORY_REGISTERED;
}

/* How much is mapped from its base on. The driver's own allocations fill whole pages of a GPU, so a kernel
 * that reads a little past one faults only if it ends with its last page. */
size_t allocation_mapped_size(const allocation *memory);
/* Whether kernels of `context` may use it. */
bool allocation_is_visible(const allocation *memory, CUcontext context);

/* Checks that a range lies in one allocation, or in adjacent mappings, that `user` can see; any will do if
 * `user` is NULL. Fails with CUDA_ERROR_INVALID_VALUE. */
CUresult allocation_check_range(const emu_range *range, CUcontext user);

#endif
