#include "runtime/execute/context.h"

xrt_graph_settings xrt_graph_cache_settings(xrt_context *context) {
  const xrt_graph_cache *cache = &context->graphs;
  return (xrt_graph_settings){.plan = cache->plan,
                              .stream = context->own_stream,
                              .allows_overlap = cache->tier != XRT_TIER_NO_OVERLAP,
                              .skips_single = context->executable->options.mode == XRT_MODE_AUTO,
                              .context = context->scope.device->context,
                              .statistics = &context->statistics,
                              .captures = cache->captures};
}

void xrt_run_drop_graphs(xrt_run *run) {
  xrt_context *context = xrt_context_of(run);
  for (size_t i = 0; i < context->sets.count; i++) {
    xrt_graphs_destroy(&context->sets.slots[i]->graphs, context->scope.cuda);
    context->sets.slots[i]->is_ready = false;
  }
  CUgraph *captures = context->graphs.captures;
  for (size_t i = 0; captures && i < context->program->position_count; i++) {
    if (captures[i]) (void)context->scope.cuda->cuGraphDestroy(captures[i]);
    captures[i] = NULL;
  }
}

/* Drops all graphs and goes on with less. `why` lives as long as the context. */
static xrt_status fall_back(xrt_context *context, xrt_tier tier, const char *why, xrt_error *error) {
  xrt_graph_cache *cache = &context->graphs;
  if (!why) return xrt_fail_memory(error);
  xrt_run_drop_graphs(&context->run);
  if (tier == XRT_TIER_NO_CONDITIONALS) {
    XRT_TRY(xrt_plan_make(context->program, false, &context->scope.arena, &cache->own_plan, error));
    cache->plan = &cache->own_plan;
  } else if (tier == XRT_TIER_STREAM) {
    cache->plan = NULL;
  }
  cache->tier = tier;
  cache->only_launches = false;
  context->statistics.fallback = why;
  return XRT_OK;
}

xrt_status xrt_graph_cache_open(xrt_context *context, xrt_error *error) {
  const xrt_executable *executable = context->executable;
  const xrt_program *program = context->program;
  xrt_graph_cache *cache = &context->graphs;
  if (executable->options.mode == XRT_MODE_STREAM || context->options.observe) {
    cache->tier = XRT_TIER_STREAM;
    cache->only_launches =
        !context->options.observe && !program->needs_host && !(program->traits & XRT_THUNK_CAPTURED);
    return XRT_OK;
  }
  if (program->traits & XRT_THUNK_CAPTURED_ONCE) {
    cache->captures = XRT_NEW(&context->scope.arena, CUgraph, program->position_count);
    if (!cache->captures) return xrt_fail_memory(error);
  }
  cache->plan = &program->plan;
  const xrt_schedule *root = &program->plan.schedules[program->root.index];
  cache->only_launches =
      !program->needs_host && (!root->step_count || (root->step_count == 1 && !root->steps->thunk));
  if (executable->has_conditional_nodes || !(program->traits & XRT_THUNK_CONTROL)) return XRT_OK;
  return fall_back(context, XRT_TIER_NO_CONDITIONALS,
                   "the host drives loops and branches, as conditional nodes need a driver for CUDA 12.8",
                   error);
}

static xrt_status fall_back_one_tier(xrt_context *context, xrt_error *error) {
  static const char *const outcomes[] = {
      [XRT_TIER_NO_OVERLAP] = "kernels do not overlap their predecessors",
      [XRT_TIER_NO_CONDITIONALS] = "the host drives loops and branches",
      [XRT_TIER_STREAM] = "it runs without graphs",
  };
  xrt_tier tier = context->graphs.tier + 1;
  if (tier == XRT_TIER_NO_CONDITIONALS && !(context->program->traits & XRT_THUNK_CONTROL)) tier++;
  const char *why = xrt_arena_format(&context->scope.arena, "%s, as the driver refused a graph: %s",
                                     outcomes[tier], error->message);
  return fall_back(context, tier, why, error);
}

xrt_status xrt_graph_cache_make_ready(xrt_context *context) {
  xrt_buffer_set *set = context->sets.current;
  xrt_run *run = &context->run;
  XRT_TRY(xrt_context_relax_capture(context));
  run->bases = set->bases;
  /* A call that succeeds leaves the caller's error as it was. */
  xrt_error attempt, *error = run->error;
  run->error = &attempt;
  xrt_status status = XRT_OK;
  while (context->graphs.plan) {
    xrt_graph_settings settings = xrt_graph_cache_settings(context);
    status = xrt_graphs_build_or_update(&set->graphs, run, &settings, set->has_moved);
    if (status != XRT_DEVICE_ERROR) break;
    status = fall_back_one_tier(context, &attempt);
    if (status != XRT_OK) break;
  }
  run->error = error;
  if (status != XRT_OK) {
    *error = attempt;
    /* A library that timed out in a capture may still be at work, until its watcher stops it. */
    run->stream = context->own_stream;
    xrt_watchers_notify_quietly(&context->watchers, run, XRT_WAIT_POLL);
    return status;
  }
  memset(set->has_moved, 0, context->program->tensor_count);
  set->is_ready = true;
  return XRT_OK;
}
