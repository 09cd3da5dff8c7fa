/* Ragged tensors: each batch begins at its own offset, and has the positions that fit before the next. */
#ifndef XRT_EMULATOR_LIBRARIES_DNN_RAGGED_H
#define XRT_EMULATOR_LIBRARIES_DNN_RAGGED_H

#include "emulator/libraries/dnn/tensor.h"

/* Moves the positions that exist between memory and their places among the values. */
CUresult ragged_transfer(const tensor *description, const double *offsets, void *memory, double *values,
                         bool stores, emu_execution *execution);

#endif
