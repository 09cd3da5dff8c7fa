/* jaxlib's elementwise kernels: Threefry, which is an option, and from JAX 0.12.1 the gamma functions. */
#include "kernels/gamma.h"
#include "kernels/threefry.h"
#include "runtime/thunk/loader.h"
#include "thunks/custom_call/call.h"

extern const xrt_builtin xrt_kernels_gamma, xrt_kernels_threefry;

enum { THREADS = 256, MOST_BLOCKS = 4096 };

typedef struct {
  const xrt_custom_call *call;
  const xrt_builtin *module;
  const char *kernel;
  xrt_gamma_map gamma; /* Without addresses. */
} elementwise_thunk;

/* Every buffer has the type, and as many elements as the first result. */
static xrt_status decode(xrt_decoder *decoder, xrt_thunk *thunk, xrt_type type, elementwise_thunk settings) {
  XRT_THUNK_DATA(decoder, thunk, elementwise_thunk, data);
  *data = settings;
  const xrt_custom_call *call = settings.call;
  for (size_t i = 0; i < call->operand_count + call->result_count; i++) {
    XRT_TRY(
        xrt_call_require(decoder, &call->operands[i], type, call->results[0].shape.element_count, "buffer"));
  }
  return XRT_OK;
}

static xrt_status load(xrt_loader *loader, const xrt_thunk *thunk, void **out_state) {
  const elementwise_thunk *data = thunk->data;
  XRT_THUNK_STATE(loader, out_state, CUfunction, kernel);
  return xrt_builtin_function(loader->scope, data->module, data->kernel, kernel, loader->error);
}

static xrt_status launch(xrt_run *run, const xrt_thunk *thunk, uint64_t count, const void *argument,
                         size_t size) {
  if (!count) return XRT_OK;
  unsigned blocks = (unsigned)XRT_MIN((count + THREADS - 1) / THREADS, MOST_BLOCKS);
  return xrt_run_builtin(run, *(const CUfunction *)xrt_loaded(run, thunk), blocks, THREADS, argument, size);
}

static xrt_status enqueue_threefry(xrt_run *run, const xrt_thunk *thunk) {
  const xrt_custom_call *call = ((const elementwise_thunk *)thunk->data)->call;
  xrt_threefry_blocks blocks = {.count = call->results[0].shape.element_count};
  for (size_t i = 0; i < 2; i++) {
    blocks.keys[i] = xrt_address(run, call->operands[i].slice);
    blocks.data[i] = xrt_address(run, call->operands[2 + i].slice);
    blocks.results[i] = xrt_address(run, call->results[i].slice);
  }
  return launch(run, thunk, blocks.count, &blocks, sizeof blocks);
}

xrt_status xrt_decode_threefry_call(xrt_decoder *decoder, xrt_thunk *thunk, const xrt_custom_call *call) {
  static const xrt_thunk_kind kind = {.name = XRT_CUSTOM_CALL, .load = load, .enqueue = enqueue_threefry};
  thunk->kind = &kind;
  XRT_TRY(xrt_call_require_counts(decoder, call, 4, 2));
  return decode(decoder, thunk, XRT_TYPE_U32,
                (elementwise_thunk){call, &xrt_kernels_threefry, "xrt_threefry"});
}

static xrt_status enqueue_gamma(xrt_run *run, const xrt_thunk *thunk) {
  const elementwise_thunk *data = thunk->data;
  xrt_gamma_map map = data->gamma;
  map.input = xrt_address(run, data->call->operands[0].slice);
  map.output = xrt_address(run, data->call->results[0].slice);
  return launch(run, thunk, map.count, &map, sizeof map);
}

static xrt_status decode_gamma(xrt_decoder *decoder, xrt_thunk *thunk, const xrt_custom_call *call,
                               bool is_derivative) {
  static const xrt_thunk_kind kind = {.name = XRT_CUSTOM_CALL, .load = load, .enqueue = enqueue_gamma};
  static const xrt_type types[] = {[XRT_GAMMA_F16] = XRT_TYPE_F16,
                                   [XRT_GAMMA_BF16] = XRT_TYPE_BF16,
                                   [XRT_GAMMA_F32] = XRT_TYPE_F32,
                                   [XRT_GAMMA_F64] = XRT_TYPE_F64};
  thunk->kind = &kind;
  XRT_TRY(xrt_call_require_counts(decoder, call, 1, 1));
  const xrt_shape *shape = &call->results[0].shape;
  for (uint32_t i = 0; i < XRT_COUNT(types); i++) {
    if (types[i] != shape->type) continue;
    xrt_gamma_map map = {.count = shape->element_count, .type = i, .is_derivative = is_derivative};
    return decode(decoder, thunk, shape->type,
                  (elementwise_thunk){call, &xrt_kernels_gamma, "xrt_map_gamma", map});
  }
  return xrt_decode_missing(decoder, "%s of %s: convert the argument to f32", call->target,
                            xrt_type_name(shape->type));
}

xrt_status xrt_decode_log_gamma_call(xrt_decoder *decoder, xrt_thunk *thunk, const xrt_custom_call *call) {
  return decode_gamma(decoder, thunk, call, false);
}

xrt_status xrt_decode_digamma_call(xrt_decoder *decoder, xrt_thunk *thunk, const xrt_custom_call *call) {
  return decode_gamma(decoder, thunk, call, true);
}
