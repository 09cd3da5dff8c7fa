/* Small things that every emulated library needs. */
#ifndef XRT_EMULATOR_LIBRARIES_COMMON_SUPPORT_H
#define XRT_EMULATOR_LIBRARIES_COMMON_SUPPORT_H

#include <library_types.h>

#include "emulator/driver/library.h"

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

/* Returns from the caller if `call`, whose status is zero on success, fails. */
#define TRY(call)                      \
  do {                                 \
    int try_status = (call);           \
    if (try_status) return try_status; \
  } while (0)

/* Returns `status` from the caller, with the formatted detail, unless `condition` holds. */
#define REQUIRE(condition, status, ...) \
  do {                                  \
    if (!(condition)) {                 \
      emu_fail(status, __VA_ARGS__);    \
      return status;                    \
    }                                   \
  } while (0)

static inline int64_t smaller(int64_t a, int64_t b) {
  return a < b ? a : b;
}
static inline int64_t larger(int64_t a, int64_t b) {
  return a > b ? a : b;
}

static inline bool is_aligned(const void *address, size_t alignment) {
  return (uintptr_t)address % alignment == 0;
}

/* a * b + c, or SIZE_MAX if that overflows: a size that no allocation has. */
size_t saturating_size(size_t a, size_t b, size_t c);

/* Zeroed memory for `count` values. Unlike calloc's, a NULL result always means failure. */
double *values_allocate(size_t count);

/* The failure of an operation that could not allocate its working memory. */
CUresult out_of_host_memory(void);

/* Overwrites both ends of a workspace, so that data kept there by mistake does not survive. */
void workspace_scribble(void *workspace, size_t bytes);

/* What every library's GetProperty answers. False if the question is invalid. */
bool version_property(libraryPropertyType which, int major, int minor, int patch, int *value);

/* The error detail of this thread, or `fallback` if there is none. */
const char *detail_or(const char *fallback);

/* The stream and device of a library handle. */
typedef struct {
  const char *kind; /* a string literal, by whose address a handle of another library is recognised */
  int device;
  CUstream stream;
} library_handle;

/* Allocates `size` zeroed bytes that begin with a library_handle on the current device. NULL, with the error
 * detail set, if there is no current context or a capture forbids the device allocations that it stands for.
 */
void *library_handle_create(const char *kind, size_t size);
void library_handle_destroy(library_handle *handle);

/* These return false with the error detail set. */
bool library_handle_is_valid(const void *handle, const char *kind);
bool library_handle_is_current(const library_handle *handle);

#endif
