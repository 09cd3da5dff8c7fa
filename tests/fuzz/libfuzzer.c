/* libFuzzer's entry points. If FUZZ_SEEDS names a folder, the target's seeds are written there first. */
#include <stdio.h>
#include <stdlib.h>

#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/proto_mutator.h"

int LLVMFuzzerInitialize(int *count, char ***words);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed);

void fuzz_add_seed(xrt_bytes seed) {
  static size_t count;
  char path[4096];
  (void)snprintf(path, sizeof path, "%s/seed-%zu", getenv("FUZZ_SEEDS"), count++);
  FILE *file = fopen(path, "wbe");
  FUZZ_CHECK(file && fwrite(seed.data, 1, seed.size, file) == seed.size && fclose(file) == 0);
}

int LLVMFuzzerInitialize(int *count, char ***words) {
  if (getenv("FUZZ_SEEDS")) fuzz_seeds();
  bytes_release();
  return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  fuzz_one((xrt_bytes){data, size});
  bytes_release();
  return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed) {
  bool is_by_field = &fuzz_is_protobuf && fuzz_is_protobuf && seed % 8;
  if (!is_by_field) return LLVMFuzzerMutate(data, size, capacity);
  xrt_bytes message = {data, size};
  do {
    message = proto_mutate(message, &seed);
  } while (rand_r(&seed) % 2);
  if (message.size <= capacity) memmove(data, message.data, size = message.size);
  bytes_release();
  return size;
}
