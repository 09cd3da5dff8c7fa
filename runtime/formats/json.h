/* Parsing JSON that is not trusted. */
#pragma once

#include <jansson.h>

#include "runtime/base/bytes.h"
#include "runtime/base/error.h"

/* Refuses duplicate keys. Release the result with json_decref. */
xrt_status xrt_json_parse(xrt_bytes text, json_t **out_root, xrt_error *error);
