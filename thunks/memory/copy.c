#include "thunks/memory/copy.h"

#include "proto/copy.pb.h"
#include "runtime/thunk/added.h"

xrt_status xrt_decode_copy(xrt_decoder *decoder, xrt_bytes to, xrt_bytes from, int64_t size,
                           xrt_copy *out_copy) {
  out_copy->size = (uint64_t)size;
  const xrt_bytes encoded[] = {from, to};
  xrt_slice *ends[] = {&out_copy->from, &out_copy->to};
  for (size_t i = 0; i < XRT_COUNT(ends); i++) {
    xrt_bytes shape;
    XRT_TRY(xrt_decode_unused_slice(decoder, encoded[i], ends[i], &shape));
    if (!ends[i]->type) ends[i]->type = xrt_shape_peek_type(shape);
    XRT_TRY(xrt_decode_require(decoder, *ends[i], out_copy->size, i ? "the destination" : "the source"));
  }
  out_copy->direction = xrt_direction_between(xrt_decode_memory_of(decoder, out_copy->from),
                                              xrt_decode_memory_of(decoder, out_copy->to));
  return xrt_decode_detail(decoder, "%lld bytes", (long long)size);
}

xrt_status xrt_decode_copy_uses(xrt_decoder *decoder, xrt_thunk *thunk, xrt_copy *copy) {
  copy->from.size = copy->to.size = copy->size;
  thunk->traits |= XRT_THUNK_PURE;
  XRT_TRY(xrt_decode_use(decoder, copy->from, XRT_READ));
  XRT_TRY(xrt_decode_use(decoder, copy->to, XRT_WRITE));
  for (size_t i = 0; i < thunk->use_count; i++) thunk->uses[i].alignment = 1;
  return XRT_OK;
}

static xrt_status read_copy(xrt_decoder *decoder, const xla_CopyThunkProto *proto, int64_t instruction,
                            xrt_thunk *thunk) {
  XRT_THUNK_DATA(decoder, thunk, xrt_copy, copy);
  copy->has_event = thunk->stream_id && thunk->kind != &xrt_device_to_device_copy_thunk;
  if (copy->has_event) XRT_TRY(xrt_decode_event(decoder, XRT_IDS_COPY, (uint64_t)instruction, &copy->event));
  XRT_TRY(xrt_decode_copy(decoder, proto->destination_buffer, proto->source_buffer, proto->mem_size, copy));
  if (copy->size) thunk->traits |= XRT_THUNK_COPY;
  return xrt_decode_copy_uses(decoder, thunk, copy);
}

static xrt_status decode_on_device(xrt_decoder *decoder, xrt_bytes bytes, xrt_thunk *thunk) {
  xla_DeviceToDeviceCopyThunkProto proto = {0};
  XRT_TRY(XRT_DECODE(decoder, bytes, xla_DeviceToDeviceCopyThunkProto, &proto));
  return read_copy(decoder, &proto.copy_thunk, 0, thunk);
}

static xrt_status decode_to_host(xrt_decoder *decoder, xrt_bytes bytes, xrt_thunk *thunk) {
  xla_DeviceToHostCopyThunkProto proto = {0};
  XRT_TRY(XRT_DECODE(decoder, bytes, xla_DeviceToHostCopyThunkProto, &proto));
  return read_copy(decoder, &proto.copy_thunk, proto.instr_id, thunk);
}

static xrt_status decode_to_device(xrt_decoder *decoder, xrt_bytes bytes, xrt_thunk *thunk) {
  xla_HostToDeviceCopyThunkProto proto = {0};
  XRT_TRY(XRT_DECODE(decoder, bytes, xla_HostToDeviceCopyThunkProto, &proto));
  return read_copy(decoder, &proto.copy_thunk, proto.instr_id, thunk);
}

static xrt_status enqueue(xrt_run *run, const xrt_thunk *thunk) {
  const xrt_copy *copy = thunk->data;
  XRT_TRY(xrt_run_copy(run, copy->direction, xrt_address(run, copy->to), xrt_address(run, copy->from),
                       copy->size));
  return copy->has_event ? xrt_run_record_event(run, copy->event) : XRT_OK;
}

/* XLA's base class, which does nothing there either. */
static xrt_status decode_base(xrt_decoder *decoder, xrt_bytes bytes, xrt_thunk *thunk) {
  xla_CopyThunkProto proto = {0};
  return XRT_DECODE(decoder, bytes, xla_CopyThunkProto, &proto);
}

const xrt_thunk_kind xrt_copy_thunk = {
    .name = "copy", .traits = XRT_THUNK_TRANSPARENT, .decode = decode_base, .enqueue = xrt_enqueue_nothing};
const xrt_thunk_kind xrt_device_to_device_copy_thunk = {
    .name = "device_to_device_copy", .decode = decode_on_device, .enqueue = enqueue};
const xrt_thunk_kind xrt_device_to_host_copy_thunk = {
    .name = "device_to_host_copy", .decode = decode_to_host, .enqueue = enqueue};
const xrt_thunk_kind xrt_host_to_device_copy_thunk = {
    .name = "host_to_device_copy", .decode = decode_to_device, .enqueue = enqueue};
