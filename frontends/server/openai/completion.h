/* The answer to a completion request: one JSON object, or server-sent events. */
#pragma once

#include "frontends/server/openai/model.h"
#include "frontends/server/openai/parameters.h"

/* Starts the generation and fills in the response. It takes the deployment, even if it fails. A whole answer
 * is waited for, and a stream goes on after it returns. */
bool completion_answer(exchange *e, deployment *loaded, completion_request *request, int64_t arrival);
