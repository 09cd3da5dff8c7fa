/* An inference request, as the protocol writes it. */
#pragma once

#include "frontends/server/document.h"
#include "serving/sequences.h"

typedef struct request_output {
  size_t index; /* Among the function's outputs. */
  bool is_binary;
} request_output;

typedef struct request {
  /* Known after request_parse. */
  const char *id; /* NULL if it has none. */
  sequence_step step;
  int64_t timeout_us; /* 0 if it has none. */

  /* Known after request_bind. */
  const xrt_model_function *function;
  xrt_call call;
  xrt_value *inputs, *outputs; /* The call's. Outputs have no memory yet. */
  request_output *wanted;      /* In the order in which they were asked for. */
  size_t wanted_count;

  /* The rest is private. */
  document *document;
  json_t *tree;
  size_t json_size;
  const char *binary; /* What no input has taken yet. */
  size_t binary_size;
  int64_t *dimensions;
  data_target *targets;
  size_t target_count;
  char sequence_id[260];
} request;

/* Reads what does not depend on the model. `json_length` is that header's value, or NULL. The request borrows
 * the body, which DOCUMENT_PADDING bytes must follow. Release it even after a failure. */
bool request_parse(request *self, const char *body, size_t size, const char *json_length, failure *why);
/* Reads its tensors as a call of this function. Their named sizes and ranges are the runner's to check. */
bool request_bind(request *self, const xrt_model_function *function, failure *why);
void request_release(request *self);
