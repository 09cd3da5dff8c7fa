/* Thunks that store a known value: zeros, a word, the device's ids and the request's seed. */
#include "proto/copy.pb.h"
#include "runtime/thunk/added.h"
#include "runtime/thunk/decoder.h"

typedef struct {
  xrt_slice to;
  uint32_t value;
} fill_data;

static xrt_status read_fill(xrt_decoder *decoder, xrt_bytes to, uint32_t value, size_t word_count,
                            xrt_thunk *thunk) {
  XRT_THUNK_DATA(decoder, thunk, fill_data, fill);
  fill->value = value;
  XRT_TRY(xrt_decode_slice(decoder, to, XRT_WRITE, &fill->to));
  XRT_TRY(xrt_decode_require(decoder, fill->to, word_count * sizeof value, "the value"));
  return xrt_decode_detail(decoder, "%llu bytes", (unsigned long long)fill->to.size);
}

static xrt_status decode_zero(xrt_decoder *decoder, xrt_bytes bytes, xrt_thunk *thunk) {
  xla_MemzeroThunkProto proto = {0};
  XRT_TRY(XRT_DECODE(decoder, bytes, xla_MemzeroThunkProto, &proto));
  return read_fill(decoder, proto.dest_buffer, 0, 0, thunk);
}

static xrt_status enqueue_zero(xrt_run *run, const xrt_thunk *thunk) {
  const fill_data *fill = thunk->data;
  return xrt_run_zero(run, fill->to);
}

static xrt_status decode_word(xrt_decoder *decoder, xrt_bytes bytes, xrt_thunk *thunk) {
  xla_Memset32BitValueThunkProto proto = {0};
  XRT_TRY(XRT_DECODE(decoder, bytes, xla_Memset32BitValueThunkProto, &proto));
  XRT_TRY(read_fill(decoder, proto.dest_buffer, proto.value, 0, thunk));
  const fill_data *fill = thunk->data;
  if (fill->to.size % sizeof fill->value == 0) thunk->traits |= XRT_THUNK_PURE;
  return XRT_OK;
}

static xrt_status enqueue_word(xrt_run *run, const xrt_thunk *thunk) {
  const fill_data *fill = thunk->data;
  return xrt_run_fill(run, xrt_address(run, fill->to), fill->value, sizeof fill->value,
                      fill->to.size / sizeof fill->value);
}

static xrt_status store(xrt_run *run, const xrt_thunk *thunk, size_t word, uint32_t value) {
  const fill_data *fill = thunk->data;
  return xrt_run_fill(run, xrt_address(run, fill->to) + word * sizeof value, value, sizeof value, 1);
}

static xrt_status decode_replica(xrt_decoder *decoder, xrt_bytes bytes, xrt_thunk *thunk) {
  xla_ReplicaIdThunkProto proto = {0};
  XRT_TRY(XRT_DECODE(decoder, bytes, xla_ReplicaIdThunkProto, &proto));
  return read_fill(decoder, proto.dest_buffer, 0, 1, thunk);
}

static xrt_status enqueue_replica(xrt_run *run, const xrt_thunk *thunk) {
  return store(run, thunk, 0, run->executable_options->replica);
}

static xrt_status decode_partition(xrt_decoder *decoder, xrt_bytes bytes, xrt_thunk *thunk) {
  xla_PartitionIdThunkProto proto = {0};
  XRT_TRY(XRT_DECODE(decoder, bytes, xla_PartitionIdThunkProto, &proto));
  return read_fill(decoder, proto.dest_buffer, 0, 1, thunk);
}

static xrt_status enqueue_partition(xrt_run *run, const xrt_thunk *thunk) {
  return store(run, thunk, 0, run->executable_options->partition);
}

static xrt_status decode_seed(xrt_decoder *decoder, xrt_bytes bytes, xrt_thunk *thunk) {
  xla_RngSeedThunkProto proto = {0};
  XRT_TRY(XRT_DECODE(decoder, bytes, xla_RngSeedThunkProto, &proto));
  return read_fill(decoder, proto.dest_buffer, 0, 2, thunk);
}

static xrt_status enqueue_seed(xrt_run *run, const xrt_thunk *thunk) {
  uint64_t seed = xrt_run_seed(run);
  XRT_TRY(store(run, thunk, 0, (uint32_t)seed));
  return store(run, thunk, 1, (uint32_t)(seed >> 32));
}

const xrt_thunk_kind xrt_memzero_thunk = {
    .name = "memzero", .traits = XRT_THUNK_PURE, .decode = decode_zero, .enqueue = enqueue_zero};
const xrt_thunk_kind xrt_memset32bit_value_thunk = {
    .name = "memset32bit_value", .decode = decode_word, .enqueue = enqueue_word};
const xrt_thunk_kind xrt_replica_id_thunk = {
    .name = "replica_id", .decode = decode_replica, .enqueue = enqueue_replica};
const xrt_thunk_kind xrt_partition_id_thunk = {
    .name = "partition_id", .decode = decode_partition, .enqueue = enqueue_partition};
const xrt_thunk_kind xrt_rng_seed_thunk = {
    .name = "rng_seed", .traits = XRT_THUNK_PER_LAUNCH, .decode = decode_seed, .enqueue = enqueue_seed};
