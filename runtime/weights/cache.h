/* What the executables of a model share on a device: weights, values computed from them, and modules.
 *
 * What one executable brings goes into a block, as CUDA rounds large allocations up to 2 MiB. A block is
 * freed with the last executable that uses any of it. */
#pragma once

#include "runtime/ir/program.h"
#include "runtime/weights/store.h"

typedef struct xrt_weight_block {
  xrt_scope scope; /* Owns its memory and modules. */
  xrt_map entries; /* Addresses and handles, by digest. */
  size_t users;
  bool is_ready; /* Other executables may use it. */
  struct xrt_weight_block *next;
} xrt_cache_block;

/* An executable's hold on blocks, which lasts until its scope closes. */
typedef struct {
  xrt_weight_cache *cache;
  xrt_scope *scope;
  xrt_cache_block **blocks;
  size_t block_count;
} xrt_cache_hold;

/* All that decides the bytes of a weight's copies, but for which tile a rank takes. */
xrt_digest xrt_weight_digest(const xrt_weight *weight);

/* Adds a finished program to its store's needs, while the model is being loaded. */
xrt_status xrt_weight_store_count_needs(const xrt_program *program, xrt_error *error);

/* Locks the cache of the scope's device, or with no store makes a private one. Follow with xrt_cache_unlock.
 */
xrt_status xrt_cache_lock(xrt_weight_store *store, xrt_scope *scope, xrt_cache_hold **out_hold,
                          xrt_error *error);
/* With `publishes`, the blocks that were added become ready. */
void xrt_cache_unlock(xrt_cache_hold *hold, bool publishes);

bool xrt_cache_has(const xrt_cache_hold *hold, xrt_digest key);
/* Gives an entry and holds its block, or gives 0. */
xrt_status xrt_cache_take(xrt_cache_hold *hold, xrt_digest key, size_t *out_value, xrt_error *error);

/* An empty block, which is held. */
xrt_status xrt_cache_add_block(xrt_cache_hold *hold, xrt_cache_block **out_block, xrt_error *error);
xrt_status xrt_cache_put(xrt_cache_block *block, xrt_digest key, size_t value, xrt_error *error);
