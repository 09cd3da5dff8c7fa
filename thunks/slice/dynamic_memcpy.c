/* A copy with a table of offsets for each end, by the innermost loop's iteration. */
#include "proto/copy.pb.h"
#include "thunks/slice/windows.h"

static xrt_status add_end(xrt_decoder *decoder, xrt_windows *windows, uint64_t size, bool moves,
                          xrt_pb_numbers offsets, xrt_slice *end) {
  if (!offsets.count) return xrt_malformed(decoder, "it has no offsets");
  for (size_t i = 0; i < offsets.count; i++) {
    if ((uint64_t)offsets.values[i] > end->size - size) {
      return xrt_malformed(decoder, "the offset %lld leaves its slice", (long long)offsets.values[i]);
    }
  }
  XRT_TRY(xrt_windows_add(decoder, windows, *end, size, (xrt_motion){.reach = moves, .table = offsets}));
  *end = windows->windows[windows->count - 1].view;
  return XRT_OK;
}

static xrt_status decode(xrt_decoder *decoder, xrt_bytes bytes, xrt_thunk *thunk) {
  xla_DynamicMemcpyThunkProto proto = {0};
  XRT_TRY(XRT_DECODE(decoder, bytes, xla_DynamicMemcpyThunkProto, &proto));
  XRT_THUNK_DATA(decoder, thunk, xrt_windows, windows);
  xrt_copy *copy = XRT_NEW(decoder->arena, xrt_copy, 1);
  if (!copy) return xrt_fail_memory(decoder->error);
  XRT_TRY(xrt_decode_copy(decoder, proto.destination_buffer, proto.source_buffer, proto.mem_size, copy));
  bool moves = proto.offsets.depends_on_loop;
  XRT_TRY(add_end(decoder, windows, copy->size, moves, proto.offsets.dst_offsets, &copy->to));
  XRT_TRY(add_end(decoder, windows, copy->size, moves, proto.offsets.src_offsets, &copy->from));
  XRT_TRY(xrt_decode_copy_uses(decoder, thunk, copy));
  windows->copy = copy;
  return xrt_windows_finish(decoder, thunk, windows);
}

const xrt_thunk_kind xrt_dynamic_memcpy_thunk = {
    .name = "dynamic_memcpy", .decode = decode, .load = xrt_windows_load, .enqueue = xrt_windows_enqueue};
