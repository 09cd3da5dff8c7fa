#include <glob.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/fuzz/fuzz.h"

void fuzz_fail(const char *invariant, const char *file, int line) {
  /* Standard error is closed while fuzzing, because the command reports each bad file there. */
  printf("%s:%d: this does not hold: %s\n", file, line, invariant);
  (void)fflush(stdout);
  abort();
}

size_t fuzz_for_each_file(const char *pattern, void (*visit)(xrt_bytes content)) {
  glob_t found;
  size_t count = glob(pattern, 0, NULL, &found) == 0 ? found.gl_pathc : 0;
  for (size_t i = 0; i < count; i++) {
    visit(file_content(found.gl_pathv[i]));
    bytes_release();
  }
  globfree(&found);
  return count;
}

void fuzz_for_each_fixture(const char *pattern, void (*visit)(xrt_bytes content)) {
  char path[4096];
  (void)snprintf(path, sizeof path, "%s/%s", XRT_FIXTURES, pattern);
  FUZZ_CHECK(fuzz_for_each_file(path, visit) > 0);
}

void fuzz_touch(const void *data, size_t size) {
  static volatile uint8_t copy[4096];
  for (size_t done = 0; done < size; done += sizeof copy) {
    memcpy((void *)copy, (const char *)data + done, XRT_MIN(sizeof copy, size - done));
    (void)copy[0];
  }
}

void fuzz_check_refusal(xrt_status status, const xrt_error *error) {
  FUZZ_CHECK(status == XRT_MALFORMED || status == XRT_UNSUPPORTED || status == XRT_INCOMPATIBLE);
  FUZZ_CHECK(error->status == status && error->message[0]);
}
