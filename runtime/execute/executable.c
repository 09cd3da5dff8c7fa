#include "runtime/execute/executable.h"

#include <stdlib.h>

#include "runtime/base/options.h"
#include "runtime/execute/executable_fit.h"
#include "runtime/execute/modules.h"
#include "runtime/execute/overlap.h"
#include "runtime/thunk/loader.h"

/* The first with switch nodes. */
enum { CONDITIONAL_DRIVER = 12080 };

typedef struct {
  xrt_loader loader; /* First, so that thunks' calls find the rest. */
  xrt_executable *executable;
  xrt_arena arena;
  xrt_modules modules;
  bool *is_loaded; /* By id. A thunk can be both in the prologue and in the program. */
} loading;

xrt_status xrt_visit_thunks(const xrt_sequence *sequence, xrt_thunk_visitor *visit, void *state,
                            xrt_error *error) {
  for (size_t i = 0; i < sequence->count; i++) {
    const xrt_thunk *thunk = sequence->thunks[i];
    for (size_t j = 0; j < thunk->child_count; j++)
      XRT_TRY(xrt_visit_thunks(&thunk->children[j], visit, state, error));
    xrt_status status = thunk->is_repeat ? XRT_OK : visit(state, thunk);
    if (status != XRT_OK) {
      xrt_thunk_blame(thunk, error);
      return status;
    }
  }
  return XRT_OK;
}

xrt_status xrt_load_function(xrt_loader *loader, uint32_t module, const char *name,
                             CUfunction *out_function) {
  return xrt_modules_function(&((loading *)loader)->modules, module, name, out_function);
}

xrt_status xrt_load_shared_memory(xrt_loader *loader, CUfunction function, unsigned size) {
  if (!size) return XRT_OK;
  /* Another thunk or executable may launch the same function with more. */
  int allowed = 0;
  XRT_TRY(XRT_CUDA(loader->scope->cuda, loader->error, cuFuncGetAttribute, &allowed,
                   CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, function));
  if (size <= (unsigned)allowed) return XRT_OK;
  return XRT_CUDA(loader->scope->cuda, loader->error, cuFuncSetAttribute, function,
                  CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, (int)size);
}

/* A copy from pageable memory has read its source when the call returns. */
static xrt_status send(xrt_loader *loader, CUdeviceptr to, xrt_bytes bytes) {
  if (!bytes.size) return XRT_OK;
  return XRT_CUDA(loader->scope->cuda, loader->error, cuMemcpyHtoDAsync, to, bytes.data, bytes.size,
                  loader->stream);
}

xrt_status xrt_load_upload(xrt_loader *loader, xrt_bytes bytes, CUdeviceptr *out_address) {
  XRT_TRY(xrt_scope_allocate(loader->scope, XRT_MEMORY_DEVICE, bytes.size, out_address, loader->error));
  return send(loader, *out_address, bytes);
}

void xrt_load_workspace(xrt_loader *loader, size_t size) {
  xrt_executable *executable = ((loading *)loader)->executable;
  executable->workspace_bytes = XRT_MAX(executable->workspace_bytes, xrt_align_up(size, XRT_FULL_ALIGNMENT));
}

static xrt_status load_constant(loading *l, const xrt_constant *constant) {
  xrt_error *error = l->loader.error;
  const xrt_allocation *allocation = &l->executable->source->allocations[constant->allocation];
  size_t size = XRT_MAX(allocation->size, constant->content.size), present = 0;
  CUdeviceptr address;
  if (!size) return XRT_OK;
  XRT_TRY(xrt_modules_global(&l->modules, constant->symbol, &address, &present));
  if (address && present < size) {
    return xrt_fail(error, XRT_MALFORMED, "constant %s is larger than its variable", constant->symbol);
  }
  if (!address && !allocation->is_used) return XRT_OK;
  if (!address && !constant->content.size) {
    return xrt_fail(error, XRT_MALFORMED, "the executable has no data for the constant %s", constant->symbol);
  }
  if (!address) XRT_TRY(xrt_scope_allocate(l->loader.scope, XRT_MEMORY_DEVICE, size, &address, error));
  if (constant->allocation) l->executable->bases[constant->allocation] = address;
  return send(&l->loader, address, constant->content);
}

static xrt_status load_thunk(void *state, const xrt_thunk *thunk) {
  loading *l = state;
  if (!thunk->kind->load || l->is_loaded[thunk->index]) return XRT_OK;
  l->is_loaded[thunk->index] = true;
  return thunk->kind->load(&l->loader, thunk, &l->executable->loaded[thunk->index]);
}

/* The prologue comes last, so that its workspace is not counted for contexts. */
static xrt_status load_all(loading *l, uint64_t *out_prologue_workspace) {
  xrt_executable *executable = l->executable;
  const xrt_program *program = executable->program;
  for (size_t i = 0; i < program->constant_count; i++) XRT_TRY(load_constant(l, &program->constants[i]));
  XRT_TRY(xrt_visit_thunks(&program->root, load_thunk, l, l->loader.error));
  uint64_t own_workspace = executable->workspace_bytes;
  if (program->prologue) XRT_TRY(xrt_visit_thunks(&program->prologue->root, load_thunk, l, l->loader.error));
  *out_prologue_workspace = executable->workspace_bytes;
  executable->workspace_bytes = own_workspace;
  return XRT_OK;
}

static xrt_status load_on_stream(loading *l, uint64_t *out_prologue_workspace) {
  const xrt_driver *cuda = l->loader.scope->cuda;
  xrt_error *error = l->loader.error;
  XRT_TRY(XRT_CUDA(cuda, error, cuStreamCreate, &l->loader.stream, CU_STREAM_NON_BLOCKING));
  xrt_status status = load_all(l, out_prologue_workspace);
  CUresult result = cuda->cuStreamSynchronize(l->loader.stream);
  if (status == XRT_OK) status = xrt_driver_check(cuda, result, "cuStreamSynchronize", error);
  (void)cuda->cuStreamDestroy(l->loader.stream);
  return status;
}

static xrt_status load_with_cache(loading *l, xrt_cache_hold *hold) {
  xrt_executable *executable = l->executable;
  xrt_error *error = l->loader.error;
  xrt_weight_plan plan;
  XRT_TRY(xrt_modules_open(&l->modules, executable, hold, &l->arena, error));
  XRT_TRY(xrt_choose_program(executable, hold, &l->arena, &plan, error));
  const xrt_program *program = executable->program = plan.program;
  executable->bases = XRT_NEW(&executable->scope.arena, CUdeviceptr, program->allocation_count);
  executable->loaded = XRT_NEW(&executable->scope.arena, void *, program->thunk_count);
  l->is_loaded = XRT_NEW(&l->arena, bool, program->thunk_count);
  if (!executable->bases || !executable->loaded || !l->is_loaded) return xrt_fail_memory(error);
  uint64_t prologue_workspace = 0;
  XRT_TRY(load_on_stream(l, &prologue_workspace));
  xrt_status status = xrt_weight_plan_run(&plan, executable, hold, prologue_workspace, &l->arena, error);
  if (status != XRT_OK)
    xrt_error_prefix(error, "%s", program->weight_store ? "the weights" : "the constants");
  return status;
}

static xrt_status load(loading *l) {
  xrt_cache_hold *hold;
  XRT_TRY(xrt_cache_lock(l->executable->source->weight_store, l->loader.scope, &hold, l->loader.error));
  xrt_status status = load_with_cache(l, hold);
  xrt_cache_unlock(hold, status == XRT_OK);
  return status;
}

static xrt_status take_options(xrt_executable *executable, const xrt_executable_options *given,
                               xrt_error *error) {
  const xrt_program *program = executable->program;
  xrt_executable_options *options = &executable->options;
  XRT_TRY(xrt_options_read(given, options, sizeof *options, error));
  if (options->mode != XRT_MODE_AUTO && options->mode != XRT_MODE_GRAPH && options->mode != XRT_MODE_STREAM) {
    return xrt_fail(error, XRT_INVALID_ARGUMENT, "%d is not an xrt_mode", (int)options->mode);
  }
  if (options->replica >= program->info.replica_count ||
      options->partition >= program->info.partition_count) {
    return xrt_fail(error, XRT_INVALID_ARGUMENT,
                    "there is no replica %u, partition %u: the program has %u and %u", options->replica,
                    options->partition, program->info.replica_count, program->info.partition_count);
  }
  if (!options->tuning_cache) return XRT_OK;
  options->tuning_cache = xrt_arena_string(&executable->scope.arena, xrt_bytes_of(options->tuning_cache));
  return options->tuning_cache ? XRT_OK : xrt_fail_memory(error);
}

static xrt_status fill(xrt_executable *executable, const xrt_executable_options *options, xrt_error *error) {
  const xrt_program *program = executable->program;
  xrt_scope *scope = &executable->scope;
  if (program->info.missing) return xrt_fail(error, XRT_UNSUPPORTED, "%s", program->info.missing);
  XRT_TRY(take_options(executable, options, error));
  bool uses_streams = executable->options.mode == XRT_MODE_STREAM;
  executable->has_conditional_nodes =
      !uses_streams && scope->device->info.driver_version >= CONDITIONAL_DRIVER &&
      scope->cuda->cuGraphAddNode_v2 && scope->cuda->cuGraphConditionalHandleCreate;

  loading l = {{scope, error, &executable->options, &program->info, NULL, executable->has_conditional_nodes},
               executable};
  xrt_guard guard;
  XRT_TRY(xrt_device_enter(scope->device, &guard, error));
  xrt_status status = load(&l);
  xrt_device_leave(scope->device, &guard);
  xrt_arena_free(&l.arena);
  executable->info.scratch_bytes = executable->program->info.temporary_bytes +
                                   executable->workspace_bytes * (uses_streams ? program->stream_count : 1);
  executable->info.scratch_alignment = XRT_FULL_ALIGNMENT;
  return status == XRT_OK ? xrt_overlap_tune(executable, error) : status;
}

xrt_status xrt_executable_create(xrt_device *device, xrt_program *program,
                                 const xrt_executable_options *options, xrt_executable **out_executable,
                                 xrt_error *error) {
  XRT_ENSURE_ERROR(error);
  XRT_REQUIRE(out_executable, error);
  *out_executable = NULL;
  XRT_REQUIRE(device, error);
  XRT_REQUIRE(program, error);
  xrt_executable *executable = calloc(1, sizeof *executable);
  if (!executable) return xrt_fail_memory(error);
  xrt_retain(&device->references);
  xrt_retain(&program->references);
  executable->program = executable->source = program;
  xrt_scope_open(&executable->scope, device);
  /* A refused cubin that its PTX makes up for must not reach the caller's error. */
  xrt_error attempt;
  xrt_status status = fill(executable, options, &attempt);
  if (status == XRT_OK) {
    *out_executable = executable;
  } else {
    *error = attempt;
    xrt_executable_destroy(executable);
  }
  return status;
}

xrt_status xrt_executable_for_observers(xrt_executable *executable, uint32_t observations,
                                        xrt_executable **out_executable, xrt_error *error) {
  xrt_executable_options options = executable->options;
  if (!observations || observations & XRT_OBSERVE_GRAPHS || options.mode != XRT_MODE_AUTO ||
      executable->program == executable->source) {
    xrt_retain(&executable->references);
    *out_executable = executable;
    return XRT_OK;
  }
  options.struct_size = sizeof options;
  options.mode = XRT_MODE_STREAM;
  options.progress = NULL;
  return xrt_executable_create(executable->scope.device, executable->source, &options, out_executable, error);
}

void xrt_executable_destroy(xrt_executable *executable) {
  if (!executable || !xrt_release(&executable->references)) return;
  xrt_device *device = executable->scope.device;
  xrt_guard guard;
  xrt_device_enter_to_release(device, &guard);
  xrt_scope_close(&executable->scope);
  xrt_device_leave(device, &guard);
  xrt_program_destroy(executable->source);
  xrt_device_destroy(device);
  free(executable);
}

const xrt_executable_info *xrt_executable_get_info(const xrt_executable *executable) {
  return executable ? &executable->info : NULL;
}
