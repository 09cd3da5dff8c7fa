/* The set of live handles, and how many objects of each kind exist. */
#include <search.h>

#include "emulator/driver/context.h"
#include "emulator/driver/control.h"

#define MAX_COUNTED_KINDS 64

static const char *const kind_names[] = {
    [HANDLE_STREAM] = "stream",         [HANDLE_EVENT] = "event",
    [HANDLE_MODULE] = "module",         [HANDLE_FUNCTION] = "function",
    [HANDLE_GRAPH] = "graph",           [HANDLE_NODE] = "graph node",
    [HANDLE_GRAPH_EXEC] = "graph exec", [HANDLE_PHYSICAL_MEMORY] = "physical memory",
};

static void *live_handles;
static int64_t handle_counts[COUNT_OF(kind_names)];
static struct {
  const char *kind;
  int64_t count;
} other_counts[MAX_COUNTED_KINDS];

static int compare_addresses(const void *left, const void *right) {
  return ((uintptr_t)left > (uintptr_t)right) - ((uintptr_t)left < (uintptr_t)right);
}

CUresult handle_register(handle_header *handle, handle_kind kind, CUcontext context) {
  *handle = (handle_header){kind, context, context ? context->generation : 0};
  if (!tsearch(handle, &live_handles, compare_addresses)) return fail_host_memory();
  handle_counts[kind]++;
  return CUDA_SUCCESS;
}

void handle_unregister(handle_header *handle) {
  if (tdelete(handle, &live_handles, compare_addresses)) handle_counts[handle->kind]--;
}

bool handle_is_live(const void *handle, handle_kind kind) {
  return handle && tfind(handle, &live_handles, compare_addresses) &&
         ((const handle_header *)handle)->kind == kind;
}

CUresult handle_check(const void *handle, handle_kind kind) {
  if (!handle_is_live(handle, kind)) {
    const bool is_graph_object = kind == HANDLE_GRAPH || kind == HANDLE_NODE || kind == HANDLE_GRAPH_EXEC;
    return emu_fail(is_graph_object ? CUDA_ERROR_INVALID_VALUE : CUDA_ERROR_INVALID_HANDLE,
                    "%p is not a live %s", handle, kind_names[kind]);
  }
  const handle_header *header = handle;
  if (!header->context || header->generation == header->context->generation) return CUDA_SUCCESS;
  return emu_fail(CUDA_ERROR_CONTEXT_IS_DESTROYED,
                  "this %s was made before its context was released or reset", kind_names[kind]);
}

void emu_count_handle(const char *kind, int change) {
  LOCK();
  for (size_t i = 0; i < MAX_COUNTED_KINDS; i++) {
    if (other_counts[i].kind && strcmp(other_counts[i].kind, kind) != 0) continue;
    other_counts[i].kind = kind;
    other_counts[i].count += change;
    return;
  }
}

int64_t xrt_emulator_live(const char *kind) {
  LOCK();
  int64_t total = 0;
  for (size_t i = 0; i < COUNT_OF(kind_names); i++) {
    if (!kind || strcmp(kind, kind_names[i]) == 0) total += handle_counts[i];
  }
  for (size_t i = 0; i < MAX_COUNTED_KINDS && other_counts[i].kind; i++) {
    if (!kind || strcmp(kind, other_counts[i].kind) == 0) total += other_counts[i].count;
  }
  return total;
}
