/* What every part of the driver uses: settings, the lock, entry points, errors and handles.
 *
 * One lock guards all of the driver's state. Internal functions expect it held unless they say otherwise. */
#ifndef XRT_EMULATOR_DRIVER_BASE_H
#define XRT_EMULATOR_DRIVER_BASE_H

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "emulator/driver/library.h"

#define MAX_DEVICES 32
#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

/* Settings. */

typedef enum {
  COMPUTE_NOTHING, /* only host functions, and copies from or to the host */
  COMPUTE_COPIES,  /* every copy and memset too */
  COMPUTE_ALL,
} compute_mode;

typedef struct {
  uint64_t devices;
  uint64_t driver_version;
  uint64_t capability; /* 90 for sm_90 */
  uint64_t memory_mb;
  uint64_t seed;
  uint64_t timeout_seconds;
  uint64_t check_races;
  uint64_t launch_microseconds;
  compute_mode compute;
  bool tracing;
  bool takes_later_code;        /* no capability was set */
  const char *invalid_variable; /* the name of a variable with a bad value, which cuInit reports */
} emulator_settings;

extern emulator_settings settings;

/* The device's next scripted scalar; false if there is no script. */
bool next_scripted_scalar(int device, uint64_t *out_value);
void rewind_scripted_scalars(void);

/* With computing off, frequent calls only check their arguments, and take no lock. That shortcut is closed
 * while anything needs more: computing, tracing, a capture or a fault. This counts those things. */
extern _Atomic int shortcut_blockers;

static inline bool shortcut_is_open(void) {
  return atomic_load_explicit(&shortcut_blockers, memory_order_relaxed) == 0;
}

/* Threads and the lock. */

#define CONTEXT_STACK_DEPTH 32

typedef struct {
  CUcontext context;
  CUcontext context_stack[CONTEXT_STACK_DEPTH];
  int context_depth;
  CUstreamCaptureMode capture_mode;
  int lock_depth;
  bool in_host_function;
  const char *call; /* the entry point that this thread is in */
  int last_status;
} thread_state;

extern _Thread_local thread_state thread_storage;

/* Finding a shared library's thread-local storage is a call, which compilers repeat unless its result is
 * opaque. */
static inline thread_state *find_this_thread(void) {
  thread_state *state = &thread_storage;
  __asm__("" : "+r"(state));
  return state;
}

#define this_thread (*find_this_thread())

/* An entry point, which is never called with it held, may take it directly if it calls nothing that locks. */
extern pthread_mutex_t driver_mutex;

/* The lock is recursive. */
int lock_driver(void);
void unlock_driver(const int *guard);
#define LOCK() __attribute__((cleanup(unlock_driver), unused)) const int lock_guard = lock_driver()

/* Lets go of the lock however deeply it is held. */
int suspend_lock(void);
void resume_lock(int depth);

/* Waits for a signal, or for at most `seconds` if that is positive. */
void wait_unlocked(pthread_cond_t *condition, double seconds);
double monotonic_seconds(void);

/* Errors. */

#define TRY(call)                                      \
  do {                                                 \
    const CUresult try_status = (call);                \
    if (try_status != CUDA_SUCCESS) return try_status; \
  } while (0)

/* Lets compilers see which status is returned. */
#define emu_fail(status, ...) (emu_fail((status), __VA_ARGS__), (CUresult)(status))

#define INVALID(...) emu_fail(CUDA_ERROR_INVALID_VALUE, __VA_ARGS__)

#define REQUIRE(condition)                                                            \
  do {                                                                                \
    if (!(condition)) return INVALID("an argument does not satisfy: %s", #condition); \
  } while (0)

#define fail_host_memory() emu_fail(CUDA_ERROR_OUT_OF_MEMORY, "the emulator is out of host memory")

/* Refuses a feature that the driver being imitated is too old for. */
CUresult require_driver(uint64_t version, const char *feature);

/* Entry points. */

extern _Atomic bool failures_are_planned;
void list_call_site(emu_call_site *site) __attribute__((cold));
bool planned_failure_strikes(const char *function) __attribute__((cold));
/* Each takes a setting's text, or NULL. */
bool set_refused_functions(const char *names);
bool set_counts_file(const char *path);

static inline void count_call(emu_call_site *site) {
  atomic_fetch_add_explicit(&site->calls, 1, memory_order_relaxed);
  if (!atomic_load_explicit(&site->listed, memory_order_relaxed)) list_call_site(site);
}

static inline bool admit_call(emu_call_site *site) {
  count_call(site);
  return !atomic_load_explicit(&failures_are_planned, memory_order_relaxed) ||
         !planned_failure_strikes(site->name);
}

/* Fails before cuInit and inside a host function. */
CUresult begin_call(const char *function);

/* Counts the call, and fails it if a test asked for that. */
#define ENTER()                                \
  static emu_call_site call_site = {__func__}; \
  if (!admit_call(&call_site)) return (CUresult)this_thread.last_status

/* For a call that destroys or restores, which is never made to fail. */
#define ENTER_CLEANUP()                        \
  static emu_call_site call_site = {__func__}; \
  count_call(&call_site)

/* Holds the lock until the function returns. */
#define BEGIN() \
  LOCK();       \
  TRY(begin_call(__func__))

#define API() \
  ENTER();    \
  BEGIN()

#define CLEANUP_API() \
  ENTER_CLEANUP();    \
  BEGIN()

/* Handles. Each is looked up before use, so that a stale one is an error and not a crash. */

typedef enum {
  HANDLE_STREAM,
  HANDLE_EVENT,
  HANDLE_MODULE,
  HANDLE_FUNCTION,
  HANDLE_GRAPH,
  HANDLE_NODE,
  HANDLE_GRAPH_EXEC,
  HANDLE_PHYSICAL_MEMORY,
} handle_kind;

/* The first member of every object that the caller holds a pointer to. */
typedef struct {
  handle_kind kind;
  CUcontext context;   /* NULL if it belongs to none */
  uint64_t generation; /* of the context, when the object was made */
} handle_header;

CUresult handle_register(handle_header *handle, handle_kind kind, CUcontext context);
void handle_unregister(handle_header *handle);
bool handle_is_live(const void *handle, handle_kind kind);
CUresult handle_check(const void *handle, handle_kind kind);

/* Arrays that grow by doubling; the count implies the capacity. */

bool array_make_room(void *array_address, size_t count, size_t item_bytes);

#define APPEND(array, count, item) \
  (array_make_room(&(array), (count), sizeof(__typeof__(*(array)))) && ((array)[(count)++] = (item), true))

/* Device addresses are host addresses. */
static inline void *host_pointer(uint64_t address) {
  return (void *)(uintptr_t)address;
}

#endif
