/* A report that is printed line by line. */
#pragma once

#include <xrt/diagnose.h>

#include "runtime/base/error.h"

typedef struct {
  xrt_printer *print; /* May be NULL. */
  void *user;
} xrt_report;

/* Names come from files, so control codes become '?'. */
void xrt_report_line(const xrt_report *report, const char *format, ...) XRT_PRINTF(2);
