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
#include <xrt.h>

#include "clock.h"
#include "handlers.h"
#include "http.h"
#include "listener.h"
#include "watchdog.h"

static bool open_platform(platform *self, failure *why) {
  const settings *options = self->options;
  if (!handlers_load(&options->handlers, &self->registry, why)) return false;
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

static void watch_clients(int64_t duration) {
  struct timespec pause = clock_timespec(duration);
  (void)nanosleep(&pause, NULL);
  watchdog_check();
}

static void stop(http_server *http) {
  http_drain(http);
  repository_hurry(http->models);
  log_line("stopping once the accepted requests are answered");
  while (!http_is_idle()) watch_clients(10 * MILLISECOND);
  http_stop(http);
}

static bool serve(http_server *http, const char *url, failure *why) {
  is_serving = true;
  if (!http_start(http, why)) return false;
  pthread_t reloader;
  if (pthread_create(&reloader, NULL, reload_on_hangup, http) != 0) {
    stop(http);
    return fail_for_memory(why);
  }
  (void)printf("listening on %s\n", url);
  (void)fflush(stdout);
  while (!stop_signals) watch_clients(100 * MILLISECOND);
  stop(http);
  pthread_kill(reloader, SIGHUP);
  pthread_join(reloader, NULL);
  return check_device(why);
}

int main(int count, char **words) {
  settings options;
  settings_parse(count, words, &options);
  take_signals();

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
