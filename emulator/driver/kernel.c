#include "emulator/driver/kernel.h"

#include <stdio.h>

#include "emulator/driver/graph_exec.h"
#include "emulator/driver/races.h"
#include "emulator/driver/scheduler.h"

#define PARAMETER_ALIGNMENT 64

/* One run of a kernel, as the interpreter's callbacks see it. */
typedef struct {
  task *task;
  bool used_peer_memory;
  CUresult status;
} kernel_run;

static bool resolve(void *user, uint64_t address, ptx_extent *out_extent) {
  kernel_run *run = user;
  CUcontext context = run->task->context;
  LOCK();
  allocation *memory = allocation_find(address);
  if (!memory || !allocation_is_visible(memory, context) ||
      task_hold_memory(run->task, memory) != CUDA_SUCCESS) {
    return false;
  }
  if (memory->context != context && !allocation_is_on_host(memory)) {
    run->used_peer_memory = true;
    races_signal(run->task);
  }
  *out_extent =
      (ptx_extent){memory->base, memory->base + memory->size, memory->base + allocation_mapped_size(memory)};
  return true;
}

static bool set_conditional(void *user, uint64_t handle, uint32_t value) {
  const kernel_run *run = user;
  LOCK();
  return graph_set_condition(run->task, handle, value);
}

static bool keep_waiting(void *user, double seconds) {
  const kernel_run *run = user;
  return scheduler_keep_waiting(run->task);
}

static void report_accesses(void *user, const ptx_access *accesses, size_t count) {
  kernel_run *run = user;
  LOCK();
  bool uses_flags = false;
  for (size_t i = 0; i < count; i++) uses_flags |= accesses[i].kind == PTX_ACCESS_SYNCHRONIZING;
  /* A kernel that exchanges flags with others orders its accesses itself, more finely than tasks can show. */
  if (uses_flags && (run->used_peer_memory || run->task->polled)) {
    races_observe_signals(run->task);
    return;
  }
  for (size_t i = 0; run->status == CUDA_SUCCESS && i < count; i++)
    run->status = races_record(run->task, &accesses[i]);
}

static void print(void *user, const char *text) {
  fputs(text, stdout);
}

static CUresult check_runnable(CUfunction function) {
  LOCK();
  if (function->code && !function->module->unloaded) return CUDA_SUCCESS;
  return emu_fail(CUDA_ERROR_ILLEGAL_INSTRUCTION,
                  "the module of %s was unloaded, or loaded with computing off", function->info.name);
}

static CUresult run_kernel(const work *self, task *running) {
  const kernel_work *kernel = (const kernel_work *)self;
  const launch_shape *shape = &kernel->shape;
  TRY(check_runnable(kernel->function));
  if (kernel->function->launches_dependents) {
    LOCK();
    races_trigger(running);
  }
  kernel_run run = {running};
  ptx_launch launch = {
      .dynamic_shared_bytes = shape->shared_bytes,
      .parameters = kernel->parameters,
      .host = {&run, resolve, set_conditional, keep_waiting, settings.check_races ? report_accesses : NULL,
               print},
  };
  memcpy(launch.grid, shape->grid, sizeof launch.grid);
  memcpy(launch.block, shape->block, sizeof launch.block);
  memcpy(launch.cluster, shape->cluster[0] ? shape->cluster : kernel->function->info.required_cluster,
         sizeof launch.cluster);
  ptx_error error;
  TRY(fail_from_ptx(ptx_kernel_launch(kernel->function->code, &launch, &error), &error));
  return run.status;
}

static void trace_triple(const char *key, const uint32_t *values) {
  emu_trace_text(",\"%s\":[%u,%u,%u]", key, values[0], values[1], values[2]);
}

static bool describe_kernel(const work *self) {
  const kernel_work *kernel = (const kernel_work *)self;
  const launch_shape *shape = &kernel->shape;
  const ptx_kernel_info *info = &kernel->function->info;
  emu_trace_begin("kernel");
  emu_trace_string("name", info->name);
  trace_triple("grid", shape->grid);
  trace_triple("block", shape->block);
  emu_trace_int("smem", shape->shared_bytes);
  if (shape->cluster[0]) trace_triple("cluster", shape->cluster);
  if (shape->programmatic) emu_trace_int("pdl", 1);
  if (shape->cooperative) emu_trace_int("cooperative", 1);
  if (shape->priority) emu_trace_int("priority", shape->priority);
  emu_trace_text(",\"args\":[");
  for (uint32_t i = 0; i < info->parameter_count; i++) {
    if (i) emu_trace_text(",");
    emu_trace_bytes_value(kernel->arguments[i], info->parameters[i].size);
  }
  emu_trace_text("]");
  return true;
}

static void destroy_kernel(work *self) {
  module_release(((kernel_work *)self)->function->module);
}

static CUresult check_kernel_update(const work *self, const work *replacement) {
  const kernel_work *next = kernel_of_work(replacement);
  if (!next || next->shape.cooperative == kernel_of_work(self)->shape.cooperative) return CUDA_SUCCESS;
  return INVALID("an update cannot change whether a kernel is cooperative");
}

static const work_type kernel_type = {CU_GRAPH_NODE_TYPE_KERNEL, run_kernel, describe_kernel, destroy_kernel,
                                      check_kernel_update};

const kernel_work *kernel_of_work(const work *item) {
  return item && item->type == &kernel_type ? (const kernel_work *)item : NULL;
}

static CUresult find_packed_parameters(const ptx_kernel_info *info, void *const *extra,
                                       const char **out_buffer) {
  const size_t *size = NULL;
  for (; extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
    REQUIRE(extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER || extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE);
    if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER) *out_buffer = extra[1];
    if (extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE) size = extra[1];
  }
  if (!info->parameter_bytes || (*out_buffer && size && *size == info->parameter_bytes)) return CUDA_SUCCESS;
  return INVALID("%s takes a buffer of %u bytes of parameters, and was given %zu", info->name,
                 info->parameter_bytes, size && *out_buffer ? *size : 0);
}

CUresult kernel_create(CUfunction function, const launch_shape *shape, void *const *arguments,
                       void *const *extra, work **out_work) {
  const ptx_kernel_info *info = &function->info;
  TRY(launch_check_shape(function, shape));
  REQUIRE(!arguments || !extra);
  const char *packed = NULL;
  if (extra) TRY(find_packed_parameters(info, extra, &packed));
  for (uint32_t i = 0; !packed && i < info->parameter_count; i++) {
    if (!arguments || !arguments[i]) return INVALID("%s was given no value for parameter %u", info->name, i);
  }
  const size_t header_bytes = sizeof(kernel_work) + info->parameter_count * sizeof(void *);
  kernel_work *kernel = work_create(&kernel_type, header_bytes + PARAMETER_ALIGNMENT + info->parameter_bytes,
                                    function->handle.context, info->name);
  if (!kernel) return fail_host_memory();
  function->module->references++;
  kernel->function = function;
  kernel->shape = *shape;
  char *parameters = (char *)kernel + header_bytes;
  kernel->parameters = parameters += -(uintptr_t)parameters % PARAMETER_ALIGNMENT;
  for (uint32_t i = 0; i < info->parameter_count; i++) {
    const ptx_parameter slot = info->parameters[i];
    kernel->arguments[i] =
        memcpy(parameters + slot.offset, packed ? packed + slot.offset : arguments[i], slot.size);
  }
  *out_work = &kernel->work;
  return CUDA_SUCCESS;
}

CUresult kernel_from_node(const CUDA_KERNEL_NODE_PARAMS *parameters, const work *previous, work **out_work) {
  REQUIRE(parameters);
  TRY(handle_check(parameters->func, HANDLE_FUNCTION));
  launch_shape shape = LAUNCH_SHAPE_OF(parameters);
  const kernel_work *before = kernel_of_work(previous);
  if (before) { /* a node keeps its attributes */
    memcpy(shape.cluster, before->shape.cluster, sizeof shape.cluster);
    shape.cooperative = before->shape.cooperative;
    shape.priority = before->shape.priority;
  }
  return kernel_create(parameters->func, &shape, parameters->kernelParams, parameters->extra, out_work);
}
