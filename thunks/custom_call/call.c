#include "thunks/custom_call/call.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "runtime/registry/registry.h"

xrt_status xrt_call_decode_buffers(xrt_decoder *decoder, xrt_pb_list operands, xrt_pb_list results,
                                   xrt_custom_call *call) {
  XRT_TRY(xrt_decode_operands(decoder, operands, results, &call->operands));
  call->operand_count = operands.count;
  call->result_count = results.count;
  call->results = call->operands + operands.count;
  return XRT_OK;
}

static xrt_status enqueue_unhandled(xrt_run *run, const xrt_thunk *thunk) {
  const xrt_custom_call *call = thunk->data;
  return xrt_fail(run->error, XRT_UNSUPPORTED, "the custom call %.120s has no handler", call->target);
}

xrt_status xrt_call_lacks_handler(xrt_decoder *decoder, xrt_thunk *thunk, const xrt_custom_call *call,
                                  const char *format, ...) {
  static const xrt_thunk_kind kind = {.name = XRT_CUSTOM_CALL, .enqueue = enqueue_unhandled};
  xrt_handler inspector = xrt_registry_find(decoder->registry, XRT_HANDLER_INSPECTOR, xrt_bytes_of(""));
  xrt_custom_call_info info = {.target = call->target,
                               .state = call->state.data,
                               .state_size = call->state.size,
                               .operand_count = call->operand_count,
                               .result_count = call->result_count};
  if (inspector.function && ((xrt_inspector *)inspector.function)(inspector.user, &info)) {
    thunk->kind = &kind;
    thunk->data = call;
    thunk->traits |= XRT_THUNK_ORDERED;
    thunk->graph_reason = "has no handler";
    return XRT_OK;
  }
  char text[512];
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  return xrt_decode_missing(decoder, "%s", text);
}

xrt_status xrt_call_require_counts(xrt_decoder *decoder, const xrt_custom_call *call, size_t operands,
                                   size_t results) {
  if (call->operand_count == operands && call->result_count == results) return XRT_OK;
  return xrt_malformed(decoder, "it has %zu operands and %zu results, where %s takes %zu and %zu",
                       call->operand_count, call->result_count, call->target, operands, results);
}

xrt_status xrt_call_require(xrt_decoder *decoder, const xrt_operand *buffer, xrt_type type, uint64_t elements,
                            const char *what) {
  const xrt_shape *shape = &buffer->shape;
  if (shape->type != type || shape->element_count != elements) {
    return xrt_malformed(decoder, "its %s has %" PRIu64 " elements of %s, not %" PRIu64 " of %s", what,
                         shape->element_count, xrt_type_name(shape->type), elements, xrt_type_name(type));
  }
  return xrt_call_require_slice(decoder, buffer->slice, elements, xrt_type_size(type), what);
}

xrt_status xrt_call_require_slice(xrt_decoder *decoder, xrt_slice slice, uint64_t elements,
                                  size_t element_size, const char *what) {
  if (elements && element_size && xrt_decode_alignment_of(decoder, slice) % element_size) {
    return xrt_malformed(decoder, "its %s is misaligned", what);
  }
  return xrt_decode_require(decoder, slice, elements * element_size, what);
}

xrt_status xrt_call_split_batch(xrt_decoder *decoder, const xrt_operand *buffer, size_t rank, int *out_batch,
                                int *out_dimensions) {
  const xrt_shape *shape = &buffer->shape;
  if (shape->rank < rank) return xrt_malformed(decoder, "a buffer has fewer than %zu dimensions", rank);
  size_t leading = shape->rank - rank;
  *out_batch = 1;
  for (size_t i = 0; i < shape->rank; i++) {
    int *product = i < leading ? out_batch : &out_dimensions[i - leading];
    if (__builtin_mul_overflow(i < leading ? *out_batch : 1, shape->dimensions[i], product)) {
      return xrt_malformed(decoder, "a buffer's dimensions do not fit 31 bits");
    }
  }
  return XRT_OK;
}
