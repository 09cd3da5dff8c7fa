/* A function as the protocol, and Triton's extensions of it, describe it. All give NULL if memory ran out. */
#pragma once

#include <jansson.h>

#include "serving/deployment.h"

/* The protocol has versions, and every model here is at this one. */
#define MODEL_VERSION "1"

/* The dimensions from `first_axis` on, with -1 for a named size. */
json_t *metadata_shape(const xrt_model_tensor *tensor, size_t first_axis);

json_t *metadata_of_model(const endpoint *target);
json_t *metadata_config(const endpoint *target, const serving_options *options);
json_t *metadata_statistics(const endpoint *target);

/* Takes `item`, and gives NULL from the first failure on. */
json_t *json_appended(json_t *array, json_t *item);
