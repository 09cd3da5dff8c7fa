/* A completion request's JSON. Each parameter that could change the answer is honoured or refused. */
#pragma once

#include "serving/failure.h"
#include "serving/language/generator.h"

#define CONTEXT_LENGTH_EXCEEDED "context_length_exceeded"

/* Its texts lie in the tree. */
typedef struct completion_request {
  bool is_chat;
  json_t *tree;
  size_t reserved_bytes;
  const char *model;
  const json_t *input; /* The messages or the prompt. */
  bool streams, reports_usage, echoes;
  text_view stops[MAX_STOP_COUNT];
  generation_settings settings;
  token_list prompt;
} completion_request;

/* Reads all but the input. Release it even after a failure. */
bool completion_request_parse(completion_request *self, bool is_chat, text_view body, failure *why);
/* Makes the prompt of `settings` from the input. */
bool completion_request_encode(completion_request *self, const language *text, failure *why);
void completion_request_release(completion_request *self);

/* Whether a value is null or empty, as clients send for what they do not use. */
bool is_unset(const json_t *value);
/* Refuses the request for one parameter, and returns false. */
PRINTF(3) bool refuse_parameter(failure *why, const char *name, const char *format, ...);
