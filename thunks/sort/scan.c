/* XLA's CUB scans, which are inclusive sums along rows: a thunk in JAX 0.9.2, and a custom call since. */
#include "kernels/scan.h"

#include <inttypes.h>

#include "proto/sort.pb.h"
#include "thunks/custom_call/attributes.h"
#include "thunks/sort/rows.h"

extern const xrt_builtin xrt_kernels_scan;

typedef struct {
  xrt_slice input, output;
  const char *kernel;
  xrt_rows rows;
  xrt_scratch totals;
} scan_thunk;

static const char *kernel_for(xrt_type type) {
  static const char *const names[] = {
      [XRT_TYPE_S8] = "xrt_scan_u8",   [XRT_TYPE_U8] = "xrt_scan_u8",   [XRT_TYPE_S16] = "xrt_scan_u16",
      [XRT_TYPE_U16] = "xrt_scan_u16", [XRT_TYPE_S32] = "xrt_scan_u32", [XRT_TYPE_U32] = "xrt_scan_u32",
      [XRT_TYPE_S64] = "xrt_scan_u64", [XRT_TYPE_U64] = "xrt_scan_u64", [XRT_TYPE_F16] = "xrt_scan_f16",
      [XRT_TYPE_F32] = "xrt_scan_f32", [XRT_TYPE_F64] = "xrt_scan_f64", [XRT_TYPE_BF16] = "xrt_scan_bf16"};
  return (size_t)type < XRT_COUNT(names) ? names[type] : NULL;
}

/* The slices are the input, the output and XLA's scratch memory. */
static xrt_status decode_scan(xrt_decoder *decoder, xrt_thunk *thunk, const xrt_slice slices[3],
                              xrt_type type, int64_t rows, int64_t length) {
  XRT_THUNK_DATA(decoder, thunk, scan_thunk, scan);
  scan->kernel = kernel_for(type);
  if (!scan->kernel) return xrt_malformed(decoder, "CUB has no scan for its element type");
  XRT_TRY(xrt_rows_check(decoder, rows, length));
  XRT_TRY(xrt_call_require_slice(decoder, slices[0], rows * length, xrt_type_size(type), "input"));
  XRT_TRY(xrt_call_require_slice(decoder, slices[1], rows * length, xrt_type_size(type), "output"));
  scan->input = slices[0];
  scan->output = slices[1];
  scan->rows = xrt_rows_divide((uint64_t)rows, (uint32_t)length);
  if (scan->rows.chunks > 1) xrt_scratch_add(&scan->totals, xrt_rows_blocks(&scan->rows) * sizeof(uint64_t));
  xrt_scratch_place(&scan->totals, decoder, thunk, slices[2]);
  return xrt_decode_workspace(decoder, slices[2]);
}

static xrt_status decode(xrt_decoder *decoder, xrt_bytes bytes, xrt_thunk *thunk) {
  xla_CubScanThunkProto proto = {0};
  XRT_TRY(XRT_DECODE(decoder, bytes, xla_CubScanThunkProto, &proto));
  xrt_slice slices[3];
  XRT_TRY(xrt_decode_slice(decoder, proto.input_slice, XRT_READ, &slices[0]));
  XRT_TRY(xrt_decode_slice(decoder, proto.output_slice, XRT_WRITE, &slices[1]));
  XRT_TRY(xrt_decode_slice(decoder, proto.scratch_slice, XRT_WRITE, &slices[2]));
  xrt_type type = (xrt_type)proto.type;
  XRT_TRY(decode_scan(decoder, thunk, slices, type, 1, proto.num_elements));
  return xrt_decode_detail(decoder, "sums of %s[%" PRId64 "]", xrt_type_name(type), proto.num_elements);
}

static xrt_status load(xrt_loader *loader, const xrt_thunk *thunk, void **out_state) {
  const scan_thunk *scan = thunk->data;
  XRT_THUNK_STATE(loader, out_state, CUfunction, kernel);
  xrt_scratch_load(loader, &scan->totals);
  return xrt_builtin_function(loader->scope, &xrt_kernels_scan, scan->kernel, kernel, loader->error);
}

static xrt_status enqueue(xrt_run *run, const xrt_thunk *thunk) {
  const scan_thunk *scan = thunk->data;
  CUfunction kernel = *(const CUfunction *)xrt_loaded(run, thunk);
  unsigned blocks = xrt_rows_blocks(&scan->rows);
  if (!blocks) return XRT_OK;
  xrt_scan_pass pass = {.rows = scan->rows,
                        .input = xrt_address(run, scan->input),
                        .totals = xrt_scratch_address(run, &scan->totals)};
  if (pass.rows.chunks > 1)
    XRT_TRY(xrt_run_builtin(run, kernel, blocks, XRT_TILE_THREADS, &pass, sizeof pass));
  pass.output = xrt_address(run, scan->output);
  return xrt_run_builtin(run, kernel, blocks, XRT_TILE_THREADS, &pass, sizeof pass);
}

const xrt_thunk_kind xrt_cub_scan_thunk = {
    .name = "cub_scan", .decode = decode, .load = load, .enqueue = enqueue};

xrt_status xrt_decode_scan_call(xrt_decoder *decoder, xrt_thunk *thunk, const xrt_custom_call *call) {
  static const xrt_thunk_kind kind = {.name = XRT_CUSTOM_CALL, .load = load, .enqueue = enqueue};
  enum { SUM = 1 };
  thunk->kind = &kind;
  XRT_TRY(xrt_call_require_counts(decoder, call, 1, 2));
  int64_t rows;
  int64_t length;
  int64_t stride;
  int64_t operation;
  bool is_reverse;
  XRT_TRY(xrt_attribute_integer(decoder, call, "column_length", &rows));
  XRT_TRY(xrt_attribute_integer(decoder, call, "row_length", &length));
  XRT_TRY(xrt_attribute_integer(decoder, call, "vector_length", &stride));
  XRT_TRY(xrt_attribute_integer(decoder, call, "kind", &operation));
  XRT_TRY(xrt_attribute_flag(decoder, call, "is_reverse", &is_reverse));
  if (operation != SUM || stride > 1 || is_reverse) {
    return xrt_decode_missing(decoder,
                              "a CUB scan that is not a forward sum along the last axis: write it with "
                              "jax.lax.associative_scan");
  }
  const xrt_slice slices[] = {call->operands[0].slice, call->results[0].slice, call->results[1].slice};
  return decode_scan(decoder, thunk, slices, call->operands[0].shape.type, rows, length);
}
