/* Moves one call's messages, a little at a time and without ever waiting. */
#ifndef XRT_EMULATOR_LIBRARIES_NCCL_TRANSFER_H
#define XRT_EMULATOR_LIBRARIES_NCCL_TRANSFER_H

#include "emulator/libraries/nccl/call.h"

typedef struct transfer transfer;

/* NULL if memory runs out. Release it with free. */
transfer *transfer_create(const call *one);

/* True once the result is written. Otherwise the error detail says what the call waits for. A mismatch
 * becomes the communicator's asynchronous error, and the call then waits for ever. */
bool transfer_advance(transfer *state);

#endif
