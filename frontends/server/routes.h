/* The Open Inference Protocol's paths. */
#pragma once

#include "repository.h"
#include "response.h"

/* An HTTP request that has arrived whole. */
typedef struct call {
  repository *models;
  const settings *options;
  const char *method, *path;
  const char *body;
  size_t body_size;
  const char *json_length; /* The value of JSON_LENGTH_HEADER, or NULL. */
  const char *allowed;     /* Set with HTTP_WRONG_METHOD. */
} call;

/* Blocks until there is an answer. */
bool routes_answer(call *asked, response *out_response, failure *why);
