/* Singular value decompositions, by three methods. The results are the overwritten input, the values, U, V
 * and a status. */
#include "thunks/solver/solver.h"

static cusolverEigMode_t job_of(const xrt_solver_problem *p) {
  return p->wants_vectors ? CUSOLVER_EIG_MODE_VECTOR : CUSOLVER_EIG_MODE_NOVECTOR;
}

static xrt_status decode_problem(xrt_decoder *decoder, xrt_thunk *thunk, const xrt_custom_call *call,
                                 xrt_solver_problem **out_problem) {
  XRT_TRY(xrt_solver_begin(decoder, thunk, call, 1, 5, 0, out_problem));
  xrt_solver_problem *p = *out_problem;
  bool is_full;
  XRT_TRY(xrt_attribute_flag(decoder, call, "full_matrices", &is_full));
  XRT_TRY(xrt_attribute_flag(decoder, call, "compute_uv", &p->wants_vectors));
  p->is_thin = !is_full;
  /* The first result is the copy of the input that cuSOLVER destroys. */
  XRT_TRY(xrt_decode_workspace(decoder, call->results[0].slice));
  XRT_TRY(
      xrt_solver_require(decoder, p, &call->results[1], p->real_type, XRT_MIN(p->m, p->n), 1, "value list"));
  return xrt_solver_require_info(decoder, p);
}

static xrt_status require_vectors(xrt_decoder *decoder, const xrt_solver_problem *p) {
  int rank = XRT_MIN(p->m, p->n);
  XRT_TRY(xrt_solver_require(decoder, p, &p->call->results[2], p->type, p->m, p->is_thin ? rank : p->m, "U"));
  return xrt_solver_require(decoder, p, &p->call->results[3], p->type, p->n, p->is_thin ? rank : p->n, "V");
}

/* ---- Jacobi ---- */

#define MATRICES(step, p)                                                                     \
  (p)->m, (p)->n, (step)->results[0], (p)->m, (step)->results[1], (step)->results[2], (p)->m, \
      (step)->results[3], (p)->n

static xrt_status measure_jacobi(const xrt_solver_step *step, xrt_solver_needs *needs) {
  const xrt_solver_problem *p = step->problem;
  gesvdjInfo_t settings = step->cusolver->singular_settings;
  /* The batched routine gives full matrices, which for a square input are also the thin ones. */
  if (p->batch == 1 || XRT_MAX(p->m, p->n) > XRT_LARGEST_BATCHED_JACOBI || (p->is_thin && p->m != p->n)) {
    return XRT_SOLVE(step, gesvdj_bufferSize, job_of(p), p->is_thin, MATRICES(step, p), &needs->elements,
                     settings);
  }
  needs->group = p->batch;
  return XRT_SOLVE(step, gesvdjBatched_bufferSize, job_of(p), MATRICES(step, p), &needs->elements, settings,
                   needs->group);
}

static xrt_status jacobi(const xrt_solver_step *step) {
  const xrt_solver_problem *p = step->problem;
  gesvdjInfo_t settings = step->cusolver->singular_settings;
  if (step->needs->group == 1) {
    return XRT_SOLVE(step, gesvdj, job_of(p), p->is_thin, MATRICES(step, p), step->work,
                     step->needs->elements, step->results[4], settings);
  }
  return XRT_SOLVE(step, gesvdjBatched, job_of(p), MATRICES(step, p), step->work, step->needs->elements,
                   step->results[4], settings, step->count);
}

xrt_status xrt_decode_jacobi_svd_call(xrt_decoder *decoder, xrt_thunk *thunk, const xrt_custom_call *call) {
  static const xrt_solver_routine routine = {.measure = measure_jacobi, .run = jacobi, .iterates = true};
  xrt_solver_problem *p;
  XRT_TRY(decode_problem(decoder, thunk, call, &p));
  XRT_TRY(require_vectors(decoder, p));
  return xrt_solver_finish(decoder, thunk, p, &routine);
}

/* ---- QR iteration, which takes tall matrices and gives the adjoint of V ---- */

#define TYPED_MATRICES(step, p)                                                                            \
  (p)->m, (p)->n, xrt_solver_type((p)->type), (step)->results[0], (p)->m, xrt_solver_type((p)->real_type), \
      (step)->results[1], xrt_solver_type((p)->type), (step)->results[2], (p)->m,                          \
      xrt_solver_type((p)->type), (step)->results[3], (p)->n, xrt_solver_type((p)->type)

static signed char letter_of(const xrt_solver_problem *p) {
  return (signed char)(!p->wants_vectors ? 'N' : p->is_thin ? 'S' : 'A');
}

static xrt_status measure_qr(const xrt_solver_step *step, xrt_solver_needs *needs) {
  const xrt_solver_problem *p = step->problem;
  return XRT_CUSOLVER(step->cusolver, step->error, cusolverDnXgesvd_bufferSize, step->cusolver->settings,
                      letter_of(p), letter_of(p), TYPED_MATRICES(step, p), &needs->device_bytes,
                      &needs->host_bytes);
}

static xrt_status qr(const xrt_solver_step *step) {
  const xrt_solver_problem *p = step->problem;
  return XRT_CUSOLVER(step->cusolver, step->error, cusolverDnXgesvd, step->cusolver->settings, letter_of(p),
                      letter_of(p), TYPED_MATRICES(step, p), XRT_SOLVER_WORK(step), step->results[4]);
}

xrt_status xrt_decode_qr_svd_call(xrt_decoder *decoder, xrt_thunk *thunk, const xrt_custom_call *call) {
  static const xrt_solver_routine routine = {.measure = measure_qr, .run = qr, .iterates = true};
  xrt_solver_problem *p;
  XRT_TRY(decode_problem(decoder, thunk, call, &p));
  /* JAX lays a wide matrix out by rows, which makes it a tall one. */
  bool is_transposed;
  XRT_TRY(xrt_attribute_flag(decoder, call, "transposed", &is_transposed));
  if (is_transposed) {
    int rows = p->m;
    p->m = p->n;
    p->n = rows;
  }
  if (p->n > p->m) return xrt_malformed(decoder, "its matrices have more columns than rows");
  if (p->wants_vectors) XRT_TRY(require_vectors(decoder, p));
  return xrt_solver_finish(decoder, thunk, p, &routine);
}

/* ---- Polar decomposition ---- */

static xrt_status measure_polar(const xrt_solver_step *step, xrt_solver_needs *needs) {
  const xrt_solver_problem *p = step->problem;
  return XRT_CUSOLVER(step->cusolver, step->error, cusolverDnXgesvdp_bufferSize, step->cusolver->settings,
                      job_of(p), p->is_thin, TYPED_MATRICES(step, p), &needs->device_bytes,
                      &needs->host_bytes);
}

static xrt_status polar(const xrt_solver_step *step) {
  const xrt_solver_problem *p = step->problem;
  double perturbation;
  return XRT_CUSOLVER(step->cusolver, step->error, cusolverDnXgesvdp, step->cusolver->settings, job_of(p),
                      p->is_thin, TYPED_MATRICES(step, p), XRT_SOLVER_WORK(step), step->results[4],
                      &perturbation);
}

xrt_status xrt_decode_polar_svd_call(xrt_decoder *decoder, xrt_thunk *thunk, const xrt_custom_call *call) {
  static const xrt_solver_routine routine = {.measure = measure_polar, .run = polar, .iterates = true};
  xrt_solver_problem *p;
  XRT_TRY(decode_problem(decoder, thunk, call, &p));
  if (p->wants_vectors) XRT_TRY(require_vectors(decoder, p));
  return xrt_solver_finish(decoder, thunk, p, &routine);
}
