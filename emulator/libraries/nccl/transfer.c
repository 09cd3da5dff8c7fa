/* In a collective every rank sends a message to every rank, itself included, with data or only a signature.
 * So each sees any mismatch, and none finishes before all have begun, which is the worst that NCCL allows. */
#include "emulator/libraries/nccl/transfer.h"

#include <stdlib.h>

typedef struct {
  size_t sent, received; /* bytes of the message so far, the signature included */
  call_signature signature;
  char *chunk;
} peer_progress;

struct transfer {
  const call *one;
  peer_progress peers[MAX_RANKS];
  _Alignas(max_align_t) char chunks[];
};

transfer *transfer_create(const call *one) {
  int rank_count = one->comm->shared.rank_count;
  size_t chunk_bytes = call_chunk_bytes(one), total = 0;
  for (int peer = 0; peer < rank_count; peer++) total += call_has_chunk_from(one, peer) ? chunk_bytes : 0;
  transfer *state = calloc(1, sizeof *state + total);
  if (!state) return NULL;
  state->one = one;
  char *next = state->chunks;
  for (int peer = 0; peer < rank_count; peer++) {
    if (!call_has_chunk_from(one, peer)) continue;
    state->peers[peer].chunk = next;
    next += chunk_bytes;
  }
  return state;
}

static bool send_to(transfer *state, int peer) {
  const call *one = state->one;
  ring *channel = clique_ring(&one->comm->shared, call_lane(one), one->comm->rank, peer);
  const char *header = (const char *)&one->signature, *chunk = call_chunk_for(one, peer);
  size_t header_bytes = sizeof one->signature, total = header_bytes + (chunk ? call_chunk_bytes(one) : 0);
  for (size_t *sent = &state->peers[peer].sent; *sent < total;) {
    size_t moved = *sent < header_bytes ? ring_write(channel, header + *sent, header_bytes - *sent)
                                        : ring_write(channel, chunk + (*sent - header_bytes), total - *sent);
    if (moved == 0) return false;
    *sent += moved;
  }
  /* The manual calls a send blocking, so it does not end until it has been received. */
  return call_lane(one) == LANE_COLLECTIVE || channel->read == channel->written;
}

/* Reads until `*done` reaches `end`. `bytes` holds the part of the message from `start`. */
static bool read_part(ring *channel, char *bytes, size_t start, size_t end, size_t *done) {
  for (size_t moved = 1; *done < end && moved; *done += moved)
    moved = ring_read(channel, bytes + (*done - start), end - *done);
  return *done >= end;
}

static bool receive_from(transfer *state, int peer) {
  const call *one = state->one;
  peer_progress *progress = &state->peers[peer];
  ring *channel = clique_ring(&one->comm->shared, call_lane(one), peer, one->comm->rank);
  size_t header_bytes = sizeof progress->signature;
  if (!read_part(channel, (char *)&progress->signature, 0, header_bytes, &progress->received)) return false;
  if (!call_matches(one, peer, &progress->signature)) {
    communicator_fail(one->comm, ncclInvalidUsage);
    return false;
  }
  return !progress->chunk || read_part(channel, progress->chunk, header_bytes,
                                       header_bytes + call_chunk_bytes(one), &progress->received);
}

bool transfer_advance(transfer *state) {
  const call *one = state->one;
  ncclComm_t comm = one->comm;
  call_kind kind = one->signature.kind;
  bool is_collective = call_lane(one) == LANE_COLLECTIVE;
  int first = is_collective ? 0 : one->peer, end = is_collective ? comm->shared.rank_count : first + 1;
  int awaited = -1;
  for (int peer = first; peer < end; peer++) {
    bool has_sent = kind == CALL_RECEIVE || send_to(state, peer);
    bool has_received = kind == CALL_SEND || receive_from(state, peer);
    if (awaited < 0 && !(has_sent && has_received)) awaited = peer;
  }
  REQUIRE(comm->error == ncclSuccess, false, "%s", comm->detail);
  REQUIRE(awaited < 0, false, "%s on rank %d of %d waits for rank %d", call_name(kind), comm->rank,
          comm->shared.rank_count, awaited);
  call_finish(one, state->chunks);
  return true;
}
