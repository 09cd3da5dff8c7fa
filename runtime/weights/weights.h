/* A model's weights: its files, and the copies that each device holds. */
#pragma once

#include <xrt.h>

#include "runtime/device/scope.h"

/* A parameter that the model fills. Its allocation counts as a constant. */
typedef struct xrt_weight {
  const xrt_array *array;
  const xrt_sharding *sharding;
  uint32_t allocation;
} xrt_weight;

/* Held by each of the model's programs. */
typedef struct xrt_weight_store xrt_weight_store;

xrt_status xrt_weight_store_create(xrt_weight_store **out_store, xrt_error *error);
xrt_weight_store *xrt_weight_store_retain(xrt_weight_store *store);
void xrt_weight_store_release(xrt_weight_store *store);

/* Only while the model is being loaded. */
xrt_status xrt_weight_store_add_file(xrt_weight_store *store, const char *path, xrt_error *error);
bool xrt_weight_store_has(const xrt_weight_store *store, const char *name);
/* Whether export marked every file with this id, which may be NULL. */
bool xrt_weight_store_has_id(const xrt_weight_store *store, const char *id);
/* The array's data stays in its file until it is uploaded. Refuses an array that does not fit the parameter.
 */
xrt_status xrt_weight_store_find(const xrt_weight_store *store, const char *name,
                                 const xrt_tensor_info *parameter, const xrt_array **out_array,
                                 xrt_error *error);
