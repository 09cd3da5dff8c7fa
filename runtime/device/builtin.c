#include "runtime/device/builtin.h"

#include <stdlib.h>
#include <zstd.h>

typedef struct loaded_module {
  const xrt_builtin *builtin;
  CUmodule module;
  struct loaded_module *next;
} loaded_module;

static xrt_status create_list(xrt_scope *scope, void **out_head, xrt_error *error) {
  *out_head = XRT_NEW(&scope->arena, loaded_module, 1);
  return *out_head ? XRT_OK : xrt_fail_memory(error);
}

static xrt_status load_image(xrt_scope *scope, const xrt_builtin_image *image, CUmodule *out_module,
                             xrt_error *error) {
  uint8_t *bytes = malloc(image->size);
  /* The data is the library's own, so zstd can fail only to allocate. */
  bool is_unpacked = bytes && ZSTD_decompress(bytes, image->size, image->compressed.data,
                                              image->compressed.size) == image->size;
  xrt_status status = is_unpacked ? xrt_scope_module(scope, (xrt_bytes){bytes, image->size},
                                                     !image->architecture, out_module, error)
                                  : xrt_fail_memory(error);
  free(bytes);
  return status;
}

static xrt_status load_module(xrt_scope *scope, const xrt_builtin *builtin, CUmodule *out_module,
                              xrt_error *error) {
  const xrt_builtin_image *ptx = &builtin->images[builtin->image_count - 1];
  /* Cubins suit only drivers of their toolkit's major version or later. An older one compiles the PTX. */
  bool reads_cubins = scope->device->info.driver_version / 1000 >= CUDA_VERSION / 1000;
  for (const xrt_builtin_image *cubin = builtin->images; reads_cubins && cubin < ptx; cubin++) {
    if (cubin->architecture != 10 * scope->device->info.compute_major) continue;
    xrt_status status = load_image(scope, cubin, out_module, error);
    if (status != XRT_INCOMPATIBLE) return status;
  }
  return load_image(scope, ptx, out_module, error);
}

xrt_status xrt_builtin_function(xrt_scope *scope, const xrt_builtin *builtin, const char *name,
                                CUfunction *out_function, xrt_error *error) {
  void *list;
  XRT_TRY(xrt_scope_share(scope, create_list, &list, error));
  loaded_module *head = list;
  loaded_module *loaded = head->next;
  while (loaded && loaded->builtin != builtin) loaded = loaded->next;
  if (!loaded) {
    loaded = XRT_NEW(&scope->arena, loaded_module, 1);
    if (!loaded) return xrt_fail_memory(error);
    XRT_TRY(load_module(scope, builtin, &loaded->module, error));
    loaded->builtin = builtin;
    loaded->next = head->next;
    head->next = loaded;
  }
  return XRT_CUDA(scope->cuda, error, cuModuleGetFunction, out_function, loaded->module, name);
}
