/* The k largest elements of each row and their columns, with ties in the order of their columns. XLA asks for
 * them in three ways. Rounds of selection shorten the rows, and what is left is sorted. */
#include <inttypes.h>

#include "kernels/select.h"
#include "proto/sort.pb.h"
#include "thunks/custom_call/attributes.h"
#include "thunks/kernel/kernel.h"
#include "thunks/sort/radix.h"

extern const xrt_builtin xrt_kernels_select;

enum {
  LEAST_SHRINKAGE = 4,          /* A round that gains less is not worth its launch. */
  SHORT_ROW = XRT_TILE / 8,     /* Rows this short are sorted whole, several to a tile. */
  FEW_ELEMENTS = 64 * XRT_TILE, /* These are sorted by one wave of blocks. */
};

typedef struct {
  xrt_slice input, values, columns, scratch;
  xrt_type type;
  int64_t rows, length, k;
  bool merges_zeros;
} top_k_request;

typedef struct {
  top_k_request request;
  xrt_radix_sort radix;
  xrt_scratch scratch;
  xrt_pairs survivors[2]; /* Offsets in the scratch memory, used by the rounds in turn. */
  size_t round_count;
} top_k_thunk;

typedef struct {
  CUfunction select;
  xrt_radix_kernels radix;
} top_k_kernels;

static bool is_worth_a_round(const top_k_request *request, uint32_t length) {
  if (LEAST_SHRINKAGE * request->k > XRT_MIN(length, XRT_TILE)) return false;
  return length > XRT_TILE || (length > SHORT_ROW && request->rows * length > FEW_ELEMENTS);
}

static uint32_t length_after_round(uint32_t length, uint32_t k) {
  return length / XRT_TILE * k + XRT_MIN(length % XRT_TILE, k);
}

static void plan(top_k_thunk *top) {
  const top_k_request *request = &top->request;
  uint64_t rows = (uint64_t)request->rows;
  uint32_t length = (uint32_t)request->length;
  for (; is_worth_a_round(request, length); top->round_count++) {
    length = length_after_round(length, (uint32_t)request->k);
    if (top->round_count >= XRT_COUNT(top->survivors)) continue;
    xrt_pairs *survivors = &top->survivors[top->round_count];
    survivors->keys = xrt_scratch_add(&top->scratch, rows * length * top->radix.key_size);
    survivors->values = xrt_scratch_add(&top->scratch, rows * length * sizeof(uint32_t));
  }
  top->radix.pass.rows = xrt_rows_divide(rows, length);
  top->radix.pass.value_size = sizeof(uint32_t);
  top->radix.pass.kept = (uint32_t)request->k;
  xrt_radix_plan(&top->radix, &top->scratch);
}

static xrt_status decode_request(xrt_decoder *decoder, xrt_thunk *thunk, const top_k_request *request) {
  XRT_THUNK_DATA(decoder, thunk, top_k_thunk, top);
  const char *type = xrt_type_name(request->type);
  if (!type) return xrt_malformed(decoder, "its element type is unknown");
  if (!xrt_key_order_of(request->type, true, request->merges_zeros, &top->radix.pass.order)) {
    return xrt_decode_missing(decoder, "top-k of %s: convert the elements to another type", type);
  }
  XRT_TRY(xrt_rows_check(decoder, request->rows, request->length));
  if (request->k < 0 || request->k > request->length) {
    return xrt_malformed(decoder, "it takes %" PRId64 " of %" PRId64 " elements", request->k,
                         request->length);
  }
  size_t size = xrt_type_size(request->type);
  uint64_t taken = (uint64_t)(request->rows * request->k);
  XRT_TRY(xrt_call_require_slice(decoder, request->input, request->rows * request->length, size, "input"));
  XRT_TRY(xrt_call_require_slice(decoder, request->values, taken, size, "value output"));
  XRT_TRY(xrt_call_require_slice(decoder, request->columns, taken, sizeof(uint32_t), "index output"));
  const xrt_slice slices[] = {request->input, request->values, request->columns, request->scratch};
  XRT_TRY(xrt_rows_require_apart(decoder, slices, 1, XRT_COUNT(slices)));
  top->request = *request;
  top->radix.key_size = size;
  if (taken) plan(top);
  xrt_scratch_place(&top->scratch, decoder, thunk, request->scratch);
  return XRT_OK;
}

static xrt_status load(xrt_loader *loader, const xrt_thunk *thunk, void **out_state) {
  const top_k_thunk *top = thunk->data;
  XRT_THUNK_STATE(loader, out_state, top_k_kernels, kernels);
  xrt_scratch_load(loader, &top->scratch);
  if (top->round_count) {
    XRT_TRY(xrt_load_keyed_kernel(loader, &xrt_kernels_select, "xrt_select", top->radix.key_size,
                                  &kernels->select));
  }
  return xrt_radix_load(loader, &top->radix, &kernels->radix);
}

static xrt_status enqueue(xrt_run *run, const xrt_thunk *thunk) {
  const top_k_thunk *top = thunk->data;
  const top_k_request *request = &top->request;
  const top_k_kernels *kernels = xrt_loaded(run, thunk);
  CUdeviceptr scratch = xrt_scratch_address(run, &top->scratch);
  xrt_pairs pairs = {.keys = xrt_address(run, request->input)};
  uint32_t length = (uint32_t)request->length;
  for (size_t round = 0; round < top->round_count; round++) {
    const xrt_pairs *survivors = &top->survivors[round % XRT_COUNT(top->survivors)];
    xrt_selection selection = {.rows = xrt_rows_split((uint64_t)request->rows, length, XRT_TILE),
                               .order = top->radix.pass.order,
                               .keys = pairs.keys,
                               .kept_keys = scratch + survivors->keys,
                               .columns = pairs.values,
                               .kept_columns = scratch + survivors->values,
                               .k = (uint32_t)request->k,
                               .kept_length = length_after_round(length, (uint32_t)request->k)};
    XRT_TRY(xrt_run_builtin(run, kernels->select, xrt_rows_blocks(&selection.rows), XRT_TILE_THREADS,
                            &selection, sizeof selection));
    pairs = (xrt_pairs){selection.kept_keys, selection.kept_columns};
    length = selection.kept_length;
  }
  xrt_pairs output = {xrt_address(run, request->values), xrt_address(run, request->columns)};
  return xrt_radix_enqueue(run, &top->radix, &kernels->radix, pairs, output, scratch);
}

/* For the forms whose arguments are the input, the values, the columns and, from JAX 0.11, perhaps scratch.
 */
static xrt_status decode_arguments(xrt_decoder *decoder, xrt_thunk *thunk, xrt_pb_list arguments,
                                   top_k_request request) {
  if (arguments.count != 3 && arguments.count != 4)
    return xrt_malformed(decoder, "it has %zu buffers, not 3 or 4", arguments.count);
  if (arguments.count == 4) {
    XRT_TRY(xrt_decode_unused_slice(decoder, arguments.items[3], &request.scratch, NULL));
    XRT_TRY(xrt_decode_workspace(decoder, request.scratch));
  }
  XRT_TRY(xrt_decode_slice(decoder, arguments.items[0], XRT_READ, &request.input));
  XRT_TRY(xrt_decode_slice(decoder, arguments.items[1], XRT_WRITE, &request.values));
  XRT_TRY(xrt_decode_slice(decoder, arguments.items[2], XRT_WRITE, &request.columns));
  XRT_TRY(decode_request(decoder, thunk, &request));
  return xrt_decode_detail(decoder, "top %" PRId64 " of %s[%" PRId64 ",%" PRId64 "]", request.k,
                           xrt_type_name(request.type), request.rows, request.length);
}

static xrt_status decode_select_k(xrt_decoder *decoder, xrt_bytes bytes, xrt_thunk *thunk) {
  xla_SelectKThunkProto proto = {0};
  XRT_TRY(XRT_DECODE(decoder, bytes, xla_SelectKThunkProto, &proto));
  top_k_request request = {
      .type = (xrt_type)proto.dtype, .rows = proto.batch_size, .length = proto.num_elements, .k = proto.k};
  return decode_arguments(decoder, thunk, proto.args, request);
}

const xrt_thunk_kind xrt_select_k_thunk = {
    .name = "select_k", .decode = decode_select_k, .load = load, .enqueue = enqueue};

static bool starts_with(xrt_bytes symbol, const char *prefix) {
  return symbol.size >= strlen(prefix) && memcmp(symbol.data, prefix, strlen(prefix)) == 0;
}

/* Such a kernel compares with `>`, for which the two zeros are equal. */
static bool has_partial_order(xrt_bytes symbol) {
  return starts_with(symbol, "topk_partial_order_k");
}

/* The symbols are topk_[partial_order_]k<K>_<element type>_<type of a column inside XLA's kernel>. */
static xrt_type type_of_symbol(xrt_bytes symbol) {
  if (!starts_with(symbol, "topk_k") && !has_partial_order(symbol)) return XRT_TYPE_INVALID;
  if (memmem(symbol.data, symbol.size, "_float_", strlen("_float_"))) return XRT_TYPE_F32;
  if (memmem(symbol.data, symbol.size, "_bfloat16_", strlen("_bfloat16_"))) return XRT_TYPE_BF16;
  return XRT_TYPE_INVALID;
}

static xrt_status decode_constant(xrt_decoder *decoder, xrt_bytes bytes, int64_t *out_value) {
  xla_KernelArgPackingSpecProto proto = {0};
  XRT_TRY(XRT_DECODE(decoder, bytes, xla_KernelArgPackingSpecProto, &proto));
  if (proto.relocations.count || (proto.data.size != sizeof(int32_t) && proto.data.size != sizeof(int64_t))) {
    return xrt_malformed(decoder, "a size among its parameters is not a constant integer");
  }
  *out_value = 0;
  memcpy(out_value, proto.data.data, proto.data.size);
  return XRT_OK;
}

xrt_status xrt_decode_in_process_kernel(xrt_decoder *decoder, xrt_thunk *thunk,
                                        const xla_CustomKernelThunkProto *proto) {
  static const xrt_thunk_kind kind = {.name = "custom_kernel", .load = load, .enqueue = enqueue};
  thunk->kind = &kind;
  const xla_KernelLoaderSpecProto *kernel = &proto->custom_kernel.kernel_spec;
  xrt_bytes symbol = kernel->in_process_symbol.persistent_name;
  top_k_request request = {.type = type_of_symbol(symbol),
                           .rows = proto->custom_kernel.block_dims.coordinates.x,
                           .merges_zeros = has_partial_order(symbol)};
  if (request.type == XRT_TYPE_INVALID) {
    return xrt_decode_missing(decoder,
                              "the kernel %.*s, whose code is inside XLA: compile without the option that "
                              "selects it",
                              XRT_BYTES_ARGS(symbol));
  }
  /* The parameters are the input, its length, the values, the columns and k. */
  xrt_pb_list parameters = kernel->kernel_args_packing_spec.kernel_arguments;
  if (parameters.count != 5) return xrt_malformed(decoder, "it has %zu parameters, not 5", parameters.count);
  XRT_TRY(decode_constant(decoder, parameters.items[1], &request.length));
  XRT_TRY(decode_constant(decoder, parameters.items[4], &request.k));
  return decode_arguments(decoder, thunk, proto->args, request);
}

xrt_status xrt_decode_top_k_call(xrt_decoder *decoder, xrt_thunk *thunk, const xrt_custom_call *call) {
  static const xrt_thunk_kind kind = {.name = XRT_CUSTOM_CALL, .load = load, .enqueue = enqueue};
  thunk->kind = &kind;
  bool has_scratch = call->result_count > 2;
  XRT_TRY(xrt_call_require_counts(decoder, call, 1, has_scratch ? 3 : 2));
  int rows;
  int length;
  int k;
  XRT_TRY(xrt_call_split_batch(decoder, &call->results[0], 1, &rows, &k));
  XRT_TRY(xrt_call_split_batch(decoder, &call->operands[0], 1, &rows, &length));
  XRT_TRY(xrt_call_require(decoder, &call->results[1], XRT_TYPE_S32, (uint64_t)rows * k, "index output"));
  const xrt_ffi_span *order = xrt_attribute_find(call, "order", XRT_FFI_STRING);
  top_k_request request = {.input = call->operands[0].slice,
                           .values = call->results[0].slice,
                           .columns = call->results[1].slice,
                           .scratch = has_scratch ? call->results[2].slice : (xrt_slice){0},
                           .type = call->operands[0].shape.type,
                           .rows = rows,
                           .length = length,
                           .k = k,
                           .merges_zeros = order && strcmp(order->data, "TOTAL") != 0};
  return decode_request(decoder, thunk, &request);
}
