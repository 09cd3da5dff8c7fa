/* The layout of XLA's typed FFI, versions 0.2 to 0.5, as a handler compiled against xla/ffi/api sees it. */
#pragma once

#include <xrt.h>

enum { XRT_FFI_MAJOR = 0, XRT_FFI_OLDEST_MINOR = 2, XRT_FFI_MINOR = 5 };

typedef struct xrt_ffi_error xrt_ffi_error;
typedef struct xrt_ffi_future xrt_ffi_future;
typedef struct xrt_ffi_context xrt_ffi_context;
typedef struct xrt_ffi_api xrt_ffi_api;

/* Nearly every struct begins so. Its size ends with its last member, without padding. */
typedef struct {
  size_t size;
  void *extensions;
} xrt_ffi_head;

#define XRT_FFI_SIZE(type, last) (offsetof(type, last) + sizeof(__typeof__(((type *)0)->last)))

typedef struct {
  xrt_ffi_head head;
  int major, minor;
} xrt_ffi_version;

/* ---- Buffers and attributes. Element types have xrt_type's numbers. ---- */

typedef struct {
  xrt_ffi_head head;
  xrt_type type;
  void *data;
  int64_t rank;
  const int64_t *dimensions;
} xrt_ffi_buffer;

enum { XRT_FFI_BUFFER = 1 };

typedef struct {
  xrt_ffi_head head;
  int64_t count;
  int *kinds; /* All XRT_FFI_BUFFER. */
  xrt_ffi_buffer **buffers;
} xrt_ffi_buffers;

typedef enum {
  XRT_FFI_ARRAY = 1,      /* xrt_ffi_array */
  XRT_FFI_DICTIONARY = 2, /* xrt_ffi_attributes */
  XRT_FFI_SCALAR = 3,     /* xrt_ffi_scalar */
  XRT_FFI_STRING = 4,     /* xrt_ffi_span */
} xrt_ffi_attribute_kind;

typedef struct {
  const char *data;
  size_t size;
} xrt_ffi_span;

typedef struct {
  xrt_type type;
  void *value;
} xrt_ffi_scalar;

typedef struct {
  xrt_type type;
  size_t count;
  void *values;
} xrt_ffi_array;

/* Sorted by name. */
typedef struct {
  xrt_ffi_head head;
  int64_t count;
  xrt_ffi_attribute_kind *kinds;
  xrt_ffi_span **names;
  void **values;
} xrt_ffi_attributes;

/* ---- Calls ---- */

typedef enum {
  XRT_FFI_INSTANTIATE,
  XRT_FFI_PREPARE,
  XRT_FFI_INITIALIZE,
  XRT_FFI_EXECUTE,
  XRT_FFI_STAGE_COUNT
} xrt_ffi_stage;

typedef struct {
  xrt_ffi_head head; /* Its size ends with the attributes. */
  const xrt_ffi_api *api;
  xrt_ffi_context *context;
  xrt_ffi_stage stage;
  xrt_ffi_buffers arguments, results;
  xrt_ffi_attributes attributes;
  xrt_ffi_future *future; /* Set by a handler that finishes later. */
} xrt_ffi_frame;

typedef xrt_ffi_error *xrt_ffi_handler(xrt_ffi_frame *frame);

enum { XRT_FFI_CAPTURABLE = 1 << 0 };

typedef struct {
  size_t size; /* Ends with the traits. */
  xrt_ffi_version version;
  uint32_t traits;
  int64_t state_type;
} xrt_ffi_metadata;

enum { XRT_FFI_METADATA_QUERY = 1 };

/* As a frame's extension, it makes the handler describe itself instead of running. */
typedef struct {
  size_t size;
  int kind;
  void *next;
  xrt_ffi_metadata *metadata;
} xrt_ffi_metadata_query;

/* Those of Abseil's status codes that xrt gives or tells apart. */
enum {
  XRT_FFI_INVALID_ARGUMENT = 3,
  XRT_FFI_DEADLINE_EXCEEDED = 4,
  XRT_FFI_NOT_FOUND = 5,
  XRT_FFI_RESOURCE_EXHAUSTED = 8,
  XRT_FFI_FAILED_PRECONDITION = 9,
  XRT_FFI_UNIMPLEMENTED = 12,
};

/* ---- What a handler can ask of the runtime ---- */

typedef struct {
  xrt_ffi_head head;
  const char *message;
  int code;
} xrt_ffi_new_error;

typedef struct {
  xrt_ffi_head head;
  xrt_ffi_error *error;
  /* Only when it is read, and the code only from 0.4. */
  const char *message;
  int code;
} xrt_ffi_error_request;

typedef struct {
  xrt_ffi_head head;
  xrt_ffi_context *context;
  union {
    void *stream;
    int64_t run_id;
    int32_t device_ordinal;
    const xrt_ffi_attributes *options;
  };
} xrt_ffi_query;

typedef struct {
  xrt_ffi_head head;
  xrt_ffi_context *context;
  int64_t kind;
  const void *extension;
} xrt_ffi_extension_query;

typedef struct {
  int64_t *type_id;
  void *object;
} xrt_ffi_typed_object;

typedef struct {
  xrt_ffi_head head;
  xrt_ffi_context *context;
  union {
    xrt_ffi_typed_object instance; /* Version 0.2, where only an instance has state. */
    struct {
      xrt_ffi_stage stage;
      xrt_ffi_typed_object state;
    };
  };
} xrt_ffi_state_request;

typedef struct {
  xrt_ffi_head head;
  xrt_ffi_context *context;
  size_t size, alignment;
  void *data;
} xrt_ffi_allocation;

typedef struct {
  xrt_ffi_head head;
  xrt_ffi_context *context;
  size_t size;
  void *data;
} xrt_ffi_deallocation;

typedef struct {
  xrt_ffi_head head;
  xrt_ffi_future *future;
  xrt_ffi_error *error; /* Only when it fails. */
} xrt_ffi_future_request;

struct xrt_ffi_api {
  xrt_ffi_head head;
  xrt_ffi_version version;
  const void *internal; /* Passes XLA's own C++ objects. */
  xrt_ffi_error *(*create_error)(xrt_ffi_new_error *);
  void (*read_error)(xrt_ffi_error_request *);
  void (*destroy_error)(xrt_ffi_error_request *);
  xrt_ffi_error *(*register_handler)(void *);
  xrt_ffi_error *(*get_stream)(xrt_ffi_query *);
  xrt_ffi_error *(*register_type)(void *);
  xrt_ffi_error *(*get_user_data)(void *);
  xrt_ffi_error *(*set_state)(xrt_ffi_state_request *);
  xrt_ffi_error *(*get_state)(xrt_ffi_state_request *);
  xrt_ffi_error *(*allocate)(xrt_ffi_allocation *);
  xrt_ffi_error *(*deallocate)(xrt_ffi_deallocation *);
  xrt_ffi_error *(*schedule_task)(void *);
  xrt_ffi_error *(*count_threads)(void *);
  xrt_ffi_error *(*create_future)(xrt_ffi_future_request *);
  xrt_ffi_error *(*fulfil_future)(xrt_ffi_future_request *);
  xrt_ffi_error *(*fail_future)(xrt_ffi_future_request *);
  xrt_ffi_error *(*get_run_id)(xrt_ffi_query *);
  xrt_ffi_error *(*get_device_ordinal)(xrt_ffi_query *);
  xrt_ffi_error *(*find_extension)(xrt_ffi_extension_query *); /* From 0.4. */
  xrt_ffi_error *(*get_options)(xrt_ffi_query *);              /* From 0.5. */
};
