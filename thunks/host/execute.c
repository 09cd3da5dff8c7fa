/* Computations that run on the host. The start only enqueues the copies of the arguments. The end waits for
 * those, and computes on the caller's thread while the device goes on with the work between the two. */
#include "proto/host.pb.h"
#include "runtime/base/map.h"
#include "thunks/support/hlo/module.h"
#include "thunks/support/staging/staging.h"

typedef struct {
  const xrt_thunk *start;
  xrt_staging staging;
  xrt_handler handler;
  xrt_hlo_module module; /* If there is no handler. */
} computation;

typedef struct {
  xrt_staged_arrays arrays;
  CUevent fetched;
  xrt_cell *cells;
  uint64_t request; /* The last in which it started. */
} computation_state;

/* Finds a computation, by id, for its end. */
static const char computations_key;

/* Moves past the buffers that stand for the shape's leaves. False if they are not those. */
static bool match_leaves(const xrt_shape *shape, const xrt_staged_buffer **next,
                         const xrt_staged_buffer *end) {
  for (size_t i = 0; i < shape->member_count; i++) {
    if (!match_leaves(&shape->members[i], next, end)) return false;
  }
  if (shape->is_tuple) return true;
  const xrt_staged_buffer *buffer = *next;
  if (buffer == end) return false;
  ++*next;
  return buffer->tensor.type == shape->type && buffer->tensor.element_count == shape->element_count;
}

static xrt_status read_module(xrt_decoder *decoder, xrt_bytes bytes, computation *c) {
  XRT_TRY(
      xrt_hlo_decode(decoder, bytes, "run it in a handler, with xrt_registry_add_computation", &c->module));
  const xrt_computation *entry = c->module.entry;
  if (!entry) return XRT_OK;
  const xrt_staged_buffer *next = c->staging.buffers, *results = next + c->staging.argument_count;
  const xrt_staged_buffer *end = results + c->staging.result_count;
  bool fits = true;
  for (size_t i = 0; i < entry->parameter_count; i++)
    fits &= match_leaves(&entry->parameters[i]->shape, &next, results);
  if (fits && next == results && match_leaves(&entry->root->shape, &next, end) && next == end) return XRT_OK;
  return xrt_malformed(decoder, "its buffers do not fit its computation");
}

/* The place where the start with this id leaves its computation. */
static xrt_status find_computation(xrt_decoder *decoder, uint64_t id, const computation ***out_place) {
  void *computations;
  XRT_TRY(xrt_decode_share(decoder, &computations_key, sizeof(xrt_map), &computations));
  *out_place = xrt_map_object(computations, decoder->arena, XRT_KEY(id), sizeof(const computation *));
  return *out_place ? XRT_OK : xrt_fail_memory(decoder->error);
}

static xrt_status decode_start(xrt_decoder *decoder, xrt_bytes bytes, xrt_thunk *thunk) {
  xla_HostExecuteStartThunkProto proto = {0};
  xla_HloModuleProto module = {0};
  const xrt_operand *operands;
  XRT_TRY(XRT_DECODE(decoder, bytes, xla_HostExecuteStartThunkProto, &proto));
  XRT_THUNK_DATA(decoder, thunk, computation, c);
  c->start = thunk;
  const computation **place;
  XRT_TRY(find_computation(decoder, proto.async_events_unique_id, &place));
  if (*place) return xrt_malformed(decoder, "another host computation has its id");
  *place = c;
  thunk->graph_reason = "starts a computation on the host";
  XRT_TRY(xrt_decode_operands(decoder, proto.args, proto.results, &operands));
  XRT_TRY(xrt_staging_plan(decoder, operands, proto.args.count, proto.results.count, &c->staging));
  XRT_TRY(XRT_PB_DECODE(decoder->arena, proto.executable_proto.hlo_module, xla_HloModuleProto, &module,
                        decoder->error));
  c->handler = xrt_registry_find(decoder->registry, XRT_HANDLER_HOST_COMPUTATION, module.name);
  XRT_TRY(xrt_decode_detail(decoder, "%.*s", XRT_BYTES_ARGS(module.name)));
  return c->handler.function ? XRT_OK : read_module(decoder, proto.executable_proto.hlo_module, c);
}

static xrt_status prepare_start(xrt_preparer *preparer, const xrt_thunk *thunk, const void *loaded,
                                void **out_state) {
  const computation *c = thunk->data;
  XRT_THUNK_STATE(preparer, out_state, computation_state, state);
  state->cells = XRT_NEW(&preparer->scope->arena, xrt_cell, c->module.cell_count);
  if (!state->cells) return xrt_fail_memory(preparer->error);
  XRT_TRY(xrt_scope_event(preparer->scope, CU_EVENT_DISABLE_TIMING, &state->fetched, preparer->error));
  return xrt_staging_prepare(preparer, &c->staging, &state->arrays);
}

static xrt_status enqueue_start(xrt_run *run, const xrt_thunk *thunk) {
  const computation *c = thunk->data;
  computation_state *state = xrt_prepared(run, thunk);
  state->request = run->request;
  XRT_TRY(xrt_staging_fetch(run, &c->staging, &state->arrays));
  return XRT_CUDA(run->cuda, run->error, cuEventRecord, state->fetched, run->stream);
}

static xrt_status decode_done(xrt_decoder *decoder, xrt_bytes bytes, xrt_thunk *thunk) {
  xla_HostExecuteDoneThunkProto proto = {0};
  const computation **place;
  XRT_TRY(XRT_DECODE(decoder, bytes, xla_HostExecuteDoneThunkProto, &proto));
  XRT_TRY(find_computation(decoder, proto.async_events_unique_id, &place));
  const computation *c = *place;
  if (!c) return xrt_malformed(decoder, "no host computation with its id has started");
  thunk->data = c;
  thunk->host_reason = "runs a computation on the host";
  for (size_t i = 0; i < c->staging.result_count; i++) {
    XRT_TRY(xrt_decode_use(decoder, c->staging.buffers[c->staging.argument_count + i].slice, XRT_WRITE));
  }
  return XRT_OK;
}

static void evaluate(const computation *c, const computation_state *state) {
  const xrt_computation *entry = c->module.entry;
  const xrt_array *array = state->arrays.arrays;
  for (size_t i = 0; i < entry->parameter_count; i++) {
    xrt_cell *cell = state->cells + entry->parameters[i]->at;
    for (const xrt_cell *end = cell + entry->parameters[i]->size; cell < end; array++) {
      for (size_t at = 0; at < array->size; at += xrt_type_size(array->type)) {
        *cell++ = xrt_cell_load(array->type, (const uint8_t *)array->data + at);
      }
    }
  }
  xrt_hlo_evaluate(entry, state->cells);
  const xrt_cell *cell = state->cells + entry->root->at;
  for (size_t i = c->staging.argument_count; i < c->staging.argument_count + c->staging.result_count; i++) {
    array = &state->arrays.arrays[i];
    for (size_t at = 0; at < array->size; at += xrt_type_size(array->type)) {
      xrt_cell_store(array->type, *cell++, (uint8_t *)state->arrays.data[i] + at);
    }
  }
}

static xrt_status enqueue_done(xrt_run *run, const xrt_thunk *thunk) {
  const computation *c = thunk->data;
  const computation_state *state = xrt_prepared(run, c->start);
  if (state->request != run->request)
    return xrt_fail(run->error, XRT_MALFORMED, "its computation has not started");
  XRT_TRY(xrt_run_synchronize_event(run, state->fetched));
  xrt_staging_unpack(&c->staging, &state->arrays);
  if (c->handler.function) {
    XRT_TRY(xrt_staging_call(run, &c->staging, &state->arrays, c->handler, c->start->index, NULL));
  } else {
    evaluate(c, state);
  }
  return xrt_staging_send(run, &c->staging, &state->arrays);
}

const xrt_thunk_kind xrt_host_execute_start_thunk = {
    .name = "host_execute_start", .decode = decode_start, .prepare = prepare_start, .enqueue = enqueue_start};
const xrt_thunk_kind xrt_host_execute_done_thunk = {
    .name = "host_execute_done", .decode = decode_done, .enqueue = enqueue_done};
