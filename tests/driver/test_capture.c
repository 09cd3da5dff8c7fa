/* Stream capture and its prohibitions. */
#include <pthread.h>

#include "tests/driver/support.h"

#define GLOBAL CU_STREAM_CAPTURE_MODE_GLOBAL
#define THREAD_LOCAL CU_STREAM_CAPTURE_MODE_THREAD_LOCAL
#define RELAXED CU_STREAM_CAPTURE_MODE_RELAXED

static void captured_work_runs_only_at_each_launch(void **state) {
  begin_capture(GLOBAL);
  OK(library_increment(the.stream, 0, 0));
  OK(end_capture());
  assert_int_equal(read_word(0), 0);
  OK(run_graph());
  OK(run_graph());
  assert_int_equal(read_word(0), 2);
}

static void a_library_call_is_several_opaque_nodes(void **state) {
  begin_capture(GLOBAL);
  OK(library_increment(the.stream, 0, 0));
  OK(end_capture());
  CUgraphNode nodes[3];
  size_t count = 3;
  OK(cuGraphGetNodes(the.graph, nodes, &count));
  assert_int_equal(count, 2);
  assert_null(nodes[2]);
  CUDA_KERNEL_NODE_PARAMS parameters;
  FAILS(cuGraphKernelNodeGetParams(nodes[1], &parameters), INVALID_VALUE, "library");
}

static void a_captured_upload_reads_its_source_at_replay(void **state) {
  uint32_t value = 1;
  begin_capture(GLOBAL);
  OK(cuMemcpyHtoDAsync(word(0), &value, sizeof value, the.stream));
  OK(end_capture());
  value = 2;
  OK(run_graph());
  assert_int_equal(read_word(0), value);
}

static void events_fork_and_join_a_capture(void **state) {
  begin_capture(GLOBAL);
  OK(set_word(the.stream, 0, 7));
  order_streams(the.stream, the.side);
  OK(copy_word(the.side, 1, 0));
  OK(copy_word(the.stream, 2, 0));
  order_streams(the.side, the.stream);
  OK(copy_word(the.stream, 3, 1));
  OK(end_capture());
  size_t edges;
  OK(cuGraphGetEdges(the.graph, NULL, NULL, NULL, &edges));
  assert_int_equal(edges, 4);
  OK(run_graph());
  assert_int_equal(read_word(3), 7);
  FAILS(cuStreamWaitEvent(the.stream, the.event, 0), INVALID_VALUE, "has ended");
}

static void a_fork_must_be_joined_and_ended_where_it_began(void **state) {
  begin_capture(GLOBAL);
  order_streams(the.stream, the.side);
  OK(set_word(the.side, 0, 7));
  FAILS(end_capture(), STREAM_CAPTURE_UNJOINED, "not waited for");
  begin_capture(GLOBAL);
  order_streams(the.stream, the.side);
  FAILS(cuStreamEndCapture(the.side, &the.graph), STREAM_CAPTURE_UNMATCHED, "another stream");
  FAILS(end_capture(), STREAM_CAPTURE_INVALIDATED, "another stream");
}

static void a_capture_is_isolated(void **state) {
  OK(cuEventRecord(the.event, the.side));
  begin_capture(RELAXED);
  FAILS(cuStreamWaitEvent(the.stream, the.event, 0), STREAM_CAPTURE_ISOLATION, "outside");
  FAILS(end_capture(), STREAM_CAPTURE_INVALIDATED, "outside");
  begin_capture(RELAXED);
  OK(cuStreamBeginCapture(the.side, RELAXED));
  OK(cuEventRecord(the.event, the.side));
  FAILS(cuStreamWaitEvent(the.stream, the.event, 0), STREAM_CAPTURE_MERGE, "merge");
  FAILS(end_capture(), STREAM_CAPTURE_INVALIDATED, "merge");
}

static void the_host_cannot_wait_for_captured_work(void **state) {
  begin_capture(RELAXED);
  FAILS(cuStreamSynchronize(the.stream), STREAM_CAPTURE_UNSUPPORTED, "being captured");
  CUstreamCaptureStatus status;
  OK(cuStreamIsCapturing(the.stream, &status));
  assert_int_equal(status, CU_STREAM_CAPTURE_STATUS_INVALIDATED);
  FAILS(set_word(the.stream, 0, 1), STREAM_CAPTURE_INVALIDATED, "being captured");
  FAILS(end_capture(), STREAM_CAPTURE_INVALIDATED, "being captured");
  begin_capture(RELAXED);
  OK(cuEventRecord(the.event, the.stream));
  FAILS(cuEventQuery(the.event), CAPTURED_EVENT, "in a capture");
  FAILS(cuCtxSynchronize(), STREAM_CAPTURE_UNSUPPORTED, "being captured");
}

static void a_graph_cannot_be_launched_into_a_capture(void **state) {
  OK(instantiate());
  begin_capture(RELAXED);
  FAILS(cuGraphLaunch(the.exec, the.stream), STREAM_CAPTURE_UNSUPPORTED, "cuGraphLaunch");
}

static void the_legacy_stream_stays_out_of_captures(void **state) {
  FAILS(cuStreamBeginCapture(NULL, RELAXED), STREAM_CAPTURE_UNSUPPORTED, "legacy");
  OK(cuStreamBeginCapture(CU_STREAM_PER_THREAD, RELAXED));
  FAILS(set_word(NULL, 0, 1), STREAM_CAPTURE_IMPLICIT, "blocking stream");
  FAILS(cuStreamEndCapture(CU_STREAM_PER_THREAD, NULL), STREAM_CAPTURE_INVALIDATED, "legacy");
}

typedef struct {
  CUstreamCaptureMode mode;
  CUresult result;
} attempt;

static void *allocate_in_mode(void *argument) {
  attempt *self = argument;
  cuCtxSetCurrent(the.context);
  cuThreadExchangeStreamCaptureMode(&self->mode);
  CUdeviceptr memory;
  self->result = cuMemAlloc(&memory, 4);
  if (self->result == CUDA_SUCCESS) self->result = cuMemFree(memory);
  cuThreadExchangeStreamCaptureMode(&self->mode);
  return NULL;
}

static void on_another_thread(void *(*function)(void *), void *argument) {
  pthread_t thread;
  assert_int_equal(pthread_create(&thread, NULL, function, argument), 0);
  assert_int_equal(pthread_join(thread, NULL), 0);
}

static void the_modes_decide_who_may_allocate(void **state) {
  static const struct {
    CUstreamCaptureMode capture, thread;
    bool allowed_here, allowed_elsewhere;
  } rows[] = {
      {GLOBAL, GLOBAL, false, false},      {GLOBAL, THREAD_LOCAL, false, true}, {GLOBAL, RELAXED, true, true},
      {THREAD_LOCAL, GLOBAL, false, true}, {RELAXED, GLOBAL, true, true},
  };
  for (size_t i = 0; i < 2 * sizeof rows / sizeof *rows; i++) {
    const bool here = i % 2;
    attempt allocation = {rows[i / 2].thread};
    begin_capture(rows[i / 2].capture);
    if (here) {
      allocate_in_mode(&allocation);
    } else {
      on_another_thread(allocate_in_mode, &allocation);
    }
    const bool allowed = here ? rows[i / 2].allowed_here : rows[i / 2].allowed_elsewhere;
    assert_int_equal(allocation.result, allowed ? CUDA_SUCCESS : CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    assert_int_equal(end_capture(), allowed ? CUDA_SUCCESS : CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  }
}

static void *end_the_capture(void *result) {
  *(CUresult *)result = cuStreamEndCapture(the.stream, NULL);
  return NULL;
}

static void only_a_relaxed_capture_can_end_on_another_thread(void **state) {
  CUresult result;
  begin_capture(THREAD_LOCAL);
  on_another_thread(end_the_capture, &result);
  assert_int_equal(result, CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD);
  begin_capture(RELAXED);
  on_another_thread(end_the_capture, &result);
  OK(result);
}

static void *synchronize_the_context(void *result) {
  CUstreamCaptureMode mode = RELAXED;
  cuCtxSetCurrent(the.context);
  cuThreadExchangeStreamCaptureMode(&mode);
  *(CUresult *)result = cuCtxSynchronize();
  return NULL;
}

static void no_mode_lets_another_thread_synchronize_the_context(void **state) {
  CUresult result;
  begin_capture(RELAXED);
  on_another_thread(synchronize_the_context, &result);
  assert_int_equal(result, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  FAILS(end_capture(), STREAM_CAPTURE_INVALIDATED, "being captured");
  begin_capture(RELAXED);
  FAILS(cuCtxRecordEvent(the.context, the.event), STREAM_CAPTURE_UNSUPPORTED, "being captured");
  FAILS(end_capture(), STREAM_CAPTURE_INVALIDATED, "being captured");
}

static void a_capture_can_extend_a_graph_and_take_in_added_nodes(void **state) {
  CUgraphNode node = add_set(the.graph, NULL, 0, 7);
  OK(cuStreamBeginCaptureToGraph(the.stream, the.graph, &node, NULL, 1, RELAXED));
  OK(copy_word(the.stream, 1, 0));
  CUstreamCaptureStatus status;
  const CUgraphNode *last;
  size_t count;
  OK(cuStreamGetCaptureInfo(the.stream, &status, NULL, NULL, &last, NULL, &count));
  assert_int_equal(count, 1);
  node = add_copy(the.graph, last[0], 2, 1);
  OK(cuStreamUpdateCaptureDependencies(the.stream, &node, NULL, 1, CU_STREAM_SET_CAPTURE_DEPENDENCIES));
  OK(copy_word(the.stream, 3, 2));
  FAILS(instantiate(), ILLEGAL_STATE, "being captured");
  OK(cuStreamEndCapture(the.stream, NULL));
  OK(run_graph());
  assert_int_equal(read_word(3), 7);
}

static void an_overlapping_launch_is_captured_as_a_programmatic_edge(void **state) {
  begin_capture(RELAXED);
  OK(launch(the.stream, "store", word(0), 7));
  OK(launch_with(the.stream, "copy", word(1), word(0), OVERLAPPING));
  OK(end_capture());
  CUgraphNode from;
  CUgraphNode to;
  size_t count = 1;
  FAILS(cuGraphGetEdges(the.graph, &from, &to, NULL, &count), LOSSY_QUERY, "has data");
  FAILS(run_graph(), LAUNCH_FAILED, "before griddepcontrol.wait");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      TEST(captured_work_runs_only_at_each_launch),
      TEST(a_library_call_is_several_opaque_nodes),
      TEST(a_captured_upload_reads_its_source_at_replay),
      TEST(events_fork_and_join_a_capture),
      TEST(a_fork_must_be_joined_and_ended_where_it_began),
      TEST(a_capture_is_isolated),
      TEST(the_host_cannot_wait_for_captured_work),
      TEST(a_graph_cannot_be_launched_into_a_capture),
      TEST(the_legacy_stream_stays_out_of_captures),
      TEST(the_modes_decide_who_may_allocate),
      TEST(only_a_relaxed_capture_can_end_on_another_thread),
      TEST(no_mode_lets_another_thread_synchronize_the_context),
      TEST(a_capture_can_extend_a_graph_and_take_in_added_nodes),
      TEST(an_overlapping_launch_is_captured_as_a_programmatic_edge),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
