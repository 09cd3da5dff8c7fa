#include "runtime/execute/executable_fit.h"

#include "runtime/device/release.h"
#include "runtime/passes/passes.h"
#include "runtime/plan/plan.h"

typedef struct {
  size_t free, total;
} device_memory;

/* The least that one request needs beside the weights. The caller may have allocated some of it already. */
static uint64_t request_bytes(const xrt_program *program) {
  uint64_t bytes = program->info.temporary_bytes + program->info.constant_bytes;
  for (size_t i = 0; i < program->tensor_count; i++) {
    const xrt_tensor_info *tensor = &program->tensors[i];
    bool may_share = i >= program->info.input_count && tensor->alias >= 0;
    if (tensor->memory == XRT_MEMORY_DEVICE && !may_share) bytes += tensor->size;
  }
  return bytes;
}

static bool can_load(const xrt_weight_plan *plan, device_memory memory) {
  return plan->added_bytes + plan->transient_bytes <= memory.free;
}

static bool can_run(const xrt_weight_plan *plan, device_memory memory) {
  return plan->resident_bytes + request_bytes(plan->program) <= memory.total;
}

static uint64_t room_needed(const xrt_weight_plan *plan) {
  return plan->added_bytes + XRT_MAX(plan->transient_bytes, request_bytes(plan->program));
}

/* If less is free than is wanted, the releases that were deferred are made first. */
static xrt_status read_memory(const xrt_device *device, uint64_t wanted, device_memory *out_memory,
                              xrt_error *error) {
  XRT_TRY(XRT_CUDA(&device->cuda, error, cuMemGetInfo, &out_memory->free, &out_memory->total));
  if (wanted <= out_memory->free || !xrt_device_release_deferred(device)) return XRT_OK;
  return XRT_CUDA(&device->cuda, error, cuMemGetInfo, &out_memory->free, &out_memory->total);
}

static double mebibytes(uint64_t bytes) {
  return (double)bytes / (1 << 20);
}

static xrt_status refuse(const xrt_device *device, uint64_t weights, uint64_t rest, device_memory memory,
                         xrt_error *error) {
  return xrt_fail(
      error, XRT_OUT_OF_MEMORY,
      "the model needs %.1f MiB (%.1f for weights, %.1f for a request), but device %d (%s) has %.1f MiB "
      "free of %.1f; use narrower weights, or shard it over more GPUs",
      mebibytes(weights + rest), mebibytes(weights), mebibytes(rest), device->info.ordinal, device->info.name,
      mebibytes(memory.free), mebibytes(memory.total));
}

static xrt_status check_fit(const xrt_executable *executable, const xrt_weight_plan *plan,
                            device_memory memory, xrt_error *error) {
  if (can_load(plan, memory) && can_run(plan, memory)) return XRT_OK;
  uint64_t weights =
      can_load(plan, memory) ? plan->resident_bytes : plan->added_bytes + plan->transient_bytes;
  return refuse(executable->scope.device, weights, request_bytes(plan->program), memory, error);
}

static uint64_t bytes_of(const xrt_model_needs *needs) {
  return needs->resident_bytes + needs->temporary_bytes;
}

static xrt_status check_needs(const xrt_model_needs *needs, xrt_device *device, xrt_error *error) {
  device_memory memory;
  XRT_TRY(read_memory(device, bytes_of(needs), &memory, error));
  if (bytes_of(needs) <= memory.free) return XRT_OK;
  return refuse(device, needs->resident_bytes, needs->temporary_bytes, memory, error);
}

xrt_status xrt_check_model_fits(xrt_weight_store *store, xrt_device *device, xrt_mode mode,
                                xrt_error *error) {
  xrt_model_needs least = store->as_read;
  if (mode != XRT_MODE_STREAM) {
    least.resident_bytes = store->least_resident_bytes;
    least.temporary_bytes = XRT_MIN(least.temporary_bytes, store->rewritten.temporary_bytes);
  }
  xrt_weight_cache *cache = xrt_weight_store_cache(store, device->context);
  if (!cache) return xrt_fail_memory(error);
  xrt_guard guard;
  XRT_TRY(xrt_device_enter(device, &guard, error));
  pthread_mutex_lock(&cache->lock);
  xrt_status status = cache->blocks ? XRT_OK : check_needs(&least, device, error);
  pthread_mutex_unlock(&cache->lock);
  xrt_device_leave(device, &guard);
  return status;
}

static void destroy_rewritten(xrt_scope *scope, void *program) {
  xrt_rewritten_destroy(program);
}

/* Hoisting can need more memory than the weights alone, for a while or for good. */
static xrt_status plan_without_hoisting(xrt_executable *executable, const xrt_cache_hold *hold,
                                        xrt_arena *arena, xrt_weight_plan *out_plan, xrt_error *error) {
  xrt_program *rewritten;
  XRT_TRY(xrt_rewrite(executable->source, XRT_REWRITE_NO_HOISTING, &rewritten, error));
  XRT_TRY(xrt_scope_defer(&executable->scope, destroy_rewritten, rewritten, error));
  if (rewritten) XRT_TRY(xrt_plan_make(rewritten, true, &rewritten->arena, &rewritten->plan, error));
  return xrt_weight_plan_make(executable, rewritten ? rewritten : executable->source, hold, arena, out_plan,
                              error);
}

/* Variants may need different forms of a weight, so what suits the first executable can leave no room for the
 * rest. Hoisting may add to a model's memory only while a tenth of the device stays free, for its contexts.
 */
static bool should_avoid_hoisting(const xrt_weight_store *store, device_memory memory) {
  enum { NEGLIGIBLE_SHARE = 64, SPARE_SHARE = 10 };
  uint64_t as_read = bytes_of(&store->as_read), rewritten = bytes_of(&store->rewritten);
  return rewritten > as_read + as_read / NEGLIGIBLE_SHARE &&
         rewritten + memory.total / SPARE_SHARE > memory.free;
}

xrt_status xrt_choose_program(xrt_executable *executable, const xrt_cache_hold *hold, xrt_arena *arena,
                              xrt_weight_plan *out_plan, xrt_error *error) {
  const xrt_program *source = executable->source;
  bool is_rewritten = source->rewritten && executable->options.mode != XRT_MODE_STREAM;
  XRT_TRY(xrt_weight_plan_make(executable, is_rewritten ? source->rewritten : source, hold, arena, out_plan,
                               error));
  if (!out_plan->added_bytes) return XRT_OK;
  device_memory memory;
  uint64_t wanted = room_needed(out_plan);
  XRT_TRY(read_memory(executable->scope.device, wanted, &memory, error));
  xrt_weight_cache *cache = hold->cache;
  if (source->weight_store && !cache->blocks)
    cache->avoids_hoisting = should_avoid_hoisting(source->weight_store, memory);
  if (out_plan->program->prologue && (cache->avoids_hoisting || wanted > memory.free)) {
    xrt_weight_plan plain;
    XRT_TRY(plan_without_hoisting(executable, hold, arena, &plain, error));
    bool is_smaller = plain.added_bytes <
                      out_plan->added_bytes + (can_load(out_plan, memory) ? 0 : out_plan->transient_bytes);
    if (is_smaller || cache->avoids_hoisting) *out_plan = plain;
  }
  return check_fit(executable, out_plan, memory, error);
}
