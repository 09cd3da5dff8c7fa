#include "runtime/base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static xrt_status fail_errno(const char *action, xrt_error *error) {
  char text[128];
  xrt_status status = errno == ENOMEM ? XRT_OUT_OF_MEMORY : XRT_IO_ERROR;
  return xrt_fail(error, status, "cannot %s: %s", action, strerror_r(errno, text, sizeof text));
}

static xrt_status map_descriptor(int descriptor, xrt_bytes *out_bytes, xrt_error *error) {
  struct stat about;
  if (fstat(descriptor, &about) != 0) return fail_errno("read", error);
  if (S_ISDIR(about.st_mode)) return xrt_fail(error, XRT_IO_ERROR, "is a folder, not a file");
  if (!S_ISREG(about.st_mode)) return xrt_fail(error, XRT_IO_ERROR, "is not a regular file; save it to one");
  if (about.st_size == 0) return XRT_OK;
  void *data = mmap(NULL, (size_t)about.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (data == MAP_FAILED) return fail_errno("map", error);
  *out_bytes = (xrt_bytes){data, (size_t)about.st_size};
  return XRT_OK;
}

xrt_status xrt_file_map(const char *path, xrt_bytes *out_bytes, xrt_error *error) {
  *out_bytes = (xrt_bytes){0};
  /* Without O_NONBLOCK, opening a pipe would wait for a writer. */
  int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) return fail_errno("open", error);
  xrt_status status = map_descriptor(descriptor, out_bytes, error);
  close(descriptor);
  return status;
}

void xrt_file_unmap(xrt_bytes bytes) {
  if (bytes.size) munmap((void *)bytes.data, bytes.size);
}
