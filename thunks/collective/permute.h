/* Transfers between pairs of ranks. A send and a receive are each one half of a permute. */
#pragma once

#include "thunks/collective/collective.h"

/* The other ends of an id's transfers, or -1. */
typedef struct {
  int32_t source, target;
} xrt_link;

/* The details of such a collective. */
typedef struct {
  const xrt_link *links; /* By replica, or by partition. */
  bool sends, receives;
} xrt_permutation;

xrt_status xrt_permutation_decode(xrt_decoder *decoder, xrt_pb_list pairs, xrt_collective *collective);

/* Zeroes the destinations of a rank that has no source. */
xrt_status xrt_permutation_finish(xrt_run *run, const xrt_collective_call *call);
