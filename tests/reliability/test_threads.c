/* What threads may share, and what they are told when they share more. Most telling under ThreadSanitizer. */
#include <cuda.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <xrt.h>

#include "tests/runtime/request.h"

enum { WORKERS = 16, LOADERS = 2, ROUNDS = 4, OTHER_DEVICE = 1 };

static CUcontext current_context(void) {
  CUcontext context;
  assert_int_equal(cuCtxGetCurrent(&context), CUDA_SUCCESS);
  return context;
}

/* Runs a statement, which must leave the thread's CUDA context as it was. */
#define KEEPS_CONTEXT(statement)                  \
  do {                                            \
    CUcontext before_ = current_context();        \
    statement;                                    \
    assert_ptr_equal(current_context(), before_); \
  } while (0)

typedef struct {
  service own; /* The shared objects, with a context and a stream for this seat. */
  request buffers[2];
} seat;

static struct {
  service shared;
  xrt_model *model;
  xrt_mode mode;
  CUcontext callers[3]; /* None, the executable's device's, and another's. */
  seat seats[WORKERS];
  pthread_barrier_t round;
  atomic_size_t next_worker;
} crowd;

/* Each round, every context moves on to another thread. */
static void *work(void *unused) {
  size_t index = crowd.next_worker++;
  assert_int_equal(cuCtxSetCurrent(crowd.callers[index % 3]), CUDA_SUCCESS);
  seat *at = &crowd.seats[index];
  at->own = crowd.shared;
  KEEPS_CONTEXT(MUST(xrt_context_create, at->own.executable, NULL, &at->own.context));
  KEEPS_CONTEXT(MUST(xrt_stream_create, at->own.device, &at->own.stream));
  for (size_t i = 0; i < 2; i++) KEEPS_CONTEXT(request_open(&at->own, &at->buffers[i]));
  KEEPS_CONTEXT(MUST(xrt_context_bind, BUFFERS(&at->own, &at->buffers[index % 2])));
  for (size_t round = 1; round <= ROUNDS; round++) {
    pthread_barrier_wait(&crowd.round);
    at = &crowd.seats[(index + round) % WORKERS];
    KEEPS_CONTEXT(request_run(&at->own, &at->buffers[round % 2]));
    KEEPS_CONTEXT(
        MUST_FAIL(XRT_INVALID_ARGUMENT, "but got 0", xrt_execute, at->own.context, NULL, 0, NULL, 0, NULL));
  }
  for (size_t i = 0; i < 2; i++) KEEPS_CONTEXT(request_close(&at->own, &at->buffers[i]));
  KEEPS_CONTEXT(xrt_context_destroy(at->own.context));
  KEEPS_CONTEXT(xrt_stream_destroy(at->own.device, at->own.stream));
  return NULL;
}

static void run_once(xrt_program *program) {
  service s = {.device = crowd.shared.device, .program = program, .info = xrt_program_get_info(program)};
  request r;
  xrt_executable_options options = {sizeof options, crowd.mode};
  KEEPS_CONTEXT(MUST(xrt_executable_create, s.device, program, &options, &s.executable));
  MUST(xrt_context_create, s.executable, NULL, &s.context);
  KEEPS_CONTEXT(xrt_executable_destroy(s.executable));
  MUST(xrt_stream_create, s.device, &s.stream);
  request_open(&s, &r);
  MUST(xrt_execute, BUFFERS(&s, &r), s.stream);
  MUST(xrt_wait, s.context, XRT_FOREVER);
  request_close(&s, &r);
  KEEPS_CONTEXT(xrt_context_destroy(s.context));
  xrt_stream_destroy(s.device, s.stream);
}

/* The loaders also race to load a library, and to upload and free the weights of one model. */
static void *load_and_unload(void *unused) {
  assert_int_equal(cuCtxSetCurrent(crowd.callers[2]), CUDA_SUCCESS);
  for (size_t round = 0; round < ROUNDS; round++) {
    xrt_model *model;
    xrt_device *device;
    xrt_program *program;
    KEEPS_CONTEXT(MUST(xrt_device_open,
                       &(xrt_device_options){sizeof(xrt_device_options), XRT_BACKEND_EMULATOR}, &device));
    MUST(xrt_model_load, round % 2 ? XRT_FIXTURES "/models/classifier" : XRT_FIXTURES "/0.10.2/fft/model.xla",
         NULL, &model);
    MUST(xrt_model_find_program, model, NULL, 0, &program);
    run_once(program);
    xrt_model_destroy(model);
    MUST(xrt_model_find_program, crowd.model, NULL, round % 2 ? 1 : 4, &program);
    run_once(program);
    KEEPS_CONTEXT(xrt_device_destroy(device));
  }
  return NULL;
}

static void run_crowd(const char *fixture, xrt_mode mode) {
  pthread_t threads[WORKERS + LOADERS];
  service_open(fixture, mode, NULL, &crowd.shared);
  MUST(xrt_model_load, XRT_FIXTURES "/models/classifier", NULL, &crowd.model);
  assert_int_equal(cuDevicePrimaryCtxRetain(&crowd.callers[1], 0), CUDA_SUCCESS);
  assert_int_equal(cuDevicePrimaryCtxRetain(&crowd.callers[2], OTHER_DEVICE), CUDA_SUCCESS);
  crowd.mode = mode;
  crowd.next_worker = 0;
  pthread_barrier_init(&crowd.round, NULL, WORKERS);
  for (size_t i = 0; i < WORKERS + LOADERS; i++)
    assert_int_equal(pthread_create(&threads[i], NULL, i < LOADERS ? load_and_unload : work, NULL), 0);
  for (size_t i = 0; i < WORKERS + LOADERS; i++) pthread_join(threads[i], NULL);
  pthread_barrier_destroy(&crowd.round);
  assert_int_equal(cuDevicePrimaryCtxRelease(0) | cuDevicePrimaryCtxRelease(OTHER_DEVICE), CUDA_SUCCESS);
  xrt_model_destroy(crowd.model);
  service_close(&crowd.shared);
}

static void threads_share_an_executable_while_models_come_and_go(void **state) {
  const char *fixtures[] = {"0.10.2/nested_control", "0.10.2/mlp_cublaslt", "0.10.2/fft",
                            "0.12.1/scan_dynamic_slice", "0.10.2/host_compute"};
  for (size_t i = 0; i < sizeof fixtures / sizeof *fixtures; i++) {
    for (xrt_mode mode = XRT_MODE_GRAPH; mode <= XRT_MODE_STREAM; mode++) run_crowd(fixtures[i], mode);
  }
}

static void hold_stream(void *gate) {
  sem_wait(gate);
}

/* The other thread's probes can make this one the intruder. */
static void *wait_until_finished(void *context) {
  xrt_status status;
  while ((status = xrt_wait(context, 60000, NULL)) == XRT_BUSY) sched_yield();
  assert_int_equal(status, XRT_OK);
  return NULL;
}

static void a_context_refuses_a_second_thread(void **state) {
  service s;
  request r;
  sem_t gate;
  CUcontext context;
  pthread_t waiter;
  service_open("0.10.2/add", XRT_MODE_GRAPH, NULL, &s);
  request_open(&s, &r);
  sem_init(&gate, 0, 0);
  assert_int_equal(cuStreamGetCtx(s.stream, &context), CUDA_SUCCESS);
  assert_int_equal(cuCtxPushCurrent(context), CUDA_SUCCESS);
  assert_int_equal(cuLaunchHostFunc(s.stream, hold_stream, &gate), CUDA_SUCCESS);
  assert_int_equal(cuCtxPopCurrent(&context), CUDA_SUCCESS);
  MUST(xrt_execute, BUFFERS(&s, &r), s.stream);
  assert_int_equal(pthread_create(&waiter, NULL, wait_until_finished, s.context), 0);
  while (xrt_context_bind(BUFFERS(&s, &r), NULL) != XRT_BUSY) sched_yield();
  KEEPS_CONTEXT(MUST_FAIL(XRT_BUSY, "another call", xrt_execute, BUFFERS(&s, &r), s.stream));
  MUST_FAIL(XRT_BUSY, "another call", xrt_wait, s.context, 0);
  sem_post(&gate);
  pthread_join(waiter, NULL);
  request_check(&s, &r);
  request_run(&s, &r);
  request_close(&s, &r);
  service_close(&s);
}

int main(void) {
  /* Otherwise cmocka does not say what failed in another thread. */
  setenv("CMOCKA_TEST_ABORT", "1", 1);
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(threads_share_an_executable_while_models_come_and_go),
      cmocka_unit_test(a_context_refuses_a_second_thread),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
