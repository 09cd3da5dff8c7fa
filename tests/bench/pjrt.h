/* The part of PJRT's C interface that the benchmark calls. JAX's packages do not include its header.
 * It is a table of functions, each of which takes one struct and returns an error or NULL. */
#ifndef XRT_TESTS_BENCH_PJRT_H
#define XRT_TESTS_BENCH_PJRT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum {
  PJRT_ERROR_MESSAGE = 1,
  PJRT_PLUGIN_INITIALIZE = 3,
  PJRT_EVENT_DESTROY = 5,
  PJRT_EVENT_AWAIT = 8,
  PJRT_CLIENT_CREATE = 10,
  PJRT_BUFFER_FROM_HOST = 22,
  PJRT_OUTPUT_COUNT = 44,
  PJRT_GET_EXECUTABLE = 51,
  PJRT_EXECUTABLE_DEVICES = 52,
  PJRT_EXECUTE = 55,
  PJRT_DESERIALIZE_AND_LOAD = 56,
  PJRT_BUFFER_DESTROY = 58,
  PJRT_BUFFER_IS_DELETED = 68,
  PJRT_BUFFER_READY_EVENT = 72,
  PJRT_BUFFER_ADDRESS = 76,
} pjrt_function;

typedef struct {
  size_t size;
  void *extension;
} pjrt_head;

typedef struct {
  pjrt_head head;
  struct {
    pjrt_head head;
    int major, minor;
  } version;
  void *(*functions[])(void *arguments);
} pjrt_api;

/* The arguments of every function that takes one object, and may answer with a value or an array. */
typedef struct {
  pjrt_head head;
  void *object;
  union {
    void *pointer;
    size_t number;
    bool flag;
  };
  size_t count;
} pjrt_query;

#define PJRT_OPTION_BOOL 4

typedef struct {
  pjrt_head head;
  const char *name;
  size_t name_length;
  int type;
  int64_t value;
  size_t value_count;
} pjrt_option;

typedef struct {
  pjrt_head head;
  const pjrt_option *options;
  size_t option_count;
  void *store_callbacks[4];
  void *client;
  void *more_callbacks[2];
} pjrt_create;

typedef struct {
  pjrt_head head;
  void *client;
  const char *bytes;
  size_t size;
  void *executable;
  void *options[3];
} pjrt_load;

typedef struct {
  pjrt_head head;
  void *client;
  const void *data;
  int type;
  const int64_t *dimensions;
  size_t rank;
  const int64_t *strides;
  size_t stride_count;
  int semantics;
  void *device, *memory, *layout;
  void *done_event;
  void *buffer;
} pjrt_upload;

typedef struct {
  pjrt_head head;
  void *unset[16];
} pjrt_execute_options;

typedef struct {
  pjrt_head head;
  void *executable;
  pjrt_execute_options *options;
  void ***inputs;
  size_t device_count, input_count;
  void ***outputs;
  void **events;
  void *device;
} pjrt_execute;

#endif
