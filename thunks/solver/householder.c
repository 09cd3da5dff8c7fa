/* QR: finding Householder reflectors, forming their product Q, and multiplying by it. */
#include "thunks/solver/solver.h"

static xrt_status measure_qr(const xrt_solver_step *step, xrt_solver_needs *needs) {
  const xrt_solver_problem *p = step->problem;
  return XRT_SOLVE(step, geqrf_bufferSize, p->m, p->n, NULL, p->m, &needs->elements);
}

static xrt_status qr(const xrt_solver_step *step) {
  const xrt_solver_problem *p = step->problem;
  return XRT_SOLVE(step, geqrf, p->m, p->n, step->results[0], p->m, step->results[1], step->work,
                   step->needs->elements, step->unused_info);
}

static xrt_status batched_qr(const xrt_solver_step *step) {
  const xrt_solver_problem *p = step->problem;
  int unused_info; /* geqrfBatched writes its status to host memory. */
  return XRT_CUBLAS_FOR(p->type, step->cublas, step->error, geqrfBatched, p->m, p->n, step->tables[0], p->m,
                        step->tables[1], &unused_info, step->count);
}

xrt_status xrt_decode_qr_call(xrt_decoder *decoder, xrt_thunk *thunk, const xrt_custom_call *call) {
  static const xrt_solver_routine single = {.measure = measure_qr, .run = qr};
  static const xrt_solver_routine batched = {
      .run = batched_qr, .table_count = 2, .is_batched = true, .library = XRT_IN_CUBLAS};
  xrt_solver_problem *p;
  XRT_TRY(xrt_solver_begin(decoder, thunk, call, 1, 2, 0, &p));
  XRT_TRY(xrt_solver_require(decoder, p, &call->results[1], p->type, XRT_MIN(p->m, p->n), 1, "tau"));
  return xrt_solver_finish(decoder, thunk, p, xrt_solver_suits_cublas(p) ? &batched : &single);
}

/* The first two operands are reflectors, in columns of `rows` elements, and their scales. */
static xrt_status decode_reflectors(xrt_decoder *decoder, xrt_solver_problem *p, int rows) {
  const xrt_operand *operands = p->call->operands;
  int batch;
  int dimensions[2];
  XRT_TRY(xrt_call_split_batch(decoder, &operands[0], 2, &batch, dimensions));
  XRT_TRY(xrt_call_split_batch(decoder, &operands[1], 1, &batch, &p->reflectors));
  if (p->reflectors > XRT_MIN(rows, dimensions[1]))
    return xrt_malformed(decoder, "it has too many reflectors");
  p->reflector_rows = rows;
  XRT_TRY(xrt_solver_require(decoder, p, &operands[0], p->type, rows, dimensions[1], "reflector matrix"));
  return xrt_solver_require(decoder, p, &operands[1], p->type, p->reflectors, 1, "tau");
}

static xrt_status measure_form_q(const xrt_solver_step *step, xrt_solver_needs *needs) {
  const xrt_solver_problem *p = step->problem;
  return XRT_SOLVE_AS(step, orgqr_bufferSize, ungqr_bufferSize, p->m, p->n, p->reflectors, NULL, p->m, NULL,
                      &needs->elements);
}

static xrt_status form_q(const xrt_solver_step *step) {
  const xrt_solver_problem *p = step->problem;
  return XRT_SOLVE_AS(step, orgqr, ungqr, p->m, p->n, p->reflectors, step->results[0], p->m,
                      step->operands[1], step->work, step->needs->elements, step->unused_info);
}

xrt_status xrt_decode_form_q_call(xrt_decoder *decoder, xrt_thunk *thunk, const xrt_custom_call *call) {
  static const xrt_solver_routine routine = {.measure = measure_form_q, .run = form_q};
  xrt_solver_problem *p;
  XRT_TRY(xrt_solver_begin(decoder, thunk, call, 2, 1, 0, &p));
  if (p->n > p->m) return xrt_malformed(decoder, "its matrices have more columns than rows");
  XRT_TRY(decode_reflectors(decoder, p, p->m));
  return xrt_solver_finish(decoder, thunk, p, &routine);
}

static xrt_status measure_apply_q(const xrt_solver_step *step, xrt_solver_needs *needs) {
  const xrt_solver_problem *p = step->problem;
  return XRT_SOLVE_AS(step, ormqr_bufferSize, unmqr_bufferSize, p->side, p->operation, p->m, p->n,
                      p->reflectors, NULL, p->reflector_rows, NULL, NULL, p->m, &needs->elements);
}

static xrt_status apply_q(const xrt_solver_step *step) {
  const xrt_solver_problem *p = step->problem;
  return XRT_SOLVE_AS(step, ormqr, unmqr, p->side, p->operation, p->m, p->n, p->reflectors, step->operands[0],
                      p->reflector_rows, step->operands[1], step->results[0], p->m, step->work,
                      step->needs->elements, step->unused_info);
}

xrt_status xrt_decode_apply_q_call(xrt_decoder *decoder, xrt_thunk *thunk, const xrt_custom_call *call) {
  static const xrt_solver_routine routine = {.measure = measure_apply_q, .run = apply_q};
  xrt_solver_problem *p;
  XRT_TRY(xrt_solver_begin(decoder, thunk, call, 3, 1, 2, &p));
  bool is_left;
  bool is_adjoint;
  XRT_TRY(xrt_attribute_flag(decoder, call, "left", &is_left));
  XRT_TRY(xrt_attribute_flag(decoder, call, "transpose", &is_adjoint));
  p->side = is_left ? CUBLAS_SIDE_LEFT : CUBLAS_SIDE_RIGHT;
  p->operation = !is_adjoint ? CUBLAS_OP_N : p->type == p->real_type ? CUBLAS_OP_T : CUBLAS_OP_C;
  XRT_TRY(decode_reflectors(decoder, p, is_left ? p->m : p->n));
  return xrt_solver_finish(decoder, thunk, p, &routine);
}
