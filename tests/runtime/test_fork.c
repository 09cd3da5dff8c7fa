/* A child that is forked while its parent has a device open. */
#include <sys/wait.h>
#include <unistd.h>

#include "tests/runtime/request.h"

#define REFUSES(function, ...) \
  (function(__VA_ARGS__, &error) == XRT_UNAVAILABLE && strstr(error.message, "was forked") != NULL)

static bool everything_is_refused(service *s, request *r, xrt_team *team) {
  xrt_error error;
  xrt_device *device;
  xrt_executable *executable;
  xrt_context *context;
  xrt_team *other;
  xrt_buffer buffer;
  xrt_stream stream;
  xrt_unique_id id;
  char byte = 0;
  return REFUSES(xrt_execute, BUFFERS(s, r), s->stream) && REFUSES(xrt_wait, s->context, XRT_FOREVER) &&
         REFUSES(xrt_context_bind, BUFFERS(s, r)) && REFUSES(xrt_device_open, NULL, &device) &&
         REFUSES(xrt_executable_create, s->device, s->program, NULL, &executable) &&
         REFUSES(xrt_context_create, s->executable, NULL, &context) &&
         REFUSES(xrt_buffer_allocate, s->device, XRT_MEMORY_DEVICE, 1, &buffer) &&
         REFUSES(xrt_buffer_read, s->device, r->inputs[0], &byte, 1, s->stream) &&
         REFUSES(xrt_buffer_write, s->device, r->inputs[0], &byte, 1, s->stream) &&
         REFUSES(xrt_stream_create, s->device, &stream) &&
         REFUSES(xrt_stream_synchronize, s->device, s->stream) &&
         REFUSES(xrt_unique_id_create, s->device, &id) && REFUSES(xrt_team_wait, team, XRT_FOREVER) &&
         REFUSES(xrt_team_reconnect, team, NULL) &&
         REFUSES(xrt_team_create, &s->device, 1, s->program, NULL, NULL, &other);
}

static void a_child_fails_at_once_and_can_clean_up(void **state) {
  service s;
  request r;
  sem_t gate;
  xrt_team *team;
  service_open("0.10.2/while_dynamic", XRT_MODE_AUTO, NULL, &s);
  request_open(&s, &r);
  MUST(xrt_team_create, &s.device, 1, s.program, NULL, NULL, &team);
  /* Anything in the child that waited for the device would wait for ever. */
  service_hold(&s, s.stream, &gate);
  MUST(xrt_execute, BUFFERS(&s, &r), s.stream);
  pid_t child = fork();
  if (child == 0) {
    alarm(60);
    bool is_refused = everything_is_refused(&s, &r, team);
    xrt_context_cancel(s.context);
    request_close(&s, &r);
    xrt_team_destroy(team);
    xrt_stream_destroy(s.device, s.stream);
    xrt_context_destroy(s.context);
    xrt_executable_destroy(s.executable);
    xrt_device_destroy(s.device);
    _exit(!is_refused);
  }
  int status = -1;
  assert_int_equal(waitpid(child, &status, 0), child);
  assert_int_equal(status, 0);
  sem_post(&gate);
  MUST(xrt_wait, s.context, XRT_FOREVER);
  request_check(&s, &r);
  xrt_team_destroy(team);
  request_close(&s, &r);
  service_close(&s);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(a_child_fails_at_once_and_can_clean_up)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
