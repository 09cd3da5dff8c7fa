/* The command line. */
#pragma once

#include "frontends/common/choices.h"
#include "serving/options.h"

typedef struct word_list {
  char **words;
  size_t count;
} word_list;

typedef struct settings {
  word_list models; /* Each is PATH or NAME=PATH. */
  word_list handlers;
  const char *host;
  xrt_backend backend;
  int32_t gpus[COMMON_MAX_GPUS];
  bool allows_control;
  size_t port;
  size_t max_request_bytes, max_buffered_bytes, max_connections;
  size_t client_timeout_ms, stop_timeout_ms;
  serving_options serving; /* Its devices, handlers and schedulers are left to the caller. */
} settings;

/* Ends the process on --help or a bad option. */
void settings_parse(int count, char **words, settings *out_settings);
void settings_release(settings *options);
