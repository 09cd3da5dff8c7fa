#include "emulator/libraries/common/matrix.h"

#include <inttypes.h>

matrix matrix_column_major(const char *name, const void *data, element_type type, int64_t rows,
                           int64_t columns, int64_t leading_dimension) {
  return (matrix){.name = name,
                  .data = (void *)data,
                  .type = type,
                  .rows = rows,
                  .columns = columns,
                  .row_step = 1,
                  .column_step = leading_dimension};
}

matrix matrix_result(const char *name, const void *data, element_type type, int64_t rows, int64_t columns,
                     int64_t leading_dimension) {
  matrix result = matrix_column_major(name, data, type, rows, columns, leading_dimension);
  result.batch_step = leading_dimension * columns;
  result.written = true;
  return result;
}

matrix matrix_transposed(matrix original) {
  matrix result = original;
  result.rows = original.columns;
  result.columns = original.rows;
  result.row_step = original.column_step;
  result.column_step = original.row_step;
  return result;
}

bool matrix_is_empty(const matrix *operand) {
  return operand->rows <= 0 || operand->columns <= 0;
}

void *matrix_element(const matrix *operand, int64_t row, int64_t column) {
  return element_at(operand->type, operand->data, row * operand->row_step + column * operand->column_step);
}

bool matrix_has_valid_shape(const matrix *column_major) {
  int64_t rows = column_major->rows, columns = column_major->columns;
  REQUIRE(rows >= 0 && columns >= 0, false, "%s has a negative dimension: %" PRId64 " by %" PRId64,
          column_major->name, rows, columns);
  REQUIRE(column_major->column_step >= larger(rows, 1), false,
          "the leading dimension of %s is %" PRId64 ", but must be at least %" PRId64, column_major->name,
          column_major->column_step, larger(rows, 1));
  return true;
}

bool matrix_is_aligned(const matrix *operand) {
  size_t alignment = operand->is_pointer_array ? sizeof(void *) : element_size(operand->type);
  REQUIRE(matrix_is_empty(operand) || is_aligned(operand->data, alignment), false,
          "%s at %p is not aligned to its %zu-byte elements", operand->name, operand->data, alignment);
  return true;
}

emu_range matrix_range(const matrix *batch, int64_t batch_count) {
  if (matrix_is_empty(batch) || batch_count <= 0) return (emu_range){batch->name};
  if (batch->is_pointer_array) return (emu_range){batch->name, batch->data, batch_count * sizeof(void *)};
  size_t size = element_size(batch->type);
  size_t batch_distance = batch->batch_step < 0 ? -(size_t)batch->batch_step : (size_t)batch->batch_step;
  size_t batch_span = saturating_size(batch_count - 1, batch_distance, 0);
  size_t span = saturating_size(batch->rows - 1, batch->row_step, 1);
  span = saturating_size(batch->columns - 1, batch->column_step, span);
  span = saturating_size(1, batch_span, span);
  uintptr_t first = (uintptr_t)batch->data - (batch->batch_step < 0 ? batch_span * size : 0);
  return (emu_range){.name = batch->name,
                     .address = (const void *)first,
                     .bytes = saturating_size(span, size, 0),
                     .written = batch->written};
}

CUresult matrix_select(const matrix *batch, int64_t index, emu_execution *execution, matrix *selected) {
  *selected = *batch;
  selected->is_pointer_array = false;
  if (matrix_is_empty(batch)) return CUDA_SUCCESS;
  if (!batch->is_pointer_array) {
    selected->data = element_at(batch->type, batch->data, index * batch->batch_step);
    return CUDA_SUCCESS;
  }
  selected->data = ((void *const *)batch->data)[index];
  if (!matrix_is_aligned(selected)) return CUDA_ERROR_MISALIGNED_ADDRESS;
  return emu_touch(execution, matrix_range(selected, 1));
}

void matrix_load(const matrix *source, double *values) {
  if (matrix_is_empty(source)) return;
  size_t column_values = source->rows * element_parts(source->type);
  for (int64_t column = 0; column < source->columns; column++)
    elements_load(source->type, matrix_element(source, 0, column), source->row_step, source->rows,
                  values + column * column_values);
}

void matrix_store(const matrix *destination, const double *values) {
  if (matrix_is_empty(destination)) return;
  size_t column_values = destination->rows * element_parts(destination->type);
  for (int64_t column = 0; column < destination->columns; column++)
    elements_store(destination->type, matrix_element(destination, 0, column), destination->row_step,
                   destination->rows, values + column * column_values);
}

double _Complex *matrix_load_complex(const matrix *source) {
  size_t count = source->rows * source->columns;
  double *values = values_allocate(2 * count);
  if (!values) return NULL;
  matrix_load(source, values);
  for (size_t i = element_is_complex(source->type) ? 0 : count; i-- > 0;) {
    values[2 * i] = values[i];
    values[2 * i + 1] = 0;
  }
  return (double _Complex *)values;
}

void matrix_store_complex(const matrix *destination, const double _Complex *values,
                          int64_t leading_dimension) {
  for (int64_t column = 0; column < destination->columns; column++)
    for (int64_t row = 0; row < destination->rows; row++)
      elements_store(destination->type, matrix_element(destination, row, column), 1, 1,
                     (const double *)&values[row + column * leading_dimension]);
}
