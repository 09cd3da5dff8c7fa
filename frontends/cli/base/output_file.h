/* Writing a file whole or not at all. */
#pragma once

#include <stdio.h>
#include <xrt.h>

/* Refuses, before any work is done, a path that cannot be written. */
bool output_file_check(const char *path);
/* Refuses a path that is the same file as `input`, or that would replace a file in that folder. */
bool output_file_check_distinct(const char *path, const char *input);

/* `write` fills the file that it is given, and on failure returns false with errno set. */
bool output_file_write(const char *path, bool (*write)(FILE *file, const void *content), const void *content);
