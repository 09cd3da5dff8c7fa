/* Bringing a program's weights, and the values hoisted from them, onto a device. */
#pragma once

#include "runtime/execute/executable.h"
#include "runtime/weights/cache.h"

/* What becomes of an allocation while the executable is made. */
typedef struct {
  const xrt_weight *weight;
  xrt_digest key;
  bool is_resident;  /* It is a weight or a hoisted value that requests read. */
  bool is_missing;   /* It is resident, and the device does not have it yet. */
  bool is_transient; /* The prologue needs memory for it, from one of its thunks to another. */
  size_t first_step, last_step;
} xrt_weight_plan_entry;

typedef struct {
  const xrt_program *program;
  xrt_weight_plan_entry *entries; /* By allocation. */
  bool *runs;                     /* For each thunk of the prologue. */
  /* Device memory that is added for good, the most that is added beside it for a while, and all uploads. */
  uint64_t added_bytes, transient_bytes, upload_bytes;
  uint64_t resident_bytes; /* With what the device has already. */
} xrt_weight_plan;

/* Works out what running the program would take, given what the cache has. It changes nothing on the device.
 */
xrt_status xrt_weight_plan_make(const xrt_executable *executable, const xrt_program *program,
                                const xrt_cache_hold *hold, xrt_arena *arena, xrt_weight_plan *out_plan,
                                xrt_error *error);

/* Uploads and computes what is missing, and sets the executable's bases. `workspace_bytes` is the prologue's.
 */
xrt_status xrt_weight_plan_run(const xrt_weight_plan *plan, xrt_executable *executable, xrt_cache_hold *hold,
                               uint64_t workspace_bytes, xrt_arena *arena, xrt_error *error);
