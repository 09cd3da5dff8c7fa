/* The cuDNN handle. */
#ifndef XRT_EMULATOR_LIBRARIES_DNN_HANDLE_H
#define XRT_EMULATOR_LIBRARIES_DNN_HANDLE_H

#include <cudnn.h>

#include "emulator/libraries/common/support.h"

struct cudnnContext {
  library_handle base;
};

cudnnStatus_t dnn_check_handle(cudnnHandle_t handle);

/* Submits to the handle's stream, if the handle is on the current device. Releases the payload in any case.
 */
cudnnStatus_t dnn_submit(cudnnHandle_t handle, const emu_operation *operation);

cudnnStatus_t dnn_out_of_memory(void);

#endif
