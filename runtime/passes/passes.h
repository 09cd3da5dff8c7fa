/* The passes, which change a program after it is imported and before it is planned. */
#pragma once

#include "runtime/ir/program.h"

/* Turns parameters into weights, which leave the signature. `arrays` has an entry for each parameter, NULL
 * for one that stays an input. `names` are those of the inputs that stay, and then of the outputs. */
xrt_status xrt_bind_weights(xrt_program *program, const xrt_array *const *arrays, const char *const *names,
                            xrt_error *error);

/* Adds a fill wherever the program could read or return bytes that it has not written. */
xrt_status xrt_clear_unwritten(xrt_program *program, xrt_error *error);

/* Makes the form of a program that graphs run, with no plan yet, or gives NULL if it would be the same. The
 * first call for a program also notes in it what the passes did. It may then raise the alignment of an output
 * with an alias to that of the other outputs. Later calls change nothing in it. */
xrt_status xrt_rewrite(xrt_program *source, xrt_rewriting rewriting, xrt_program **out_rewritten,
                       xrt_error *error);
void xrt_rewritten_destroy(xrt_program *rewritten);
