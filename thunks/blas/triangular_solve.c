/* Solves A * X = B or X * A = B in place on B. The matrices are column-major already. */
#include <limits.h>

#include "kernels/pointers.h"
#include "proto/blas.pb.h"
#include "thunks/blas/cublas.h"
#include "thunks/blas/operand.h"
#include "thunks/blas/scalar.h"

extern const xrt_builtin xrt_kernels_pointers;

typedef struct {
  xrt_slice a, b, pointers;
  xrt_type type;
  int rows, columns, order, batch; /* A is order x order. */
  cublasSideMode_t side;
  cublasFillMode_t fill;
  cublasOperation_t operation;
  cublasDiagType_t diagonal;
  xrt_scalar one;
} solve;

static xrt_status read_options(xrt_decoder *decoder, const xla_TriangularSolveOptions *options, solve *self) {
  static const cublasOperation_t operations[] = {CUBLAS_OP_N, CUBLAS_OP_T, CUBLAS_OP_C};
  size_t transposition = (size_t)options->transpose_a - xla_TriangularSolveOptionsTranspose_NO_TRANSPOSE;
  if (transposition >= XRT_COUNT(operations)) return xrt_malformed(decoder, "the transposition is unknown");
  self->operation = operations[transposition];
  self->side = options->left_side ? CUBLAS_SIDE_LEFT : CUBLAS_SIDE_RIGHT;
  self->fill = options->lower ? CUBLAS_FILL_MODE_LOWER : CUBLAS_FILL_MODE_UPPER;
  self->diagonal = options->unit_diagonal ? CUBLAS_DIAG_UNIT : CUBLAS_DIAG_NON_UNIT;
  return XRT_OK;
}

static xrt_status read_dimensions(xrt_decoder *decoder, const xrt_shape *a, const xrt_shape *b, solve *self) {
  if (!xrt_cublas_has_routines_for(b->type)) {
    return xrt_fail(decoder->error, XRT_UNSUPPORTED, "cuBLAS cannot solve in %s", xrt_type_name(b->type));
  }
  if (b->rank < 2 || a->type != b->type)
    return xrt_malformed(decoder, "A and B are not matrices of one type");
  self->type = b->type;
  self->one = xrt_scalar_of(b->type, 1, 0);
  if (!b->element_count) return XRT_OK;
  int64_t rows = b->dimensions[b->rank - 2], columns = b->dimensions[b->rank - 1];
  int64_t batch = (int64_t)b->element_count / rows / columns;
  if (rows > INT_MAX || columns > INT_MAX || batch > INT_MAX) {
    return xrt_malformed(decoder, "a dimension is above cuBLAS's limit of %d", INT_MAX);
  }
  self->rows = (int)rows;
  self->columns = (int)columns;
  self->batch = (int)batch;
  self->order = self->side == CUBLAS_SIDE_LEFT ? self->rows : self->columns;
  uint64_t elements;
  if (__builtin_mul_overflow((uint64_t)self->order * self->order, batch, &elements) ||
      elements != a->element_count) {
    return xrt_malformed(decoder, "the dimensions of A and B do not agree");
  }
  return XRT_OK;
}

static xrt_status decode(xrt_decoder *decoder, xrt_bytes bytes, xrt_thunk *thunk) {
  xla_TriangularSolveThunkProto proto = {0};
  XRT_TRY(XRT_DECODE(decoder, bytes, xla_TriangularSolveThunkProto, &proto));
  XRT_THUNK_DATA(decoder, thunk, solve, self);
  xrt_shape a, b;
  XRT_TRY(read_options(decoder, &proto.options, self));
  XRT_TRY(xrt_decode_shaped_operand(decoder, proto.a_buffer, XRT_READ, "A", &self->a, &a));
  XRT_TRY(xrt_decode_shaped_operand(decoder, proto.b_buffer, XRT_WRITE, "B", &self->b, &b));
  XRT_TRY(read_dimensions(decoder, &a, &b, self));
  if (self->batch > 1) {
    XRT_TRY(xrt_decode_operand(decoder, proto.temp_buffer, XRT_WRITE, 2 * sizeof(CUdeviceptr) * self->batch,
                               XRT_TYPE_U64, "the buffer for pointers", &self->pointers));
    XRT_TRY(xrt_decode_workspace(decoder, self->pointers));
  }
  if (self->batch) thunk->traits |= XRT_THUNK_CAPTURED | XRT_THUNK_WORKSPACE;
  XRT_TRY(xrt_decode_detail(decoder, "%s, m %d, n %d, batch %d", xrt_type_name(self->type), self->rows,
                            self->columns, self->batch));
  return xrt_decode_needs(decoder, "cuBLAS");
}

static xrt_status load(xrt_loader *loader, const xrt_thunk *thunk, void **out_state) {
  const solve *self = thunk->data;
  XRT_THUNK_STATE(loader, out_state, CUfunction, fill);
  if (self->batch > 1) {
    XRT_TRY(
        xrt_builtin_function(loader->scope, &xrt_kernels_pointers, "xrt_fill_pointers", fill, loader->error));
  }
  return xrt_cublas_load(loader, XRT_CUBLAS_WORKSPACE_BYTES);
}

static xrt_status enqueue(xrt_run *run, const xrt_thunk *thunk) {
  const solve *self = thunk->data;
  if (!self->batch) return XRT_OK;
  const xrt_cublas *cublas = xrt_prepared(run, thunk);
  const void *one = &self->one;
  CUdeviceptr a = xrt_address(run, self->a), b = xrt_address(run, self->b);
  /* XLA sets no workspace here. */
  XRT_TRY(xrt_cublas_begin(run, cublas, xrt_run_workspace(run), XRT_CUBLAS_WORKSPACE_BYTES));
  if (self->batch == 1) {
    return XRT_CUBLAS_FOR(self->type, cublas, run->error, trsm, self->side, self->fill, self->operation,
                          self->diagonal, self->rows, self->columns, one, xrt_pointer(a), self->order,
                          xrt_pointer(b), self->rows);
  }
  /* A kernel writes the pointers: an upload would need host memory for every graph that holds it. */
  size_t width = xrt_type_size(self->type);
  uint32_t count = (uint32_t)self->batch;
  CUdeviceptr first = xrt_address(run, self->pointers);
  const xrt_pointer_table tables[] = {
      {first, a, width * self->order * self->order, count},
      {first + sizeof first * count, b, width * self->rows * self->columns, count}};
  for (size_t i = 0; i < XRT_COUNT(tables); i++) {
    XRT_TRY(xrt_run_builtin(run, *(const CUfunction *)xrt_loaded(run, thunk),
                            (count - 1) / XRT_POINTER_THREADS + 1, XRT_POINTER_THREADS, &tables[i],
                            sizeof *tables));
  }
  return XRT_CUBLAS_FOR(self->type, cublas, run->error, trsmBatched, self->side, self->fill, self->operation,
                        self->diagonal, self->rows, self->columns, one, xrt_pointer(tables[0].table),
                        self->order, xrt_pointer(tables[1].table), self->rows, self->batch);
}

const xrt_thunk_kind xrt_triangular_solve_thunk = {.name = "triangular_solve",
                                                   .decode = decode,
                                                   .load = load,
                                                   .prepare = xrt_cublas_prepare,
                                                   .enqueue = enqueue};
