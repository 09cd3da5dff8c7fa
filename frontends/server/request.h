/* An inference request, checked against a function's signature. */
#pragma once

#include "signature.h"

/* Says how much of a body is JSON, when binary tensors follow it. */
#define JSON_LENGTH_HEADER "Inference-Header-Content-Length"

typedef struct request_input {
  const void *data; /* Row-major, and not always aligned. */
  void *decoded;    /* The same, if it came as JSON. Binary data stays in the body. */
} request_input;

typedef struct request_output {
  const tensor *tensor;
  bool is_binary;
  void *data; /* Room for the result. */
} request_output;

typedef struct request {
  const signature *signature;
  json_t *id; /* A string, or NULL. */
  size_t rows;
  request_input *inputs;   /* In the signature's order. */
  request_output *outputs; /* Those asked for, in that order. */
  size_t output_count;
} request;

/* `json_length` is that header's value, or NULL. The request borrows from the body and the signature. Release
 * it even after a failure. */
bool request_parse(request *self, const signature *function, const char *body, size_t size,
                   const char *json_length, failure *why);
void request_release(request *self);
