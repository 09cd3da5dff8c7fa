/* jaxlib's conversion of an LU decomposition's row swaps into a permutation. */
#include "kernels/pivots.h"

#include "runtime/thunk/loader.h"
#include "thunks/custom_call/call.h"

extern const xrt_builtin xrt_kernels_pivots;

typedef struct {
  xrt_slice pivots, permutations;
  int batch, pivot_count, length;
} pivots_thunk;

static xrt_status load(xrt_loader *loader, const xrt_thunk *thunk, void **out_state) {
  XRT_THUNK_STATE(loader, out_state, CUfunction, kernel);
  return xrt_builtin_function(loader->scope, &xrt_kernels_pivots, "xrt_permute_by_pivots", kernel,
                              loader->error);
}

static xrt_status enqueue(xrt_run *run, const xrt_thunk *thunk) {
  const pivots_thunk *data = thunk->data;
  if (!data->batch || !data->length) return XRT_OK;
  xrt_pivot_swaps swaps = {.pivots = xrt_address(run, data->pivots),
                           .permutations = xrt_address(run, data->permutations),
                           .pivot_count = (uint32_t)data->pivot_count,
                           .length = (uint32_t)data->length};
  return xrt_run_builtin(run, *(const CUfunction *)xrt_loaded(run, thunk), (unsigned)data->batch,
                         XRT_PIVOT_THREADS, &swaps, sizeof swaps);
}

xrt_status xrt_decode_pivots_call(xrt_decoder *decoder, xrt_thunk *thunk, const xrt_custom_call *call) {
  static const xrt_thunk_kind kind = {.name = XRT_CUSTOM_CALL, .load = load, .enqueue = enqueue};
  thunk->kind = &kind;
  XRT_THUNK_DATA(decoder, thunk, pivots_thunk, data);
  XRT_TRY(xrt_call_require_counts(decoder, call, 1, 1));
  XRT_TRY(xrt_call_split_batch(decoder, &call->operands[0], 1, &data->batch, &data->pivot_count));
  XRT_TRY(xrt_call_split_batch(decoder, &call->results[0], 1, &data->batch, &data->length));
  if (data->pivot_count > data->length) return xrt_malformed(decoder, "it has more pivots than rows");
  data->pivots = call->operands[0].slice;
  data->permutations = call->results[0].slice;
  uint64_t batch = (uint64_t)data->batch;
  XRT_TRY(xrt_call_require(decoder, &call->operands[0], XRT_TYPE_S32, batch * data->pivot_count, "input"));
  return xrt_call_require(decoder, &call->results[0], XRT_TYPE_S32, batch * data->length, "output");
}
