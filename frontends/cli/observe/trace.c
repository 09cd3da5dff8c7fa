/* Chrome's trace event format, which Perfetto reads: a process for each rank and a thread for each stream. */
#include <math.h>

#include "frontends/cli/base/json.h"
#include "frontends/cli/base/pool.h"
#include "frontends/cli/observe/records.h"

/* Viewers give 0 a meaning of their own. */
static json_t *event(const char *phase, const char *name, uint32_t rank, uint32_t stream, json_t *arguments) {
  json_t *made = json_object();
  set_json(made, "ph", text_json(phase));
  set_json(made, "name", text_json(name));
  set_json(made, "pid", count_json((uint64_t)rank + 1));
  set_json(made, "tid", count_json((uint64_t)stream + 1));
  set_json(made, "args", arguments);
  return made;
}

static json_t *label(const char *what, uint32_t rank, uint32_t stream, const char *name) {
  json_t *arguments = json_object();
  set_json(arguments, "name", text_json(name));
  return event("M", what, rank, stream, arguments);
}

/* Whole nanoseconds, so that a span which ends as the next one starts does not overlap it when read. */
static double nanoseconds(double microseconds) {
  return round(1e3 * microseconds);
}

static json_t *span(const xrt_program *program, uint32_t rank, const xrt_thunk_record *record) {
  const xrt_thunk_info *thunk = xrt_program_get_thunk(program, record->thunk);
  json_t *arguments = json_object();
  set_json(arguments, "thunk", count_json(record->thunk));
  if (thunk && *thunk->detail) set_json(arguments, "detail", text_json(thunk->detail));
  if (record->iteration >= 0) set_json(arguments, "iteration", count_json((uint64_t)record->iteration));
  json_t *made =
      event("X", *record->annotation ? record->annotation : record->kind, rank, record->stream, arguments);
  double start = nanoseconds(record->start_us), end = nanoseconds(record->start_us + record->duration_us);
  set_json(made, "cat", text_json(record->kind));
  set_json(made, "ts", json_real(start / 1e3));
  set_json(made, "dur", json_real((end - start) / 1e3));
  return made;
}

static void add_rank(json_t *events, const xrt_program *program, uint32_t rank,
                     const xrt_thunk_records *list) {
  append_json(events, label("process_name", rank, 0,
                            pool_format("%s, rank %u", xrt_program_get_info(program)->name, rank)));
  for (uint32_t i = 0, named = 0; i < list->count; i++) {
    for (; named <= list->records[i]->stream; named++) {
      append_json(events, label("thread_name", rank, named, pool_format("stream %u", named)));
    }
    append_json(events, span(program, rank, list->records[i]));
  }
}

bool write_trace(FILE *file, const void *content) {
  const rank_records *timeline = content;
  json_t *events = json_array();
  for (uint32_t i = 0; i < timeline->count; i++)
    add_rank(events, timeline->program, timeline->first_rank + i, timeline->lists[i]);
  json_t *trace = json_object();
  set_json(trace, "traceEvents", events);
  bool is_written = json_dumpf(trace, file, JSON_COMPACT | JSON_REAL_PRECISION(15)) == 0;
  json_decref(trace);
  return is_written;
}
