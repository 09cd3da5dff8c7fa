/* Thunks that run on slices whose start indices are constants, scalars on the device, or HLO functions of a
 * loop's induction variable. In a counted loop the last become a table at load, and the loop stays on the
 * device. Otherwise the host works the offsets out each time. */
#include "proto/thunk.pb.h"
#include "thunks/slice/windows.h"
#include "thunks/support/hlo/module.h"

/* The most evaluation that a load spends on the tables of a whole program. */
#define TABLE_BUDGET 1e7

static const char budget_key;
static const char remedy[] = "compile with xla_gpu_enable_dynamic_slice_fusion=false";

typedef struct {
  int64_t constant, largest, stride;
  xrt_slice scalar;
  const xrt_hlo_module *function;
} start_index;

typedef struct {
  xrt_slice whole, view;
  uint64_t size;
  xrt_type scalar_type;
  start_index *starts;
  size_t rank;
} argument;

typedef struct {
  argument *arguments;
  size_t count;
  bool reads_device;
  /* The initial value, the update, and then the offsets. None, or all of them scalar functions. */
  xrt_hlo_module *functions;
  size_t function_count, cell_count;
  double cost;
} slicing;

enum { INITIAL, UPDATE, FIRST_OFFSET };

typedef struct {
  xrt_cell *cells;
  xrt_cell variable;
  uint64_t iteration;
} induction;

static xrt_cell apply(const xrt_hlo_module *function, const induction *state) {
  if (function->entry->parameter_count) state->cells[function->entry->parameters[0]->at] = state->variable;
  xrt_hlo_evaluate(function->entry, state->cells);
  return state->cells[function->entry->root->at];
}

/* XLA starts the variable once for each request, which is wrong the second time that an inner loop runs. */
static void advance(const slicing *s, induction *state, uint64_t iteration) {
  if (!s->function_count) return;
  if (iteration < state->iteration || !state->iteration) {
    *state = (induction){state->cells};
    state->variable = apply(&s->functions[INITIAL], state);
  }
  for (; state->iteration < iteration; state->iteration++)
    state->variable = apply(&s->functions[UPDATE], state);
}

/* `run` is needed only for scalars on the device. */
static xrt_status find_offset(xrt_run *run, const argument *a, const induction *state, int64_t *out_offset) {
  *out_offset = 0;
  for (const start_index *start = a->starts; start < a->starts + a->rank; start++) {
    int64_t index = start->function ? apply(start->function, state).integer : start->constant;
    if (start->scalar.allocation) {
      XRT_TRY(xrt_run_read(run, xrt_address(run, start->scalar), xrt_type_size(a->scalar_type), &index));
      index = xrt_cell_load(a->scalar_type, &index).integer;
    }
    *out_offset += XRT_MIN(XRT_MAX(index, 0), start->largest) * start->stride;
  }
  return XRT_OK;
}

static xrt_status read_function(xrt_decoder *decoder, xrt_bytes bytes, slicing *s) {
  xla_HloModuleProtoWithConfig proto = {0};
  xrt_hlo_module *function = &s->functions[s->function_count++];
  XRT_TRY(XRT_PB_DECODE(decoder->arena, bytes, xla_HloModuleProtoWithConfig, &proto, decoder->error));
  XRT_TRY(xrt_hlo_decode(decoder, proto.hlo_module, remedy, function));
  const xrt_computation *entry = function->entry;
  if (!entry || entry->root->size != 1 || entry->parameter_count > 1 ||
      (entry->parameter_count && entry->parameters[0]->size != 1)) {
    return xrt_malformed(decoder, "an offset is not a function of one scalar");
  }
  s->cell_count = XRT_MAX(s->cell_count, function->cell_count);
  s->cost = XRT_MAX(s->cost, entry->cost);
  return XRT_OK;
}

static xrt_status read_functions(xrt_decoder *decoder,
                                 const xla_OffsetAsFunctionOfIndvarModulesMetadataProto *proto, slicing *s) {
  xrt_pb_list offsets = proto->extracted_offset_modules;
  if (!offsets.count) return XRT_OK;
  s->functions = XRT_NEW(decoder->arena, xrt_hlo_module, FIRST_OFFSET + offsets.count);
  if (!s->functions) return xrt_fail_memory(decoder->error);
  XRT_TRY(read_function(decoder, proto->indvar_init, s));
  XRT_TRY(read_function(decoder, proto->indvar_update, s));
  for (size_t i = 0; i < offsets.count; i++) XRT_TRY(read_function(decoder, offsets.items[i], s));
  return XRT_OK;
}

static xrt_status read_start(xrt_decoder *decoder, xrt_bytes bytes, xrt_type type, slicing *s,
                             start_index *start) {
  xla_DynamicSliceOffsetProto proto = {0};
  XRT_TRY(XRT_DECODE(decoder, bytes, xla_DynamicSliceOffsetProto, &proto));
  start->constant = proto.const_offset;
  if (proto.has_hlo_module_offset_idx) {
    size_t index = FIRST_OFFSET + (size_t)proto.hlo_module_offset_idx;
    if (index < FIRST_OFFSET || index >= s->function_count)
      return xrt_malformed(decoder, "an offset has no function");
    start->function = &s->functions[index];
  }
  if (!proto.slice_offset.data) return XRT_OK;
  if (xrt_cell_class_of(type) < XRT_CELL_SIGNED) return xrt_malformed(decoder, "an offset is not an integer");
  s->reads_device = true;
  XRT_TRY(xrt_decode_slice(decoder, proto.slice_offset, XRT_READ, &start->scalar));
  return xrt_decode_require(decoder, start->scalar, xrt_type_size(type), "an offset");
}

static xrt_status read_shape(xrt_decoder *decoder, xrt_pb_list shapes, size_t index, xrt_shape *out_shape) {
  xla_OptionalShapeProto proto = {0};
  if (index < shapes.count) XRT_TRY(XRT_DECODE(decoder, shapes.items[index], xla_OptionalShapeProto, &proto));
  if (!proto.shape.data) return xrt_malformed(decoder, "a sliced argument has no shape");
  return xrt_shape_decode(decoder->arena, proto.shape, out_shape, decoder->error);
}

static xrt_status read_starts(xrt_decoder *decoder, const xla_DynamicSliceThunkProto *proto, size_t index,
                              xrt_pb_list starts, slicing *s) {
  argument *a = &s->arguments[index];
  xrt_shape whole, part;
  xla_OptionalPrimitiveType type = {0};
  XRT_TRY(read_shape(decoder, proto->orig_shapes, index, &whole));
  XRT_TRY(read_shape(decoder, proto->sliced_shapes, index, &part));
  if (index < proto->offset_primitive_types.count) {
    XRT_TRY(
        XRT_DECODE(decoder, proto->offset_primitive_types.items[index], xla_OptionalPrimitiveType, &type));
  }
  if (whole.rank != starts.count || part.rank != starts.count || whole.element_bits % 8) {
    return xrt_malformed(decoder, "a slice does not fit its offsets");
  }
  *a = (argument){a->whole, .size = part.size, (xrt_type)type.value,
                  XRT_NEW(decoder->arena, start_index, starts.count), starts.count};
  if (!a->starts) return xrt_fail_memory(decoder->error);
  int64_t strides[XRT_MAX_RANK];
  uint64_t end = part.size;
  xrt_shape_strides(&whole, strides);
  for (size_t i = 0; i < a->rank; i++) {
    start_index *start = &a->starts[i];
    start->largest = whole.dimensions[i] - part.dimensions[i];
    start->stride = strides[i] * (whole.element_bits / 8);
    if (start->largest < 0) return xrt_malformed(decoder, "a slice is larger than its array");
    end += (uint64_t)(start->largest * start->stride);
    XRT_TRY(read_start(decoder, starts.items[i], a->scalar_type, s, start));
  }
  return xrt_decode_require(decoder, a->whole, end, "a sliced argument");
}

static xrt_status read_argument(xrt_decoder *decoder, const xla_DynamicSliceThunkProto *proto, size_t index,
                                slicing *s) {
  xla_OptionalBufferAllocationSliceProto slice = {0};
  xla_OptionalDynamicSliceOffsetsProto offsets = {0};
  argument *a = &s->arguments[index];
  XRT_TRY(XRT_DECODE(decoder, proto->arguments.items[index], xla_OptionalBufferAllocationSliceProto, &slice));
  XRT_TRY(xrt_decode_unused_slice(decoder, slice.slice, &a->whole, NULL));
  a->size = a->whole.size;
  if (index < proto->offsets.count) {
    XRT_TRY(XRT_DECODE(decoder, proto->offsets.items[index], xla_OptionalDynamicSliceOffsetsProto, &offsets));
  }
  return offsets.has_offsets ? read_starts(decoder, proto, index, offsets.offsets.offsets, s) : XRT_OK;
}

/* How many iterations the tables need; 0 if the host has to do the work instead. */
static xrt_status count_entries(xrt_decoder *decoder, const xrt_thunk *thunk, const slicing *s,
                                uint64_t *out_count) {
  const xrt_thunk *loop = xrt_decode_enclosing(decoder, thunk);
  while (loop && !(loop->traits & XRT_THUNK_LOOP)) loop = xrt_decode_enclosing(decoder, loop);
  bool moves = s->function_count && loop;
  uint64_t count = moves ? loop->trip_count : 1;
  *out_count = 0;
  if (s->reads_device || (moves && !xrt_thunk_is_counted_loop(loop))) return XRT_OK;
  double calls = 1;
  for (size_t i = 0; i < s->count; i++) calls += (double)s->arguments[i].rank + 1;
  void *shared;
  XRT_TRY(xrt_decode_share(decoder, &budget_key, sizeof(double), &shared));
  double *spent = shared, cost = s->cost * calls * (double)XRT_MAX(count, 1);
  if (*spent + cost > TABLE_BUDGET) return XRT_OK;
  *spent += cost;
  *out_count = XRT_MAX(count, 1);
  return XRT_OK;
}

static xrt_status decode_tabulated(xrt_decoder *decoder, xrt_bytes embedded, const slicing *s,
                                   uint64_t entries, xrt_thunk *thunk) {
  XRT_THUNK_DATA(decoder, thunk, xrt_windows, windows);
  induction state = {XRT_NEW(decoder->arena, xrt_cell, s->cell_count)};
  if (!state.cells) return xrt_fail_memory(decoder->error);
  for (const argument *a = s->arguments; a < s->arguments + s->count; a++) {
    size_t count = a->rank ? entries : 1;
    xrt_pb_numbers table = {XRT_NEW(decoder->arena, int64_t, count), count};
    if (!table.values) return xrt_fail_memory(decoder->error);
    for (size_t i = 0; i < count; i++) {
      advance(s, &state, i);
      XRT_TRY(find_offset(NULL, a, &state, &table.values[i]));
    }
    XRT_TRY(xrt_windows_add(decoder, windows, a->whole, a->size, (xrt_motion){.reach = 1, .table = table}));
  }
  XRT_TRY(xrt_windows_decode_children(decoder, embedded, windows));
  return xrt_windows_finish(decoder, thunk, windows);
}

static xrt_status prepare(xrt_preparer *preparer, const xrt_thunk *thunk, const void *loaded,
                          void **out_state) {
  const slicing *s = thunk->data;
  XRT_THUNK_STATE(preparer, out_state, induction, state);
  state->cells = XRT_NEW(&preparer->scope->arena, xrt_cell, s->cell_count);
  return state->cells ? XRT_OK : xrt_fail_memory(preparer->error);
}

static xrt_status enqueue(xrt_run *run, const xrt_thunk *thunk) {
  const slicing *s = thunk->data;
  induction *state = xrt_prepared(run, thunk);
  advance(s, state, run->loop ? run->loop->iteration : 0);
  for (const argument *a = s->arguments; a < s->arguments + s->count; a++) {
    int64_t offset;
    XRT_TRY(find_offset(run, a, state, &offset));
    xrt_run_place_view(run, a->view, xrt_address(run, a->whole) + (uint64_t)offset);
  }
  return xrt_run_sequence(run, &thunk->children[0]);
}

static const xrt_thunk_kind on_host = {.name = "dynamic_slice", .prepare = prepare, .enqueue = enqueue};

static xrt_status decode_on_host(xrt_decoder *decoder, xrt_bytes embedded, slicing *s, xrt_thunk *thunk) {
  xrt_slice *views = XRT_NEW(decoder->arena, xrt_slice, s->count);
  if (!views) return xrt_fail_memory(decoder->error);
  for (size_t i = 0; i < s->count; i++) {
    argument *a = &s->arguments[i];
    uint64_t offset_bits = 0;
    for (size_t j = 0; j < a->rank; j++)
      offset_bits |= a->starts[j].largest ? (uint64_t)a->starts[j].stride : 0;
    XRT_TRY(xrt_decode_view(decoder, a->whole, a->size, offset_bits, NULL, &a->view));
    views[i] = a->view;
  }
  thunk->kind = &on_host;
  thunk->graph_reason = "has offsets that the host computes";
  if (s->reads_device) thunk->host_reason = "reads its offsets from the device";
  return xrt_decode_sequence(decoder, embedded, &(xrt_allocation_table){views, s->count});
}

static xrt_status decode(xrt_decoder *decoder, xrt_bytes bytes, xrt_thunk *thunk) {
  xla_DynamicSliceThunkProto proto = {0};
  XRT_TRY(XRT_DECODE(decoder, bytes, xla_DynamicSliceThunkProto, &proto));
  XRT_THUNK_DATA(decoder, thunk, slicing, s);
  s->count = proto.arguments.count;
  s->arguments = XRT_NEW(decoder->arena, argument, s->count);
  if (!s->arguments) return xrt_fail_memory(decoder->error);
  XRT_TRY(read_functions(decoder, &proto.offset_as_function_of_indvar_modules_metadata, s));
  for (size_t i = 0; i < s->count; i++) XRT_TRY(read_argument(decoder, &proto, i, s));
  uint64_t entries;
  XRT_TRY(count_entries(decoder, thunk, s, &entries));
  return entries ? decode_tabulated(decoder, proto.embedded_thunk, s, entries, thunk)
                 : decode_on_host(decoder, proto.embedded_thunk, s, thunk);
}

const xrt_thunk_kind xrt_dynamic_slice_thunk = {
    .name = "dynamic_slice", .decode = decode, .load = xrt_windows_load, .enqueue = xrt_windows_enqueue};
