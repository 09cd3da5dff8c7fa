/* For the one file of a test program that defines its own malloc. */
#pragma once

/* A sanitizer calls the hooks before it has set itself up. */
#define UNCHECKED __attribute__((no_sanitize("address", "thread", "undefined")))
#define HOOK UNCHECKED __attribute__((visibility("default")))

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>

/* The leak checker knows the dynamic loader's own blocks by their caller, which the hooks hide. */
HOOK const char *__lsan_default_suppressions(void) {
  return "leak:ld-linux";
}

HOOK const char *__lsan_default_options(void) {
  return "print_suppressions=0";
}
#endif
