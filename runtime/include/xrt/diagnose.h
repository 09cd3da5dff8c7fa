/* Whether a machine can run models, and whether a model gives the right answers on it. */
#ifndef XRT_DIAGNOSE_H
#define XRT_DIAGNOSE_H

#include "registry.h"
#include "runner.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Prints the system, the driver, the GPUs and each of NVIDIA's libraries, tries CUDA's graph features on the
 * device that the options name, and says what to do about whatever is wrong. Each line is printed as soon as
 * it is known. Fails if the device cannot be used, or gives a wrong result. */
XRT_API XRT_CHECKED xrt_status xrt_doctor(const xrt_device_options *options, xrt_printer *print, void *user,
                                          xrt_error *error);

typedef struct xrt_check_options {
  size_t struct_size;
  /* The devices, the function and the limits, as for a runner. The mode and the observations are not used. */
  const xrt_runner_options *runner_options;
  int64_t timeout_ms;               /* For each request. 0 means no limit. */
  xrt_printer *print;               /* Gets the report, line by line. */
  bool (*is_cancelled)(void *user); /* Asked every few milliseconds. */
  void *user;
} xrt_check_options;

/* Runs each variant of each function in both modes, and again on moved buffers. Compares the results with
 * each other, and with what JAX computed if the folder has a sample. `path` is the one that the model was
 * loaded from. Gives XRT_ABORTED if any run differed or failed, and another error if the check could not be
 * made. */
XRT_API XRT_CHECKED xrt_status xrt_model_check(xrt_model *model, const char *path,
                                               const xrt_check_options *options, xrt_error *error);

/* The value of an element of a host array. A complex array counts as twice as many real numbers. */
XRT_API double xrt_element_value(xrt_type type, const void *array, size_t index);

#ifdef __cplusplus
}
#endif

#endif
