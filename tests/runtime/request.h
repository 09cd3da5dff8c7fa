/* A fixture, opened on the emulator as a server would open it. */
#pragma once

#include <semaphore.h>

#include "emulator/driver/control.h"
#include "tests/support/must.h"

enum { MAX_BUFFERS = 40 };

typedef struct {
  xrt_program *program;
  xrt_device *device;
  xrt_executable *executable;
  xrt_context *context;
  xrt_stream stream;
  xrt_safetensors *inputs, *expected;
  const xrt_program_info *info;
  const xrt_context_statistics *statistics;
} service;

typedef struct {
  xrt_buffer inputs[MAX_BUFFERS], outputs[MAX_BUFFERS];
} request;

/* The arguments of xrt_execute and xrt_context_bind that a request supplies. */
#define BUFFERS(s, r) (s)->context, (r)->inputs, (s)->info->input_count, (r)->outputs, (s)->info->output_count

/* `name` is such as "0.10.2/mlp". `options` may be NULL. */
void service_open(const char *name, xrt_mode mode, const xrt_context_options *options, service *out);
/* Takes the program over. Its inputs start as zeros, and no outputs are expected. */
void service_start(xrt_program *program, xrt_mode mode, const xrt_context_options *options, service *out);
void service_destroy(service *s);
/* Also checks that nothing is left on the device. */
void service_close(service *s);

/* Makes the device's context current on this thread, for a test's own calls of CUDA, until service_leave. */
void service_enter(const service *s);
void service_leave(void);
/* Holds back later work on the stream until the semaphore, which this makes, is posted. */
void service_hold(const service *s, xrt_stream stream, sem_t *gate);

/* New buffers, with the fixture's inputs in them. */
void request_open(const service *s, request *out);
void request_close(const service *s, request *r);
/* Spoils the outputs, executes, waits and compares. */
void request_run(const service *s, request *r);
void request_spoil(const service *s, request *r);
void request_check(const service *s, const request *r);
/* Executes and waits. Either call may give the failure, depending on who drives the program's loops. */
xrt_status request_outcome(const service *s, const request *r, xrt_error *error);
/* The same while another thread cancels the request. */
xrt_status request_cancelled(const service *s, const request *r, xrt_error *error);

/* The last bytes of a mapping with nothing after it, as at the end of one of PyTorch's expandable segments.
 */
typedef struct {
  unsigned long long base, memory;
  xrt_buffer buffer;
} page_end;

/* Both need service_enter. */
page_end page_end_map(size_t size);
void page_end_unmap(page_end made);
