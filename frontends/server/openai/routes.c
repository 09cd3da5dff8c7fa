#include "frontends/server/openai/completion.h"

json_t *openai_describe_failure(const failure *why) {
  const char *type = http_statuses[why->kind] < 500 ? "invalid_request_error" : "server_error";
  return json_pack("{s{ss ss ss? ss?}}", "error", "message", why->message, "type", type, "param",
                   why->parameter, "code", why->code);
}

/* NULL on failure. */
static deployment *acquire(exchange *e, const char *name) {
  deployment *loaded = repository_acquire(e->models, name, &e->why);
  if (served_model_of(loaded)) return loaded;
  if (loaded) {
    repository_release(e->models, loaded);
    fail(&e->why, FAILURE_NOT_FOUND, "\"%.200s\" is not a language model; call it under /v2/models", name);
  }
  e->why.parameter = "model";
  if (e->why.kind == FAILURE_NOT_FOUND) e->why.code = "model_not_found";
  return NULL;
}

static bool complete(exchange *e, bool is_chat) {
  int64_t arrival = clock_now();
  completion_request request;
  bool is_parsed = completion_request_parse(&request, is_chat, (text_view){e->body, e->body_size}, &e->why);
  deployment *loaded = is_parsed ? acquire(e, request.model) : NULL;
  bool is_answered = loaded && completion_answer(e, loaded, &request, arrival);
  completion_request_release(&request);
  return is_answered;
}

static bool complete_chat(exchange *e) {
  return complete(e, true);
}

static bool complete_text(exchange *e) {
  return complete(e, false);
}

static json_t *describe_model(const char *name, const served_model *model) {
  return json_pack("{ss ss sI ss sI}", "id", name, "object", "model", "created", (json_int_t)model->loaded_at,
                   "owned_by", "xrt", "max_model_len", (json_int_t)model->text->context);
}

/* `user` points to the list, which becomes NULL if memory runs out. */
static void list_model(void *user, const char *name, const deployment *loaded) {
  json_t **list = user;
  const served_model *model = served_model_of(loaded);
  if (!model || json_array_append_new(*list, describe_model(name, model)) == 0) return;
  json_decref(*list);
  *list = NULL;
}

static bool list_models(exchange *e) {
  json_t *list = json_array();
  repository_visit(e->models, list_model, (void *)&list);
  return exchange_reply(e, json_pack("{ss so}", "object", "list", "data", list));
}

static bool retrieve_model(exchange *e) {
  deployment *loaded = acquire(e, e->name);
  if (!loaded) return false;
  json_t *description = describe_model(loaded->name, served_model_of(loaded));
  repository_release(e->models, loaded);
  return exchange_reply(e, description);
}

const route openai_routes[] = {
    {"POST", "/v1/chat/completions", complete_chat},
    {"POST", "/v1/completions", complete_text},
    {"GET", "/v1/models", list_models},
    {"GET", "/v1/models/*", retrieve_model},
    {0},
};
