/* Prints, for the libcuda.so.1 that the loader finds: "real" or "emulated", the number of devices, and the
 * first one's compute capability and name. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <xrt.h>

int main(void) {
  xrt_device *device;
  xrt_error error;
  if (xrt_device_open(NULL, &device, &error) != XRT_OK) {
    (void)fprintf(stderr, "%s\n", error.message);
    return EXIT_FAILURE;
  }
  void *driver = dlopen("libcuda.so.1", RTLD_LAZY);
  bool is_real = driver && !dlsym(driver, "xrt_emulator_set");
  const xrt_device_info *info = xrt_device_get_info(device);
  printf("%s %d %d.%d %s\n", is_real ? "real" : "emulated", info->device_count, info->compute_major,
         info->compute_minor, info->name);
  xrt_device_destroy(device);
  return EXIT_SUCCESS;
}
