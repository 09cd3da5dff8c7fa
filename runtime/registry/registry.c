#include "runtime/registry/registry.h"

#include <inttypes.h>
#include <stdlib.h>

#include "runtime/base/map.h"
#include "runtime/base/options.h"

struct xrt_registry {
  xrt_arena arena;
  xrt_map names[XRT_HANDLER_KIND_COUNT]; /* To positions in `handlers`. */
  xrt_handler *handlers;
  size_t handler_count;
  xrt_state_type *types;
  size_t type_count;
  /* A derived registry has only these. */
  const xrt_registry *base;
  const json_t *variant;
};

static const xrt_registry *underlying(const xrt_registry *registry) {
  return registry && registry->variant ? registry->base : registry;
}

xrt_status xrt_registry_create(xrt_registry **out_registry, xrt_error *error) {
  XRT_ENSURE_ERROR(error);
  XRT_REQUIRE(out_registry, error);
  *out_registry = calloc(1, sizeof **out_registry);
  return *out_registry ? XRT_OK : xrt_fail_memory(error);
}

void xrt_registry_destroy(xrt_registry *registry) {
  if (!registry) return;
  xrt_arena_free(&registry->arena);
  free(registry);
}

xrt_status xrt_registry_put(xrt_registry *registry, xrt_handler_kind kind, xrt_bytes name,
                            xrt_handler handler, xrt_error *error) {
  xrt_arena *arena = &registry->arena;
  size_t position = registry->handler_count;
  if (!XRT_APPEND(arena, registry->handlers, registry->handler_count) ||
      !xrt_map_intern_copy(&registry->names[kind], arena, name, &position)) {
    return xrt_fail_memory(error);
  }
  registry->handlers[position] = handler;
  return XRT_OK;
}

xrt_status xrt_registry_derive(const xrt_registry *base, const json_t *variant, xrt_registry **out_registry,
                               xrt_error *error) {
  *out_registry = NULL;
  if (!json_object_get(variant, "callbacks") && !json_object_get(variant, "mosaic")) return XRT_OK;
  XRT_TRY(xrt_registry_create(out_registry, error));
  (*out_registry)->base = base;
  (*out_registry)->variant = variant;
  return XRT_OK;
}

const json_t *xrt_registry_variant_value(const xrt_registry *registry, const char *key) {
  return registry ? json_object_get(registry->variant, key) : NULL;
}

bool xrt_registry_find_exactly(const xrt_registry *registry, xrt_handler_kind kind, xrt_bytes name,
                               xrt_handler *out_handler) {
  registry = underlying(registry);
  size_t position;
  bool is_found = registry && xrt_map_find(&registry->names[kind], name, &position);
  *out_handler = is_found ? registry->handlers[position] : (xrt_handler){0};
  return is_found;
}

xrt_handler xrt_registry_find(const xrt_registry *registry, xrt_handler_kind kind, xrt_bytes name) {
  xrt_handler handler;
  if (!xrt_registry_find_exactly(registry, kind, name, &handler)) {
    (void)xrt_registry_find_exactly(registry, kind, xrt_bytes_of(""), &handler);
  }
  return handler;
}

xrt_status xrt_registry_add_target(xrt_registry *registry, const char *name, const xrt_target *target,
                                   xrt_error *error) {
  XRT_ENSURE_ERROR(error);
  XRT_REQUIRE(registry, error);
  XRT_REQUIRE(name, error);
  XRT_REQUIRE(target, error);
  xrt_target *copy = XRT_NEW(&registry->arena, xrt_target, 1);
  if (!copy) return xrt_fail_memory(error);
  XRT_TRY(xrt_options_read(target, copy, sizeof *copy, error));
  if (!name[0] || !copy->execute || (unsigned)copy->convention > XRT_CONVENTION_LEGACY) {
    return xrt_fail(error, XRT_INVALID_ARGUMENT,
                    "a target needs a name, a function to execute and a known convention");
  }
  xrt_handler handler = {copy->execute, copy};
  return xrt_registry_put(registry, XRT_HANDLER_TARGET, xrt_bytes_of(name), handler, error);
}

const xrt_target *xrt_registry_find_target(const xrt_registry *registry, xrt_bytes name) {
  return xrt_registry_find(registry, XRT_HANDLER_TARGET, name).user;
}

xrt_status xrt_registry_add_callback(xrt_registry *registry, int64_t index, xrt_callback *callback,
                                     void *user, xrt_error *error) {
  XRT_ENSURE_ERROR(error);
  XRT_REQUIRE(registry, error);
  XRT_REQUIRE(callback, error);
  if (index < XRT_EVERY_CALLBACK) {
    return xrt_fail(error, XRT_INVALID_ARGUMENT, "%" PRId64 " is not the index of a callback", index);
  }
  xrt_bytes name = {(const uint8_t *)&index, index == XRT_EVERY_CALLBACK ? 0 : sizeof index};
  xrt_handler handler = {(xrt_function)callback, user};
  return xrt_registry_put(registry, XRT_HANDLER_CALLBACK, name, handler, error);
}

xrt_status xrt_registry_add_function(xrt_registry *registry, const char *name, xrt_callback *callback,
                                     void *user, xrt_error *error) {
  XRT_ENSURE_ERROR(error);
  XRT_REQUIRE(registry, error);
  XRT_REQUIRE(name, error);
  XRT_REQUIRE(callback, error);
  if (!name[0]) return xrt_fail(error, XRT_INVALID_ARGUMENT, "a function needs a name");
  xrt_handler handler = {(xrt_function)callback, user};
  return xrt_registry_put(registry, XRT_HANDLER_FUNCTION, xrt_bytes_of(name), handler, error);
}

xrt_status xrt_registry_set_inspector(xrt_registry *registry, xrt_inspector *inspector, void *user,
                                      xrt_error *error) {
  XRT_ENSURE_ERROR(error);
  XRT_REQUIRE(registry, error);
  xrt_handler handler = {(xrt_function)inspector, user};
  return xrt_registry_put(registry, XRT_HANDLER_INSPECTOR, xrt_bytes_of(""), handler, error);
}

xrt_status xrt_registry_add_computation(xrt_registry *registry, const char *name, xrt_callback *callback,
                                        void *user, xrt_error *error) {
  XRT_ENSURE_ERROR(error);
  XRT_REQUIRE(registry, error);
  XRT_REQUIRE(callback, error);
  xrt_handler handler = {(xrt_function)callback, user};
  return xrt_registry_put(registry, XRT_HANDLER_HOST_COMPUTATION, xrt_bytes_of(name ? name : ""), handler,
                          error);
}

xrt_status xrt_registry_set_printer(xrt_registry *registry, xrt_printer *printer, void *user,
                                    xrt_error *error) {
  XRT_ENSURE_ERROR(error);
  XRT_REQUIRE(registry, error);
  xrt_handler handler = {(xrt_function)printer, user};
  return xrt_registry_put(registry, XRT_HANDLER_PRINTER, xrt_bytes_of(""), handler, error);
}

int64_t xrt_state_type_identify(int64_t *type_id) {
  /* Its own address is unique in the process, also beside the small numbers that XLA hands out. */
  int64_t id = __atomic_load_n(type_id, __ATOMIC_RELAXED);
  if (id) return id;
  __atomic_store_n(type_id, (int64_t)(intptr_t)type_id, __ATOMIC_RELAXED);
  return (int64_t)(intptr_t)type_id;
}

xrt_status xrt_registry_add_type(xrt_registry *registry, void *type_id, const void *type_info,
                                 xrt_error *error) {
  XRT_ENSURE_ERROR(error);
  XRT_REQUIRE(registry, error);
  XRT_REQUIRE(type_id, error);
  XRT_REQUIRE(type_info, error);
  const struct {
    size_t struct_size;
    void *extensions;
    void (*destroy)(void *state);
  } *info = type_info;
  if (info->struct_size < sizeof *info) {
    return xrt_fail(error, XRT_INVALID_ARGUMENT, "%s: type_info is not an XLA_FFI_TypeInfo", __func__);
  }
  xrt_state_type *added = XRT_APPEND(&registry->arena, registry->types, registry->type_count);
  if (!added) return xrt_fail_memory(error);
  *added = (xrt_state_type){xrt_state_type_identify(type_id), info->destroy};
  return XRT_OK;
}

const xrt_state_type *xrt_registry_types(const xrt_registry *registry, size_t *out_count) {
  registry = underlying(registry);
  *out_count = registry ? registry->type_count : 0;
  return registry ? registry->types : NULL;
}
