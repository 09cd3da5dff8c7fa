/* Building, launching and updating graphs. */
#include "tests/driver/support.h"

static void edges_order_nodes_whenever_they_were_added(void **state) {
  CUgraphNode copy = add_copy(the.graph, NULL, 1, 0);
  CUgraphNode set = add_set(the.graph, NULL, 0, 7);
  OK(cuGraphAddDependencies(the.graph, &set, &copy, NULL, 1));
  FAILS(cuGraphAddDependencies(the.graph, &set, &copy, NULL, 1), INVALID_VALUE, "twice");
  OK(run_graph());
  assert_int_equal(read_word(1), 7);
  OK(cuGraphAddDependencies(the.graph, &copy, &set, NULL, 1));
  FAILS(instantiate(), INVALID_VALUE, "cycle");
}

static void a_missing_edge_gives_a_wrong_answer(void **state) {
  SET("RACES", "0");
  add_set(the.graph, NULL, 0, 7);
  add_copy(the.graph, NULL, 1, 0);
  OK(run_graph());
  assert_int_equal(read_word(1), 0);
}

static void a_child_graph_needs_a_node(void **state) {
  CUgraph child;
  CUgraphNode node;
  OK(cuGraphCreate(&child, 0));
  OK(cuGraphAddChildGraphNode(&node, the.graph, NULL, 0, child));
  OK(cuGraphDestroy(child));
  FAILS(instantiate(), INVALID_VALUE, "no nodes");
}

static void a_missing_edge_is_a_race(void **state) {
  add_set(the.graph, NULL, 0, 7);
  add_copy(the.graph, NULL, 1, 0);
  FAILS(run_graph(), LAUNCH_FAILED,
        "a copy (device 0, graph node 1) reads and a memset (device 0, graph node 0) writes");
}

static void a_wide_graph_has_no_false_race(void **state) {
  CUgraphNode root = add_set(the.graph, NULL, 0, 7);
  CUgraphNode leaves[WORDS - 1];
  for (size_t i = 0; i < WORDS - 1; i++) leaves[i] = add_copy(the.graph, root, i + 1, 0);
  CUgraphNode join;
  OK(cuGraphAddEmptyNode(&join, the.graph, leaves, WORDS - 1));
  add_set(the.graph, join, 0, 8);
  for (int i = 0; i < 3; i++) OK(run_graph());
  assert_int_equal(read_word(100), 7);
}

static void launches_of_one_graph_never_overlap(void **state) {
  add_set(the.graph, NULL, 0, 7);
  OK(instantiate());
  OK(cuGraphLaunch(the.exec, the.stream));
  OK(cuGraphLaunch(the.exec, the.side));
  OK(cuGraphExecDestroy(the.exec));
  the.exec = NULL;
  OK(cuStreamSynchronize(the.side));
  assert_int_equal(read_word(0), 7);
}

static void a_programmatic_edge_joins_only_kernels(void **state) {
  const CUgraphEdgeData edge = {CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC, 0,
                                CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC};
  CUgraphNode set = add_set(the.graph, NULL, 5, 1);
  CUgraphNode first = add_kernel(the.graph, NULL, "store", word(0), 7);
  CUgraphNode second = add_kernel(the.graph, NULL, "wait_and_copy", word(1), word(0));
  FAILS(cuGraphAddDependencies(the.graph, &set, &first, &edge, 1), INVALID_VALUE, "only kernel");
  FAILS(cuGraphAddDependencies(the.graph, &first, &second, &(CUgraphEdgeData){.type = edge.type}, 1),
        INVALID_VALUE, "port");
  OK(cuGraphAddDependencies(the.graph, &first, &second, &edge, 1));
  OK(run_graph());
  assert_int_equal(read_word(1), 7);
}

static void event_nodes_reach_other_streams(void **state) {
  CUgraphNode set = add_set(the.graph, NULL, 0, 7);
  CUgraphNode record;
  OK(cuGraphAddEventRecordNode(&record, the.graph, &set, 1, the.event));
  OK(instantiate());
  OK(cuGraphLaunch(the.exec, the.side));
  OK(cuStreamWaitEvent(the.stream, the.event, 0));
  assert_int_equal(read_word(0), 7);
}

static void a_graph_that_outlives_its_memory_faults(void **state) {
  CUdeviceptr brief;
  OK(cuMemAlloc(&brief, 4));
  const CUDA_MEMCPY3D copy = copy_parameters(word(0), brief, 4);
  CUgraphNode node;
  OK(cuGraphAddMemcpyNode(&node, the.graph, NULL, 0, &copy, the.context));
  OK(cuMemFree(brief));
  FAILS(run_graph(), ILLEGAL_ADDRESS, "it was freed");
}

static void an_update_leaves_earlier_launches_alone(void **state) {
  CUgraphNode node = add_kernel(the.graph, NULL, "store", word(0), 7);
  OK(instantiate());
  OK(cuGraphLaunch(the.exec, the.stream));
  CUDA_KERNEL_NODE_PARAMS parameters;
  OK(cuGraphKernelNodeGetParams(node, &parameters));
  parameters.kernelParams = (void *[]){&(uint64_t){word(1)}, &(uint64_t){8}};
  OK(cuGraphExecKernelNodeSetParams(the.exec, node, &parameters));
  OK(run_graph());
  assert_int_equal(read_word(0), 7);
  assert_int_equal(read_word(1), 8);
  OK(cuGraphDestroy(the.graph));
  the.graph = NULL;
  FAILS(cuGraphExecKernelNodeSetParams(the.exec, node, &parameters), INVALID_VALUE, "not a live node");
}

static CUresult update_copy(CUgraphNode node, CUdeviceptr source, size_t bytes) {
  const CUDA_MEMCPY3D copy = copy_parameters(word(9), source, bytes);
  return cuGraphExecMemcpyNodeSetParams(the.exec, node, &copy, the.context);
}

static void updates_of_copies_and_memsets_can_be_refused(void **state) {
  CUgraphNode set = add_set(the.graph, NULL, 0, 7);
  CUgraphNode copy = add_copy(the.graph, set, 1, 0);
  OK(instantiate());
  FAILS(update_copy(copy, word(2), 0), INVALID_VALUE, "empty");
  FAILS(update_copy(copy, (uintptr_t)the.pinned, 4), INVALID_VALUE, "another kind of memory");
  FAILS(update_copy(set, word(2), 4), INVALID_VALUE, "type");
  FAILS(update_copy(add_copy(the.graph, copy, 1, 0), word(2), 4), INVALID_VALUE, "was not in the graph");
  OK(update_copy(copy, word(2), 4));
  CUDA_MEMSET_NODE_PARAMS fill = set_parameters(2, 8);
  OK(cuGraphExecMemsetNodeSetParams(the.exec, set, &fill, the.context));
  fill.width = 2;
  FAILS(cuGraphExecMemsetNodeSetParams(the.exec, set, &fill, the.context), INVALID_VALUE, "only the address");
  OK(run_graph());
  assert_int_equal(read_word(9), 8);
}

static void a_disabled_node_only_passes_on_its_edges(void **state) {
  CUgraphNode skipped = add_set(the.graph, add_set(the.graph, NULL, 0, 7), 0, 8);
  add_copy(the.graph, skipped, 1, 0);
  OK(instantiate());
  OK(cuGraphNodeSetEnabled(the.exec, skipped, 0));
  OK(run_graph());
  assert_int_equal(read_word(1), 7);
}

static void a_child_graph_is_a_clone_that_can_be_updated(void **state) {
  CUgraph child;
  OK(cuGraphCreate(&child, 0));
  CUgraphNode inner = add_set(child, NULL, 0, 7);
  CUgraphNode node;
  OK(cuGraphAddChildGraphNode(&node, the.graph, NULL, 0, child));
  add_copy(the.graph, node, 1, 0);
  const CUDA_MEMSET_NODE_PARAMS fill = set_parameters(0, 8);
  OK(cuGraphMemsetNodeSetParams(inner, &fill));
  OK(run_graph());
  assert_int_equal(read_word(1), 7);
  OK(cuGraphExecChildGraphNodeSetParams(the.exec, node, child));
  OK(run_graph());
  assert_int_equal(read_word(1), 8);
  add_set(child, NULL, 2, 0);
  FAILS(cuGraphExecChildGraphNodeSetParams(the.exec, node, child), GRAPH_EXEC_UPDATE_FAILURE,
        "number of nodes");
  OK(cuGraphDestroy(child));
}

static CUgraphExecUpdateResult update_whole(uint32_t value, bool with_edge, bool with_copy) {
  CUgraph graph;
  OK(cuGraphCreate(&graph, 0));
  CUgraphNode set = add_set(graph, NULL, 0, value);
  if (with_copy) {
    add_copy(graph, with_edge ? set : NULL, 1, 0);
  } else {
    add_set(graph, set, 1, 0);
  }
  CUgraphExecUpdateResultInfo info;
  const CUresult status = cuGraphExecUpdate(the.exec, graph, &info);
  assert_int_equal(status, info.result ? CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE : CUDA_SUCCESS);
  OK(cuGraphDestroy(graph));
  return info.result;
}

static void a_whole_update_happens_entirely_or_not_at_all(void **state) {
  add_copy(the.graph, add_set(the.graph, NULL, 0, 7), 1, 0);
  OK(instantiate());
  assert_int_equal(update_whole(8, true, true), CU_GRAPH_EXEC_UPDATE_SUCCESS);
  assert_int_equal(update_whole(9, false, true), CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED);
  assert_int_equal(update_whole(9, true, false), CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED);
  OK(run_graph());
  assert_int_equal(read_word(1), 8);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      TEST(edges_order_nodes_whenever_they_were_added),
      TEST(a_missing_edge_gives_a_wrong_answer),
      TEST(a_child_graph_needs_a_node),
      TEST(a_missing_edge_is_a_race),
      TEST(a_wide_graph_has_no_false_race),
      TEST(launches_of_one_graph_never_overlap),
      TEST(a_programmatic_edge_joins_only_kernels),
      TEST(event_nodes_reach_other_streams),
      TEST(a_graph_that_outlives_its_memory_faults),
      TEST(an_update_leaves_earlier_launches_alone),
      TEST(updates_of_copies_and_memsets_can_be_refused),
      TEST(a_disabled_node_only_passes_on_its_edges),
      TEST(a_child_graph_is_a_clone_that_can_be_updated),
      TEST(a_whole_update_happens_entirely_or_not_at_all),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
