/* Fourier transforms over the last one to three dimensions. */
#include <limits.h>

#include "proto/fft.pb.h"
#include "thunks/blas/cublas.h"
#include "thunks/blas/operand.h"
#include "thunks/blas/scalar.h"
#include "thunks/fft/cufft.h"

enum { MAX_RANK = 3, SCALING_WORKSPACE_BYTES = 16 << 10 };

typedef struct {
  xrt_slice slice;
  xrt_type type;
  uint64_t size, element_count;
  long long dimensions[MAX_RANK], distance;
} side;

typedef struct {
  side input, output;
  cufftType type;
  int rank;
  long long lengths[MAX_RANK], batch;
  bool is_inverse;
  xrt_scalar scale;   /* cuFFT leaves an inverse unscaled. */
  uint64_t copy_size; /* A transform to real numbers overwrites its input, so it gets a copy. */
} transform;

static xrt_status read_type(xrt_decoder *decoder, xla_FftType kind, transform *self) {
  static const struct {
    xla_FftType kind;
    xrt_type input, output;
    cufftType type;
  } known[] = {
      {xla_FftType_FFT, XRT_TYPE_C64, XRT_TYPE_C64, CUFFT_C2C},
      {xla_FftType_FFT, XRT_TYPE_C128, XRT_TYPE_C128, CUFFT_Z2Z},
      {xla_FftType_IFFT, XRT_TYPE_C64, XRT_TYPE_C64, CUFFT_C2C},
      {xla_FftType_IFFT, XRT_TYPE_C128, XRT_TYPE_C128, CUFFT_Z2Z},
      {xla_FftType_RFFT, XRT_TYPE_F32, XRT_TYPE_C64, CUFFT_R2C},
      {xla_FftType_RFFT, XRT_TYPE_F64, XRT_TYPE_C128, CUFFT_D2Z},
      {xla_FftType_IRFFT, XRT_TYPE_C64, XRT_TYPE_F32, CUFFT_C2R},
      {xla_FftType_IRFFT, XRT_TYPE_C128, XRT_TYPE_F64, CUFFT_Z2D},
  };
  for (size_t i = 0; i < XRT_COUNT(known); i++) {
    if (known[i].kind != kind || known[i].input != self->input.type || known[i].output != self->output.type) {
      continue;
    }
    self->type = known[i].type;
    self->is_inverse = kind == xla_FftType_IFFT || kind == xla_FftType_IRFFT;
    self->scale = xrt_scalar_of(self->output.type, 1.0 / (double)XRT_MAX(self->output.distance, 1), 0);
    self->copy_size =
        kind == xla_FftType_IRFFT ? xrt_align_up(self->input.size, XRT_CUBLAS_WORKSPACE_ALIGNMENT) : 0;
    return XRT_OK;
  }
  return xrt_malformed(decoder, "no transform of kind %d takes %s to %s", (int)kind,
                       xrt_type_name(self->input.type), xrt_type_name(self->output.type));
}

static xrt_status read_side(xrt_decoder *decoder, xrt_bytes slice, xrt_bytes shape_bytes, xrt_access access,
                            int rank, side *out_side) {
  const char *what = access == XRT_READ ? "the input" : "the output";
  xrt_shape shape;
  XRT_TRY(xrt_decode_operand_shape(decoder, shape_bytes, what, &shape));
  if (shape.rank < (size_t)rank || !xrt_shape_is_row_major(&shape)) {
    return xrt_malformed(decoder, "%s is not a row-major array of at least %d dimensions", what, rank);
  }
  *out_side =
      (side){.type = shape.type, .size = shape.size, .element_count = shape.element_count, .distance = 1};
  for (int i = 0; i < rank; i++) {
    out_side->dimensions[i] = shape.dimensions[shape.rank - rank + i];
    out_side->distance *= out_side->dimensions[i];
  }
  /* cuFFT wants real arrays aligned like complex ones. */
  xrt_type unit = shape.type == XRT_TYPE_F32   ? XRT_TYPE_C64
                  : shape.type == XRT_TYPE_F64 ? XRT_TYPE_C128
                                               : shape.type;
  return xrt_decode_operand(decoder, slice, access, shape.size, unit, what, &out_side->slice);
}

/* The complex side of a real transform keeps only half of its last dimension. */
static bool fits(const transform *self, const side *array, bool is_halved) {
  for (int i = 0; i < self->rank; i++) {
    long long expected = is_halved && i == self->rank - 1 ? self->lengths[i] / 2 + 1 : self->lengths[i];
    if (self->lengths[i] < 1 || array->dimensions[i] != expected) return false;
  }
  return array->element_count / array->distance == (uint64_t)self->batch;
}

static xrt_status decode(xrt_decoder *decoder, xrt_bytes bytes, xrt_thunk *thunk) {
  xla_FftThunkProto proto = {0};
  XRT_TRY(XRT_DECODE(decoder, bytes, xla_FftThunkProto, &proto));
  XRT_THUNK_DATA(decoder, thunk, transform, self);
  if (proto.fft_length.count < 1 || proto.fft_length.count > MAX_RANK) {
    return xrt_malformed(decoder, "a transform has %zu dimensions; cuFFT takes 1 to 3",
                         proto.fft_length.count);
  }
  self->rank = (int)proto.fft_length.count;
  for (int i = 0; i < self->rank; i++) self->lengths[i] = proto.fft_length.values[i];
  XRT_TRY(read_side(decoder, proto.input_buffer, proto.input_shape, XRT_READ, self->rank, &self->input));
  XRT_TRY(read_side(decoder, proto.output_buffer, proto.output_shape, XRT_WRITE, self->rank, &self->output));
  XRT_TRY(read_type(decoder, proto.fft_type, self));
  if (!self->output.element_count) return XRT_OK;

  self->batch = (long long)self->output.element_count / self->output.distance;
  if (!fits(self, &self->input, proto.fft_type == xla_FftType_IRFFT) ||
      !fits(self, &self->output, proto.fft_type == xla_FftType_RFFT)) {
    return xrt_malformed(decoder, "the input and output do not have the transform's lengths");
  }
  thunk->traits |= XRT_THUNK_CAPTURED | XRT_THUNK_WORKSPACE | XRT_THUNK_PURE;
  XRT_TRY(xrt_decode_detail(decoder, "%s%s -> %s, rank %d, batch %lld", self->is_inverse ? "inverse, " : "",
                            xrt_type_name(self->input.type), xrt_type_name(self->output.type), self->rank,
                            self->batch));
  if (self->is_inverse) XRT_TRY(xrt_decode_needs(decoder, "cuBLAS"));
  return xrt_decode_needs(decoder, "cuFFT");
}

/* A plan holds its stream and work area, so each context has its own. */
typedef struct {
  const xrt_cufft *cufft;
  cufftHandle handle;
  size_t work_size;
  const xrt_cublas *cublas;
} plan;

static void destroy_plan(xrt_scope *scope, void *object) {
  const plan *made = object;
  (void)made->cufft->cufftDestroy(made->handle);
}

static xrt_status make_plan(xrt_scope *scope, const transform *self, plan *made, xrt_error *error) {
  XRT_TRY(xrt_device_library(scope->device, &xrt_cufft_library, (const void **)&made->cufft, error));
  XRT_TRY(XRT_CUFFT(made->cufft, error, cufftCreate, &made->handle));
  XRT_TRY(xrt_scope_defer(scope, destroy_plan, made, error));
  XRT_TRY(XRT_CUFFT(made->cufft, error, cufftSetAutoAllocation, made->handle, 0));
  transform copy = *self; /* The arrays are not declared const. */
  return XRT_CUFFT(made->cufft, error, cufftMakePlanMany64, made->handle, copy.rank, copy.lengths,
                   copy.input.dimensions, 1, copy.input.distance, copy.output.dimensions, 1,
                   copy.output.distance, copy.type, copy.batch, &made->work_size);
}

static xrt_status load(xrt_loader *loader, const xrt_thunk *thunk, void **out_state) {
  const transform *self = thunk->data;
  if (!self->batch) return XRT_OK;
  XRT_THUNK_STATE(loader, out_state, size_t, work_size);
  xrt_scope scope;
  plan trial = {0};
  xrt_scope_open(&scope, loader->scope->device);
  xrt_status status = make_plan(&scope, self, &trial, loader->error);
  xrt_scope_close(&scope);
  XRT_TRY(status);
  *work_size = XRT_MAX(trial.work_size, SCALING_WORKSPACE_BYTES);
  xrt_load_workspace(loader, self->copy_size + *work_size);
  return self->is_inverse ? xrt_cublas_load(loader, 0) : XRT_OK;
}

static xrt_status prepare(xrt_preparer *preparer, const xrt_thunk *thunk, const void *loaded,
                          void **out_state) {
  const transform *self = thunk->data;
  if (!self->batch) return XRT_OK;
  XRT_THUNK_STATE(preparer, out_state, plan, made);
  XRT_TRY(make_plan(preparer->scope, self, made, preparer->error));
  if (made->work_size > *(const size_t *)loaded) {
    return xrt_fail(preparer->error, XRT_DEVICE_ERROR,
                    "cuFFT now wants a larger work area than it did at load");
  }
  void *cublas = NULL;
  if (self->is_inverse) XRT_TRY(xrt_cublas_prepare(preparer, thunk, loaded, &cublas));
  made->cublas = cublas;
  return XRT_OK;
}

static xrt_status execute(const transform *self, const plan *made, void *from, void *to, xrt_error *error) {
  int direction = self->is_inverse ? CUFFT_INVERSE : CUFFT_FORWARD;
  switch (self->type) {
    case CUFFT_C2C:
      return XRT_CUFFT(made->cufft, error, cufftExecC2C, made->handle, from, to, direction);
    case CUFFT_Z2Z:
      return XRT_CUFFT(made->cufft, error, cufftExecZ2Z, made->handle, from, to, direction);
    case CUFFT_R2C:
      return XRT_CUFFT(made->cufft, error, cufftExecR2C, made->handle, from, to);
    case CUFFT_D2Z:
      return XRT_CUFFT(made->cufft, error, cufftExecD2Z, made->handle, from, to);
    case CUFFT_C2R:
      return XRT_CUFFT(made->cufft, error, cufftExecC2R, made->handle, from, to);
    default:
      return XRT_CUFFT(made->cufft, error, cufftExecZ2D, made->handle, from, to);
  }
}

static xrt_status scale(xrt_run *run, const transform *self, const xrt_cublas *cublas) {
  const side *output = &self->output;
  const void *factor = &self->scale;
  const uint64_t most = INT_MAX / 2 + 1;
  /* XLA sets no workspace here. */
  XRT_TRY(xrt_cublas_begin(run, cublas, xrt_run_workspace(run), SCALING_WORKSPACE_BYTES));
  for (uint64_t done = 0; done < output->element_count; done += most) {
    void *first = xrt_pointer(xrt_address(run, output->slice) + done * xrt_type_size(output->type));
    int count = (int)XRT_MIN(output->element_count - done, most);
    XRT_TRY(XRT_CUBLAS_FOR(output->type, cublas, run->error, scal, count, factor, first, 1));
  }
  return XRT_OK;
}

static xrt_status enqueue(xrt_run *run, const xrt_thunk *thunk) {
  const transform *self = thunk->data;
  if (!self->batch) return XRT_OK;
  const plan *made = xrt_prepared(run, thunk);
  CUdeviceptr workspace = xrt_run_workspace(run), input = xrt_address(run, self->input.slice);
  if (self->copy_size) {
    XRT_TRY(xrt_run_copy(run, XRT_DEVICE_TO_DEVICE, workspace, input, self->input.size));
    input = workspace;
  }
  XRT_TRY(XRT_CUFFT(made->cufft, run->error, cufftSetStream, made->handle, run->stream));
  XRT_TRY(XRT_CUFFT(made->cufft, run->error, cufftSetWorkArea, made->handle,
                    xrt_pointer(workspace + self->copy_size)));
  XRT_TRY(
      execute(self, made, xrt_pointer(input), xrt_pointer(xrt_address(run, self->output.slice)), run->error));
  return self->is_inverse ? scale(run, self, made->cublas) : XRT_OK;
}

const xrt_thunk_kind xrt_fft_thunk = {
    .name = "fft", .decode = decode, .load = load, .prepare = prepare, .enqueue = enqueue};
