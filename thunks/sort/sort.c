/* XLA's CUB sorts: a thunk of their own through JAX 0.9, and custom calls since. */
#include <inttypes.h>

#include "proto/sort.pb.h"
#include "thunks/custom_call/attributes.h"
#include "thunks/sort/radix.h"

typedef struct {
  xrt_slice keys, values, sorted_keys, sorted_values;
  xrt_radix_sort radix;
  xrt_scratch scratch;
} sort_thunk;

static xrt_status decode_values(xrt_decoder *decoder, const xrt_custom_call *call, sort_thunk *sort) {
  xrt_type type = call->operands[1].shape.type;
  size_t size = xrt_type_size(type);
  if (!size || size > sizeof(uint64_t)) {
    return xrt_malformed(decoder, "it cannot carry values of %s", xrt_type_name(type));
  }
  uint64_t elements = call->operands[0].shape.element_count;
  XRT_TRY(xrt_call_require(decoder, &call->operands[1], type, elements, "value input"));
  XRT_TRY(xrt_call_require(decoder, &call->results[1], type, elements, "value output"));
  sort->values = call->operands[1].slice;
  sort->sorted_values = call->results[1].slice;
  sort->radix.pass.value_size = (uint32_t)size;
  return XRT_OK;
}

/* The call's operands are keys and perhaps values, and its results begin with the same. */
static xrt_status decode_sort(xrt_decoder *decoder, xrt_thunk *thunk, const xrt_custom_call *call,
                              xrt_slice scratch, int64_t rows, bool is_descending) {
  XRT_THUNK_DATA(decoder, thunk, sort_thunk, sort);
  xrt_sort_pass *pass = &sort->radix.pass;
  xrt_type type = call->operands[0].shape.type;
  uint64_t elements = call->operands[0].shape.element_count;
  /* As in CUB, the two zeros are equal and NaNs go by their bits. */
  if (!xrt_key_order_of(type, is_descending, true, &pass->order)) {
    return xrt_decode_missing(decoder, "a radix sort of %s keys: compile with %s", xrt_type_name(type),
                              "xla_gpu_enable_cub_radix_sort=false");
  }
  if (rows < 1 || elements % (uint64_t)rows) {
    return xrt_malformed(decoder, "%" PRIu64 " keys do not make %" PRId64 " rows", elements, rows);
  }
  int64_t length = (int64_t)elements / rows;
  XRT_TRY(xrt_rows_check(decoder, rows, length));
  XRT_TRY(xrt_call_require(decoder, &call->operands[0], type, elements, "key input"));
  XRT_TRY(xrt_call_require(decoder, &call->results[0], type, elements, "key output"));
  if (call->operand_count == 2) XRT_TRY(decode_values(decoder, call, sort));
  sort->keys = call->operands[0].slice;
  sort->sorted_keys = call->results[0].slice;
  const xrt_slice slices[] = {sort->keys, sort->values, sort->sorted_keys, sort->sorted_values, scratch};
  XRT_TRY(xrt_rows_require_apart(decoder, slices, 2, XRT_COUNT(slices)));

  sort->radix.key_size = xrt_type_size(type);
  pass->rows = xrt_rows_divide((uint64_t)rows, (uint32_t)length);
  pass->kept = (uint32_t)length;
  xrt_radix_plan(&sort->radix, &sort->scratch);
  xrt_scratch_place(&sort->scratch, decoder, thunk, scratch);
  return xrt_decode_workspace(decoder, scratch);
}

static xrt_status decode(xrt_decoder *decoder, xrt_bytes bytes, xrt_thunk *thunk) {
  xla_CubSortThunkProto proto = {0};
  XRT_TRY(XRT_DECODE(decoder, bytes, xla_CubSortThunkProto, &proto));
  xrt_custom_call call = {.target = "a sort"};
  XRT_TRY(xrt_call_decode_buffers(decoder, proto.operands, proto.results, &call));
  size_t count = call.operand_count > 1 ? 2 : 1;
  XRT_TRY(xrt_call_require_counts(decoder, &call, count, count));
  xrt_slice scratch;
  XRT_TRY(xrt_decode_slice(decoder, proto.scratch, XRT_WRITE, &scratch));
  XRT_TRY(decode_sort(decoder, thunk, &call, scratch, proto.batch_size, proto.descending));
  const xrt_shape *keys = &call.operands[0].shape;
  return xrt_decode_detail(decoder, "%" PRIu64 " keys of %s in %" PRId64 " rows", keys->element_count,
                           xrt_type_name(keys->type), proto.batch_size);
}

static xrt_status load(xrt_loader *loader, const xrt_thunk *thunk, void **out_state) {
  const sort_thunk *sort = thunk->data;
  XRT_THUNK_STATE(loader, out_state, xrt_radix_kernels, kernels);
  xrt_scratch_load(loader, &sort->scratch);
  return xrt_radix_load(loader, &sort->radix, kernels);
}

static xrt_status enqueue(xrt_run *run, const xrt_thunk *thunk) {
  const sort_thunk *sort = thunk->data;
  xrt_pairs input = {xrt_address(run, sort->keys), xrt_address(run, sort->values)};
  xrt_pairs output = {xrt_address(run, sort->sorted_keys), xrt_address(run, sort->sorted_values)};
  return xrt_radix_enqueue(run, &sort->radix, xrt_loaded(run, thunk), input, output,
                           xrt_scratch_address(run, &sort->scratch));
}

const xrt_thunk_kind xrt_cub_sort_thunk = {
    .name = "cub_sort", .decode = decode, .load = load, .enqueue = enqueue};

xrt_status xrt_decode_sort_call(xrt_decoder *decoder, xrt_thunk *thunk, const xrt_custom_call *call) {
  static const xrt_thunk_kind kind = {.name = XRT_CUSTOM_CALL, .load = load, .enqueue = enqueue};
  thunk->kind = &kind;
  size_t count = call->operand_count > 1 ? 2 : 1;
  XRT_TRY(xrt_call_require_counts(decoder, call, count, count + 1));
  int64_t rows;
  bool is_descending;
  XRT_TRY(xrt_attribute_integer(decoder, call, "batch_size", &rows));
  XRT_TRY(xrt_attribute_flag(decoder, call, "descending", &is_descending));
  return decode_sort(decoder, thunk, call, call->results[count].slice, rows, is_descending);
}
