/* The passes, which change a program after it is imported and before it is planned. */
#pragma once

#include "runtime/ir/program.h"

/* Turns parameters into weights, which leave the signature. `arrays` has an entry for each parameter, NULL
 * for one that stays an input. `names` are those of the inputs that stay, and then of the outputs. */
xrt_status xrt_bind_weights(xrt_program *program, const xrt_array *const *arrays, const char *const *names,
                            xrt_error *error);

/* Adds a fill wherever the program could read or return bytes that it has not written. */
xrt_status xrt_clear_unwritten(xrt_program *program, xrt_error *error);
