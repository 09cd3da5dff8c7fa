/* Turns a group's calls into operations on their streams. */
#ifndef XRT_EMULATOR_LIBRARIES_NCCL_LAUNCH_H
#define XRT_EMULATOR_LIBRARIES_NCCL_LAUNCH_H

#include "emulator/libraries/nccl/call.h"

/* Needs the library's lock. */
ncclResult_t launch_calls(const call_list *issued);

#endif
