#include "runtime/execute/executable_weights.h"

#include "runtime/execute/executable_uploads.h"
#include "runtime/execute/hoisted.h"

static uint64_t padded(const xrt_allocation *allocation) {
  return xrt_align_up(allocation->size, XRT_FULL_ALIGNMENT);
}

static void add_resident(xrt_weight_plan *plan, const xrt_cache_hold *hold, uint32_t index, xrt_digest digest,
                         uint64_t part) {
  const xrt_allocation *allocation = &plan->program->allocations[index];
  xrt_weight_plan_entry *entry = &plan->entries[index];
  if (!allocation->is_used) return;
  entry->key = digest;
  xrt_digest_add_number(&entry->key, part);
  entry->is_resident = true;
  entry->is_missing = !xrt_cache_has(hold, entry->key);
  if (allocation->memory != XRT_MEMORY_DEVICE) return;
  plan->resident_bytes += allocation->size;
  if (entry->is_missing) plan->added_bytes += padded(allocation);
  if (entry->is_missing && entry->weight) plan->upload_bytes += padded(allocation);
}

/* A value that the device has already is computed again if a missing one needs it, in memory of its own,
 * since other executables may be reading theirs. */
static void add_step(xrt_weight_plan *plan, size_t step) {
  const xrt_thunk *thunk = plan->program->prologue->root.thunks[step];
  for (const xrt_use *use = thunk->uses; use < thunk->uses + thunk->use_count; use++) {
    xrt_weight_plan_entry *entry = &plan->entries[use->slice.allocation];
    if (!entry->is_transient &&
        (entry->weight ? !entry->is_resident : use->access == XRT_WRITE && !entry->is_missing)) {
      entry->is_transient = true;
      entry->first_step = step;
    }
    entry->last_step = step;
  }
}

static xrt_status plan_prologue(xrt_weight_plan *plan, xrt_arena *arena, xrt_error *error) {
  const xrt_program *program = plan->program;
  const xrt_sequence *steps = &program->prologue->root;
  bool *is_needed = XRT_NEW(arena, bool, program->allocation_count);
  uint64_t *changes = XRT_NEW(arena, uint64_t, steps->count + 1);
  plan->runs = XRT_NEW(arena, bool, steps->count);
  if (!is_needed || !changes || !plan->runs) return xrt_fail_memory(error);
  for (size_t i = 0; i < program->allocation_count; i++) is_needed[i] = plan->entries[i].is_missing;
  for (size_t i = steps->count; i-- > 0;) plan->runs[i] = xrt_prologue_needs(steps->thunks[i], is_needed);
  for (size_t i = 0; i < steps->count; i++) {
    if (plan->runs[i]) add_step(plan, i);
  }
  for (size_t i = 0; i < program->allocation_count; i++) {
    const xrt_weight_plan_entry *entry = &plan->entries[i];
    if (!entry->is_transient) continue;
    uint64_t size = padded(&program->allocations[i]);
    if (entry->weight) plan->upload_bytes += size;
    changes[entry->first_step] += size;
    changes[entry->last_step + 1] -= size;
  }
  uint64_t held = 0;
  for (size_t i = 0; i < steps->count; i++) {
    held += changes[i];
    plan->transient_bytes = XRT_MAX(plan->transient_bytes, held);
  }
  return XRT_OK;
}

xrt_status xrt_weight_plan_make(const xrt_executable *executable, const xrt_program *program,
                                const xrt_cache_hold *hold, xrt_arena *arena, xrt_weight_plan *out_plan,
                                xrt_error *error) {
  *out_plan = (xrt_weight_plan){program};
  if (!program->info.weight_count && !program->prologue) return XRT_OK;
  out_plan->entries = XRT_NEW(arena, xrt_weight_plan_entry, program->allocation_count);
  if (!out_plan->entries) return xrt_fail_memory(error);
  uint32_t rank = xrt_executable_rank(executable);
  for (const xrt_weight *weight = program->weights; weight < program->weights + program->info.weight_count;
       weight++) {
    out_plan->entries[weight->allocation].weight = weight;
    add_resident(out_plan, hold, weight->allocation, xrt_weight_digest(weight),
                 weight->sharding->tiles[rank]);
  }
  for (size_t i = 0; i < program->hoisted_count; i++) {
    add_resident(out_plan, hold, program->hoisted[i].allocation, program->hoisted[i].digest, rank);
  }
  return program->prologue ? plan_prologue(out_plan, arena, error) : XRT_OK;
}

enum { MEMORY_KINDS = 2 };

typedef struct {
  const xrt_weight_plan *plan;
  xrt_executable *executable;
  xrt_arena *arena;
  xrt_error *error;
  xrt_map offsets; /* In the new block, by key. Two parameters may be one weight. */
  size_t sizes[MEMORY_KINDS];
  CUdeviceptr addresses[MEMORY_KINDS];
  xrt_upload_item *items;
  size_t item_count;
} placing;

/* Leaves the offset in the executable's base. */
static xrt_status make_room(placing *p, size_t index) {
  const xrt_weight_plan_entry *entry = &p->plan->entries[index];
  const xrt_allocation *allocation = &p->plan->program->allocations[index];
  size_t *size = &p->sizes[allocation->memory], offset = *size;
  if (!xrt_map_intern(&p->offsets, p->arena, XRT_KEY(entry->key), &offset)) return xrt_fail_memory(p->error);
  p->executable->bases[index] = offset;
  if (offset < *size) return XRT_OK;
  *size += padded(allocation);
  if (!entry->weight) return XRT_OK;
  xrt_upload_item *item = XRT_APPEND(p->arena, p->items, p->item_count);
  if (!item) return xrt_fail_memory(p->error);
  *item = (xrt_upload_item){entry->weight, offset};
  return XRT_OK;
}

static xrt_status add_block(placing *p, xrt_cache_hold *hold) {
  const xrt_program *program = p->plan->program;
  xrt_cache_block *block;
  XRT_TRY(xrt_cache_add_block(hold, &block, p->error));
  for (int i = 0; i < MEMORY_KINDS; i++) {
    XRT_TRY(xrt_scope_allocate(&block->scope, (xrt_memory)i, p->sizes[i], &p->addresses[i], p->error));
  }
  for (size_t i = 0; i < program->allocation_count; i++) {
    if (!p->plan->entries[i].is_missing) continue;
    p->executable->bases[i] += p->addresses[program->allocations[i].memory];
    XRT_TRY(xrt_cache_put(block, p->plan->entries[i].key, p->executable->bases[i], p->error));
  }
  return XRT_OK;
}

xrt_status xrt_weight_plan_run(const xrt_weight_plan *plan, xrt_executable *executable, xrt_cache_hold *hold,
                               uint64_t workspace_bytes, xrt_arena *arena, xrt_error *error) {
  placing p = {plan, executable, arena, error};
  for (size_t i = 0; plan->entries && i < plan->program->allocation_count; i++) {
    const xrt_weight_plan_entry *entry = &plan->entries[i];
    size_t address;
    if (entry->is_missing) {
      XRT_TRY(make_room(&p, i));
    } else if (entry->is_resident) {
      XRT_TRY(xrt_cache_take(hold, entry->key, &address, error));
      executable->bases[i] = address;
    }
  }
  if (!p.offsets.count) return XRT_OK;
  XRT_TRY(add_block(&p, hold));
  xrt_uploader uploader = {executable, .total = plan->upload_bytes};
  xrt_status status =
      p.item_count ? xrt_uploader_run(&uploader, p.items, p.item_count, p.addresses, error) : XRT_OK;
  if (status == XRT_OK && plan->runs)
    status = xrt_run_prologue(plan, &uploader, workspace_bytes, arena, error);
  return xrt_uploader_close(&uploader, status);
}
