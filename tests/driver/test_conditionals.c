/* Conditional nodes. */
#include "tests/driver/support.h"

#define MINUS_ONE UINT32_MAX

typedef struct {
  CUgraphNode node;
  CUgraph *bodies;
} conditional;

static CUgraphConditionalHandle make_handle(CUgraph graph, unsigned initial, unsigned flags) {
  CUgraphConditionalHandle handle;
  OK(cuGraphConditionalHandleCreate(&handle, graph, the.context, initial, flags));
  return handle;
}

static CUresult try_conditional(CUgraph graph, CUgraphNode after, CUgraphConditionalHandle handle,
                                CUgraphConditionalNodeType type, unsigned size, conditional *out) {
  CUgraphNodeParams parameters = {CU_GRAPH_NODE_TYPE_CONDITIONAL,
                                  .conditional = {handle, type, size, NULL, the.context}};
  const CUresult status = cuGraphAddNode(&out->node, graph, &after, NULL, after != NULL, &parameters);
  out->bodies = parameters.conditional.phGraph_out;
  return status;
}

static conditional add_conditional(CUgraph graph, CUgraphNode after, CUgraphConditionalHandle handle,
                                   CUgraphConditionalNodeType type, unsigned size) {
  conditional added;
  OK(try_conditional(graph, after, handle, type, size, &added));
  return added;
}

static CUgraph add_body_that_always_runs(void) {
  const CUgraphConditionalHandle handle = make_handle(the.graph, 1, CU_GRAPH_COND_ASSIGN_DEFAULT);
  return add_conditional(the.graph, NULL, handle, CU_GRAPH_COND_TYPE_IF, 1).bodies[0];
}

/* Word 0 is the condition, and branch i sets word 1 to 10 + i. */
static void build_branches(CUgraphConditionalNodeType type, unsigned size) {
  const CUgraphConditionalHandle handle = make_handle(the.graph, 0, 0);
  CUgraphNode set = add_kernel(the.graph, add_set(the.graph, NULL, 1, 0), "set_condition", handle, word(0));
  const conditional branches = add_conditional(the.graph, set, handle, type, size);
  for (unsigned i = 0; i < size; i++) add_set(branches.bodies[i], NULL, 1, 10 + i);
}

static uint32_t run_branch(uint32_t condition) {
  OK(set_word(the.stream, 0, condition));
  OK(run_graph());
  return read_word(1);
}

static void an_if_runs_its_body_or_nothing(void **state) {
  build_branches(CU_GRAPH_COND_TYPE_IF, 1);
  assert_int_equal(run_branch(5), 10);
  assert_int_equal(run_branch(0), 0);
}

static void an_else_runs_for_zero(void **state) {
  build_branches(CU_GRAPH_COND_TYPE_IF, 2);
  assert_int_equal(run_branch(1), 10);
  assert_int_equal(run_branch(0), 11);
}

static void a_switch_runs_nothing_out_of_range(void **state) {
  build_branches(CU_GRAPH_COND_TYPE_SWITCH, 3);
  assert_int_equal(run_branch(0), 10);
  assert_int_equal(run_branch(2), 12);
  assert_int_equal(run_branch(3), 0);
}

/* A loop that counts a word down to zero. Returns the body's last node. */
static CUgraphNode add_countdown(CUgraph graph, CUgraphNode after, size_t counter, CUgraph *out_body) {
  const CUgraphConditionalHandle handle = make_handle(graph, 1, CU_GRAPH_COND_ASSIGN_DEFAULT);
  CUgraph body = *out_body = add_conditional(graph, after, handle, CU_GRAPH_COND_TYPE_WHILE, 1).bodies[0];
  return add_kernel(body, add_kernel(body, NULL, "add", word(counter), MINUS_ONE), "set_condition", handle,
                    word(counter));
}

static void a_default_is_applied_once_for_each_launch(void **state) {
  CUgraph outer;
  CUgraph inner;
  add_countdown(the.graph, add_set(the.graph, NULL, 0, 3), 0, &outer);
  add_countdown(outer, add_set(outer, NULL, 1, 4), 1, &inner);
  add_kernel(inner, NULL, "add", word(2), 1);
  OK(run_graph());
  assert_int_equal(read_word(2), 4); /* not 12: the inner condition stays 0 after the first turn */
  OK(run_graph());
  assert_int_equal(read_word(2), 8);
}

static void a_condition_needs_a_value(void **state) {
  add_conditional(the.graph, NULL, make_handle(the.graph, 1, 0), CU_GRAPH_COND_TYPE_IF, 1);
  FAILS(run_graph(), LAUNCH_FAILED, "no default");
}

static void setting_a_condition_without_an_edge_is_a_race(void **state) {
  const CUgraphConditionalHandle handle = make_handle(the.graph, 0, CU_GRAPH_COND_ASSIGN_DEFAULT);
  add_kernel(the.graph, NULL, "set_condition", handle, word(0));
  add_conditional(the.graph, NULL, handle, CU_GRAPH_COND_TYPE_IF, 1);
  FAILS(run_graph(), LAUNCH_FAILED, "the same condition");
}

static void handles_and_sizes_are_checked(void **state) {
  conditional added;
  const CUgraphConditionalHandle handle = make_handle(the.graph, 0, 0);
  FAILS(instantiate(), INVALID_VALUE, "has no conditional node");
  FAILS(try_conditional(the.graph, NULL, handle, CU_GRAPH_COND_TYPE_WHILE, 2, &added), INVALID_VALUE, "size");
  FAILS(try_conditional(the.graph, NULL, handle + 1, CU_GRAPH_COND_TYPE_IF, 1, &added), INVALID_VALUE,
        "not made for");
  add_conditional(the.graph, NULL, handle, CU_GRAPH_COND_TYPE_IF, 1);
  FAILS(try_conditional(the.graph, NULL, handle, CU_GRAPH_COND_TYPE_IF, 1, &added), INVALID_VALUE, "already");
}

static void older_drivers_have_fewer_conditionals(void **state) {
  const CUgraphConditionalHandle handle = make_handle(the.graph, 0, 0);
  conditional added;
  SET("DRIVER_VERSION", "12040");
  FAILS(try_conditional(the.graph, NULL, handle, CU_GRAPH_COND_TYPE_SWITCH, 1, &added), NOT_SUPPORTED,
        "12080");
  FAILS(try_conditional(the.graph, NULL, handle, CU_GRAPH_COND_TYPE_IF, 2, &added), NOT_SUPPORTED, "12080");
  SET("DRIVER_VERSION", "12020");
  FAILS(try_conditional(the.graph, NULL, handle, CU_GRAPH_COND_TYPE_IF, 1, &added), NOT_SUPPORTED, "12030");
}

static void such_a_graph_is_one_of_a_kind(void **state) {
  FAILS(cuGraphDestroy(add_body_that_always_runs()), INVALID_VALUE, "belongs to a node");
  CUgraph other;
  FAILS(cuGraphClone(&other, the.graph), NOT_SUPPORTED, "cloned");
  OK(cuGraphCreate(&other, 0));
  CUgraphNode node;
  FAILS(cuGraphAddChildGraphNode(&node, other, NULL, 0, the.graph), NOT_SUPPORTED, "child");
  OK(cuGraphDestroy(other));
  OK(instantiate());
  FAILS(instantiate(), NOT_SUPPORTED, "only one instantiation");
  OK(cuGraphExecDestroy(the.exec));
  OK(instantiate());
}

static CUresult instantiate_with_library_call(unsigned flags) {
  OK(cuStreamBeginCaptureToGraph(the.stream, add_body_that_always_runs(), NULL, NULL, 0,
                                 CU_STREAM_CAPTURE_MODE_GLOBAL));
  OK(library_increment(the.stream, 0, flags));
  OK(cuStreamEndCapture(the.stream, NULL));
  return instantiate();
}

static void a_body_can_hold_a_library_call(void **state) {
  OK(instantiate_with_library_call(0));
  OK(run_graph());
  assert_int_equal(read_word(0), 1);
}

static void a_body_cannot_hold_allocations(void **state) {
  FAILS(instantiate_with_library_call(EMU_CAPTURES_ALLOCATION), INVALID_VALUE, "holds only");
}

static void a_body_cannot_hold_events(void **state) {
  FAILS(instantiate_with_library_call(EMU_CAPTURES_EVENTS), INVALID_VALUE, "holds only");
}

static void a_body_cannot_copy_pageable_memory(void **state) {
  static uint32_t pageable;
  const CUDA_MEMCPY3D copy = copy_parameters(word(0), (uintptr_t)&pageable, sizeof pageable);
  CUgraphNode node;
  OK(cuGraphAddMemcpyNode(&node, add_body_that_always_runs(), NULL, 0, &copy, the.context));
  FAILS(instantiate(), INVALID_VALUE, "pageable");
}

static void a_node_in_a_body_can_be_updated(void **state) {
  CUgraphNode node = add_set(add_body_that_always_runs(), NULL, 0, 7);
  OK(instantiate());
  const CUDA_MEMSET_NODE_PARAMS fill = set_parameters(0, 8);
  OK(cuGraphExecMemsetNodeSetParams(the.exec, node, &fill, the.context));
  OK(run_graph());
  assert_int_equal(read_word(0), 8);
}

static void with_computing_off_a_script_steers_loops(void **state) {
  SET("COMPUTE", "0");
  SET("SCALARS", "1,1,0");
  CUgraph body;
  add_countdown(the.graph, NULL, 0, &body);
  /* Each turn moves the list in pinned memory down by one place. */
  the.pinned[3] = 7;
  CUgraphNode last = NULL;
  for (size_t i = 0; i < 3; i++) {
    const CUDA_MEMCPY3D copy = copy_parameters((uintptr_t)&the.pinned[i], (uintptr_t)&the.pinned[i + 1], 4);
    OK(cuGraphAddMemcpyNode(&last, body, &last, i > 0, &copy, the.context));
  }
  OK(run_graph());
  assert_memory_equal(the.pinned, ((uint32_t[]){0, 7, 7, 7}), 4 * sizeof(uint32_t));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      TEST(an_if_runs_its_body_or_nothing),
      TEST(an_else_runs_for_zero),
      TEST(a_switch_runs_nothing_out_of_range),
      TEST(a_default_is_applied_once_for_each_launch),
      TEST(a_condition_needs_a_value),
      TEST(setting_a_condition_without_an_edge_is_a_race),
      TEST(handles_and_sizes_are_checked),
      TEST(older_drivers_have_fewer_conditionals),
      TEST(such_a_graph_is_one_of_a_kind),
      TEST(a_body_can_hold_a_library_call),
      TEST(a_body_cannot_hold_allocations),
      TEST(a_body_cannot_hold_events),
      TEST(a_body_cannot_copy_pageable_memory),
      TEST(a_node_in_a_body_can_be_updated),
      TEST(with_computing_off_a_script_steers_loops),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
