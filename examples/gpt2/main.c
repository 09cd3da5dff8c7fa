/* xrt-gpt2: continues a prompt with GPT-2. generator.c is the part to read for how it uses libxrt. */
#include <argp.h>
#include <err.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "generator.h"
#include "tokenizer.h"

typedef struct settings {
  const char *folder, *prompt;
  size_t count;
  xrt_backend backend;
  bool prints_ids;
} settings;

static const struct argp_option options[] = {
    {"tokens", 'n', "N", 0, "Add at most N tokens (default: 20). With 0, only the tokenizer runs", 0},
    {"ids", 'i', NULL, 0, "Print the numbers of the tokens instead of text", 0},
    {"device", 'd', "KIND", 0, "gpu, emulator, or auto: the emulator if there is no GPU (default)", 0},
    {0}};

static size_t parse_count(const char *text, const struct argp_state *state) {
  char *end;
  long count = strtol(text, &end, 10);
  if (end == text || *end || count < 0) argp_error(state, "--tokens takes a count, not '%s'", text);
  return (size_t)count;
}

static xrt_backend parse_backend(const char *text, const struct argp_state *state) {
  if (strcmp(text, "gpu") == 0) return XRT_BACKEND_GPU;
  if (strcmp(text, "emulator") == 0) return XRT_BACKEND_EMULATOR;
  if (strcmp(text, "auto") != 0) argp_error(state, "--device is gpu, emulator or auto, not '%s'", text);
  return XRT_BACKEND_AUTO;
}

static error_t parse_option(int key, char *text, struct argp_state *state) {
  settings *chosen = state->input;
  switch (key) {
    case 'n':
      chosen->count = parse_count(text, state);
      return 0;
    case 'i':
      chosen->prints_ids = true;
      return 0;
    case 'd':
      chosen->backend = parse_backend(text, state);
      return 0;
    case ARGP_KEY_ARG:
      *(state->arg_num == 0 ? &chosen->folder : &chosen->prompt) = text;
      return 0;
    case ARGP_KEY_END:
      if (state->arg_num != 2) argp_error(state, "give a model folder and one prompt, in quotes");
      return 0;
    default:
      return ARGP_ERR_UNKNOWN;
  }
}

static double seconds(void) {
  struct timespec now;
  (void)clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static bool print(const settings *chosen, const tokenizer *words, const int32_t *tokens, size_t count) {
  for (size_t i = 0; i < count; i++) {
    if (chosen->prints_ids) {
      (void)printf(i == 0 ? "%d" : " %d", tokens[i]);
    } else if (tokens[i] != tokenizer_end_of_text(words) && !tokenizer_print(words, tokens[i], stdout)) {
      return false;
    }
  }
  bool is_written = puts("") != EOF && fflush(stdout) != EOF;
  if (!is_written) warn("cannot write the text");
  return is_written;
}

static bool continue_prompt(const settings *chosen, const tokenizer *words, generator *model,
                            const int32_t *prompt, size_t prompt_count) {
  size_t capacity = generator_capacity(model);
  if (prompt_count >= capacity) {
    warnx("the prompt has %zu tokens, and the model holds %zu with those it adds", prompt_count, capacity);
    return false;
  }
  const xrt_device_info *device = generator_device(model);
  warnx("running on %s",
        device->backend == XRT_BACKEND_GPU ? device->name : "the emulator (CUDA on the CPU)");

  double start = seconds();
  if (!generator_prefill(model, prompt, prompt_count)) return false;
  double prefilled = seconds();
  size_t limit = chosen->count < capacity - prompt_count ? prompt_count + chosen->count : capacity, count;
  const int32_t *text = generator_generate(model, limit, &count);
  double finished = seconds();
  if (!text || !print(chosen, words, text, count)) return false;

  const xrt_context_statistics *loop = generator_statistics(model);
  warnx("read %zu tokens in %.3f s, and added %zu in %.3f s (graph launches: %" PRIu64
        ", host waits: %" PRIu64 ")",
        prompt_count, prefilled - start, count - prompt_count, finished - prefilled, loop->graph_launches,
        loop->host_waits);
  return true;
}

static bool run(const settings *chosen, const tokenizer *words, int32_t *prompt) {
  size_t count;
  if (!tokenizer_encode(words, chosen->prompt, prompt, &count)) return false;
  if (chosen->count == 0) return print(chosen, words, prompt, count);
  /* In training, each document followed the end of another. */
  if (count == 0) prompt[count++] = tokenizer_end_of_text(words);
  generator *model = generator_open(chosen->folder, chosen->backend);
  bool is_done = model && continue_prompt(chosen, words, model, prompt, count);
  generator_destroy(model);
  return is_done;
}

int main(int count, char **arguments) {
  settings chosen = {.count = 20, .backend = XRT_BACKEND_AUTO};
  const struct argp parser = {.options = options,
                              .parser = parse_option,
                              .args_doc = "FOLDER PROMPT",
                              .doc = "Continues a prompt with GPT-2, from a folder that export.py wrote."};
  if (argp_parse(&parser, count, arguments, 0, NULL, &chosen) != 0) return EXIT_FAILURE;

  char path[PATH_MAX];
  if (snprintf(path, sizeof path, "%s/tokenizer.json", chosen.folder) >= (int)sizeof path) {
    errx(EXIT_FAILURE, "the folder's name is too long");
  }
  int32_t *prompt = calloc(strlen(chosen.prompt) + 1, sizeof *prompt);
  if (!prompt) errx(EXIT_FAILURE, "out of memory");
  tokenizer *words = tokenizer_load(path);
  bool is_done = words && run(&chosen, words, prompt);
  tokenizer_destroy(words);
  free(prompt);
  return is_done ? EXIT_SUCCESS : EXIT_FAILURE;
}
