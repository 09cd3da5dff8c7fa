#include "emulator/driver/work.h"

void *work_create(const work_type *type, size_t size, CUcontext context, const char *name) {
  work *item = calloc(1, size);
  if (item) *item = (work){type, 1, context, name, COMPUTE_ALL};
  return item;
}

work *work_retain(work *item) {
  if (item) item->references++;
  return item;
}

void work_release(work *item) {
  if (!item || --item->references > 0) return;
  if (item->type->destroy) item->type->destroy(item);
  free(item);
}

static bool contains(const allocation *memory, const emu_range *range) {
  const uint64_t offset = (uintptr_t)range->address - memory->base;
  return offset < memory->size && range->bytes <= memory->size - offset;
}

CUresult work_check_ranges(const work *item) {
  /* The rows of a pitched copy are many, and lie in one allocation. */
  enum { MANY_RANGES = 64 };
  const allocation *passed = NULL;
  for (size_t i = 0; i < item->range_count; i++) {
    const emu_range *range = &item->ranges[i];
    if (passed && contains(passed, range)) continue;
    const CUresult status = allocation_check_range(range, item->reaches_peers ? NULL : item->context);
    if (status != CUDA_SUCCESS) return emu_fail(status, "%s: %s", item->name, emu_error_detail());
    if (range->bytes && item->range_count > MANY_RANGES) passed = allocation_find((uintptr_t)range->address);
  }
  return CUDA_SUCCESS;
}

CUresult work_run_now(const work *item) {
  if (!work_has_effect(item)) return CUDA_SUCCESS;
  TRY(work_check_ranges(item));
  const int depth = suspend_lock();
  const CUresult status = item->type->run(item, NULL);
  resume_lock(depth);
  return status;
}

memory_home memory_home_of(const void *address) {
  const allocation *memory = allocation_find((uintptr_t)address);
  if (!memory) return (memory_home){-1};
  return (memory_home){memory->kind == MEMORY_GLOBAL ? MEMORY_DEVICE : (int)memory->kind, memory->context};
}

CUresult memory_home_check_same(memory_home before, memory_home after) {
  if (before.kind == after.kind && before.context == after.context) return CUDA_SUCCESS;
  return INVALID("an update cannot move an operand to another kind of memory or another device");
}

CUresult span_of_rows(size_t width, size_t rows, size_t pitch, size_t *out_bytes) {
  *out_bytes = 0;
  if (!width || !rows) return CUDA_SUCCESS;
  REQUIRE(rows == 1 || pitch >= width);
  if (__builtin_mul_overflow(rows - 1, pitch, out_bytes) ||
      __builtin_add_overflow(*out_bytes, width, out_bytes)) {
    return INVALID("%zu rows with a pitch of %zu do not fit in memory", rows, pitch);
  }
  return CUDA_SUCCESS;
}
