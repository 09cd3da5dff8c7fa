#include "frontends/server/settings.h"

#include <argp.h>
#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

/* A number's key is the place of its field, so that one case parses them all. */
enum { HOST = 256, DEVICE, GPU, MODE, FFI, TUNING_CACHE, ALLOW_CONTROL, KEEP_APART, VERSION, FIRST_NUMBER };
#define NUMBER(field) ((int)(FIRST_NUMBER + offsetof(settings, field)))

static const struct argp_option option_table[] = {
    {.doc = "Network:"},
    {"host", HOST, "ADDRESS", 0, "Listen here (127.0.0.1). There is no TLS and no authentication."},
    {"port", NUMBER(port), "N", 0, "Listen on this port (8000). 0 takes a free one."},
    {"allow-control", ALLOW_CONTROL, NULL, 0, "Let clients unload and reload the models."},
    {.doc = "Running:"},
    {"device", DEVICE, "auto|gpu|emulator", 0, "auto, the default, is the emulator if there is no GPU."},
    {"gpu", GPU, "N[,N...]", 0, "The GPUs (0). Each model has as many replicas as they hold."},
    {"mode", MODE, "auto|graph|stream", 0, "How to launch the work (auto)."},
    {"ffi", FFI, "LIBRARY:TARGET=SYMBOL", 0, "A handler for a custom call. May be repeated."},
    {"tuning-cache", TUNING_CACHE, "FILE", 0,
     "Time cuBLASLt's and cuDNN's candidates and keep the winners in FILE."},
    {"contexts", NUMBER(serving.instance_count), "N", 0,
     "Batches that each replica of a model runs at once (2)."},
    {"max-delay-us", NUMBER(serving.max_delay_us), "N", 0,
     "How long a request waits for a fuller batch (0)."},
    {"keep-apart", KEEP_APART, NULL, 0, "Never put two requests into one batch."},
    {.doc = "Limits:"},
    {"max-queue", NUMBER(serving.max_queue), "N", 0, "Requests that may wait for each function (256)."},
    {"max-request-bytes", NUMBER(max_request_bytes), "N", 0, "Size of one body (64 MiB)."},
    {"max-buffered-bytes", NUMBER(max_buffered_bytes), "N", 0,
     "Memory for all requests and answers (1 GiB)."},
    {"max-connections", NUMBER(max_connections), "N", 0, "Open connections (1024)."},
    {"client-timeout-ms", NUMBER(client_timeout_ms), "N", 0,
     "Time for a client to send its headers, then its body, then to read the answer (60000)."},
    {"request-timeout-ms", NUMBER(serving.request_timeout_ms), "N", 0,
     "Time for a request to wait and run (60000)."},
    {"stop-timeout-ms", NUMBER(stop_timeout_ms), "N", 0, "Time for requests to finish after SIGTERM (8000)."},
    {"max-sequences", NUMBER(serving.max_sequences), "N", 0, "Open sequences of each model (256)."},
    {"sequence-timeout-ms", NUMBER(serving.sequence_timeout_ms), "N", 0,
     "Idle time after which a sequence ends (300000)."},
    {"max-loop-iterations", NUMBER(serving.context.max_loop_iterations), "N", 0,
     "Fail a request whose data-dependent loop goes on for longer (0: no limit)."},
    {"version", VERSION, NULL, 0, "Print the version.", -1},
    {0},
};

static const struct range {
  int key;
  size_t least, most;
} ranges[] = {
    {NUMBER(port), 0, 65535},
    {NUMBER(serving.instance_count), 1, 256},
    {NUMBER(serving.max_delay_us), 0, INT_MAX},
    {NUMBER(serving.max_queue), 1, INT_MAX},
    {NUMBER(max_request_bytes), 1, INT_MAX},
    {NUMBER(max_buffered_bytes), 1, LONG_MAX},
    {NUMBER(max_connections), 1, 65536},
    {NUMBER(client_timeout_ms), 1, INT_MAX},
    {NUMBER(serving.request_timeout_ms), 1, INT_MAX},
    {NUMBER(stop_timeout_ms), 0, INT_MAX},
    {NUMBER(serving.max_sequences), 1, INT_MAX},
    {NUMBER(serving.sequence_timeout_ms), 1, INT_MAX},
    {NUMBER(serving.context.max_loop_iterations), 0, LONG_MAX},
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

static error_t check_choice(struct argp_state *state, int key, xrt_status status, const xrt_error *error) {
  if (status != XRT_OK) argp_error(state, "--%s %s", option_of(key)->name, error->message);
  return 0;
}

static error_t append(word_list *list, char *word, const struct argp_state *state) {
  if (!list->words) list->words = calloc(state->argc, sizeof *list->words);
  if (!list->words) argp_failure(state, EXIT_FAILURE, ENOMEM, "reading the options");
  list->words[list->count++] = word;
  return 0;
}

static error_t parse_option(int key, char *text, struct argp_state *state) {
  settings *options = state->input;
  serving_options *serving = &options->serving;
  xrt_error error;
  switch (key) {
    case HOST:
      options->host = text;
      return 0;
    case DEVICE:
      return check_choice(state, key, common_parse_backend(text, &options->backend, &error), &error);
    case GPU:
      return check_choice(state, key, common_parse_gpus(text, options->gpus, &serving->device_count, &error),
                          &error);
    case MODE:
      return check_choice(state, key, common_parse_mode(text, &serving->executable.mode, &error), &error);
    case TUNING_CACHE:
      serving->executable.tuning_cache = text;
      return 0;
    case ALLOW_CONTROL:
      options->allows_control = true;
      return 0;
    case KEEP_APART:
      serving->keeps_apart = true;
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
                             .max_request_bytes = 64 << 20,
                             .max_buffered_bytes = 1 << 30,
                             .max_connections = 1024,
                             .client_timeout_ms = 60000,
                             /* Docker waits 10 seconds before it kills. */
                             .stop_timeout_ms = 8000,
                             .serving = serving_defaults()};
  argp_err_exit_status = 2;
  (void)argp_parse(&parser, count, words, 0, NULL, out_settings);
}

void settings_release(settings *options) {
  free(options->models.words);
  free(options->handlers.words);
}
