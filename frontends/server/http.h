/* HTTP, on libmicrohttpd. Each connection has a thread, so a slow client or a large body holds up no other.
 */
#pragma once

#include <stdatomic.h>

#include "frontends/server/routes.h"

typedef struct http_server {
  const settings *options;
  const route_table *tables;
  repository *models;
  int socket; /* Bound. It stays the caller's. */
  struct MHD_Daemon *daemon;
  atomic_bool is_draining;
} http_server;

bool http_start(http_server *self, failure *why);
/* Refuses new connections and new requests. Those whose headers have arrived go on. */
void http_drain(http_server *self);
bool http_is_idle(void);
/* Call it once the server is drained and idle. */
void http_stop(http_server *self);
