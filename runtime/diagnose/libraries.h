/* Where the driver and NVIDIA's libraries are, and which versions. */
#pragma once

#include "runtime/device/library.h"
#include "runtime/diagnose/report.h"

/* The file that holds an address, with its links followed, in a buffer of PATH_MAX bytes. */
const char *xrt_file_of(const void *address, char *out_path);

/* A line for each library, and advice if one is missing. */
void xrt_report_libraries(const xrt_report *report, const xrt_library_source *source);
