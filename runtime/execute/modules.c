#include "runtime/execute/modules.h"

#include <stdio.h>

#include "runtime/formats/cubin.h"

/* XLA joins the PTX of separately compiled units into one text, which has to be loaded in those parts. */
typedef struct xrt_loaded_module {
  CUmodule *parts;
  size_t part_count;
  size_t recent;
} xrt_loaded_module;

static xrt_status fail_target(const xrt_modules *modules, const char *ptx_note) {
  const xrt_device_info *device = &modules->executable->scope.device->info;
  return xrt_fail(
      modules->error, XRT_INCOMPATIBLE,
      "built for %s, but device %d (%s) is sm_%d%d%s; compile it for this GPU (`xrt target` describes it)",
      modules->executable->program->info.target, device->ordinal, device->name, device->compute_major,
      device->compute_minor, ptx_note);
}

/* Unless it is set to be one GPU, the emulator also takes code for later ones. An empty module shows that. */
static xrt_status check_emulator_takes(const xrt_modules *modules, const char *target) {
  const xrt_scope *scope = &modules->executable->scope;
  if (scope->device->info.backend != XRT_BACKEND_EMULATOR) return fail_target(modules, "");
  char ptx[80];
  (void)snprintf(ptx, sizeof ptx, ".version 8.8\n.target %s\n.address_size 64\n", target);
  CUmodule module;
  CUresult result = scope->cuda->cuModuleLoadDataEx(&module, ptx, 0, NULL, NULL);
  if (result == CUDA_SUCCESS) return XRT_CUDA(scope->cuda, modules->error, cuModuleUnload, module);
  if (result != CUDA_ERROR_OUT_OF_MEMORY) return fail_target(modules, "");
  return xrt_driver_check(scope->cuda, result, "cuModuleLoadDataEx", modules->error);
}

/* Such a kernel keeps XLA's random state in a variable of its module. */
static bool has_stateful_kernel(const xrt_program *program) {
  for (size_t i = 0; i < program->thunk_count; i++) {
    unsigned traits = program->thunks[i]->traits;
    if (traits & XRT_THUNK_KERNEL && traits & XRT_THUNK_ORDERED) return true;
  }
  return false;
}

xrt_status xrt_modules_open(xrt_modules *modules, xrt_executable *executable, xrt_cache_hold *hold,
                            xrt_arena *arena, xrt_error *error) {
  const xrt_program *program = executable->program;
  const xrt_device_info *device = &executable->scope.device->info;
  int built = 10 * program->info.compute_major + program->info.compute_minor;
  int present = 10 * device->compute_major + device->compute_minor;
  bool is_in_family = present >= built && device->compute_major == program->info.compute_major;
  *modules = (xrt_modules){executable, arena, error,
                           program->target_scope == XRT_TARGET_EXACT ? present == built : is_in_family,
                           XRT_NEW(arena, xrt_loaded_module, program->module_count)};
  if (!modules->loaded) return xrt_fail_memory(error);
  if (program->weight_store && !has_stateful_kernel(program)) modules->hold = hold;
  bool ptx_fits = program->target_scope == XRT_TARGET_PORTABLE && present >= built;
  if (modules->cubins_fit || ptx_fits) return XRT_OK;
  XRT_TRY(check_emulator_takes(modules, program->info.target));
  modules->cubins_fit = true;
  return XRT_OK;
}

static xrt_status load_shared(xrt_modules *modules, xrt_bytes image, bool is_ptx, CUmodule *out_module) {
  xrt_digest key = {0};
  xrt_digest_add(&key, image);
  size_t handle;
  XRT_TRY(xrt_cache_take(modules->hold, key, &handle, modules->error));
  *out_module = xrt_pointer(handle);
  if (handle) return XRT_OK;
  if (!modules->block) XRT_TRY(xrt_cache_add_block(modules->hold, &modules->block, modules->error));
  XRT_TRY(xrt_scope_module(&modules->block->scope, image, is_ptx, out_module, modules->error));
  return xrt_cache_put(modules->block, key, (uintptr_t)*out_module, modules->error);
}

/* The executable's own module holds its constants, and so is never shared. */
static xrt_status add_part(xrt_modules *modules, xrt_loaded_module *loaded, xrt_bytes image, bool is_ptx) {
  CUmodule module;
  XRT_TRY(modules->hold && loaded != modules->loaded
              ? load_shared(modules, image, is_ptx, &module)
              : xrt_scope_module(&modules->executable->scope, image, is_ptx, &module, modules->error));
  CUmodule *added = XRT_APPEND(modules->arena, loaded->parts, loaded->part_count);
  if (!added) return xrt_fail_memory(modules->error);
  *added = module;
  modules->executable->info.module_count++;
  return XRT_OK;
}

static const uint8_t *find_unit(const uint8_t *from, const uint8_t *end) {
  static const char mark[] = "\n.version ";
  const uint8_t *found = from < end ? memmem(from, (size_t)(end - from), mark, sizeof mark - 1) : NULL;
  return found ? found + 1 : end;
}

static xrt_status add_ptx(xrt_modules *modules, xrt_loaded_module *loaded, xrt_bytes ptx) {
  /* With a line end in front, the first unit is found as the others are. */
  uint8_t *text = xrt_arena_allocate(modules->arena, ptx.size + 1, 1);
  if (!text) return xrt_fail_memory(modules->error);
  text[0] = '\n';
  for (size_t i = 0; i < ptx.size; i++) text[i + 1] = ptx.data[i] ? ptx.data[i] : '\n';
  const uint8_t *end = text + ptx.size + 1;
  for (const uint8_t *start = text, *next = find_unit(text, end); start < end; start = next) {
    next = find_unit(next, end);
    XRT_TRY(add_part(modules, loaded, (xrt_bytes){start, (size_t)(next - start)}, true));
  }
  return XRT_OK;
}

static xrt_status load(xrt_modules *modules, uint32_t number, xrt_loaded_module **out_loaded) {
  const xrt_module *module = &modules->executable->program->modules[number];
  xrt_loaded_module *loaded = *out_loaded = &modules->loaded[number];
  if (loaded->part_count || (!module->cubin.size && !module->ptx.size)) return XRT_OK;
  xrt_bytes ptx = module->ptx.size ? module->ptx : xrt_cubin_find_ptx(module->cubin);
  if (module->cubin.size && modules->cubins_fit) {
    xrt_status status = add_part(modules, loaded, module->cubin, false);
    if (status != XRT_INCOMPATIBLE || !ptx.size) return status;
  }
  return ptx.size ? add_ptx(modules, loaded, ptx) : fail_target(modules, " and the file has no PTX");
}

xrt_status xrt_modules_function(xrt_modules *modules, uint32_t module, const char *name,
                                CUfunction *out_function) {
  const xrt_driver *cuda = modules->executable->scope.cuda;
  xrt_loaded_module *loaded;
  XRT_TRY(load(modules, module, &loaded));
  for (size_t i = 0; i < loaded->part_count; i++) {
    CUresult result = cuda->cuModuleGetFunction(out_function, loaded->parts[loaded->recent], name);
    if (result != CUDA_ERROR_NOT_FOUND)
      return xrt_driver_check(cuda, result, "cuModuleGetFunction", modules->error);
    loaded->recent = (loaded->recent + 1) % loaded->part_count;
  }
  return xrt_fail(modules->error, XRT_MALFORMED, "the executable has no code for the kernel %s", name);
}

xrt_status xrt_modules_global(xrt_modules *modules, const char *name, CUdeviceptr *out_address,
                              size_t *out_size) {
  const xrt_driver *cuda = modules->executable->scope.cuda;
  xrt_loaded_module *loaded;
  XRT_TRY(load(modules, 0, &loaded));
  for (size_t i = 0; i < loaded->part_count; i++) {
    CUresult result = cuda->cuModuleGetGlobal(out_address, out_size, loaded->parts[i], name);
    if (result != CUDA_ERROR_NOT_FOUND)
      return xrt_driver_check(cuda, result, "cuModuleGetGlobal", modules->error);
  }
  *out_address = 0;
  return XRT_OK;
}
