/* Every call that driver.c does not define says that there is no GPU. This file cannot include cuda.h, whose
 * declarations differ from these. */
enum { CUDA_ERROR_NO_DEVICE = 100 };

static int no_device(void) {
  return CUDA_ERROR_NO_DEVICE;
}

#define STUB(name) int name(void) __attribute__((weak, alias("no_device")));
#include "calls.def"
