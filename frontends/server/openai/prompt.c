/* A request's messages or prompt, as tokens. */
#include <stdlib.h>
#include <string.h>

#include "frontends/server/memory.h"
#include "frontends/server/openai/model.h"
#include "frontends/server/openai/parameters.h"

/* Tokenizing needs at most this much memory for each byte, which it reaches if the text is one word. */
enum { BYTES_PER_BYTE = 40 };

static text_view view_of(const json_t *string) {
  return (text_view){json_string_value(string), json_string_length(string)};
}

/* Several parts are joined with new lines. */
static bool append_content(const json_t *content, size_t index, byte_buffer *out, failure *why) {
  if (json_is_string(content)) return byte_buffer_append(out, view_of(content)) || fail_for_memory(why);
  if (!json_is_array(content)) {
    return refuse_parameter(why, "messages", "[%zu].content must be text, or a list of parts", index);
  }
  for (size_t i = 0; i < json_array_size(content); i++) {
    const char *type;
    text_view text;
    if (json_unpack(json_array_get(content, i), "{ss ss%}", "type", &type, "text", &text.data, &text.size) !=
            0 ||
        strcmp(type, "text") != 0) {
      return refuse_parameter(why, "messages", "[%zu].content[%zu] is not text, and only text is supported",
                              index, i);
    }
    if (!byte_buffer_append(out, (text_view){"\n", i > 0}) || !byte_buffer_append(out, text)) {
      return fail_for_memory(why);
    }
  }
  return true;
}

/* Leaves the message's text at the end of `texts`, which may yet move. */
static bool read_message(json_t *entry, size_t index, chat_message *out, byte_buffer *texts, failure *why) {
  text_view role = view_of(json_object_get(entry, "role"));
  if (!role.data || strlen(role.data) != role.size || !chat_role_parse(role.data, &out->role)) {
    return refuse_parameter(why, "messages", "[%zu].role must be system, developer, user or assistant",
                            index);
  }
  const char *key;
  json_t *value;
  json_object_foreach(entry, key, value) {
    if (strcmp(key, "role") != 0 && strcmp(key, "content") != 0 && !is_unset(value)) {
      return refuse_parameter(why, "messages", "[%zu].%.100s is not supported", index, key);
    }
  }
  size_t start = texts->size;
  bool is_read = append_content(json_object_get(entry, "content"), index, texts, why);
  out->text.size = texts->size - start;
  return is_read;
}

/* Encodes the messages, or with none the text, within the server's limit on memory. */
static bool tokenize(completion_request *self, const language *model, text_view text,
                     const chat_message *messages, size_t count, failure *why) {
  bool is_too_long = text.size > model->max_text_size;
  size_t reserved = is_too_long ? 0 : text.size * BYTES_PER_BYTE;
  if (!memory_reserve(reserved, why)) return false;
  xrt_error error;
  bool is_encoded = messages ? language_encode_chat(model, messages, count, &self->prompt, &error)
                             : language_encode_text(model, text, &self->prompt, &error);
  memory_unreserve(reserved);
  if (is_encoded) return true;
  fail_as(&error, why);
  why->parameter = messages ? "messages" : "prompt";
  if (is_too_long) why->code = CONTEXT_LENGTH_EXCEEDED;
  return false;
}

static bool encode_messages(completion_request *self, const language *model, failure *why) {
  size_t count = json_array_size(self->input);
  if (!count) return refuse_parameter(why, "messages", " must be a list of at least one message");
  byte_buffer texts = {0};
  chat_message *messages = calloc(count, sizeof *messages);
  bool is_encoded = messages || fail_for_memory(why);
  for (size_t i = 0; is_encoded && i < count; i++) {
    is_encoded = read_message(json_array_get(self->input, i), i, &messages[i], &texts, why);
  }
  for (size_t i = 0, start = 0; is_encoded && i < count; start += messages[i++].text.size) {
    messages[i].text = text_slice(byte_buffer_view(&texts), start, start + messages[i].text.size);
  }
  is_encoded = is_encoded && tokenize(self, model, byte_buffer_view(&texts), messages, count, why);
  free(messages);
  free(texts.data);
  return is_encoded;
}

static bool encode_prompt(completion_request *self, const language *model, failure *why) {
  const json_t *first = json_array_get(self->input, 0);
  if (json_is_string(first) || json_is_array(first)) {
    if (json_array_size(self->input) > 1) {
      return refuse_parameter(why, "prompt", " has several prompts; send each in a request of its own");
    }
    self->input = first;
  }
  if (json_is_string(self->input)) return tokenize(self, model, view_of(self->input), NULL, 0, why);
  size_t count = json_array_size(self->input);
  if (!count) return refuse_parameter(why, "prompt", " must be text, or a list of tokens");
  for (size_t i = 0; i < count; i++) {
    const json_t *token = json_array_get(self->input, i);
    if (!json_is_integer(token) || !vocabulary_has(model->tables, json_integer_value(token))) {
      return refuse_parameter(why, "prompt", "[%zu] must be a token from 0 to %zu", i,
                              model->tables->count - 1);
    }
    if (!token_list_append(&self->prompt, (int32_t)json_integer_value(token))) return fail_for_memory(why);
  }
  return true;
}

bool completion_request_encode(completion_request *self, const language *text, failure *why) {
  if (!(self->is_chat ? encode_messages : encode_prompt)(self, text, why)) return false;
  self->settings.prompt = self->prompt.data;
  self->settings.prompt_count = self->prompt.count;
  return true;
}
