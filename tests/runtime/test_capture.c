/* Living beside an application that uses CUDA itself. */
#include <cuda.h>
#include <pthread.h>

#include "tests/runtime/request.h"

#define CUDA(call) assert_int_equal(call, CUDA_SUCCESS)

static void enter_device(CUdevice device) {
  CUcontext context;
  CUDA(cuInit(0));
  CUDA(cuDevicePrimaryCtxRetain(&context, device));
  CUDA(cuCtxPushCurrent(context));
}

static void leave_device(CUdevice device) {
  CUcontext context;
  CUDA(cuCtxPopCurrent(&context));
  CUDA(cuDevicePrimaryCtxRelease(device));
}

static void replay(const service *s, request *r, CUgraph graph) {
  CUgraphExec executable;
  CUDA(cuGraphInstantiate(&executable, graph, 0));
  for (int i = 0; i < 2; i++) {
    request_spoil(s, r);
    CUDA(cuGraphLaunch(executable, s->stream));
    request_check(s, r);
  }
  CUDA(cuGraphExecDestroy(executable));
  CUDA(cuGraphDestroy(graph));
}

static void requests_join_the_callers_capture(void **state) {
  const struct {
    const char *name;
    xrt_mode mode;
  } cases[] = {{"0.10.2/mlp_cublaslt", XRT_MODE_AUTO},
               {"0.10.2/two_streams", XRT_MODE_STREAM},
               {"0.9.2/two_streams", XRT_MODE_STREAM},
               {"0.10.2/scan_layers", XRT_MODE_GRAPH},
               {"0.10.2/nested_control", XRT_MODE_AUTO}};
  for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
    service s;
    request r;
    CUgraph graph;
    service_open(cases[i].name, cases[i].mode, NULL, &s);
    request_open(&s, &r);
    enter_device(0);
    CUDA(cuStreamBeginCapture(s.stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    /* The second shares scratch memory with the first, so it must follow it. */
    MUST(xrt_execute, BUFFERS(&s, &r), s.stream);
    MUST(xrt_execute, BUFFERS(&s, &r), s.stream);
    MUST_FAIL(XRT_INVALID_ARGUMENT, "still being captured", xrt_wait, s.context, 0);
    CUDA(cuStreamEndCapture(s.stream, &graph));
    replay(&s, &r, graph);
    leave_device(0);
    request_run(&s, &r);
    request_close(&s, &r);
    service_close(&s);
  }
}

static void a_program_that_needs_the_host_leaves_the_capture_empty(void **state) {
  const char *names[] = {"0.10.2/host_compute", "0.10.2/while_dynamic"};
  for (size_t i = 0; i < 2; i++) {
    service s;
    request r;
    CUgraph graph;
    size_t nodes;
    service_open(names[i], i ? XRT_MODE_STREAM : XRT_MODE_AUTO, NULL, &s);
    request_open(&s, &r);
    enter_device(0);
    CUDA(cuStreamBeginCapture(s.stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    MUST_FAIL(XRT_INVALID_ARGUMENT, "cannot join the stream's capture", xrt_execute, BUFFERS(&s, &r),
              s.stream);
    CUDA(cuStreamEndCapture(s.stream, &graph));
    CUDA(cuGraphGetNodes(graph, NULL, &nodes));
    assert_int_equal(nodes, 0);
    CUDA(cuGraphDestroy(graph));
    leave_device(0);
    request_close(&s, &r);
    service_close(&s);
  }
}

static pthread_barrier_t turn;

static void *capture_meanwhile(void *out_result) {
  CUstream stream;
  CUgraph graph;
  enter_device(0);
  CUDA(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
  CUDA(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  pthread_barrier_wait(&turn);
  pthread_barrier_wait(&turn);
  *(CUresult *)out_result = cuStreamEndCapture(stream, &graph);
  (void)cuGraphDestroy(graph);
  CUDA(cuStreamDestroy(stream));
  leave_device(0);
  return NULL;
}

static void another_threads_capture_and_the_current_context_survive(void **state) {
  for (xrt_mode mode = XRT_MODE_GRAPH; mode <= XRT_MODE_STREAM; mode++) {
    service s;
    request r;
    pthread_t other;
    CUresult result;
    CUcontext before, after;
    enter_device(1);
    CUDA(cuCtxGetCurrent(&before));
    pthread_barrier_init(&turn, NULL, 2);
    pthread_create(&other, NULL, capture_meanwhile, &result);
    pthread_barrier_wait(&turn);
    service_open("0.10.2/nested_control", mode, NULL, &s);
    request_open(&s, &r);
    request_run(&s, &r);
    request_close(&s, &r);
    pthread_barrier_wait(&turn);
    pthread_join(other, NULL);
    pthread_barrier_destroy(&turn);
    CUDA(result);
    CUDA(cuCtxGetCurrent(&after));
    assert_ptr_equal(before, after);
    leave_device(1);
    service_close(&s);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(requests_join_the_callers_capture),
      cmocka_unit_test(a_program_that_needs_the_host_leaves_the_capture_empty),
      cmocka_unit_test(another_threads_capture_and_the_current_context_survive),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
