/* Making a state, and what the host can do to it. */
#include "runtime/runner/state.h"

#include <stdlib.h>

#include "runtime/base/options.h"
#include "runtime/base/types.h"
#include "runtime/runner/parts.h"

static size_t array_count(const xrt_state *state) {
  return state->runner->model->info.state_count;
}

static void mark_all(xrt_state *state, bool is_spoiled) {
  for (size_t i = 0; i < array_count(state); i++) xrt_state_mark(state, i, is_spoiled);
}

/* Enqueues a rank's share of some work. */
typedef xrt_status rank_work(xrt_state *state, size_t rank, const void *object, xrt_error *error);

static xrt_status do_on_each_rank(xrt_state *state, rank_work *work, const void *object, xrt_error *error) {
  for (size_t i = 0; array_count(state) && i < state->runner->info.rank_count; i++) {
    const xrt_device *device = state->replica->devices[i];
    xrt_guard guard;
    XRT_TRY(xrt_device_enter(device, &guard, error));
    xrt_status status = work(state, i, object, error);
    CUresult result = device->cuda.cuStreamSynchronize(state->replica->state_streams[i]);
    xrt_device_leave(device, &guard);
    XRT_TRY(status);
    XRT_TRY(xrt_driver_check(&device->cuda, result, "cuStreamSynchronize", error));
  }
  return XRT_OK;
}

static xrt_status copy(const xrt_state *state, size_t rank, CUdeviceptr to, CUdeviceptr from, size_t size,
                       xrt_error *error) {
  if (!size) return XRT_OK;
  return XRT_CUDA(state->ranks[rank].scope.cuda, error, cuMemcpyAsync, to, from, size,
                  state->replica->state_streams[rank]);
}

static xrt_status reset_rank(xrt_state *state, size_t rank, const void *unused, xrt_error *error) {
  const xrt_runner *runner = state->runner;
  const CUdeviceptr *blocks = state->ranks[rank].blocks;
  const size_t *sizes = runner->state_sizes;
  if (sizes[XRT_MEMORY_PINNED_HOST])
    memset(xrt_pointer(blocks[XRT_MEMORY_PINNED_HOST]), 0, sizes[XRT_MEMORY_PINNED_HOST]);
  if (sizes[XRT_MEMORY_DEVICE]) {
    XRT_TRY(XRT_CUDA(state->ranks[rank].scope.cuda, error, cuMemsetD8Async, blocks[XRT_MEMORY_DEVICE], 0,
                     sizes[XRT_MEMORY_DEVICE], state->replica->state_streams[rank]));
  }
  for (size_t i = 0; i < array_count(state); i++) {
    const xrt_state_array *array = &runner->model->state[i];
    if (!array->initial || runner->first_rank + rank >= array->sharding->rank_count) continue;
    xrt_buffer to = xrt_state_buffer(state, rank, i);
    xrt_buffer initial =
        state->replica->initial_state[rank * XRT_MEMORY_KINDS + array->sharding->part->memory];
    XRT_TRY(copy(state, rank, (uintptr_t)to.data,
                 (uintptr_t)initial.data + runner->state_offsets[i].initial_offset, to.size, error));
  }
  return XRT_OK;
}

static xrt_status open_rank(xrt_state *state, size_t rank, const void *unused, xrt_error *error) {
  const xrt_runner *runner = state->runner;
  xrt_scope *scope = &state->ranks[rank].scope;
  for (int i = 0; i < XRT_MEMORY_KINDS; i++) {
    XRT_TRY(xrt_scope_allocate(scope, (xrt_memory)i, runner->state_sizes[i], &state->ranks[rank].blocks[i],
                               error));
  }
  if (runner->info.instance_count > runner->info.replica_count) {
    XRT_TRY(xrt_scope_event(scope, CU_EVENT_DISABLE_TIMING, &state->ranks[rank].ready, error));
  }
  return reset_rank(state, rank, NULL, error);
}

static xrt_replica *take_emptiest_replica(xrt_runner *runner) {
  pthread_mutex_lock(&runner->lock);
  xrt_replica *emptiest = runner->replicas;
  for (size_t i = 1; i < runner->info.replica_count; i++) {
    if (runner->replicas[i].state_count < emptiest->state_count) emptiest = &runner->replicas[i];
  }
  emptiest->state_count++;
  pthread_mutex_unlock(&runner->lock);
  return emptiest;
}

xrt_status xrt_state_create(xrt_runner *runner, xrt_state **out_state, xrt_error *error) {
  XRT_ENSURE_ERROR(error);
  XRT_REQUIRE(out_state, error);
  *out_state = NULL;
  XRT_REQUIRE(runner, error);
  XRT_TRY(xrt_check_not_forked(error));
  size_t size = sizeof(xrt_state) + runner->info.rank_count * sizeof *(*out_state)->ranks;
  xrt_state *state = calloc(1, size + runner->model->info.state_count * sizeof(bool));
  if (!state) return xrt_fail_memory(error);
  xrt_retain(&runner->references);
  state->runner = runner;
  TAILQ_INIT(&state->turns);
  state->replica = take_emptiest_replica(runner);
  state->is_spoiled = (bool *)state + size;
  for (size_t i = 0; i < runner->info.rank_count; i++)
    xrt_scope_open(&state->ranks[i].scope, state->replica->devices[i]);
  xrt_status status = do_on_each_rank(state, open_rank, NULL, error);
  if (status == XRT_OK) {
    *out_state = state;
  } else {
    xrt_state_destroy(state);
  }
  return status;
}

void xrt_state_destroy(xrt_state *state) {
  if (!state || xrt_is_forked()) return;
  xrt_runner *runner = state->runner;
  xrt_turn last;
  xrt_state_lock(state, &last);
  for (size_t i = 0; i < runner->info.rank_count; i++) {
    xrt_guard guard;
    xrt_device_enter_to_release(state->replica->devices[i], &guard);
    xrt_scope_close(&state->ranks[i].scope);
    xrt_device_leave(state->replica->devices[i], &guard);
  }
  pthread_mutex_lock(&runner->lock);
  state->replica->state_count--;
  pthread_mutex_unlock(&runner->lock);
  free(state);
  xrt_runner_release(runner);
}

xrt_status xrt_state_reset(xrt_state *state, xrt_error *error) {
  XRT_ENSURE_ERROR(error);
  XRT_REQUIRE(state, error);
  XRT_TRY(xrt_check_not_forked(error));
  xrt_turn turn;
  xrt_state_lock(state, &turn);
  xrt_status status = do_on_each_rank(state, reset_rank, NULL, error);
  mark_all(state, status != XRT_OK);
  xrt_state_unlock(state, &turn);
  return status;
}

static xrt_status copy_rank(xrt_state *to, size_t rank, const void *object, xrt_error *error) {
  const xrt_state *from = object;
  for (int i = 0; i < XRT_MEMORY_KINDS; i++) {
    XRT_TRY(copy(to, rank, to->ranks[rank].blocks[i], from->ranks[rank].blocks[i], to->runner->state_sizes[i],
                 error));
  }
  return XRT_OK;
}

static xrt_status copy_state(xrt_state *to, const xrt_state *from, xrt_error *error) {
  for (size_t i = 0; i < array_count(from); i++) XRT_TRY(xrt_state_check(from, i, error));
  xrt_status status = do_on_each_rank(to, copy_rank, from, error);
  mark_all(to, status != XRT_OK);
  return status;
}

xrt_status xrt_state_copy(xrt_state *to, xrt_state *from, xrt_error *error) {
  XRT_ENSURE_ERROR(error);
  XRT_REQUIRE(to, error);
  XRT_REQUIRE(from, error);
  XRT_TRY(xrt_check_not_forked(error));
  if (to->runner != from->runner)
    return xrt_fail(error, XRT_INVALID_ARGUMENT, "the states are of two runners");
  if (to == from) return XRT_OK;
  /* Locking by address keeps two opposite copies from waiting for each other. */
  xrt_state *first = (uintptr_t)to < (uintptr_t)from ? to : from, *second = first == to ? from : to;
  xrt_turn turns[2];
  xrt_state_lock(first, &turns[0]);
  xrt_state_lock(second, &turns[1]);
  xrt_status status = copy_state(to, from, error);
  xrt_state_unlock(second, &turns[1]);
  xrt_state_unlock(first, &turns[0]);
  return status;
}

static xrt_status find_array(const xrt_state *state, const char *name, const void *data, size_t size,
                             size_t *out_array, xrt_error *error) {
  const xrt_model *model = state->runner->model;
  XRT_TRY(xrt_check_not_forked(error));
  if (!xrt_map_find(&model->state_numbers, xrt_bytes_of(name), out_array)) {
    return xrt_fail(error, XRT_INVALID_ARGUMENT, "the model has no state \"%.120s\"%s%.120s", name,
                    array_count(state) ? "; its first is " : "",
                    array_count(state) ? model->state->tensor->name : "");
  }
  size_t needed = xrt_model_tensor_size(model->state[*out_array].tensor, NULL);
  if (size == needed && (data || !size)) return XRT_OK;
  return xrt_fail(error, XRT_INVALID_ARGUMENT, "the state \"%.120s\" has %zu bytes, but got %zu", name,
                  needed, data ? size : 0);
}

/* One array on its way between the host and the ranks. */
typedef struct {
  xrt_state *state;
  size_t array;
  const void *source; /* Of a write. */
  void *destination;  /* Of a read. */
  xrt_host_buffer bytes, part;
} transfer;

static xrt_status transfer_part(transfer *t, size_t rank, xrt_error *error) {
  const xrt_sharding *sharding = t->state->runner->model->state[t->array].sharding;
  uint32_t number = t->state->runner->first_rank + (uint32_t)rank;
  xrt_device *device = t->state->replica->devices[rank];
  xrt_stream stream = t->state->replica->state_streams[rank];
  xrt_buffer buffer = xrt_state_buffer(t->state, rank, t->array);
  if (number >= sharding->rank_count || (t->destination && !xrt_part_is_held(sharding, number)))
    return XRT_OK;
  if (xrt_part_is_whole(sharding)) {
    return t->destination ? xrt_buffer_read(device, buffer, t->destination, buffer.size, stream, error)
                          : xrt_buffer_write(device, buffer, t->source, buffer.size, stream, error);
  }
  XRT_TRY(xrt_host_buffer_reserve(&t->bytes, buffer.size, error));
  if (t->destination) {
    XRT_TRY(xrt_buffer_read(device, buffer, t->bytes.data, buffer.size, stream, error));
    return xrt_part_unpack(sharding, number, t->bytes.data, t->destination, &t->part, error);
  }
  XRT_TRY(xrt_part_pack(sharding, number, t->source, t->bytes.data, &t->part, error));
  return xrt_buffer_write(device, buffer, t->bytes.data, buffer.size, stream, error);
}

static xrt_status transfer_array(transfer t, xrt_error *error) {
  xrt_turn turn;
  xrt_state_lock(t.state, &turn);
  xrt_status status = t.destination ? xrt_state_check(t.state, t.array, error) : XRT_OK;
  for (size_t i = 0; i < t.state->runner->info.rank_count && status == XRT_OK; i++)
    status = transfer_part(&t, i, error);
  if (!t.destination) xrt_state_mark(t.state, t.array, status != XRT_OK);
  xrt_state_unlock(t.state, &turn);
  free(t.bytes.data);
  free(t.part.data);
  return status;
}

xrt_status xrt_state_read(xrt_state *state, const char *name, void *data, size_t size, xrt_error *error) {
  XRT_ENSURE_ERROR(error);
  XRT_REQUIRE(state, error);
  XRT_REQUIRE(name, error);
  size_t array;
  XRT_TRY(find_array(state, name, data, size, &array, error));
  return size ? transfer_array((transfer){.state = state, .array = array, .destination = data}, error)
              : XRT_OK;
}

xrt_status xrt_state_write(xrt_state *state, const char *name, const void *data, size_t size,
                           xrt_error *error) {
  XRT_ENSURE_ERROR(error);
  XRT_REQUIRE(state, error);
  XRT_REQUIRE(name, error);
  size_t array;
  XRT_TRY(find_array(state, name, data, size, &array, error));
  XRT_TRY(xrt_type_check_values(state->runner->model->state[array].tensor->type, data, size, "state", name,
                                error));
  return transfer_array((transfer){.state = state, .array = array, .source = data}, error);
}
