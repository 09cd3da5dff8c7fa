/* Loading and launching a kernel. */
#include "runtime/thunk/added.h"
#include "thunks/kernel/kernel.h"

typedef struct {
  xrt_launch launch;
  xrt_launch_config config;
  uint8_t *values;
  CUdeviceptr *mapped; /* The address that each tensor map was last made for. */
} launch_state;

/* The driver reads as many parameters, and as many bytes of each, as the kernel declares. */
static xrt_status check_parameters(xrt_loader *loader, const xrt_kernel *kernel, CUfunction function) {
  const xrt_driver *cuda = loader->scope->cuda;
  size_t offset, size;
  for (size_t i = 0;
       cuda->cuFuncGetParamInfo && cuda->cuFuncGetParamInfo(function, i, &offset, &size) == CUDA_SUCCESS;
       i++) {
    if (i == kernel->parameter_count || size > kernel->parameters[i].data.size) {
      return xrt_fail(loader->error, XRT_MALFORMED,
                      "its arguments do not cover parameter %zu of the kernel %s", i, kernel->name);
    }
  }
  return XRT_OK;
}

xrt_status xrt_kernel_load(xrt_loader *loader, const xrt_thunk *thunk, void **out_state) {
  const xrt_kernel *kernel = thunk->data;
  CUfunction function;
  XRT_TRY(xrt_load_function(loader, kernel->module, kernel->name, &function));
  *out_state = function;
  XRT_TRY(check_parameters(loader, kernel, function));
  return xrt_load_shared_memory(loader, function, kernel->launch.shared_bytes);
}

static xrt_status list_relocations(xrt_preparer *preparer, const xrt_kernel *kernel, xrt_launch *launch) {
  if (kernel->map_count || kernel->zeroed_count) return XRT_OK;
  xrt_relocation *relocations = XRT_NEW(&preparer->scope->arena, xrt_relocation, kernel->pointer_count);
  if (!relocations) return xrt_fail_memory(preparer->error);
  for (size_t i = 0; i < kernel->pointer_count; i++) {
    relocations[i] = (xrt_relocation){kernel->pointers[i].slice, kernel->pointers[i].at};
  }
  launch->relocations = relocations;
  launch->relocation_count = kernel->pointer_count;
  launch->parameter_count = kernel->parameter_count;
  return XRT_OK;
}

xrt_status xrt_kernel_prepare(xrt_preparer *preparer, const xrt_thunk *thunk, const void *loaded,
                              void **out_state) {
  const xrt_kernel *kernel = thunk->data;
  xrt_arena *arena = &preparer->scope->arena;
  XRT_THUNK_STATE(preparer, out_state, launch_state, state);
  size_t alignment = kernel->map_count ? sizeof(CUtensorMap) : 1;
  uint8_t *room = XRT_NEW(arena, uint8_t, kernel->value_bytes + alignment - 1);
  void **parameters = XRT_NEW(arena, void *, kernel->parameter_count);
  state->mapped = XRT_NEW(arena, CUdeviceptr, kernel->map_count);
  if (!room || !parameters || !state->mapped) return xrt_fail_memory(preparer->error);
  state->values = room + (-(uintptr_t)room & (alignment - 1));
  for (size_t i = 0; i < kernel->parameter_count; i++) {
    xrt_bytes data = kernel->parameters[i].data;
    parameters[i] = state->values + kernel->parameters[i].at;
    if (data.data) memcpy(parameters[i], data.data, data.size);
  }
  state->launch = kernel->launch;
  state->launch.function = (CUfunction)loaded;
  state->launch.parameters = parameters;
  state->launch.values = (xrt_bytes){state->values, kernel->value_bytes};
  xrt_launch_configure(&state->launch, &state->config);
  return list_relocations(preparer, kernel, &state->launch);
}

static __attribute__((noinline)) xrt_status enqueue_slow_path(xrt_run *run, const xrt_thunk *thunk) {
  const xrt_kernel *kernel = thunk->data;
  launch_state *state = xrt_prepared(run, thunk);
  for (size_t i = 0; i < kernel->pointer_count; i++) {
    CUdeviceptr address = xrt_address(run, kernel->pointers[i].slice);
    memcpy(state->values + kernel->pointers[i].at, &address, sizeof address);
  }
  for (size_t i = 0; i < kernel->map_count; i++) {
    const xrt_patch *patch = &kernel->maps[i];
    CUdeviceptr address = xrt_address(run, patch->slice);
    if (address == state->mapped[i]) continue;
    state->mapped[i] = 0;
    XRT_TRY(xrt_tensor_map_encode(run, patch->map, address, (CUtensorMap *)(state->values + patch->at)));
    state->mapped[i] = address;
  }
  for (size_t i = 0; i < kernel->zeroed_count; i++) XRT_TRY(xrt_run_zero(run, kernel->zeroed[i]));
  if (!thunk->has_new_predecessor) return xrt_run_launch(run, &state->launch);
  /* XLA has guarded the kernel's early loads only against the kernel that it put before it. */
  xrt_launch launch = state->launch;
  launch.overlaps_previous = false;
  return xrt_run_launch(run, &launch);
}

xrt_status xrt_kernel_enqueue(xrt_run *run, const xrt_thunk *thunk) {
  const xrt_kernel *kernel = thunk->data;
  if (kernel->map_count || kernel->zeroed_count || run->recorder || thunk->original)
    return enqueue_slow_path(run, thunk);
  launch_state *state = xrt_prepared(run, thunk);
  const CUdeviceptr *bases = run->bases;
  uint8_t *values = state->values;
  for (const xrt_patch *patch = kernel->pointers, *end = patch + kernel->pointer_count; patch < end;
       patch++) {
    CUdeviceptr address = bases[patch->slice.allocation] + patch->slice.offset;
    memcpy(values + patch->at, &address, sizeof address);
  }
  return xrt_launch_on_stream(run, &state->launch, &state->config);
}
