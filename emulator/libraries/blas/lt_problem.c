#include "emulator/libraries/blas/lt_problem.h"

#include <inttypes.h>

enum { RELU_MASK_MULTIPLE = 128 };
enum {
  USES_RELU_MASK = CUBLASLT_EPILOGUE_RELU | EPILOGUE_DRELU,
  WRITES_BIAS = EPILOGUE_BGRAD | CUBLASLT_EPILOGUE_BGRADA | CUBLASLT_EPILOGUE_BGRADB,
};

static cublasStatus_t describe(const char *name, const lt_layout *layout, int32_t operation, matrix *result) {
  REQUIRE((unsigned)operation <= CUBLAS_OP_C, CUBLAS_STATUS_INVALID_VALUE, "%d is not an operation on %s",
          operation, name);
  REQUIRE(layout->order == CUBLASLT_ORDER_COL || layout->order == CUBLASLT_ORDER_ROW,
          CUBLAS_STATUS_NOT_SUPPORTED, "%s has order %d; the tiled orders need a Turing or Ampere GPU", name,
          layout->order);
  REQUIRE(layout->plane_offset == 0, CUBLAS_STATUS_NOT_SUPPORTED, "%s is planar, which is not emulated",
          name);
  REQUIRE(layout->rows <= INT32_MAX && layout->columns <= INT32_MAX, CUBLAS_STATUS_NOT_SUPPORTED,
          "%s has a dimension over 2^31 - 1", name);
  bool by_rows = layout->order == CUBLASLT_ORDER_ROW;
  int64_t rows = (int64_t)layout->rows, columns = (int64_t)layout->columns;
  matrix stored = matrix_column_major(name, NULL, element_from_cuda(layout->type), by_rows ? columns : rows,
                                      by_rows ? rows : columns, layout->leading_dimension);
  if (stored.rows == 0) stored.column_step = larger(stored.column_step, 1);
  if (!matrix_has_valid_shape(&stored)) return CUBLAS_STATUS_INVALID_VALUE;
  stored.batch_step = layout->batch_stride;
  stored.is_pointer_array = layout->batch_mode == CUBLASLT_BATCH_MODE_POINTER_ARRAY;
  *result = by_rows != (operation != CUBLAS_OP_N) ? matrix_transposed(stored) : stored;
  return CUBLAS_STATUS_SUCCESS;
}

static cublasStatus_t check_shapes(const lt_problem *problem) {
  const product *work = &problem->work;
  const matrix *a = &work->a, *b = &work->b, *c = &work->c, *d = &work->d;
  REQUIRE(a->columns == b->rows && a->rows == d->rows && b->columns == d->columns,
          CUBLAS_STATUS_INVALID_VALUE,
          "op(A) is %" PRId64 " by %" PRId64 " and op(B) is %" PRId64 " by %" PRId64 ", but D is %" PRId64
          " by %" PRId64,
          a->rows, a->columns, b->rows, b->columns, d->rows, d->columns);
  REQUIRE(c->rows == d->rows && c->columns == d->columns &&
              problem->layouts[LT_C].order == problem->layouts[LT_D].order,
          CUBLAS_STATUS_INVALID_VALUE, "C and D must have the same shape and order");
  for (int i = 0; i < LT_OPERAND_COUNT; i++)
    REQUIRE(problem->layouts[i].batch_count == work->batch_count && work->batch_count > 0,
            CUBLAS_STATUS_INVALID_VALUE,
            "%c has a batch count of %d and D of %" PRId64 "; they must be equal and positive", 'A' + i,
            problem->layouts[i].batch_count, work->batch_count);
  return CUBLAS_STATUS_SUCCESS;
}

static bool is_fp8_product(const product *work) {
  return element_is_fp8(work->a.type) || element_is_fp8(work->b.type);
}

static bool has_fp8_types(const lt_problem *problem) {
  const product *work = &problem->work;
  element_type a = work->a.type, b = work->b.type, c = work->c.type, d = work->d.type;
  bool has_16_bit_c = c == ELEMENT_F16 || c == ELEMENT_BF16;
  bool has_valid_d = element_is_fp8(d) ? has_16_bit_c && (d == ELEMENT_E4M3 || a != b)
                                       : d == c && (has_16_bit_c || c == ELEMENT_F32);
  return element_is_fp8(a) && element_is_fp8(b) && (a == ELEMENT_E4M3 || b == ELEMENT_E4M3) && has_valid_d &&
         problem->operation.compute_type == CUBLAS_COMPUTE_32F && problem->operation.scale_type == CUDA_R_32F;
}

static cublasStatus_t check_fp8(const lt_problem *problem) {
  const product *work = &problem->work;
  REQUIRE(has_fp8_types(problem), CUBLAS_STATUS_NOT_SUPPORTED,
          "no FP8 product has compute type %d, scale type %d, A %s, B %s, C %s and D %s",
          problem->operation.compute_type, problem->operation.scale_type, element_name(work->a.type),
          element_name(work->b.type), element_name(work->c.type), element_name(work->d.type));
  REQUIRE(work->a.column_step == 1 && work->b.row_step == 1, CUBLAS_STATUS_NOT_SUPPORTED,
          "an FP8 product needs the TN form: both A and B contiguous along k");
  const matrix *operands[] = {&work->a, &work->b, &work->c, &work->d};
  for (int i = 0; i < LT_OPERAND_COUNT; i++) {
    const matrix *operand = operands[i];
    int64_t multiple = LT_FP8_ALIGNMENT / (int64_t)element_size(operand->type);
    int64_t contiguous = operand->row_step == 1 ? operand->rows : operand->columns;
    REQUIRE(contiguous % multiple == 0 && problem->layouts[i].leading_dimension % multiple == 0,
            CUBLAS_STATUS_NOT_SUPPORTED,
            "in an FP8 product, the contiguous and leading dimensions of %s must be multiples of %d bytes",
            operand->name, LT_FP8_ALIGNMENT);
  }
  return CUBLAS_STATUS_SUCCESS;
}

static cublasStatus_t check_types(const lt_problem *problem) {
  const lt_operation *operation = &problem->operation;
  const product_scales *scales = &operation->scales;
  for (size_t i = 0; i < COUNT_OF(operation->scale_modes); i++)
    REQUIRE(operation->scale_modes[i] == CUBLASLT_MATMUL_MATRIX_SCALE_SCALAR_32F && !operation->d_out_scale,
            CUBLAS_STATUS_NOT_SUPPORTED, "vector and block scaling are not emulated");
  if (is_fp8_product(&problem->work)) return check_fp8(problem);
  REQUIRE(!scales->a && !scales->b && !scales->c && !scales->d && !scales->aux && !scales->d_amax &&
              !scales->aux_amax,
          CUBLAS_STATUS_INVALID_VALUE, "scale and amax pointers are for FP8 products only");
  bool is_supported = product_types_are_supported(&problem->work, operation->compute_type) &&
                      product_suits_integer_kernels(&problem->work);
  return is_supported ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_NOT_SUPPORTED;
}

static bool is_epilogue(uint32_t epilogue) {
  static const cublasLtEpilogue_t epilogues[] = {
      CUBLASLT_EPILOGUE_DEFAULT,   CUBLASLT_EPILOGUE_BIAS,        CUBLASLT_EPILOGUE_RELU,
      CUBLASLT_EPILOGUE_RELU_BIAS, CUBLASLT_EPILOGUE_RELU_AUX,    CUBLASLT_EPILOGUE_RELU_AUX_BIAS,
      CUBLASLT_EPILOGUE_DRELU,     CUBLASLT_EPILOGUE_DRELU_BGRAD, CUBLASLT_EPILOGUE_GELU,
      CUBLASLT_EPILOGUE_GELU_BIAS, CUBLASLT_EPILOGUE_GELU_AUX,    CUBLASLT_EPILOGUE_GELU_AUX_BIAS,
      CUBLASLT_EPILOGUE_DGELU,     CUBLASLT_EPILOGUE_DGELU_BGRAD, CUBLASLT_EPILOGUE_BGRADA,
      CUBLASLT_EPILOGUE_BGRADB,
  };
  for (size_t i = 0; i < COUNT_OF(epilogues); i++)
    if (epilogues[i] == epilogue) return true;
  return false;
}

/* Each combination of matrix types has exactly one bias type. */
static element_type bias_type(const product *work) {
  if (is_fp8_product(work)) return work->c.type == ELEMENT_F32 ? ELEMENT_BF16 : work->c.type;
  return work->d.type == ELEMENT_I8 ? ELEMENT_F32 : work->d.type;
}

static element_type aux_type(const lt_problem *problem) {
  int32_t requested = problem->operation.aux_type;
  if (requested != LT_UNSET_TYPE) return element_from_cuda(requested);
  return problem->work.c.type;
}

static cublasStatus_t check_epilogue(const lt_problem *problem) {
  const lt_operation *operation = &problem->operation;
  const product *work = &problem->work;
  REQUIRE(is_epilogue(operation->epilogue), CUBLAS_STATUS_INVALID_VALUE, "%u is not an epilogue",
          operation->epilogue);
  if (operation->epilogue == CUBLASLT_EPILOGUE_DEFAULT) return CUBLAS_STATUS_SUCCESS;
  REQUIRE(!element_is_complex(work->d.type) && (work->a.type != ELEMENT_I8 || work->d.type == ELEMENT_I8),
          CUBLAS_STATUS_NOT_SUPPORTED, "a product of %s into %s takes no epilogue",
          element_name(work->a.type), element_name(work->d.type));
  REQUIRE(problem->layouts[LT_D].order == CUBLASLT_ORDER_COL, CUBLAS_STATUS_NOT_SUPPORTED,
          "an epilogue needs a column-major D");
  REQUIRE(operation->bias_type == LT_UNSET_TYPE || element_from_cuda(operation->bias_type) == bias_type(work),
          CUBLAS_STATUS_INVALID_VALUE, "the bias of this product must be %s", element_name(bias_type(work)));
  element_type aux = aux_type(problem);
  REQUIRE(aux == work->c.type || aux == work->d.type, CUBLAS_STATUS_INVALID_VALUE,
          "the auxiliary matrix must have the type of C or D, not %s", element_name(aux));
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t lt_problem_read(cublasLtMatmulDesc_t operation,
                               const cublasLtMatrixLayout_t layouts[LT_OPERAND_COUNT], lt_problem *problem) {
  TRY(lt_read_operation(operation, &problem->operation));
  for (int i = 0; i < LT_OPERAND_COUNT; i++) TRY(lt_read_layout(layouts[i], &problem->layouts[i]));
  const lt_operation *settings = &problem->operation;
  REQUIRE(settings->transc == CUBLAS_OP_N, CUBLAS_STATUS_NOT_SUPPORTED, "C cannot be transposed");
  REQUIRE((unsigned)settings->pointer_mode <= CUBLASLT_POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_HOST,
          CUBLAS_STATUS_INVALID_VALUE, "%d is not a pointer mode", settings->pointer_mode);

  product *work = &problem->work;
  *work = (product){.conjugate_a = settings->transa == CUBLAS_OP_C,
                    .conjugate_b = settings->transb == CUBLAS_OP_C,
                    .batch_count = problem->layouts[LT_D].batch_count,
                    .alpha.source.type = element_from_cuda(settings->scale_type),
                    .epilogue = settings->epilogue,
                    .scales = settings->scales};
  product_set_precision(work, settings->compute_type);
  TRY(describe("A", &problem->layouts[LT_A], settings->transa, &work->a));
  TRY(describe("B", &problem->layouts[LT_B], settings->transb, &work->b));
  TRY(describe("C", &problem->layouts[LT_C], CUBLAS_OP_N, &work->c));
  TRY(describe("D", &problem->layouts[LT_D], CUBLAS_OP_N, &work->d));
  work->d.written = true;
  TRY(check_shapes(problem));
  TRY(check_types(problem));
  return check_epilogue(problem);
}

/* The header also asks that GELU's leading dimension be a multiple of 8. That is left unchecked, because
 * XLA's own GPU tests pass with 4. */
static cublasStatus_t bind_aux(lt_problem *problem) {
  const lt_operation *operation = &problem->operation;
  product *work = &problem->work;
  REQUIRE(operation->aux, CUBLAS_STATUS_INVALID_VALUE, "the epilogue needs an auxiliary pointer");
  matrix aux = matrix_column_major("the auxiliary matrix", operation->aux, aux_type(problem), work->d.rows,
                                   work->d.columns, operation->aux_leading_dimension);
  aux.batch_step = operation->aux_batch_stride;
  aux.written = !(work->epilogue & (EPILOGUE_DRELU | EPILOGUE_DGELU));
  if (!matrix_has_valid_shape(&aux)) return CUBLAS_STATUS_INVALID_VALUE;
  if (work->epilogue & USES_RELU_MASK) {
    REQUIRE(aux.column_step % RELU_MASK_MULTIPLE == 0 && aux.batch_step % RELU_MASK_MULTIPLE == 0,
            CUBLAS_STATUS_INVALID_VALUE,
            "the leading dimension and batch stride of a ReLU mask must be multiples of %d",
            RELU_MASK_MULTIPLE);
    aux.type = ELEMENT_U8;
    aux.rows = (aux.rows + 7) / 8;
    aux.column_step /= 8;
    aux.batch_step /= 8;
  }
  work->aux = aux;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t lt_problem_bind_epilogue(lt_problem *problem) {
  const lt_operation *operation = &problem->operation;
  product *work = &problem->work;
  if (work->epilogue & (CUBLASLT_EPILOGUE_BIAS | WRITES_BIAS)) {
    REQUIRE(operation->bias, CUBLAS_STATUS_INVALID_VALUE, "the epilogue needs a bias pointer");
    int64_t length = work->epilogue == CUBLASLT_EPILOGUE_BGRADB ? work->d.columns : work->d.rows;
    work->bias = matrix_column_major("the bias", operation->bias, bias_type(work), length, 1, length);
    work->bias.batch_step = operation->bias_batch_stride;
    work->bias.written = work->epilogue & WRITES_BIAS;
  }
  return work->epilogue & EPILOGUE_AUX ? bind_aux(problem) : CUBLAS_STATUS_SUCCESS;
}
