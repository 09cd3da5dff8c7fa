/* Which weights a device has. Those that one executable brings share a block, as CUDA rounds large
 * allocations up to 2 MiB. A weight is uploaded again only for another layout or another part of it. */
#include <stdlib.h>

#include "runtime/execute/executable.h"
#include "runtime/formats/shape.h"
#include "runtime/weights/store.h"
#include "runtime/weights/upload.h"

enum { MEMORY_KINDS = 2 };

typedef struct xrt_weight_block {
  xrt_arena arena;
  xrt_map offsets; /* By cache_key. */
  CUdeviceptr addresses[MEMORY_KINDS];
  size_t sizes[MEMORY_KINDS];
  size_t users;
  struct xrt_weight_block *next;
} block;

/* All that decides a copy's bytes. It has no padding, and ends after `rank` axes. */
typedef struct {
  const xrt_array *array;
  size_t tile, type, element_bits, memory, size;
  struct {
    int64_t size, order;
  } axes[XRT_MAX_RANK];
} cache_key;

/* An executable's use of each of its weights. */
typedef struct {
  xrt_weight_cache *cache;
  size_t count;
  struct {
    block *block;
    size_t offset;
  } uses[];
} block_references;

static void free_block(const xrt_device *device, block *unused) {
  for (int i = 0; i < MEMORY_KINDS; i++) xrt_device_free(device, (xrt_memory)i, unused->addresses[i]);
  xrt_arena_free(&unused->arena);
  free(unused);
}

static void release_blocks(xrt_scope *scope, void *object) {
  block_references *ended = object;
  pthread_mutex_lock(&ended->cache->lock);
  for (size_t i = 0; i < ended->count; i++) ended->uses[i].block->users--;
  for (block **link = &ended->cache->blocks; *link;) {
    block *current = *link;
    if (current->users) {
      link = &current->next;
    } else {
      *link = current->next;
      free_block(scope->device, current);
    }
  }
  pthread_mutex_unlock(&ended->cache->lock);
}

static xrt_bytes describe(const xrt_weight *weight, uint32_t rank, cache_key *out_key) {
  const xrt_tensor_info *part = weight->sharding->part;
  *out_key = (cache_key){
      weight->array, weight->sharding->tiles[rank], part->type, part->element_bits, part->memory, part->size};
  for (size_t i = 0; i < part->rank; i++) {
    out_key->axes[i].size = part->dimensions[i];
    out_key->axes[i].order = part->minor_to_major[i];
  }
  return (xrt_bytes){(const uint8_t *)out_key,
                     offsetof(cache_key, axes) + part->rank * sizeof *out_key->axes};
}

/* Finds each weight in a block, or makes room for it in `fresh` and adds it to the upload. */
static bool assign(const xrt_program *program, block_references *taken, block *fresh, xrt_upload *upload) {
  for (size_t i = 0; i < program->info.weight_count; i++) {
    const xrt_weight *weight = &program->weights[i];
    const xrt_tensor_info *part = weight->sharding->part;
    size_t *offset = &taken->uses[i].offset;
    cache_key storage;
    xrt_bytes key = describe(weight, upload->rank, &storage);
    block *holder = fresh;
    while (holder && !xrt_map_find(&holder->offsets, key, offset)) holder = holder->next;
    taken->uses[i].block = holder ? holder : fresh;
    if (holder) continue;
    *offset = fresh->sizes[part->memory];
    fresh->sizes[part->memory] += xrt_align_up(part->size, XRT_FULL_ALIGNMENT);
    xrt_upload_item *item = XRT_APPEND(&fresh->arena, upload->items, upload->count);
    if (!item || !xrt_map_intern_copy(&fresh->offsets, &fresh->arena, key, offset)) return false;
    *item = (xrt_upload_item){weight, *offset};
  }
  return true;
}

static xrt_status fill_block(const xrt_executable *executable, block_references *taken, block *fresh,
                             xrt_error *error) {
  const xrt_executable_options *options = &executable->options;
  xrt_upload upload = {
      .options = options,
      .rank = options->replica * executable->program->info.partition_count + options->partition,
      .addresses = fresh->addresses,
      .sizes = fresh->sizes,
  };
  if (!assign(executable->program, taken, fresh, &upload)) return xrt_fail_memory(error);
  if (!upload.count) return XRT_OK;
  for (int i = 0; i < MEMORY_KINDS; i++) {
    XRT_TRY(xrt_device_allocate(executable->scope.device, (xrt_memory)i, fresh->sizes[i],
                                &fresh->addresses[i], error));
  }
  return xrt_upload_run(&upload, executable->scope.device, error);
}

static xrt_status acquire_blocks(xrt_executable *executable, block_references *taken, xrt_error *error) {
  block *fresh = calloc(1, sizeof *fresh);
  if (!fresh) return xrt_fail_memory(error);
  fresh->next = taken->cache->blocks;
  xrt_status status = fill_block(executable, taken, fresh, error);
  if (status == XRT_OK) taken->count = executable->program->info.weight_count;
  for (size_t i = 0; i < taken->count; i++) {
    const xrt_weight *weight = &executable->program->weights[i];
    block *holder = taken->uses[i].block;
    holder->users++;
    executable->bases[weight->allocation] =
        holder->addresses[weight->sharding->part->memory] + taken->uses[i].offset;
  }
  if (fresh->users) {
    taken->cache->blocks = fresh;
  } else {
    free_block(executable->scope.device, fresh);
  }
  return status;
}

xrt_status xrt_weights_place(xrt_executable *executable, xrt_error *error) {
  const xrt_program *program = executable->program;
  xrt_scope *scope = &executable->scope;
  if (!program->info.weight_count) return XRT_OK;
  block_references *taken =
      xrt_arena_allocate(&scope->arena, 1, sizeof *taken + program->info.weight_count * sizeof *taken->uses);
  if (taken) taken->cache = xrt_weight_store_cache(program->weight_store, scope->device->context);
  if (!taken || !taken->cache) return xrt_fail_memory(error);
  XRT_TRY(xrt_scope_defer(scope, release_blocks, taken, error));
  pthread_mutex_lock(&taken->cache->lock);
  xrt_status status = acquire_blocks(executable, taken, error);
  pthread_mutex_unlock(&taken->cache->lock);
  if (status != XRT_OK) xrt_error_prefix(error, "the weights");
  return status;
}
