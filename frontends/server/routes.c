#include "frontends/server/routes.h"

#include <microhttpd.h>
#include <stdlib.h>
#include <string.h>

#include "frontends/server/openai/openai.h"
#include "frontends/server/protocol.h"

static const route *const tables[] = {protocol_routes, openai_routes, NULL};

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

bool routes_answer(exchange *e) {
  for (const route *const *table = tables; *table; table++) {
    for (const route *each = *table; each->path; each++) {
      const char *name;
      size_t length = 0;
      if (matches(each->path, e->path, &name, &length)) return follow(each, name, length, e);
    }
  }
  return fail(&e->why, FAILURE_NOT_FOUND, "there is nothing at %.200s", e->path);
}

json_t *routes_describe_failure(const exchange *e) {
  if (strncmp(e->path, "/v1/", strlen("/v1/")) == 0) return openai_describe_failure(&e->why);
  return json_pack("{ss}", "error", e->why.message);
}
