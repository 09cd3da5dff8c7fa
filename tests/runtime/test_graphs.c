/* Graphs: how many are launched, built and updated, and what happens when the driver will not have them. */
#include <string.h>

#include "tests/runtime/request.h"

static void loops_and_branches_are_one_launch(void **state) {
  const char *names[] = {"0.10.2/transformer_generate", "0.9.2/transformer_generate",
                         "0.10.2/nested_control",       "0.9.2/nested_control",
                         "0.10.2/scan_layers",          "0.9.2/scan_dynamic_slice",
                         "0.10.2/cond_switch"};
  for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
    service s;
    request r;
    service_open(names[i], XRT_MODE_AUTO, NULL, &s);
    request_open(&s, &r);
    MUST(xrt_context_bind, BUFFERS(&s, &r));
    xrt_emulator_reset_calls();
    MUST(xrt_execute, BUFFERS(&s, &r), s.stream);
    assert_int_equal(xrt_emulator_calls("cuGraphLaunch"), 1);
    /* The others find, push and pop the CUDA context, and ask whether the stream is being captured. */
    assert_int_equal(xrt_emulator_calls(NULL), 5);
    assert_int_equal(s.statistics->host_waits, 0);
    assert_null(s.statistics->fallback);
    request_check(&s, &r);
    request_close(&s, &r);
    service_close(&s);
  }
}

static void results_follow_the_pointers(void **state) {
  const char *names[] = {"0.10.2/mlp_cublaslt",      "0.9.2/mlp_cublas",         "0.10.2/nested_control",
                         "0.9.2/scan_dynamic_slice", "0.10.2/host_offload",      "0.10.2/host_compute",
                         "0.10.2/triangular_solve",  "0.10.2/conv_engine_named", "0.10.2/linalg_solve"};
  for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
    service s;
    request sets[2];
    service_open(names[i], XRT_MODE_GRAPH, NULL, &s);
    request_open(&s, &sets[0]);
    request_open(&s, &sets[1]);
    request_run(&s, &sets[0]);
    uint64_t builds = s.statistics->graph_builds;
    /* A node that kept an old address would now reach freed memory. */
    request_close(&s, &sets[0]);
    request_run(&s, &sets[1]);
    assert_int_equal(s.statistics->graph_builds, builds);
    assert_true(s.statistics->node_updates > 0);
    assert_null(s.statistics->fallback);
    request_close(&s, &sets[1]);
    service_close(&s);
  }
}

static void a_new_set_touches_only_the_nodes_that_use_it(void **state) {
  service s;
  request first, second;
  service_open("0.10.2/mlp_cublas", XRT_MODE_GRAPH, NULL, &s);
  request_open(&s, &first);
  request_open(&s, &second);
  request_run(&s, &first);
  request mixed = first;
  mixed.inputs[0] = second.inputs[0];
  request_run(&s, &mixed);
  assert_int_equal(s.statistics->node_updates, 1);
  request_close(&s, &first);
  request_close(&s, &second);
  service_close(&s);
}

static void recurring_sets_cost_nothing_and_graphs_are_bounded(void **state) {
  enum { LIMIT = 4, SETS = 12 };
  service s;
  request sets[SETS];
  xrt_context_options options = {sizeof options, .max_buffer_sets = LIMIT};
  service_open("0.10.2/mlp", XRT_MODE_GRAPH, &options, &s);
  for (size_t i = 0; i < SETS; i++) request_open(&s, &sets[i]);
  for (size_t i = 0; i < 6; i++) request_run(&s, &sets[i % 3]);
  xrt_context_statistics warm = *s.statistics;
  for (size_t i = 0; i < 9; i++) request_run(&s, &sets[i * i % 3]);
  assert_int_equal(s.statistics->node_updates, warm.node_updates);
  assert_int_equal(s.statistics->graph_builds, warm.graph_builds);

  MUST(xrt_context_bind, BUFFERS(&s, &sets[0]));
  for (size_t i = 0; i < 2 * SETS; i++) request_run(&s, &sets[1 + i % (SETS - 1)]);
  assert_int_equal(xrt_emulator_live("graph exec"), LIMIT);
  warm = *s.statistics;
  request_run(&s, &sets[0]);
  assert_int_equal(s.statistics->node_updates, warm.node_updates);
  for (size_t i = 0; i < SETS; i++) request_close(&s, &sets[i]);
  service_close(&s);
}

static void a_single_kernel_needs_no_graph(void **state) {
  for (xrt_mode mode = XRT_MODE_AUTO; mode <= XRT_MODE_GRAPH; mode++) {
    service s;
    request r;
    service_open("0.10.2/add", mode, NULL, &s);
    request_open(&s, &r);
    request_run(&s, &r);
    assert_int_equal(s.statistics->graph_launches, mode == XRT_MODE_GRAPH);
    request_close(&s, &r);
    service_close(&s);
  }
}

static void a_lesser_driver_gives_the_same_result(void **state) {
  const struct {
    const char *setting, *value, *fallback;
    bool has_graphs;
  } drivers[] = {
      {"DRIVER_VERSION", "12040", "need a driver for CUDA 12.8", true},
      {"REFUSE", "cuGraphConditionalHandleCreate", "the host drives loops and branches", true},
      {"REFUSE", "cuGraphInstantiateWithFlags", "without graphs", false},
      {"REFUSE", "cuGraphExecKernelNodeSetParams_v2", NULL, true},
  };
  const char *names[] = {"0.10.2/nested_control", "0.9.2/while_dynamic"};
  for (size_t i = 0; i < 2 * (sizeof drivers / sizeof *drivers); i++) {
    service s;
    request first, second;
    assert_true(xrt_emulator_set(drivers[i / 2].setting, drivers[i / 2].value));
    service_open(names[i % 2], XRT_MODE_GRAPH, NULL, &s);
    request_open(&s, &first);
    request_open(&s, &second);
    request_run(&s, &first);
    request_run(&s, &second);
    const char *fallback = drivers[i / 2].fallback;
    assert_true(fallback ? strstr(s.statistics->fallback, fallback) != NULL : !s.statistics->fallback);
    assert_int_equal(s.statistics->graph_launches > 0, drivers[i / 2].has_graphs);
    request_close(&s, &first);
    request_close(&s, &second);
    service_close(&s);
    assert_true(xrt_emulator_set(drivers[i / 2].setting, NULL));
  }
}

static void a_library_that_cannot_be_captured_leaves_the_other_graphs(void **state) {
  const struct {
    const char *refused;
    bool never_captures;
  } cases[] = {{"cuStreamBeginCapture_v2"}, {"cuGraphAddChildGraphNode"}, {NULL, true}};
  for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
    service s;
    request r;
    xrt_context_options options = {sizeof options, .never_captures = cases[i].never_captures};
    assert_true(xrt_emulator_set("REFUSE", cases[i].refused));
    service_open("0.10.2/mlp_cublas", XRT_MODE_GRAPH, &options, &s);
    request_open(&s, &r);
    xrt_emulator_reset_calls();
    request_run(&s, &r);
    assert_int_equal(s.statistics->graph_launches, 1);
    if (cases[i].never_captures) {
      assert_int_equal(xrt_emulator_calls("cuStreamBeginCapture_v2"), 0);
    } else {
      assert_non_null(strstr(s.statistics->fallback, "a library is called between the graphs"));
    }
    request_close(&s, &r);
    service_close(&s);
  }
}

static void a_spoiled_capture_is_tried_again(void **state) {
  for (uint64_t spoiled = 1; spoiled <= 4; spoiled += 3) {
    service s;
    request r;
    service_open("0.10.2/mlp_cublaslt", XRT_MODE_GRAPH, NULL, &s);
    request_open(&s, &r);
    xrt_emulator_spoil_captures(spoiled);
    request_run(&s, &r);
    assert_int_equal(s.statistics->graph_launches, 0);
    for (uint64_t i = 0; i < spoiled; i++) request_run(&s, &r);
    /* One that is spoiled every time is the library's own doing, and costs only that thunk its graph. */
    assert_true(s.statistics->graph_launches > 0);
    assert_int_equal(s.statistics->fallback != NULL, spoiled == 4);
    request_close(&s, &r);
    service_close(&s);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(loops_and_branches_are_one_launch),
      cmocka_unit_test(results_follow_the_pointers),
      cmocka_unit_test(a_new_set_touches_only_the_nodes_that_use_it),
      cmocka_unit_test(recurring_sets_cost_nothing_and_graphs_are_bounded),
      cmocka_unit_test(a_single_kernel_needs_no_graph),
      cmocka_unit_test(a_library_that_cannot_be_captured_leaves_the_other_graphs),
      cmocka_unit_test(a_spoiled_capture_is_tried_again),
      cmocka_unit_test(a_lesser_driver_gives_the_same_result),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
