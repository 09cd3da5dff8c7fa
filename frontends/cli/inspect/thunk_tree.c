#include "frontends/cli/inspect/thunk_tree.h"

#include <string.h>

#include "frontends/cli/base/pool.h"

bool thunk_is_child(const xrt_program *program, size_t index, int64_t parent) {
  const xrt_thunk_info *thunk = xrt_program_get_thunk(program, index);
  return thunk && thunk->parent == parent;
}

const char *thunk_branch_name(const xrt_program *program, const xrt_thunk_info *thunk) {
  if (thunk->parent < 0) return NULL;
  const char *kind = xrt_program_get_thunk(program, (size_t)thunk->parent)->kind;
  if (strcmp(kind, "while") == 0) return thunk->branch ? "body" : "condition";
  return thunk->branch || strcmp(kind, "conditional") == 0 ? pool_format("branch %zu", thunk->branch) : NULL;
}
