/* The paths of the Open Inference Protocol, Triton's extensions of it, and /metrics. */
#pragma once

#include "frontends/server/exchange.h"

extern const route protocol_routes[];
json_t *protocol_describe_failure(const failure *why);
