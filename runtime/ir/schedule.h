/* A plan: which thunks go into which graph, and the edges between them. */
#pragma once

#include "runtime/ir/thunk.h"

/* A thunk in a graph, with everything nested in it. */
typedef struct {
  const xrt_thunk *thunk;
  uint64_t follows; /* Bit d is an edge from the unit d places earlier. */
  bool is_last;     /* Nothing follows it. */
  bool is_per_launch;
  uint32_t tensor_count;
  const uint32_t *tensors; /* The inputs and outputs that it uses. */
} xrt_unit;

/* The contents of one graph, or of one sequence inside a unit. */
typedef struct {
  xrt_unit *units;
  size_t unit_count;
  bool is_per_launch;
} xrt_group;

typedef struct {
  const xrt_thunk *thunk;
  const char *reason; /* Completes "it ...". */
} xrt_obstacle;

/* Either a thunk that the host enqueues, or a graph. */
typedef struct {
  const xrt_thunk *thunk;
  xrt_obstacle obstacle;
  xrt_group group;
  uint32_t graph; /* Its place in the plan's `graphs`. */
  bool is_single; /* The group is one launch, which is cheaper without a graph. */
} xrt_step;

/* How a sequence runs. Inside a graph it is one group. With no steps its thunks are simply enqueued. */
typedef struct {
  xrt_step *steps;
  size_t step_count;
} xrt_schedule;

typedef struct {
  xrt_schedule *schedules; /* By sequence. */
  const xrt_step **graphs;
  size_t graph_count;
} xrt_plan;
