#include "runtime/weights/cache.h"

#include <stdlib.h>

xrt_digest xrt_weight_digest(const xrt_weight *weight) {
  const xrt_tensor_info *part = weight->sharding->part;
  const uint64_t facts[] = {(uintptr_t)weight->array, part->type, part->element_bits, part->memory,
                            part->size};
  xrt_digest digest = {0};
  xrt_digest_add(&digest, XRT_KEY(facts));
  xrt_digest_add(&digest, (xrt_bytes){(const uint8_t *)part->dimensions, part->rank * sizeof(int64_t)});
  xrt_digest_add(&digest, (xrt_bytes){(const uint8_t *)part->minor_to_major, part->rank * sizeof(int64_t)});
  return digest;
}

static bool count_once(const xrt_program *program, uint32_t index, xrt_digest digest,
                       xrt_model_needs *needs) {
  const xrt_allocation *allocation = &program->allocations[index];
  if (!allocation->is_used || allocation->memory != XRT_MEMORY_DEVICE) return true;
  size_t count = needs->counted.count, number = count;
  if (!xrt_map_intern_copy(&needs->counted, &program->weight_store->arena, XRT_KEY(digest), &number))
    return false;
  if (number == count) needs->resident_bytes += allocation->size;
  return true;
}

static bool count_program(const xrt_program *program, xrt_model_needs *needs) {
  needs->temporary_bytes = XRT_MAX(needs->temporary_bytes, program->info.temporary_bytes);
  for (size_t i = 0; i < program->info.weight_count; i++) {
    const xrt_weight *weight = &program->weights[i];
    if (!count_once(program, weight->allocation, xrt_weight_digest(weight), needs)) return false;
  }
  for (size_t i = 0; i < program->hoisted_count; i++) {
    if (!count_once(program, program->hoisted[i].allocation, program->hoisted[i].digest, needs)) return false;
  }
  return true;
}

xrt_status xrt_weight_store_count_needs(const xrt_program *program, xrt_error *error) {
  xrt_weight_store *store = program->weight_store;
  uint64_t as_read = store->as_read.resident_bytes, rewritten = store->rewritten.resident_bytes;
  if (!count_program(program, &store->as_read) ||
      !count_program(program->rewritten ? program->rewritten : program, &store->rewritten)) {
    return xrt_fail_memory(error);
  }
  as_read = store->as_read.resident_bytes - as_read;
  rewritten = store->rewritten.resident_bytes - rewritten;
  /* What comes from the weights of earlier programs may not be needed, and is under twice their size. */
  uint64_t shared = program->info.weight_bytes - XRT_MIN(as_read, program->info.weight_bytes);
  store->least_resident_bytes += XRT_MIN(as_read, rewritten - XRT_MIN(rewritten, 2 * shared));
  return XRT_OK;
}

static void release_blocks(xrt_scope *scope, void *object) {
  const xrt_cache_hold *hold = object;
  pthread_mutex_lock(&hold->cache->lock);
  for (size_t i = 0; i < hold->block_count; i++) hold->blocks[i]->users--;
  for (xrt_cache_block **link = &hold->cache->blocks; *link;) {
    xrt_cache_block *block = *link;
    if (block->users) {
      link = &block->next;
      continue;
    }
    *link = block->next;
    /* The handle that the block was made with may be gone, and this one is for the same GPU. */
    block->scope.device = scope->device;
    block->scope.cuda = scope->cuda;
    xrt_scope_close(&block->scope);
    free(block);
  }
  pthread_mutex_unlock(&hold->cache->lock);
}

static xrt_weight_cache *make_private_cache(xrt_scope *scope) {
  xrt_weight_cache *cache = XRT_NEW(&scope->arena, xrt_weight_cache, 1);
  if (cache) *cache = (xrt_weight_cache){.lock = PTHREAD_MUTEX_INITIALIZER};
  return cache;
}

xrt_status xrt_cache_lock(xrt_weight_store *store, xrt_scope *scope, xrt_cache_hold **out_hold,
                          xrt_error *error) {
  xrt_cache_hold *hold = *out_hold = XRT_NEW(&scope->arena, xrt_cache_hold, 1);
  xrt_weight_cache *cache =
      store ? xrt_weight_store_cache(store, scope->device->context) : make_private_cache(scope);
  if (!hold || !cache) return xrt_fail_memory(error);
  *hold = (xrt_cache_hold){cache, scope};
  XRT_TRY(xrt_scope_defer(scope, release_blocks, hold, error));
  pthread_mutex_lock(&cache->lock);
  return XRT_OK;
}

void xrt_cache_unlock(xrt_cache_hold *hold, bool publishes) {
  for (size_t i = 0; i < hold->block_count && publishes; i++) hold->blocks[i]->is_ready = true;
  pthread_mutex_unlock(&hold->cache->lock);
}

static xrt_cache_block *find(const xrt_cache_hold *hold, xrt_digest key, size_t *out_value) {
  xrt_cache_block *block = hold->cache->blocks;
  while (block && !(block->is_ready && xrt_map_find(&block->entries, XRT_KEY(key), out_value)))
    block = block->next;
  return block;
}

bool xrt_cache_has(const xrt_cache_hold *hold, xrt_digest key) {
  size_t value;
  return find(hold, key, &value) != NULL;
}

static xrt_status hold_block(xrt_cache_hold *hold, xrt_cache_block *block, xrt_error *error) {
  for (size_t i = 0; i < hold->block_count; i++) {
    if (hold->blocks[i] == block) return XRT_OK;
  }
  xrt_cache_block **added = XRT_APPEND(&hold->scope->arena, hold->blocks, hold->block_count);
  if (!added) return xrt_fail_memory(error);
  *added = block;
  block->users++;
  return XRT_OK;
}

xrt_status xrt_cache_take(xrt_cache_hold *hold, xrt_digest key, size_t *out_value, xrt_error *error) {
  *out_value = 0;
  xrt_cache_block *block = find(hold, key, out_value);
  return block ? hold_block(hold, block, error) : XRT_OK;
}

xrt_status xrt_cache_add_block(xrt_cache_hold *hold, xrt_cache_block **out_block, xrt_error *error) {
  xrt_cache_block *block = *out_block = calloc(1, sizeof *block);
  if (!block) return xrt_fail_memory(error);
  xrt_scope_open(&block->scope, hold->scope->device);
  block->next = hold->cache->blocks;
  hold->cache->blocks = block;
  return hold_block(hold, block, error);
}

xrt_status xrt_cache_put(xrt_cache_block *block, xrt_digest key, size_t value, xrt_error *error) {
  return xrt_map_intern_copy(&block->entries, &block->scope.arena, XRT_KEY(key), &value)
             ? XRT_OK
             : xrt_fail_memory(error);
}
