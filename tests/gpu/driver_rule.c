/* driver_rule MODULE TEST: runs one test of tests/driver on the libcuda.so.1 that the loader finds. Each test
 * has a process to itself, since a fault on a GPU lasts as long as the process. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

int main(int count, char **words) {
  if (count != 3) {
    (void)fputs("usage: driver_rule MODULE TEST\n", stderr);
    return 2;
  }
  void *module = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_GLOBAL) ? dlopen(words[1], RTLD_LAZY) : NULL;
  int (*run_rule)(const char *name) = NULL;
  if (module) *(void **)&run_rule = dlsym(module, "run_rule");
  if (run_rule) return run_rule(words[2]);
  (void)fprintf(stderr, "%s\n", dlerror());
  return EXIT_FAILURE;
}
