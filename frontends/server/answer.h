/* The answer to an inference request. */
#pragma once

#include "frontends/server/exchange.h"
#include "frontends/server/request.h"

/* One block holds room for the JSON, then the binary outputs where they are sent from, then the others. */
typedef struct answer {
  const request *request;
  const char *model_name;
  const int64_t *sizes;
  char *block;
  size_t json_room, binary_size;
} answer;

/* Takes all the memory that the answer needs, so that a request that has run is never left without one, and
 * points the request's outputs into it. `sizes` are the call's named sizes. It borrows its arguments. Release
 * it even after a failure. */
bool answer_prepare(answer *self, request *asked, const char *model_name, const int64_t *sizes, failure *why);
/* Once the request has run, writes the JSON and hands the block to the response. */
bool answer_finish(answer *self, response *out_response, failure *why);
void answer_release(answer *self);
