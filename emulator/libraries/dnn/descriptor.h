/* A backend descriptor. */
#ifndef XRT_EMULATOR_LIBRARIES_DNN_DESCRIPTOR_H
#define XRT_EMULATOR_LIBRARIES_DNN_DESCRIPTOR_H

#include "emulator/libraries/dnn/graph.h"

typedef struct {
  const char *kind;
  json_t *node; /* shared, and so never changed, once finalised */
  bool is_finalised;
  cudnnHandle_t handle;
  char *saved_plan; /* the text that a plan is to be restored from */
  graph *work;      /* a finalised plan's */
} descriptor;

cudnnStatus_t descriptor_check_finalised(const descriptor *object, cudnnBackendDescriptorType_t type);

#endif
