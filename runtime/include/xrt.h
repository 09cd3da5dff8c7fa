/* xrt: loads an executable that XLA compiled for NVIDIA GPUs, and runs it.
 *
 * Most applications need only xrt/runner.h, which runs a model's functions by name. Beneath it lie:
 *
 *   bytes -> program -> executable -> context -> xrt_execute
 *            (no GPU)   (one device)  (one request at a time)
 *
 * Errors.    A call that can fail returns a status and, unless `error` is NULL, fills it in. A failed call
 *            leaves nothing to free. The library never aborts or exits. It prints only a model's own
 *            jax.debug.print, and that only if the registry has no printer.
 * Ownership. An object keeps alive the objects that it was made from, so they can be destroyed in any
 *            order. Destructors accept NULL. Pointers returned by queries live as long as their object.
 * Threads.   Models, runners, programs, devices and executables can be shared. A context takes one call at
 *            a time, from any thread. No call changes the caller's current CUDA context.
 * Growth.    Set an option struct's `struct_size` to its sizeof and zero the rest for the defaults; NULL
 *            means all defaults. Structs that the library returns may gain fields at their end, but for
 *            those that it passes in arrays.
 */
#ifndef XRT_H
#define XRT_H

#include "xrt/base.h"
#include "xrt/describe.h"
#include "xrt/device.h"
#include "xrt/diagnose.h"
#include "xrt/execute.h"
#include "xrt/model.h"
#include "xrt/program.h"
#include "xrt/ranks.h"
#include "xrt/registry.h"
#include "xrt/runner.h"

#endif
