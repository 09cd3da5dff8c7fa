/* Cholesky and LU. Batches take the same routines as in jaxlib. */
#include "thunks/solver/solver.h"

static xrt_status measure_cholesky(const xrt_solver_step *step, xrt_solver_needs *needs) {
  const xrt_solver_problem *p = step->problem;
  return XRT_SOLVE(step, potrf_bufferSize, p->triangle, p->n, NULL, p->n, &needs->elements);
}

static xrt_status cholesky(const xrt_solver_step *step) {
  const xrt_solver_problem *p = step->problem;
  return XRT_SOLVE(step, potrf, p->triangle, p->n, step->results[0], p->n, step->work, step->needs->elements,
                   step->results[1]);
}

static xrt_status batched_cholesky(const xrt_solver_step *step) {
  const xrt_solver_problem *p = step->problem;
  return XRT_SOLVE(step, potrfBatched, p->triangle, p->n, step->tables[0], p->n, step->results[1],
                   step->count);
}

xrt_status xrt_decode_cholesky_call(xrt_decoder *decoder, xrt_thunk *thunk, const xrt_custom_call *call) {
  static const xrt_solver_routine single = {.measure = measure_cholesky, .run = cholesky};
  static const xrt_solver_routine batched = {.run = batched_cholesky, .table_count = 1, .is_batched = true};
  xrt_solver_problem *p;
  XRT_TRY(xrt_solver_begin(decoder, thunk, call, 1, 2, 0, &p));
  XRT_TRY(xrt_solver_decode_triangle(decoder, p));
  XRT_TRY(xrt_solver_require_info(decoder, p));
  /* The batched routine works in the other triangle, so checks must not take what it writes for numbers. */
  for (size_t i = 0; i < thunk->use_count && p->batch > 1; i++) thunk->uses[i].slice.type = XRT_TYPE_INVALID;
  return xrt_solver_finish(decoder, thunk, p, p->batch > 1 ? &batched : &single);
}

static xrt_status measure_lu(const xrt_solver_step *step, xrt_solver_needs *needs) {
  const xrt_solver_problem *p = step->problem;
  return XRT_SOLVE(step, getrf_bufferSize, p->m, p->n, NULL, p->m, &needs->elements);
}

static xrt_status lu(const xrt_solver_step *step) {
  const xrt_solver_problem *p = step->problem;
  return XRT_SOLVE(step, getrf, p->m, p->n, step->results[0], p->m, step->work, step->results[1],
                   step->results[2]);
}

static xrt_status batched_lu(const xrt_solver_step *step) {
  const xrt_solver_problem *p = step->problem;
  return XRT_CUBLAS_FOR(p->type, step->cublas, step->error, getrfBatched, p->n, step->tables[0], p->n,
                        step->results[1], step->results[2], step->count);
}

xrt_status xrt_decode_lu_call(xrt_decoder *decoder, xrt_thunk *thunk, const xrt_custom_call *call) {
  static const xrt_solver_routine single = {.measure = measure_lu, .run = lu};
  static const xrt_solver_routine batched = {
      .run = batched_lu, .table_count = 1, .is_batched = true, .library = XRT_IN_CUBLAS};
  xrt_solver_problem *p;
  XRT_TRY(xrt_solver_begin(decoder, thunk, call, 1, 3, 0, &p));
  XRT_TRY(
      xrt_solver_require(decoder, p, &call->results[1], XRT_TYPE_S32, XRT_MIN(p->m, p->n), 1, "pivot list"));
  XRT_TRY(xrt_solver_require_info(decoder, p));
  return xrt_solver_finish(decoder, thunk, p,
                           p->m == p->n && xrt_solver_suits_cublas(p) ? &batched : &single);
}
