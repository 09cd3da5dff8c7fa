#include "frontends/server/watchdog.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/queue.h>
#include <sys/socket.h>

#include "frontends/server/traffic.h"

/* A client that has only closed its sending side looks like one that has left, so a quick request still runs.
 */
enum { HANGUP_GRACE = 100 * MILLISECOND, MAX_EVENTS = 64 };

struct watch {
  LIST_ENTRY(watch) link;
  int socket;
  _Atomic int64_t deadline;
  atomic_bool has_hung_up, is_cancelled;
  int64_t cancel_at;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, watch) watches;
static int hangups = -1;

bool watchdog_start(failure *why) {
  hangups = epoll_create1(EPOLL_CLOEXEC);
  return hangups >= 0 || fail(why, FAILURE_INTERNAL, "cannot watch sockets: %s", strerror(errno));
}

watch *watchdog_add(int socket, int64_t deadline) {
  watch *self = malloc(sizeof *self);
  if (!self) return NULL;
  *self = (watch){.socket = socket, .deadline = deadline, .cancel_at = NO_DEADLINE};
  struct epoll_event event = {.events = EPOLLRDHUP | EPOLLONESHOT, .data.ptr = self};
  pthread_mutex_lock(&lock);
  bool is_added = epoll_ctl(hangups, EPOLL_CTL_ADD, socket, &event) == 0;
  if (is_added) LIST_INSERT_HEAD(&watches, self, link);
  pthread_mutex_unlock(&lock);
  traffic.connections += is_added;
  if (is_added) return self;
  free(self);
  return NULL;
}

void watchdog_remove(watch *self) {
  if (!self) return;
  pthread_mutex_lock(&lock);
  (void)epoll_ctl(hangups, EPOLL_CTL_DEL, self->socket, NULL);
  LIST_REMOVE(self, link);
  pthread_mutex_unlock(&lock);
  traffic.connections--;
  free(self);
}

void watchdog_move(watch *self, int64_t deadline) {
  self->deadline = deadline;
}

const atomic_bool *watchdog_hangup(const watch *self) {
  return &self->has_hung_up;
}

const atomic_bool *watchdog_cancellation(const watch *self) {
  return &self->is_cancelled;
}

/* Events are taken under the lock, so that their watches still exist. */
static void note_hangups(void) {
  struct epoll_event events[MAX_EVENTS];
  pthread_mutex_lock(&lock);
  int count = epoll_wait(hangups, events, MAX_EVENTS, 0);
  for (int i = 0; i < count; i++) {
    watch *each = events[i].data.ptr;
    each->has_hung_up = true;
    each->cancel_at = clock_now() + HANGUP_GRACE;
  }
  pthread_mutex_unlock(&lock);
}

void watchdog_run(int64_t duration) {
  int64_t now = clock_now();
  for (int64_t end = now + duration; now < end; now = clock_now()) {
    struct timespec left = clock_timespec(end - now);
    if (ppoll(&(struct pollfd){.fd = hangups, .events = POLLIN}, 1, &left, NULL) < 0) break;
    note_hangups();
  }
  pthread_mutex_lock(&lock);
  watch *each;
  LIST_FOREACH(each, &watches, link) {
    if (now >= each->cancel_at) each->is_cancelled = true;
    int64_t deadline = each->deadline;
    if (deadline > now || !atomic_compare_exchange_strong(&each->deadline, &deadline, NO_DEADLINE)) continue;
    traffic.client_timeouts++;
    (void)shutdown(each->socket, SHUT_RDWR);
  }
  pthread_mutex_unlock(&lock);
}

void watchdog_cancel_all(int64_t deadline) {
  pthread_mutex_lock(&lock);
  watch *each;
  LIST_FOREACH(each, &watches, link) {
    each->has_hung_up = true;
    each->is_cancelled = true;
    int64_t own = each->deadline;
    if (own != NO_DEADLINE && own > deadline)
      (void)atomic_compare_exchange_strong(&each->deadline, &own, deadline);
  }
  pthread_mutex_unlock(&lock);
}
