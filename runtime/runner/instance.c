#include "runtime/runner/instance.h"

#include <stdlib.h>

#include "runtime/runner/staging.h"

/* Larger arrays usually stay on the device, so memory to stage them is taken only when a call needs it. */
enum { MAX_EAGER_STAGING_BYTES = 256 << 20 };

static xrt_status open_rank(xrt_instance *instance, xrt_instance_rank *rank, xrt_error *error) {
  const xrt_runner *runner = instance->runner;
  xrt_scope *scope = &rank->scope;
  rank->contexts = XRT_NEW(&scope->arena, xrt_context *, runner->model->variant_count);
  rank->buffers = XRT_NEW(&scope->arena, xrt_buffer, runner->slot_count);
  if (!rank->contexts || !rank->buffers) return xrt_fail_memory(error);
  xrt_guard guard;
  XRT_TRY(xrt_device_enter(scope->device, &guard, error));
  xrt_status status = xrt_scope_stream(scope, &rank->stream, error);
  if (status == XRT_OK && rank == instance->ranks) {
    status = xrt_scope_event(scope, CU_EVENT_DISABLE_TIMING, &instance->inputs_ready, error);
  }
  xrt_device_leave(scope->device, &guard);
  return status;
}

xrt_status xrt_instance_create(xrt_runner *runner, xrt_replica *replica, xrt_instance **out_instance,
                               xrt_error *error) {
  size_t count = runner->info.rank_count;
  xrt_instance *instance = *out_instance = calloc(1, sizeof *instance + count * sizeof *instance->ranks);
  if (!instance) return xrt_fail_memory(error);
  *instance = (xrt_instance){.runner = runner, .replica = replica, .woken = PTHREAD_COND_INITIALIZER};
  for (size_t i = 0; i < count; i++) xrt_scope_open(&instance->ranks[i].scope, replica->devices[i]);
  for (size_t i = 0; i < count; i++) XRT_TRY(open_rank(instance, &instance->ranks[i], error));
  return count > 1 ? xrt_threads_create(count, &instance->threads, error) : XRT_OK;
}

typedef struct {
  xrt_instance *instance;
  const xrt_variant_entry *variant;
  xrt_executable *const *executables;
  const xrt_unique_id *id;
} loading;

static xrt_status close_context(void *object, size_t rank, xrt_error *error) {
  const loading *l = object;
  xrt_context **contexts = l->instance->ranks[rank].contexts;
  if (!contexts) return XRT_OK;
  xrt_context_destroy(contexts[l->variant->index]);
  contexts[l->variant->index] = NULL;
  return XRT_OK;
}

void xrt_instance_unload(xrt_instance *instance, const xrt_variant_entry *variant) {
  loading l = {.instance = instance, .variant = variant};
  xrt_error impossible;
  (void)xrt_instance_each_rank(instance, close_context, &l, &impossible);
}

void xrt_instance_destroy(xrt_instance *instance) {
  if (!instance) return;
  const xrt_runner *runner = instance->runner;
  for (size_t i = 0; i < runner->model->variant_count; i++)
    xrt_instance_unload(instance, runner->model->variants[i]);
  xrt_threads_destroy(instance->threads);
  for (xrt_instance_rank *rank = instance->ranks; rank < instance->ranks + runner->info.rank_count; rank++) {
    xrt_device *device = rank->scope.device;
    xrt_buffer_free(device, rank->block);
    xrt_buffer_free(device, rank->pinned);
    xrt_guard guard;
    xrt_device_enter_to_release(device, &guard);
    xrt_scope_close(&rank->scope);
    xrt_device_leave(device, &guard);
  }
  xrt_host_buffer *buffers[] = {&instance->outputs, &instance->sizes, &instance->whole, &instance->part,
                                &instance->bounce};
  for (size_t i = 0; i < XRT_COUNT(buffers); i++) free(buffers[i]->data);
  pthread_cond_destroy(&instance->woken);
  free(instance);
}

/* Contexts that have a smaller block keep it. */
static xrt_status reserve_scratch(xrt_instance_rank *rank, size_t size, xrt_error *error) {
  if (size <= rank->scratch.size) return XRT_OK;
  xrt_guard guard;
  CUdeviceptr address;
  XRT_TRY(xrt_device_enter(rank->scope.device, &guard, error));
  xrt_status status = xrt_scope_allocate(&rank->scope, XRT_MEMORY_DEVICE, size, &address, error);
  xrt_device_leave(rank->scope.device, &guard);
  if (status == XRT_OK) rank->scratch = (xrt_buffer){xrt_pointer(address), size};
  return status;
}

static size_t scratch_size(xrt_executable *const *executables, size_t count) {
  size_t size = 0;
  for (size_t i = 0; i < count; i++)
    size = XRT_MAX(size, xrt_executable_get_info(executables[i])->scratch_bytes);
  return size;
}

static xrt_status open_context(void *object, size_t rank, xrt_error *error) {
  const loading *l = object;
  const xrt_runner *runner = l->instance->runner;
  xrt_instance_rank *own = &l->instance->ranks[rank];
  if (rank >= runner->layouts[l->variant->index].rank_count) return XRT_OK;
  xrt_context_options options = runner->context_options;
  options.scratch = own->scratch;
  options.unique_id = l->id;
  xrt_status status =
      xrt_context_create(l->executables[rank], &options, &own->contexts[l->variant->index], error);
  return xrt_blame_rank(runner, l->variant, rank, status, error);
}

static xrt_status share_id(const xrt_instance *instance, xrt_unique_id *out_id, xrt_error *error) {
  const xrt_runner *runner = instance->runner;
  *out_id = (xrt_unique_id){{0}};
  if (runner->first_rank == 0) XRT_TRY(xrt_unique_id_create(instance->replica->devices[0], out_id, error));
  if (!runner->options.broadcast_id) return XRT_OK;
  xrt_error reported = {.message = "the id for the other processes could not be shared"};
  if (runner->options.broadcast_id(runner->options.broadcast_user, out_id, &reported)) return XRT_OK;
  return xrt_fail(error, XRT_ABORTED, "%.1000s", reported.message);
}

xrt_status xrt_instance_load(xrt_instance *instance, const xrt_variant_entry *variant, xrt_error *error) {
  if (instance->ranks->contexts[variant->index]) return XRT_OK;
  const xrt_staging_layout *layout = &instance->runner->layouts[variant->index];
  loading l = {.instance = instance, .variant = variant};
  xrt_unique_id id;
  XRT_TRY(xrt_replica_load(instance->runner, instance->replica, variant, &l.executables, error));
  for (size_t i = 0; i < layout->rank_count; i++) {
    XRT_TRY(reserve_scratch(&instance->ranks[i], scratch_size(l.executables, layout->rank_count), error));
  }
  if (layout->has_collectives) {
    XRT_TRY(share_id(instance, &id, error));
    l.id = &id;
  }
  xrt_status status = xrt_instance_each_rank(instance, open_context, &l, error);
  if (status != XRT_OK) xrt_instance_unload(instance, variant);
  return status;
}

/* Builds the graphs for a call that stages everything. */
static xrt_status bind(void *object, size_t rank, xrt_error *error) {
  const loading *l = object;
  const xrt_function_entry *function = l->variant->function;
  const xrt_staging_layout *layout = &l->instance->runner->layouts[l->variant->index];
  xrt_instance_rank *own = &l->instance->ranks[rank];
  if (rank >= layout->rank_count) return XRT_OK;
  size_t input_count = function->program_input_count;
  for (size_t slot = 0; slot < input_count + function->program_output_count; slot++) {
    own->buffers[slot] = xrt_staged_buffer(own, layout, slot);
  }
  xrt_status status = xrt_context_bind(own->contexts[l->variant->index], own->buffers, input_count,
                                       own->buffers + input_count, function->program_output_count, error);
  return xrt_blame_rank(l->instance->runner, l->variant, rank, status, error);
}

static bool is_staged_eagerly(const xrt_staging_layout *layout) {
  return layout->pinned_size <= MAX_EAGER_STAGING_BYTES;
}

xrt_status xrt_instance_load_all(xrt_instance *instance, xrt_error *error) {
  const xrt_runner *runner = instance->runner;
  const xrt_model *model = runner->model;
  size_t scratch = 0, device_size = 0, pinned_size = 0;
  for (size_t i = 0; i < model->variant_count; i++) {
    const xrt_staging_layout *layout = &runner->layouts[i];
    xrt_executable *const *executables;
    if (!xrt_runner_loads(runner, model->variants[i]->function)) continue;
    XRT_TRY(xrt_replica_load(runner, instance->replica, model->variants[i], &executables, error));
    scratch = XRT_MAX(scratch, scratch_size(executables, layout->rank_count));
    if (!is_staged_eagerly(layout)) continue;
    device_size = XRT_MAX(device_size, layout->device_size);
    pinned_size = XRT_MAX(pinned_size, layout->pinned_size);
  }
  for (size_t i = 0; i < runner->info.rank_count; i++)
    XRT_TRY(reserve_scratch(&instance->ranks[i], scratch, error));
  XRT_TRY(xrt_instance_reserve(instance, device_size, pinned_size, error));
  for (size_t i = 0; i < model->variant_count; i++) {
    loading l = {.instance = instance, .variant = model->variants[i]};
    if (!xrt_runner_loads(runner, l.variant->function)) continue;
    XRT_TRY(xrt_instance_load(instance, l.variant, error));
    if (l.variant->function->info.has_state || !is_staged_eagerly(&runner->layouts[i])) continue;
    XRT_TRY(xrt_instance_each_rank(instance, bind, &l, error));
  }
  return XRT_OK;
}

static xrt_status grow(xrt_device *device, xrt_memory memory, size_t size, xrt_buffer *buffer,
                       xrt_error *error) {
  if (size <= buffer->size) return XRT_OK;
  xrt_buffer_free(device, *buffer);
  return xrt_buffer_allocate(device, memory, size, buffer, error);
}

xrt_status xrt_instance_reserve(xrt_instance *instance, size_t device_size, size_t pinned_size,
                                xrt_error *error) {
  for (size_t i = 0; i < instance->runner->info.rank_count; i++) {
    xrt_instance_rank *rank = &instance->ranks[i];
    XRT_TRY(grow(rank->scope.device, XRT_MEMORY_DEVICE, device_size, &rank->block, error));
    XRT_TRY(grow(rank->scope.device, XRT_MEMORY_PINNED_HOST, pinned_size, &rank->pinned, error));
  }
  return XRT_OK;
}

xrt_status xrt_host_buffer_reserve(xrt_host_buffer *buffer, size_t size, xrt_error *error) {
  if (size <= buffer->size) return XRT_OK;
  free(buffer->data);
  buffer->data = malloc(size);
  buffer->size = buffer->data ? size : 0;
  return buffer->data ? XRT_OK : xrt_fail_memory(error);
}
