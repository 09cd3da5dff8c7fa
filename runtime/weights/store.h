/* The inside of a weight store. */
#pragma once

#include "runtime/base/map.h"
#include "runtime/weights/weights.h"

/* What one device holds. */
typedef struct xrt_weight_cache {
  CUcontext context;
  pthread_mutex_t lock; /* Guards the blocks, and is held through an upload. */
  struct xrt_weight_block *blocks;
  bool avoids_hoisting; /* Decided for the whole model, when the device has none of it. */
  struct xrt_weight_cache *next;
} xrt_weight_cache;

/* The device memory that all of a model's programs need on one rank. */
typedef struct {
  xrt_map counted;          /* By digest. */
  uint64_t resident_bytes;  /* Weights and hoisted values, each once. */
  uint64_t temporary_bytes; /* The most of any program. */
} xrt_model_needs;

struct xrt_weight_store {
  xrt_references references;
  xrt_safetensors **files;
  size_t file_count;
  xrt_map arrays; /* Their addresses, by name. */
  xrt_model_needs as_read, rewritten;
  uint64_t least_resident_bytes; /* Whichever of its forms each program takes. */

  pthread_mutex_t lock; /* Guards what follows. */
  xrt_arena arena;
  xrt_weight_cache *caches;
};

/* NULL when out of memory. */
xrt_weight_cache *xrt_weight_store_cache(xrt_weight_store *store, CUcontext context);
