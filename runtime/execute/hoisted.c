#include "runtime/execute/hoisted.h"

#include "runtime/execute/context.h"

typedef struct {
  const xrt_weight_plan *plan;
  xrt_uploader *uploader;
  xrt_device *device;
  xrt_run *run;
} prologue;

static xrt_status obtain(const prologue *p, uint32_t index) {
  const xrt_weight_plan_entry *entry = &p->plan->entries[index];
  CUdeviceptr *address = &p->run->bases[index];
  if (!entry->is_transient || *address) return XRT_OK;
  XRT_TRY(xrt_device_allocate(p->device, XRT_MEMORY_DEVICE, p->plan->program->allocations[index].size,
                              address, p->run->error));
  if (!entry->weight) return XRT_OK;
  const CUdeviceptr addresses[] = {[XRT_MEMORY_DEVICE] = *address, [XRT_MEMORY_PINNED_HOST] = 0};
  return xrt_uploader_run(p->uploader, &(xrt_upload_item){entry->weight}, 1, addresses, p->run->error);
}

static void release(const prologue *p, uint32_t index) {
  xrt_device_free(p->device, XRT_MEMORY_DEVICE, p->run->bases[index]);
  p->run->bases[index] = 0;
}

static xrt_status synchronize(const prologue *p) {
  return XRT_CUDA(p->run->cuda, p->run->error, cuStreamSynchronize, p->run->stream);
}

static xrt_status run_step(const prologue *p, const xrt_thunk *thunk, size_t step) {
  for (size_t i = 0; i < thunk->use_count; i++) XRT_TRY(obtain(p, thunk->uses[i].slice.allocation));
  xrt_status status = thunk->kind->enqueue(p->run, thunk);
  for (size_t i = 0; i < thunk->use_count && status == XRT_OK; i++) {
    uint32_t index = thunk->uses[i].slice.allocation;
    if (!p->plan->entries[index].is_transient || p->plan->entries[index].last_step != step) continue;
    status = synchronize(p);
    if (status == XRT_OK) release(p, index);
  }
  if (status != XRT_OK) xrt_thunk_blame(thunk, p->run->error);
  return status;
}

static xrt_status run_steps(const prologue *p) {
  const xrt_program *program = p->plan->program;
  const xrt_sequence *steps = &program->prologue->root;
  xrt_status status = XRT_OK;
  for (size_t i = 0; i < steps->count && status == XRT_OK; i++) {
    if (p->plan->runs[i]) status = run_step(p, steps->thunks[i], i);
  }
  CUresult result = p->run->cuda->cuStreamSynchronize(p->run->stream);
  for (uint32_t i = 0; i < program->allocation_count; i++) {
    if (p->plan->entries[i].is_transient) release(p, i);
  }
  return status != XRT_OK ? status
                          : xrt_driver_check(p->run->cuda, result, "cuStreamSynchronize", p->run->error);
}

xrt_status xrt_run_prologue(const xrt_weight_plan *plan, xrt_uploader *uploader, uint64_t workspace_bytes,
                            xrt_arena *arena, xrt_error *error) {
  const xrt_program *program = plan->program;
  const xrt_executable *executable = uploader->executable;
  if (!memchr(plan->runs, true, program->prologue->root.count)) return XRT_OK;
  CUdeviceptr *bases = XRT_NEW(arena, CUdeviceptr, program->allocation_count);
  if (!bases) return xrt_fail_memory(error);
  for (size_t i = 0; i < program->allocation_count; i++)
    bases[i] = plan->entries[i].is_transient ? 0 : executable->bases[i];

  /* Thunks need a context. This one's executable borrows all that it has, and outlives it. */
  xrt_executable borrowed = {
      .program = program->prologue,
      .options = executable->options,
      .info = {.scratch_bytes = workspace_bytes, .scratch_alignment = XRT_FULL_ALIGNMENT},
      .workspace_bytes = workspace_bytes,
      .bases = bases,
      .loaded = executable->loaded,
  };
  borrowed.options.mode = XRT_MODE_STREAM;
  xrt_scope_open(&borrowed.scope, executable->scope.device);
  xrt_context *context;
  XRT_TRY(xrt_context_create(&borrowed, NULL, &context, error));
  xrt_run *run = &context->run;
  run->bases = bases;
  run->stream = context->own_stream;
  run->error = error;
  run->is_launching = true;
  xrt_status status = run_steps(&(prologue){plan, uploader, executable->scope.device, run});
  xrt_context_destroy(context);
  return status;
}
