#include "settings.h"

#include <argp.h>
#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

/* A number's key is the place of its field, so that one case parses them all. */
enum { HOST = 256, DEVICE, MODE, FFI, ALLOW_CONTROL, KEEP_APART, VERSION, FIRST_NUMBER };
#define NUMBER(field) ((int)(FIRST_NUMBER + offsetof(settings, field)))

static const struct argp_option option_table[] = {
    {.doc = "Network:"},
    {"host", HOST, "ADDRESS", 0, "Listen here (127.0.0.1). There is no TLS and no authentication."},
    {"port", NUMBER(port), "N", 0, "Listen on this port (8000). 0 takes a free one."},
    {"allow-control", ALLOW_CONTROL, NULL, 0, "Let clients unload and reload the models."},
    {.doc = "Running:"},
    {"device", DEVICE, "auto|gpu|emulator", 0, "auto, the default, is the emulator if there is no GPU."},
    {"gpu", NUMBER(gpu), "N", 0, "Which device (0)."},
    {"mode", MODE, "auto|graph|stream", 0, "How to launch the work (auto)."},
    {"ffi", FFI, "LIBRARY:TARGET=SYMBOL", 0, "A handler for a custom call. May be repeated."},
    {"contexts", NUMBER(contexts), "N", 0, "Batches that a function runs at once (2)."},
    {"max-delay-us", NUMBER(max_delay_us), "N", 0, "How long a request waits for a fuller batch (0)."},
    {"keep-apart", KEEP_APART, NULL, 0, "Never put two requests into one batch."},
    {.doc = "Limits:"},
    {"max-queue", NUMBER(max_queue), "N", 0, "Requests that may wait for each function (256)."},
    {"max-request-bytes", NUMBER(max_request_bytes), "N", 0, "Size of one body (64 MiB)."},
    {"max-buffered-bytes", NUMBER(max_buffered_bytes), "N", 0, "Size of all bodies in memory (1 GiB)."},
    {"max-connections", NUMBER(max_connections), "N", 0, "Open connections (1024)."},
    {"client-timeout-ms", NUMBER(client_timeout_ms), "N", 0,
     "Time for a client to send its headers, then its body, then to read the answer (60000)."},
    {"max-loop-iterations", NUMBER(max_loop_iterations), "N", 0,
     "Fail a request whose data-dependent loop goes on for longer (0: no limit)."},
    {"version", VERSION, NULL, 0, "Print the version.", -1},
    {0},
};

static const struct range {
  int key;
  size_t least, most;
} ranges[] = {
    {NUMBER(port), 0, 65535},
    {NUMBER(gpu), 0, INT_MAX},
    {NUMBER(contexts), 1, 256},
    {NUMBER(max_delay_us), 0, INT_MAX},
    {NUMBER(max_queue), 1, INT_MAX},
    {NUMBER(max_request_bytes), 1, INT_MAX},
    {NUMBER(max_buffered_bytes), 1, LONG_MAX},
    {NUMBER(max_connections), 1, 65536},
    {NUMBER(client_timeout_ms), 1, INT_MAX},
    {NUMBER(max_loop_iterations), 0, LONG_MAX},
};

static const struct argp_option *option_of(int key) {
  const struct argp_option *option = option_table;
  while (option->key != key) option++;
  return option;
}

static error_t parse_number(struct argp_state *state, int key, const char *text) {
  for (const struct range *range = ranges; range < ranges + sizeof ranges / sizeof *ranges; range++) {
    if (range->key != key) continue;
    char *end;
    size_t value = strtoull(text, &end, 10);
    if (!isdigit((unsigned char)*text) || *end || value < range->least || value > range->most) {
      argp_error(state, "--%s takes a whole number from %zu to %zu", option_of(key)->name, range->least,
                 range->most);
    }
    memcpy((char *)state->input + (key - FIRST_NUMBER), &value, sizeof value);
    return 0;
  }
  return ARGP_ERR_UNKNOWN;
}

static int parse_choice(struct argp_state *state, int key, const char *text, const char *const *choices) {
  for (int i = 0; choices[i]; i++) {
    if (strcmp(text, choices[i]) == 0) return i;
  }
  argp_error(state, "--%s takes one of %s", option_of(key)->name, option_of(key)->arg);
  return 0;
}

static error_t append(word_list *list, char *word, const struct argp_state *state) {
  if (!list->words) list->words = calloc(state->argc, sizeof *list->words);
  if (!list->words) argp_failure(state, EXIT_FAILURE, ENOMEM, "reading the options");
  list->words[list->count++] = word;
  return 0;
}

static error_t parse_option(int key, char *text, struct argp_state *state) {
  static const char *const backends[] = {
      [XRT_BACKEND_GPU] = "gpu", [XRT_BACKEND_EMULATOR] = "emulator", [XRT_BACKEND_AUTO] = "auto", NULL};
  static const char *const modes[] = {
      [XRT_MODE_AUTO] = "auto", [XRT_MODE_GRAPH] = "graph", [XRT_MODE_STREAM] = "stream", NULL};
  settings *options = state->input;
  switch (key) {
    case HOST:
      options->host = text;
      return 0;
    case DEVICE:
      options->backend = parse_choice(state, key, text, backends);
      return 0;
    case MODE:
      options->mode = parse_choice(state, key, text, modes);
      return 0;
    case ALLOW_CONTROL:
      options->allows_control = true;
      return 0;
    case KEEP_APART:
      options->keeps_apart = true;
      return 0;
    case VERSION:
      (void)printf("xrt-serve %s\n", xrt_version());
      exit(EXIT_SUCCESS);
    case FFI:
      return append(&options->handlers, text, state);
    case ARGP_KEY_ARG:
      return append(&options->models, text, state);
    case ARGP_KEY_END:
      if (!options->models.count) argp_error(state, "name a model folder or an executable");
      if (options->max_buffered_bytes < options->max_request_bytes) {
        argp_error(state, "--max-buffered-bytes must be at least --max-request-bytes");
      }
      return 0;
    default:
      return parse_number(state, key, text);
  }
}

void settings_parse(int count, char **words, settings *out_settings) {
  static const struct argp parser = {
      option_table, parse_option, "[NAME=]MODEL...",
      "Serves models over HTTP with the Open Inference Protocol (KServe v2).\v"
      "SIGHUP reloads the models. SIGTERM finishes the accepted requests and stops."};
  *out_settings = (settings){.host = "127.0.0.1",
                             .port = 8000,
                             .backend = XRT_BACKEND_AUTO,
                             .contexts = 2,
                             .max_queue = 256,
                             .max_request_bytes = 64 << 20,
                             .max_buffered_bytes = 1 << 30,
                             .max_connections = 1024,
                             .client_timeout_ms = 60000};
  argp_err_exit_status = 2;
  (void)argp_parse(&parser, count, words, 0, NULL, out_settings);
}

void settings_release(settings *options) {
  free(options->models.words);
  free(options->handlers.words);
}
