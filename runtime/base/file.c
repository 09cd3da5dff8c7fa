#include "runtime/base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "runtime/base/pages.h"

static xrt_status fail_errno(const char *action, xrt_error *error) {
  char text[128];
  xrt_status status = errno == ENOMEM ? XRT_OUT_OF_MEMORY : XRT_IO_ERROR;
  return xrt_fail(error, status, "cannot %s: %s", action, strerror_r(errno, text, sizeof text));
}

static xrt_status fail_changed(xrt_error *error) {
  return xrt_fail(error, XRT_IO_ERROR,
                  "the file was written to while it was in use; load it again once it is complete");
}

static xrt_status check_kind(xrt_file *file, xrt_error *error) {
  if (fstat(file->descriptor, &file->opened) != 0) return fail_errno("read", error);
  mode_t mode = file->opened.st_mode;
  if (S_ISDIR(mode)) return xrt_fail(error, XRT_IO_ERROR, "is a folder, not a file");
  if (!S_ISREG(mode)) return xrt_fail(error, XRT_IO_ERROR, "is not a regular file; save it to one");
  file->size = (size_t)file->opened.st_size;
  return XRT_OK;
}

xrt_status xrt_file_open(const char *path, xrt_file *out_file, xrt_error *error) {
  /* Without O_NONBLOCK, opening a pipe would wait for a writer. */
  int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  *out_file = (xrt_file){.is_open = descriptor >= 0, .descriptor = descriptor};
  if (descriptor < 0) return fail_errno("open", error);
  xrt_status status = check_kind(out_file, error);
  if (status != XRT_OK) xrt_file_close(out_file);
  return status;
}

void xrt_file_close(xrt_file *file) {
  if (file->is_open) close(file->descriptor);
  file->is_open = false;
}

xrt_status xrt_file_read_at(const xrt_file *file, size_t offset, void *out_data, size_t size,
                            xrt_error *error) {
  for (size_t done = 0; done < size;) {
    ssize_t count = pread(file->descriptor, (char *)out_data + done, size - done, (off_t)(offset + done));
    if (count == 0) return fail_changed(error);
    if (count < 0 && errno != EINTR) return fail_errno("read", error);
    if (count > 0) done += (size_t)count;
  }
  return XRT_OK;
}

xrt_status xrt_file_check_unchanged(const xrt_file *file, xrt_error *error) {
  struct stat now;
  if (fstat(file->descriptor, &now) != 0) return fail_errno("read", error);
  const struct stat *then = &file->opened;
  bool is_same = now.st_size == then->st_size && now.st_mtim.tv_sec == then->st_mtim.tv_sec &&
                 now.st_mtim.tv_nsec == then->st_mtim.tv_nsec;
  return is_same ? XRT_OK : fail_changed(error);
}

bool xrt_file_is_at(const xrt_file *file, const char *path) {
  struct stat now;
  return stat(path, &now) == 0 && now.st_dev == file->opened.st_dev && now.st_ino == file->opened.st_ino;
}

xrt_status xrt_file_read_all(const xrt_file *file, xrt_bytes *out_bytes, xrt_error *error) {
  *out_bytes = (xrt_bytes){0};
  if (!file->size) return XRT_OK;
  uint8_t *data = malloc(file->size);
  if (!data) return xrt_fail_memory(error);
  xrt_pages_take(data, file->size);
  xrt_status status = xrt_file_read_at(file, 0, data, file->size, error);
  if (status == XRT_OK) status = xrt_file_check_unchanged(file, error);
  if (status == XRT_OK) {
    *out_bytes = (xrt_bytes){data, file->size};
  } else {
    free(data);
  }
  return status;
}

xrt_status xrt_file_read(const char *path, xrt_bytes *out_bytes, xrt_error *error) {
  xrt_file file;
  *out_bytes = (xrt_bytes){0};
  XRT_TRY(xrt_file_open(path, &file, error));
  xrt_status status = xrt_file_read_all(&file, out_bytes, error);
  xrt_file_close(&file);
  return status;
}

void xrt_file_free(xrt_bytes bytes) {
  free((void *)bytes.data);
}
