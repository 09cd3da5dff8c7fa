/* The inside of a weight store. */
#pragma once

#include "runtime/base/map.h"
#include "runtime/weights/weights.h"

/* What one device holds. */
typedef struct xrt_weight_cache {
  CUcontext context;
  pthread_mutex_t lock; /* Guards the blocks, and is held through an upload. */
  struct xrt_weight_block *blocks;
  struct xrt_weight_cache *next;
} xrt_weight_cache;

struct xrt_weight_store {
  xrt_references references;
  xrt_safetensors **files;
  size_t file_count;
  xrt_map arrays; /* Their addresses, by name. */

  pthread_mutex_t lock; /* Guards what follows. */
  xrt_arena arena;
  xrt_weight_cache *caches;
};

/* NULL when out of memory. */
xrt_weight_cache *xrt_weight_store_cache(xrt_weight_store *store, CUcontext context);
