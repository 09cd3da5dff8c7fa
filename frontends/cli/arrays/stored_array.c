#include "frontends/cli/arrays/stored_array.h"

#include "frontends/cli/base/pool.h"

stored_array *stored_arrays_add(stored_arrays *arrays) {
  arrays->items = pool_grow(arrays->items, arrays->count, sizeof *arrays->items);
  return &arrays->items[arrays->count++];
}
