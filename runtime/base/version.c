#include <xrt.h>

#define TEXT(number) #number
#define VERSION(major, minor, patch) TEXT(major) "." TEXT(minor) "." TEXT(patch)

const char *xrt_version(void) {
  return VERSION(XRT_VERSION_MAJOR, XRT_VERSION_MINOR, XRT_VERSION_PATCH);
}
