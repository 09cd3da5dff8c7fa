#include "frontends/server/routes.h"

#include <microhttpd.h>
#include <stdlib.h>
#include <string.h>

const route_table *routes_find_table(const route_table *tables, const char *path) {
  while (strncmp(path, tables->prefix, strlen(tables->prefix)) != 0) tables++;
  return tables;
}

/* Gives what stands for the pattern's "*", or NULL if it has none. */
static bool matches(const char *pattern, const char *path, const char **out_name, size_t *out_length) {
  const char *star = strchr(pattern, '*');
  *out_name = NULL;
  if (!star) return strcmp(pattern, path) == 0;
  size_t before = star - pattern, after = strlen(star + 1), length = strlen(path);
  if (length < before + after || memcmp(path, pattern, before) != 0) return false;
  *out_name = path + before;
  *out_length = length - before - after;
  return strcmp(path + length - after, star + 1) == 0;
}

static bool follow(const route *found, const char *escaped_name, size_t length, exchange *e) {
  if (strcmp(strcmp(e->method, "HEAD") == 0 ? "GET" : e->method, found->method) != 0) {
    e->allowed = found->method;
    return fail(&e->why, FAILURE_WRONG_METHOD, "this path takes %s", found->method);
  }
  if (!escaped_name) return found->answer(e);
  char *name = strndup(escaped_name, length);
  if (!name) return fail_for_memory(&e->why);
  length = MHD_http_unescape(name);
  e->name = name;
  bool is_answered =
      length == strlen(name) ? found->answer(e) : fail(&e->why, FAILURE_NOT_FOUND, "no name holds %%00");
  e->name = NULL;
  free(name);
  return is_answered;
}

bool routes_answer(const route_table *table, exchange *e) {
  for (const route *each = table->routes; each->path; each++) {
    const char *name;
    size_t length = 0;
    if (matches(each->path, e->path, &name, &length)) return follow(each, name, length, e);
  }
  return fail(&e->why, FAILURE_NOT_FOUND, "there is nothing at %.200s", e->path);
}
