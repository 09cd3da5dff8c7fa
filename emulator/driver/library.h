/* What the emulated driver offers to emulated libraries (cuBLAS, NCCL, ...) beyond CUDA's own API.
 *
 * Every function is thread-safe. Libraries should use these rather than cu* calls, which are counted and
 * may be made to fail. Device addresses are host addresses, so an operation dereferences them directly. */
#ifndef XRT_EMULATOR_DRIVER_LIBRARY_H
#define XRT_EMULATOR_DRIVER_LIBRARY_H

#include <cuda.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define EMU_EXPORT __attribute__((visibility("default")))
#define EMU_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

/* Entry points. */

typedef struct emu_call_site {
  const char *name;
  _Atomic uint64_t calls;
  struct emu_call_site *next;
  _Atomic bool listed;
} emu_call_site;

/* Counts a call. False if a test asked for it to fail; the error detail then says so. */
EMU_EXPORT bool emu_enter(emu_call_site *site);

/* Opens an exported function: counts the call, and returns `failure` if a test asked for that. */
#define EMU_ENTER(failure)                     \
  static emu_call_site call_site = {__func__}; \
  if (!emu_enter(&call_site)) return (failure)

/* Opens a function that is never made to fail: one that destroys something or describes an error. */
#define EMU_COUNT()                            \
  static emu_call_site call_site = {__func__}; \
  emu_count(&call_site)
EMU_EXPORT void emu_count(emu_call_site *site);

/* Errors. */

/* Sets this thread's error detail and returns `status`, which may be any library's. The arguments may
 * include emu_error_detail(). */
EMU_EXPORT int emu_fail(int status, const char *format, ...) EMU_PRINTF(2) __attribute__((cold));

/* The detail of this thread's last error; empty if it has had none. */
EMU_EXPORT const char *emu_error_detail(void);

/* Leak accounting: +1 when a handle is made and -1 when it is destroyed. `kind` is a string literal. */
EMU_EXPORT void emu_count_handle(const char *kind, int change);

/* State. */

/* False when operations are only checked, counted and traced: `run` is then never called. */
EMU_EXPORT bool emu_is_computing(void);

/* XRT_EMULATOR_TIMEOUT: how long to wait for a peer. */
EMU_EXPORT double emu_timeout_seconds(void);

/* The device of this thread's current context, or -1 if it has none. */
EMU_EXPORT int emu_current_device(void);

/* The device of a stream (the current one for a default stream), or -1 if the stream is not valid. */
EMU_EXPORT int emu_stream_device(CUstream stream);

/* The id of the capture that a stream takes part in, or 0. */
EMU_EXPORT uint64_t emu_capture_id(CUstream stream);

/* Call where the real library would allocate, free or wait for the device. Fails, and invalidates the
 * captures concerned, if the capture modes forbid that on this thread now. */
EMU_EXPORT CUresult emu_check_unsafe_call(const char *name);

/* As cuStreamSynchronize, so it fails on a stream that is being captured and invalidates the capture. */
EMU_EXPORT CUresult emu_synchronize(CUstream stream);

/* Memory. */

typedef struct {
  const char *name; /* the operand, for messages: a string literal */
  const void *address;
  size_t bytes; /* an empty range is ignored */
  bool written;
} emu_range;

/* Whether `address` is memory that a device can use, as opposed to pageable host memory. */
EMU_EXPORT bool emu_is_device_address(const void *address);

/* Operations: a library's work on a stream. */

typedef struct {
  int device;
  void *state;    /* the operation's own, kept between the attempts of one execution; NULL at first */
  bool cancelled; /* a last attempt, after a deadlock or a device fault: free `state` and return */
} emu_execution;

enum {
  /* Under capture, the operation is wrapped in allocation and free nodes, as cuBLAS without a workspace is.
   */
  EMU_CAPTURES_ALLOCATION = 1,
  /* Under capture, the operation is wrapped in event wait and record nodes, as NCCL's are. */
  EMU_CAPTURES_EVENTS = 2,
};

typedef struct {
  const char *name; /* a string literal */

  /* Runs later, on the device's thread, with no lock held; once per launch if it was captured. It must not
   * block. To wait for a peer it returns emu_fail(CUDA_ERROR_NOT_READY, "what it waits for") and is tried
   * again while other streams go on; if nothing in the process advances for XRT_EMULATOR_TIMEOUT seconds,
   * that text is reported as a deadlock. Any other failure becomes the context's sticky error, with the
   * detail given to emu_fail. */
  CUresult (*run)(const void *payload, emu_execution *execution);

  /* Optional. Called exactly once for each emu_submit, even one that fails, when no stream or graph holds the
   * operation any more. The driver's lock may be held: call nothing here but emu_count_handle. */
  void (*release)(const void *payload);

  const void *payload; /* copied, and aligned for any type */
  size_t payload_bytes;

  /* Copied. Checked against the allocations at submission and before each execution, and for races. */
  const emu_range *ranges;
  size_t range_count;

  unsigned flags;
} emu_operation;

/* Enqueues an operation, or under capture adds it to the graph as two kernel nodes whose parameters mean
 * nothing to the caller. The stream must belong to the current context. A range outside the memory that the
 * device can use gives CUDA_ERROR_INVALID_VALUE. Takes over the trace record that this thread has begun. */
EMU_EXPORT CUresult emu_submit(CUstream stream, const emu_operation *operation);

/* From `run`: checks and records a range that was not known at submission, such as one entry of an array of
 * pointers. Return its failure from `run`. */
EMU_EXPORT CUresult emu_touch(emu_execution *execution, emu_range range);

/* Tracing: each record is one JSON object, built field by field on the calling thread.
 *
 *   if (emu_trace_begin("cublasSscal")) emu_trace_int("n", n), emu_trace_pointer("x", x);
 *   return emu_submit(stream, &operation);
 */

/* False, and nothing is begun, when tracing is off. */
EMU_EXPORT bool emu_trace_begin(const char *operation);
EMU_EXPORT void emu_trace_int(const char *key, long long value);
EMU_EXPORT void emu_trace_string(const char *key, const char *value);
EMU_EXPORT void emu_trace_pointer(const char *key, const void *address);
/* Raw JSON text, such as `,"dims":[`, and the values to put in it. */
EMU_EXPORT void emu_trace_text(const char *format, ...) EMU_PRINTF(1);
EMU_EXPORT void emu_trace_pointer_value(const void *address);
/* Bytes of unknown type: a pointer if they are one, else hexadecimal; a list of words if over 8 bytes. */
EMU_EXPORT void emu_trace_bytes_value(const void *bytes, size_t size);
/* Writes a record that belongs to no operation. A negative device or stream is left out. */
EMU_EXPORT void emu_trace_end(int device, int stream);

#endif
