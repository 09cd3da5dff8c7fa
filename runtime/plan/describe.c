/* What a plan tells people about each thunk. The first of a thunk's unrolled copies stands for them all. */
#include "runtime/plan/plan.h"

static xrt_status describe_group(xrt_program *program, const xrt_group *group, xrt_error *error) {
  for (size_t i = 0; i < group->unit_count; i++) {
    const xrt_unit *unit = &group->units[i];
    if (unit->thunk->is_repeat) continue;
    xrt_thunk_info *info = &program->thunk_infos[unit->thunk->index];
    size_t *dependencies = XRT_NEW(&program->arena, size_t, (size_t)__builtin_popcountll(unit->follows));
    if (!dependencies) return xrt_fail_memory(error);
    info->dependencies = dependencies;
    for (uint64_t rest = unit->follows; rest; rest &= rest - 1) {
      size_t index = group->units[i - (size_t)__builtin_ctzll(rest)].thunk->index, listed = 0;
      while (listed < info->dependency_count && dependencies[listed] != index) listed++;
      /* An edge from an earlier iteration of an unrolled loop could close a cycle among the thunks. */
      bool is_earlier = index < XRT_MIN(unit->thunk->index, program->info.thunk_count);
      if (is_earlier && listed == info->dependency_count) dependencies[info->dependency_count++] = index;
    }
  }
  return XRT_OK;
}

static xrt_status describe_direct_step(xrt_program *program, const xrt_step *step, xrt_error *error) {
  const xrt_thunk *thunk = step->thunk;
  xrt_thunk_info *info = &program->thunk_infos[thunk->index];
  if (info->graph_reason) return XRT_OK;
  info->graph_reason = step->obstacle.thunk == thunk
                           ? xrt_arena_format(&program->arena, "it %s", step->obstacle.reason)
                           : xrt_arena_format(&program->arena, "it holds thunk %u, which %s",
                                              step->obstacle.thunk->index, step->obstacle.reason);
  if (!info->graph_reason) return xrt_fail_memory(error);
  if (!(thunk->traits & XRT_THUNK_PREDICATED)) return XRT_OK;
  info->host_reason =
      xrt_arena_format(&program->arena, "the host reads its predicate, as %s", info->graph_reason);
  return info->host_reason ? XRT_OK : xrt_fail_memory(error);
}

static xrt_status describe_thunk(xrt_program *program, const xrt_thunk *thunk, xrt_error *error) {
  xrt_thunk_info *info = &program->thunk_infos[thunk->index];
  info->kind = thunk->kind->name;
  info->annotation = thunk->annotation;
  info->detail = thunk->detail ? thunk->detail : "";
  info->id = thunk->id;
  if (!thunk->host_reason) return XRT_OK;
  info->host_reason = xrt_arena_format(&program->arena, "it %s", thunk->host_reason);
  return info->host_reason ? XRT_OK : xrt_fail_memory(error);
}

xrt_status xrt_plan_describe(xrt_program *program, const xrt_program *planned, xrt_error *error) {
  for (size_t i = 0; i < program->thunk_count; i++)
    XRT_TRY(describe_thunk(program, program->thunks[i], error));
  for (size_t i = 0; i < planned->sequence_count; i++) {
    const xrt_schedule *schedule = &planned->plan.schedules[i];
    for (const xrt_step *step = schedule->steps; step < schedule->steps + schedule->step_count; step++) {
      XRT_TRY(step->thunk ? describe_direct_step(program, step, error)
                          : describe_group(program, &step->group, error));
    }
  }
  return XRT_OK;
}
