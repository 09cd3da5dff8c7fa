/* Loading cubins and PTX. */
#include "emulator/driver/module.h"

#include "emulator/driver/cubin.h"
#include "emulator/driver/fat_binary.h"
#include "emulator/driver/stream.h"

CUresult fail_from_ptx(ptx_status status, const ptx_error *error) {
  static const CUresult results[] = {
      [PTX_INVALID_PTX] = CUDA_ERROR_INVALID_PTX,
      [PTX_OUT_OF_MEMORY] = CUDA_ERROR_OUT_OF_MEMORY,
      [PTX_ILLEGAL_ADDRESS] = CUDA_ERROR_ILLEGAL_ADDRESS,
      [PTX_MISALIGNED_ADDRESS] = CUDA_ERROR_MISALIGNED_ADDRESS,
      [PTX_ILLEGAL_INSTRUCTION] = CUDA_ERROR_ILLEGAL_INSTRUCTION,
      [PTX_ASSERT] = CUDA_ERROR_ASSERT,
      [PTX_LAUNCH_FAILED] = CUDA_ERROR_LAUNCH_FAILED,
      [PTX_LAUNCH_TIMEOUT] = CUDA_ERROR_LAUNCH_TIMEOUT,
  };
  return status == PTX_OK ? CUDA_SUCCESS : emu_fail(results[status], "%s", error->message);
}

void module_release(CUmodule module) {
  if (--module->references > 0) return;
  for (size_t i = 0; i < module->function_count; i++) free(module->functions[i]);
  free(module->functions);
  if (module->code) ptx_module_destroy(module->code);
  free(module);
}

static void unload(CUmodule module) {
  module->unloaded = true;
  handle_unregister(&module->handle);
  for (size_t i = 0; i < module->function_count; i++) handle_unregister(&module->functions[i]->handle);
  for (size_t i = 0; i < module->variable_count; i++) {
    if (module->variables[i].memory) allocation_remove(module->variables[i].memory);
    free(module->variables[i].name);
  }
  free(module->variables);
  module_release(module);
}

static uint32_t block_limit(const ptx_kernel_info *info) {
  const uint32_t *shape = info->required_block[0] ? info->required_block : info->max_block;
  const uint64_t threads = (uint64_t)shape[0] * shape[1] * shape[2];
  return threads && threads < MAX_BLOCK_THREADS ? (uint32_t)threads : MAX_BLOCK_THREADS;
}

static void set_static_shared(CUfunction function, size_t bytes) {
  function->static_shared_bytes = (uint32_t)bytes;
  function->max_dynamic_shared_bytes =
      bytes < DEFAULT_SHARED_BYTES ? DEFAULT_SHARED_BYTES - (uint32_t)bytes : 0;
}

static CUresult add_function(void *user, const ptx_kernel_info *info, size_t shared_bytes) {
  CUmodule module = user;
  const size_t layout_bytes = info->parameter_count * sizeof(ptx_parameter);
  const size_t name_bytes = strlen(info->name) + 1;
  CUfunction function = calloc(1, sizeof *function + layout_bytes + name_bytes);
  if (!function || !APPEND(module->functions, module->function_count, function)) {
    free(function);
    return fail_host_memory();
  }
  function->module = module;
  function->info = *info;
  if (layout_bytes) function->info.parameters = memcpy(function + 1, info->parameters, layout_bytes);
  function->info.name = memcpy((char *)(function + 1) + layout_bytes, info->name, name_bytes);
  function->max_threads = block_limit(info);
  function->shared_memory_carveout = CU_SHAREDMEM_CARVEOUT_DEFAULT;
  set_static_shared(function, shared_bytes);
  return handle_register(&function->handle, HANDLE_FUNCTION, module->handle.context);
}

static module_variable *find_variable(CUmodule module, const char *name) {
  for (size_t i = 0; i < module->variable_count; i++) {
    if (strcmp(module->variables[i].name, name) == 0) return &module->variables[i];
  }
  return NULL;
}

static CUresult add_variable(CUmodule module, const char *name, size_t size, module_variable **out_variable) {
  char *name_copy = strdup(name);
  if (!name_copy ||
      !APPEND(module->variables, module->variable_count, ((module_variable){name_copy, size}))) {
    free(name_copy);
    return fail_host_memory();
  }
  module_variable *variable = *out_variable = &module->variables[module->variable_count - 1];
  TRY(allocation_create(module->handle.context, MEMORY_GLOBAL, size ? size : 1, &variable->memory));
  variable->memory->symbol = name_copy;
  return CUDA_SUCCESS;
}

/* The cubin has the last word on initial values: embedded PTX is debugging information. */
static CUresult add_cubin_variable(void *user, const cubin_variable *declared) {
  CUmodule module = user;
  module_variable *variable = module->code ? find_variable(module, declared->name) : NULL;
  if (!variable) TRY(add_variable(module, declared->name, declared->size, &variable));
  if (declared->initial && declared->size == variable->size) {
    memcpy(host_pointer(variable->memory->base), declared->initial, declared->size);
  }
  return CUDA_SUCCESS;
}

static CUresult bind_ptx_variables(CUmodule module) {
  const size_t count = ptx_module_global_count(module->code);
  uint64_t *addresses = calloc(count + 1, sizeof *addresses);
  if (!addresses) return fail_host_memory();
  CUresult status = CUDA_SUCCESS;
  for (size_t i = 0; status == CUDA_SUCCESS && i < count; i++) {
    const ptx_global global = ptx_module_global(module->code, i);
    module_variable *variable;
    status = add_variable(module, global.name, global.size, &variable);
    if (status == CUDA_SUCCESS) addresses[i] = variable->memory->base;
  }
  ptx_error error;
  if (status == CUDA_SUCCESS)
    status = fail_from_ptx(ptx_module_bind_globals(module->code, addresses, &error), &error);
  free(addresses);
  return status;
}

static CUresult load_ptx(CUmodule module, const char *text, size_t size) {
  ptx_error error;
  TRY(fail_from_ptx(ptx_module_parse(text, size, &module->code, &error), &error));
  TRY(bind_ptx_variables(module));
  for (size_t i = 0; i < ptx_module_kernel_count(module->code); i++) {
    ptx_kernel *kernel = ptx_module_kernel(module->code, i);
    TRY(add_function(module, ptx_kernel_describe(kernel), 0));
    module->functions[module->function_count - 1]->code = kernel;
  }
  return CUDA_SUCCESS;
}

static CUresult refuse_kernel(void *user, const ptx_kernel_info *kernel, size_t shared_bytes) {
  return emu_fail(CUDA_ERROR_NO_BINARY_FOR_GPU,
                  "the emulator runs PTX, and the cubin of %s carries none: compile with "
                  "xla_gpu_generate_line_info=true, or from JAX 0.12 "
                  "xla_gpu_ptx_compiler_extra_flags=-lineinfo",
                  kernel->name);
}

static CUresult load_cubin_code(CUmodule module, const cubin_file *cubin) {
  if (!emu_is_computing()) return cubin_each_kernel(cubin, add_function, module);
  char *text;
  size_t size;
  CUresult status = cubin_read_ptx(cubin, &text, &size);
  if (status == CUDA_SUCCESS && text) status = load_ptx(module, text, size);
  free(text);
  return status == CUDA_SUCCESS && !module->function_count ? cubin_each_kernel(cubin, refuse_kernel, NULL)
                                                           : status;
}

/* With no capability set, a model for any GPU runs: the runtime itself gives an H100 the PTX of older ones.
 */
static bool is_taken_as_later(unsigned long architecture) {
  return settings.takes_later_code && architecture > settings.capability;
}

static CUresult load_cubin(CUmodule module, const cubin_file *cubin) {
  const unsigned device = (unsigned)settings.capability;
  const bool compatible = cubin->architecture / 10 == device / 10 && cubin->architecture <= device;
  if ((cubin->specific ? cubin->architecture != device : !compatible) &&
      !is_taken_as_later(cubin->architecture)) {
    return emu_fail(CUDA_ERROR_NO_BINARY_FOR_GPU, "the cubin is for sm_%u%s and the device is sm_%u",
                    cubin->architecture, cubin->specific ? "a" : "", device);
  }
  TRY(load_cubin_code(module, cubin));
  return cubin_each_variable(cubin, add_cubin_variable, module);
}

static CUresult load_ptx_image(CUmodule module, const char *text) {
  const char *directive = strstr(text, ".target");
  const char *target = directive ? strstr(directive, "sm_") : NULL;
  if (!target) return emu_fail(CUDA_ERROR_INVALID_IMAGE, "the image is not a cubin, a fat binary or PTX");
  char *suffix;
  const unsigned long architecture = strtoul(target + strlen("sm_"), &suffix, 10);
  bool fits = *suffix == 'a' ? architecture == settings.capability : architecture <= settings.capability;
  if (!fits && !is_taken_as_later(architecture)) {
    return emu_fail(CUDA_ERROR_INVALID_PTX, "the PTX is for sm_%lu%s and the device is sm_%u", architecture,
                    *suffix == 'a' ? "a" : "", (unsigned)settings.capability);
  }
  return load_ptx(module, text, strlen(text));
}

static CUresult load_fat_binary(CUmodule module, const void *image) {
  char *text;
  CUresult status = fat_binary_read_ptx(image, &text);
  if (status == CUDA_SUCCESS) status = load_ptx(module, text, strlen(text));
  free(text);
  return status;
}

static CUresult load_image(CUmodule module, const void *image) {
  if (is_fat_binary(image)) return load_fat_binary(module, image);
  if (!cubin_is_elf(image)) return load_ptx_image(module, image);
  cubin_file cubin;
  CUresult status = cubin_open(image, &cubin);
  if (status == CUDA_SUCCESS) status = load_cubin(module, &cubin);
  cubin_close(&cubin);
  return status;
}

static int compare_functions(const void *left, const void *right) {
  return strcmp((*(const CUfunction *)left)->info.name, (*(const CUfunction *)right)->info.name);
}

static CUresult load(CUmodule *out_module, const void *image) {
  CUcontext context;
  TRY(context_current(&context));
  REQUIRE(out_module && image);
  TRY(emu_check_unsafe_call(this_thread.call));
  CUmodule module = calloc(1, sizeof *module);
  if (!module) return fail_host_memory();
  module->references = 1;
  CUresult status = handle_register(&module->handle, HANDLE_MODULE, context);
  if (status == CUDA_SUCCESS) status = load_image(module, image);
  if (status != CUDA_SUCCESS) {
    unload(module);
    return status;
  }
  if (module->functions)
    qsort(module->functions, module->function_count, sizeof(CUfunction), compare_functions);
  if (emu_trace_begin("module_load")) {
    emu_trace_int("kernels", (long long)module->function_count);
    emu_trace_int("globals", (long long)module->variable_count);
    emu_trace_end(context->device, -1);
  }
  *out_module = module;
  return CUDA_SUCCESS;
}

EMU_EXPORT CUresult cuModuleLoadData(CUmodule *out_module, const void *image) {
  API();
  return load(out_module, image);
}

EMU_EXPORT CUresult cuModuleLoadDataEx(CUmodule *out_module, const void *image, unsigned count,
                                       CUjit_option *options, void **values) {
  API();
  REQUIRE(count == 0 || (options && values));
  const CUresult status = load(out_module, image);
  for (unsigned i = 0; i < count; i++) { /* the logs stay empty */
    if (options[i] == CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES || options[i] == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES) {
      values[i] = NULL;
    }
  }
  return status;
}

EMU_EXPORT CUresult cuModuleLoadFatBinary(CUmodule *out_module, const void *image) {
  API();
  return load(out_module, image);
}

EMU_EXPORT CUresult cuModuleUnload(CUmodule module) {
  CLEANUP_API();
  TRY(handle_check(module, HANDLE_MODULE));
  CUcontext context = module->handle.context;
  if (context != this_thread.context)
    return emu_fail(CUDA_ERROR_INVALID_CONTEXT, "the module's context is not current");
  TRY(emu_check_unsafe_call(__func__));
  stream_wait_for_all(context);
  TRY(handle_check(module, HANDLE_MODULE));
  unload(module);
  return context_health(context);
}

/* Decodes the kernel's PTX, so that an unknown instruction is reported before any launch. */
static CUresult prepare(CUfunction function) {
  if (function->prepared || !function->code) return CUDA_SUCCESS;
  ptx_kernel_usage usage;
  ptx_error error;
  TRY(fail_from_ptx(ptx_kernel_prepare(function->code, &usage, &error), &error));
  set_static_shared(function, usage.static_shared_bytes);
  function->launches_dependents = usage.launches_dependents;
  function->prepared = true;
  return CUDA_SUCCESS;
}

EMU_EXPORT CUresult cuModuleGetFunction(CUfunction *out_function, CUmodule module, const char *name) {
  API();
  REQUIRE(out_function && name);
  TRY(handle_check(module, HANDLE_MODULE));
  struct CUfunc_st wanted = {.info.name = name};
  CUfunction key = &wanted;
  const CUfunction *found = module->functions ? bsearch(&key, module->functions, module->function_count,
                                                        sizeof(CUfunction), compare_functions)
                                              : NULL;
  if (!found) return emu_fail(CUDA_ERROR_NOT_FOUND, "the module has no kernel named %s", name);
  TRY(prepare(*found));
  *out_function = *found;
  return CUDA_SUCCESS;
}

EMU_EXPORT CUresult cuModuleGetGlobal(CUdeviceptr *out_address, size_t *out_size, CUmodule module,
                                      const char *name) {
  API();
  REQUIRE(name && (out_address || out_size));
  TRY(handle_check(module, HANDLE_MODULE));
  const module_variable *variable = find_variable(module, name);
  if (!variable) return emu_fail(CUDA_ERROR_NOT_FOUND, "the module has no variable named %s", name);
  if (out_address) *out_address = variable->memory->base;
  if (out_size) *out_size = variable->size;
  return CUDA_SUCCESS;
}

EMU_EXPORT CUresult cuModuleGetLoadingMode(CUmoduleLoadingMode *out_mode) {
  API();
  REQUIRE(out_mode);
  *out_mode = CU_MODULE_LAZY_LOADING;
  return CUDA_SUCCESS;
}
