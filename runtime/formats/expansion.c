#include "runtime/formats/expansion.h"

/* Real executables expand less than ten times. The allowance is for those with large, regular constants. */
enum { ALLOWANCE_MIB = 512, MAX_RATIO = 256 };

xrt_expansion xrt_expansion_begin(size_t file_size, xrt_arena *arena) {
  size_t limit = ((size_t)ALLOWANCE_MIB << 20) + MAX_RATIO * file_size;
  return (xrt_expansion){.arena = arena, .limit = limit, .left = limit};
}

xrt_status xrt_expansion_allocate(xrt_expansion *expansion, uint64_t size, uint8_t **out_data,
                                  xrt_error *error) {
  if (size > expansion->left) {
    return xrt_fail(error, XRT_MALFORMED,
                    "the file expands past the limit of %zu MiB (%d MiB plus %d times its size); if it is "
                    "genuine, pass its large constants as arguments instead",
                    expansion->limit >> 20, ALLOWANCE_MIB, MAX_RATIO);
  }
  *out_data = xrt_arena_allocate(expansion->arena, size, 1);
  if (!*out_data) return xrt_fail_memory(error);
  expansion->left -= size;
  return XRT_OK;
}
