/* Watches the clients' sockets: it closes those of slow clients, and cancels the requests of those who left.
 * An idle timeout would not do, since a byte now and then would hold a connection for ever. */
#pragma once

#include "serving/deadline.h"

typedef struct watch watch;

/* Call it once, before the others. */
bool watchdog_start(failure *why);

/* Remove the watch before its socket is closed. NULL if memory ran out. */
watch *watchdog_add(int socket, int64_t deadline);
void watchdog_remove(watch *self);

/* It is the client's turn until this deadline. With NO_DEADLINE, it is the server's. */
void watchdog_move(watch *self, int64_t deadline);
/* These are set for good once the client has hung up, at once and a moment later, or by watchdog_cancel_all.
 */
const atomic_bool *watchdog_hangup(const watch *self);
const atomic_bool *watchdog_cancellation(const watch *self);

/* Watches for this many nanoseconds, or until a signal comes, and then enforces the deadlines. */
void watchdog_run(int64_t duration);
/* Cancels every request, and gives each client until this deadline at most. */
void watchdog_cancel_all(int64_t deadline);
