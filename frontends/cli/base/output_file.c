#include "frontends/cli/base/output_file.h"

#include <errno.h>
#include <jansson.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "frontends/cli/base/paths.h"
#include "frontends/cli/base/pool.h"

typedef struct {
  const char **paths;
  size_t count;
} path_list;

static path_list inputs, claimed;

static void add_path(path_list *list, const char *path) {
  list->paths = pool_grow(list->paths, list->count, sizeof *list->paths);
  list->paths[list->count++] = path;
}

static bool fail_to_write(const char *path) {
  return fail("%s: cannot write: %s", path, strerror(errno ? errno : EIO));
}

/* Any string of the manifest may be a file's name, so this holds for keys that are added later too. */
static bool is_named_in(json_t *value, const char *folder, const char *path) {
  if (json_is_string(value)) {
    char named[PATH_MAX];
    int length = snprintf(named, sizeof named, "%s/%s", folder, json_string_value(value));
    return length < PATH_MAX && path_is_same_file(path, named);
  }
  for (size_t i = 0; i < json_array_size(value); i++) {
    if (is_named_in(json_array_get(value, i), folder, path)) return true;
  }
  for (void *member = json_object_iter(value); member; member = json_object_iter_next(value, member)) {
    if (is_named_in(json_object_iter_value(member), folder, path)) return true;
  }
  return false;
}

static bool is_of_model(const char *path, const char *folder) {
  const char *manifest_path = pool_format("%s/model.json", folder);
  struct stat about;
  if (access(path, F_OK) != 0 || stat(manifest_path, &about) != 0 || !S_ISREG(about.st_mode)) return false;
  json_t *manifest = json_load_file(manifest_path, 0, NULL);
  /* If the manifest cannot be read here, any file of the folder may be the model's. */
  bool is_named = manifest ? is_named_in(manifest, folder, path)
                           : path_is_same_file(path, pool_format("%s/%s", folder, basename(path)));
  json_decref(manifest);
  return is_named || path_is_same_file(path, manifest_path);
}

void output_file_protect(const char *path) {
  add_path(&inputs, path);
}

bool output_file_check_distinct(const char *path, const char *input) {
  if (!path_is_same_file(path, input) && !is_of_model(path, input)) return true;
  return fail("%s: writing it would overwrite %s, which this command reads; choose another name", path,
              input);
}

static bool check_is_not_read(const char *path) {
  for (size_t i = 0; i < inputs.count; i++) TRY(output_file_check_distinct(path, inputs.paths[i]));
  return true;
}

bool output_file_reserve(const char *path) {
  TRY(check_is_not_read(path));
  for (size_t i = 0; i < claimed.count; i++) {
    if (path_is_same_file(path, claimed.paths[i]))
      return fail("%s is named twice; give each option a file of its own", path);
  }
  add_path(&claimed, path);
  return true;
}

bool output_file_claim(const char *path) {
  TRY(output_file_reserve(path));
  struct stat about;
  if (stat(path, &about) == 0) {
    if (S_ISDIR(about.st_mode)) return fail("%s: is a folder; name a file to write", path);
    if (access(path, W_OK) != 0) return fail_to_write(path);
    if (!S_ISREG(about.st_mode)) return true;
  } else if (errno != ENOENT || !*path) {
    return fail_to_write(path);
  }
  return access(path_folder(path), W_OK | X_OK) == 0 || fail_to_write(path);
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

static const int ending_signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
static char temporary[PATH_MAX];

static void remove_temporary(int number) {
  (void)unlink(temporary);
  (void)raise(number);
}

/* Blocking these signals would not do, as CUDA's threads would take them. */
static void clear_up_on_signals(void) {
  struct sigaction action = {.sa_handler = remove_temporary, .sa_flags = SA_RESETHAND}, previous;
  for (size_t i = 0; i < COUNT(ending_signals); i++) {
    if (sigaction(ending_signals[i], NULL, &previous) == 0 && previous.sa_handler == SIG_DFL)
      (void)sigaction(ending_signals[i], &action, NULL);
  }
}

static bool replace(const char *path, mode_t mode, bool (*write)(FILE *file, const void *content),
                    const void *content) {
  (void)snprintf(temporary, sizeof temporary, "%s/.xrt-XXXXXX", path_folder(path));
  clear_up_on_signals();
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
  TRY(check_is_not_read(path));
  struct stat about;
  bool exists = stat(path, &about) == 0;
  /* A device or a pipe, such as /dev/null, must not be replaced. */
  if (exists && !S_ISREG(about.st_mode))
    return fill(fopen(path, "wb"), write, content) || fail_to_write(path);

  /* This turns a limit on file sizes into an error. */
  (void)signal(SIGXFSZ, SIG_IGN);
  mode_t mode = exists ? about.st_mode & ACCESSPERMS : default_mode();
  return replace(path_resolve(path), mode, write, content) || fail_to_write(path);
}
