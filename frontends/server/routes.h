/* Finding the route for a path. */
#pragma once

#include "frontends/server/exchange.h"

/* Blocks until there is an answer. The path is as the client sent it, with its escapes. */
bool routes_answer(exchange *e);
/* The body of the exchange's failure, in the form of the protocol that its path belongs to. */
json_t *routes_describe_failure(const exchange *e);
