/* Walking groups: which units take part in a pass, and which nodes each follows. */
#include "runtime/execute/recorder.h"

/* A unit with no nodes passes its frontier on. A wider one is first joined in an empty node. */
enum { WIDEST_INHERITED = 4 };

xrt_status xrt_recorder_mismatch(xrt_run *run) {
  return xrt_fail(run->error, XRT_DEVICE_ERROR, "the work no longer matches its graph");
}

xrt_status xrt_recorder_next_entry(xrt_run *run, xrt_entry_kind kind, xrt_graph_entry **out_entry) {
  xrt_recorder *recorder = run->recorder;
  xrt_graph *graph = recorder->graph;
  if (recorder->is_building) {
    *out_entry = XRT_APPEND(&graph->arena, graph->entries, graph->entry_count);
    if (!*out_entry) return xrt_fail_memory(run->error);
    (*out_entry)->kind = kind;
    return XRT_OK;
  }
  if (recorder->cursor == graph->entry_count || graph->entries[recorder->cursor].kind != kind) {
    return xrt_recorder_mismatch(run);
  }
  *out_entry = &graph->entries[recorder->cursor++];
  return XRT_OK;
}

xrt_status xrt_recorder_advance(xrt_run *run, CUgraphNode node, bool is_kernel) {
  xrt_recorder *recorder = run->recorder;
  CUgraphNode *tail = XRT_NEW(&recorder->scratch, CUgraphNode, 1);
  if (!tail) return xrt_fail_memory(run->error);
  *tail = node;
  recorder->latest_kernel = is_kernel ? node : NULL;
  recorder->frontier = (xrt_frontier){tail, 1};
  recorder->node_count++;
  return XRT_OK;
}

/* CUDA refuses a dependency that is listed twice. */
static xrt_status merge(xrt_run *run, xrt_frontier *into, xrt_frontier other) {
  if (!into->count || !other.count) {
    if (other.count) *into = other;
    return XRT_OK;
  }
  CUgraphNode *tails = XRT_NEW(&run->recorder->scratch, CUgraphNode, into->count + other.count);
  if (!tails) return xrt_fail_memory(run->error);
  memcpy(tails, into->nodes, into->count * sizeof *tails);
  size_t count = into->count;
  for (size_t i = 0; i < other.count; i++) {
    size_t same = 0;
    while (same < into->count && tails[same] != other.nodes[i]) same++;
    if (same == into->count) tails[count++] = other.nodes[i];
  }
  *into = (xrt_frontier){tails, count};
  return XRT_OK;
}

static xrt_status narrow(xrt_run *run) {
  xrt_recorder *recorder = run->recorder;
  if (recorder->frontier.count <= WIDEST_INHERITED) return XRT_OK;
  CUgraphNode node;
  XRT_TRY(XRT_CUDA(run->cuda, run->error, cuGraphAddEmptyNode, &node, recorder->target,
                   recorder->frontier.nodes, recorder->frontier.count));
  return xrt_recorder_advance(run, node, false);
}

static xrt_status enqueue_unit(xrt_run *run, const xrt_thunk *thunk) {
  xrt_status status =
      thunk->traits & XRT_THUNK_CAPTURED ? xrt_record_capture(run, thunk) : thunk->kind->enqueue(run, thunk);
  if (status != XRT_OK) xrt_thunk_blame(thunk, run->error);
  return status;
}

static xrt_status build_unit(xrt_run *run, const xrt_unit *unit) {
  xrt_graph *graph = run->recorder->graph;
  size_t at = graph->entry_count;
  xrt_graph_entry *entry;
  XRT_TRY(xrt_recorder_next_entry(run, XRT_ENTRY_UNIT, &entry));
  XRT_TRY(enqueue_unit(run, unit->thunk));
  entry = &graph->entries[at];
  entry->end = graph->entry_count;
  entry->is_relocatable = entry->end == at + 2 && entry[1].kind == XRT_ENTRY_KERNEL &&
                          entry[1].is_relocatable && !unit->is_per_launch;
  return narrow(run);
}

static xrt_status build_chain(xrt_run *run, const xrt_group *group) {
  for (size_t i = 0; i < group->unit_count; i++) XRT_TRY(build_unit(run, &group->units[i]));
  return XRT_OK;
}

static xrt_status build_group(xrt_run *run, const xrt_group *group) {
  xrt_recorder *recorder = run->recorder;
  if (recorder->settings->overlap.is_chain) return build_chain(run, group);
  xrt_frontier entry = recorder->frontier, exit = {0};
  xrt_frontier *exits = XRT_NEW(&recorder->scratch, xrt_frontier, group->unit_count);
  if (!exits) return xrt_fail_memory(run->error);
  for (size_t i = 0; i < group->unit_count; i++) {
    const xrt_unit *unit = &group->units[i];
    recorder->frontier = unit->follows ? (xrt_frontier){0} : entry;
    for (uint64_t rest = unit->follows; rest; rest &= rest - 1) {
      XRT_TRY(merge(run, &recorder->frontier, exits[i - (size_t)__builtin_ctzll(rest)]));
    }
    XRT_TRY(build_unit(run, unit));
    exits[i] = recorder->frontier;
    if (unit->is_last) XRT_TRY(merge(run, &exit, exits[i]));
  }
  recorder->frontier = exit;
  return XRT_OK;
}

static bool needs_update(const xrt_recorder *recorder, const xrt_unit *unit) {
  if (!recorder->has_moved) return unit->is_per_launch;
  for (uint32_t i = 0; i < unit->tensor_count; i++) {
    if (recorder->has_moved[unit->tensors[i]]) return true;
  }
  return false;
}

xrt_status xrt_recorder_update_unit(xrt_run *run, const xrt_unit *unit) {
  xrt_recorder *recorder = run->recorder;
  xrt_graph_entry *entry = NULL;
  XRT_TRY(xrt_recorder_next_entry(run, XRT_ENTRY_UNIT, &entry));
  if (entry->is_relocatable || !needs_update(recorder, unit)) {
    recorder->cursor = entry->end;
    return XRT_OK;
  }
  XRT_TRY(enqueue_unit(run, unit->thunk));
  return recorder->cursor == entry->end ? XRT_OK : xrt_recorder_mismatch(run);
}

static xrt_status update_group(xrt_run *run, const xrt_group *group) {
  for (size_t i = 0; i < group->unit_count; i++) XRT_TRY(xrt_recorder_update_unit(run, &group->units[i]));
  return XRT_OK;
}

xrt_status xrt_record_group(xrt_run *run, const xrt_group *group) {
  return run->recorder->is_building ? build_group(run, group) : update_group(run, group);
}

xrt_status xrt_record_sequence(xrt_run *run, const xrt_sequence *sequence) {
  const xrt_schedule *schedule = &run->recorder->settings->plan->schedules[sequence->index];
  return schedule->step_count ? xrt_record_group(run, &schedule->steps->group) : XRT_OK;
}
