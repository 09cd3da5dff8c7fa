/* Devices, each with one context: its primary context. */
#ifndef XRT_EMULATOR_DRIVER_CONTEXT_H
#define XRT_EMULATOR_DRIVER_CONTEXT_H

#include "emulator/driver/base.h"

#define MAX_BLOCK_THREADS 1024
#define MAX_BLOCK_DEPTH 64
#define MAX_GRID_WIDTH 2147483647
#define MAX_GRID_HEIGHT 65535
#define DEFAULT_SHARED_BYTES 49152
#define GREATEST_STREAM_PRIORITY (-5)

struct CUctx_st {
  int device;
  int retains;
  unsigned flags;
  _Atomic bool active;
  uint64_t generation; /* grows at each reset, which makes the context's handles stale */
  uint32_t peers;      /* a bit for each device whose memory this one may use */
  size_t bytes_in_use;
  CUstream streams; /* a list */
  CUstream legacy_stream;
  struct task *abandoned; /* follows the work of destroyed streams */
  int streams_made;
  int events_made;
  CUresult fault; /* the sticky error */
  char *fault_detail;
};

CUresult device_check(CUdevice device);
int device_attribute(CUdevice_attribute attribute, CUdevice device);
size_t device_memory_bytes(void);

CUcontext context_of_device(int device);
/* Whether this is an active context; it may have faulted. Needs no lock. */
CUresult context_check(CUcontext context);
/* Returns the sticky error, if any. */
CUresult context_health(CUcontext context);
/* The thread's context, if it is active and healthy. */
CUresult context_current(CUcontext *out_context);
/* `given` if it is not NULL, or else the thread's. */
CUresult context_given_or_current(CUcontext given, CUcontext *out_context);
/* Makes an error sticky, with this thread's error detail. The first one stays. */
void context_fault(CUcontext context, CUresult status);

#endif
