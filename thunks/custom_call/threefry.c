/* jaxlib's Threefry kernel, which JAX calls instead of generating one if jax_threefry_gpu_kernel_lowering is
 * set. */
#include "kernels/threefry.h"

#include "runtime/thunk/loader.h"
#include "thunks/custom_call/call.h"

extern const xrt_builtin xrt_kernels_threefry;

enum { THREADS = 256, MOST_BLOCKS = 4096 };

static xrt_status load(xrt_loader *loader, const xrt_thunk *thunk, void **out_state) {
  XRT_THUNK_STATE(loader, out_state, CUfunction, kernel);
  return xrt_builtin_function(loader->scope, &xrt_kernels_threefry, "xrt_threefry", kernel, loader->error);
}

static xrt_status enqueue(xrt_run *run, const xrt_thunk *thunk) {
  const xrt_call *call = thunk->data;
  xrt_threefry_blocks blocks = {.count = call->results[0].shape.element_count};
  if (!blocks.count) return XRT_OK;
  for (size_t i = 0; i < 2; i++) {
    blocks.keys[i] = xrt_address(run, call->operands[i].slice);
    blocks.data[i] = xrt_address(run, call->operands[2 + i].slice);
    blocks.results[i] = xrt_address(run, call->results[i].slice);
  }
  unsigned grid = (unsigned)XRT_MIN((blocks.count + THREADS - 1) / THREADS, MOST_BLOCKS);
  return xrt_run_builtin(run, *(const CUfunction *)xrt_loaded(run, thunk), grid, THREADS, &blocks,
                         sizeof blocks);
}

xrt_status xrt_decode_threefry_call(xrt_decoder *decoder, xrt_thunk *thunk, const xrt_call *call) {
  static const xrt_thunk_kind kind = {.name = XRT_CUSTOM_CALL, .load = load, .enqueue = enqueue};
  thunk->kind = &kind;
  thunk->data = call;
  XRT_TRY(xrt_call_require_counts(decoder, call, 4, 2));
  uint64_t count = call->results[0].shape.element_count;
  for (size_t i = 0; i < call->operand_count + call->result_count; i++) {
    XRT_TRY(xrt_call_require(decoder, &call->operands[i], XRT_TYPE_U32, count, "key, counter or result"));
  }
  return XRT_OK;
}
