#include "emulator/libraries/common/support.h"

#include <stdlib.h>
#include <string.h>

size_t saturating_size(size_t a, size_t b, size_t c) {
  size_t result;
  if (__builtin_mul_overflow(a, b, &result) || __builtin_add_overflow(result, c, &result)) return SIZE_MAX;
  return result;
}

double *values_allocate(size_t count) {
  return count < PTRDIFF_MAX / sizeof(double) ? calloc(count + 1, sizeof(double)) : NULL;
}

CUresult out_of_host_memory(void) {
  emu_fail(CUDA_ERROR_OUT_OF_MEMORY, "the host has no memory left for the emulated computation");
  return CUDA_ERROR_OUT_OF_MEMORY;
}

void workspace_scribble(void *workspace, size_t bytes) {
  enum { END_BYTES = 16384, NOT_A_NUMBER = 0xff };
  if (!workspace) return;
  size_t end_bytes = bytes < END_BYTES ? bytes : END_BYTES;
  memset(workspace, NOT_A_NUMBER, end_bytes);
  memset((char *)workspace + bytes - end_bytes, NOT_A_NUMBER, end_bytes);
}

bool version_property(libraryPropertyType which, int major, int minor, int patch, int *value) {
  const int parts[] = {[MAJOR_VERSION] = major, [MINOR_VERSION] = minor, [PATCH_LEVEL] = patch};
  REQUIRE(value && (size_t)which < COUNT_OF(parts), false, "property %d is unknown, or its result is null",
          which);
  *value = parts[which];
  return true;
}

const char *detail_or(const char *fallback) {
  return *emu_error_detail() ? emu_error_detail() : fallback;
}

void *library_handle_create(const char *kind, size_t size) {
  int device = emu_current_device();
  if (device < 0) {
    emu_fail(0, "a %s needs a current CUDA context", kind);
    return NULL;
  }
  if (emu_check_unsafe_call(kind) != CUDA_SUCCESS) return NULL;
  library_handle *handle = calloc(1, size);
  if (!handle) {
    out_of_host_memory();
    return NULL;
  }
  *handle = (library_handle){.kind = kind, .device = device};
  emu_count_handle(kind, 1);
  return handle;
}

void library_handle_destroy(library_handle *handle) {
  /* Freeing the handle's device memory invalidates a capture that forbids it, but succeeds. */
  (void)emu_check_unsafe_call(handle->kind);
  emu_count_handle(handle->kind, -1);
  explicit_bzero(handle, sizeof *handle);
  free(handle);
}

bool library_handle_is_valid(const void *handle, const char *kind) {
  REQUIRE(handle && ((const library_handle *)handle)->kind == kind, false, "%p is not a %s", handle, kind);
  return true;
}

bool library_handle_is_current(const library_handle *handle) {
  int current = emu_current_device();
  REQUIRE(current == handle->device, false, "the %s belongs to device %d, but the current device is %d",
          handle->kind, handle->device, current);
  return true;
}
