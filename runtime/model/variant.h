/* Loading one variant of a function. */
#pragma once

#include "runtime/model/signature.h"

/* Reads the executable at `path`, and binds the weights that its entry in model.json names. */
xrt_status xrt_variant_load(xrt_variant_entry *variant, const json_t *entry, const char *path,
                            const xrt_signature *signature, xrt_weight_store *store,
                            const xrt_program_options *options, xrt_error *error);
