/* A model's configuration, as Triton gives it in JSON. */
#pragma once

#include "frontends/triton/bridge.h"
#include "serving/options.h"

/* Reads the model's parameters. The function's name is borrowed from the configuration, or else NULL. */
bool config_read_parameters(const json_t *config, const char **out_function, serving_options *options,
                            failure *why);

/* Refuses whatever contradicts the function. If it may complete, it adds what the configuration leaves out.
 */
bool config_reconcile(json_t *config, const xrt_model_function *function, bool may_complete, failure *why);

/* Triton has no tensor without dimensions of its own, so these get one, of size 1. */
bool config_adds_axis(const json_t *config, const xrt_model_tensor *tensor);

/* Sets limits on sequences that lie beyond Triton's own. */
void config_read_sequences(const json_t *config, serving_options *options);

/* The GPUs of the instance groups, each once, in their order. */
size_t config_read_gpus(const json_t *config, int32_t *out_ordinals, size_t capacity);
