/* Reducing a Hermitian matrix to a tridiagonal one, and solving tridiagonal systems. */
#include "thunks/solver/solver.h"

static xrt_status measure_reduction(const xrt_solver_step *step, xrt_solver_needs *needs) {
  const xrt_solver_problem *p = step->problem;
  return XRT_SOLVE_AS(step, sytrd_bufferSize, hetrd_bufferSize, p->triangle, p->n, NULL, p->n, NULL, NULL,
                      NULL, &needs->elements);
}

static xrt_status reduce(const xrt_solver_step *step) {
  const xrt_solver_problem *p = step->problem;
  return XRT_SOLVE_AS(step, sytrd, hetrd, p->triangle, p->n, step->results[0], p->n, step->results[1],
                      step->results[2], step->results[3], step->work, step->needs->elements,
                      step->results[4]);
}

xrt_status xrt_decode_tridiagonalize_call(xrt_decoder *decoder, xrt_thunk *thunk,
                                          const xrt_custom_call *call) {
  static const xrt_solver_routine routine = {.measure = measure_reduction, .run = reduce};
  xrt_solver_problem *p;
  XRT_TRY(xrt_solver_begin(decoder, thunk, call, 1, 5, 0, &p));
  XRT_TRY(xrt_solver_decode_triangle(decoder, p));
  int gaps = XRT_MAX(p->n - 1, 0);
  XRT_TRY(xrt_solver_require(decoder, p, &call->results[1], p->real_type, p->n, 1, "diagonal"));
  XRT_TRY(xrt_solver_require(decoder, p, &call->results[2], p->real_type, gaps, 1, "off-diagonal"));
  XRT_TRY(xrt_solver_require(decoder, p, &call->results[3], p->type, gaps, 1, "tau"));
  XRT_TRY(xrt_solver_require_info(decoder, p));
  return xrt_solver_finish(decoder, thunk, p, &routine);
}

/* The operands are the three diagonals, from the lowest, and then the right-hand sides. */
enum { RIGHT_HAND_SIDES = 3, LEAST_ROWS = 3 };

#define SOLVE(step, name, ...) \
  XRT_CUSPARSE_FOR((step)->problem->type, (step)->cusparse, (step)->error, name, __VA_ARGS__)
#define SYSTEM(step) (step)->operands[0], (step)->operands[1], (step)->operands[2], (step)->results[0]

static xrt_status measure_solve(const xrt_solver_step *step, xrt_solver_needs *needs) {
  const xrt_solver_problem *p = step->problem;
  return SOLVE(step, gtsv2_bufferSizeExt, p->m, p->n, SYSTEM(step), p->m, &needs->device_bytes);
}

static xrt_status solve(const xrt_solver_step *step) {
  const xrt_solver_problem *p = step->problem;
  return SOLVE(step, gtsv2, p->m, p->n, SYSTEM(step), p->m, step->work);
}

static xrt_status measure_batched_solve(const xrt_solver_step *step, xrt_solver_needs *needs) {
  const xrt_solver_problem *p = step->problem;
  return SOLVE(step, gtsv2StridedBatch_bufferSizeExt, p->m, SYSTEM(step), p->batch, p->m,
               &needs->device_bytes);
}

static xrt_status batched_solve(const xrt_solver_step *step) {
  const xrt_solver_problem *p = step->problem;
  return SOLVE(step, gtsv2StridedBatch, p->m, SYSTEM(step), step->count, p->m, step->work);
}

xrt_status xrt_decode_tridiagonal_solve_call(xrt_decoder *decoder, xrt_thunk *thunk,
                                             const xrt_custom_call *call) {
  static const xrt_solver_routine single = {
      .measure = measure_solve, .run = solve, .library = XRT_IN_CUSPARSE};
  static const xrt_solver_routine batched = {
      .measure = measure_batched_solve, .run = batched_solve, .is_batched = true, .library = XRT_IN_CUSPARSE};
  xrt_solver_problem *p;
  XRT_TRY(xrt_solver_begin(decoder, thunk, call, RIGHT_HAND_SIDES + 1, 1, RIGHT_HAND_SIDES, &p));
  if (p->m < LEAST_ROWS)
    return xrt_malformed(decoder, "cuSPARSE solves no system of fewer than %d rows", LEAST_ROWS);
  for (size_t i = 0; i < RIGHT_HAND_SIDES; i++) {
    XRT_TRY(xrt_solver_require(decoder, p, &call->operands[i], p->type, p->m, 1, "diagonal"));
  }
  /* The choice is jaxlib's. Only the single routine pivots. */
  return xrt_solver_finish(decoder, thunk, p, p->batch > 1 && p->n == 1 ? &batched : &single);
}
