/* Memsets. */
#include "emulator/driver/stream.h"

typedef struct {
  work work;
  CUDA_MEMSET_NODE_PARAMS shape;
  memory_home home;
  emu_range rows[];
} memset_work;

static CUresult run_memset(const work *self, task *running) {
  const CUDA_MEMSET_NODE_PARAMS *shape = &((const memset_work *)self)->shape;
  const size_t bytes = shape->width * shape->elementSize;
  for (size_t row = 0; row < shape->height; row++) {
    char *start = host_pointer(shape->dst + row * shape->pitch);
    memcpy(start, &shape->value, shape->elementSize);
    for (size_t done = shape->elementSize; done < bytes; done *= 2) {
      memcpy(start + done, start, done < bytes - done ? done : bytes - done);
    }
  }
  return CUDA_SUCCESS;
}

static bool describe_memset(const work *self) {
  const CUDA_MEMSET_NODE_PARAMS *shape = &((const memset_work *)self)->shape;
  emu_trace_begin("memset");
  emu_trace_pointer("dst", host_pointer(shape->dst));
  emu_trace_text(",\"value\":%u,\"element\":%u,\"bytes\":%zu", shape->value, shape->elementSize,
                 shape->width * shape->elementSize);
  if (shape->height != 1) emu_trace_text(",\"rows\":%zu,\"pitch\":%zu", shape->height, shape->pitch);
  return true;
}

/* A GPU may accept a new size for a one-dimensional memset, but does not promise to. */
static CUresult check_memset_update(const work *self, const work *replacement) {
  const memset_work *before = (const memset_work *)self;
  const memset_work *after = (const memset_work *)replacement;
  if (before->shape.width != after->shape.width || before->shape.height != after->shape.height ||
      before->shape.elementSize != after->shape.elementSize ||
      (before->shape.height > 1 && before->shape.pitch != after->shape.pitch)) {
    return INVALID("an update can change only the address and the value of a memset");
  }
  return memory_home_check_same(before->home, after->home);
}

static const work_type memset_type = {CU_GRAPH_NODE_TYPE_MEMSET, run_memset, describe_memset, NULL,
                                      check_memset_update};

CUresult memset_from_node(const CUDA_MEMSET_NODE_PARAMS *parameters, CUcontext context, work **out_work) {
  REQUIRE(parameters);
  TRY(context_check(context));
  const unsigned element = parameters->elementSize;
  REQUIRE(element == 1 || element == 2 || element == 4);
  if (!parameters->width || !parameters->height) return INVALID("a memset node cannot be empty");
  if (parameters->dst % element || (parameters->height > 1 && parameters->pitch % element)) {
    return INVALID("a memset of %u-byte elements must be aligned to %u bytes", element, element);
  }
  REQUIRE(parameters->width <= SIZE_MAX / element);
  const size_t row_bytes = parameters->width * element;
  emu_range whole = {"the destination of a memset", host_pointer(parameters->dst), .written = true};
  TRY(span_of_rows(row_bytes, parameters->height, parameters->pitch, &whole.bytes));
  TRY(allocation_check_range(&whole, context));
  memset_work *fill =
      work_create(&memset_type, sizeof *fill + parameters->height * sizeof(emu_range), context, "a memset");
  if (!fill) return fail_host_memory();
  fill->shape = *parameters;
  fill->home = memory_home_of(whole.address);
  for (size_t row = 0; row < parameters->height; row++) {
    fill->rows[row] = (emu_range){"the destination", host_pointer(parameters->dst + row * parameters->pitch),
                                  row_bytes, true};
  }
  fill->work.ranges = fill->rows;
  fill->work.range_count = parameters->height;
  fill->work.needs = COMPUTE_COPIES;
  *out_work = &fill->work;
  return CUDA_SUCCESS;
}

static CUresult submit_memset(const char *call, CUdeviceptr target, unsigned value, unsigned element,
                              size_t count, CUstream handle) {
  if (shortcut_is_open() && settings.compute == COMPUTE_NOTHING) return CUDA_SUCCESS;
  LOCK();
  TRY(begin_call(call));
  CUstream stream;
  TRY(stream_resolve_for_work(handle, &stream));
  if (!count) return CUDA_SUCCESS;
  work *item;
  TRY(memset_from_node(&(CUDA_MEMSET_NODE_PARAMS){target, 0, value, element, count, 1},
                       stream->handle.context, &item));
  return stream_submit(stream, item, false);
}

/* Even the forms without a stream return before device memory is set. */
#define MEMSET_CALLS(name, asynchronous_name, type)                                                      \
  EMU_EXPORT CUresult name(CUdeviceptr target, type value, size_t count) {                               \
    ENTER();                                                                                             \
    TRY(emu_check_unsafe_call(__func__));                                                                \
    return submit_memset(__func__, target, value, sizeof value, count, NULL);                            \
  }                                                                                                      \
  EMU_EXPORT CUresult asynchronous_name(CUdeviceptr target, type value, size_t count, CUstream stream) { \
    ENTER();                                                                                             \
    return submit_memset(__func__, target, value, sizeof value, count, stream);                          \
  }

MEMSET_CALLS(cuMemsetD8, cuMemsetD8Async, unsigned char)
MEMSET_CALLS(cuMemsetD16, cuMemsetD16Async, unsigned short)
MEMSET_CALLS(cuMemsetD32, cuMemsetD32Async, unsigned)
