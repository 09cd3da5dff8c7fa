#include "runtime/device/device.h"

#include <stdlib.h>

#include "runtime/base/options.h"

enum { OLDEST_DRIVER = 12000 };

typedef struct xrt_loaded_library {
  const xrt_library *library;
  struct xrt_loaded_library *next;
  void *table[];
} xrt_loaded_library;

/* `out_is_absent` tells a machine without a GPU from one whose GPU is out of order. */
static xrt_status start_driver(xrt_device *device, bool *out_is_absent, xrt_error *error) {
  const xrt_driver *cuda = &device->cuda;
  xrt_status status = xrt_library_open(&xrt_driver_library, &device->source, &device->cuda, error);
  *out_is_absent = status != XRT_OK && !cuda->cuInit;
  XRT_TRY(status);
  CUresult result = cuda->cuInit(0);
  *out_is_absent = result == CUDA_ERROR_NO_DEVICE || result == CUDA_ERROR_STUB_LIBRARY;
  status = xrt_driver_check(cuda, result, "cuInit", error);
  if (result == CUDA_ERROR_NOT_INITIALIZED) {
    xrt_error_prefix(error, "CUDA cannot start, as happens in a child forked after its parent used CUDA");
  }
  XRT_TRY(status);
  XRT_TRY(xrt_watch_for_fork(error));
  XRT_TRY(XRT_CUDA(cuda, error, cuDriverGetVersion, &device->source.driver_version));
  int version = device->source.driver_version;
  if (version < OLDEST_DRIVER) {
    return xrt_fail(error, XRT_UNAVAILABLE, "the driver is for CUDA %d.%d; install one for %s or later",
                    version / 1000, version % 1000 / 10, xrt_driver_library.version);
  }
  return XRT_OK;
}

static xrt_status choose_backend(xrt_device *device, xrt_backend backend, xrt_error *error) {
  if (backend != XRT_BACKEND_GPU && backend != XRT_BACKEND_EMULATOR && backend != XRT_BACKEND_AUTO) {
    return xrt_fail(error, XRT_INVALID_ARGUMENT, "%d is not an xrt_backend", (int)backend);
  }
  bool is_absent;
  if (backend != XRT_BACKEND_EMULATOR) {
    xrt_error attempt;
    xrt_status status = start_driver(device, &is_absent, &attempt);
    if (status == XRT_OK) return XRT_OK;
    if (backend == XRT_BACKEND_GPU || !is_absent) {
      *error = attempt;
      if (is_absent) xrt_error_prefix(error, "this machine has no usable GPU (the emulator needs none)");
      return status;
    }
  }
  device->source.is_emulator = true;
  return start_driver(device, &is_absent, error);
}

static xrt_status describe(xrt_device *device, int ordinal, xrt_error *error) {
  const xrt_driver *cuda = &device->cuda;
  xrt_device_info *info = &device->info;
  info->name = device->name;
  info->backend = device->source.is_emulator ? XRT_BACKEND_EMULATOR : XRT_BACKEND_GPU;
  info->ordinal = ordinal;
  info->driver_version = device->source.driver_version;
  XRT_TRY(XRT_CUDA(cuda, error, cuDeviceGetCount, &info->device_count));
  if (ordinal < 0 || ordinal >= info->device_count) {
    return xrt_fail(error, XRT_UNAVAILABLE, "there is no device %d: the driver reports %d", ordinal,
                    info->device_count);
  }
  XRT_TRY(XRT_CUDA(cuda, error, cuDeviceGet, &device->handle, ordinal));
  XRT_TRY(XRT_CUDA(cuda, error, cuDeviceGetName, device->name, sizeof device->name, device->handle));
  XRT_TRY(XRT_CUDA(cuda, error, cuDeviceTotalMem, &info->memory_bytes, device->handle));
  XRT_TRY(XRT_CUDA(cuda, error, cuDeviceGetAttribute, &info->compute_major,
                   CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device->handle));
  return XRT_CUDA(cuda, error, cuDeviceGetAttribute, &info->compute_minor,
                  CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device->handle);
}

static xrt_status open_device(xrt_device *device, const xrt_device_options *options, xrt_error *error) {
  if (options->emulator_folder) {
    device->source.emulator_folder = xrt_arena_string(&device->arena, xrt_bytes_of(options->emulator_folder));
    if (!device->source.emulator_folder) return xrt_fail_memory(error);
  }
  if (options->library_path) {
    device->source.library_path = xrt_arena_string(&device->arena, xrt_bytes_of(options->library_path));
    if (!device->source.library_path) return xrt_fail_memory(error);
  }
  XRT_TRY(choose_backend(device, options->backend, error));
  XRT_TRY(describe(device, options->ordinal, error));
  xrt_guard guard = {0};
  CUcontext context = NULL;
  /* cuda.h lets this fail while no context is current, and it matters only if some thread is capturing. */
  (void)xrt_device_relax_capture(device, &guard, &(xrt_error){0});
  xrt_status status = XRT_CUDA(&device->cuda, error, cuDevicePrimaryCtxRetain, &context, device->handle);
  xrt_device_leave(device, &guard);
  if (status == XRT_OK) device->context = context;
  return status;
}

xrt_status xrt_device_open(const xrt_device_options *options, xrt_device **out_device, xrt_error *error) {
  XRT_ENSURE_ERROR(error);
  XRT_REQUIRE(out_device, error);
  *out_device = NULL;
  XRT_TRY(xrt_check_not_forked(error));
  xrt_device_options known;
  XRT_TRY(xrt_options_read(options, &known, sizeof known, error));
  xrt_device *device = calloc(1, sizeof *device);
  if (!device) return xrt_fail_memory(error);
  device->lock = device->partial_outputs.lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
  xrt_status status = open_device(device, &known, error);
  if (status != XRT_OK) {
    xrt_device_destroy(device);
    return status;
  }
  *out_device = device;
  return XRT_OK;
}

void xrt_device_destroy(xrt_device *device) {
  if (!device || xrt_is_forked() || !xrt_release(&device->references)) return;
  if (device->context) (void)device->cuda.cuDevicePrimaryCtxRelease(device->handle);
  pthread_mutex_destroy(&device->lock);
  pthread_mutex_destroy(&device->partial_outputs.lock);
  xrt_arena_free(&device->arena);
  free(device);
}

const xrt_device_info *xrt_device_get_info(const xrt_device *device) {
  return device ? &device->info : NULL;
}

static xrt_status find_or_load(xrt_device *device, const xrt_library *library, const void **out_table,
                               xrt_error *error) {
  xrt_loaded_library *loaded = device->libraries;
  while (loaded && loaded->library != library) loaded = loaded->next;
  if (!loaded) {
    loaded = xrt_arena_allocate(&device->arena, 1, sizeof *loaded + library->symbol_count * sizeof(void *));
    if (!loaded) return xrt_fail_memory(error);
    XRT_TRY(xrt_library_open(library, &device->source, loaded->table, error));
    loaded->library = library;
    loaded->next = device->libraries;
    device->libraries = loaded;
  }
  *out_table = loaded->table;
  return XRT_OK;
}

xrt_status xrt_device_library(xrt_device *device, const xrt_library *library, const void **out_table,
                              xrt_error *error) {
  XRT_TRY(xrt_check_not_forked(error));
  pthread_mutex_lock(&device->lock);
  xrt_status status = find_or_load(device, library, out_table, error);
  pthread_mutex_unlock(&device->lock);
  return status;
}

xrt_status xrt_device_enter(const xrt_device *device, xrt_guard *guard, xrt_error *error) {
  XRT_TRY(xrt_device_enter_to_enqueue(device, guard, error));
  xrt_status status = xrt_device_relax_capture(device, guard, error);
  if (status != XRT_OK) xrt_device_leave(device, guard);
  return status;
}

void xrt_device_enter_to_release(const xrt_device *device, xrt_guard *guard) {
  xrt_error ignored;
  *guard = (xrt_guard){0};
  if (xrt_is_forked()) return;
  guard->pushed_context = device->cuda.cuCtxPushCurrent(device->context) == CUDA_SUCCESS;
  (void)xrt_device_relax_capture(device, guard, &ignored);
}
