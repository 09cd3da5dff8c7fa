/* OpenAI's protocol for language models: /v1/chat/completions, /v1/completions and /v1/models. */
#pragma once

#include "frontends/server/exchange.h"

extern const scheduler_type language_scheduler;
extern const route openai_routes[];

json_t *openai_describe_failure(const failure *why);
