/* Prints the median microseconds of cuGraphLaunch and cuStreamSynchronize alone, on a capture of one request:
 * the floor under `xrt bench`, whose options it takes. */
#include <cuda.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include "frontends/cli/base/pool.h"
#include "frontends/cli/base/process.h"
#include "frontends/cli/bench/device_call.h"

enum { WARM_UP_CALLS = 3, MAX_CALLS = 1000 };
#define DURATION_NS UINT64_C(2000000000)

/* The indirection expands cuda.h's macros, which select the versioned symbols. */
#define SPELLED(function) #function
#define DRIVER(function) ((__typeof__(&(function)))find(SPELLED(function)))
#define TRY_CUDA(call)                                                             \
  do {                                                                             \
    CUresult result_ = (call);                                                     \
    if (result_ != CUDA_SUCCESS) return fail("%s: CUDA error %d", #call, result_); \
  } while (0)

static void *find(const char *symbol) {
  void *driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  void *function = driver ? dlsym(driver, symbol) : NULL;
  if (function) return function;
  report("libcuda.so.1 is not in use, or lacks %s", symbol);
  exit(EXIT_FAILURE);
}

static xrt_buffer *buffers_of(const xrt_value *values, size_t count) {
  xrt_buffer *buffers = POOL_NEW(xrt_buffer, count);
  for (size_t i = 0; i < count; i++) buffers[i] = (xrt_buffer){values[i].data, values[i].size};
  return buffers;
}

static bool enqueue(xrt_context *context, const xrt_call *call, CUstream stream) {
  TRY_XRT(xrt_execute, context, buffers_of(call->inputs, call->input_count), call->input_count,
          buffers_of(call->outputs, call->output_count), call->output_count, stream);
  return true;
}

static bool capture(xrt_context *context, const xrt_call *call, CUstream stream, CUgraphExec *out_graph) {
  CUgraph graph;
  TRY_CUDA(DRIVER(cuStreamBeginCapture)(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
  bool is_enqueued = enqueue(context, call, stream);
  TRY_CUDA(DRIVER(cuStreamEndCapture)(stream, &graph));
  if (is_enqueued) TRY_CUDA(DRIVER(cuGraphInstantiateWithFlags)(out_graph, graph, 0));
  TRY_CUDA(DRIVER(cuGraphDestroy)(graph));
  return is_enqueued;
}

static int compare_times(const void *left, const void *right) {
  uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
  return (a > b) - (a < b);
}

static bool time_launches(CUgraphExec graph, CUstream stream) {
  __auto_type launch = DRIVER(cuGraphLaunch);
  __auto_type wait = DRIVER(cuStreamSynchronize);
  uint64_t times[WARM_UP_CALLS + MAX_CALLS], total = 0;
  size_t count = 0;
  while (count <= WARM_UP_CALLS || (count < COUNT(times) && total < DURATION_NS)) {
    uint64_t start = read_clock_ns(CLOCK_MONOTONIC);
    TRY_CUDA(launch(graph, stream));
    TRY_CUDA(wait(stream));
    total += times[count++] = read_clock_ns(CLOCK_MONOTONIC) - start;
  }
  qsort(times + WARM_UP_CALLS, count - WARM_UP_CALLS, sizeof *times, compare_times);
  size_t middle = (WARM_UP_CALLS + count) / 2;
  printf("%.2f\n", (double)times[middle] / 1e3);
  return true;
}

static bool time_capture(const session *opened, const xrt_call *call, CUstream stream) {
  CUcontext context;
  CUgraphExec graph;
  TRY_CUDA(DRIVER(cuStreamGetCtx)(stream, &context));
  TRY_CUDA(DRIVER(cuCtxSetCurrent)(context));
  TRY(capture(opened->contexts[0], call, stream, &graph));
  bool is_timed = time_launches(graph, stream);
  TRY_CUDA(DRIVER(cuGraphExecDestroy)(graph));
  return is_timed;
}

static bool measure_floor(const session_options *options) {
  session *opened;
  xrt_call call;
  xrt_stream stream;
  TRY(session_open(options, &opened) && session_start(opened, false));
  TRY(device_stream_create(opened, &stream) && device_call_create(opened, stream, &call));
  return session_run(opened, &call) == XRT_OK && time_capture(opened, &call, stream);
}

int main(int count, char **words) {
  session_options options = {0};
  bool is_timed =
      argp_parse(&session_argp, count, words, ARGP_IN_ORDER, NULL, &options) == 0 && measure_floor(&options);
  pool_release();
  return is_timed ? EXIT_SUCCESS : EXIT_FAILURE;
}
