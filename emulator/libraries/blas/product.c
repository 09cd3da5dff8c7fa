#include "emulator/libraries/blas/product.h"

#include <complex.h>
#include <stdlib.h>
#include <string.h>

#include "emulator/libraries/blas/handle.h"
#include "emulator/libraries/blas/multiply.h"
#include "emulator/libraries/common/activation.h"

/* One matrix of the batch, and the working memory for it. */
typedef struct {
  const product *work;
  int64_t batch, m, n;
  size_t parts;
  matrix a, b, c, d, bias, aux;
  double *sums;
  double *column;      /* one column of C or of the auxiliary matrix */
  double *bias_values; /* the bias, or its gradient */
  double d_amax, aux_amax;
} evaluation;

static double scale_value(const float *scale) {
  return scale ? *scale : 1;
}

/* A and B are not read if alpha is zero. */
static CUresult compute_sums(evaluation *state) {
  const coefficient *alpha = &state->work->alpha;
  if (alpha->source.rows > 1 || coefficient_at(alpha, state->batch, 0) != 0)
    return multiply(state->work, &state->a, &state->b, state->sums);
  memset(state->sums, 0, state->m * state->n * state->parts * sizeof *state->sums);
  return CUDA_SUCCESS;
}

/* C is not read where beta is zero, so it may hold anything. */
static void scale_and_add_c(evaluation *state, int64_t column, double *values) {
  const product *work = state->work;
  if (!matrix_is_empty(&state->c))
    elements_load(state->c.type, matrix_element(&state->c, 0, column), state->c.row_step, state->m,
                  state->column);
  double operand_scale = scale_value(work->scales.a) * scale_value(work->scales.b);
  double c_scale = scale_value(work->scales.c);
  double complex alpha = 0, beta = 0;
  for (int64_t row = 0; row < state->m; row++) {
    if (row == 0 || work->alpha.source.rows > 1) {
      alpha = coefficient_at(&work->alpha, state->batch, row) * operand_scale;
      beta = coefficient_at(&work->beta, state->batch, row) * c_scale;
    }
    if (state->parts == 1) {
      values[row] = creal(alpha) * values[row] + (creal(beta) == 0 ? 0 : creal(beta) * state->column[row]);
    } else {
      double complex *sum = (double complex *)values + row;
      *sum = alpha * *sum + (beta == 0 ? 0 : beta * ((double complex *)state->column)[row]);
    }
  }
}

/* Records the largest magnitude before scaling, which is what a caller needs to choose the next scale. */
static void quantise(const evaluation *state, const matrix *destination, int64_t column, double *values,
                     const float *scale, double *amax) {
  for (int64_t row = 0; amax && row < state->m; row++) *amax = fmax(*amax, fabs(values[row]));
  for (int64_t row = 0; scale && element_is_fp8(destination->type) && row < state->m; row++)
    values[row] *= *scale;
  elements_store(destination->type, matrix_element(destination, 0, column), destination->row_step, state->m,
                 values);
}

static void apply_relu(evaluation *state, int64_t column, double *values) {
  if (state->work->epilogue & EPILOGUE_AUX) {
    uint8_t *mask = memset(matrix_element(&state->aux, 0, column), 0, state->aux.rows);
    for (int64_t row = 0; row < state->m; row++) mask[row / 8] |= (values[row] > 0) << row % 8;
  }
  for (int64_t row = 0; row < state->m; row++) values[row] = values[row] < 0 ? 0 : values[row];
}

static void apply_gelu(evaluation *state, int64_t column, double *values) {
  if (state->work->epilogue & EPILOGUE_AUX) {
    memcpy(state->column, values, state->m * sizeof *values);
    quantise(state, &state->aux, column, state->column, state->work->scales.aux, &state->aux_amax);
  }
  for (int64_t row = 0; row < state->m; row++) values[row] = gelu_tanh(values[row]);
}

static void apply_gradient(evaluation *state, int64_t column, double *values) {
  unsigned epilogue = state->work->epilogue;
  const uint8_t *aux = matrix_element(&state->aux, 0, column);
  if (epilogue & EPILOGUE_DGELU) elements_load(state->aux.type, aux, 1, state->m, state->column);
  for (int64_t row = 0; row < state->m; row++) {
    if (epilogue & EPILOGUE_DGELU) {
      values[row] *= gelu_tanh_slope(state->column[row]);
    } else if (!(aux[row / 8] >> row % 8 & 1)) {
      values[row] = 0;
    }
    state->bias_values[row] += values[row];
  }
}

static void finish_column(evaluation *state, int64_t column) {
  const product *work = state->work;
  double *values = state->sums + column * state->m * state->parts;
  scale_and_add_c(state, column, values);
  for (int64_t row = 0; work->epilogue & CUBLASLT_EPILOGUE_BIAS && row < state->m; row++)
    values[row] += state->bias_values[row];
  if (work->epilogue & CUBLASLT_EPILOGUE_RELU) apply_relu(state, column, values);
  if (work->epilogue & CUBLASLT_EPILOGUE_GELU) apply_gelu(state, column, values);
  if (work->epilogue & (EPILOGUE_DRELU | EPILOGUE_DGELU)) apply_gradient(state, column, values);
  quantise(state, &state->d, column, values, work->scales.d, work->scales.d_amax ? &state->d_amax : NULL);
}

static void sum_rows(matrix operand, double *sums) {
  for (int64_t column = 0; column < operand.columns; column++)
    for (int64_t row = 0; row < operand.rows; row++) {
      double value;
      elements_load(operand.type, matrix_element(&operand, row, column), 1, 1, &value);
      sums[row] += value;
    }
}

static CUresult evaluate_batch(evaluation *state, emu_execution *execution) {
  const product *work = state->work;
  TRY(matrix_select(&work->a, state->batch, execution, &state->a));
  TRY(matrix_select(&work->b, state->batch, execution, &state->b));
  TRY(matrix_select(&work->c, state->batch, execution, &state->c));
  TRY(matrix_select(&work->d, state->batch, execution, &state->d));
  TRY(matrix_select(&work->bias, state->batch, execution, &state->bias));
  TRY(matrix_select(&work->aux, state->batch, execution, &state->aux));
  memset(state->bias_values, 0, (state->m + state->n) * sizeof *state->bias_values);
  if (work->epilogue & CUBLASLT_EPILOGUE_BIAS) matrix_load(&state->bias, state->bias_values);
  if (work->epilogue & CUBLASLT_EPILOGUE_BGRADA) sum_rows(state->a, state->bias_values);
  if (work->epilogue & CUBLASLT_EPILOGUE_BGRADB) sum_rows(matrix_transposed(state->b), state->bias_values);
  TRY(compute_sums(state));
  for (int64_t column = 0; column < state->n; column++) finish_column(state, column);
  if (state->bias.written) matrix_store(&state->bias, state->bias_values);
  return CUDA_SUCCESS;
}

static CUresult run(const void *payload, emu_execution *execution) {
  const product *work = payload;
  int64_t m = work->d.rows, n = work->d.columns;
  if (m == 0 || n == 0) return CUDA_SUCCESS;
  size_t parts = element_parts(work->d.type);
  evaluation state = {.work = work, .m = m, .n = n, .parts = parts};
  state.sums = values_allocate((m * n + m) * parts + m + n);
  if (!state.sums) return out_of_host_memory();
  state.column = state.sums + m * n * parts;
  state.bias_values = state.column + m * parts;

  CUresult result = CUDA_SUCCESS;
  workspace_scribble(work->workspace, work->workspace_bytes);
  for (; !result && state.batch < work->batch_count; state.batch++)
    result = evaluate_batch(&state, execution);
  workspace_scribble(work->workspace, work->workspace_bytes);
  if (work->scales.d_amax) *work->scales.d_amax = (float)state.d_amax;
  if (work->scales.aux_amax) *work->scales.aux_amax = (float)state.aux_amax;
  free(state.sums);
  return result;
}

static matrix scale_operand(const char *name, const float *address, bool written) {
  matrix operand = matrix_column_major(name, address, ELEMENT_F32, address ? 1 : 0, 1, 1);
  operand.written = written;
  return operand;
}

cublasStatus_t product_submit(const char *name, const product *work, CUstream stream, unsigned flags) {
  product trimmed = *work;
  if (coefficient_is_host_zero(&work->beta)) trimmed.c.rows = 0;
  const product_scales *scales = &work->scales;
  const matrix operands[] = {
      work->a,
      work->b,
      trimmed.c,
      work->d,
      work->bias,
      work->aux,
      work->alpha.source,
      work->beta.source,
      scale_operand("the scale of A", scales->a, false),
      scale_operand("the scale of B", scales->b, false),
      scale_operand("the scale of C", scales->c, false),
      scale_operand("the scale of D", scales->d, false),
      scale_operand("the auxiliary scale", scales->aux, false),
      scale_operand("the amax of D", scales->d_amax, true),
      scale_operand("the auxiliary amax", scales->aux_amax, true),
  };
  emu_range ranges[COUNT_OF(operands) + 1] = {
      {.name = "the workspace", .address = work->workspace, .bytes = work->workspace_bytes, .written = true}};
  for (size_t i = 0; i < COUNT_OF(operands); i++) {
    if (!matrix_is_aligned(&operands[i])) return CUBLAS_STATUS_INVALID_VALUE;
    ranges[i + 1] = matrix_range(&operands[i], matrix_is_empty(&work->d) ? 0 : work->batch_count);
  }
  emu_operation operation = {.name = name,
                             .run = run,
                             .payload = &trimmed,
                             .payload_bytes = sizeof trimmed,
                             .ranges = ranges,
                             .range_count = COUNT_OF(ranges),
                             .flags = flags};
  return blas_status(emu_submit(stream, &operation));
}
