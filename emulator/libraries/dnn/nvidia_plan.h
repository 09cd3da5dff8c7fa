/* Plans that NVIDIA's cuDNN saved. Beside their machine code they hold the operation graph that it was made
 * from, and the emulator computes that. */
#ifndef XRT_EMULATOR_LIBRARIES_DNN_NVIDIA_PLAN_H
#define XRT_EMULATOR_LIBRARIES_DNN_NVIDIA_PLAN_H

#include "emulator/libraries/dnn/attributes.h"

/* Gives the node of an execution plan, which has not been checked yet. */
cudnnStatus_t nvidia_plan_translate(const json_t *document, json_t **plan);

#endif
