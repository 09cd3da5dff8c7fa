/* From XLA's messages to a validated program. */
#pragma once

#include "runtime/ir/program.h"

/* Fills a zeroed program, which keeps views of the file. It has no plan yet. */
xrt_status xrt_import(xrt_program *program, xrt_bytes file, const xrt_program_options *options,
                      xrt_error *error);
