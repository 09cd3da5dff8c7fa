#include "routes.h"

#include <stdlib.h>
#include <string.h>

#include "clock.h"

typedef struct exchange {
  const call *call;
  const char *name;   /* Of the model in the path, if there is one. */
  endpoint *endpoint; /* The same, for the paths under /v2/models. */
  response *response;
  failure *why;
} exchange;

static bool reply(const exchange *e, json_t *value) {
  return response_from_json(e->response, value, e->why);
}

static bool server_metadata(const exchange *e) {
  return reply(e, json_pack("{ss ss s[ss]}", "name", "xrt-serve", "version", xrt_version(), "extensions",
                            "binary_tensor_data", "model_repository"));
}

/* Only a restart brings a lost device back, and a failed liveness probe is what asks for one. */
static bool server_live(const exchange *e) {
  return check_device(e->why) && reply(e, json_pack("{sb}", "live", true));
}

static bool server_ready(const exchange *e) {
  return check_device(e->why) && reply(e, json_pack("{sb}", "ready", true));
}

static bool server_counters(const exchange *e) {
  FILE *file = response_open(e->response, "text/plain; version=0.0.4; charset=utf-8");
  if (file) metrics_print(file);
  return response_close(file, e->why);
}

static bool model_metadata(const exchange *e) {
  return reply(e, signature_metadata(&e->endpoint->function.signature));
}

static bool model_ready(const exchange *e) {
  const char *name = e->endpoint->function.signature.name;
  return check_device(e->why) && reply(e, json_pack("{ss sb}", "name", name, "ready", true));
}

static bool model_infer(const exchange *e) {
  int64_t start = clock_now();
  request work;
  bool is_answered = request_parse(&work, &e->endpoint->function.signature, e->call->body, e->call->body_size,
                                   e->call->json_length, e->why) &&
                     batcher_run(e->endpoint->batcher, &work, e->why) &&
                     response_from_request(e->response, &work, e->why);
  request_release(&work);
  code_counts_add(&e->endpoint->metrics->requests, is_answered ? HTTP_OK : e->why->code);
  if (is_answered) {
    histogram_add(&e->endpoint->metrics->request_time, clock_now() - start);
  } else if (e->why->code == HTTP_INTERNAL_ERROR) {
    log_line("a request to \"%s\" failed: %s", e->name, e->why->message);
  }
  return is_answered;
}

/* The body of a repository call is optional. */
static json_t *read_options(const exchange *e) {
  enum { MAX_SIZE = 4096 };
  size_t size = e->call->body_size;
  json_t *options = !size              ? json_object()
                    : size <= MAX_SIZE ? json_loadb(e->call->body, size, 0, NULL)
                                       : NULL;
  if (json_is_object(options)) return options;
  json_decref(options);
  fail(e->why, HTTP_BAD_REQUEST, "the body must be empty, or a JSON object of at most %d bytes", MAX_SIZE);
  return NULL;
}

static bool list_models(const exchange *e) {
  json_t *options = read_options(e);
  if (!options) return false;
  bool only_ready = json_is_true(json_object_get(options, "ready"));
  json_decref(options);
  return reply(e, repository_index(e->call->models, only_ready));
}

static bool check_control(const exchange *e) {
  return e->call->options->allows_control ||
         fail(e->why, HTTP_FORBIDDEN, "the server was started without --allow-control");
}

static bool load_model(const exchange *e) {
  json_t *options = check_control(e) ? read_options(e) : NULL;
  if (!options) return false;
  bool has_overrides = json_object_size(json_object_get(options, "parameters")) > 0;
  json_decref(options);
  if (has_overrides) {
    return fail(e->why, HTTP_BAD_REQUEST, "a model is loaded from its path alone, with no parameters");
  }
  return repository_load(e->call->models, e->name, e->why) && reply(e, json_object());
}

static bool unload_model(const exchange *e) {
  return check_control(e) && repository_unload(e->call->models, e->name, e->why) && reply(e, json_object());
}

static const char models_path[] = "/v2/models/", control_path[] = "/v2/repository/models/";

static const struct route {
  const char *method;
  const char *path;
  const char *after_name; /* NULL if no model's name follows the path. */
  bool (*answer)(const exchange *e);
} routes[] = {
    {"POST", models_path, "/infer", model_infer},  {"GET", models_path, "/ready", model_ready},
    {"GET", models_path, "", model_metadata},      {"GET", "/v2", NULL, server_metadata},
    {"GET", "/v2/health/live", NULL, server_live}, {"GET", "/v2/health/ready", NULL, server_ready},
    {"GET", "/metrics", NULL, server_counters},    {"POST", "/v2/repository/index", NULL, list_models},
    {"POST", control_path, "/load", load_model},   {"POST", control_path, "/unload", unload_model},
};

static bool skip(const char **text, const char *prefix) {
  if (strncmp(*text, prefix, strlen(prefix)) != 0) return false;
  *text += strlen(prefix);
  return true;
}

static bool matches(const struct route *route, const char *path) {
  if (!skip(&path, route->path)) return false;
  if (!route->after_name) return !*path;
  path += strcspn(path, "/");
  if (route->path == models_path) (void)skip(&path, "/versions/" MODEL_VERSION);
  return strcmp(path, route->after_name) == 0;
}

static bool answer_for_model(const struct route *route, exchange *e) {
  if (route->path != models_path) return route->answer(e);
  e->endpoint = repository_acquire(e->call->models, e->name, e->why);
  if (!e->endpoint) return false;
  bool is_answered = route->answer(e);
  repository_release(e->call->models, e->endpoint);
  return is_answered;
}

static bool follow(const struct route *route, call *asked, response *out_response, failure *why) {
  if (strcmp(strcmp(asked->method, "HEAD") == 0 ? "GET" : asked->method, route->method) != 0) {
    asked->allowed = route->method;
    return fail(why, HTTP_WRONG_METHOD, "this path takes %s", route->method);
  }
  exchange e = {asked, .response = out_response, .why = why};
  if (!route->after_name) return route->answer(&e);
  const char *start = asked->path + strlen(route->path);
  char *name = strndup(start, strcspn(start, "/"));
  if (!name) return fail_for_memory(why);
  e.name = name;
  bool is_answered = answer_for_model(route, &e);
  free(name);
  return is_answered;
}

bool routes_answer(call *asked, response *out_response, failure *why) {
  for (size_t i = 0; i < sizeof routes / sizeof *routes; i++) {
    if (matches(&routes[i], asked->path)) return follow(&routes[i], asked, out_response, why);
  }
  return fail(why, HTTP_NOT_FOUND, "there is nothing at %.200s", asked->path);
}
