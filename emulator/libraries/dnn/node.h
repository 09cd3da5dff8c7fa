/* What finalising a descriptor checks, and the saved form of an execution plan. */
#ifndef XRT_EMULATOR_LIBRARIES_DNN_NODE_H
#define XRT_EMULATOR_LIBRARIES_DNN_NODE_H

#include "emulator/libraries/dnn/attributes.h"

/* The nodes nested in it must have been checked already. */
cudnnStatus_t node_check(json_t *node);

/* To be freed by the caller; NULL if memory runs out. */
char *plan_save(const json_t *plan);

/* Trusts nothing in `text`. */
cudnnStatus_t plan_restore(const char *text, json_t **plan);

#endif
