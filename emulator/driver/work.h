/* Work: one kernel, copy, memset, host function or library call. It never changes once it has been made, so
 * streams and graphs share it. */
#ifndef XRT_EMULATOR_DRIVER_WORK_H
#define XRT_EMULATOR_DRIVER_WORK_H

#include "emulator/driver/allocations.h"

typedef struct work work;
typedef struct task task;

typedef struct {
  CUgraphNodeType node_type;
  /* Called without the lock. `running` is NULL when computing is off. */
  CUresult (*run)(const work *self, task *running);
  /* Begins a trace record; false if the work has none. */
  bool (*describe)(const work *self);
  /* Optional: frees what the work holds. */
  void (*destroy)(work *self);
  /* Optional: refuses a replacement that an instantiated graph cannot take. */
  CUresult (*check_update)(const work *self, const work *replacement);
} work_type;

struct work {
  const work_type *type;
  int references;
  CUcontext context;
  const char *name;
  compute_mode needs; /* the least mode in which it runs */
  const emu_range *ranges;
  size_t range_count;
  bool leaves_device_free; /* other work can run meanwhile */
  bool reaches_peers;      /* its ranges need no peer access */
  bool synchronizes;       /* it signals other streams or waits for them, by means that are not edges */
};

/* `size` bytes of zeros that start with a `work`, or NULL. */
void *work_create(const work_type *type, size_t size, CUcontext context, const char *name);
/* Both accept NULL. */
work *work_retain(work *item);
void work_release(work *item);

CUresult work_check_ranges(const work *item);

static inline bool work_has_effect(const work *item) {
  return item && item->needs <= settings.compute;
}

/* With computing off, work is done by the thread that submits it. */
CUresult work_run_now(const work *item);

/* Work from the parameters of graph nodes. */
CUresult kernel_from_node(const CUDA_KERNEL_NODE_PARAMS *parameters, const work *previous, work **out_work);
CUresult copy_from_node(const CUDA_MEMCPY3D *parameters, CUcontext context, work **out_work);
CUresult memset_from_node(const CUDA_MEMSET_NODE_PARAMS *parameters, CUcontext context, work **out_work);
CUresult host_function_from_node(const CUDA_HOST_NODE_PARAMS *parameters, work **out_work);

/* Refuses an update that moves an operand to another kind of memory or another device. */
typedef struct {
  int kind; /* a memory_kind, or -1 for pageable memory */
  CUcontext context;
} memory_home;

memory_home memory_home_of(const void *address);
CUresult memory_home_check_same(memory_home before, memory_home after);

/* The bytes from the start of the first row to the end of the last. */
CUresult span_of_rows(size_t width, size_t rows, size_t pitch, size_t *out_bytes);

#endif
