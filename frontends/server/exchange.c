#include "frontends/server/exchange.h"

#include <stdlib.h>
#include <string.h>

/* 499 is nginx's status for a client that has left. */
const unsigned http_statuses[FAILURE_KIND_COUNT] = {
    [FAILURE_NONE] = 200,           [FAILURE_INVALID] = 400,      [FAILURE_FORBIDDEN] = 403,
    [FAILURE_NOT_FOUND] = 404,      [FAILURE_WRONG_METHOD] = 405, [FAILURE_TOO_LARGE] = 413,
    [FAILURE_WRONG_ENCODING] = 415, [FAILURE_CANCELLED] = 499,    [FAILURE_INTERNAL] = 500,
    [FAILURE_UNAVAILABLE] = 503,    [FAILURE_TIMEOUT] = 504,
};

bool exchange_reply(exchange *e, json_t *value) {
  char *text = json_dumps(value, JSON_COMPACT);
  json_decref(value);
  if (!text) return fail_for_memory(&e->why);
  e->response = (response){.content_type = "application/json",
                           .body = text,
                           .size = strlen(text),
                           .block = text,
                           .free_block = free};
  return true;
}
