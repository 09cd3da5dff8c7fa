#include "frontends/server/http.h"

#include <errno.h>
#include <microhttpd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "frontends/server/body.h"
#include "frontends/server/traffic.h"
#include "frontends/server/watchdog.h"

enum { STREAM_BUFFER_BYTES = 16384 };

/* A request from its headers to the end of its answer. */
typedef struct transfer {
  http_server *server;
  struct MHD_Connection *connection;
  watch *watch;
  const route_table *table;
  body body;
  exchange exchange; /* Once it has failed, the rest of the body is dropped. */
} transfer;

static const char *header(struct MHD_Connection *connection, const char *name) {
  return MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
}

static int64_t client_deadline(const http_server *self) {
  return clock_now() + (int64_t)self->options->client_timeout_ms * MILLISECOND;
}

static void on_connection(void *user, struct MHD_Connection *connection, void **context,
                          enum MHD_ConnectionNotificationCode code) {
  if (code == MHD_CONNECTION_NOTIFY_CLOSED) {
    watchdog_remove(*context);
    return;
  }
  int socket = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
  *context = watchdog_add(socket, client_deadline(user));
  if (!*context) (void)shutdown(socket, SHUT_RDWR);
}

static bool add_header(struct MHD_Response *reply, const char *name, const char *value) {
  return !value || MHD_add_response_header(reply, name, value) == MHD_YES;
}

static ssize_t read_stream(void *user, uint64_t position, char *buffer, size_t capacity) {
  transfer *self = user;
  const response_stream *stream = &self->exchange.response.stream;
  watchdog_move(self->watch, NO_DEADLINE);
  size_t size = stream->read(stream->user, buffer, capacity);
  watchdog_move(self->watch, client_deadline(self->server));
  return size ? (ssize_t)size : MHD_CONTENT_READER_END_OF_STREAM;
}

static void release_response(response *self) {
  if (self->stream.close) self->stream.close(self->stream.user);
  if (self->free_block) self->free_block(self->block);
  *self = (response){0};
}

static enum MHD_Result send_response(transfer *self, failure_kind outcome) {
  const response *answer = &self->exchange.response;
  struct MHD_Response *reply =
      answer->stream.read
          ? MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, STREAM_BUFFER_BYTES, read_stream, self, NULL)
          : MHD_create_response_from_buffer(answer->size, (void *)answer->body, MHD_RESPMEM_PERSISTENT);
  if (!reply) return MHD_NO;
  char json_size[24];
  (void)snprintf(json_size, sizeof json_size, "%zu", answer->json_size);
  traffic.responses.counts[outcome]++;
  watchdog_move(self->watch, client_deadline(self->server));
  bool is_queued =
      add_header(reply, MHD_HTTP_HEADER_CONTENT_TYPE, answer->content_type) &&
      add_header(reply, JSON_LENGTH_HEADER, answer->json_size ? json_size : NULL) &&
      add_header(reply, MHD_HTTP_HEADER_CACHE_CONTROL, answer->stream.read ? "no-cache" : NULL) &&
      add_header(reply, MHD_HTTP_HEADER_ALLOW, self->exchange.allowed) &&
      add_header(reply, MHD_HTTP_HEADER_RETRY_AFTER, outcome == FAILURE_UNAVAILABLE ? "1" : NULL) &&
      add_header(reply, MHD_HTTP_HEADER_CONNECTION, self->server->is_draining ? "close" : NULL) &&
      MHD_queue_response(self->connection, http_statuses[outcome], reply) == MHD_YES;
  MHD_destroy_response(reply);
  return is_queued ? MHD_YES : MHD_NO;
}

static enum MHD_Result send_failure(transfer *self) {
  exchange *e = &self->exchange;
  release_response(&e->response);
  if (e->why.kind == FAILURE_CANCELLED && self->server->is_draining) {
    fail(&e->why, FAILURE_UNAVAILABLE, "the server is stopping, and the request outlasted --stop-timeout-ms");
  }
  return exchange_reply(e, self->table->describe_failure(&e->why)) ? send_response(self, e->why.kind)
                                                                   : MHD_NO;
}

/* Most clients read no answer until they have sent their body, so a refused one is read and dropped, unless
 * the client asks before sending it, or it is absurdly large. */
static bool can_refuse_at_once(const http_server *self, struct MHD_Connection *connection) {
  const char *length = header(connection, MHD_HTTP_HEADER_CONTENT_LENGTH);
  return header(connection, MHD_HTTP_HEADER_EXPECT) ||
         (length && strtoull(length, NULL, 10) > self->options->max_request_bytes + ((size_t)1 << 30));
}

static enum MHD_Result begin_request(http_server *server, struct MHD_Connection *connection,
                                     const char *method, const char *path, void **context) {
  watch *own = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
  transfer *self = *context = own ? malloc(sizeof *self) : NULL;
  if (!self) return MHD_NO;
  *self = (transfer){
      .server = server,
      .connection = connection,
      .watch = own,
      .table = routes_find_table(server->tables, path),
      .exchange = {.models = server->models, .options = server->options, .method = method, .path = path}};
  failure *why = &self->exchange.why;
  /* Counted first: either the stop sees this request, or this request sees the stop. */
  traffic.active_requests++;
  watchdog_move(own, client_deadline(server));
  if (server->is_draining) {
    fail(why, FAILURE_UNAVAILABLE, "the server is stopping");
  } else if (body_init(&self->body, server->options, header(connection, MHD_HTTP_HEADER_CONTENT_LENGTH),
                       header(connection, MHD_HTTP_HEADER_CONTENT_ENCODING), why)) {
    return MHD_YES;
  }
  return can_refuse_at_once(server, connection) ? send_failure(self) : MHD_YES;
}

static enum MHD_Result answer_request(transfer *self) {
  watchdog_move(self->watch, NO_DEADLINE);
  exchange *e = &self->exchange;
  int64_t timeout = (int64_t)e->options->serving.request_timeout_ms * MILLISECOND;
  e->body = self->body.data;
  e->body_size = self->body.size;
  e->json_length = header(self->connection, JSON_LENGTH_HEADER);
  e->limits = (request_limits){clock_now() + timeout, watchdog_cancellation(self->watch)};
  e->has_hung_up = watchdog_hangup(self->watch);
  bool is_answered = !e->why.kind && body_finish(&self->body, &e->why) && routes_answer(self->table, e);
  body_release(&self->body);
  return is_answered ? send_response(self, FAILURE_NONE) : send_failure(self);
}

/* Called after the headers, for each piece of the body, and once more at its end. */
static enum MHD_Result on_request(void *user, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *version, const char *data, size_t *size,
                                  void **context) {
  transfer *self = *context;
  if (!self) return begin_request(user, connection, method, path, context);
  if (!*size) return answer_request(self);
  failure *why = &self->exchange.why;
  if (!why->kind && !body_append(&self->body, data, *size, why)) body_release(&self->body);
  *size = 0;
  return MHD_YES;
}

static void on_request_end(void *user, struct MHD_Connection *connection, void **context,
                           enum MHD_RequestTerminationCode code) {
  transfer *self = *context;
  if (!self) return;
  release_response(&self->exchange.response);
  body_release(&self->body);
  watchdog_move(self->watch, client_deadline(user));
  free(self);
  *context = NULL;
  traffic.active_requests--;
}

/* Names are unescaped once the route is known, so that %2F is never taken for a slash of the path. */
static size_t keep_escapes(void *user, struct MHD_Connection *connection, char *text) {
  return strlen(text);
}

/* The usual soft limit of 1024 is for programs that use select. */
static void allow_many_sockets(void) {
  struct rlimit limit;
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  (void)setrlimit(RLIMIT_NOFILE, &limit);
}

bool http_start(http_server *self, failure *why) {
  allow_many_sockets();
  json_object_seed(0);
  if (listen(self->socket, SOMAXCONN) != 0) {
    return fail(why, FAILURE_UNAVAILABLE, "cannot listen: %s", strerror(errno));
  }
  struct MHD_OptionItem options[] = {
      {MHD_OPTION_LISTEN_SOCKET, self->socket},
      {MHD_OPTION_CONNECTION_LIMIT, (intptr_t)self->options->max_connections},
      {MHD_OPTION_NOTIFY_CONNECTION, (intptr_t)on_connection, self},
      {MHD_OPTION_NOTIFY_COMPLETED, (intptr_t)on_request_end, self},
      {MHD_OPTION_UNESCAPE_CALLBACK, (intptr_t)keep_escapes},
      {MHD_OPTION_END},
  };
  self->daemon = MHD_start_daemon(MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC,
                                  0, NULL, NULL, on_request, self, MHD_OPTION_ARRAY, options, MHD_OPTION_END);
  return self->daemon || fail(why, FAILURE_INTERNAL, "libmicrohttpd cannot start");
}

void http_drain(http_server *self) {
  self->is_draining = true;
  (void)MHD_quiesce_daemon(self->daemon);
  (void)shutdown(self->socket, SHUT_RDWR);
}

bool http_is_idle(void) {
  return traffic.active_requests == 0;
}

void http_stop(http_server *self) {
  MHD_stop_daemon(self->daemon);
}
