/* Copies. */
#include "emulator/driver/stream.h"

/* Device-to-host copies up to this size take their value from XRT_EMULATOR_SCALARS. */
#define MAX_SCRIPTED_BYTES 4
/* Larger copies from or to the host run beside other work, as on a GPU's copy engines. Smaller ones take
 * their turn, so that the seed alone decides the order. */
#define MAX_ORDERED_COPY_BYTES (256 << 10)

typedef struct {
  void *address;
  CUmemorytype type; /* CU_MEMORYTYPE_UNIFIED if the caller did not say */
  size_t pitch;
} copy_side;

typedef struct {
  copy_side target, source;
  size_t width, rows;
} copy_shape;

typedef struct {
  work work;
  copy_shape shape;
  size_t source_span;
  memory_home target_home, source_home;
  bool to_host, from_host;
  void *staged; /* pageable bytes, taken at submission */
  emu_range ranges[];
} copy_work;

static CUresult run_copy(const work *self, task *running) {
  const copy_work *copy = (const copy_work *)self;
  const copy_shape *shape = &copy->shape;
  if (!running && copy->to_host && !copy->from_host && shape->rows == 1 &&
      shape->width <= MAX_SCRIPTED_BYTES) {
    LOCK();
    uint64_t value;
    if (next_scripted_scalar(self->context->device, &value)) {
      memcpy(shape->target.address, &value, shape->width);
      return CUDA_SUCCESS;
    }
  }
  const char *source = copy->staged ? copy->staged : shape->source.address;
  for (size_t row = 0; row < shape->rows; row++) {
    memmove((char *)shape->target.address + row * shape->target.pitch, source + row * shape->source.pitch,
            shape->width);
  }
  return CUDA_SUCCESS;
}

static bool describe_copy(const work *self) {
  static const char *const kinds[2][2] = {{"d2d", "d2h"}, {"h2d", "h2h"}};
  const copy_work *copy = (const copy_work *)self;
  const copy_shape *shape = &copy->shape;
  emu_trace_begin("memcpy");
  emu_trace_string("kind", kinds[copy->from_host][copy->to_host]);
  emu_trace_pointer("dst", shape->target.address);
  emu_trace_pointer("src", shape->source.address);
  emu_trace_int("bytes", (long long)shape->width);
  if (shape->rows != 1) {
    emu_trace_text(",\"rows\":%zu,\"dst_pitch\":%zu,\"src_pitch\":%zu", shape->rows, shape->target.pitch,
                   shape->source.pitch);
  }
  return true;
}

static void destroy_copy(work *self) {
  free(((copy_work *)self)->staged);
}

static CUresult check_copy_update(const work *self, const work *replacement) {
  const copy_work *before = (const copy_work *)self;
  const copy_work *after = (const copy_work *)replacement;
  if (before->shape.rows != 1 || after->shape.rows != 1)
    return INVALID("only one-dimensional copies can be updated");
  TRY(memory_home_check_same(before->target_home, after->target_home));
  return memory_home_check_same(before->source_home, after->source_home);
}

static const work_type copy_type = {CU_GRAPH_NODE_TYPE_MEMCPY, run_copy, describe_copy, destroy_copy,
                                    check_copy_update};

/* Lists the rows of one side as ranges, unless it is pageable. */
static CUresult add_side(copy_work *copy, const copy_side *side, bool written, bool *out_on_host) {
  const char *name = written ? "the destination" : "the source";
  if (!side->address) return INVALID("%s of a copy is NULL", name);
  const allocation *memory = allocation_find((uintptr_t)side->address);
  *out_on_host = memory ? allocation_is_on_host(memory) : side->type != CU_MEMORYTYPE_DEVICE;
  if (side->type == CU_MEMORYTYPE_HOST && !*out_on_host && memory->kind != MEMORY_MANAGED) {
    return INVALID("%s of a copy is device memory, and was said to be on the host", name);
  }
  const copy_shape *shape = &copy->shape;
  const bool is_dense = side->pitch == shape->width;
  const size_t count = is_dense ? 1 : shape->rows,
               bytes = is_dense ? shape->rows * shape->width : shape->width;
  for (size_t i = 0; (memory || !*out_on_host) && i < count; i++) {
    copy->ranges[copy->work.range_count++] =
        (emu_range){name, (const char *)side->address + i * side->pitch, bytes, written};
  }
  return CUDA_SUCCESS;
}

static CUresult fill_copy(copy_work *copy) {
  const copy_shape *shape = &copy->shape;
  size_t target_span;
  TRY(span_of_rows(shape->width, shape->rows, shape->target.pitch, &target_span));
  TRY(span_of_rows(shape->width, shape->rows, shape->source.pitch, &copy->source_span));
  TRY(add_side(copy, &shape->target, true, &copy->to_host));
  TRY(add_side(copy, &shape->source, false, &copy->from_host));
  const uintptr_t target = (uintptr_t)shape->target.address;
  const uintptr_t source = (uintptr_t)shape->source.address;
  if (shape->rows == 1 && target != source &&
      (target > source ? target - source : source - target) < shape->width) {
    return INVALID("the source and the destination of a copy overlap");
  }
  copy->target_home = memory_home_of(shape->target.address);
  copy->source_home = memory_home_of(shape->source.address);
  copy->work.needs = copy->to_host || copy->from_host ? COMPUTE_NOTHING : COMPUTE_COPIES;
  copy->work.leaves_device_free =
      (copy->to_host || copy->from_host) && copy->source_span > MAX_ORDERED_COPY_BYTES;
  copy->work.reaches_peers = true;
  copy->work.ranges = copy->ranges;
  return work_check_ranges(&copy->work);
}

static CUresult create_copy(const copy_shape *shape, CUcontext context, work **out_work) {
  REQUIRE(shape->rows <= UINT32_MAX);
  copy_work *copy =
      work_create(&copy_type, sizeof *copy + 2 * shape->rows * sizeof(emu_range), context, "a copy");
  if (!copy) return fail_host_memory();
  copy->shape = *shape;
  const CUresult status = fill_copy(copy);
  if (status != CUDA_SUCCESS) work_release(&copy->work);
  *out_work = status == CUDA_SUCCESS ? &copy->work : NULL;
  return status;
}

/* As on a GPU, pageable memory is read before the call returns, and a copy into it is waited for. */
static CUresult submit_copy(const char *call, const copy_shape *shape, CUstream handle, bool asynchronous) {
  LOCK();
  TRY(begin_call(call));
  CUstream stream;
  TRY(stream_resolve_for_work(handle, &stream));
  if (!asynchronous) TRY(emu_check_unsafe_call(call));
  if (!shape->width || !shape->rows) return CUDA_SUCCESS;
  work *item;
  TRY(create_copy(shape, stream->handle.context, &item));
  if (stream->capture || !emu_is_computing()) return stream_submit(stream, item, false);
  copy_work *copy = (copy_work *)item;
  const bool pageable_source = copy->source_home.kind < 0;
  const bool waits = copy->target_home.kind < 0 || (copy->to_host && copy->from_host) ||
                     (!asynchronous && (copy->to_host || (copy->from_host && !pageable_source)));
  if (pageable_source && !waits) {
    copy->staged = malloc(copy->source_span);
    if (!copy->staged) {
      work_release(item);
      return fail_host_memory();
    }
    const int depth = suspend_lock();
    memcpy(copy->staged, shape->source.address, copy->source_span);
    resume_lock(depth);
  }
  TRY(stream_submit(stream, item, false));
  return waits ? stream_wait(stream) : CUDA_SUCCESS;
}

#define LINEAR(target, target_type, source, source_type, bytes)                    \
  (&(copy_shape){{host_pointer((uintptr_t)(target)), CU_MEMORYTYPE_##target_type}, \
                 {host_pointer((uintptr_t)(source)), CU_MEMORYTYPE_##source_type}, \
                 (bytes),                                                          \
                 1})

EMU_EXPORT CUresult cuMemcpy(CUdeviceptr target, CUdeviceptr source, size_t bytes) {
  ENTER();
  return submit_copy(__func__, LINEAR(target, UNIFIED, source, UNIFIED, bytes), NULL, false);
}

EMU_EXPORT CUresult cuMemcpyHtoD(CUdeviceptr target, const void *source, size_t bytes) {
  ENTER();
  return submit_copy(__func__, LINEAR(target, DEVICE, source, HOST, bytes), NULL, false);
}

EMU_EXPORT CUresult cuMemcpyDtoH(void *target, CUdeviceptr source, size_t bytes) {
  ENTER();
  return submit_copy(__func__, LINEAR(target, HOST, source, DEVICE, bytes), NULL, false);
}

EMU_EXPORT CUresult cuMemcpyDtoD(CUdeviceptr target, CUdeviceptr source, size_t bytes) {
  ENTER();
  return submit_copy(__func__, LINEAR(target, DEVICE, source, DEVICE, bytes), NULL, false);
}

EMU_EXPORT CUresult cuMemcpyAsync(CUdeviceptr target, CUdeviceptr source, size_t bytes, CUstream stream) {
  ENTER();
  return submit_copy(__func__, LINEAR(target, UNIFIED, source, UNIFIED, bytes), stream, true);
}

EMU_EXPORT CUresult cuMemcpyHtoDAsync(CUdeviceptr target, const void *source, size_t bytes, CUstream stream) {
  ENTER();
  return submit_copy(__func__, LINEAR(target, DEVICE, source, HOST, bytes), stream, true);
}

EMU_EXPORT CUresult cuMemcpyDtoHAsync(void *target, CUdeviceptr source, size_t bytes, CUstream stream) {
  ENTER();
  return submit_copy(__func__, LINEAR(target, HOST, source, DEVICE, bytes), stream, true);
}

EMU_EXPORT CUresult cuMemcpyDtoDAsync(CUdeviceptr target, CUdeviceptr source, size_t bytes, CUstream stream) {
  ENTER();
  if (shortcut_is_open() && settings.compute == COMPUTE_NOTHING) return CUDA_SUCCESS;
  return submit_copy(__func__, LINEAR(target, DEVICE, source, DEVICE, bytes), stream, true);
}

EMU_EXPORT CUresult cuMemcpyPeerAsync(CUdeviceptr target, CUcontext target_context, CUdeviceptr source,
                                      CUcontext source_context, size_t bytes, CUstream stream) {
  ENTER();
  TRY(context_check(target_context));
  TRY(context_check(source_context));
  return submit_copy(__func__, LINEAR(target, DEVICE, source, DEVICE, bytes), stream, true);
}

static CUresult read_side(CUmemorytype type, const void *host, CUdeviceptr device, size_t offset,
                          size_t pitch, copy_side *out_side) {
  REQUIRE(type == CU_MEMORYTYPE_HOST || type == CU_MEMORYTYPE_DEVICE || type == CU_MEMORYTYPE_UNIFIED);
  *out_side = (copy_side){host_pointer((type == CU_MEMORYTYPE_HOST ? (uintptr_t)host : device) + offset),
                          type, pitch};
  return CUDA_SUCCESS;
}

/* CUDA_MEMCPY2D and CUDA_MEMCPY3D name their fields alike. */
#define READ_SIDE(from, side, out)                                              \
  read_side((from)->side##MemoryType, (from)->side##Host, (from)->side##Device, \
            (from)->side##Y *(from)->side##Pitch + (from)->side##XInBytes, (from)->side##Pitch, (out))

EMU_EXPORT CUresult cuMemcpy2DAsync(const CUDA_MEMCPY2D *parameters, CUstream stream) {
  ENTER();
  REQUIRE(parameters);
  copy_shape shape = {.width = parameters->WidthInBytes, .rows = parameters->Height};
  TRY(READ_SIDE(parameters, dst, &shape.target));
  TRY(READ_SIDE(parameters, src, &shape.source));
  return submit_copy(__func__, &shape, stream, true);
}

CUresult copy_from_node(const CUDA_MEMCPY3D *parameters, CUcontext context, work **out_work) {
  REQUIRE(parameters);
  TRY(context_check(context));
  if (!parameters->WidthInBytes || !parameters->Height || !parameters->Depth)
    return INVALID("a copy node cannot be empty");
  if (parameters->Depth > 1 || parameters->srcZ || parameters->dstZ) {
    return emu_fail(CUDA_ERROR_NOT_SUPPORTED, "three-dimensional copies are not emulated");
  }
  copy_shape shape = {.width = parameters->WidthInBytes, .rows = parameters->Height};
  TRY(READ_SIDE(parameters, dst, &shape.target));
  TRY(READ_SIDE(parameters, src, &shape.source));
  return create_copy(&shape, context, out_work);
}
