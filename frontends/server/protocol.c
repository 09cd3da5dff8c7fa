#include "frontends/server/protocol.h"

#include <stdlib.h>
#include <string.h>

#include "frontends/server/inference.h"
#include "frontends/server/metadata.h"
#include "frontends/server/traffic.h"

static bool server_metadata(exchange *e) {
  return exchange_reply(e, json_pack("{ss ss s[sssss]}", "name", "xrt-serve", "version", xrt_version(),
                                     "extensions", "binary_tensor_data", "model_repository",
                                     "model_configuration", "statistics", "sequence"));
}

/* Only a restart brings a lost device back, and a failed liveness probe is what asks for one. */
static bool server_live(exchange *e) {
  return check_device(&e->why) && exchange_reply(e, json_pack("{sb}", "live", true));
}

static void check_loaded(void *user, const char *name, const deployment *loaded) {
  if (!loaded) fail(user, FAILURE_UNAVAILABLE, "the model \"%s\" is unloaded", name);
}

/* By the protocol, a server is ready when all of its models are. */
static bool server_ready(exchange *e) {
  repository_visit(e->models, check_loaded, &e->why);
  return !e->why.kind && check_device(&e->why) && exchange_reply(e, json_pack("{sb}", "ready", true));
}

static bool server_metrics_page(exchange *e) {
  char *text = NULL;
  size_t size;
  FILE *file = open_memstream(&text, &size);
  if (!file) return fail_for_memory(&e->why);
  const metrics_page page = {file, http_statuses};
  metrics_print(&page);
  traffic_print(&page);
  bool is_whole = !ferror(file);
  is_whole &= fclose(file) == 0;
  e->response = (response){.content_type = "text/plain; version=0.0.4; charset=utf-8",
                           .body = text,
                           .size = size,
                           .block = text,
                           .free_block = free};
  return (is_whole && text) || fail_for_memory(&e->why);
}

static bool with_model(exchange *e, bool (*answer)(exchange *e, deployment *loaded)) {
  deployment *loaded = repository_acquire(e->models, e->name, &e->why);
  if (!loaded) return false;
  bool is_answered = answer(e, loaded);
  repository_release(e->models, loaded);
  return is_answered;
}

static const endpoint *find_function(exchange *e, const deployment *loaded) {
  return deployment_find(loaded, function_in_name(e->name), &e->why);
}

/* A model is ready as a whole too, whatever its functions and its scheduler. */
static bool reply_ready(exchange *e, deployment *loaded) {
  return (!function_in_name(e->name) || find_function(e, loaded)) && check_device(&e->why) &&
         exchange_reply(e, json_pack("{ss sb}", "name", e->name, "ready", true));
}

static bool reply_metadata(exchange *e, deployment *loaded) {
  const endpoint *target = find_function(e, loaded);
  return target && exchange_reply(e, metadata_of_model(target));
}

static bool reply_config(exchange *e, deployment *loaded) {
  const endpoint *target = find_function(e, loaded);
  return target && exchange_reply(e, metadata_config(target, &e->options->serving));
}

static bool reply_statistics(exchange *e, deployment *loaded) {
  const endpoint *target = find_function(e, loaded);
  return target && exchange_reply(e, json_pack("{s[o]}", "model_stats", metadata_statistics(target)));
}

static bool model_infer(exchange *e) {
  return with_model(e, inference_answer);
}

static bool model_ready(exchange *e) {
  return with_model(e, reply_ready);
}

static bool model_config(exchange *e) {
  return with_model(e, reply_config);
}

static bool model_statistics(exchange *e) {
  return with_model(e, reply_statistics);
}

static void add_statistics(void *user, const char *name, const deployment *loaded) {
  json_t **list = user;
  for (size_t i = 0; loaded && i < loaded->endpoint_count; i++) {
    *list = json_appended(*list, metadata_statistics(&loaded->endpoints[i]));
  }
}

/* Triton gives every model's statistics where the metadata of a model named "stats" would be. */
static bool model_metadata(exchange *e) {
  if (with_model(e, reply_metadata)) return true;
  if (e->why.kind != FAILURE_NOT_FOUND || strcmp(e->name, "stats") != 0) return false;
  json_t *list = json_array();
  repository_visit(e->models, add_statistics, &list);
  return exchange_reply(e, json_pack("{so}", "model_stats", list));
}

/* The body of a repository call is optional. */
static json_t *read_options(exchange *e) {
  enum { MAX_SIZE = 4096 };
  size_t mark = e->body_size >= 3 && memcmp(e->body, "\xef\xbb\xbf", 3) == 0 ? 3 : 0,
         size = e->body_size - mark;
  json_t *options = !size              ? json_object()
                    : size <= MAX_SIZE ? json_loadb(e->body + mark, size, 0, NULL)
                                       : NULL;
  if (json_is_object(options)) return options;
  json_decref(options);
  fail(&e->why, FAILURE_INVALID, "the body must be empty, or a JSON object of at most %d bytes", MAX_SIZE);
  return NULL;
}

typedef struct model_index {
  json_t *list;
  bool only_ready;
  const char *lost; /* Why no model is ready, or NULL. */
} model_index;

/* A reason makes it unavailable. */
static void add_entry(model_index *index, const char *name, const char *reason) {
  if (reason && index->only_ready) return;
  index->list =
      json_appended(index->list, json_pack("{ss ss ss ss}", "name", name, "version", MODEL_VERSION, "state",
                                           reason ? "UNAVAILABLE" : "READY", "reason", reason ? reason : ""));
}

static void add_entries(void *user, const char *name, const deployment *loaded) {
  model_index *index = user;
  if (!loaded || loaded->scheduler_type) add_entry(index, name, loaded ? index->lost : "unloaded");
  for (size_t i = 0; loaded && i < loaded->endpoint_count; i++)
    add_entry(index, loaded->endpoints[i].name, index->lost);
}

static bool list_models(exchange *e) {
  json_t *options = read_options(e);
  if (!options) return false;
  failure lost;
  model_index index = {.list = json_array(),
                       .only_ready = json_is_true(json_object_get(options, "ready")),
                       .lost = check_device(&lost) ? NULL : lost.message};
  json_decref(options);
  repository_visit(e->models, add_entries, &index);
  return exchange_reply(e, index.list);
}

static bool check_control(exchange *e) {
  return e->options->allows_control ||
         fail(&e->why, FAILURE_FORBIDDEN, "the server was started without --allow-control");
}

static bool load_model(exchange *e) {
  json_t *options = check_control(e) ? read_options(e) : NULL;
  if (!options) return false;
  bool has_overrides = json_object_size(json_object_get(options, "parameters")) > 0;
  json_decref(options);
  if (has_overrides) {
    return fail(&e->why, FAILURE_INVALID, "a model is loaded from its path alone, with no parameters");
  }
  return repository_load(e->models, e->name, &e->why) && exchange_reply(e, json_object());
}

static bool unload_model(exchange *e) {
  return check_control(e) && repository_unload(e->models, e->name, &e->limits, &e->why) &&
         exchange_reply(e, json_object());
}

#define MODEL_ROUTES(method, end, answer)                         \
  {method, "/v2/models/*/versions/" MODEL_VERSION end, answer}, { \
    method, "/v2/models/*" end, answer                            \
  }

const route protocol_routes[] = {
    MODEL_ROUTES("POST", "/infer", model_infer),
    MODEL_ROUTES("GET", "/ready", model_ready),
    MODEL_ROUTES("GET", "/config", model_config),
    MODEL_ROUTES("GET", "/stats", model_statistics),
    MODEL_ROUTES("GET", "", model_metadata),
    {"GET", "/v2", server_metadata},
    {"GET", "/v2/health/live", server_live},
    {"GET", "/v2/health/ready", server_ready},
    {"GET", "/metrics", server_metrics_page},
    {"POST", "/v2/repository/index", list_models},
    {"POST", "/v2/repository/models/*/load", load_model},
    {"POST", "/v2/repository/models/*/unload", unload_model},
    {0},
};

json_t *protocol_describe_failure(const failure *why) {
  return json_pack("{ss}", "error", why->message);
}
