/* A batch of matrices in device memory. */
#ifndef XRT_EMULATOR_LIBRARIES_COMMON_MATRIX_H
#define XRT_EMULATOR_LIBRARIES_COMMON_MATRIX_H

#include "emulator/libraries/common/element.h"
#include "emulator/libraries/common/support.h"

typedef struct {
  const char *name; /* a string literal */
  void *data;
  element_type type;
  int64_t rows, columns;                     /* an unused operand has none */
  int64_t row_step, column_step, batch_step; /* in elements */
  bool is_pointer_array;                     /* `data` is a device array with each matrix's address */
  bool written;
} matrix;

matrix matrix_column_major(const char *name, const void *data, element_type type, int64_t rows,
                           int64_t columns, int64_t leading_dimension);

/* The same, but written, and in a batch with no gaps. */
matrix matrix_result(const char *name, const void *data, element_type type, int64_t rows, int64_t columns,
                     int64_t leading_dimension);

matrix matrix_transposed(matrix original);
bool matrix_is_empty(const matrix *operand);
void *matrix_element(const matrix *operand, int64_t row, int64_t column);

/* These return false with the error detail set. */
bool matrix_has_valid_shape(const matrix *column_major);
bool matrix_is_aligned(const matrix *operand);

/* The memory that a batch spans, or for a pointer array that array. */
emu_range matrix_range(const matrix *batch, int64_t batch_count);

/* From an operation's `run`: one matrix of a batch. */
CUresult matrix_select(const matrix *batch, int64_t index, emu_execution *execution, matrix *selected);

/* To and from packed columns of values, with two for each complex element. */
void matrix_load(const matrix *source, double *values);
void matrix_store(const matrix *destination, const double *values);

/* A packed copy of any type as complex doubles, to be freed by the caller; NULL if memory runs out. */
double _Complex *matrix_load_complex(const matrix *source);

/* Stores complex doubles with the given leading dimension; a real matrix takes their real parts. */
void matrix_store_complex(const matrix *destination, const double _Complex *values,
                          int64_t leading_dimension);

#endif
