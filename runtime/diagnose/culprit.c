#include "runtime/diagnose/culprit.h"

#include <inttypes.h>
#include <stdio.h>

enum { STREAM, GRAPH, MODE_COUNT };

typedef struct {
  const xrt_thunk_record *record;
  size_t position, rank;
} culprit;

/* Passes keep the thunks' numbers, but drop, move and unroll some. So the Nth run of a thunk in one mode goes
 * with its Nth run in the other, if it has as many in both and holds no other thunks. */
typedef struct {
  size_t run_counts[MODE_COUNT];
  size_t next; /* One more than the position of its next run in graph mode. */
  bool has_children;
} thunk_runs;

static xrt_status find_first(const xrt_program *program, const xrt_thunk_records *const lists[MODE_COUNT],
                             xrt_arena *arena, culprit *first, size_t rank, xrt_error *error) {
  size_t count = xrt_program_get_info(program)->thunk_count;
  thunk_runs *thunks = XRT_NEW(arena, thunk_runs, count);
  size_t *later = XRT_NEW(arena, size_t, lists[GRAPH]->count);
  if (!thunks || !later) return xrt_fail_memory(error);
  for (size_t i = 0; i < count; i++) {
    int64_t parent = xrt_program_get_thunk(program, i)->parent;
    if (parent >= 0) thunks[parent].has_children = true;
  }
  for (size_t mode = 0; mode < MODE_COUNT; mode++) {
    for (size_t i = lists[mode]->count; i--;) {
      size_t number = lists[mode]->records[i]->thunk;
      if (number >= count) continue;
      thunks[number].run_counts[mode]++;
      if (mode != GRAPH) continue;
      later[i] = thunks[number].next;
      thunks[number].next = i + 1;
    }
  }
  bool is_cut = lists[STREAM]->dropped || lists[GRAPH]->dropped;
  for (size_t i = 0; i < lists[STREAM]->count && i < first->position; i++) {
    const xrt_thunk_record *record = lists[STREAM]->records[i];
    thunk_runs *runs = record->thunk < count ? &thunks[record->thunk] : NULL;
    if (!runs || !runs->next || runs->has_children) continue;
    if (!is_cut && runs->run_counts[STREAM] != runs->run_counts[GRAPH]) continue;
    if (lists[GRAPH]->records[runs->next - 1]->checksum != record->checksum)
      *first = (culprit){record, i, rank};
    runs->next = later[runs->next - 1];
  }
  return XRT_OK;
}

/* A difference on one rank soon spreads to the others, so the earliest of any rank counts. */
static xrt_status compare_rank(xrt_runner *const runners[MODE_COUNT], const xrt_trial *trial, size_t rank,
                               culprit *first, xrt_error *error) {
  const xrt_thunk_records *lists[MODE_COUNT];
  for (size_t mode = 0; mode < MODE_COUNT; mode++) {
    xrt_context *context;
    XRT_TRY(xrt_runner_get_context(runners[mode], trial->variant, 0, rank, &context, error));
    lists[mode] = xrt_context_get_checksums(context);
  }
  xrt_arena arena = {0};
  xrt_status status = find_first(trial->variant->program, lists, &arena, first, rank, error);
  xrt_arena_free(&arena);
  return status;
}

static xrt_status search(const xrt_trial_setup *setup, const xrt_trial *trial, const xrt_value *results,
                         xrt_runner *runners[MODE_COUNT], culprit *first, xrt_error *error) {
  XRT_TRY(xrt_trial_create_runner(setup, XRT_MODE_STREAM, XRT_OBSERVE_CHECKSUMS, &runners[STREAM], error));
  XRT_TRY(xrt_trial_create_runner(setup, XRT_MODE_GRAPH, XRT_OBSERVE_CHECKSUMS | XRT_OBSERVE_GRAPHS,
                                  &runners[GRAPH], error));
  for (size_t mode = 0; mode < MODE_COUNT; mode++)
    XRT_TRY(xrt_trial_run(setup, runners[mode], trial, results, error));
  for (size_t rank = 0; rank < xrt_program_get_placement(trial->variant->program)->rank_count; rank++) {
    XRT_TRY(compare_rank(runners, trial, rank, first, error));
  }
  return XRT_OK;
}

xrt_status xrt_report_culprit(const xrt_trial_setup *setup, const xrt_trial *trial, const xrt_value *results,
                              const xrt_report *report, xrt_error *error) {
  xrt_runner *runners[MODE_COUNT] = {0};
  culprit first = {.position = SIZE_MAX};
  xrt_status status = search(setup, trial, results, runners, &first, error);
  if (status == XRT_OK && first.record) {
    char iteration[40] = "";
    if (first.record->iteration >= 0)
      (void)snprintf(iteration, sizeof iteration, ", iteration %" PRId64, first.record->iteration);
    xrt_report_line(report, "  The first to differ between the modes is thunk %zu (%s %.200s)%s, rank %zu.",
                    first.record->thunk, first.record->kind, first.record->annotation, iteration, first.rank);
  } else if (status == XRT_OK) {
    xrt_report_line(
        report,
        "  No thunk differs in a graph of its own, so the fault is in how graphs rewrite, join or update "
        "them. Try `--rewrite none` and stream mode, and report it with the output of `xrt doctor`.");
  }
  for (size_t mode = 0; mode < MODE_COUNT; mode++) xrt_runner_destroy(runners[mode]);
  return status;
}
