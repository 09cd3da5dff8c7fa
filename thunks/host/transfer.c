/* Infeed, outfeed, and sends and receives by channel. A send is made at its start and a receive at its end,
 * so that an application which answers one with the other can never be waited for too early. */
#include <stdlib.h>
#include <xrt.h>

#include "proto/host.pb.h"
#include "runtime/base/map.h"
#include "runtime/thunk/decoder.h"
#include "runtime/thunk/run.h"
#include "thunks/host/queue.h"

typedef struct {
  int64_t channel;
  bool is_inbound;
  bool is_for_one_device;
  int64_t device;
  uint32_t partition_count;
  xrt_slice *slices;
  size_t count;
} transfer;

/* Finds a receive's start, by channel, for its end. */
static const char receives_key;

static xrt_status add_slices(xrt_decoder *decoder, xrt_pb_list slices, transfer settings, xrt_thunk *thunk) {
  XRT_THUNK_DATA(decoder, thunk, transfer, data);
  *data = settings;
  data->partition_count = decoder->program->partition_count;
  data->slices = XRT_NEW(decoder->arena, xrt_slice, slices.count);
  if (!data->slices) return xrt_fail_memory(decoder->error);
  uint64_t bytes = 0;
  for (size_t i = 0; i < slices.count; i++) {
    xrt_slice *slice = &data->slices[data->count];
    XRT_TRY(xrt_decode_slice(decoder, slices.items[i], data->is_inbound ? XRT_WRITE : XRT_READ, slice));
    data->count += slice->allocation != 0;
    bytes += slice->size;
  }
  if (!(thunk->traits & XRT_THUNK_TRANSPARENT)) {
    thunk->host_reason =
        data->is_inbound ? "waits for data from the application" : "hands data to the application";
  }
  return xrt_decode_detail(decoder, "%llu bytes in %zu items, on channel %lld", (unsigned long long)bytes,
                           data->count, (long long)data->channel);
}

static xrt_status decode_infeed(xrt_decoder *decoder, xrt_bytes bytes, xrt_thunk *thunk) {
  xla_InfeedThunkProto proto = {0};
  XRT_TRY(XRT_DECODE(decoder, bytes, xla_InfeedThunkProto, &proto));
  return add_slices(decoder, proto.dest_slices, (transfer){XRT_CHANNEL_FEED, true}, thunk);
}

static xrt_status decode_outfeed(xrt_decoder *decoder, xrt_bytes bytes, xrt_thunk *thunk) {
  xla_OutfeedThunkProto proto = {0};
  XRT_TRY(XRT_DECODE(decoder, bytes, xla_OutfeedThunkProto, &proto));
  return add_slices(decoder, proto.source_slices, (transfer){XRT_CHANNEL_FEED, false}, thunk);
}

static xrt_status decode_send(xrt_decoder *decoder, xrt_bytes bytes, xrt_thunk *thunk) {
  xla_HostSendThunkProto proto = {0};
  XRT_TRY(XRT_DECODE(decoder, bytes, xla_HostSendThunkProto, &proto));
  transfer settings = {proto.channel_id, false, proto.has_device_constraint, proto.device_constraint};
  return add_slices(decoder, (xrt_pb_list){&proto.buffer, 1}, settings, thunk);
}

static xrt_status decode_send_done(xrt_decoder *decoder, xrt_bytes bytes, xrt_thunk *thunk) {
  xla_HostSendDoneThunkProto proto = {0};
  return XRT_DECODE(decoder, bytes, xla_HostSendDoneThunkProto, &proto);
}

/* The place where the start of a receive on this channel leaves its data. */
static xrt_status find_receive(xrt_decoder *decoder, int64_t channel, const transfer ***out_place) {
  void *receives;
  XRT_TRY(xrt_decode_share(decoder, &receives_key, sizeof(xrt_map), &receives));
  *out_place = xrt_map_object(receives, decoder->arena, XRT_KEY(channel), sizeof(const transfer *));
  return *out_place ? XRT_OK : xrt_fail_memory(decoder->error);
}

static xrt_status decode_receive(xrt_decoder *decoder, xrt_bytes bytes, xrt_thunk *thunk) {
  xla_HostRecvThunkProto proto = {0};
  const transfer **place;
  XRT_TRY(XRT_DECODE(decoder, bytes, xla_HostRecvThunkProto, &proto));
  transfer settings = {proto.channel_id, true, proto.has_device_constraint, proto.device_constraint};
  XRT_TRY(add_slices(decoder, (xrt_pb_list){&proto.buffer, 1}, settings, thunk));
  XRT_TRY(find_receive(decoder, proto.channel_id, &place));
  *place = thunk->data;
  return XRT_OK;
}

static xrt_status decode_receive_done(xrt_decoder *decoder, xrt_bytes bytes, xrt_thunk *thunk) {
  xla_HostRecvDoneThunkProto proto = {0};
  const transfer **place;
  XRT_TRY(XRT_DECODE(decoder, bytes, xla_HostRecvDoneThunkProto, &proto));
  XRT_TRY(find_receive(decoder, proto.channel_id, &place));
  if (!*place)
    return xrt_malformed(decoder, "no receive has started on channel %lld", (long long)proto.channel_id);
  thunk->data = *place;
  thunk->host_reason = "waits for data from the application";
  return xrt_decode_use(decoder, (*place)->slices[0], XRT_WRITE);
}

static xrt_status prepare(xrt_preparer *preparer, const xrt_thunk *thunk, const void *loaded,
                          void **out_state) {
  const transfer *data = thunk->data;
  return xrt_queue_open(preparer, data->channel, data->is_inbound, (xrt_queue **)out_state);
}

/* With the stream idle, a copy to or from pageable memory is all that a wait without a deadline covers. */
static xrt_status copy_now(xrt_run *run, CUdeviceptr to, CUdeviceptr from, size_t size) {
  if (!size) return XRT_OK;
  XRT_TRY(XRT_CUDA(run->cuda, run->error, cuMemcpyAsync, to, from, size, run->stream));
  return XRT_CUDA(run->cuda, run->error, cuStreamSynchronize, run->stream);
}

static xrt_status receive(xrt_run *run, xrt_queue *queue, xrt_slice slice) {
  xrt_item *item;
  size_t size;
  XRT_TRY(xrt_queue_take(queue, SIZE_MAX, xrt_run_deadline(run), &item, &size, run->error));
  xrt_status status = size == slice.size ? copy_now(run, xrt_address(run, slice), (uintptr_t)item->data, size)
                                         : xrt_fail(run->error, XRT_INVALID_ARGUMENT,
                                                    "it takes %llu bytes, but the item pushed has %zu",
                                                    (unsigned long long)slice.size, size);
  free(item);
  return status;
}

static xrt_status send(xrt_run *run, xrt_queue *queue, xrt_slice slice) {
  xrt_item *item;
  XRT_TRY(xrt_item_create(slice.size, &item, run->error));
  xrt_status status = copy_now(run, (uintptr_t)item->data, xrt_address(run, slice), slice.size);
  if (status == XRT_OK) return xrt_queue_put(queue, item, xrt_run_deadline(run), run->error);
  free(item);
  return status;
}

static xrt_status enqueue(xrt_run *run, const xrt_thunk *thunk) {
  const transfer *data = thunk->data;
  int64_t device =
      (int64_t)run->executable_options->replica * data->partition_count + run->executable_options->partition;
  if (data->is_for_one_device && data->device != device) return XRT_OK;
  XRT_TRY(xrt_run_synchronize(run));
  for (size_t i = 0; i < data->count; i++) {
    XRT_TRY((data->is_inbound ? receive : send)(run, xrt_prepared(run, thunk), data->slices[i]));
    xrt_run_restart_timeout(run);
  }
  return XRT_OK;
}

const xrt_thunk_kind xrt_infeed_thunk = {
    .name = "infeed", .decode = decode_infeed, .prepare = prepare, .enqueue = enqueue};
const xrt_thunk_kind xrt_outfeed_thunk = {
    .name = "outfeed", .decode = decode_outfeed, .prepare = prepare, .enqueue = enqueue};
const xrt_thunk_kind xrt_host_send_thunk = {
    .name = "host_send", .decode = decode_send, .prepare = prepare, .enqueue = enqueue};
const xrt_thunk_kind xrt_host_recv_done_thunk = {
    .name = "host_recv_done", .decode = decode_receive_done, .prepare = prepare, .enqueue = enqueue};
const xrt_thunk_kind xrt_host_send_done_thunk = {.name = "host_send_done",
                                                 .traits = XRT_THUNK_TRANSPARENT,
                                                 .decode = decode_send_done,
                                                 .enqueue = xrt_enqueue_nothing};
const xrt_thunk_kind xrt_host_recv_thunk = {.name = "host_recv",
                                            .traits = XRT_THUNK_TRANSPARENT,
                                            .decode = decode_receive,
                                            .enqueue = xrt_enqueue_nothing};
