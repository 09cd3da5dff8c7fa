/* Functions that PTX declares and the driver supplies. */
#ifndef XRT_EMULATOR_PTX_INSTRUCTIONS_EXTERNALS_H
#define XRT_EMULATOR_PTX_INSTRUCTIONS_EXTERNALS_H

#include "emulator/ptx/program.h"

typedef struct {
  const char *name;
  ptx_handler *run; /* its operands hold the frame addresses of the arguments, and then of the result */
  size_t argument_count, result_count;
} ptx_external;

/* NULL if there is none. */
const ptx_external *ptx_external_named(ptx_text name);

#endif
