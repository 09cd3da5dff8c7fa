/* The command line. */
#pragma once

#include <xrt.h>

typedef struct word_list {
  char **words;
  size_t count;
} word_list;

typedef struct settings {
  word_list models; /* Each is PATH or NAME=PATH. */
  word_list handlers;
  const char *host;
  xrt_backend backend;
  xrt_mode mode;
  bool allows_control, keeps_apart;
  size_t port, gpu;
  size_t contexts, max_delay_us, max_queue, max_loop_iterations;
  size_t max_request_bytes, max_buffered_bytes, max_connections, client_timeout_ms;
} settings;

/* Ends the process on --help or a bad option. */
void settings_parse(int count, char **words, settings *out_settings);
void settings_release(settings *options);
