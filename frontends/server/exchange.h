/* An HTTP request that has arrived whole, and its answer. */
#pragma once

#include <jansson.h>
#include <sys/types.h>

#include "frontends/server/settings.h"
#include "serving/repository.h"

/* Says how much of a body is JSON, when binary tensors follow it. */
#define JSON_LENGTH_HEADER "Inference-Header-Content-Length"

/* A body that is sent as it is made. Both functions run on the connection's own thread. */
typedef struct response_stream {
  /* Blocks until it has some bytes, and returns how many it wrote, or 0 at the end. It must keep checking the
   * exchange's limits, which last until `close`. */
  size_t (*read)(void *user, char *buffer, size_t capacity);
  /* Called exactly once, however the answer ends. */
  void (*close)(void *user);
  void *user;
} response_stream;

typedef struct response {
  const char *content_type;
  /* Either a body, which lies in a block that free_block frees, or a stream. */
  const char *body;
  size_t size;
  void *block;
  void (*free_block)(void *block);
  response_stream stream;
  size_t json_size; /* 0 unless binary tensors follow the JSON. */
} response;

typedef struct exchange {
  repository *models;
  const settings *options;
  const char *method, *path;
  /* BODY_PADDING readable bytes follow the body. It is freed when the route returns. */
  const char *body;
  size_t body_size;
  const char *json_length; /* The value of JSON_LENGTH_HEADER, or NULL. */
  request_limits limits;
  /* Set as soon as the client closes its side. The limits give a quick request a moment more. */
  const atomic_bool *has_hung_up;

  const char *name; /* What stands for "*" in the route's path. */
  response response;
  failure why;
  const char *allowed; /* The method to name with FAILURE_WRONG_METHOD. */
} exchange;

/* A table of these ends with {0}, and the first path that matches is taken. */
typedef struct route {
  const char *method;
  const char *path; /* One "*" may stand for a model's name, slashes included. */
  /* Blocks until it has filled in the response or the failure. */
  bool (*answer)(exchange *e);
} route;

/* Answers with `value`, which it takes, and which may be the NULL of a failed json_pack. */
bool exchange_reply(exchange *e, json_t *value);

/* HTTP's status for each outcome. */
extern const unsigned http_statuses[FAILURE_KIND_COUNT];
