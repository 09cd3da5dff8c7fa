/* Controls of the emulator, for tests and benchmarks. Link libxrt_emulator.so or find them with dlsym. */
#ifndef XRT_EMULATOR_DRIVER_CONTROL_H
#define XRT_EMULATOR_DRIVER_CONTROL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#pragma GCC visibility push(default)

/* Has the effect of the variable XRT_EMULATOR_<name>; a NULL value restores the default. Call it while no
 * other thread uses the emulator and no work is pending. False for an unknown name or a bad value. */
bool xrt_emulator_set(const char *name, const char *value);

/* Calls so far to a function, named by its symbol ("cuMemAlloc_v2"); to all of them if `function` is NULL. */
uint64_t xrt_emulator_calls(const char *function);
void xrt_emulator_reset_calls(void);
/* Writes one JSON object: each function that was called, and its count divided by `divisor`. */
void xrt_emulator_write_calls(FILE *file, double divisor);

/* Makes the `nth` call from now fail, once; 0 cancels. Calls that free, destroy or restore are not counted.
 * Returns what was left of the previous countdown: 0 if that failure happened. */
uint64_t xrt_emulator_fail_call(uint64_t nth);

/* Invalidates the next `count` captures as they begin, as another thread's cuCtxSynchronize would. */
void xrt_emulator_spoil_captures(uint64_t count);

/* Gives a device's context the sticky error of an illegal address. */
void xrt_emulator_fault_device(int device);

/* Objects made and not destroyed: "allocation", "stream", "event", "module", "graph", "graph exec",
 * "context" (retains), or a library's kind of handle; all of them if `kind` is NULL. */
int64_t xrt_emulator_live(const char *kind);

/* With an address, names that buffer in the trace. Without, writes a mark and rewinds the scripted scalars.
 */
void xrt_emulator_mark(const char *name, const void *address, size_t bytes);

#pragma GCC visibility pop

#endif
