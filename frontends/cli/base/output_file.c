#include "frontends/cli/base/output_file.h"

#include <errno.h>
#include <libgen.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "frontends/cli/base/pool.h"

static bool fail_to_write(const char *path) {
  return fail("%s: cannot write: %s", path, strerror(errno ? errno : EIO));
}

/* Follows symbolic links, so that they are written through and not replaced. */
static const char *resolve(const char *path) {
  char *resolved = realpath(path, NULL);
  if (!resolved) return path;
  pool_adopt(resolved, free);
  return resolved;
}

static const char *folder_of(const char *path) {
  return dirname(pool_format("%s", resolve(path)));
}

bool output_file_check(const char *path) {
  struct stat about;
  if (stat(path, &about) == 0) {
    if (S_ISDIR(about.st_mode)) return fail("%s: is a folder; name a file to write", path);
    if (access(path, W_OK) != 0) return fail_to_write(path);
    if (!S_ISREG(about.st_mode)) return true;
  } else if (errno != ENOENT || !*path) {
    return fail_to_write(path);
  }
  return access(folder_of(path), W_OK | X_OK) == 0 || fail_to_write(path);
}

static bool is_same_file(const char *path, const char *other) {
  struct stat first, second;
  return stat(path, &first) == 0 && stat(other, &second) == 0 && first.st_dev == second.st_dev &&
         first.st_ino == second.st_ino;
}

bool output_file_check_distinct(const char *path, const char *input) {
  bool is_in_folder = access(path, F_OK) == 0 && is_same_file(folder_of(path), input);
  if (!is_in_folder && !is_same_file(path, input) && strcmp(path, input) != 0) return true;
  return fail("%s: writing it would overwrite %s, which this command reads; choose another name", path,
              input);
}

static bool fill(FILE *file, bool (*write)(FILE *file, const void *content), const void *content) {
  if (!file) return false;
  errno = 0;
  bool is_written = write(file, content) && !ferror(file);
  int cause = errno;
  if (fclose(file) != 0) return false;
  errno = cause;
  return is_written;
}

static bool replace(const char *path, mode_t mode, bool (*write)(FILE *file, const void *content),
                    const void *content) {
  char *temporary = pool_format("%s/.xrt-XXXXXX", folder_of(path));
  int descriptor = mkstemp(temporary);
  if (descriptor < 0) return false;
  (void)fchmod(descriptor, mode);
  if (fill(fdopen(descriptor, "w+b"), write, content) && rename(temporary, path) == 0) return true;
  int cause = errno;
  (void)unlink(temporary);
  errno = cause;
  return false;
}

static mode_t default_mode(void) {
  mode_t mask = umask(0);
  (void)umask(mask);
  return DEFFILEMODE & ~mask;
}

bool output_file_write(const char *path, bool (*write)(FILE *file, const void *content),
                       const void *content) {
  struct stat about;
  bool exists = stat(path, &about) == 0;
  /* A device or a pipe, such as /dev/null, must not be replaced. */
  if (exists && !S_ISREG(about.st_mode))
    return fill(fopen(path, "wb"), write, content) || fail_to_write(path);

  /* An interrupt waits until the temporary file is gone, and a file size limit becomes an error. */
  sigset_t all, previous;
  (void)signal(SIGXFSZ, SIG_IGN);
  (void)sigfillset(&all);
  (void)sigprocmask(SIG_BLOCK, &all, &previous);
  mode_t mode = exists ? about.st_mode & ACCESSPERMS : default_mode();
  bool is_written = replace(resolve(path), mode, write, content) || fail_to_write(path);
  (void)sigprocmask(SIG_SETMASK, &previous, NULL);
  return is_written;
}
