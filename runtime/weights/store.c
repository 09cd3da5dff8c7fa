#include "runtime/weights/store.h"

#include <stdlib.h>

#include "runtime/formats/safetensors.h"

xrt_status xrt_weight_store_create(xrt_weight_store **out_store, xrt_error *error) {
  *out_store = malloc(sizeof **out_store);
  if (!*out_store) return xrt_fail_memory(error);
  **out_store = (xrt_weight_store){.lock = PTHREAD_MUTEX_INITIALIZER};
  return XRT_OK;
}

xrt_weight_store *xrt_weight_store_retain(xrt_weight_store *store) {
  xrt_retain(&store->references);
  return store;
}

void xrt_weight_store_release(xrt_weight_store *store) {
  if (!store || !xrt_release(&store->references)) return;
  for (size_t i = 0; i < store->file_count; i++) xrt_safetensors_destroy(store->files[i]);
  xrt_arena_free(&store->arena);
  free(store);
}

xrt_status xrt_weight_store_add_file(xrt_weight_store *store, const char *path, xrt_error *error) {
  xrt_safetensors **file = XRT_APPEND(&store->arena, store->files, store->file_count);
  if (!file) return xrt_fail_memory(error);
  XRT_TRY(xrt_safetensors_open(path, file, error));
  for (size_t i = 0; xrt_safetensors_get(*file, i); i++) {
    const xrt_array *array = xrt_safetensors_get(*file, i);
    size_t address = (uintptr_t)array;
    if (!xrt_map_intern(&store->arrays, &store->arena, xrt_bytes_of(array->name), &address)) {
      return xrt_fail_memory(error);
    }
    if (address != (uintptr_t)array) {
      return xrt_fail(error, XRT_MALFORMED, "the weight \"%.120s\" is in two files", array->name);
    }
  }
  return XRT_OK;
}

bool xrt_weight_store_has(const xrt_weight_store *store, const char *name) {
  return xrt_map_address(&store->arrays, xrt_bytes_of(name)) != NULL;
}

bool xrt_weight_store_has_id(const xrt_weight_store *store, const char *id) {
  for (size_t i = 0; i < store->file_count; i++) {
    if (!id || !store->files[i]->id || strcmp(store->files[i]->id, id) != 0) return false;
  }
  return true;
}

static bool fits(const xrt_array *array, const xrt_tensor_info *parameter) {
  /* A type that safetensors lacks is stored as the bytes of a host array. */
  if (!xrt_safetensors_type_name(parameter->type)) {
    return array->type == XRT_TYPE_U8 &&
           array->size == parameter->element_count * xrt_type_size(parameter->type);
  }
  return array->type == parameter->type && array->rank == parameter->rank &&
         (!array->rank ||
          memcmp(array->dimensions, parameter->dimensions, array->rank * sizeof(int64_t)) == 0);
}

xrt_status xrt_weight_store_find(const xrt_weight_store *store, const char *name,
                                 const xrt_tensor_info *parameter, const xrt_array **out_array,
                                 xrt_error *error) {
  *out_array = xrt_map_address(&store->arrays, xrt_bytes_of(name));
  if (!*out_array) {
    return xrt_fail(error, XRT_MALFORMED, "the weight \"%.120s\" is in none of the model's files", name);
  }
  if (fits(*out_array, parameter)) return XRT_OK;
  return xrt_fail(
      error, XRT_MALFORMED,
      "the weight \"%.120s\" has another type or shape than the executable was compiled for; export "
      "the model again",
      name);
}

xrt_weight_cache *xrt_weight_store_cache(xrt_weight_store *store, CUcontext context) {
  pthread_mutex_lock(&store->lock);
  xrt_weight_cache *cache = store->caches;
  while (cache && cache->context != context) cache = cache->next;
  if (!cache) {
    cache = XRT_NEW(&store->arena, xrt_weight_cache, 1);
    if (cache) {
      *cache = (xrt_weight_cache){context, PTHREAD_MUTEX_INITIALIZER, NULL, store->caches};
      store->caches = cache;
    }
  }
  pthread_mutex_unlock(&store->lock);
  return cache;
}
