#include "http.h"

#include <errno.h>
#include <microhttpd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "body.h"
#include "clock.h"
#include "routes.h"
#include "watchdog.h"

typedef struct upload {
  body body;
  failure why; /* Once it is set, the rest of the body is dropped. */
} upload;

static const char *header(struct MHD_Connection *connection, const char *name) {
  return MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
}

static watch *watch_of(struct MHD_Connection *connection) {
  return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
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

/* Takes the response's body. */
static enum MHD_Result send_response(http_server *self, struct MHD_Connection *connection, unsigned code,
                                     const response *answer, const char *allowed) {
  struct MHD_Response *reply =
      MHD_create_response_from_buffer_with_free_callback(answer->size, answer->body, free);
  if (!reply) {
    free(answer->body);
    return MHD_NO;
  }
  char json_size[24];
  (void)snprintf(json_size, sizeof json_size, "%zu", answer->json_size);
  code_counts_add(&totals.responses, code);
  watchdog_move(watch_of(connection), client_deadline(self));
  bool is_queued = add_header(reply, MHD_HTTP_HEADER_CONTENT_TYPE, answer->content_type) &&
                   add_header(reply, JSON_LENGTH_HEADER, answer->json_size ? json_size : NULL) &&
                   add_header(reply, MHD_HTTP_HEADER_ALLOW, allowed) &&
                   add_header(reply, MHD_HTTP_HEADER_RETRY_AFTER, code == HTTP_UNAVAILABLE ? "1" : NULL) &&
                   add_header(reply, MHD_HTTP_HEADER_CONNECTION, self->is_draining ? "close" : NULL) &&
                   MHD_queue_response(connection, code, reply) == MHD_YES;
  MHD_destroy_response(reply);
  return is_queued ? MHD_YES : MHD_NO;
}

static enum MHD_Result send_failure(http_server *self, struct MHD_Connection *connection, failure *why,
                                    const char *allowed) {
  response answer;
  if (!response_from_json(&answer, json_pack("{ss}", "error", why->message), why)) return MHD_NO;
  return send_response(self, connection, why->code, &answer, allowed);
}

/* Most clients read no answer until they have sent their body, so a refused one is read and dropped, unless
 * the client asks before sending it, or it is absurdly large. */
static bool can_refuse_at_once(const http_server *self, struct MHD_Connection *connection) {
  const char *length = header(connection, MHD_HTTP_HEADER_CONTENT_LENGTH);
  return header(connection, MHD_HTTP_HEADER_EXPECT) ||
         (length && strtoull(length, NULL, 10) > self->options->max_request_bytes + ((size_t)1 << 30));
}

static enum MHD_Result begin_request(http_server *self, struct MHD_Connection *connection, void **context) {
  upload *state = *context = calloc(1, sizeof *state);
  if (!state) return MHD_NO;
  /* Counted first: either the stop sees this request, or this request sees the stop. */
  totals.active_requests++;
  watchdog_move(watch_of(connection), client_deadline(self));
  if (self->is_draining) {
    fail(&state->why, HTTP_UNAVAILABLE, "the server is stopping");
  } else if (body_init(&state->body, self->options, header(connection, MHD_HTTP_HEADER_CONTENT_LENGTH),
                       header(connection, MHD_HTTP_HEADER_CONTENT_ENCODING), &state->why)) {
    return MHD_YES;
  }
  return can_refuse_at_once(self, connection) ? send_failure(self, connection, &state->why, NULL) : MHD_YES;
}

static enum MHD_Result answer_request(http_server *self, struct MHD_Connection *connection, upload *state,
                                      const char *method, const char *path) {
  watchdog_move(watch_of(connection), NO_DEADLINE);
  call asked = {.models = self->models,
                .options = self->options,
                .method = method,
                .path = path,
                .body = state->body.data,
                .body_size = state->body.size,
                .json_length = header(connection, JSON_LENGTH_HEADER)};
  response answer = {0};
  bool is_answered = !state->why.code && body_finish(&state->body, &state->why) &&
                     routes_answer(&asked, &answer, &state->why);
  body_release(&state->body);
  if (is_answered) return send_response(self, connection, HTTP_OK, &answer, NULL);
  free(answer.body);
  return send_failure(self, connection, &state->why, asked.allowed);
}

/* Called after the headers, for each piece of the body, and once more at its end. */
static enum MHD_Result on_request(void *user, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *version, const char *data, size_t *size,
                                  void **context) {
  upload *state = *context;
  if (!state) return begin_request(user, connection, context);
  if (!*size) return answer_request(user, connection, state, method, path);
  if (!state->why.code && !body_append(&state->body, data, *size, &state->why)) body_release(&state->body);
  *size = 0;
  return MHD_YES;
}

static void on_request_end(void *user, struct MHD_Connection *connection, void **context,
                           enum MHD_RequestTerminationCode code) {
  upload *state = *context;
  if (!state) return;
  body_release(&state->body);
  free(state);
  *context = NULL;
  watchdog_move(watch_of(connection), client_deadline(user));
  totals.active_requests--;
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
    return fail(why, HTTP_UNAVAILABLE, "cannot listen: %s", strerror(errno));
  }
  struct MHD_OptionItem options[] = {
      {MHD_OPTION_LISTEN_SOCKET, self->socket},
      {MHD_OPTION_CONNECTION_LIMIT, (intptr_t)self->options->max_connections},
      {MHD_OPTION_NOTIFY_CONNECTION, (intptr_t)on_connection, self},
      {MHD_OPTION_NOTIFY_COMPLETED, (intptr_t)on_request_end, self},
      {MHD_OPTION_END},
  };
  self->daemon = MHD_start_daemon(MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC,
                                  0, NULL, NULL, on_request, self, MHD_OPTION_ARRAY, options, MHD_OPTION_END);
  return self->daemon || fail(why, HTTP_INTERNAL_ERROR, "libmicrohttpd cannot start");
}

void http_drain(http_server *self) {
  self->is_draining = true;
  (void)MHD_quiesce_daemon(self->daemon);
  (void)shutdown(self->socket, SHUT_RDWR);
}

bool http_is_idle(void) {
  return totals.active_requests == 0;
}

void http_stop(http_server *self) {
  MHD_stop_daemon(self->daemon);
}
