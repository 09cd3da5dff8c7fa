#include "frontends/server/openai/completion.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/random.h>

typedef struct completion {
  repository *models;
  deployment *loaded;
  const served_model *model;
  generation *work;
  int64_t arrival;
  bool is_chat, streams, reports_usage;
  size_t prompt_count, cached_count, token_count;
  failure why; /* It counts as cancelled until the answer has ended. */

  /* Building a tree for each token would cost more than all else that a token needs. So jansson writes only
   * the values, and each object begins with the same `head`. */
  byte_buffer head, output;
  size_t sent_size;
  bool lacks_memory, has_ended;
} completion;

/* ---- Writing ---- */

static void put_view(completion *self, text_view text) {
  self->lacks_memory |= !byte_buffer_append(&self->output, text);
}

static void put(completion *self, const char *text) {
  put_view(self, (text_view){text, strlen(text)});
}

static int put_part(const char *data, size_t size, void *user) {
  put_view(user, (text_view){data, size});
  return 0;
}

/* Takes the value, which may be the NULL of a failed json_pack. */
static void put_json(completion *self, json_t *value) {
  int failed = json_dump_callback(value, put_part, self, JSON_COMPACT | JSON_ENCODE_ANY);
  self->lacks_memory |= failed != 0;
  json_decref(value);
}

static void put_string(completion *self, text_view text) {
  put_json(self, json_stringn_nocheck(text.size ? text.data : "", text.size));
}

static bool make_head(completion *self, const char *model, failure *why) {
  uint64_t id[2];
  if (getentropy(id, sizeof id) != 0) return fail(why, FAILURE_INTERNAL, "the system gives no random number");
  const char *object = !self->is_chat  ? "text_completion"
                       : self->streams ? "chat.completion.chunk"
                                       : "chat.completion";
  char start[192];
  (void)snprintf(start, sizeof start,
                 "%s{\"id\":\"%s-%016" PRIx64 "%016" PRIx64
                 "\",\"object\":\"%s\",\"created\":%lld,\"model\":",
                 self->streams ? "data: " : "", self->is_chat ? "chatcmpl" : "cmpl", id[0], id[1], object,
                 (long long)time(NULL));
  put(self, start);
  put_string(self, (text_view){model, strlen(model)});
  put(self, ",\"choices\":[");
  self->head = self->output;
  self->output = (byte_buffer){0};
  return true;
}

/* Writes an object up to the end of its choices. */
static void put_choice(completion *self, bool has_role, text_view text, finish_reason finish) {
  static const char *const reasons[] = {
      [FINISH_NONE] = "null", [FINISH_STOP] = "\"stop\"", [FINISH_LENGTH] = "\"length\""};
  put_view(self, byte_buffer_view(&self->head));
  put(self, "{\"index\":0,");
  if (self->is_chat) put(self, self->streams ? "\"delta\":{" : "\"message\":{");
  if (self->is_chat && has_role) put(self, "\"role\":\"assistant\",");
  put(self, self->is_chat ? "\"content\":" : "\"text\":");
  put_string(self, text);
  put(self,
      self->is_chat ? "},\"logprobs\":null,\"finish_reason\":" : ",\"logprobs\":null,\"finish_reason\":");
  put(self, reasons[finish]);
  put(self, "}]");
}

/* Ends an object. */
static void put_usage(completion *self) {
  json_int_t prompt = (json_int_t)self->prompt_count, answer = (json_int_t)self->token_count;
  put(self, ",\"usage\":");
  put_json(self, json_pack("{sI sI sI s{sI}}", "prompt_tokens", prompt, "completion_tokens", answer,
                           "total_tokens", prompt + answer, "prompt_tokens_details", "cached_tokens",
                           (json_int_t)self->cached_count));
  put(self, "}");
}

static void put_chunk(completion *self, bool has_role, text_view text, finish_reason finish) {
  put_choice(self, has_role, text, finish);
  put(self, self->reports_usage ? ",\"usage\":null}\n\n" : "}\n\n");
}

/* ---- Reading the generation ---- */

static bool read_update(completion *self, read_extent extent, generation_update *out_update) {
  xrt_error error;
  if (!generation_read(self->work, extent, out_update, &error)) {
    /* Whatever the runner calls it, a step's failure is not the client's doing. */
    succeeded(error.status, &error, &self->why);
    if (self->why.kind == FAILURE_INTERNAL) {
      log_line("a request to \"%s\" failed: %s", self->loaded->name, self->why.message);
    }
    return false;
  }
  self->token_count += out_update->token_count;
  self->cached_count = out_update->cached_count;
  if (out_update->finish) self->why.kind = FAILURE_NONE;
  return true;
}

/* Lets go of the model, without waiting for the last bytes to be sent. */
static void end(completion *self) {
  if (self->has_ended) return;
  self->has_ended = true;
  generator_release(self->model->scheduler, self->work);
  metrics_count_request(self->model->metrics, self->why.kind, self->arrival);
  repository_release(self->models, self->loaded);
}

static void destroy(void *user) {
  completion *self = user;
  end(self);
  free(self->head.data);
  free(self->output.data);
  free(self);
}

/* Writes the events of one token, and returns whether another's are ready. */
static bool put_events(completion *self) {
  generation_update update;
  if (!read_update(self, READ_TOKEN, &update)) {
    put(self, "data: ");
    put_json(self, openai_describe_failure(&self->why));
    put(self, "\n\n");
    end(self);
    return false;
  }
  if (update.text.size) put_chunk(self, false, update.text, FINISH_NONE);
  if (!update.finish) return update.is_more_ready;
  put_chunk(self, false, (text_view){0}, update.finish);
  if (self->reports_usage) {
    put_view(self, byte_buffer_view(&self->head));
    put(self, "]");
    put_usage(self);
    put(self, "\n\n");
  }
  put(self, "data: [DONE]\n\n");
  end(self);
  return false;
}

static size_t read_stream(void *user, char *buffer, size_t capacity) {
  completion *self = user;
  if (self->sent_size == self->output.size) {
    self->sent_size = self->output.size = 0;
    /* A reader that has fallen behind gets many events in one write. */
    for (bool is_more_ready = false;
         !self->has_ended && !self->lacks_memory &&
         (!self->output.size || (is_more_ready && self->output.size < capacity / 2));) {
      is_more_ready = put_events(self);
    }
  }
  size_t size = self->lacks_memory ? 0 : MIN(capacity, self->output.size - self->sent_size);
  if (size) memcpy(buffer, self->output.data + self->sent_size, size);
  self->sent_size += size;
  return size;
}

/* ---- Starting ---- */

static bool append_echo(const completion_request *request, const language *text, answer_text *out) {
  if (json_is_string(request->input)) {
    return answer_text_append(
        out, (text_view){json_string_value(request->input), json_string_length(request->input)});
  }
  out->skips_space = text->skips_space;
  for (size_t i = 0; i < request->prompt.count; i++) {
    if (!answer_text_append(out, string_table_get(&text->tables->texts, request->prompt.data[i])))
      return false;
  }
  return answer_text_finish(out);
}

static bool start(completion *self, exchange *e, completion_request *request) {
  const language *text = self->model->text;
  if (!check_device(&e->why) || !completion_request_encode(request, text, &e->why)) return false;
  request->settings.is_cancelled = e->has_hung_up;
  request->settings.arrival = self->arrival;
  self->prompt_count = MAX(request->prompt.count, 1);
  xrt_error error;
  self->work = generator_start(self->model->scheduler, &request->settings, &error);
  if (self->work) return make_head(self, request->model, &e->why);
  fail_as(&error, &e->why);
  if (request->prompt.count >= text->context) {
    e->why.code = CONTEXT_LENGTH_EXCEEDED;
    e->why.parameter = request->is_chat ? "messages" : "prompt";
  }
  return false;
}

/* `text` has what comes before the answer. */
static bool respond(completion *self, exchange *e, byte_buffer *text) {
  if (self->streams) {
    if (self->is_chat || text->size) put_chunk(self, true, byte_buffer_view(text), FINISH_NONE);
    if (self->lacks_memory) return fail_for_memory(&e->why);
    e->response = (response){.content_type = "text/event-stream; charset=utf-8",
                             .stream = {read_stream, destroy, self}};
    return true;
  }
  generation_update update;
  if (!read_update(self, READ_ALL, &update)) {
    e->why = self->why;
    return false;
  }
  self->lacks_memory |= !byte_buffer_append(text, update.text);
  put_choice(self, true, byte_buffer_view(text), update.finish);
  put_usage(self);
  if (self->lacks_memory) return fail_for_memory(&e->why);
  end(self);
  e->response = (response){.content_type = "application/json",
                           .body = self->output.data,
                           .size = self->output.size,
                           .block = self,
                           .free_block = destroy};
  return true;
}

bool completion_answer(exchange *e, deployment *loaded, completion_request *request, int64_t arrival) {
  completion *self = malloc(sizeof *self);
  if (!self) {
    repository_release(e->models, loaded);
    return fail_for_memory(&e->why);
  }
  *self = (completion){.models = e->models,
                       .loaded = loaded,
                       .model = served_model_of(loaded),
                       .arrival = arrival,
                       .is_chat = request->is_chat,
                       .streams = request->streams,
                       .reports_usage = request->reports_usage,
                       .why = {.kind = FAILURE_CANCELLED}};
  answer_text echo = {0};
  bool is_answered =
      start(self, e, request) &&
      (!request->echoes || append_echo(request, self->model->text, &echo) || fail_for_memory(&e->why)) &&
      respond(self, e, &echo.text);
  answer_text_release(&echo);
  if (is_answered) return true;
  self->why.kind = e->why.kind;
  destroy(self);
  return false;
}
