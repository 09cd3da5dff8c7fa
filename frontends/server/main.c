/* xrt-serve: models behind the Open Inference Protocol. docs/serving.md is its manual.
 *
 *   http -> routes -> protocol -> inference -> serving/deployment -> serving/batcher -> xrt_runner
 *                                     `-> request, answer */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "frontends/common/devices.h"
#include "frontends/common/handlers.h"
#include "frontends/server/http.h"
#include "frontends/server/listener.h"
#include "frontends/server/memory.h"
#include "frontends/server/openai/openai.h"
#include "frontends/server/protocol.h"
#include "frontends/server/watchdog.h"

static const scheduler_type *const schedulers[] = {&language_scheduler, NULL};
static const route_table tables[] = {{"/v1/", openai_routes, openai_describe_failure},
                                     {"", protocol_routes, protocol_describe_failure}};

/* What all models share. */
typedef struct platform {
  xrt_registry *registry;
  xrt_device *devices[COMMON_MAX_GPUS];
  size_t device_count;
} platform;

static void log_print(void *user, const char *line) {
  log_line("a model prints: %s", line);
}

static bool open_platform(platform *self, settings *options, failure *why) {
  serving_options *serving = &options->serving;
  TRY_XRT(why, common_handlers_load, options->handlers.words, options->handlers.count, log_print, NULL,
          &self->registry);
  xrt_device_options device_options = {.struct_size = sizeof device_options, .backend = options->backend};
  TRY_XRT(why, common_devices_open, &device_options, options->gpus, serving->device_count, self->devices);
  self->device_count = serving->device_count;
  serving->devices = self->devices;
  serving->program.registry = self->registry;
  serving->schedulers = schedulers;

  const char *note = common_emulator_note(self->devices[0], options->backend);
  if (note) log_line("%s", note);
  for (size_t i = 0; !note && i < self->device_count; i++) {
    const xrt_device_info *info = xrt_device_get_info(self->devices[i]);
    log_line("running on GPU %d (%s)", info->ordinal, info->name);
  }
  return true;
}

/* In a word such as org/model=PATH, the "=" could also be part of a path. */
static bool add_model(repository *models, const char *word, failure *why) {
  size_t length = strcspn(word, "=");
  if (!word[length] || (memchr(word, '/', length) && access(word, F_OK) == 0)) {
    return repository_add(models, NULL, word, why);
  }
  char *name = strndup(word, length);
  bool is_added = name ? repository_add(models, name, word + length + 1, why) : fail_for_memory(why);
  free(name);
  return is_added;
}

static bool load_models(const settings *options, repository **out_models, failure *why) {
  if (!repository_create(&options->serving, out_models, why)) return false;
  for (size_t i = 0; i < options->models.count; i++) {
    if (!add_model(*out_models, options->models.words[i], why)) return false;
  }
  return repository_load_all(*out_models, why);
}

static atomic_bool is_serving;
static atomic_int stop_signals;

/* The first signal lets the requests finish. While the models load, or at a second one, nothing is waited
 * for. */
static void on_stop_signal(int number) {
  if (!is_serving || stop_signals++) _exit(128 + number);
}

static sigset_t only_hangup(void) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, SIGHUP);
  return set;
}

/* Call it before any library starts a thread, so that SIGHUP arrives only where it is waited for. */
static void take_signals(void) {
  sigset_t hangup = only_hangup();
  pthread_sigmask(SIG_BLOCK, &hangup, NULL);
  struct sigaction stop = {.sa_handler = on_stop_signal, .sa_flags = SA_RESTART};
  sigaction(SIGTERM, &stop, NULL);
  sigaction(SIGINT, &stop, NULL);
  sigaction(SIGPIPE, &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
}

/* A load can take minutes, so it has a thread of its own. */
static void *reload_on_hangup(void *server) {
  http_server *http = server;
  sigset_t hangup = only_hangup();
  for (int number; sigwait(&hangup, &number) == 0 && !http->is_draining;) repository_reload(http->models);
  return NULL;
}

static void stop(http_server *http) {
  http_drain(http);
  repository_flush(http->models);
  log_line("stopping once the accepted requests are answered");
  int64_t cancel_at = clock_now() + (int64_t)http->options->stop_timeout_ms * MILLISECOND;
  while (!http_is_idle()) {
    int64_t now = clock_now();
    if (now > cancel_at) watchdog_cancel_all(now + SECOND);
    /* Nothing can interrupt a kernel or a handler. */
    if (now > cancel_at + 30 * (int64_t)SECOND) {
      log_line("a cancelled request does not end, so the server exits without it");
      _exit(EXIT_FAILURE);
    }
    watchdog_run(10 * MILLISECOND);
  }
  http_stop(http);
}

static bool serve(http_server *http, const char *url, failure *why) {
  is_serving = true;
  if (!watchdog_start(why) || !http_start(http, why)) return false;
  pthread_t reloader;
  if (pthread_create(&reloader, NULL, reload_on_hangup, http) != 0) {
    stop(http);
    return fail_for_memory(why);
  }
  (void)printf("listening on %s\n", url);
  (void)fflush(stdout);
  while (!stop_signals) watchdog_run(100 * MILLISECOND);
  stop(http);
  pthread_kill(reloader, SIGHUP);
  pthread_join(reloader, NULL);
  return check_device(why);
}

int main(int count, char **words) {
  settings options;
  settings_parse(count, words, &options);
  take_signals();
  memory_set_limit(options.max_buffered_bytes);

  failure why;
  listener address;
  platform on = {0};
  http_server http = {.options = &options, .tables = tables};
  bool is_clean = listener_bind(&address, &options, &why);
  if (is_clean) {
    http.socket = address.socket;
    is_clean = open_platform(&on, &options, &why) && load_models(&options, &http.models, &why) &&
               serve(&http, address.url, &why);
    (void)close(address.socket);
  }
  if (!is_clean) log_line("%s", why.message);

  repository_destroy(http.models);
  common_devices_close(on.devices, on.device_count);
  xrt_registry_destroy(on.registry);
  settings_release(&options);
  return is_clean ? EXIT_SUCCESS : EXIT_FAILURE;
}
