/* The path of one inference request, from its body to its answer. */
#pragma once

#include "frontends/server/exchange.h"

/* The function's part of a name such as MODEL:FUNCTION, or NULL. */
const char *function_in_name(const char *name);

/* Answers the request for `e->name`, of which `loaded` is the current load. */
bool inference_answer(exchange *e, deployment *loaded);
