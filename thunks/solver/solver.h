/* What jaxlib's linear algebra targets have in common. Each copies a batch of column-major matrices to its
 * first result, and hands that to a routine in groups. */
#pragma once

#include "thunks/blas/cublas.h"
#include "thunks/custom_call/attributes.h"
#include "thunks/solver/cusolver.h"
#include "thunks/solver/cusparse.h"

enum { XRT_SOLVER_MOST_OPERANDS = 4, XRT_SOLVER_MOST_RESULTS = 5, XRT_LARGEST_BATCHED_JACOBI = 32 };

typedef struct xrt_solver_routine xrt_solver_routine;

typedef struct {
  const xrt_custom_call *call;
  const xrt_solver_routine *routine;
  const xrt_operand *matrices;
  xrt_type type, real_type, complex_type;
  int batch, m, n;

  /* For the routines that have them. */
  int reflectors, reflector_rows;
  cublasFillMode_t triangle;
  cublasSideMode_t side;
  cublasOperation_t operation;
  bool wants_vectors, is_thin;
} xrt_solver_problem;

/* A routine gives its workspace either in elements or in bytes. */
typedef struct {
  int group; /* The most matrices in one step. It starts as the whole batch for a batched routine, else 1. */
  int elements;
  size_t device_bytes, host_bytes;
} xrt_solver_needs;

typedef struct {
  const xrt_solver_problem *problem;
  const xrt_cusolver *cusolver;
  const xrt_cublas *cublas;
  const xrt_cusparse *cusparse;
  xrt_error *error;

  /* These are set only when `run` is called. */
  const xrt_solver_needs *needs;
  int count;
  void *operands[XRT_SOLVER_MOST_OPERANDS], *results[XRT_SOLVER_MOST_RESULTS];
  void *tables[2]; /* Device arrays of pointers to the matrices of the first two results. */
  void *work, *host_work;
  void *unused_info; /* For routines that can only report wrong arguments. */
} xrt_solver_step;

struct xrt_solver_routine {
  xrt_status (*measure)(const xrt_solver_step *step, xrt_solver_needs *needs); /* Optional. */
  xrt_status (*run)(const xrt_solver_step *step);
  size_t table_count;
  bool is_batched;
  enum { XRT_IN_CUSOLVER, XRT_IN_CUBLAS, XRT_IN_CUSPARSE } library;
  bool iterates; /* It waits for the device to see whether it has converged. */
};

/* Checks the counts, and that the first result is like the operand with the matrices. */
xrt_status xrt_solver_begin(xrt_decoder *decoder, xrt_thunk *thunk, const xrt_custom_call *call,
                            size_t operands, size_t results, size_t matrices,
                            xrt_solver_problem **out_problem);
xrt_status xrt_solver_finish(xrt_decoder *decoder, xrt_thunk *thunk, xrt_solver_problem *problem,
                             const xrt_solver_routine *routine);

/* Parts of those two, for targets that do not run through a routine. */
xrt_status xrt_solver_require_type(xrt_decoder *decoder, const xrt_custom_call *call, xrt_type type);
xrt_status xrt_solver_read_matrices(xrt_decoder *decoder, const xrt_custom_call *call, size_t operand,
                                    xrt_solver_problem *problem);
xrt_status xrt_solver_describe(xrt_decoder *decoder, const xrt_solver_problem *problem);

/* Fails unless the buffer has rows * columns elements for each matrix. */
xrt_status xrt_solver_require(xrt_decoder *decoder, const xrt_solver_problem *problem,
                              const xrt_operand *buffer, xrt_type type, int rows, int columns,
                              const char *what);
/* The last result has a status for each matrix. */
xrt_status xrt_solver_require_info(xrt_decoder *decoder, const xrt_solver_problem *problem);
/* The matrices are square, and the attribute "lower" says which triangle counts. */
xrt_status xrt_solver_decode_triangle(xrt_decoder *decoder, xrt_solver_problem *problem);

#define XRT_SOLVE_AS(step, real, complex, ...) \
  XRT_CUSOLVER_FOR((step)->problem->type, (step)->cusolver, (step)->error, real, complex, __VA_ARGS__)
#define XRT_SOLVE(step, name, ...) XRT_SOLVE_AS(step, name, name, __VA_ARGS__)

/* cuBLAS's batched factorizations win on many small matrices. */
static inline bool xrt_solver_suits_cublas(const xrt_solver_problem *problem) {
  return problem->batch > 1 && XRT_MAX(problem->m, problem->n) / problem->batch <= 128;
}

/* For cuSOLVER's routines that take their types as arguments. */
static inline cudaDataType xrt_solver_type(xrt_type type) {
  return type == XRT_TYPE_F32   ? CUDA_R_32F
         : type == XRT_TYPE_F64 ? CUDA_R_64F
         : type == XRT_TYPE_C64 ? CUDA_C_32F
                                : CUDA_C_64F;
}

#define XRT_SOLVER_WORK(step) \
  (step)->work, (step)->needs->device_bytes, (step)->host_work, (step)->needs->host_bytes
