#include "runtime/diagnose/culprit.h"

#include <inttypes.h>
#include <stdio.h>

enum { STREAM, GRAPH, MODE_COUNT };

typedef struct {
  const xrt_thunk_record *record;
  size_t position, rank;
} culprit;

/* A difference on one rank soon spreads to the others, so the earliest of any rank counts. */
static xrt_status compare_rank(xrt_runner *const runners[MODE_COUNT], const xrt_trial *trial, size_t rank,
                               culprit *first, xrt_error *error) {
  const xrt_thunk_records *lists[MODE_COUNT];
  for (size_t mode = 0; mode < MODE_COUNT; mode++) {
    xrt_context *context;
    XRT_TRY(xrt_runner_get_context(runners[mode], trial->variant, 0, rank, &context, error));
    lists[mode] = xrt_context_get_checksums(context);
  }
  size_t count = XRT_MIN(first->position, XRT_MIN(lists[STREAM]->count, lists[GRAPH]->count));
  for (size_t i = 0; i < count; i++) {
    const xrt_thunk_record *plain = lists[STREAM]->records[i], *other = lists[GRAPH]->records[i];
    if (plain->thunk == other->thunk && plain->checksum == other->checksum) continue;
    *first = (culprit){plain, i, rank};
    break;
  }
  return XRT_OK;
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
    xrt_report_line(report,
                    "  No thunk differs in a graph of its own, so the fault is in how graphs join or update "
                    "them. Use stream mode, and report it with the output of `xrt doctor`.");
  }
  for (size_t mode = 0; mode < MODE_COUNT; mode++) xrt_runner_destroy(runners[mode]);
  return status;
}
