/* Every thunk kind. A new kind is a new file and a row in kinds.def. */
#include "runtime/ir/thunk.h"

#define KIND(number, name) extern const xrt_thunk_kind xrt_##name##_thunk;
#include "thunks/kinds.def"
#undef KIND

const xrt_thunk_kind *xrt_thunk_kind_find(uint32_t number) {
#define KIND(number, name) [number] = &xrt_##name##_thunk,
  static const xrt_thunk_kind *const kinds[] = {
#include "thunks/kinds.def" /* NOLINT(readability-duplicate-include) */
  };
  return number < XRT_COUNT(kinds) ? kinds[number] : NULL;
}
