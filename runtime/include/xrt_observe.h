/* Seeing what a request does, thunk by thunk.
 *
 * Set `observe` in xrt_context_options. Such a context launches thunk by thunk whatever its executable's
 * mode, may allocate during a request, and cannot join a capture. Other contexts pay nothing.
 */
#ifndef XRT_OBSERVE_H
#define XRT_OBSERVE_H

#include <xrt.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum xrt_observation {
  XRT_OBSERVE_TIMELINE = 1 << 0, /* The device's clock before and after each thunk. */
  XRT_OBSERVE_NVTX = 1 << 1,     /* A range around each thunk's launch, in the NVTX domain "xrt". */
  /* These three wait for each thunk, and first zero the scratch memory and the outputs that are no inputs. */
  XRT_OBSERVE_CHECKSUMS = 1 << 2,
  /* xrt_wait gives XRT_ABORTED and names the first thunk that wrote one. The request still runs to its end.
   */
  XRT_OBSERVE_NAN = 1 << 3,
  XRT_OBSERVE_INFINITY = 1 << 4
} xrt_observation;

/* One run of a thunk. */
typedef struct xrt_thunk_record {
  /* For xrt_program_get_thunk. Numbers past the program's are copies that xrt adds for its signature. */
  size_t thunk;
  const char *kind, *annotation;
  int64_t iteration; /* Of the innermost loop around it, or -1. */
  uint32_t stream;   /* 0 is the request's; the others are the context's side streams. */
  /* In a timeline: microseconds from the start of the first thunk. */
  double start_us, duration_us;
  /* Among checksums: of the buffers that the thunk writes, workspaces apart. */
  uint64_t checksum;
} xrt_thunk_record;

typedef struct xrt_thunk_records {
  size_t count;
  const xrt_thunk_record *const *records; /* In the order of launch. */
  uint64_t dropped;                       /* How many more came after `max_records`. */
} xrt_thunk_records;

/* Of the last request, once xrt_wait has seen it end; valid until the next. NULL if not observed. */
XRT_API const xrt_thunk_records *xrt_context_get_timeline(const xrt_context *context);
XRT_API const xrt_thunk_records *xrt_context_get_checksums(const xrt_context *context);

#ifdef __cplusplus
}
#endif

#endif
