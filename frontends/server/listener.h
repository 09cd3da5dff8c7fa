/* The server's socket. */
#pragma once

#include "frontends/server/settings.h"
#include "serving/failure.h"

typedef struct listener {
  int socket;
  char url[128]; /* With the port that was really taken. */
} listener;

/* Takes the address, but refuses connections until listen is called. */
bool listener_bind(listener *self, const settings *options, failure *why);
