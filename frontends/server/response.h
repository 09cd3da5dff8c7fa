/* The bodies that the server answers with. */
#pragma once

#include <stdio.h>

#include "request.h"

typedef struct response {
  char *body; /* The caller frees it, even after a failure. */
  size_t size;
  const char *content_type;
  size_t json_size; /* 0 unless binary tensors follow the JSON. */
} response;

/* Takes `value`, which may be the NULL of a failed json_pack. */
bool response_from_json(response *self, json_t *value, failure *why);
/* The outputs of a request that has run. */
bool response_from_request(response *self, const request *answered, failure *why);

/* For writing any other body. Closing accepts the NULL of a failed opening. */
FILE *response_open(response *self, const char *content_type);
bool response_close(FILE *file, failure *why);
