#include "frontends/server/listener.h"

#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static bool describe(listener *self) {
  struct sockaddr_storage address = {0};
  socklen_t size = sizeof address;
  char host[80], port[8];
  if (getsockname(self->socket, (struct sockaddr *)&address, &size) != 0 ||
      getnameinfo((struct sockaddr *)&address, size, host, sizeof host, port, sizeof port,
                  NI_NUMERICHOST | NI_NUMERICSERV) != 0) {
    return false;
  }
  (void)snprintf(self->url, sizeof self->url, strchr(host, ':') ? "http://[%s]:%s" : "http://%s:%s", host,
                 port);
  return true;
}

bool listener_bind(listener *self, const settings *options, failure *why) {
  char port[24];
  (void)snprintf(port, sizeof port, "%zu", options->port);
  struct addrinfo hints = {.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM}, *address;
  int result = getaddrinfo(options->host, port, &hints, &address);
  if (result != 0) return fail(why, FAILURE_INVALID, "--host %s: %s", options->host, gai_strerror(result));

  self->socket = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  bool is_bound = self->socket >= 0 &&
                  setsockopt(self->socket, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
                  bind(self->socket, address->ai_addr, address->ai_addrlen) == 0 && describe(self);
  if (!is_bound) {
    fail(why, FAILURE_UNAVAILABLE, "cannot listen on %s port %s: %s", options->host, port, strerror(errno));
    if (self->socket >= 0) (void)close(self->socket);
  }
  freeaddrinfo(address);
  return is_bound;
}
