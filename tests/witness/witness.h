/* What both witnesses need: NVIDIA's library, and a log for the tests. */
#pragma once

#include <dlfcn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

/* A library that is missing ends the process, so that no test can pass without it. */
static inline void *witness_symbol(const char *file, const char *name) {
  void *library = dlopen(file, RTLD_NOW | RTLD_LOCAL);
  void *symbol = library ? dlsym(library, name) : NULL;
  if (symbol) return symbol;
  (void)fprintf(stderr, "the witness needs %s of NVIDIA's %s: %s\n", name, file, dlerror());
  abort();
}

#define WITNESS_CALL(file, name, ...) ((__typeof__(name) *)witness_symbol(file, #name))(__VA_ARGS__)

/* Appends to the file that XRT_WITNESS_LOG names. */
__attribute__((format(printf, 1, 2))) static inline void witness_log(const char *format, ...) {
  const char *path = getenv("XRT_WITNESS_LOG");
  FILE *log = path ? fopen(path, "ae") : NULL;
  if (!log) abort();
  va_list arguments;
  va_start(arguments, format);
  (void)vfprintf(log, format, arguments);
  va_end(arguments);
  (void)fclose(log);
}
