/* The ranks of one process. Built on the public calls, as an application's own threads would be. */
#include <stdatomic.h>
#include <stdlib.h>
#include <xrt.h>

#include "runtime/base/clock.h"
#include "runtime/base/options.h"
#include "runtime/device/fork.h"
#include "runtime/runner/threads.h"

typedef struct {
  xrt_device *device; /* Kept alive by the executable. */
  xrt_executable *executable;
  xrt_context *context;
} member;

struct xrt_team {
  xrt_program *program; /* Likewise. */
  xrt_threads *threads;
  atomic_flag is_busy;
  xrt_executable_options executable_options;
  xrt_context_options context_options;
  uint32_t first_rank;
  const xrt_team_request *requests;
  bool has_started; /* The ranks agreed to run those. */
  int64_t timeout_ms;
  size_t count;
  member members[];
};

static xrt_status blame(const xrt_team *team, size_t index, xrt_status status, xrt_error *error) {
  if (status != XRT_OK && xrt_program_get_placement(team->program)->rank_count > 1) {
    xrt_error_prefix(error, "rank %zu", team->first_rank + index);
  }
  return status;
}

static xrt_status load(void *object, size_t index, xrt_error *error) {
  xrt_team *team = object;
  member *own = &team->members[index];
  uint32_t rank = team->first_rank + (uint32_t)index;
  uint32_t partition_count = xrt_program_get_info(team->program)->partition_count;
  xrt_executable_options options = team->executable_options;
  options.replica = rank / partition_count;
  options.partition = rank % partition_count;
  return blame(team, index,
               xrt_executable_create(own->device, team->program, &options, &own->executable, error), error);
}

static xrt_status open_context(void *object, size_t index, xrt_error *error) {
  xrt_team *team = object;
  member *own = &team->members[index];
  return blame(team, index, xrt_context_create(own->executable, &team->context_options, &own->context, error),
               error);
}

static xrt_status close_context(void *object, size_t index, xrt_error *error) {
  (void)error;
  member *own = &((xrt_team *)object)->members[index];
  xrt_context_destroy(own->context);
  own->context = NULL;
  return XRT_OK;
}

/* Graphs are built before any rank starts, as allocating while a peer is inside NCCL can deadlock. */
static xrt_status execute(void *object, size_t index, xrt_error *error) {
  xrt_team *team = object;
  xrt_context *context = team->members[index].context;
  const xrt_team_request *request = &team->requests[index];
  xrt_status status = xrt_context_bind(context, request->inputs, request->input_count, request->outputs,
                                       request->output_count, error);
  if (xrt_threads_agree(team->threads, status == XRT_OK)) {
    if (index == 0) team->has_started = true;
    status = xrt_execute(context, request->inputs, request->input_count, request->outputs,
                         request->output_count, request->stream, error);
  }
  return blame(team, index, status, error);
}

static xrt_status wait_for_request(void *object, size_t index, xrt_error *error) {
  const xrt_team *team = object;
  /* A request can end badly on one rank, as by a check, and still finish on the others. */
  xrt_set_cancellation_token(NULL);
  return blame(team, index, xrt_wait(team->members[index].context, team->timeout_ms, error), error);
}

static void close_contexts(xrt_team *team) {
  xrt_error unused;
  (void)xrt_threads_run(team->threads, close_context, team, &unused);
}

static xrt_status open_contexts(xrt_team *team, const xrt_unique_id *id, xrt_error *error) {
  const xrt_placement *placement = xrt_program_get_placement(team->program);
  xrt_unique_id own_id;
  if (!id && !team->context_options.communicator && placement->needs_connection &&
      team->count == placement->rank_count) {
    XRT_TRY(xrt_unique_id_create(team->members[0].device, &own_id, error));
    id = &own_id;
  }
  team->context_options.unique_id = id;
  xrt_status status = xrt_threads_run(team->threads, open_context, team, error);
  team->context_options.unique_id = NULL;
  team->context_options.communicator = NULL;
  if (status != XRT_OK) close_contexts(team);
  return status;
}

static xrt_status check_ranks(xrt_team *team, xrt_error *error) {
  const xrt_program_info *info = xrt_program_get_info(team->program);
  const xrt_executable_options *options = &team->executable_options;
  uint64_t first = (uint64_t)options->replica * info->partition_count + options->partition;
  if (options->partition >= info->partition_count ||
      first + team->count > xrt_program_get_placement(team->program)->rank_count) {
    return xrt_fail(error, XRT_INVALID_ARGUMENT,
                    "%zu devices from replica %u, partition %u, do not fit the program's %u replicas of %u "
                    "partitions",
                    team->count, options->replica, options->partition, info->replica_count,
                    info->partition_count);
  }
  team->first_rank = (uint32_t)first;
  if (team->count > 1 && (team->context_options.communicator || team->context_options.scratch.data)) {
    return xrt_fail(error, XRT_INVALID_ARGUMENT,
                    "a communicator or scratch memory belongs to one device, and the team has several");
  }
  return XRT_OK;
}

static xrt_status set_devices(xrt_team *team, xrt_device *const *devices, xrt_error *error) {
  for (size_t i = 0; i < team->count; i++) {
    if (!devices[i]) return xrt_fail(error, XRT_INVALID_ARGUMENT, "devices[%zu] is NULL", i);
    team->members[i].device = devices[i];
    int32_t ordinal = xrt_device_get_info(devices[i])->ordinal;
    for (size_t j = 0; j < i; j++) {
      if (xrt_device_get_info(devices[j])->ordinal != ordinal) continue;
      return xrt_fail(error, XRT_INVALID_ARGUMENT, "GPU %d is given twice; each rank needs its own", ordinal);
    }
  }
  return XRT_OK;
}

static xrt_status load_all(xrt_team *team, xrt_error *error) {
  if (!team->executable_options.tuning_cache) return xrt_threads_run(team->threads, load, team, error);
  /* The first tunes, and the rest read what it found. */
  for (size_t i = 0; i < team->count; i++) XRT_TRY(load(team, i, error));
  return XRT_OK;
}

static xrt_status start(xrt_team *team, xrt_device *const *devices, const void *executable_options,
                        const void *context_options, xrt_error *error) {
  XRT_TRY(
      xrt_options_read(executable_options, &team->executable_options, sizeof(xrt_executable_options), error));
  XRT_TRY(xrt_options_read(context_options, &team->context_options, sizeof(xrt_context_options), error));
  team->executable_options.struct_size = sizeof(xrt_executable_options);
  team->context_options.struct_size = sizeof(xrt_context_options);
  XRT_TRY(check_ranks(team, error));
  XRT_TRY(set_devices(team, devices, error));
  XRT_TRY(xrt_threads_create(team->count, &team->threads, error));
  XRT_TRY(load_all(team, error));
  return open_contexts(team, team->context_options.unique_id, error);
}

xrt_status xrt_team_create(xrt_device *const *devices, size_t device_count, xrt_program *program,
                           const xrt_executable_options *executable_options,
                           const xrt_context_options *context_options, xrt_team **out_team,
                           xrt_error *error) {
  XRT_ENSURE_ERROR(error);
  XRT_REQUIRE(out_team, error);
  *out_team = NULL;
  XRT_REQUIRE(devices, error);
  XRT_REQUIRE(program, error);
  XRT_TRY(xrt_check_not_forked(error));
  uint32_t rank_count = xrt_program_get_placement(program)->rank_count;
  if (!device_count || device_count > rank_count) {
    return xrt_fail(error, XRT_INVALID_ARGUMENT, "%zu devices are given, and the program is for %u",
                    device_count, rank_count);
  }
  xrt_team *team = calloc(1, sizeof *team + device_count * sizeof(member));
  if (!team) return xrt_fail_memory(error);
  *team = (xrt_team){.program = program, .is_busy = ATOMIC_FLAG_INIT, .count = device_count};
  xrt_status status = start(team, devices, executable_options, context_options, error);
  if (status == XRT_OK) {
    *out_team = team;
  } else {
    xrt_team_destroy(team);
  }
  return status;
}

void xrt_team_destroy(xrt_team *team) {
  if (!team || xrt_is_forked()) return;
  if (team->threads) close_contexts(team);
  xrt_threads_destroy(team->threads);
  for (size_t i = 0; i < team->count; i++) xrt_executable_destroy(team->members[i].executable);
  free(team);
}

xrt_context *xrt_team_get_context(const xrt_team *team, size_t index) {
  return team && index < team->count ? team->members[index].context : NULL;
}

static xrt_status enter(xrt_team *team, xrt_error *error) {
  XRT_TRY(xrt_check_not_forked(error));
  if (!atomic_flag_test_and_set(&team->is_busy)) return XRT_OK;
  return xrt_fail(error, XRT_BUSY, "another thread is using the team");
}

static xrt_status leave(xrt_team *team, xrt_status status) {
  atomic_flag_clear(&team->is_busy);
  return status;
}

static xrt_status run_on_all(xrt_team *team, xrt_job *job, xrt_error *error) {
  if (team->members[0].context) return xrt_threads_run(team->threads, job, team, error);
  return xrt_fail(error, XRT_ABORTED, "the team is not connected; call xrt_team_reconnect");
}

static xrt_status wait_for_all(xrt_team *team, int64_t timeout_ms, xrt_error *error) {
  team->timeout_ms = timeout_ms;
  return run_on_all(team, wait_for_request, error);
}

xrt_status xrt_team_execute(xrt_team *team, const xrt_team_request *requests, size_t request_count,
                            xrt_error *error) {
  XRT_ENSURE_ERROR(error);
  XRT_REQUIRE(team, error);
  XRT_REQUIRE(requests, error);
  if (request_count != team->count) {
    return xrt_fail(error, XRT_INVALID_ARGUMENT, "%zu requests are given for the team's %zu devices",
                    request_count, team->count);
  }
  XRT_TRY(enter(team, error));
  team->requests = requests;
  team->has_started = false;
  xrt_status status = run_on_all(team, execute, error);
  if (status != XRT_OK && team->has_started) {
    /* The others would wait on their GPUs for the rank that failed. A wait aborts what has been cancelled. */
    for (size_t i = 0; i < team->count; i++) xrt_context_cancel(team->members[i].context);
    (void)wait_for_all(team, 0, &(xrt_error){0});
  }
  return leave(team, status);
}

xrt_status xrt_team_wait(xrt_team *team, int64_t timeout_ms, xrt_error *error) {
  XRT_ENSURE_ERROR(error);
  XRT_REQUIRE(team, error);
  XRT_TRY(enter(team, error));
  return leave(team, wait_for_all(team, timeout_ms, error));
}

xrt_status xrt_team_reconnect(xrt_team *team, const xrt_unique_id *id, xrt_error *error) {
  XRT_ENSURE_ERROR(error);
  XRT_REQUIRE(team, error);
  XRT_TRY(enter(team, error));
  close_contexts(team);
  return leave(team, open_contexts(team, id, error));
}
