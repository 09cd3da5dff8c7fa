/* NCCL's data types and reductions. */
#ifndef XRT_EMULATOR_LIBRARIES_NCCL_REDUCTION_H
#define XRT_EMULATOR_LIBRARIES_NCCL_REDUCTION_H

#include <nccl.h>

#include "emulator/libraries/common/element.h"

/* ELEMENT_NONE if `type` is invalid. */
element_type element_from_nccl(ncclDataType_t type);

/* Combines consecutive chunks of `count` elements, in order, so that every rank gets the same bits. */
void reduce_chunks(ncclRedOp_t reduction, element_type type, const void *chunks, int chunk_count,
                   size_t count, void *result);

#endif
