/* Finding an entry point by its unversioned name. */
#include <dlfcn.h>
#include <stdio.h>

#include "emulator/driver/base.h"

/* Functions whose newest form is recent. The emulator has no older form of those with no `older` name. */
static const struct {
  const char *name;
  int since;
  const char *older;
} recent[] = {
    {"cuCtxGetDevice", 13000, "cuCtxGetDevice"},
    {"cuCtxRecordEvent", 12050},
    {"cuCtxSynchronize", 13000, "cuCtxSynchronize"},
    {"cuEventElapsedTime", 12080, "cuEventElapsedTime"},
    {"cuFuncGetParamInfo", 12040},
    {"cuFuncLoad", 12040},
    {"cuGetProcAddress", 12000},
    {"cuGraphAddDependencies", 12030},
    {"cuGraphAddNode", 12030},
    {"cuGraphConditionalHandleCreate", 12030},
    {"cuGraphGetEdges", 12030},
    {"cuGraphNodeGetDependencies", 12030},
    {"cuGraphNodeGetDependentNodes", 12030},
    {"cuStreamBeginCaptureToGraph", 12030},
    {"cuStreamGetCaptureInfo", 12030, "cuStreamGetCaptureInfo_v2"},
    {"cuStreamUpdateCaptureDependencies", 12030},
};

static void *find_symbol(void *library, const char *name, int version) {
  for (size_t i = 0; i < COUNT_OF(recent); i++) {
    if (version < recent[i].since && strcmp(name, recent[i].name) == 0) {
      return recent[i].older ? dlsym(library, recent[i].older) : NULL;
    }
  }
  static const char *const suffixes[] = {"_v3", "_v2", ""};
  void *function = NULL;
  for (size_t i = 0; !function && i < COUNT_OF(suffixes); i++) {
    char symbol[128];
    snprintf(symbol, sizeof symbol, "%s%s", name, suffixes[i]);
    function = dlsym(library, symbol);
  }
  return function;
}

EMU_EXPORT CUresult cuGetProcAddress(const char *name, void **out_function, int version, cuuint64_t flags,
                                     CUdriverProcAddressQueryResult *out_result) {
  ENTER();
  REQUIRE(name && out_function && (uint64_t)version <= settings.driver_version);
  if (flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM) {
    return emu_fail(CUDA_ERROR_NOT_SUPPORTED,
                    "the _ptsz functions are not emulated: pass CU_STREAM_PER_THREAD");
  }
  Dl_info self;
  void *library = dladdr(&settings, &self) ? dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
  *out_function = library && strncmp(name, "cu", 2) == 0 ? find_symbol(library, name, version) : NULL;
  if (library) dlclose(library);
  if (out_result)
    *out_result = *out_function ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
  return CUDA_SUCCESS;
}
