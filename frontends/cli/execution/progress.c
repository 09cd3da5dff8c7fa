#include "frontends/cli/execution/progress.h"

#include <stdio.h>
#include <unistd.h>

enum { MIB = 1 << 20, QUIET_BELOW = 64 * MIB };

/* Each rank's thread calls it, so it keeps no state and stays out of the pool. */
void show_upload_progress(void *user, size_t done, size_t total) {
  if (total < QUIET_BELOW || !isatty(STDERR_FILENO)) return;
  if (done < total) {
    (void)fprintf(stderr, "\rxrt: uploading weights, %zu of %zu MiB\033[K", done / MIB, total / MIB);
  } else {
    (void)fputs("\r\033[K", stderr);
  }
}
