/* Progress of a long upload, on a terminal only. */
#pragma once

#include <stddef.h>

/* For xrt_executable_options. */
void show_upload_progress(void *user, size_t done, size_t total);
