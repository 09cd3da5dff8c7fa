#include "runtime/execute/context.h"

xrt_graph_settings xrt_graph_cache_settings(xrt_context *context) {
  xrt_graph_cache *cache = &context->graphs;
  xrt_overlap overlap = cache->overlap;
  overlap.has_no_early_start |= cache->tier == XRT_TIER_NO_OVERLAP;
  return (xrt_graph_settings){.program = context->program,
                              .plan = cache->plan,
                              .stream = context->own_stream,
                              .overlap = overlap,
                              .skips_single = context->executable->options.mode == XRT_MODE_AUTO,
                              .context = context->scope.device->context,
                              .statistics = &context->statistics,
                              .captures = cache->captures,
                              .failure = &cache->failure};
}

static void drop_graphs_of_sets(xrt_context *context) {
  for (size_t i = 0; i < context->sets.count; i++) {
    xrt_graphs_destroy(&context->sets.slots[i]->graphs, context->scope.cuda);
    context->sets.slots[i]->is_ready = false;
  }
}

void xrt_run_drop_graphs(xrt_run *run) {
  xrt_context *context = xrt_context_of(run);
  drop_graphs_of_sets(context);
  CUgraph *captures = context->graphs.captures;
  for (size_t i = 0; captures && i < context->program->position_count; i++) {
    if (captures[i]) (void)context->scope.cuda->cuGraphDestroy(captures[i]);
    captures[i] = NULL;
  }
}

static xrt_status exclude(xrt_context *context, const xrt_thunk *thunk, xrt_error *error) {
  xrt_graph_cache *cache = &context->graphs;
  if (!cache->is_excluded)
    cache->is_excluded = XRT_NEW(&context->scope.arena, bool, context->program->thunk_count);
  if (!cache->is_excluded) return xrt_fail_memory(error);
  cache->is_excluded[thunk->index] = true;
  return XRT_OK;
}

static xrt_status exclude_if_captured(void *object, const xrt_thunk *thunk) {
  xrt_context *context = object;
  return thunk->traits & XRT_THUNK_CAPTURED ? exclude(context, thunk, context->run.error) : XRT_OK;
}

static xrt_status exclude_all_captured(xrt_context *context) {
  return xrt_visit_thunks(&context->program->root, exclude_if_captured, context, context->run.error);
}

/* Drops the graphs, and plans anew for the tier and the exclusions. The captures that ranks share are kept.
 */
static xrt_status replan(xrt_context *context) {
  xrt_graph_cache *cache = &context->graphs;
  drop_graphs_of_sets(context);
  cache->only_launches = false;
  cache->plan = NULL;
  xrt_arena_free(&cache->plan_arena);
  if (cache->tier == XRT_TIER_STREAM) return XRT_OK;
  XRT_TRY(xrt_plan_make_without(context->program, cache->tier < XRT_TIER_NO_CONDITIONALS, cache->is_excluded,
                                &cache->plan_arena, &cache->own_plan, context->run.error));
  cache->plan = &cache->own_plan;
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
  cache->overlap = xrt_overlap_of(executable);
  const xrt_schedule *root = &program->plan.schedules[program->root.index];
  cache->only_launches =
      !program->needs_host && (!root->step_count || (root->step_count == 1 && !root->steps->thunk));
  if (!executable->has_conditional_nodes && program->traits & XRT_THUNK_CONTROL) {
    cache->tier = XRT_TIER_NO_CONDITIONALS;
    context->statistics.fallback =
        "the host drives loops and branches, as conditional nodes need a driver for CUDA 12.8";
  }
  context->run.error = error;
  if (context->options.never_captures) XRT_TRY(exclude_all_captured(context));
  return cache->tier != XRT_TIER_FULL || cache->is_excluded ? replan(context) : XRT_OK;
}

void xrt_graph_cache_close(xrt_context *context) {
  xrt_run_drop_graphs(&context->run);
  xrt_arena_free(&context->graphs.plan_arena);
}

/* The run's error is the driver's refusal. */
static xrt_status explain_fallback(xrt_context *context, const char *outcome) {
  xrt_error *error = context->run.error;
  const char *why = xrt_arena_format(&context->scope.arena, "%s, as the driver refused a graph: %s", outcome,
                                     error->message);
  if (!why) return xrt_fail_memory(error);
  context->statistics.fallback = why;
  return XRT_OK;
}

static xrt_status fall_back_one_tier(xrt_context *context) {
  static const char *const outcomes[] = {
      [XRT_TIER_NO_OVERLAP] = "kernels do not overlap their predecessors",
      [XRT_TIER_NO_CONDITIONALS] = "the host drives loops and branches",
      [XRT_TIER_NO_CAPTURES] = "libraries are called between the graphs",
      [XRT_TIER_STREAM] = "it runs without graphs",
  };
  unsigned traits = context->program->traits;
  xrt_tier tier = context->graphs.tier + 1;
  if (tier == XRT_TIER_NO_CONDITIONALS && !(traits & XRT_THUNK_CONTROL)) tier++;
  if (tier == XRT_TIER_NO_CAPTURES && !(traits & XRT_THUNK_CAPTURED)) tier++;
  XRT_TRY(explain_fallback(context, outcomes[tier]));
  if (tier == XRT_TIER_NO_CAPTURES) XRT_TRY(exclude_all_captured(context));
  context->graphs.tier = tier;
  return replan(context);
}

/* A library that cannot be captured spoils its own capture each time. Another thread spoils any, and its call
 * fails too, so then the attempts become rarer. */
static bool is_worth_another_attempt(xrt_context *context) {
  enum { MAX_REPEATS = 3, MAX_BACKOFF = 1024 };
  xrt_graph_cache *cache = &context->graphs;
  bool is_same = cache->failure.thunk == cache->last_invalidated;
  cache->last_invalidated = cache->failure.thunk;
  cache->repeats = is_same ? cache->repeats + 1 : 0;
  if (!is_same) cache->backoff = XRT_MIN(2 * cache->backoff + 1, (uint64_t)MAX_BACKOFF);
  cache->next_attempt = context->statistics.executions + (is_same ? 1 : cache->backoff);
  return cache->repeats < MAX_REPEATS;
}

static xrt_status build_what_the_driver_allows(xrt_context *context, xrt_buffer_set *set) {
  xrt_graph_cache *cache = &context->graphs;
  /* NCCL needs graphs on all ranks or on none, so a rank cannot go without for a while. */
  bool can_postpone = !cache->captures;
  if (can_postpone && context->statistics.executions < cache->next_attempt) return XRT_OK;
  while (cache->plan) {
    xrt_graph_settings settings = xrt_graph_cache_settings(context);
    xrt_status status = xrt_graphs_build_or_update(&set->graphs, &context->run, &settings, set->has_moved);
    if (status == XRT_OK) break;
    const xrt_thunk *thunk = cache->failure.thunk;
    if (!thunk) {
      XRT_TRY(status == XRT_DEVICE_ERROR ? fall_back_one_tier(context) : status);
    } else if (cache->failure.was_invalidated && is_worth_another_attempt(context)) {
      if (can_postpone) return XRT_OK;
    } else {
      XRT_TRY(explain_fallback(context, "a library is called between the graphs"));
      XRT_TRY(exclude(context, thunk, context->run.error));
      XRT_TRY(replan(context));
    }
  }
  cache->last_invalidated = NULL;
  cache->backoff = cache->next_attempt = 0;
  memset(set->has_moved, 0, context->program->tensor_count);
  set->is_ready = true;
  return XRT_OK;
}

xrt_status xrt_graph_cache_make_ready(xrt_context *context) {
  xrt_buffer_set *set = context->sets.current;
  xrt_run *run = &context->run;
  run->bases = set->bases;
  /* A call that succeeds leaves the caller's error as it was. */
  xrt_error attempt, *error = run->error;
  run->error = &attempt;
  xrt_status status = build_what_the_driver_allows(context, set);
  run->error = error;
  if (status == XRT_OK) return XRT_OK;
  *error = attempt;
  /* A library that timed out in a capture may still be at work, until its watcher stops it. */
  run->stream = context->own_stream;
  xrt_watchers_notify_quietly(&context->watchers, run, XRT_WAIT_POLL);
  return status;
}
