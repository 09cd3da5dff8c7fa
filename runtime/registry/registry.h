/* The application's handlers, by kind and name. */
#pragma once

#include <jansson.h>
#include <xrt.h>

#include "runtime/base/arena.h"

typedef enum {
  XRT_HANDLER_TARGET,
  XRT_HANDLER_CALLBACK,
  XRT_HANDLER_FUNCTION,
  XRT_HANDLER_PRINTER,
  XRT_HANDLER_INSPECTOR,
  XRT_HANDLER_HOST_COMPUTATION,
  XRT_HANDLER_KIND_COUNT
} xrt_handler_kind;

typedef struct {
  xrt_function function;
  void *user;
} xrt_handler;

/* Copies the name. The empty name stands for every name that has no entry. */
xrt_status xrt_registry_put(xrt_registry *registry, xrt_handler_kind kind, xrt_bytes name,
                            xrt_handler handler, xrt_error *error);

/* The registry may be NULL. The function is NULL if there is no entry. */
xrt_handler xrt_registry_find(const xrt_registry *registry, xrt_handler_kind kind, xrt_bytes name);
/* Finds only an entry of this very name, whose function may be NULL. */
bool xrt_registry_find_exactly(const xrt_registry *registry, xrt_handler_kind kind, xrt_bytes name,
                               xrt_handler *out_handler);
/* NULL if there is none. It lives as long as the registry. */
const xrt_target *xrt_registry_find_target(const xrt_registry *registry, xrt_bytes name);

/* A registry with the handlers of `base`, which may be NULL, and with what a variant's entry in model.json
 * says about its custom calls. It borrows both. The result is NULL if the variant says nothing. */
xrt_status xrt_registry_derive(const xrt_registry *base, const json_t *variant, xrt_registry **out_registry,
                               xrt_error *error);
/* That variant's value for a key, such as "callbacks"; NULL if there is none. */
const json_t *xrt_registry_variant_value(const xrt_registry *registry, const char *key);

/* A state type of the typed FFI. */
typedef struct {
  int64_t id;
  void (*destroy)(void *state);
} xrt_state_type;

const xrt_state_type *xrt_registry_types(const xrt_registry *registry, size_t *out_count);

/* Gives a handler's XLA_FFI_TypeId a value if it has none, and returns its value. */
int64_t xrt_state_type_identify(int64_t *type_id);
