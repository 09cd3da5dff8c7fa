/* Deadlines for clients. An idle timeout would not do: a byte now and then would hold a connection for ever.
 */
#pragma once

#include <stdint.h>

#define NO_DEADLINE INT64_MAX

typedef struct watch watch;

/* Remove the watch before its socket is closed. NULL if memory ran out; the others accept that. */
watch *watchdog_add(int socket, int64_t deadline);
void watchdog_move(watch *self, int64_t deadline);
void watchdog_remove(watch *self);

/* Shuts down the sockets whose deadline has passed. */
void watchdog_check(void);
