/* cuSOLVER's solver for a sparse matrix in compressed rows. This one factors the band that holds the entries,
 * and judges singularity by the diagonal of U, where NVIDIA's has that of R. */
#define DISABLE_CUSOLVER_DEPRECATED
#include <complex.h>
#include <cusolverSp.h>
#include <lapacke.h>
#include <stdlib.h>

#include "emulator/libraries/solver/cusparse.h"
#include "emulator/libraries/solver/request.h"

struct cusolverSpContext {
  library_handle base;
};

static const char handle_kind[] = "cuSOLVER sparse handle";

enum { REORDERINGS = 4 };

static cusolverStatus_t check_handle(cusolverSpHandle_t handle) {
  return library_handle_is_valid(handle, handle_kind) ? CUSOLVER_STATUS_SUCCESS
                                                      : CUSOLVER_STATUS_NOT_INITIALIZED;
}

EMU_EXPORT cusolverStatus_t cusolverSpCreate(cusolverSpHandle_t *handle) {
  EMU_ENTER(CUSOLVER_STATUS_ALLOC_FAILED);
  REQUIRE(handle, CUSOLVER_STATUS_INVALID_VALUE, "the result pointer is null");
  *handle = library_handle_create(handle_kind, sizeof **handle);
  return *handle ? CUSOLVER_STATUS_SUCCESS : CUSOLVER_STATUS_NOT_INITIALIZED;
}

EMU_EXPORT cusolverStatus_t cusolverSpDestroy(cusolverSpHandle_t handle) {
  EMU_COUNT();
  TRY(check_handle(handle));
  library_handle_destroy(&handle->base);
  return CUSOLVER_STATUS_SUCCESS;
}

EMU_EXPORT cusolverStatus_t cusolverSpSetStream(cusolverSpHandle_t handle, cudaStream_t streamId) {
  EMU_ENTER(CUSOLVER_STATUS_INTERNAL_ERROR);
  TRY(check_handle(handle));
  handle->base.stream = streamId;
  return CUSOLVER_STATUS_SUCCESS;
}

typedef struct {
  matrix values, b, x;
  const int *starts, *columns;
  double tolerance;
  int *singularity; /* on the host, which waits */
} sparse_system;

static CUresult measure_band(const sparse_system *system, int *below, int *above) {
  int n = (int)system->b.rows;
  REQUIRE(system->starts[0] == 0 && system->starts[n] == system->values.rows, CUDA_ERROR_ILLEGAL_ADDRESS,
          "the rows of a sparse matrix do not span its entries");
  for (int row = 0; row < n; row++)
    REQUIRE(system->starts[row] <= system->starts[row + 1], CUDA_ERROR_ILLEGAL_ADDRESS,
            "row %d ends before it starts", row);
  for (int row = 0; row < n; row++) {
    for (int i = system->starts[row]; i < system->starts[row + 1]; i++) {
      int column = system->columns[i];
      REQUIRE(column >= 0 && column < n, CUDA_ERROR_ILLEGAL_ADDRESS, "row %d has column %d", row, column);
      *below = (int)larger(*below, row - column);
      *above = (int)larger(*above, column - row);
    }
  }
  return CUDA_SUCCESS;
}

static CUresult run(const void *payload, emu_execution *execution) {
  const sparse_system *system = payload;
  int n = (int)system->b.rows, below = 0, above = 0;
  TRY(measure_band(system, &below, &above));
  int64_t diagonal = (int64_t)below + above, height = diagonal + below + 1;
  double complex *band = (double complex *)values_allocate(2 * height * n);
  double complex *values = matrix_load_complex(&system->values), *x = matrix_load_complex(&system->b);
  int *pivots = malloc(n * sizeof *pivots);
  bool has_memory = band && values && x && pivots;
  if (has_memory) {
    for (int row = 0; row < n; row++)
      for (int i = system->starts[row]; i < system->starts[row + 1]; i++)
        band[diagonal + row - system->columns[i] + system->columns[i] * height] += values[i];
    LAPACKE_zgbsv_work(LAPACK_COL_MAJOR, n, below, above, 1, band, (int)height, pivots, x, n);
    *system->singularity = -1;
    for (int row = n; row-- > 0;)
      if (cabs(band[diagonal + row * height]) <= system->tolerance) *system->singularity = row;
    matrix_store_complex(&system->x, x, n);
  }
  free(band);
  free(values);
  free(x);
  free(pivots);
  return has_memory ? CUDA_SUCCESS : out_of_host_memory();
}

static cusolverStatus_t solve(const char *name, cusolverSpHandle_t handle, cusparseMatDescr_t description,
                              int reordering, const sparse_system *system) {
  TRY(check_handle(handle));
  if (!library_handle_is_current(&handle->base)) return CUSOLVER_STATUS_EXECUTION_FAILED;
  REQUIRE(sparse_description_is_valid(description) && system->b.rows > 0 && system->values.rows > 0 &&
              (unsigned)reordering < REORDERINGS && system->singularity,
          CUSOLVER_STATUS_INVALID_VALUE,
          "it needs a description, positive sizes, and a reordering from 0 to 3");
  const emu_range ranges[] = {
      matrix_range(&system->values, 1),
      matrix_range(&system->b, 1),
      matrix_range(&system->x, 1),
      {.name = "the row starts", .address = system->starts, .bytes = (system->b.rows + 1) * sizeof(int)},
      {.name = "the columns", .address = system->columns, .bytes = system->values.rows * sizeof(int)}};
  /* Waiting first makes a capture fail before it can keep a pointer to the caller's stack. */
  CUresult result = emu_synchronize(handle->base.stream);
  if (result == CUDA_SUCCESS)
    result = emu_submit(handle->base.stream, &(emu_operation){.name = name,
                                                              .run = run,
                                                              .payload = system,
                                                              .payload_bytes = sizeof *system,
                                                              .ranges = ranges,
                                                              .range_count = COUNT_OF(ranges)});
  if (result == CUDA_SUCCESS) result = emu_synchronize(handle->base.stream);
  if (!emu_is_computing()) *system->singularity = -1;
  return result == CUDA_SUCCESS ? CUSOLVER_STATUS_SUCCESS : CUSOLVER_STATUS_EXECUTION_FAILED;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): `scalar` and `real` are types. */
#define ROUTINE(letter, scalar, real, type, symmetric, orthogonal)                                        \
  EMU_EXPORT cusolverStatus_t cusolverSp##letter##csrlsvqr(                                               \
      cusolverSpHandle_t handle, int m, int nnz, cusparseMatDescr_t descrA, const scalar *csrVal,         \
      const int *csrRowPtr, const int *csrColInd, const scalar *b, real tol, int reorder, scalar *x,      \
      int *singularity) {                                                                                 \
    EMU_ENTER(CUSOLVER_STATUS_EXECUTION_FAILED);                                                          \
    const sparse_system system = {.values = matrix_column_major("the values", csrVal, type, nnz, 1, nnz), \
                                  .b = matrix_column_major("b", b, type, m, 1, m),                        \
                                  .x = matrix_result("x", x, type, m, 1, m),                              \
                                  .starts = csrRowPtr,                                                    \
                                  .columns = csrColInd,                                                   \
                                  .tolerance = tol,                                                       \
                                  .singularity = singularity};                                            \
    return solve(__func__, handle, descrA, reorder, &system);                                             \
  }
/* NOLINTEND(bugprone-macro-parentheses) */

SOLVER_FOR_EACH_TYPE(ROUTINE)
