/* The driver's own side of tracing; library.h has the functions that build a record. */
#ifndef XRT_EMULATOR_DRIVER_TRACE_H
#define XRT_EMULATOR_DRIVER_TRACE_H

#include "emulator/driver/base.h"

/* Which of a tensor map's unused bytes keeps its L2 promotion, which only a trace shows. */
#define TENSOR_MAP_L2_PROMOTION_BYTE 0

/* Appends records to `path`, or stops tracing if it is NULL. */
bool trace_set_file(const char *path);

/* Takes the record that this thread has begun, to be freed by the caller; NULL if there is none. */
char *trace_take(void);
/* Begins a record with text from trace_take. */
void trace_resume(const char *record);

/* Writes a record with no fields of its own, if tracing is on. */
void trace_bare(const char *operation, int device, int stream);

#endif
