#include "emulator/driver/allocations.h"

#include <inttypes.h>
#include <sys/mman.h>

#include "emulator/driver/races.h"

/* Unused bytes on both sides, so that no allocation touches the next or is aligned more than CUDA promises.
 */
#define MARGIN ((size_t)256)
/* NaN in every floating-point type that has one. */
#define POISON 0xff
/* Poisoning makes pages resident, so only the start of a huge pool gets it. */
#define MAX_POISONED_BYTES ((size_t)256 << 20)
/* How many freed address ranges are held back from reuse, so that stale pointers are caught. */
#define QUARANTINE_LENGTH 32

static allocation **table; /* sorted by address */
static size_t table_count;

static size_t first_above(uint64_t address) {
  size_t low = 0;
  size_t high = table_count;
  while (low < high) {
    const size_t middle = (low + high) / 2;
    if (table[middle]->base <= address) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

static bool holds(const allocation *memory, uint64_t address) {
  return address - memory->base < memory->size;
}

allocation *allocation_find(uint64_t address) {
  /* Where in the table the last search for each page ended. An entry that is out of date only costs a search.
   */
  static uint32_t hints[1 << 14];
  uint32_t *hint = &hints[address / 4096 % COUNT_OF(hints)];
  if (*hint < table_count && holds(table[*hint], address)) return table[*hint];
  const size_t above = first_above(address);
  if (!above || !holds(table[above - 1], address)) return NULL;
  *hint = (uint32_t)(above - 1);
  return table[above - 1];
}

bool allocation_overlaps(uint64_t base, size_t size) {
  const size_t above = first_above(base);
  return allocation_find(base) || (above < table_count && table[above]->base - base < size);
}

bool allocation_is_visible(const allocation *memory, CUcontext context) {
  if (memory->kind == MEMORY_MAPPED) return memory->mapped_devices >> context->device & 1;
  if (memory->kind == MEMORY_MANAGED || allocation_is_on_host(memory)) return true;
  return memory->context == context || context->peers >> memory->context->device & 1;
}

CUresult allocation_check_range(const emu_range *range, CUcontext user) {
  const uint64_t address = (uintptr_t)range->address;
  const allocation *previous = NULL;
  for (size_t checked = 0; checked < range->bytes; checked = previous->base + previous->size - address) {
    const allocation *memory = allocation_find(address + checked);
    if (!memory && !previous) {
      return INVALID("%s (%p) is not in any allocation: it was freed, or never was device memory",
                     range->name, range->address);
    }
    if (previous && (!memory || previous->kind != MEMORY_MAPPED)) {
      return INVALID("%s (%zu bytes at offset %" PRId64 ") runs past the end of an allocation of %zu bytes",
                     range->name, range->bytes, (int64_t)(address - previous->base), previous->size);
    }
    if (user && !allocation_is_visible(memory, user)) {
      return INVALID("%s is in memory of device %d to which device %d has no access", range->name,
                     memory->context->device, user->device);
    }
    previous = memory;
  }
  return CUDA_SUCCESS;
}

bool emu_is_device_address(const void *address) {
  LOCK();
  return allocation_find((uintptr_t)address) != NULL;
}

static bool owns_pages(memory_kind kind) {
  return kind != MEMORY_MAPPED && kind != MEMORY_REGISTERED;
}

size_t allocation_mapped_size(const allocation *memory) {
  return owns_pages(memory->kind) ? memory->size + -memory->size % GRANULE : memory->size;
}

static bool uses_device_memory(memory_kind kind) {
  return kind == MEMORY_DEVICE || kind == MEMORY_GLOBAL;
}

static void trace_allocation(const allocation *memory, bool made) {
  if (memory->kind == MEMORY_GLOBAL || !emu_trace_begin(made ? "alloc" : "free")) return;
  emu_trace_pointer("ptr", host_pointer(memory->base));
  if (made) emu_trace_int("bytes", (long long)memory->size);
  emu_trace_end(memory->context->device, -1);
}

CUresult allocation_adopt(CUcontext context, memory_kind kind, uint64_t base, size_t size,
                          allocation **out_allocation) {
  static int ordinals[2]; /* on devices, and on the host */
  static uint64_t last_id;
  const size_t position = first_above(base);
  allocation *memory = malloc(sizeof *memory);
  if (!memory || !APPEND(table, table_count, memory)) {
    free(memory);
    return fail_host_memory();
  }
  *memory = (allocation){
      base, size, kind, context, .references = 1, .id = ++last_id, .range_base = base, .range_size = size};
  memory->memory_type = allocation_is_on_host(memory) ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
  if (kind != MEMORY_GLOBAL) memory->ordinal = ordinals[allocation_is_on_host(memory)]++;
  memmove(&table[position + 1], &table[position], (table_count - 1 - position) * sizeof(allocation *));
  table[position] = memory;
  if (uses_device_memory(kind)) context->bytes_in_use += size;
  emu_count_handle("allocation", 1);
  trace_allocation(memory, true);
  *out_allocation = memory;
  return CUDA_SUCCESS;
}

void allocation_poison(uint64_t base, size_t size) {
  if (emu_is_computing())
    memset(host_pointer(base), POISON, size < MAX_POISONED_BYTES ? size : MAX_POISONED_BYTES);
}

CUresult allocation_create(CUcontext context, memory_kind kind, size_t size, allocation **out_allocation) {
  const size_t total = device_memory_bytes();
  const size_t available = context->bytes_in_use < total ? total - context->bytes_in_use : 0;
  if (uses_device_memory(kind) && size > available) {
    return emu_fail(CUDA_ERROR_OUT_OF_MEMORY, "%zu bytes were asked for and device %d has %zu free", size,
                    context->device, available);
  }
  if (size > SIZE_MAX / 2) return fail_host_memory();
  void *pages = mmap(NULL, size + 2 * MARGIN, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (pages == MAP_FAILED) return fail_host_memory();
  const uint64_t base = (uintptr_t)pages + MARGIN;
  const CUresult status = allocation_adopt(context, kind, base, size, out_allocation);
  if (status != CUDA_SUCCESS) munmap(pages, size + 2 * MARGIN);
  return status;
}

void allocation_poison_unlocked(allocation *memory) {
  memory->references++;
  const int depth = suspend_lock();
  allocation_poison(memory->base, memory->size);
  resume_lock(depth);
  allocation_release(memory);
}

static void quarantine(void *pages, size_t size) {
  static struct {
    void *pages;
    size_t size;
  } held[QUARANTINE_LENGTH];
  static size_t next;
  if (size > MAX_POISONED_BYTES ||
      mmap(pages, size, PROT_NONE, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0) ==
          MAP_FAILED) {
    munmap(pages, size);
    return;
  }
  if (held[next].pages) munmap(held[next].pages, held[next].size);
  held[next].pages = pages;
  held[next].size = size;
  next = (next + 1) % QUARANTINE_LENGTH;
}

void allocation_release(allocation *memory) {
  if (--memory->references > 0) return;
  races_forget(memory->base, memory->size);
  if (owns_pages(memory->kind)) quarantine(host_pointer(memory->base - MARGIN), memory->size + 2 * MARGIN);
  free(memory);
}

void allocation_remove(allocation *memory) {
  trace_allocation(memory, false);
  const size_t above = first_above(memory->base);
  memmove(&table[above - 1], &table[above], (table_count - above) * sizeof(allocation *));
  table_count--;
  if (uses_device_memory(memory->kind)) memory->context->bytes_in_use -= memory->size;
  emu_count_handle("allocation", -1);
  allocation_release(memory);
}

void allocation_free_unlocked(allocation *memory) {
  memory->references++;
  allocation_remove(memory);
  if (memory->references == 1 && owns_pages(memory->kind) && memory->size > GRANULE) {
    /* In pieces, as the kernel makes other threads' page faults wait while it drops pages. */
    const int depth = suspend_lock();
    for (size_t done = 0; done + GRANULE <= memory->size; done += GRANULE) {
      madvise(host_pointer(memory->base - MARGIN + done), GRANULE, MADV_DONTNEED);
    }
    resume_lock(depth);
  }
  allocation_release(memory);
}

void allocation_discard_all(CUcontext context) {
  for (size_t i = table_count; i-- > 0;) {
    const memory_kind kind = table[i]->kind;
    if (table[i]->context != context || kind == MEMORY_MAPPED || kind == MEMORY_GLOBAL) continue;
    allocation_remove(table[i]);
    emu_count_handle("allocation", 1); /* the caller never freed it */
  }
}
