/* Digests of what thunks compute. Two executables of a model give the same computation different names and
 * kernels, so a digest comes from the structure of the HLO instruction and from the compiler's flags. */
#pragma once

#include "runtime/ir/program.h"

/* Zeroed but for the first three, it is ready to use. */
typedef struct {
  const xrt_program *source;
  xrt_arena *arena;
  xrt_error *error;
  xrt_map thunks, computations; /* What is known so far, by address. */
} xrt_fingerprints;

/* A thunk that its instruction does not describe gets a digest that no other has. */
xrt_status xrt_thunk_digest(xrt_fingerprints *known, const xrt_thunk *original, xrt_digest *out_digest);
