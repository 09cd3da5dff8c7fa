#include "tests/runtime/request.h"

#include <cuda.h>
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The loosest of the fixtures used here, whose products are in TF32. */
#define TOLERANCE 5e-3

void service_start(xrt_program *program, xrt_mode mode, const xrt_context_options *options, service *out) {
  *out = (service){.program = program, .info = xrt_program_get_info(program)};
  xrt_device_options device = {sizeof device, XRT_BACKEND_EMULATOR};
  xrt_executable_options executable = {sizeof executable, mode};
  MUST(xrt_device_open, &device, &out->device);
  MUST(xrt_executable_create, out->device, program, &executable, &out->executable);
  MUST(xrt_context_create, out->executable, options, &out->context);
  MUST(xrt_stream_create, out->device, &out->stream);
  out->statistics = xrt_context_get_statistics(out->context);
}

void service_open(const char *name, xrt_mode mode, const xrt_context_options *options, service *out) {
  char path[4096];
  xrt_program *program;
  (void)snprintf(path, sizeof path, XRT_FIXTURES "/%s/model.xla", name);
  MUST(xrt_program_load, path, NULL, &program);
  service_start(program, mode, options, out);
  (void)snprintf(path, sizeof path, XRT_FIXTURES "/%s/inputs.safetensors", name);
  MUST(xrt_safetensors_load, path, &out->inputs);
  (void)snprintf(path, sizeof path, XRT_FIXTURES "/%s/expected.safetensors", name);
  MUST(xrt_safetensors_load, path, &out->expected);
}

void service_destroy(service *s) {
  /* The order that is least natural, since any must do. */
  xrt_stream_destroy(s->device, s->stream);
  xrt_device_destroy(s->device);
  xrt_program_destroy(s->program);
  xrt_executable_destroy(s->executable);
  xrt_context_destroy(s->context);
  xrt_safetensors_destroy(s->inputs);
  xrt_safetensors_destroy(s->expected);
}

void service_close(service *s) {
  service_destroy(s);
  assert_int_equal(xrt_emulator_live(NULL), 0);
}

void service_enter(const service *s) {
  CUcontext context;
  assert_int_equal(cuStreamGetCtx(s->stream, &context), CUDA_SUCCESS);
  assert_int_equal(cuCtxPushCurrent(context), CUDA_SUCCESS);
}

void service_leave(void) {
  assert_int_equal(cuCtxPopCurrent(NULL), CUDA_SUCCESS);
}

static void wait_at(void *gate) {
  sem_wait(gate);
}

void service_hold(const service *s, xrt_stream stream, sem_t *gate) {
  sem_init(gate, 0, 0);
  service_enter(s);
  assert_int_equal(cuLaunchHostFunc(stream, wait_at, gate), CUDA_SUCCESS);
  service_leave();
}

static const xrt_array *find_array(const xrt_safetensors *file, const char *prefix, size_t index) {
  char name[32];
  (void)snprintf(name, sizeof name, "%s%zu", prefix, index);
  const xrt_array *array = xrt_safetensors_find(file, name);
  assert_non_null(array);
  return array;
}

void request_open(const service *s, request *out) {
  *out = (request){0};
  for (size_t i = 0; i < s->info->input_count; i++) {
    const xrt_tensor_info *tensor = xrt_program_get_input(s->program, i);
    void *bytes = calloc(1, tensor->size + 1);
    if (s->inputs) xrt_tensor_pack(tensor, find_array(s->inputs, "arg", i)->data, bytes);
    MUST(xrt_buffer_allocate, s->device, tensor->memory, tensor->size, &out->inputs[i]);
    MUST(xrt_buffer_write, s->device, out->inputs[i], bytes, tensor->size, s->stream);
    free(bytes);
  }
  for (size_t i = 0; i < s->info->output_count; i++) {
    const xrt_tensor_info *tensor = xrt_program_get_output(s->program, i);
    MUST(xrt_buffer_allocate, s->device, tensor->memory, tensor->size, &out->outputs[i]);
  }
}

void request_close(const service *s, request *r) {
  for (size_t i = 0; i < MAX_BUFFERS; i++) {
    xrt_buffer_free(s->device, r->inputs[i]);
    xrt_buffer_free(s->device, r->outputs[i]);
  }
}

void request_spoil(const service *s, request *r) {
  for (size_t i = 0; i < s->info->output_count; i++) {
    void *junk = memset(malloc(r->outputs[i].size + 1), 0x7b, r->outputs[i].size);
    MUST(xrt_buffer_write, s->device, r->outputs[i], junk, r->outputs[i].size, s->stream);
    free(junk);
  }
}

static void assert_close(const float *actual, const xrt_array *expected) {
  double difference = 0, norm = 0;
  for (size_t i = 0; i < expected->size / sizeof(float); i++) {
    float wanted;
    memcpy(&wanted, (const char *)expected->data + i * sizeof wanted, sizeof wanted);
    difference = hypot(difference, (double)actual[i] - wanted);
    norm = hypot(norm, wanted);
  }
  if (!(difference <= TOLERANCE * norm)) fail_msg("%s is off by %g", expected->name, difference / norm);
}

void request_check(const service *s, const request *r) {
  for (size_t i = 0; i < s->info->output_count; i++) {
    const xrt_tensor_info *tensor = xrt_program_get_output(s->program, i);
    const xrt_array *expected = find_array(s->expected, "out", i);
    void *bytes = malloc(tensor->size + 1), *array = malloc(expected->size + 1);
    MUST(xrt_buffer_read, s->device, r->outputs[i], bytes, tensor->size, s->stream);
    xrt_tensor_unpack(tensor, bytes, array);
    if (tensor->type == XRT_TYPE_F32 || tensor->type == XRT_TYPE_C64) {
      assert_close(array, expected);
    } else {
      assert_memory_equal(array, expected->data, expected->size);
    }
    free(bytes);
    free(array);
  }
}

void request_run(const service *s, request *r) {
  request_spoil(s, r);
  MUST(xrt_execute, BUFFERS(s, r), s->stream);
  MUST(xrt_wait, s->context, XRT_FOREVER);
  request_check(s, r);
}

xrt_status request_outcome(const service *s, const request *r, xrt_error *error) {
  xrt_status status = xrt_execute(BUFFERS(s, r), s->stream, error);
  xrt_status waited = xrt_wait(s->context, XRT_FOREVER, status == XRT_OK ? error : NULL);
  return status == XRT_OK ? waited : status;
}

static atomic_bool has_ended;

/* A cancellation that comes before the request does not affect it, so it is repeated. */
static void *keep_cancelling(void *context) {
  for (usleep(10000); !has_ended; usleep(10000)) xrt_context_cancel(context);
  return NULL;
}

xrt_status request_cancelled(const service *s, const request *r, xrt_error *error) {
  pthread_t thread;
  has_ended = false;
  assert_int_equal(pthread_create(&thread, NULL, keep_cancelling, s->context), 0);
  xrt_status status = request_outcome(s, r, error);
  has_ended = true;
  pthread_join(thread, NULL);
  return status;
}

enum { PAGE_BYTES = 2 << 20 };

page_end page_end_map(size_t size) {
  page_end made = {0};
  CUmemAllocationProp where = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                               .location = {CU_MEM_LOCATION_TYPE_DEVICE}};
  CUmemAccessDesc access = {where.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  assert_int_equal(cuMemAddressReserve(&made.base, 2 * PAGE_BYTES, 0, 0, 0), CUDA_SUCCESS);
  assert_int_equal(cuMemCreate(&made.memory, PAGE_BYTES, &where, 0), CUDA_SUCCESS);
  assert_int_equal(cuMemMap(made.base, PAGE_BYTES, 0, made.memory, 0), CUDA_SUCCESS);
  assert_int_equal(cuMemSetAccess(made.base, PAGE_BYTES, &access, 1), CUDA_SUCCESS);
  made.buffer = (xrt_buffer){(void *)(uintptr_t)(made.base + PAGE_BYTES - size), size};
  return made;
}

void page_end_unmap(page_end made) {
  assert_int_equal(cuMemUnmap(made.base, PAGE_BYTES), CUDA_SUCCESS);
  assert_int_equal(cuMemRelease(made.memory), CUDA_SUCCESS);
  assert_int_equal(cuMemAddressFree(made.base, 2 * PAGE_BYTES), CUDA_SUCCESS);
}
