/* What every collective thunk is made of.
 *
 * Collectives start in program order on every rank, whatever their streams: NCCL can deadlock otherwise. */
#pragma once

#include "thunks/collective/world.h"

/* One operand and its result. */
typedef struct {
  xrt_slice source, destination;
  xrt_type xla_type;
  ncclDataType_t type;
  size_t count;  /* Of NCCL's elements in the source. */
  uint64_t size; /* Their bytes. */
} xrt_collective_operand;

typedef struct xrt_collective xrt_collective;

/* A collective on one context. */
typedef struct {
  const xrt_collective *collective;
  xrt_world *world;
  xrt_group_rank group_rank;
  void *staging; /* Its pinned memory. */
} xrt_collective_call;

typedef xrt_status xrt_collective_step(xrt_run *run, const xrt_collective_call *call);

struct xrt_collective {
  /* Each may be NULL. NCCL enqueues what `issue` asks for only when its group ends, before `after`. */
  xrt_collective_step *before, *issue, *after;
  xrt_collective_operand *operands;
  size_t operand_count;
  xla_ReductionKindProto reduction;
  size_t staging_size;
  void *details; /* The kind's own. */

  xrt_group_table *table;
  const xrt_grouping *grouping;
  uint32_t number; /* In the group table. */
  /* Through JAX 0.9 a collective moves to a communication stream by itself. */
  bool is_async;
  uint32_t stream_index, event;
};

/* The fields that all the messages have, under various numbers. */
typedef struct {
  const xla_CollectiveConfigProto *config;
  xrt_pb_list buffers;
  bool is_async;
  uint64_t event_id;
  xla_ReductionKindProto reduction;
  size_t read_only_from; /* Unless 0, the first of the buffers that are no data and have no result. */
} xrt_collective_fields;

#define XRT_COLLECTIVE_FIELDS(proto, ...)                                                                    \
  (&(xrt_collective_fields){&(proto).collective_config, (proto).buffers, (proto).has_async_events_unique_id, \
                            (proto).async_events_unique_id, __VA_ARGS__})

/* Makes the thunk's data, and checks that each source holds its elements. */
xrt_status xrt_collective_decode(xrt_decoder *decoder, xrt_thunk *thunk, const xrt_collective_fields *fields,
                                 xrt_collective **out_collective);
/* For a kind that fills in its operands itself. The second sets the detail and adds to the fingerprint. */
xrt_status xrt_operand_decode(xrt_decoder *decoder, const xla_CollectiveBufferProto *proto,
                              const xrt_collective_fields *fields, size_t index,
                              xrt_collective_operand *operand);
xrt_status xrt_collective_describe(xrt_decoder *decoder, const xrt_collective *collective);
/* Checks that each destination holds its source's bytes times `multiple`, divided by `divisor`. */
xrt_status xrt_collective_require(xrt_decoder *decoder, const xrt_collective *collective, uint32_t multiple,
                                  uint32_t divisor);
/* Makes the thunk an all-reduce. */
xrt_status xrt_all_reduce_decode(xrt_decoder *decoder, xrt_thunk *thunk, const xrt_collective_fields *fields);

xrt_status xrt_collective_load(xrt_loader *loader, const xrt_thunk *thunk, void **out_state);
xrt_status xrt_collective_prepare(xrt_preparer *preparer, const xrt_thunk *thunk, const void *loaded,
                                  void **out_state);
xrt_status xrt_collective_enqueue(xrt_run *run, const xrt_thunk *thunk);

#define XRT_COLLECTIVE_KIND(kind, decoder)                                                               \
  const xrt_thunk_kind xrt_##kind##_thunk = {                                                            \
      .name = #kind,                                                                                     \
      .traits = XRT_THUNK_CAPTURED | XRT_THUNK_CAPTURED_ONCE | XRT_THUNK_ORDERED | XRT_THUNK_OWN_STREAM, \
      .decode = (decoder),                                                                               \
      .load = xrt_collective_load,                                                                       \
      .prepare = xrt_collective_prepare,                                                                 \
      .enqueue = xrt_collective_enqueue}

/* Takes the collective's turn after the one before it, and records on the device that it has begun. */
xrt_status xrt_collective_begin(xrt_run *run, const xrt_collective_call *call);
/* Makes the step's calls as one NCCL group, and returns when they are on the stream. */
xrt_status xrt_collective_group(xrt_run *run, const xrt_collective_call *call, xrt_collective_step *issue);

/* Calls NCCL with these arguments, the collective's communicator and the stream. */
#define XRT_ISSUE(run, call, name, ...)                          \
  XRT_NCCL((call)->world->nccl, (run)->error, name, __VA_ARGS__, \
           (call)->world->communicators[(call)->collective->grouping->number], (run)->stream)

static inline char *xrt_slice_pointer(const xrt_run *run, xrt_slice slice) {
  return xrt_pointer(xrt_address(run, slice));
}
