/* Runs a target on its seeds and its past findings, or on the files given, with no fuzzing engine. */
#include <stdio.h>
#include <stdlib.h>

#include "tests/fuzz/fuzz.h"

static size_t input_count;

/* An allocation of the exact size lets the sanitizer see a read past the end. */
void fuzz_add_seed(xrt_bytes seed) {
  uint8_t *copy = malloc(XRT_MAX(seed.size, 1));
  FUZZ_CHECK(copy);
  fuzz_one((xrt_bytes){memcpy(copy, seed.data, seed.size), seed.size});
  free(copy);
  input_count++;
}

int main(int count, char **paths) {
  for (int i = 1; i < count; i++) fuzz_add_seed(file_content(paths[i]));
  if (count == 1) {
    fuzz_seeds();
    (void)fuzz_for_each_file(FINDINGS "/*", fuzz_add_seed);
  }
  bytes_release();
  printf("%zu inputs\n", input_count);
  return input_count ? EXIT_SUCCESS : EXIT_FAILURE;
}
