/* One collective, send or receive, described as the messages that it exchanges. */
#ifndef XRT_EMULATOR_LIBRARIES_NCCL_CALL_H
#define XRT_EMULATOR_LIBRARIES_NCCL_CALL_H

#include "emulator/libraries/nccl/communicator.h"

typedef enum {
  CALL_ALL_REDUCE,
  CALL_REDUCE,
  CALL_REDUCE_SCATTER,
  CALL_ALL_GATHER,
  CALL_ALL_TO_ALL,
  CALL_BROADCAST,
  CALL_GATHER,
  CALL_SCATTER,
  CALL_SEND,
  CALL_RECEIVE,
} call_kind;

/* What the ranks must agree on. It heads every message, and has no padding. */
typedef struct {
  uint64_t count;
  int32_t kind, type, reduction, root;
  uint64_t capture; /* 0 outside a graph. Captured collectives count from 1, and a captured transfer has 1. */
} call_signature;

typedef struct {
  call_signature signature;
  const void *send;
  void *receive;
  int peer;
  ncclComm_t comm;
  CUstream stream;
  bool is_grouped;
} call;

typedef struct call_list {
  call *calls;
  size_t count;
} call_list;

/* Checks everything but the communicator, which must be ready. */
ncclResult_t call_check(const call *one);

const char *call_name(call_kind kind);
lane call_lane(const call *one);
emu_range call_send_range(const call *one);
emu_range call_receive_range(const call *one);

/* The size of a message's data, where it has any. */
size_t call_chunk_bytes(const call *one);

/* The data for `peer`, or NULL if there is none. */
const void *call_chunk_for(const call *one, int peer);
bool call_has_chunk_from(const call *one, int peer);

/* Writes the result, given the chunks that arrived, in the order of their ranks. */
void call_finish(const call *one, const char *chunks);

/* Whether a message from `peer` belongs to this call; if not, the error detail shows both. */
bool call_matches(const call *one, int peer, const call_signature *theirs);

/* Begins the call's trace record. False if tracing is off. */
bool call_trace(const call *one);

#endif
