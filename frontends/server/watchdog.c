#include "watchdog.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <sys/socket.h>

#include "clock.h"
#include "metrics.h"

struct watch {
  LIST_ENTRY(watch) link;
  int socket;
  _Atomic int64_t deadline;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, watch) watches;

watch *watchdog_add(int socket, int64_t deadline) {
  watch *self = malloc(sizeof *self);
  if (!self) return NULL;
  self->socket = socket;
  self->deadline = deadline;
  pthread_mutex_lock(&lock);
  LIST_INSERT_HEAD(&watches, self, link);
  pthread_mutex_unlock(&lock);
  totals.connections++;
  return self;
}

void watchdog_move(watch *self, int64_t deadline) {
  if (self) self->deadline = deadline;
}

void watchdog_remove(watch *self) {
  if (!self) return;
  pthread_mutex_lock(&lock);
  LIST_REMOVE(self, link);
  pthread_mutex_unlock(&lock);
  totals.connections--;
  free(self);
}

void watchdog_check(void) {
  int64_t now = clock_now();
  pthread_mutex_lock(&lock);
  watch *each;
  LIST_FOREACH(each, &watches, link) {
    int64_t deadline = each->deadline;
    if (deadline > now || !atomic_compare_exchange_strong(&each->deadline, &deadline, NO_DEADLINE)) continue;
    totals.client_timeouts++;
    (void)shutdown(each->socket, SHUT_RDWR);
  }
  pthread_mutex_unlock(&lock);
}
