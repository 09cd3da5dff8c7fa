/* Finding the route for a path. */
#pragma once

#include "frontends/server/exchange.h"

/* One protocol's paths. A list of these ends with one whose prefix is "", which takes every other path. */
typedef struct route_table {
  const char *prefix;
  const route *routes;
  json_t *(*describe_failure)(const failure *why); /* Makes a failure's body. */
} route_table;

const route_table *routes_find_table(const route_table *tables, const char *path);

/* Blocks until there is an answer. The path is as the client sent it, with its escapes. */
bool routes_answer(const route_table *table, exchange *e);
