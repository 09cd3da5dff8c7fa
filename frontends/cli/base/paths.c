#include "frontends/cli/base/paths.h"

#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "frontends/cli/base/pool.h"

enum { MAX_LINKS = 40 };

static const char *name_of(const char *path) {
  const char *slash = strrchr(path, '/');
  return slash ? slash + 1 : path;
}

static const char *parent_of(const char *path) {
  return pool_format("%.*s.", (int)(name_of(path) - path), path);
}

const char *path_resolve(const char *path) {
  for (int links = 0; links < MAX_LINKS; links++) {
    char target[PATH_MAX] = "";
    if (readlink(path, target, sizeof target - 1) <= 0) break;
    path = target[0] == '/' ? pool_format("%s", target) : pool_format("%s/%s", parent_of(path), target);
  }
  return path;
}

const char *path_folder(const char *path) {
  return parent_of(path_resolve(path));
}

static bool have_one_identity(const char *path, const char *other) {
  struct stat first, second;
  return stat(path, &first) == 0 && stat(other, &second) == 0 && first.st_dev == second.st_dev &&
         first.st_ino == second.st_ino;
}

bool path_is_same_file(const char *path, const char *other) {
  struct stat about;
  if (stat(path, &about) == 0) return S_ISREG(about.st_mode) && have_one_identity(path, other);
  return strcmp(name_of(path_resolve(path)), name_of(path_resolve(other))) == 0 &&
         have_one_identity(path_folder(path), path_folder(other));
}
