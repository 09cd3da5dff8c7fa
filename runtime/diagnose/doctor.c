/* xrt_doctor: the sections of the report, and the advice. */
#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "runtime/base/options.h"
#include "runtime/diagnose/features.h"
#include "runtime/diagnose/libraries.h"

/* Only settings that change what xrt or CUDA does, since the report is meant to be shared. */
static bool is_relevant(const char *variable) {
  static const char *const starts[] = {"XRT_LIBRARY",
                                       "XRT_EMULATOR_",
                                       "CUDA_VISIBLE_DEVICES=",
                                       "CUDA_HOME=",
                                       "CUDA_MODULE_LOADING=",
                                       "CUDA_LAUNCH_BLOCKING=",
                                       "NVIDIA_VISIBLE_DEVICES=",
                                       "NVIDIA_TF32_OVERRIDE=",
                                       "LD_LIBRARY_PATH=",
                                       "LD_PRELOAD="};
  for (size_t i = 0; i < XRT_COUNT(starts); i++) {
    if (strncmp(variable, starts[i], strlen(starts[i])) == 0) return true;
  }
  return false;
}

static void report_system(const xrt_report *report) {
  char path[PATH_MAX];
  struct utsname system = {0};
  (void)uname(&system);
  xrt_report_line(report, "xrt %s, %s", xrt_version(), xrt_file_of(xrt_version(), path));
  xrt_report_line(report, "  %s %s on %s, glibc %s", system.sysname, system.release, system.machine,
                  gnu_get_libc_version());
  for (char **variable = environ; *variable; variable++) {
    if (is_relevant(*variable)) xrt_report_line(report, "  %s", *variable);
  }
}

static void report_kernel_module(const xrt_report *report) {
  char line[256] = "";
  FILE *file = fopen("/proc/driver/nvidia/version", "re");
  if (file && fgets(line, sizeof line, file)) line[strcspn(line, "\n")] = '\0';
  if (file) (void)fclose(file);
  xrt_report_line(report, "  %s",
                  *line ? line : "NVIDIA's kernel module is not loaded, or cannot be seen from here.");
}

static void report_driver(const xrt_report *report, const xrt_device *device) {
  char path[PATH_MAX];
  const char *file = xrt_file_of(*(void *const *)&device->cuda.cuInit, path);
  bool is_emulator = strstr(file, "libxrt_emulator") != NULL;
  int version = device->info.driver_version;
  xrt_report_line(report, "  CUDA %d.%d, %s", version / 1000, version % 1000 / 10, file);
  if (is_emulator)
    xrt_report_line(report, "  This is the emulator (CUDA on the CPU): nothing below is of a GPU.");
}

static void report_gpus(const xrt_report *report, const xrt_device *device) {
  const xrt_driver *cuda = &device->cuda;
  xrt_report_line(report, device->source.is_emulator ? "Emulated GPUs" : "GPUs");
  for (int ordinal = 0; ordinal < device->info.device_count; ordinal++) {
    CUdevice handle;
    char name[256] = "cannot be asked";
    size_t bytes = 0;
    int major = 0, minor = 0;
    if (cuda->cuDeviceGet(&handle, ordinal) == CUDA_SUCCESS) {
      (void)cuda->cuDeviceGetName(name, sizeof name, handle);
      (void)cuda->cuDeviceTotalMem(&bytes, handle);
      (void)cuda->cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, handle);
      (void)cuda->cuDeviceGetAttribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, handle);
    }
    xrt_report_line(report, "  %d  %s, sm_%d%d, %zu MiB%s", ordinal, name, major, minor, bytes >> 20,
                    major < 8 ? "; TOO OLD: xrt's own kernels need sm_80" : "");
  }
}

static xrt_status report_features(const xrt_report *report, xrt_device *device, xrt_error *error) {
  xrt_status verdict = XRT_OK;
  xrt_report_line(report, "Features, tried on GPU %d", device->info.ordinal);
  for (const xrt_feature *feature = xrt_features; feature < xrt_features + xrt_feature_count; feature++) {
    xrt_error failure;
    xrt_status status = xrt_feature_try(feature, device, &failure);
    bool ends_all = status == XRT_TIMEOUT || status == XRT_DEVICE_LOST || !feature->without;
    if (status == XRT_OK) {
      xrt_report_line(report, "  %-25sworks", feature->name);
    } else if (status != XRT_ABORTED && !ends_all) {
      xrt_report_line(report, "  %-25sUNAVAILABLE, so %s: %s", feature->name, feature->without,
                      failure.message);
    } else {
      xrt_report_line(report, "  %-25sBROKEN: %s", feature->name, failure.message);
      xrt_error_set(error, status, "%s do not work on this device: %s; %s", feature->name, failure.message,
                    feature->without ? "use stream mode, and report this with the whole output"
                                     : "try `nvidia-smi`, and reinstall the driver");
      verdict = status;
      if (ends_all) break;
    }
  }
  return verdict;
}

static const char no_gpu_advice[] =
    "  If `nvidia-smi` lists no GPU either, install NVIDIA's driver; in a container, start it with `--gpus "
    "all`. If it "
    "does, look at CUDA_VISIBLE_DEVICES and LD_LIBRARY_PATH.";

/* Opens the GPU even where the emulator would do, to say why there is none. */
static xrt_status open_device(const xrt_report *report, xrt_device_options options, xrt_device **out_device,
                              xrt_error *error) {
  xrt_backend wanted = options.backend;
  xrt_report_line(report, "Driver");
  if (wanted == XRT_BACKEND_EMULATOR) return xrt_device_open(&options, out_device, error);
  report_kernel_module(report);
  options.backend = XRT_BACKEND_GPU;
  xrt_error failure;
  if (xrt_device_open(&options, out_device, &failure) == XRT_OK) return XRT_OK;
  xrt_report_line(report, "  NO GPU: %s", failure.message);
  xrt_report_line(report, "%s", no_gpu_advice);
  options.backend = wanted;
  return xrt_device_open(&options, out_device, error);
}

xrt_status xrt_doctor(const xrt_device_options *options, xrt_printer *print, void *user, xrt_error *error) {
  XRT_ENSURE_ERROR(error);
  xrt_device_options known;
  XRT_TRY(xrt_options_read(options, &known, sizeof known, error));
  known.struct_size = sizeof known;
  xrt_report report = {print, user};
  report_system(&report);
  xrt_device *device = NULL;
  xrt_status status = open_device(&report, known, &device, error);
  if (device) {
    report_driver(&report, device);
    report_gpus(&report, device);
  }
  /* With no GPU, it is still of use to know what would be found, as when an image is built. */
  bool is_as_asked = device && (known.backend == XRT_BACKEND_EMULATOR || !device->source.is_emulator);
  xrt_library_source any = {.library_path = known.library_path, .driver_version = INT_MAX};
  xrt_report_line(&report, is_as_asked ? "Libraries" : "Libraries, as they would be found with a GPU");
  xrt_report_libraries(&report, is_as_asked ? &device->source : &any);
  if (device) status = report_features(&report, device, error);
  if (status != XRT_TIMEOUT) xrt_device_destroy(device);
  return status;
}
