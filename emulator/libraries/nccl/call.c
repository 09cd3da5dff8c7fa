#include "emulator/libraries/nccl/call.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "emulator/libraries/nccl/reduction.h"

typedef enum { EVERY_RANK, ROOT_ONLY, THE_PEER } party;

static const struct {
  const char *name;
  party senders, receivers;
  bool scatters; /* each receiver gets a chunk of its own */
  bool reduces;
} kinds[] = {
    [CALL_ALL_REDUCE] = {"ncclAllReduce", EVERY_RANK, EVERY_RANK, .reduces = true},
    [CALL_REDUCE] = {"ncclReduce", EVERY_RANK, ROOT_ONLY, .reduces = true},
    [CALL_REDUCE_SCATTER] = {"ncclReduceScatter", EVERY_RANK, EVERY_RANK, .scatters = true, .reduces = true},
    [CALL_ALL_GATHER] = {"ncclAllGather", EVERY_RANK, EVERY_RANK},
    [CALL_ALL_TO_ALL] = {"ncclAlltoAll", EVERY_RANK, EVERY_RANK, .scatters = true},
    [CALL_BROADCAST] = {"ncclBroadcast", ROOT_ONLY, EVERY_RANK},
    [CALL_GATHER] = {"ncclGather", EVERY_RANK, ROOT_ONLY},
    [CALL_SCATTER] = {"ncclScatter", ROOT_ONLY, EVERY_RANK, .scatters = true},
    [CALL_SEND] = {"ncclSend", EVERY_RANK, THE_PEER},
    [CALL_RECEIVE] = {"ncclRecv", THE_PEER, EVERY_RANK},
};

#define KIND(one) (kinds[(one)->signature.kind])

const char *call_name(call_kind kind) {
  return kinds[kind].name;
}

lane call_lane(const call *one) {
  return one->signature.kind >= CALL_SEND ? LANE_POINT_TO_POINT : LANE_COLLECTIVE;
}

static bool includes(const call *one, party who, int rank) {
  return who == EVERY_RANK || rank == (who == THE_PEER ? one->peer : one->signature.root);
}

static bool has_root(const call *one) {
  return KIND(one).senders == ROOT_ONLY || KIND(one).receivers == ROOT_ONLY;
}

static bool sends(const call *one) {
  return one->signature.kind != CALL_RECEIVE && includes(one, KIND(one).senders, one->comm->rank);
}

static bool receives(const call *one) {
  return one->signature.kind != CALL_SEND && includes(one, KIND(one).receivers, one->comm->rank);
}

static bool gathers(const call *one) {
  return KIND(one).senders == EVERY_RANK && !KIND(one).reduces;
}

size_t call_chunk_bytes(const call *one) {
  return saturating_size(one->signature.count, element_size(element_from_nccl(one->signature.type)), 0);
}

static size_t buffer_bytes(const call *one, bool is_used, bool has_chunk_per_rank) {
  return is_used ? saturating_size(call_chunk_bytes(one),
                                   has_chunk_per_rank ? one->comm->shared.rank_count : 1, 0)
                 : 0;
}

emu_range call_send_range(const call *one) {
  return (emu_range){"the send buffer", one->send, buffer_bytes(one, sends(one), KIND(one).scatters)};
}

emu_range call_receive_range(const call *one) {
  return (emu_range){"the receive buffer", one->receive, buffer_bytes(one, receives(one), gathers(one)),
                     true};
}

const void *call_chunk_for(const call *one, int peer) {
  if (!one->signature.count || !sends(one) || !includes(one, KIND(one).receivers, peer)) return NULL;
  return (const char *)one->send + (KIND(one).scatters ? peer * call_chunk_bytes(one) : 0);
}

bool call_has_chunk_from(const call *one, int peer) {
  return one->signature.count && receives(one) && includes(one, KIND(one).senders, peer);
}

void call_finish(const call *one, const char *chunks) {
  const call_signature *signature = &one->signature;
  size_t bytes = call_receive_range(one).bytes;
  if (bytes == 0) return;
  if (KIND(one).reduces) {
    reduce_chunks(signature->reduction, element_from_nccl(signature->type), chunks,
                  one->comm->shared.rank_count, signature->count, one->receive);
  } else {
    memcpy(one->receive, chunks, bytes);
  }
}

/* In place, the smaller buffer must be this rank's chunk of the larger. */
static bool has_valid_overlap(const call *one) {
  emu_range in = call_send_range(one), out = call_receive_range(one);
  uintptr_t source = (uintptr_t)in.address, destination = (uintptr_t)out.address;
  if (!in.bytes || !out.bytes || (source - destination >= out.bytes && destination - source >= in.bytes))
    return true;
  size_t own = one->comm->rank * call_chunk_bytes(one);
  if (KIND(one).scatters && gathers(one)) return one->comm->shared.rank_count == 1 && source == destination;
  return source + (KIND(one).scatters ? own : 0) == destination + (gathers(one) ? own : 0);
}

ncclResult_t call_check(const call *one) {
  const call_signature *signature = &one->signature;
  const char *name = KIND(one).name;
  int rank_count = one->comm->shared.rank_count;
  REQUIRE(!one->comm->is_finalised, ncclInvalidUsage, "%s: the communicator has been finalised", name);
  REQUIRE(one->comm->is_blocking || one->stream != CU_STREAM_PER_THREAD, ncclInvalidUsage,
          "%s: NCCL launches for a non-blocking communicator from a thread of its own, so the per-thread "
          "stream would not be the caller's",
          name);
  element_type type = element_from_nccl(signature->type);
  REQUIRE(type != ELEMENT_NONE, ncclInvalidArgument, "%s: %d is not a data type", name, signature->type);
  REQUIRE((unsigned)signature->reduction < ncclNumOps, ncclInvalidArgument, "%s: %d is not a reduction", name,
          signature->reduction);
  int other = has_root(one) ? signature->root : one->peer;
  REQUIRE(other >= 0 && other < rank_count, ncclInvalidArgument, "%s: there is no rank %d among %d ranks",
          name, other, rank_count);
  const emu_range ranges[] = {call_send_range(one), call_receive_range(one)};
  for (size_t i = 0; i < COUNT_OF(ranges); i++)
    REQUIRE(!ranges[i].bytes || (emu_is_device_address(ranges[i].address) &&
                                 is_aligned(ranges[i].address, element_size(type))),
            ncclInvalidArgument, "%s: %s at %p is not device memory aligned for %s", name, ranges[i].name,
            ranges[i].address, element_name(type));
  REQUIRE(has_valid_overlap(one), ncclInvalidArgument,
          "%s: the buffers overlap, but not as they must for an operation in place", name);
  return ncclSuccess;
}

static void describe(const call_signature *signature, char *text, size_t size) {
  char origin[48] = "";
  if (signature->capture)
    snprintf(origin, sizeof origin, " in a graph, from capture %" PRIu64, signature->capture);
  snprintf(text, size, "%s(%" PRIu64 " %s, reduction %d, root %d)%s", kinds[signature->kind].name,
           signature->count, element_name(element_from_nccl(signature->type)), signature->reduction,
           signature->root, origin);
}

bool call_matches(const call *one, int peer, const call_signature *theirs) {
  call_signature expected = one->signature;
  if (expected.kind == CALL_RECEIVE) expected.kind = CALL_SEND;
  if (memcmp(&expected, theirs, sizeof expected) == 0) return true;
  char own_text[192], peer_text[192];
  describe(&one->signature, own_text, sizeof own_text);
  describe(theirs, peer_text, sizeof peer_text);
  return emu_fail(false, "mismatched calls: rank %d runs %s, but rank %d runs %s", one->comm->rank, own_text,
                  peer, peer_text);
}

bool call_trace(const call *one) {
  const call_signature *signature = &one->signature;
  if (!emu_trace_begin(KIND(one).name)) return false;
  emu_trace_pointer("send", one->send);
  emu_trace_pointer("recv", one->receive);
  emu_trace_int("count", (long long)signature->count);
  emu_trace_int("type", signature->type);
  if (KIND(one).reduces) emu_trace_int("reduction", signature->reduction);
  if (has_root(one)) emu_trace_int("root", signature->root);
  if (call_lane(one) == LANE_POINT_TO_POINT) emu_trace_int("peer", one->peer);
  emu_trace_int("rank", one->comm->rank);
  for (int rank = 0; rank < one->comm->shared.rank_count; rank++)
    emu_trace_text("%s%d", rank ? "," : ",\"devices\":[", one->comm->devices[rank]);
  emu_trace_text("]");
  emu_trace_int("grouped", one->is_grouped);
  return true;
}
