/* xrt tokenize: the tokens that a language model is given for a prompt. */
#include <stdlib.h>
#include <string.h>

#include "frontends/cli/base/arguments.h"
#include "frontends/cli/base/report.h"
#include "frontends/cli/commands/command.h"
#include "text/language.h"

enum { JSON = FIRST_LONG_OPTION };

typedef struct {
  const char *folder, *text;
  bool is_json;
} tokenize_options;

static const struct argp_option option_table[] = {
    {"json", JSON, NULL, 0,
     "Read lines of JSON, each a string or a list of messages with a role and content. For each, print a "
     "list "
     "of tokens, or an object with an error."},
    {0},
};

static error_t parse_option(int key, char *text, struct argp_state *state) {
  tokenize_options *options = state->input;
  switch (key) {
    case JSON:
      options->is_json = true;
      return 0;
    case ARGP_KEY_ARG:
      *(state->arg_num == 0 ? &options->folder : &options->text) = text;
      return 0;
    case ARGP_KEY_END:
      if (state->arg_num != (options->is_json ? 1 : 2)) {
        argp_error(state, "give a model folder, and either --json or one text in quotes");
      }
      return 0;
    default:
      return ARGP_ERR_UNKNOWN;
  }
}

static void print_tokens(const token_list *tokens, const char *separator) {
  for (size_t i = 0; i < tokens->count; i++) printf("%s%d", i ? separator : "", tokens->data[i]);
}

static bool read_message(json_t *entry, chat_message *out, xrt_error *error) {
  const char *role;
  return (json_unpack(entry, "{ss ss% !}", "role", &role, "content", &out->text.data, &out->text.size) == 0 &&
          chat_role_parse(role, &out->role)) ||
         language_fail(error, XRT_INVALID_ARGUMENT,
                       "a message has a content, and the role system, user or assistant");
}

static bool encode_json(const language *model, const json_t *prompt, token_list *out, xrt_error *error) {
  if (json_is_string(prompt)) {
    return language_encode_text(model, (text_view){json_string_value(prompt), json_string_length(prompt)},
                                out, error);
  }
  size_t count = json_array_size(prompt);
  if (!count)
    return language_fail(error, XRT_INVALID_ARGUMENT, "the line is no JSON string or list of messages");
  chat_message *messages = calloc(count, sizeof *messages);
  bool is_encoded = messages || language_fail_for_memory(error);
  for (size_t i = 0; is_encoded && i < count; i++) {
    is_encoded = read_message(json_array_get(prompt, i), &messages[i], error);
  }
  is_encoded = is_encoded && language_encode_chat(model, messages, count, out, error);
  free(messages);
  return is_encoded;
}

static void answer_lines(const language *model, token_list *tokens) {
  char *line = NULL;
  size_t capacity = 0;
  for (ssize_t size; (size = getline(&line, &capacity, stdin)) >= 0;) {
    json_t *prompt = json_loadb(line, (size_t)size, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
    xrt_error error;
    tokens->count = 0;
    if (encode_json(model, prompt, tokens, &error)) {
      printf("[");
      print_tokens(tokens, ", ");
      printf("]");
    } else {
      json_t *refusal = json_pack("{ss}", "error", error.message);
      if (json_dumpf(refusal, stdout, 0) != 0) printf("{\"error\": null}");
      json_decref(refusal);
    }
    printf("\n");
    (void)fflush(stdout);
    json_decref(prompt);
  }
  free(line);
}

static bool tokenize(const void *parsed) {
  const tokenize_options *options = parsed;
  xrt_error error;
  token_list tokens = {0};
  language *model = language_open(options->folder, NULL, &error);
  bool is_done = model != NULL;
  if (is_done && options->is_json) {
    answer_lines(model, &tokens);
  } else if (is_done) {
    is_done = language_encode_text(model, (text_view){options->text, strlen(options->text)}, &tokens, &error);
    if (is_done) {
      print_tokens(&tokens, " ");
      printf("\n");
    }
  }
  free(tokens.data);
  language_destroy(model);
  return is_done || fail("%s", error.message);
}

static const struct argp parser = {option_table, parse_option, "FOLDER TEXT\nFOLDER --json",
                                   "Prints the tokens that a language model is given for a prompt."};

const command tokenize_command = {"tokenize", "Print the tokens of a language model's prompt", &parser,
                                  sizeof(tokenize_options), tokenize};
