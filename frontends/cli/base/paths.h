/* Which file a path leads to, even one that does not exist yet. Results live in the pool. */
#pragma once

#include <stdbool.h>

/* Follows symbolic links, including a last one whose target is missing. */
const char *path_resolve(const char *path);
/* The folder that holds the resolved path. */
const char *path_folder(const char *path);
/* Devices and pipes are never the same, as writing to them destroys nothing. */
bool path_is_same_file(const char *path, const char *other);
