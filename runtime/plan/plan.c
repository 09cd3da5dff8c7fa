#include "runtime/plan/plan.h"

#include <stdlib.h>

#include "runtime/plan/edges.h"

/* What keeps a thunk, with all that is nested in it, out of a graph and out of a conditional body. */
typedef struct {
  xrt_obstacle graph, body;
  xrt_obstacle outer_loop; /* A thunk that reads the iteration of a loop outside this one. */
  uint32_t loop_reach;
  bool uses_tensor;
} limits;

typedef struct {
  const xrt_program *program;
  xrt_arena *arena;
  xrt_error *error;
  xrt_plan *plan;
  limits *limits; /* By position. */
  bool has_conditional_nodes;
  const bool *is_refused;
} planner;

static void keep_first(xrt_obstacle *kept, xrt_obstacle other) {
  if (!kept->reason) *kept = other;
}

static bool uses_tensor(const xrt_program *program, const xrt_thunk *thunk) {
  for (size_t i = 0; i < thunk->use_count; i++) {
    xrt_allocation_kind kind = program->allocations[thunk->uses[i].slice.allocation].kind;
    if (kind == XRT_ALLOCATION_INPUT || kind == XRT_ALLOCATION_OUTPUT) return true;
  }
  return false;
}

static const limits *find_limits(const planner *p, const xrt_thunk *thunk) {
  limits *own = &p->limits[thunk->position];
  *own = (limits){{thunk, thunk->graph_reason},
                  {thunk, thunk->body_reason},
                  {thunk, "takes a slice that moves with a loop which the host drives"},
                  thunk->loop_reach,
                  uses_tensor(p->program, thunk)};
  if (p->is_refused && p->is_refused[thunk->index]) {
    keep_first(&own->graph, (xrt_obstacle){thunk, "was refused by the driver in a graph"});
  }
  if (thunk->traits & XRT_THUNK_PER_LAUNCH) {
    keep_first(&own->body, (xrt_obstacle){thunk, "needs new values each time that it runs"});
  }
  uint32_t own_loops = (thunk->traits & XRT_THUNK_LOOP) != 0;
  for (size_t i = 0; i < thunk->child_count; i++) {
    for (size_t j = 0; j < thunk->children[i].count; j++) {
      const limits *child = find_limits(p, thunk->children[i].thunks[j]);
      keep_first(&own->graph, thunk->traits & XRT_THUNK_CONTROL ? child->body : child->graph);
      keep_first(&own->body, child->body);
      own->uses_tensor |= child->uses_tensor;
      if (child->loop_reach > own->loop_reach + own_loops) {
        own->loop_reach = child->loop_reach - own_loops;
        own->outer_loop = child->outer_loop;
      }
    }
  }
  if (thunk->traits & XRT_THUNK_CONTROL && !p->has_conditional_nodes) {
    keep_first(&own->graph, (xrt_obstacle){thunk, "needs conditional nodes"});
  }
  if (thunk->traits & XRT_THUNK_CAPTURED_ONCE && own->uses_tensor) {
    keep_first(&own->graph,
               (xrt_obstacle){thunk, "gives NCCL an input or output, which can move on one rank alone"});
  }
  keep_first(&own->body, own->graph);
  return own;
}

static xrt_obstacle obstacle_of(const planner *p, const xrt_thunk *thunk) {
  const limits *own = &p->limits[thunk->position];
  return own->graph.reason || !own->loop_reach ? own->graph : own->outer_loop;
}

static xrt_status add_step(planner *p, xrt_schedule *schedule, xrt_step step) {
  xrt_step *added = XRT_APPEND(p->arena, schedule->steps, schedule->step_count);
  if (!added) return xrt_fail_memory(p->error);
  *added = step;
  return XRT_OK;
}

static xrt_status add_unit(planner *p, xrt_schedule *schedule, const xrt_thunk *thunk) {
  if (!schedule->step_count || schedule->steps[schedule->step_count - 1].thunk) {
    XRT_TRY(add_step(p, schedule, (xrt_step){0}));
  }
  xrt_group *group = &schedule->steps[schedule->step_count - 1].group;
  xrt_unit *unit = XRT_APPEND(p->arena, group->units, group->unit_count);
  if (!unit) return xrt_fail_memory(p->error);
  unit->thunk = thunk;
  return XRT_OK;
}

static xrt_status schedule_sequence(planner *p, const xrt_sequence *sequence, bool is_in_graph);

static xrt_status place_thunks(planner *p, const xrt_sequence *sequence, bool is_in_graph,
                               xrt_schedule *schedule) {
  for (size_t i = 0; i < sequence->count; i++) {
    const xrt_thunk *thunk = sequence->thunks[i];
    if (thunk->traits & XRT_THUNK_TRANSPARENT) {
      for (size_t j = 0; j < thunk->child_count; j++) {
        XRT_TRY(place_thunks(p, &thunk->children[j], is_in_graph, schedule));
      }
      continue;
    }
    xrt_obstacle obstacle = obstacle_of(p, thunk);
    bool is_unit = is_in_graph || !obstacle.reason;
    XRT_TRY(is_unit ? add_unit(p, schedule, thunk) : add_step(p, schedule, (xrt_step){thunk, obstacle}));
    /* Other children are captured with their parent, or run on addresses that it moves. */
    bool plans_children = is_unit ? !(thunk->traits & XRT_THUNK_CAPTURED) : thunk->traits & XRT_THUNK_CONTROL;
    for (size_t j = 0; j < thunk->child_count && plans_children; j++) {
      XRT_TRY(schedule_sequence(p, &thunk->children[j], is_unit));
    }
  }
  return XRT_OK;
}

static xrt_status number_graph(planner *p, xrt_step *step) {
  const xrt_thunk *first = step->group.units[0].thunk;
  step->is_single =
      step->group.unit_count == 1 && !first->child_count && !(first->traits & XRT_THUNK_CAPTURED);
  step->graph = (uint32_t)p->plan->graph_count;
  const xrt_step **added = XRT_APPEND(p->arena, p->plan->graphs, p->plan->graph_count);
  if (!added) return xrt_fail_memory(p->error);
  *added = step;
  return XRT_OK;
}

static xrt_status schedule_sequence(planner *p, const xrt_sequence *sequence, bool is_in_graph) {
  xrt_schedule *schedule = &p->plan->schedules[sequence->index];
  XRT_TRY(place_thunks(p, sequence, is_in_graph, schedule));
  for (size_t i = 0; i < schedule->step_count; i++) {
    xrt_step *step = &schedule->steps[i];
    if (step->thunk) continue;
    XRT_TRY(xrt_group_connect(p->program, &step->group, p->arena, p->error));
    if (!is_in_graph) XRT_TRY(number_graph(p, step));
  }
  return XRT_OK;
}

xrt_status xrt_plan_make_without(const xrt_program *program, bool has_conditional_nodes,
                                 const bool *is_refused, xrt_arena *arena, xrt_plan *out_plan,
                                 xrt_error *error) {
  *out_plan = (xrt_plan){XRT_NEW(arena, xrt_schedule, program->sequence_count)};
  if (!out_plan->schedules) return xrt_fail_memory(error);
  planner p = {.program = program,
               .arena = arena,
               .error = error,
               .plan = out_plan,
               .limits = calloc(program->position_count + 1, sizeof(limits)),
               .has_conditional_nodes = has_conditional_nodes,
               .is_refused = is_refused};
  if (!p.limits) return xrt_fail_memory(error);
  for (size_t i = 0; i < program->root.count; i++) find_limits(&p, program->root.thunks[i]);
  xrt_status status = schedule_sequence(&p, &program->root, false);
  free(p.limits);
  return status;
}
