/* The file of tuning results. Any number of threads and processes may share one. */
#pragma once

#include "runtime/device/scope.h"

typedef struct {
  size_t index, count; /* Among the library's candidates. */
  double microseconds;
} xrt_winner;

typedef struct xrt_tuning_cache xrt_tuning_cache;

/* Reads the file, once for the scope. One that does not exist yet is empty. */
xrt_status xrt_tuning_cache_open(xrt_scope *scope, const char *path, xrt_tuning_cache **out_cache,
                                 xrt_error *error);

/* A section is a GPU model with a library version. */
bool xrt_tuning_cache_find(const xrt_tuning_cache *cache, const char *section, const char *problem,
                           xrt_winner *out_winner);

/* Whether the file exists in a folder that cannot be written. */
bool xrt_tuning_cache_is_read_only(const xrt_tuning_cache *cache);

/* Adds the entry to what the file holds by now, and replaces the file atomically. If the file exists in a
 * folder that cannot be written, only this scope gets the entry. */
xrt_status xrt_tuning_cache_add(xrt_tuning_cache *cache, const char *section, const char *problem,
                                xrt_winner winner, xrt_error *error);
