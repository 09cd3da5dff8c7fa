#include "runtime/execute/context.h"

static xrt_status obtain_scratch(xrt_context *context, xrt_error *error) {
  const xrt_executable_info *needs = &context->executable->info;
  context->memory.scratch = (xrt_buffer){context->options.scratch.data, needs->scratch_bytes};
  if (context->options.scratch.data || context->options.scratch.size) {
    xrt_tensor_info scratch = {
        .name = "memory", .size = needs->scratch_bytes, .alignment = needs->scratch_alignment};
    return xrt_check_buffer(context->scope.device, "scratch", &scratch, context->options.scratch, error);
  }
  CUdeviceptr address;
  XRT_TRY(xrt_scope_allocate(&context->scope, XRT_MEMORY_DEVICE, needs->scratch_bytes, &address, error));
  context->memory.scratch.data = xrt_pointer(address);
  return XRT_OK;
}

xrt_status xrt_context_memory_open(xrt_context *context, xrt_error *error) {
  const xrt_program *program = context->program;
  xrt_context_memory *memory = &context->memory;
  XRT_TRY(obtain_scratch(context, error));
  CUdeviceptr blocks[] = {
      [XRT_MEMORY_DEVICE] = (uintptr_t)memory->scratch.data, [XRT_MEMORY_PINNED_HOST] = 0};
  size_t mailbox_bytes = program->needs_host || program->needs_predicate ? sizeof(uint64_t) : 0;
  XRT_TRY(xrt_scope_allocate(&context->scope, XRT_MEMORY_PINNED_HOST, program->pinned_bytes + mailbox_bytes,
                             &blocks[XRT_MEMORY_PINNED_HOST], error));
  memory->mailbox = blocks[XRT_MEMORY_PINNED_HOST] + program->pinned_bytes;
  memory->workspace = blocks[XRT_MEMORY_DEVICE] + program->info.temporary_bytes;
  memory->bases = XRT_NEW(&context->scope.arena, CUdeviceptr, program->allocation_count);
  if (!memory->bases) return xrt_fail_memory(error);
  for (size_t i = 0; i < program->allocation_count; i++) {
    const xrt_allocation *allocation = &program->allocations[i];
    bool is_temporary = allocation->kind == XRT_ALLOCATION_TEMPORARY;
    memory->bases[i] =
        is_temporary ? blocks[allocation->memory] + allocation->offset : context->executable->bases[i];
  }
  return XRT_OK;
}

CUdeviceptr xrt_run_workspace(const xrt_run *run) {
  const xrt_context *context = xrt_context_of(run);
  return context->memory.workspace + run->stream_index * context->executable->workspace_bytes;
}
