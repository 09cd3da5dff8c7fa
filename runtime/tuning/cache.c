#include "runtime/tuning/cache.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/base/clock.h"
#include "runtime/base/file.h"
#include "runtime/formats/json.h"

enum { VERSION = 1, MAX_FILE_BYTES = 64 << 20, LOCK_TIMEOUT_MS = 60000 };

struct xrt_tuning_cache {
  const char *path;
  json_t *root; /* {"xrt_tuning_cache": VERSION, "winners": {section: {problem: entry}}} */
};

static bool read_entry(json_t *entry, xrt_winner *out_winner) {
  /* Not json_unpack, which allocates. */
  const json_t *candidate = json_object_get(entry, "candidate"),
               *time = json_object_get(entry, "microseconds");
  json_int_t index = json_integer_value(candidate), count = json_integer_value(json_object_get(entry, "of"));
  out_winner->index = (size_t)index;
  out_winner->count = (size_t)count;
  out_winner->microseconds = json_number_value(time);
  return json_is_integer(candidate) && json_is_number(time) && index >= 0 && index < count;
}

static xrt_status damaged(const char *cause, xrt_error *error) {
  return xrt_fail(error, XRT_MALFORMED,
                  "damaged, or not a tuning cache (%s); delete it, or name another file", cause);
}

static xrt_status check_contents(json_t *root, xrt_error *error) {
  json_t *version = json_object_get(root, "xrt_tuning_cache"), *winners = json_object_get(root, "winners");
  if (!json_is_integer(version)) return damaged("it has no version", error);
  if (json_integer_value(version) != VERSION) {
    return xrt_fail(error, XRT_UNSUPPORTED,
                    "has version %lld, and this xrt reads version %d; name another file",
                    (long long)json_integer_value(version), VERSION);
  }
  if (!json_is_object(winners)) return damaged("it has no winners", error);
  const char *section_name, *problem;
  json_t *section, *entry;
  json_object_foreach(winners, section_name, section) {
    if (!json_is_object(section)) return damaged("a section is not an object", error);
    json_object_foreach(section, problem, entry) {
      xrt_winner winner;
      if (!read_entry(entry, &winner)) return damaged("an entry is invalid", error);
    }
  }
  return XRT_OK;
}

static xrt_status parse(xrt_bytes bytes, json_t **out_root, xrt_error *error) {
  if (!bytes.size) {
    *out_root = json_pack("{s:i, s:{}}", "xrt_tuning_cache", VERSION, "winners");
    return *out_root ? XRT_OK : xrt_fail_memory(error);
  }
  if (bytes.size > MAX_FILE_BYTES) return damaged("it is larger than 64 MiB", error);
  xrt_status status = xrt_json_parse(bytes, out_root, error);
  if (status == XRT_MALFORMED) return damaged(error->message, error);
  return status == XRT_OK ? check_contents(*out_root, error) : status;
}

static xrt_status read_file(xrt_tuning_cache *cache, xrt_error *error) {
  xrt_bytes bytes = {0};
  if (access(cache->path, F_OK) == 0 || errno != ENOENT) XRT_TRY(xrt_file_read(cache->path, &bytes, error));
  json_decref(cache->root);
  cache->root = NULL;
  xrt_status status = parse(bytes, &cache->root, error);
  xrt_file_free(bytes);
  return status;
}

static xrt_status name_file(const xrt_tuning_cache *cache, xrt_status status, xrt_error *error) {
  if (status != XRT_OK) xrt_error_prefix(error, "tuning cache %s", cache->path);
  return status;
}

static void release(xrt_scope *scope, void *cache) {
  json_decref(((xrt_tuning_cache *)cache)->root);
}

static xrt_status create(xrt_scope *scope, void **out_cache, xrt_error *error) {
  *out_cache = XRT_NEW(&scope->arena, xrt_tuning_cache, 1);
  return *out_cache ? xrt_scope_defer(scope, release, *out_cache, error) : xrt_fail_memory(error);
}

xrt_status xrt_tuning_cache_open(xrt_scope *scope, const char *path, xrt_tuning_cache **out_cache,
                                 xrt_error *error) {
  void *object;
  XRT_TRY(xrt_scope_share(scope, create, &object, error));
  xrt_tuning_cache *cache = *out_cache = object;
  if (cache->path) return XRT_OK;
  cache->path = path;
  return name_file(cache, read_file(cache, error), error);
}

bool xrt_tuning_cache_find(const xrt_tuning_cache *cache, const char *section, const char *problem,
                           xrt_winner *out_winner) {
  json_t *entry = json_object_get(json_object_get(json_object_get(cache->root, "winners"), section), problem);
  return entry && read_entry(entry, out_winner);
}

static xrt_status cannot(const char *action, xrt_error *error) {
  char text[128];
  return xrt_fail(error, XRT_IO_ERROR, "cannot %s: %s; its folder must exist and be writable", action,
                  strerror_r(errno, text, sizeof text));
}

static xrt_status insert(json_t *root, const char *section, const char *problem, xrt_winner winner,
                         xrt_error *error) {
  json_t *winners = json_object_get(root, "winners");
  if (!json_object_get(winners, section) && json_object_set_new(winners, section, json_object()) != 0) {
    return xrt_fail_memory(error);
  }
  json_t *entry = json_pack("{s:I, s:I, s:f}", "candidate", (json_int_t)winner.index, "of",
                            (json_int_t)winner.count, "microseconds", winner.microseconds);
  bool is_set = json_object_set_new(json_object_get(winners, section), problem, entry) == 0;
  return is_set ? XRT_OK : xrt_fail_memory(error);
}

static bool write_all(int descriptor, const char *text, size_t size) {
  while (size) {
    ssize_t written = write(descriptor, text, size);
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) return false;
    text += written;
    size -= (size_t)written;
  }
  return true;
}

/* The lock makes the draft's name this caller's alone. */
static xrt_status replace(const char *path, const char *text, xrt_error *error) {
  char draft[PATH_MAX + 8];
  (void)snprintf(draft, sizeof draft, "%s.new", path);
  (void)unlink(draft);
  int descriptor = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (descriptor < 0) return cannot("write", error);
  struct stat old;
  if (stat(path, &old) == 0) (void)fchmod(descriptor, old.st_mode & 0777);
  bool is_replaced = write_all(descriptor, text, strlen(text)) && write_all(descriptor, "\n", 1) &&
                     fsync(descriptor) == 0 && rename(draft, path) == 0;
  xrt_status status = is_replaced ? XRT_OK : cannot("write", error);
  close(descriptor);
  if (!is_replaced) (void)unlink(draft);
  return status;
}

static xrt_status save(const xrt_tuning_cache *cache, const char *path, xrt_error *error) {
  const size_t flags = JSON_INDENT(1) | JSON_SORT_KEYS | JSON_REAL_PRECISION(5);
  size_t size = json_dumpb(cache->root, NULL, 0, flags);
  char *text = size ? calloc(size + 1, 1) : NULL;
  bool is_dumped = text && json_dumpb(cache->root, text, size, flags) == size;
  xrt_status status = is_dumped ? replace(path, text, error) : xrt_fail_memory(error);
  free(text);
  return status;
}

static xrt_status take_lock(int descriptor, xrt_error *error) {
  int64_t start = xrt_clock_nanoseconds();
  xrt_deadline deadline = xrt_deadline_after(LOCK_TIMEOUT_MS);
  while (flock(descriptor, LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK && errno != EINTR) return cannot("lock", error);
    if (xrt_deadline_has_passed(deadline)) {
      return xrt_fail(error, XRT_TIMEOUT, "another process has held its lock for a minute");
    }
    xrt_clock_pause(start);
  }
  return XRT_OK;
}

bool xrt_tuning_cache_is_read_only(const xrt_tuning_cache *cache) {
  char folder[PATH_MAX];
  if (!realpath(cache->path, folder)) return false;
  strrchr(folder, '/')[1] = 0;
  return faccessat(AT_FDCWD, folder, W_OK, AT_EACCESS) != 0;
}

xrt_status xrt_tuning_cache_add(xrt_tuning_cache *cache, const char *section, const char *problem,
                                xrt_winner winner, xrt_error *error) {
  /* A link's target is replaced, not the link. The lock is a separate file, so that it survives that. */
  char resolved[PATH_MAX], lock_path[PATH_MAX + 8];
  const char *path = realpath(cache->path, resolved) ? resolved : cache->path;
  (void)snprintf(lock_path, sizeof lock_path, "%s.lock", path);
  int lock = open(lock_path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
  /* A cache that was deployed read-only serves what it has. The rest is measured again at each load. */
  if (lock < 0 && (errno == EACCES || errno == EROFS || errno == EPERM) && path == resolved) {
    return insert(cache->root, section, problem, winner, error);
  }
  if (lock < 0) return name_file(cache, cannot("create its lock", error), error);
  xrt_status status = take_lock(lock, error);
  if (status == XRT_OK) status = read_file(cache, error);
  if (status == XRT_OK) status = insert(cache->root, section, problem, winner, error);
  if (status == XRT_OK) status = save(cache, path, error);
  /* Closing alone would leave it held by a child that another thread has just forked. */
  (void)flock(lock, LOCK_UN);
  close(lock);
  return name_file(cache, status, error);
}
