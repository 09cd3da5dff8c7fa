/* xrt chat: a language model in a terminal. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "frontends/cli/base/arguments.h"
#include "frontends/cli/base/pool.h"
#include "frontends/cli/base/process.h"
#include "frontends/cli/commands/command.h"
#include "frontends/cli/execution/settings.h"
#include "serving/language/generator.h"

enum { SYSTEM = FIRST_LONG_OPTION, TOKENS, TEMPERATURE, TOP_K, TOP_P, RAW, IDS, STATISTICS };

typedef struct {
  settings common;
  const char *prompt, *system;
  size_t max_tokens;
  sampling sampling;
  bool is_raw, prints_ids, prints_statistics;
} chat_options;

static const struct argp_option option_table[] = {
    {"system", SYSTEM, "TEXT", 0, "The system message."},
    {"tokens", TOKENS, "N", 0, "End each answer after N tokens. By default it may fill the context."},
    {"temperature", TEMPERATURE, "T", 0, "From 0 to 2. The default, 0, takes the likeliest token."},
    {"top-k", TOP_K, "N", 0, "Sample among the N likeliest tokens."},
    {"top-p", TOP_P, "P", 0, "Sample among the likeliest tokens that together have the probability P."},
    {"raw", RAW, NULL, 0, "Continue each text, as a model with no chat template does."},
    {"ids", IDS, NULL, 0, "Print the numbers of the tokens instead of text."},
    {"statistics", STATISTICS, NULL, 0, "After each answer, report its tokens and times."},
    {0},
};

static float parse_fraction(struct argp_state *state, const char *option, const char *text, int most) {
  char *end;
  double value = strtod(text, &end);
  if (end == text || *end || !(value >= 0 && value <= most)) {
    argp_error(state, "%s takes a number from 0 to %d, not \"%s\"", option, most, printable(text));
  }
  return (float)value;
}

static error_t parse_option(int key, char *text, struct argp_state *state) {
  chat_options *options = state->input;
  switch (key) {
    case ARGP_KEY_INIT:
      state->child_inputs[0] = &options->common;
      options->max_tokens = SIZE_MAX;
      options->sampling.top_p = 1;
      return 0;
    case SYSTEM:
      options->system = text;
      return 0;
    case TOKENS:
      options->max_tokens = parse_number(state, "--tokens", text, 1, INT32_MAX);
      return 0;
    case TEMPERATURE:
      options->sampling.temperature = parse_fraction(state, "--temperature", text, 2);
      return 0;
    case TOP_K:
      options->sampling.top_k = (int32_t)parse_number(state, "--top-k", text, 1, INT32_MAX);
      return 0;
    case TOP_P:
      options->sampling.top_p = parse_fraction(state, "--top-p", text, 1);
      return 0;
    case RAW:
      options->is_raw = true;
      return 0;
    case IDS:
      options->prints_ids = true;
      return 0;
    case STATISTICS:
      options->prints_statistics = true;
      return 0;
    case ARGP_KEY_ARG:
      if (!options->common.model.path) return ARGP_ERR_UNKNOWN;
      if (options->prompt) argp_error(state, "give one prompt, in quotes");
      options->prompt = text;
      return 0;
    default:
      return ARGP_ERR_UNKNOWN;
  }
}

typedef struct {
  const chat_options *options;
  language *text;
  xrt_runner *runner;
  generator *scheduler;
  bool is_raw;
  chat_message *messages;
  size_t message_count;
  token_list prompt;
  byte_buffer answer;
} conversation;

static atomic_bool is_interrupted;

static void interrupt(int number) {
  is_interrupted = true;
}

/* ---- One answer ---- */

/* A model's text must not send commands to the terminal. */
static void print_text(text_view text) {
  static int is_terminal = -1;
  if (is_terminal < 0) is_terminal = isatty(STDOUT_FILENO);
  for (size_t i = 0; i < text.size; i++) {
    uint8_t byte = (uint8_t)text.data[i];
    bool is_c1_control = byte == 0xc2 && (uint8_t)text.data[i + 1] < 0xa0;
    bool is_masked =
        is_terminal && (is_c1_control || byte == 0x7f || (byte < ' ' && byte != '\n' && byte != '\t'));
    i += is_masked && is_c1_control;
    (void)putchar(is_masked ? '?' : byte);
  }
}

/* A continuation is printed after its prompt. */
static void print_prompt(const conversation *self, text_view line) {
  if (!self->options->prints_ids) {
    print_text(line);
    return;
  }
  for (size_t i = 0; i < self->prompt.count; i++) printf("%d ", self->prompt.data[i]);
}

static bool print_answer(conversation *self, generation *work, uint64_t start) {
  xrt_error error = {XRT_OK};
  generation_update update = {0};
  size_t count = 0;
  uint64_t first = start;
  double first_age_ms = 0;
  self->answer.size = 0;
  while (!update.finish && generation_read(work, READ_TOKEN, &update, &error)) {
    if (!count++) {
      first = read_clock_ns(CLOCK_MONOTONIC);
      first_age_ms = process_age_ms();
    }
    if (!byte_buffer_append(&self->answer, update.text)) return fail("out of memory");
    if (self->options->prints_ids) {
      printf(count > 1 ? " %d" : "%d", *update.tokens);
    } else {
      print_text(update.text);
    }
    if (fflush(stdout) != 0) return false;
  }
  printf("\n");
  if (fflush(stdout) != 0) return false;
  if (!update.finish) return error.status == XRT_CANCELLED || fail("%s", error.message);
  if (update.finish == FINISH_LENGTH && count < self->options->max_tokens) {
    report("the answer was cut off at the model's context of %zu tokens", self->text->context);
  }
  if (self->options->prints_statistics) {
    report(
        "prompt: %zu tokens, %zu of them cached, in %.1f ms; answer: %zu tokens in %.1f ms; "
        "first token %.1f ms after the process started",
        self->prompt.count, update.cached_count, (double)(first - start) / 1e6, count,
        (double)(read_clock_ns(CLOCK_MONOTONIC) - first) / 1e6, first_age_ms);
  }
  return true;
}

static void add_message(conversation *self, chat_role role, text_view text) {
  char *copy = pool_allocate(text.size + 1, 1);
  if (text.size) memcpy(copy, text.data, text.size);
  self->messages = allocated(reallocarray(self->messages, self->message_count + 1, sizeof *self->messages));
  self->messages[self->message_count++] = (chat_message){role, {copy, text.size}};
}

static generation *start_answer(conversation *self, text_view line, xrt_error *error) {
  const chat_options *options = self->options;
  self->prompt.count = 0;
  if (!(self->is_raw
            ? language_encode_text(self->text, line, &self->prompt, error)
            : language_encode_chat(self->text, self->messages, self->message_count, &self->prompt, error))) {
    return NULL;
  }
  generation_settings wanted = {.prompt = self->prompt.data,
                                .prompt_count = self->prompt.count,
                                .max_tokens = options->max_tokens,
                                .sampling = options->sampling,
                                .is_message = !self->is_raw,
                                .is_cancelled = &is_interrupted,
                                .arrival = (int64_t)read_clock_ns(CLOCK_MONOTONIC)};
  uint64_t seed = options->common.context.seed;
  wanted.sampling.seed = seed ? seed : read_clock_ns(CLOCK_REALTIME);
  return generator_start(self->scheduler, &wanted, error);
}

/* A line that fails leaves the conversation as it was. */
static bool answer(conversation *self, text_view line) {
  size_t earlier_count = self->message_count;
  if (!self->is_raw) add_message(self, ROLE_USER, line);
  xrt_error error;
  uint64_t start = read_clock_ns(CLOCK_MONOTONIC);
  generation *work = start_answer(self, line, &error);
  if (work && self->is_raw) print_prompt(self, line);
  bool is_answered = work ? print_answer(self, work, start) : fail("%s", error.message);
  generator_release(self->scheduler, work);
  if (is_answered && !self->is_raw) add_message(self, ROLE_ASSISTANT, byte_buffer_view(&self->answer));
  if (!is_answered) self->message_count = earlier_count;
  return is_answered;
}

/* ---- The conversation ---- */

/* At a terminal, Ctrl-C ends an answer, and a second one or one at the prompt ends the command. */
static void answer_interruptibly(conversation *self, text_view line) {
  is_interrupted = false;
  (void)sigaction(SIGINT, &(struct sigaction){.sa_handler = interrupt, .sa_flags = SA_RESETHAND | SA_RESTART},
                  NULL);
  (void)answer(self, line);
  (void)signal(SIGINT, SIG_DFL);
}

static bool converse(conversation *self) {
  bool is_terminal = isatty(STDIN_FILENO), goes_on = true;
  if (is_terminal) report("Ctrl-C ends an answer, /new starts again, and Ctrl-D quits");
  size_t first_count = self->message_count, capacity = 0;
  char *buffer = NULL;
  while (goes_on) {
    if (is_terminal) (void)fputs("> ", stderr);
    ssize_t size = getline(&buffer, &capacity, stdin);
    if (size < 0) break;
    while (size && (buffer[size - 1] == '\n' || buffer[size - 1] == '\r')) buffer[--size] = 0;
    text_view line = text_without_byte_order_mark((text_view){buffer, (size_t)size});
    if (!line.size) continue;
    if (!is_terminal) {
      goes_on = answer(self, line);
    } else if (strcmp(line.data, "/new") == 0) {
      self->message_count = first_count;
    } else {
      answer_interruptibly(self, line);
    }
  }
  if (is_terminal) (void)fputs("\n", stderr);
  free(buffer);
  return goes_on;
}

static bool load(conversation *self) {
  const chat_options *options = self->options;
  const char *path = options->common.model.path;
  xrt_model *model;
  TRY(settings_open_model(&options->common, &model));
  if (!language_is_in(model))
    return fail("%s is not a language model; xrt.language.export writes those", path);
  xrt_error error;
  self->text = language_open(path, xrt_model_get_info(model)->manifest, &error);
  if (!self->text) return fail("%s", error.message);
  self->is_raw = options->is_raw || !self->text->chat;
  if (self->is_raw && options->system) return fail("--system needs a chat template, and no --raw");

  placed_runner *placed;
  TRY(settings_place(&options->common, xrt_model_get_function(model, 0)->variants[0]->program, &placed));
  if (placed->options.broadcast_id) return fail("a language model runs in one process, and not under mpirun");
  placed->options.instance_count = 2;
  TRY_XRT(xrt_runner_create, model, &placed->options, &self->runner);
  self->scheduler = generator_create(self->runner, self->text,
                                     &(generator_options){.timeout_ms = placed->timeout_ms}, &error);
  return self->scheduler || fail("%s", error.message);
}

static bool chat(const void *parsed) {
  const chat_options *options = parsed;
  conversation self = {.options = options};
  if (options->system) add_message(&self, ROLE_SYSTEM, (text_view){options->system, strlen(options->system)});
  bool is_done =
      load(&self) && (options->prompt ? answer(&self, (text_view){options->prompt, strlen(options->prompt)})
                                      : converse(&self));
  generator_destroy(self.scheduler);
  xrt_runner_destroy(self.runner);
  language_destroy(self.text);
  free(self.messages);
  free(self.prompt.data);
  free(self.answer.data);
  return is_done;
}

static const struct argp_child children[] = {{&settings_argp}, {0}};
static const struct argp parser = {
    option_table, parse_option, "FOLDER [PROMPT]",
    "Answers the prompt with a language model, or else each line of the standard "
    "input, as turns of one conversation. --seed also fixes what is sampled.",
    children};

const command chat_command = {"chat", "Talk to a language model", &parser, sizeof(chat_options), chat};
