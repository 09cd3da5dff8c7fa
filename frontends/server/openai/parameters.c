#include "frontends/server/openai/parameters.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include "frontends/server/memory.h"

enum { DEFAULT_COMPLETION_TOKENS = 16, MAX_TEMPERATURE = 2 };

typedef struct parameter parameter;
typedef bool parameter_reader(completion_request *self, const parameter *known, json_t *value, failure *why);

typedef enum endpoints { BOTH, CHAT, TEXT } endpoints;

struct parameter {
  const char *name;
  parameter_reader *read; /* NULL if it cannot change the answer. */
  endpoints where;
  const char *neutral; /* For one that is not supported, a JSON list of the values that ask for nothing. */
};

bool is_unset(const json_t *value) {
  return !value || json_is_null(value) || (json_is_array(value) && !json_array_size(value)) ||
         (json_is_object(value) && !json_object_size(value));
}

bool refuse_parameter(failure *why, const char *name, const char *format, ...) {
  char problem[512];
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(problem, sizeof problem, format, arguments);
  va_end(arguments);
  fail(why, FAILURE_INVALID, "%s%s", name, problem);
  why->parameter = name;
  return false;
}

/* ---- Values ---- */

static bool read_flag(const parameter *known, const json_t *value, bool *out_flag, failure *why) {
  *out_flag = json_is_true(value);
  return json_is_boolean(value) || refuse_parameter(why, known->name, " must be true or false");
}

static bool read_fraction(const parameter *known, const json_t *value, int most, float *out_number,
                          failure *why) {
  double number = json_number_value(value);
  if (!json_is_number(value) || number < 0 || number > most) {
    return refuse_parameter(why, known->name, " must be a number from 0 to %d", most);
  }
  *out_number = (float)number;
  return true;
}

/* A count past 32 bits is as good as no limit. */
static bool read_count(const parameter *known, const json_t *value, int least, int32_t *out_count,
                       failure *why) {
  double number = json_number_value(value);
  if (!json_is_number(value) || number < least || number != floor(number)) {
    return refuse_parameter(why, known->name, " must be a whole number of at least %d", least);
  }
  *out_count = (int32_t)fmin(number, INT32_MAX);
  return true;
}

static bool read_text(const parameter *known, const json_t *value, size_t most, text_view *out_text,
                      failure *why) {
  *out_text = (text_view){json_string_value(value), json_string_length(value)};
  return (out_text->data && out_text->size <= most) ||
         refuse_parameter(why, known->name, " takes text of at most %zu bytes", most);
}

/* ---- Parameters ---- */

static bool read_model(completion_request *self, const parameter *known, json_t *value, failure *why) {
  self->model = json_string_value(value);
  return (self->model && strlen(self->model) == json_string_length(value)) ||
         refuse_parameter(why, known->name, " must be a name");
}

static bool read_input(completion_request *self, const parameter *known, json_t *value, failure *why) {
  self->input = value;
  return true;
}

static bool read_max_tokens(completion_request *self, const parameter *known, json_t *value, failure *why) {
  int32_t count = 0;
  if (!read_count(known, value, 1, &count, why)) return false;
  size_t *limit = &self->settings.max_tokens;
  if (!*limit || (size_t)count < *limit) *limit = (size_t)count;
  return true;
}

static bool read_temperature(completion_request *self, const parameter *known, json_t *value, failure *why) {
  return read_fraction(known, value, MAX_TEMPERATURE, &self->settings.sampling.temperature, why);
}

static bool read_top_p(completion_request *self, const parameter *known, json_t *value, failure *why) {
  return read_fraction(known, value, 1, &self->settings.sampling.top_p, why);
}

/* Clients send 0 or -1 for no limit. */
static bool read_top_k(completion_request *self, const parameter *known, json_t *value, failure *why) {
  int32_t *top_k = &self->settings.sampling.top_k;
  if (!read_count(known, value, -1, top_k, why)) return false;
  if (*top_k < 0) *top_k = 0;
  return true;
}

static bool read_seed(completion_request *self, const parameter *known, json_t *value, failure *why) {
  self->settings.sampling.seed = (uint64_t)json_integer_value(value);
  return json_is_integer(value) || refuse_parameter(why, known->name, " must be an integer");
}

static bool read_stop(completion_request *self, const parameter *known, json_t *value, failure *why) {
  size_t count = json_is_array(value) ? json_array_size(value) : 1;
  if (count > MAX_STOP_COUNT)
    return refuse_parameter(why, known->name, " takes at most %d texts", MAX_STOP_COUNT);
  for (size_t i = 0; i < count; i++) {
    text_view *stop = &self->stops[self->settings.stop_count];
    if (!read_text(known, json_is_array(value) ? json_array_get(value, i) : value, MAX_STOP_SIZE, stop,
                   why)) {
      return false;
    }
    self->settings.stop_count += stop->size > 0;
  }
  return true;
}

static bool read_stream(completion_request *self, const parameter *known, json_t *value, failure *why) {
  return read_flag(known, value, &self->streams, why);
}

/* The other options only add fields to the chunks. */
static bool read_stream_options(completion_request *self, const parameter *known, json_t *value,
                                failure *why) {
  const json_t *wanted = json_object_get(value, "include_usage");
  self->reports_usage = json_is_true(wanted);
  return (json_is_object(value) && (is_unset(wanted) || json_is_boolean(wanted))) ||
         refuse_parameter(why, known->name, " must be such as {\"include_usage\": true}");
}

static bool read_echo(completion_request *self, const parameter *known, json_t *value, failure *why) {
  return read_flag(known, value, &self->echoes, why);
}

static bool read_ignore_eos(completion_request *self, const parameter *known, json_t *value, failure *why) {
  return read_flag(known, value, &self->settings.ignores_stop_tokens, why);
}

static bool read_cache_key(completion_request *self, const parameter *known, json_t *value, failure *why) {
  return read_text(known, value, MAX_CACHE_KEY_SIZE, &self->settings.cache_key, why);
}

static bool read_unsupported(completion_request *self, const parameter *known, json_t *value, failure *why) {
  json_t *neutral = json_loads(known->neutral ? known->neutral : "[]", 0, NULL);
  if (!neutral) return fail_for_memory(why);
  bool is_neutral = false;
  for (size_t i = 0; i < json_array_size(neutral); i++) {
    const json_t *each = json_array_get(neutral, i);
    is_neutral |= json_equal(each, value) || (json_is_number(each) && json_is_number(value) &&
                                              json_number_value(each) == json_number_value(value));
  }
  json_decref(neutral);
  if (is_neutral) return true;
  refuse_parameter(why, known->name, " is not supported; leave it out%s%s",
                   known->neutral ? ", or use one of " : "", known->neutral ? known->neutral : "");
  why->code = "unsupported_parameter";
  return false;
}

static const parameter parameters[] = {
    {"model", read_model},
    {"messages", read_input, CHAT},
    {"prompt", read_input, TEXT},
    {"max_tokens", read_max_tokens},
    {"max_completion_tokens", read_max_tokens},
    {"temperature", read_temperature},
    {"top_p", read_top_p},
    {"top_k", read_top_k},
    {"seed", read_seed},
    {"stop", read_stop},
    {"stream", read_stream},
    {"stream_options", read_stream_options},
    {"echo", read_echo, TEXT},
    {"ignore_eos", read_ignore_eos},
    {"prompt_cache_key", read_cache_key},

    {"user"},
    {"safety_identifier"},
    {"metadata"},
    {"store"},
    {"service_tier"},
    {"parallel_tool_calls"},
    {"prediction"},
    {"prompt_cache_options"},
    {"prompt_cache_retention"},

    {"n", read_unsupported, BOTH, "[1]"},
    {"best_of", read_unsupported, BOTH, "[1]"},
    {"frequency_penalty", read_unsupported, BOTH, "[0]"},
    {"presence_penalty", read_unsupported, BOTH, "[0]"},
    {"repetition_penalty", read_unsupported, BOTH, "[1]"},
    {"min_p", read_unsupported, BOTH, "[0]"},
    {"logit_bias", read_unsupported},
    {"logprobs", read_unsupported, BOTH, "[false]"},
    {"top_logprobs", read_unsupported, CHAT, "[0]"},
    {"suffix", read_unsupported, TEXT, "[\"\"]"},
    {"response_format", read_unsupported, BOTH, "[{\"type\": \"text\"}]"},
    {"tools", read_unsupported, CHAT},
    {"functions", read_unsupported, CHAT},
    {"tool_choice", read_unsupported, CHAT, "[\"none\", \"auto\"]"},
    {"function_call", read_unsupported, CHAT, "[\"none\", \"auto\"]"},
    {"modalities", read_unsupported, CHAT, "[[\"text\"]]"},
    {"reasoning_effort", read_unsupported, CHAT, "[\"none\"]"},
    {"verbosity", read_unsupported, CHAT, "[\"medium\"]"},
};

static bool read_parameter(completion_request *self, const char *name, json_t *value, failure *why) {
  if (json_is_null(value)) return true;
  for (const parameter *known = parameters; known < parameters + sizeof parameters / sizeof *parameters;
       known++) {
    if (strcmp(name, known->name) != 0 || known->where == (self->is_chat ? TEXT : CHAT)) continue;
    bool is_idle = !known->read || (known->read == read_unsupported && is_unset(value));
    return is_idle || known->read(self, known, value, why);
  }
  fail(why, FAILURE_INVALID, "%.100s is not a parameter that this path supports", name);
  why->code = "unknown_parameter";
  return false;
}

/* ---- The request ---- */

/* An upper bound on the values in a JSON text. */
static size_t count_values(text_view body) {
  size_t count = 1;
  bool is_in_string = false;
  for (size_t i = 0; i < body.size; i++) {
    char c = body.data[i];
    if (c == '"') is_in_string = !is_in_string;
    if (is_in_string) {
      i += c == '\\';
    } else {
      count += c == ',' || c == '[' || c == '{';
    }
  }
  return count;
}

static bool load_tree(completion_request *self, text_view body, failure *why) {
  enum { MAX_VALUES = 1 << 21, BYTES_PER_VALUE = 256, COPIES_OF_TEXT = 3 };
  size_t count = count_values(body), size = count * BYTES_PER_VALUE + body.size * COPIES_OF_TEXT;
  if (count > MAX_VALUES) return fail(why, FAILURE_TOO_LARGE, "the JSON has more than %d values", MAX_VALUES);
  if (!memory_reserve(size, why)) return false;
  self->reserved_bytes = size;
  json_error_t error;
  body = text_without_byte_order_mark(body);
  self->tree =
      json_loadb(body.size ? body.data : "", body.size, JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, &error);
  if (!self->tree) {
    return fail(why, FAILURE_INVALID, "the request is not JSON: %s, at byte %d", error.text, error.position);
  }
  return json_is_object(self->tree) || fail(why, FAILURE_INVALID, "the request must be a JSON object");
}

bool completion_request_parse(completion_request *self, bool is_chat, text_view body, failure *why) {
  *self = (completion_request){.is_chat = is_chat};
  generation_settings *settings = &self->settings;
  *settings = (generation_settings){.sampling = {.temperature = 1, .top_p = 1},
                                    .stops = self->stops,
                                    .is_message = is_chat,
                                    .cache_key = {""}};
  if (getentropy(&settings->sampling.seed, sizeof settings->sampling.seed) != 0) {
    return fail(why, FAILURE_INTERNAL, "the system gives no random seed");
  }
  if (!load_tree(self, body, why)) return false;
  const char *name;
  json_t *value;
  json_object_foreach(self->tree, name, value) {
    if (!read_parameter(self, name, value, why)) return false;
  }
  if (!settings->max_tokens) settings->max_tokens = is_chat ? SIZE_MAX : DEFAULT_COMPLETION_TOKENS;
  if (!self->model) return refuse_parameter(why, "model", " is required");
  return self->input || refuse_parameter(why, is_chat ? "messages" : "prompt", " is required");
}

void completion_request_release(completion_request *self) {
  json_decref(self->tree);
  free(self->prompt.data);
  memory_unreserve(self->reserved_bytes);
}
