/* The inside of a weight store. */
#pragma once

#include "runtime/base/map.h"
#include "runtime/model/weights.h"

/* What one device holds. */
typedef struct xrt_residence {
  CUcontext context;
  pthread_mutex_t lock; /* Guards the blocks, and is held through an upload. */
  struct xrt_weight_block *blocks;
  struct xrt_residence *next;
} xrt_residence;

struct xrt_weight_store {
  xrt_references references;
  xrt_safetensors **files;
  size_t file_count;
  xrt_map arrays; /* Their addresses, by name. */

  pthread_mutex_t lock; /* Guards what follows. */
  xrt_arena arena;
  xrt_residence *residences;
};

/* NULL when out of memory. */
xrt_residence *xrt_weight_store_residence(xrt_weight_store *store, CUcontext context);
