/* Eigenvalues and eigenvectors of Hermitian matrices. The results are the vectors, the values and a status.
 */
#include <limits.h>

#include "thunks/solver/solver.h"

/* Values of the attribute "algorithm". */
enum { AUTOMATIC = 0, JACOBI = 2 };

/* jaxlib keeps cuSOLVER's batches below this. */
enum { LARGEST_GROUP = 32768 };

static xrt_status measure_jacobi(const xrt_solver_step *step, xrt_solver_needs *needs) {
  const xrt_solver_problem *p = step->problem;
  syevjInfo_t settings = step->cusolver->eigen_settings;
  if (p->batch == 1 || p->n > XRT_LARGEST_BATCHED_JACOBI) {
    return XRT_SOLVE_AS(step, syevj_bufferSize, heevj_bufferSize, CUSOLVER_EIG_MODE_VECTOR, p->triangle, p->n,
                        NULL, p->n, NULL, &needs->elements, settings);
  }
  needs->group = p->batch;
  return XRT_SOLVE_AS(step, syevjBatched_bufferSize, heevjBatched_bufferSize, CUSOLVER_EIG_MODE_VECTOR,
                      p->triangle, p->n, NULL, p->n, NULL, &needs->elements, settings, needs->group);
}

static xrt_status jacobi(const xrt_solver_step *step) {
  const xrt_solver_problem *p = step->problem;
#define ARGUMENTS                                                                                    \
  CUSOLVER_EIG_MODE_VECTOR, p->triangle, p->n, step->results[0], p->n, step->results[1], step->work, \
      step->needs->elements, step->results[2], step->cusolver->eigen_settings
  return step->needs->group == 1 ? XRT_SOLVE_AS(step, syevj, heevj, ARGUMENTS)
                                 : XRT_SOLVE_AS(step, syevjBatched, heevjBatched, ARGUMENTS, step->count);
#undef ARGUMENTS
}

/* The arguments that both tridiagonal routines and their size queries begin with. */
#define PROBLEM(step, p)                                                                                   \
  (step)->cusolver->settings, CUSOLVER_EIG_MODE_VECTOR, (p)->triangle, (p)->n, xrt_solver_type((p)->type), \
      (step)->results[0], (p)->n, xrt_solver_type((p)->real_type), (step)->results[1],                     \
      xrt_solver_type((p)->type)

static bool has_batched_routine(const xrt_solver_step *step) {
  const xrt_cusolver_functions *functions = step->cusolver->functions;
  size_t size = (size_t)step->problem->n * (size_t)step->problem->n * xrt_type_size(step->problem->type);
  return functions->cusolverDnXsyevBatched && functions->cusolverDnXsyevBatched_bufferSize &&
         size <= INT_MAX / 2;
}

static xrt_status measure_tridiagonal(const xrt_solver_step *step, xrt_solver_needs *needs) {
  const xrt_solver_problem *p = step->problem;
  if (!has_batched_routine(step)) {
    return XRT_CUSOLVER(step->cusolver, step->error, cusolverDnXsyevd_bufferSize, PROBLEM(step, p),
                        &needs->device_bytes, &needs->host_bytes);
  }
  int fitting = INT_MAX / (p->n * p->n * (int)xrt_type_size(p->type));
  needs->group = XRT_MIN(p->batch, XRT_MIN(fitting, LARGEST_GROUP));
  return XRT_CUSOLVER(step->cusolver, step->error, cusolverDnXsyevBatched_bufferSize, PROBLEM(step, p),
                      &needs->device_bytes, &needs->host_bytes, needs->group);
}

static xrt_status tridiagonal(const xrt_solver_step *step) {
  const xrt_solver_problem *p = step->problem;
  if (!has_batched_routine(step)) {
    return XRT_CUSOLVER(step->cusolver, step->error, cusolverDnXsyevd, PROBLEM(step, p),
                        XRT_SOLVER_WORK(step), step->results[2]);
  }
  return XRT_CUSOLVER(step->cusolver, step->error, cusolverDnXsyevBatched, PROBLEM(step, p),
                      XRT_SOLVER_WORK(step), step->results[2], step->count);
}

xrt_status xrt_decode_eigen_call(xrt_decoder *decoder, xrt_thunk *thunk, const xrt_custom_call *call) {
  static const xrt_solver_routine by_jacobi = {.measure = measure_jacobi, .run = jacobi, .iterates = true};
  static const xrt_solver_routine by_tridiagonal = {
      .measure = measure_tridiagonal, .run = tridiagonal, .iterates = true};
  xrt_solver_problem *p;
  XRT_TRY(xrt_solver_begin(decoder, thunk, call, 1, 3, 0, &p));
  XRT_TRY(xrt_solver_decode_triangle(decoder, p));
  XRT_TRY(xrt_solver_require(decoder, p, &call->results[1], p->real_type, p->n, 1, "eigenvalue list"));
  XRT_TRY(xrt_solver_require_info(decoder, p));
  int64_t algorithm;
  XRT_TRY(xrt_attribute_integer(decoder, call, "algorithm", &algorithm));
  bool is_jacobi = algorithm == JACOBI || (algorithm == AUTOMATIC && p->n <= XRT_LARGEST_BATCHED_JACOBI);
  return xrt_solver_finish(decoder, thunk, p, is_jacobi ? &by_jacobi : &by_tridiagonal);
}
