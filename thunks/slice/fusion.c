/* Thunks that run on slices of their buffers, at offsets that the compiler has worked out for each iteration.
 */
#include "proto/thunk.pb.h"
#include "thunks/slice/windows.h"

static xrt_motion motion_of(const xla_DynamicSliceConfig *config) {
  bool has_loop = config->has_loop_index && (uint64_t)config->loop_index < UINT32_MAX;
  return (xrt_motion){
      .reach = has_loop ? (uint32_t)config->loop_index + 1 : 0,
      .first = config->has_linear ? config->linear.byte_offset : config->byte_offset,
      .stride = config->has_linear ? config->linear.byte_stride : config->byte_stride,
      .table = config->table.offsets,
  };
}

/* `config` is NULL for a buffer that is passed whole. */
static xrt_status add_window(xrt_decoder *decoder, const xla_DynamicSliceFusionThunkProto *proto,
                             xrt_pb_list buffers, int64_t number, const xla_DynamicSliceConfig *config,
                             xrt_windows *windows) {
  if ((uint64_t)number >= buffers.count || windows->count >= proto->slice_allocations.count) {
    return xrt_malformed(decoder, "one of its slices has no buffer");
  }
  xrt_slice whole;
  xla_BufferAllocationProto allocation = {0};
  XRT_TRY(xrt_decode_unused_slice(decoder, buffers.items[number], &whole, NULL));
  if (!config) return xrt_windows_add(decoder, windows, whole, whole.size, (xrt_motion){0});
  XRT_TRY(XRT_PB_DECODE(decoder->arena, proto->slice_allocations.items[windows->count],
                        xla_BufferAllocationProto, &allocation, decoder->error));
  return xrt_windows_add(decoder, windows, whole, (uint64_t)allocation.size, motion_of(config));
}

static xrt_status decode(xrt_decoder *decoder, xrt_bytes bytes, xrt_thunk *thunk) {
  xla_DynamicSliceFusionThunkProto proto = {0};
  XRT_TRY(XRT_DECODE(decoder, bytes, xla_DynamicSliceFusionThunkProto, &proto));
  XRT_THUNK_DATA(decoder, thunk, xrt_windows, windows);
  for (size_t i = 0; i < proto.parameters.count; i++) {
    xla_DynamicSliceFusionParameterProto parameter = {0};
    XRT_TRY(XRT_DECODE(decoder, proto.parameters.items[i], xla_DynamicSliceFusionParameterProto, &parameter));
    XRT_TRY(add_window(decoder, &proto, proto.parameter_buffers, parameter.parameter_number,
                       parameter.has_slice_config ? &parameter.slice_config : NULL, windows));
  }
  for (size_t i = 0; i < proto.results.count; i++) {
    xla_DynamicSliceFusionResultProto result = {0};
    XRT_TRY(XRT_DECODE(decoder, proto.results.items[i], xla_DynamicSliceFusionResultProto, &result));
    XRT_TRY(add_window(decoder, &proto, proto.result_buffers, result.result_number,
                       result.has_update_config ? &result.update_config : NULL, windows));
  }
  XRT_TRY(xrt_windows_decode_children(decoder, proto.embedded_thunks, windows));
  return xrt_windows_finish(decoder, thunk, windows);
}

const xrt_thunk_kind xrt_dynamic_slice_fusion_thunk = {.name = "dynamic_slice_fusion",
                                                       .decode = decode,
                                                       .load = xrt_windows_load,
                                                       .enqueue = xrt_windows_enqueue};
