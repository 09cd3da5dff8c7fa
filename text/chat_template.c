/* "joints" has an entry such as "user assistant" for each pair of roles that may follow one another, with
 * "start" and "end" for the two ends. Its "parts" are texts, control tokens and {"date": FORMAT}, and its
 * other keys say how the message after it is trimmed. "reserved" lists the texts that the template, or the
 * model, would take for more than text. "omitted_tokens" counts those at the end of a prompt that the next
 * turn's prompt lacks. */
#include "text/chat_template.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "text/unicode.h"

static const char *const role_names[ROLE_COUNT] = {"system", "user", "assistant"};

bool chat_role_parse(const char *name, chat_role *out_role) {
  if (strcmp(name, "developer") == 0) name = role_names[ROLE_SYSTEM];
  for (*out_role = 0; *out_role < ROLE_COUNT; ++*out_role) {
    if (strcmp(name, role_names[*out_role]) == 0) return true;
  }
  return false;
}

static text_view view_of(const json_t *string) {
  return (text_view){json_string_value(string), json_string_length(string)};
}

static bool is_part(const json_t *part, const vocabulary *tables) {
  return json_is_string(part) || json_is_string(json_object_get(part, "date")) ||
         (json_is_integer(part) && vocabulary_has(tables, json_integer_value(part)));
}

bool chat_template_check(const json_t *chat, const vocabulary *tables, xrt_error *error) {
  json_t *joints = json_object_get(chat, "joints"), *reserved = json_object_get(chat, "reserved"), *joint;
  bool is_sound = json_is_object(joints) && json_is_array(reserved) &&
                  json_integer_value(json_object_get(chat, "omitted_tokens")) >= 0;
  for (size_t i = 0; i < json_array_size(reserved); i++) {
    is_sound &= json_string_length(json_array_get(reserved, i)) > 0;
  }
  const char *roles;
  json_object_foreach(joints, roles, joint) {
    const json_t *parts = json_object_get(joint, "parts");
    is_sound &= json_is_array(parts);
    for (size_t i = 0; i < json_array_size(parts); i++) is_sound &= is_part(json_array_get(parts, i), tables);
  }
  return is_sound || language_fail(error, XRT_MALFORMED, "the chat template is damaged");
}

chat_omissions chat_template_omissions(const json_t *chat) {
  const json_t *joint = json_object_get(json_object_get(chat, "joints"), "user assistant");
  return (chat_omissions){(size_t)json_integer_value(json_object_get(chat, "omitted_tokens")),
                          view_of(json_object_get(joint, "keeps_after"))};
}

typedef struct prompt_writer {
  const tokenizer *words;
  byte_buffer text; /* Since the last control token. It is tokenized as one, as the reference would. */
  int32_t last_control;
  token_list *out;
  xrt_error *error;
} prompt_writer;

static bool write_text(prompt_writer *self, text_view text) {
  return byte_buffer_append(&self->text, text) || language_fail_for_memory(self->error);
}

/* NO_TOKEN ends the prompt. */
static bool write_control(prompt_writer *self, int32_t token) {
  const uint8_t *flags = tokenizer_vocabulary(self->words)->flags;
  bool is_first = self->last_control == NO_TOKEN;
  unsigned strip = (!is_first && (flags[self->last_control] & TOKEN_STRIPS_AFTER) ? STRIP_START : 0) |
                   (token != NO_TOKEN && (flags[token] & TOKEN_STRIPS_BEFORE) ? STRIP_END : 0);
  text_view text = unicode_strip(byte_buffer_view(&self->text), strip);
  if (!tokenizer_encode(self->words, text, is_first, self->out, self->error)) return false;
  self->text.size = 0;
  self->last_control = token;
  return token == NO_TOKEN || token_list_append(self->out, token) || language_fail_for_memory(self->error);
}

static bool write_date(prompt_writer *self, const char *format) {
  char date[128];
  time_t now = time(NULL);
  struct tm today;
  text_view text = {date, localtime_r(&now, &today) ? strftime(date, sizeof date, format, &today) : 0};
  return unicode_check(text, self->error) && write_text(self, text);
}

static bool write_joint(prompt_writer *self, const json_t *joint) {
  const json_t *parts = json_object_get(joint, "parts");
  for (size_t i = 0; i < json_array_size(parts); i++) {
    const json_t *part = json_array_get(parts, i);
    bool is_written = json_is_string(part) ? write_text(self, view_of(part))
                      : json_is_integer(part)
                          ? write_control(self, (int32_t)json_integer_value(part))
                          : write_date(self, json_string_value(json_object_get(part, "date")));
    if (!is_written) return false;
  }
  return true;
}

/* The joint before message `index`, or with `count` the one after the last. */
static const json_t *find_joint(const json_t *chat, const chat_message *messages, size_t count, size_t index,
                                xrt_error *error) {
  const char *before = index ? role_names[messages[index - 1].role] : "start";
  const char *after = index < count ? role_names[messages[index].role] : "end";
  char key[32];
  (void)snprintf(key, sizeof key, "%s %s", before, after);
  const json_t *joint = json_object_get(json_object_get(chat, "joints"), key);
  if (joint) return joint;
  if (index > 0 && index < count) {
    language_fail(error, XRT_INVALID_ARGUMENT,
                  "messages[%zu]: this model's chat template does not let the role %s follow the role %s",
                  index, after, before);
  } else {
    language_fail(error, XRT_INVALID_ARGUMENT,
                  "this model's chat template does not let a conversation %s with the role %s",
                  index ? "end" : "start", index ? before : after);
  }
  return NULL;
}

static bool has_flag(const json_t *joint, const char *name) {
  return json_is_true(json_object_get(joint, name));
}

/* Templates drop an earlier answer's reasoning. */
static text_view kept_part(const json_t *joint, text_view text) {
  text_view marker = view_of(json_object_get(joint, "keeps_after"));
  size_t start = 0;
  for (const char *found; marker.size && start < text.size &&
                          (found = memmem(text.data + start, text.size - start, marker.data, marker.size));) {
    start = (size_t)(found - text.data) + marker.size;
  }
  bool drops_new_lines = start && has_flag(joint, "drops_new_lines");
  while (drops_new_lines && start < text.size && text.data[start] == '\n') start++;
  return text_slice(text, start, text.size);
}

static bool refuse_markers(const json_t *reserved, text_view text, size_t index, xrt_error *error) {
  for (size_t i = 0; text.size && i < json_array_size(reserved); i++) {
    text_view marker = view_of(json_array_get(reserved, i));
    if (!memmem(text.data, text.size, marker.data, marker.size)) continue;
    return language_fail(error, XRT_INVALID_ARGUMENT,
                         "messages[%zu] contains \"%s\", which is part of this model's chat format", index,
                         marker.data);
  }
  return true;
}

/* Other characters can give a marker's very tokens: SentencePiece takes U+2581 for a space, and NFKC takes a
 * full-width bracket for a plain one. So the text is also searched as its tokens spell it. */
static bool check_markers(prompt_writer *self, const json_t *reserved, text_view text, size_t index) {
  if (!json_array_size(reserved)) return true;
  const string_table *texts = &tokenizer_vocabulary(self->words)->texts;
  token_list tokens = {0};
  byte_buffer spelled = {0};
  bool is_clean = refuse_markers(reserved, text, index, self->error) &&
                  tokenizer_encode(self->words, text, false, &tokens, self->error);
  for (size_t i = 0; is_clean && i < tokens.count; i++) {
    is_clean = byte_buffer_append(&spelled, string_table_get(texts, tokens.data[i])) ||
               language_fail_for_memory(self->error);
  }
  is_clean = is_clean && refuse_markers(reserved, byte_buffer_view(&spelled), index, self->error);
  free(tokens.data);
  free(spelled.data);
  return is_clean;
}

static bool write_message(prompt_writer *self, const json_t *chat, const json_t *joint, text_view text,
                          size_t index) {
  if (!unicode_check(text, self->error)) return false;
  if (has_flag(joint, "needs_text") && !unicode_strip(text, STRIP_START | STRIP_SEPARATORS).size) {
    return language_fail(self->error, XRT_INVALID_ARGUMENT, "messages[%zu] has no text", index);
  }
  if (!check_markers(self, json_object_get(chat, "reserved"), text, index)) return false;
  unsigned strip = STRIP_SEPARATORS | (has_flag(joint, "strips_start") ? STRIP_START : 0) |
                   (has_flag(joint, "strips_end") ? STRIP_END : 0);
  return write_text(self, unicode_strip(kept_part(joint, text), strip));
}

bool chat_template_encode(const json_t *chat, const tokenizer *words, const chat_message *messages,
                          size_t count, token_list *out, xrt_error *error) {
  if (!count) return language_fail(error, XRT_INVALID_ARGUMENT, "there are no messages");
  prompt_writer writer = {.words = words, .last_control = NO_TOKEN, .out = out, .error = error};
  bool is_written = true;
  for (size_t i = 0; is_written && i <= count; i++) {
    const json_t *joint = find_joint(chat, messages, count, i, error);
    is_written = joint && write_joint(&writer, joint) &&
                 (i < count ? write_message(&writer, chat, joint, messages[i].text, i)
                            : write_control(&writer, NO_TOKEN));
  }
  free(writer.text.data);
  return is_written;
}
