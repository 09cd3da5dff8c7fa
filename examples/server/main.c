/* xrt-serve: models behind the Open Inference Protocol. docs/serving.md is its manual.
 *
 *   http -> routes -> repository -> deployment -> batcher -> lane -> xrt_execute
 *             `-> request, response
 *
 * lane.c is the part to read for how a server uses libxrt. */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>
#include <xrt_calls.h>

#include "clock.h"
#include "http.h"
#include "listener.h"
#include "watchdog.h"

static bool open_platform(platform *self, failure *why) {
  const settings *options = self->options;
  TRY_XRT(why, xrt_registry_create, &self->registry);
  for (size_t i = 0; i < options->handlers.count; i++) {
    TRY_XRT(why, xrt_registry_add_library, self->registry, options->handlers.words[i]);
  }
  xrt_device_options device_options = {
      .struct_size = sizeof device_options, .backend = options->backend, .ordinal = (int32_t)options->gpu};
  TRY_XRT(why, xrt_device_open, &device_options, &self->device);
  const xrt_device_info *info = xrt_device_get_info(self->device);
  if (info->backend == XRT_BACKEND_EMULATOR) {
    log_line("%srunning on the emulator (CUDA on the CPU)",
             options->backend == XRT_BACKEND_AUTO ? "no GPU was found; " : "");
  } else {
    log_line("running on GPU %d (%s)", info->ordinal, info->name);
  }
  return true;
}

static sigset_t signal_set(const int *numbers) {
  sigset_t set;
  sigemptyset(&set);
  while (*numbers) sigaddset(&set, *numbers++);
  return set;
}

/* A load can take minutes, so it has a thread of its own. */
static void *reload_on_hangup(void *server) {
  http_server *http = server;
  sigset_t hangup = signal_set((int[]){SIGHUP, 0});
  for (int number; sigwait(&hangup, &number) == 0 && !http->is_draining;) repository_reload(http->models);
  return NULL;
}

/* Returns whether a signal to stop came meanwhile. */
static bool watch_clients(int64_t duration) {
  sigset_t stops = signal_set((int[]){SIGTERM, SIGINT, 0});
  struct timespec timeout = clock_timespec(duration);
  bool is_signalled = sigtimedwait(&stops, NULL, &timeout) > 0;
  watchdog_check();
  return is_signalled;
}

static void stop(http_server *http) {
  http_drain(http);
  repository_hurry(http->models);
  log_line("stopping once the accepted requests are answered");
  while (!http_is_idle()) {
    if (watch_clients(10 * MILLISECOND)) {
      log_line("stopping at once");
      _exit(EXIT_FAILURE);
    }
  }
  http_stop(http);
}

static bool serve(http_server *http, const char *url, failure *why) {
  if (!http_start(http, why)) return false;
  pthread_t reloader;
  if (pthread_create(&reloader, NULL, reload_on_hangup, http) != 0) {
    stop(http);
    return fail_for_memory(why);
  }
  (void)printf("listening on %s\n", url);
  (void)fflush(stdout);
  while (!watch_clients(100 * MILLISECOND)) continue;
  stop(http);
  pthread_kill(reloader, SIGHUP);
  pthread_join(reloader, NULL);
  return check_device(why);
}

int main(int count, char **words) {
  settings options;
  settings_parse(count, words, &options);
  /* Before any library starts a thread, so that signals arrive only where they are waited for. */
  sigset_t blocked = signal_set((int[]){SIGTERM, SIGINT, SIGHUP, SIGPIPE, 0});
  pthread_sigmask(SIG_BLOCK, &blocked, NULL);

  failure why;
  listener address;
  platform on = {.options = &options};
  http_server http = {.options = &options};
  bool is_clean = listener_bind(&address, &options, &why);
  if (is_clean) {
    http.socket = address.socket;
    is_clean = open_platform(&on, &why) && repository_create(&on, &http.models, &why) &&
               serve(&http, address.url, &why);
    (void)close(address.socket);
  }
  if (!is_clean) log_line("%s", why.message);

  repository_destroy(http.models);
  xrt_device_destroy(on.device);
  xrt_registry_destroy(on.registry);
  settings_release(&options);
  return is_clean ? EXIT_SUCCESS : EXIT_FAILURE;
}
