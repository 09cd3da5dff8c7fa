/* Versions, errors and tensors. */
#ifndef XRT_BASE_H
#define XRT_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define XRT_API __attribute__((visibility("default")))
#define XRT_CHECKED __attribute__((warn_unused_result))

#define XRT_VERSION_MAJOR 0
#define XRT_VERSION_MINOR 1
#define XRT_VERSION_PATCH 0

/* The version of the library in use, such as "0.1.0". */
XRT_API const char *xrt_version(void);

/* ---- Errors ---- */

typedef enum xrt_status {
  XRT_OK = 0,
  /* The same call will fail again. */
  XRT_INVALID_ARGUMENT = 1,
  XRT_IO_ERROR = 2,     /* A file cannot be read or written. */
  XRT_MALFORMED = 3,    /* A file is damaged, past a limit, or not what it should be. */
  XRT_UNSUPPORTED = 4,  /* The program needs something that this xrt lacks. */
  XRT_INCOMPATIBLE = 5, /* The program was compiled for another device. */
  XRT_UNAVAILABLE = 6,  /* The driver, a library or the device is missing or too old. */
  /* The request failed and its outputs are undefined. The objects are sound: retry. */
  XRT_OUT_OF_MEMORY = 7,
  XRT_BUSY = 8,          /* Another thread is using the context. */
  XRT_TIMEOUT = 9,       /* A deadline passed. */
  XRT_ABORTED = 10,      /* A loop limit, a check, an assertion or a handler stopped the request. */
  XRT_DEVICE_ERROR = 11, /* CUDA refused a call. If it does so again, load the executable anew. */
  /* A kernel faulted or the GPU failed. CUDA cannot recover within this process: restart it. */
  XRT_DEVICE_LOST = 12,
  /* The caller cancelled the request. Its outputs are undefined, and the objects are sound. */
  XRT_CANCELLED = 13
} xrt_status;

/* Owned by the caller, so that reporting never allocates. Untouched by a call that succeeds. */
typedef struct xrt_error {
  xrt_status status;
  int32_t driver_code; /* The CUresult or library status behind the failure, or 0. */
  char message[1016];
} xrt_error;

/* The enumerator's name, such as "XRT_TIMEOUT". */
XRT_API const char *xrt_status_name(xrt_status status);

/* ---- Tensors ---- */

/* The numbers are XLA's. */
typedef enum xrt_type {
  XRT_TYPE_INVALID = 0,
  XRT_TYPE_PRED = 1,
  XRT_TYPE_S8 = 2,
  XRT_TYPE_S16 = 3,
  XRT_TYPE_S32 = 4,
  XRT_TYPE_S64 = 5,
  XRT_TYPE_U8 = 6,
  XRT_TYPE_U16 = 7,
  XRT_TYPE_U32 = 8,
  XRT_TYPE_U64 = 9,
  XRT_TYPE_F16 = 10,
  XRT_TYPE_F32 = 11,
  XRT_TYPE_F64 = 12,
  XRT_TYPE_C64 = 15,
  XRT_TYPE_BF16 = 16,
  XRT_TYPE_TOKEN = 17,
  XRT_TYPE_C128 = 18,
  XRT_TYPE_F8E5M2 = 19,
  XRT_TYPE_F8E4M3FN = 20,
  XRT_TYPE_S4 = 21,
  XRT_TYPE_U4 = 22,
  XRT_TYPE_F8E4M3B11FNUZ = 23,
  XRT_TYPE_F8E5M2FNUZ = 24,
  XRT_TYPE_F8E4M3FNUZ = 25,
  XRT_TYPE_S2 = 26,
  XRT_TYPE_U2 = 27,
  XRT_TYPE_F8E4M3 = 28,
  XRT_TYPE_F8E3M4 = 29,
  XRT_TYPE_S1 = 30,
  XRT_TYPE_U1 = 31,
  XRT_TYPE_F4E2M1FN = 32,
  XRT_TYPE_F8E8M0FNU = 33,
  XRT_TYPE_F6E3M2FN = 35,
  XRT_TYPE_F6E2M3FN = 36
} xrt_type;

/* XLA's name for the type, such as "f32"; NULL for a number that is no type. */
XRT_API const char *xrt_type_name(xrt_type type);
/* The bytes of one element in a host array, where types below 8 bits take a byte each. */
XRT_API size_t xrt_type_size(xrt_type type);

typedef enum xrt_memory {
  XRT_MEMORY_DEVICE = 0,
  XRT_MEMORY_PINNED_HOST = 1 /* Host memory that the device can address. */
} xrt_memory;

/* One input or output, as it lies in one device's memory. */
typedef struct xrt_tensor_info {
  const char *name; /* The compiled function's name for an input, else "arg0", ...; "out0", ... */
  xrt_type type;
  uint32_t element_bits; /* Below 8 if elements are packed, the first in a byte's low bits. */
  size_t rank;
  const int64_t *dimensions;
  const int64_t *minor_to_major; /* Dimensions from the fastest varying to the slowest. */
  size_t element_count;
  size_t size;       /* Bytes of its buffer. */
  size_t alignment;  /* Of its buffer's address. */
  xrt_memory memory; /* Where its buffer must be. */
  bool is_plain;     /* The buffer is a row-major host array byte for byte. If not, see xrt_tensor_pack. */
  int32_t alias;     /* For a donated input, the output that replaces it, and the reverse; otherwise -1. */
} xrt_tensor_info;

/* Convert on the host between a row-major `array` of element_count * xrt_type_size(type) bytes and the
 * `size` bytes that belong in the tensor's buffer. */
XRT_API void xrt_tensor_pack(const xrt_tensor_info *tensor, const void *array, void *out_bytes);
XRT_API void xrt_tensor_unpack(const xrt_tensor_info *tensor, const void *bytes, void *out_array);

#ifdef __cplusplus
}
#endif

#endif
