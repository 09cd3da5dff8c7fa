/* Making and destroying a runner. */
#include "runtime/runner/runner.h"

#include <stdlib.h>

#include "runtime/base/options.h"
#include "runtime/device/device.h"
#include "runtime/execute/executable_fit.h"
#include "runtime/runner/direct.h"
#include "runtime/runner/request.h"
#include "runtime/runner/staging.h"
#include "runtime/runner/state.h"

enum { MAX_INSTANCES = 1024 };

static const xrt_placement *placement_of(const xrt_variant_entry *variant) {
  return xrt_program_get_placement(variant->info.program);
}

xrt_status xrt_blame_rank(const xrt_runner *runner, const xrt_variant_entry *variant, size_t rank,
                          xrt_status status, xrt_error *error) {
  if (status != XRT_OK && placement_of(variant)->rank_count > 1) {
    xrt_error_prefix(error, "rank %zu", runner->first_rank + rank);
  }
  return status;
}

static xrt_status load_rank(const xrt_runner *runner, xrt_device *device, const xrt_variant_entry *variant,
                            size_t rank, xrt_executable **out_executable, xrt_error *error) {
  uint32_t number = runner->first_rank + (uint32_t)rank;
  uint32_t partition_count = xrt_program_get_info(variant->info.program)->partition_count;
  xrt_executable_options options = runner->executable_options;
  options.replica = number / partition_count;
  options.partition = number % partition_count;
  xrt_status status = xrt_executable_create(device, variant->info.program, &options, out_executable, error);
  return xrt_blame_rank(runner, variant, rank, status, error);
}

xrt_status xrt_replica_load(const xrt_runner *runner, xrt_replica *replica, const xrt_variant_entry *variant,
                            xrt_executable *const **out_executables, xrt_error *error) {
  xrt_executable **executables = replica->executables + variant->index * runner->info.rank_count;
  xrt_status status = XRT_OK;
  pthread_mutex_lock(&replica->load_lock);
  for (size_t rank = 0; rank < runner->layouts[variant->index].rank_count && status == XRT_OK; rank++) {
    if (executables[rank]) continue;
    status = load_rank(runner, replica->devices[rank], variant, rank, &executables[rank], error);
  }
  pthread_mutex_unlock(&replica->load_lock);
  *out_executables = executables;
  return status;
}

static xrt_status read_options(xrt_runner *runner, const xrt_runner_options *given, xrt_error *error) {
  xrt_runner_options *options = &runner->options;
  xrt_executable_options *executable = &runner->executable_options;
  xrt_context_options *context = &runner->context_options;
  XRT_TRY(xrt_options_read(given, options, sizeof *options, error));
  XRT_TRY(xrt_options_read(options->executable_options, executable, sizeof *executable, error));
  XRT_TRY(xrt_options_read(options->context_options, context, sizeof *context, error));
  executable->struct_size = sizeof *executable;
  context->struct_size = sizeof *context;
  /* A context that observes launches thunk by thunk, and would otherwise load the program a second time. */
  if (context->observe && !(context->observe & XRT_OBSERVE_GRAPHS)) executable->mode = XRT_MODE_STREAM;
  if (context->scratch.data || context->unique_id || context->communicator) {
    return xrt_fail(error, XRT_INVALID_ARGUMENT,
                    "a runner supplies each context's scratch memory and connection; see broadcast_id");
  }
  if (options->instance_count > MAX_INSTANCES) {
    return xrt_fail(error, XRT_INVALID_ARGUMENT, "instance_count passes the limit of %d", MAX_INSTANCES);
  }
  if (executable->tuning_cache) {
    executable->tuning_cache = xrt_arena_string(&runner->arena, xrt_bytes_of(executable->tuning_cache));
    if (!executable->tuning_cache) return xrt_fail_memory(error);
  }
  if (!options->function) return XRT_OK;
  return xrt_model_find_function(runner->model, options->function, &runner->only_function, error);
}

/* Functions may have different numbers of ranks, and then use a replica's first devices. */
static xrt_status count_ranks(xrt_runner *runner, xrt_error *error) {
  const xrt_runner_options *options = &runner->options;
  const xrt_variant_entry *widest = NULL;
  for (size_t i = 0; i < runner->model->variant_count; i++) {
    const xrt_variant_entry *variant = runner->model->variants[i];
    if (!xrt_runner_loads(runner, variant->function)) continue;
    if (!widest || placement_of(variant)->rank_count > placement_of(widest)->rank_count) widest = variant;
  }
  size_t total = placement_of(widest)->rank_count;
  uint64_t first = (uint64_t)runner->executable_options.replica *
                       xrt_program_get_info(widest->info.program)->partition_count +
                   runner->executable_options.partition;
  runner->device_count = options->devices ? options->device_count : total;
  runner->info.rank_count = options->broadcast_id ? runner->device_count : total;
  if (!runner->device_count || runner->device_count % runner->info.rank_count ||
      first + runner->info.rank_count > total) {
    return xrt_fail(error, XRT_INVALID_ARGUMENT,
                    "%zu devices are given, from rank %llu, and the model is for %zu at a time",
                    runner->device_count, (unsigned long long)first, total);
  }
  runner->first_rank = (uint32_t)first;
  runner->info.replica_count = runner->device_count / runner->info.rank_count;
  return XRT_OK;
}

static xrt_status open_devices(xrt_runner *runner, xrt_error *error) {
  xrt_device_options where;
  XRT_TRY(xrt_options_read(runner->options.device_options, &where, sizeof where, error));
  where.struct_size = sizeof where;
  for (size_t i = 0; i < runner->device_count; i++, where.ordinal++) {
    xrt_status status = xrt_device_open(&where, &runner->devices[i], error);
    if (status != XRT_OK && i) xrt_error_prefix(error, "the model needs %zu GPUs", runner->device_count);
    XRT_TRY(status);
    where.backend = runner->devices[i]->info.backend;
  }
  return XRT_OK;
}

static xrt_status take_devices(xrt_runner *runner, xrt_error *error) {
  for (size_t i = 0; i < runner->device_count; i++) {
    xrt_device *device = runner->options.devices[i];
    if (!device) return xrt_fail(error, XRT_INVALID_ARGUMENT, "devices[%zu] is NULL", i);
    for (size_t j = i - i % runner->info.rank_count; j < i; j++) {
      if (runner->devices[j]->context != device->context) continue;
      return xrt_fail(error, XRT_INVALID_ARGUMENT, "GPU %d is given twice; each rank needs its own",
                      device->info.ordinal);
    }
    xrt_retain(&device->references);
    runner->devices[i] = device;
  }
  return XRT_OK;
}

/* Two communicators on one GPU can deadlock each other, so collectives leave room for one instance. */
static xrt_status plan_staging(xrt_runner *runner, xrt_error *error) {
  const xrt_model *model = runner->model;
  size_t instances = XRT_MAX(runner->options.instance_count, 1);
  runner->layouts = XRT_NEW(&runner->arena, xrt_staging_layout, model->variant_count);
  if (!runner->layouts) return xrt_fail_memory(error);
  for (size_t i = 0; i < model->variant_count; i++) {
    const xrt_variant_entry *variant = model->variants[i];
    const xrt_function_entry *function = variant->function;
    xrt_staging_layout *layout = &runner->layouts[i];
    if (!xrt_runner_loads(runner, function)) continue;
    size_t rank_count = placement_of(variant)->rank_count;
    if (rank_count <= runner->first_rank) {
      return xrt_fail(error, XRT_INVALID_ARGUMENT, "%s has no rank %u; load one function at a time",
                      function->info.name, runner->first_rank);
    }
    XRT_TRY(xrt_staging_lay_out(variant, &runner->arena, layout, error));
    layout->rank_count = XRT_MIN(rank_count - runner->first_rank, runner->info.rank_count);
    layout->has_collectives = placement_of(variant)->needs_connection;
    if (layout->has_collectives) instances = 1;
    XRT_TRY(xrt_direct_lay_out(variant, &runner->arena, layout, error));
    runner->slot_count =
        XRT_MAX(runner->slot_count, function->program_input_count + function->program_output_count);
  }
  runner->info.instance_count = instances * runner->info.replica_count;
  return XRT_OK;
}

/* On the devices that every variant uses, so on none if a function is left out. A model of one variant is
 * checked more closely as it loads. */
static xrt_status check_fit(const xrt_runner *runner, xrt_error *error) {
  const xrt_model *model = runner->model;
  xrt_weight_store *store = model->variants[0]->info.program->weight_store;
  if (!store || model->variant_count == 1 || runner->options.is_lazy) return XRT_OK;
  size_t rank_count = runner->info.rank_count;
  for (size_t i = 0; i < model->variant_count; i++)
    rank_count = XRT_MIN(rank_count, runner->layouts[i].rank_count);
  for (size_t i = 0; i < runner->device_count; i++) {
    if (i % runner->info.rank_count >= rank_count) continue;
    XRT_TRY(xrt_check_model_fits(store, runner->devices[i], runner->executable_options.mode, error));
  }
  return XRT_OK;
}

static xrt_status make_replicas(xrt_runner *runner, xrt_error *error) {
  size_t rank_count = runner->info.rank_count;
  runner->replicas = XRT_NEW(&runner->arena, xrt_replica, runner->info.replica_count);
  if (!runner->replicas) return xrt_fail_memory(error);
  for (size_t i = 0; i < runner->info.replica_count; i++) {
    xrt_replica *replica = &runner->replicas[i];
    *replica = (xrt_replica){
        .devices = runner->devices + i * rank_count,
        .load_lock = PTHREAD_MUTEX_INITIALIZER,
        .executables = XRT_NEW(&runner->arena, xrt_executable *, runner->model->variant_count * rank_count),
    };
    if (!replica->executables) return xrt_fail_memory(error);
  }
  return XRT_OK;
}

static xrt_status make_instances(xrt_runner *runner, xrt_error *error) {
  size_t count = runner->info.instance_count;
  runner->instances = XRT_NEW(&runner->arena, xrt_instance *, count);
  if (!runner->instances) return xrt_fail_memory(error);
  /* The first comes last, so that a caller who makes one call at a time always gets it. */
  for (size_t i = count; i-- > 0;) {
    xrt_replica *replica = &runner->replicas[i / (count / runner->info.replica_count)];
    XRT_TRY(xrt_instance_create(runner, replica, &runner->instances[i], error));
    xrt_instance *instance = runner->instances[i];
    if (!runner->options.is_lazy) XRT_TRY(xrt_instance_load_all(instance, error));
    instance->next_idle = replica->idle;
    replica->idle = instance;
  }
  return XRT_OK;
}

static xrt_status fill(xrt_runner *runner, const xrt_runner_options *options, xrt_error *error) {
  XRT_TRY(read_options(runner, options, error));
  XRT_TRY(count_ranks(runner, error));
  runner->devices = XRT_NEW(&runner->arena, xrt_device *, runner->device_count);
  if (!runner->devices) return xrt_fail_memory(error);
  runner->info.devices = runner->devices;
  XRT_TRY(runner->options.devices ? take_devices(runner, error) : open_devices(runner, error));
  XRT_TRY(plan_staging(runner, error));
  XRT_TRY(check_fit(runner, error));
  XRT_TRY(make_replicas(runner, error));
  XRT_TRY(make_instances(runner, error));
  return xrt_initial_state_load(runner, error);
}

xrt_status xrt_runner_create(xrt_model *model, const xrt_runner_options *options, xrt_runner **out_runner,
                             xrt_error *error) {
  XRT_ENSURE_ERROR(error);
  XRT_REQUIRE(out_runner, error);
  *out_runner = NULL;
  XRT_REQUIRE(model, error);
  XRT_TRY(xrt_check_not_forked(error));
  xrt_runner *runner = malloc(sizeof *runner);
  if (!runner) return xrt_fail_memory(error);
  *runner = (xrt_runner){.info = {.model = model},
                         .model = model,
                         .lock = PTHREAD_MUTEX_INITIALIZER,
                         .changed = PTHREAD_COND_INITIALIZER};
  xrt_retain(&model->references);
  xrt_status status = fill(runner, options, error);
  if (status == XRT_OK) {
    *out_runner = runner;
  } else {
    xrt_runner_destroy(runner);
  }
  return status;
}

xrt_status xrt_runner_open(const char *path, const xrt_runner_options *options, xrt_runner **out_runner,
                           xrt_error *error) {
  XRT_ENSURE_ERROR(error);
  XRT_REQUIRE(out_runner, error);
  *out_runner = NULL;
  xrt_runner_options known;
  xrt_model *model;
  XRT_TRY(xrt_options_read(options, &known, sizeof known, error));
  XRT_TRY(xrt_model_load(path, known.program_options, &model, error));
  xrt_status status = xrt_runner_create(model, options, out_runner, error);
  xrt_model_destroy(model);
  return status;
}

static void unload(xrt_runner *runner) {
  for (size_t i = 0; runner->instances && i < runner->info.instance_count; i++) {
    xrt_instance_destroy(runner->instances[i]);
  }
  for (size_t i = 0; runner->replicas && i < runner->info.replica_count; i++) {
    xrt_executable **executables = runner->replicas[i].executables;
    for (size_t j = 0; executables && j < runner->model->variant_count * runner->info.rank_count; j++) {
      xrt_executable_destroy(executables[j]);
    }
  }
}

void xrt_runner_destroy(xrt_runner *runner) {
  if (!runner || xrt_is_forked()) return;
  xrt_requests_stop(runner);
  unload(runner);
  xrt_runner_release(runner);
}

void xrt_runner_release(xrt_runner *runner) {
  if (!xrt_release(&runner->references)) return;
  xrt_requests_free(runner);
  xrt_initial_state_free(runner);
  for (size_t i = 0; runner->devices && i < runner->device_count; i++) xrt_device_destroy(runner->devices[i]);
  xrt_model_destroy(runner->model);
  xrt_arena_free(&runner->arena);
  pthread_cond_destroy(&runner->changed);
  pthread_mutex_destroy(&runner->lock);
  free(runner);
}

const xrt_runner_info *xrt_runner_get_info(const xrt_runner *runner) {
  return runner ? &runner->info : NULL;
}
