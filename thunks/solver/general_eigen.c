/* Eigenvalues and right eigenvectors of any square matrix. The results are the destroyed matrix, the values,
 * the left and the right vectors, and a status. A real matrix gets its vectors in LAPACK's packed form. */
#include "thunks/solver/solver.h"

/* The arguments that the routine and its size query begin with. */
#define PROBLEM(step, p)                                                                          \
  (step)->cusolver->settings, CUSOLVER_EIG_MODE_NOVECTOR,                                         \
      (p)->wants_vectors ? CUSOLVER_EIG_MODE_VECTOR : CUSOLVER_EIG_MODE_NOVECTOR, (p)->n,         \
      xrt_solver_type((p)->type), (step)->results[0], (p)->n, xrt_solver_type((p)->complex_type), \
      (step)->results[1], xrt_solver_type((p)->type), (step)->results[2], (p)->n,                 \
      xrt_solver_type((p)->type), (step)->results[3], (p)->n, xrt_solver_type((p)->type)

static xrt_status measure(const xrt_solver_step *step, xrt_solver_needs *needs) {
  const xrt_cusolver_functions *functions = step->cusolver->functions;
  if (!functions->cusolverDnXgeev || !functions->cusolverDnXgeev_bufferSize) {
    return xrt_fail(step->error, XRT_UNAVAILABLE,
                    "this cuSOLVER has no cusolverDnXgeev; install version 11.7.1 or later");
  }
  return XRT_CUSOLVER(step->cusolver, step->error, cusolverDnXgeev_bufferSize, PROBLEM(step, step->problem),
                      &needs->device_bytes, &needs->host_bytes);
}

static xrt_status run(const xrt_solver_step *step) {
  return XRT_CUSOLVER(step->cusolver, step->error, cusolverDnXgeev, PROBLEM(step, step->problem),
                      XRT_SOLVER_WORK(step), step->results[4]);
}

xrt_status xrt_decode_general_eigen_call(xrt_decoder *decoder, xrt_thunk *thunk,
                                         const xrt_custom_call *call) {
  static const xrt_solver_routine routine = {.measure = measure, .run = run, .iterates = true};
  xrt_solver_problem *p;
  XRT_TRY(xrt_solver_begin(decoder, thunk, call, 1, 5, 0, &p));
  bool wants_left;
  XRT_TRY(xrt_attribute_flag(decoder, call, "left", &wants_left));
  XRT_TRY(xrt_attribute_flag(decoder, call, "right", &p->wants_vectors));
  if (p->m != p->n || wants_left)
    return xrt_malformed(decoder, "cuSOLVER takes square matrices, and finds no left vectors");
  XRT_TRY(xrt_solver_require(decoder, p, &call->results[1], p->complex_type, p->n, 1, "eigenvalue list"));
  XRT_TRY(xrt_solver_require(decoder, p, &call->results[3], p->type, p->n, p->n, "eigenvector matrix"));
  XRT_TRY(xrt_solver_require_info(decoder, p));
  return xrt_solver_finish(decoder, thunk, p, &routine);
}
