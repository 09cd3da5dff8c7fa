/* Sets up a cluster's blocks and warps, and gives them turns. Without clusters, each block is one. */
#include <stdarg.h>
#include <stdio.h>

#include "emulator/ptx/instructions/pending.h"
#include "emulator/ptx/machine/special.h"
#include "emulator/ptx/syntax/module.h"

void ptx_fault(const ptx_warp *warp, unsigned lane, ptx_status status, const char *format, ...) {
  char problem[256];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(problem, sizeof problem, format, arguments);
  va_end(arguments);
  const ptx_kernel *kernel = warp->worker->kernel;
  const ptx_text statement = ptx_statement_text(kernel->module->source + warp->current->source_offset);
  const uint32_t *block = warp->block->id;
  uint32_t thread[3];
  ptx_thread_id(warp, lane, thread);
  ptx_throw(&warp->worker->escape, status,
            "%s; kernel %.100s, block (%u,%u,%u), thread (%u,%u,%u), PTX line %u: %.*s", problem,
            kernel->info.name, block[0], block[1], block[2], thread[0], thread[1], thread[2],
            ptx_line_number(kernel->module->source, statement.start), TEXT_ARGUMENTS(statement));
}

static uint8_t *allocate_aligned(ptx_worker *worker, size_t size) {
  uint8_t *memory = ptx_allocate(&worker->pool, size + 64);
  return memory + (-(uintptr_t)memory & 63);
}

static void locate_block(const ptx_worker *worker, ptx_block *block, uint64_t cluster) {
  uint32_t rank = block->rank;
  for (int axis = 0; axis < 3; axis++) {
    const uint32_t extent = worker->cluster_shape[axis], clusters = worker->launch->grid[axis] / extent;
    block->id[axis] = (uint32_t)(cluster % clusters) * extent + rank % extent;
    cluster /= clusters;
    rank /= extent;
  }
}

static void prepare_warp(ptx_worker *worker, ptx_block *block, uint32_t index) {
  const ptx_program *program = worker->program;
  ptx_warp *warp = &block->warps[index];
  warp->worker = worker;
  warp->block = block;
  warp->index = index;
  warp->registers = allocate_aligned(worker, program->register_bytes);
  warp->local_stride = (uint32_t)align_up(program->usage.local_bytes, 16);
  warp->local = ptx_allocate(&worker->pool, (size_t)warp->local_stride * WARP_SIZE);
  for (uint32_t i = 0; i < program->preset_count; i++) ptx_fill_preset(warp, &program->presets[i]);
}

void ptx_worker_prepare(ptx_worker *worker) {
  const ptx_launch *launch = worker->launch;
  worker->block_count = worker->threads_per_block = 1;
  for (int axis = 0; axis < 3; axis++) {
    worker->cluster_shape[axis] = launch->cluster[axis] ? launch->cluster[axis] : 1;
    worker->block_count *= worker->cluster_shape[axis];
    worker->threads_per_block *= launch->block[axis];
  }
  worker->warps_per_block = (worker->threads_per_block + WARP_SIZE - 1) / WARP_SIZE;
  worker->shared_bytes = worker->program->dynamic_shared_address - SHARED_BASE + launch->dynamic_shared_bytes;
  worker->blocks = ptx_allocate(&worker->pool, worker->block_count * sizeof *worker->blocks);
  for (uint32_t rank = 0; rank < worker->block_count; rank++) {
    ptx_block *block = &worker->blocks[rank];
    block->rank = rank;
    block->shared = allocate_aligned(worker, worker->shared_bytes);
    block->warps = ptx_allocate(&worker->pool, worker->warps_per_block * sizeof *block->warps);
    locate_block(worker, block, 0);
    for (uint32_t index = 0; index < worker->warps_per_block; index++) prepare_warp(worker, block, index);
  }
}

static void start_warp(ptx_warp *warp) {
  const ptx_program *program = warp->worker->program;
  const uint32_t threads = warp->worker->threads_per_block - warp->index * WARP_SIZE;
  warp->alive = (uint32_t)low_bits(threads);
  warp->has_polled = false;
  warp->at_cluster_barrier = 0;
  warp->copies.count = 0;
  warp->path_count = 1;
  warp->paths[0] = (ptx_path){program->code + program->entry, warp->alive, PATH_READY};
  if (warp->local_stride) memset(warp->local, POISON, (size_t)warp->local_stride * WARP_SIZE);
}

void ptx_start_cluster(ptx_worker *worker, uint64_t index) {
  const ptx_program *program = worker->program;
  for (ptx_block *block = worker->blocks; block < worker->blocks + worker->block_count; block++) {
    locate_block(worker, block, index);
    block->live_warps = (uint32_t)low_bits(worker->warps_per_block);
    block->has_waited = false;
    block->tensor_allocations = 0;
    memset(block->barriers, 0, sizeof block->barriers);
    memset(block->shared, POISON, worker->shared_bytes);
    FOR_EACH_LANE (i, block->live_warps) start_warp(&block->warps[i]);
    for (const ptx_preset *preset = program->presets; preset < program->presets + program->preset_count;
         preset++) {
      if (!preset->special || !ptx_preset_varies_by_block(preset)) continue;
      FOR_EACH_LANE (i, block->live_warps) ptx_fill_preset(&block->warps[i], preset);
    }
  }
}

void ptx_report_stall(const ptx_worker *worker, const char *what) {
  const ptx_block *block = worker->blocks;
  while (!block->live_warps) block++;
  ptx_warp *warp = &block->warps[first_lane(block->live_warps)];
  const ptx_path *path = &warp->paths[0];
  if (path->state != PATH_YIELDED) warp->current = path->next - (path->state == PATH_AWAITS_BARRIER);
  ptx_fault(warp, first_lane(path->lanes), PTX_LAUNCH_TIMEOUT, "%s", what);
}

ptx_cluster_state ptx_step_cluster(ptx_worker *worker) {
  const uint64_t previous_digest = worker->poll_digest;
  worker->has_progressed = worker->polls_global_memory = false;
  worker->poll_digest = 0;
  bool has_run = false, is_done = true;
  for (ptx_block *block = worker->blocks; block < worker->blocks + worker->block_count; block++) {
    FOR_EACH_LANE (index, block->live_warps) has_run |= ptx_run_warp(&block->warps[index]);
    is_done &= !block->live_warps;
  }
  if (is_done) {
    ptx_finish_bulk_copies(worker);
    return CLUSTER_DONE;
  }
  if (!has_run)
    ptx_report_stall(worker, "deadlock: every thread waits at a barrier or for lanes of its warp");
  const bool is_polling =
      worker->poll_digest && worker->poll_digest == previous_digest && !worker->has_progressed;
  return is_polling ? CLUSTER_POLLING : CLUSTER_WORKING;
}
