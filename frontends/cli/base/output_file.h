/* Writing a file whole or not at all, and never over one that the command needs. Files are compared by
 * identity, however their paths are spelled or linked. */
#pragma once

#include <stdio.h>
#include <xrt.h>

/* Notes a file that the command reads, or a model folder and with it each file that its manifest names. */
void output_file_protect(const char *path);
/* Refuses a path that is `input`, which is a file or a model folder. */
bool output_file_check_distinct(const char *path, const char *input);
/* Refuses, before any work is done, a path that is protected or that another option has claimed. */
bool output_file_reserve(const char *path);
/* The same, and also one that cannot be written. */
bool output_file_claim(const char *path);

/* `write` fills the file that it is given, and on failure returns false with errno set. */
bool output_file_write(const char *path, bool (*write)(FILE *file, const void *content), const void *content);
