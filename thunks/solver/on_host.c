/* What cuSOLVER lacks and jaxlib therefore gives to LAPACK on the host: left eigenvectors, and QR with column
 * pivoting. Matrices are column-major. */
#include <limits.h>
#include <math.h>

#include "thunks/solver/lapack.h"
#include "thunks/solver/solver.h"
#include "thunks/support/staging/staging.h"

/* Workspace for each row or column. LAPACK needs at most 4, and takes larger blocks if it has more. */
enum { WORK_PER_COLUMN = 130, REAL_WORK_PER_COLUMN = 2, MOST_BUFFERS = 6 };

/* What jaxlib reports for a matrix with an infinity or a NaN, on which LAPACK would stop the process. */
enum { NOT_FINITE = -4 };

typedef struct host_problem host_problem;

typedef struct {
  const xrt_lapack *lapack;
  xrt_staged_arrays arrays;
  void *work, *real_work;
  char *packed_vectors; /* The left, then the right eigenvectors of a real matrix. */
} host_state;

struct host_problem {
  xrt_solver_problem sizes;
  xrt_staging staging;
  bool is_complex, is_double, wants_left, wants_right;
  int work_count;
  /* Gets one matrix of each operand and result. */
  void (*solve)(const host_problem *problem, const host_state *state, void *const *buffers);
};

static double real_at(const host_problem *problem, const void *reals, size_t index) {
  return problem->is_double ? ((const double *)reals)[index] : ((const float *)reals)[index];
}

static void set_real(const host_problem *problem, void *reals, size_t index, double value) {
  if (problem->is_double) {
    ((double *)reals)[index] = value;
  } else {
    ((float *)reals)[index] = (float)value;
  }
}

static size_t matrix_bytes(const host_problem *problem) {
  return (size_t)problem->sizes.m * (size_t)problem->sizes.n * xrt_type_size(problem->sizes.type);
}

static bool is_finite(const host_problem *problem, const void *matrix) {
  for (size_t i = matrix_bytes(problem) / xrt_type_size(problem->sizes.real_type); i-- > 0;) {
    if (!isfinite(real_at(problem, matrix, i))) return false;
  }
  return true;
}

/* LAPACK keeps the vectors of a conjugate pair of eigenvalues as a real and an imaginary column. */
static void unpack_vectors(const host_problem *problem, const void *imaginary_parts, const void *packed,
                           void *vectors) {
  size_t n = (size_t)problem->sizes.n;
  for (size_t column = 0; column < n; column++) {
    double part = real_at(problem, imaginary_parts, column);
    bool is_first = part > 0 && column + 1 < n, is_second = part < 0 && column > 0;
    size_t start = (column - is_second) * n;
    for (size_t row = 0; row < n; row++) {
      double imaginary = is_first || is_second ? real_at(problem, packed, start + n + row) : 0;
      set_real(problem, vectors, 2 * (column * n + row), real_at(problem, packed, start + row));
      set_real(problem, vectors, 2 * (column * n + row) + 1, is_second ? -imaginary : imaginary);
    }
  }
}

/* The results are the eigenvalues, as two parts if the matrix is real; both sets of vectors; and a status. */
static void solve_eigen(const host_problem *problem, const host_state *state, void *const *buffers) {
  const int *n = &problem->sizes.n;
  const char *left = problem->wants_left ? "V" : "N", *right = problem->wants_right ? "V" : "N";
  int *info = buffers[problem->is_complex ? 4 : 5];
  if (!is_finite(problem, buffers[0])) {
    *info = NOT_FINITE;
  } else if (problem->is_complex) {
    state->lapack->complex_geev[problem->is_double](left, right, n, buffers[0], n, buffers[1], buffers[2], n,
                                                    buffers[3], n, state->work, &problem->work_count,
                                                    state->real_work, info, 1, 1);
  } else {
    char *packed_left = state->packed_vectors, *packed_right = packed_left + matrix_bytes(problem);
    state->lapack->real_geev[problem->is_double](left, right, n, buffers[0], n, buffers[1], buffers[2],
                                                 packed_left, n, packed_right, n, state->work,
                                                 &problem->work_count, info, 1, 1);
    if (problem->wants_left && !*info) unpack_vectors(problem, buffers[2], packed_left, buffers[3]);
    if (problem->wants_right && !*info) unpack_vectors(problem, buffers[2], packed_right, buffers[4]);
  }
}

/* The operands are the matrix and the columns to put first. The results are both again, and tau. */
static void solve_pivoted_qr(const host_problem *problem, const host_state *state, void *const *buffers) {
  const int *m = &problem->sizes.m, *n = &problem->sizes.n;
  int unused_info;
  memcpy(buffers[2], buffers[0], matrix_bytes(problem));
  memcpy(buffers[3], buffers[1], (size_t)*n * sizeof(int32_t));
  if (problem->is_complex) {
    state->lapack->complex_geqp3[problem->is_double](m, n, buffers[2], m, buffers[3], buffers[4], state->work,
                                                     &problem->work_count, state->real_work, &unused_info);
  } else {
    state->lapack->real_geqp3[problem->is_double](m, n, buffers[2], m, buffers[3], buffers[4], state->work,
                                                  &problem->work_count, &unused_info);
  }
}

static xrt_status prepare(xrt_preparer *preparer, const xrt_thunk *thunk, const void *loaded,
                          void **out_state) {
  const host_problem *problem = thunk->data;
  xrt_arena *arena = &preparer->scope->arena;
  size_t element = xrt_type_size(problem->sizes.type);
  XRT_THUNK_STATE(preparer, out_state, host_state, state);
  XRT_TRY(xrt_device_library(preparer->scope->device, &xrt_lapack_library, (const void **)&state->lapack,
                             preparer->error));
  state->work = xrt_arena_allocate(arena, (size_t)problem->work_count, element);
  state->real_work = xrt_arena_allocate(arena, REAL_WORK_PER_COLUMN * (size_t)problem->sizes.n, element);
  state->packed_vectors = xrt_arena_allocate(
      arena, problem->solve == solve_eigen && !problem->is_complex ? 2 : 0, matrix_bytes(problem));
  if (!state->work || !state->real_work || !state->packed_vectors) return xrt_fail_memory(preparer->error);
  return xrt_staging_prepare(preparer, &problem->staging, &state->arrays);
}

static xrt_status enqueue(xrt_run *run, const xrt_thunk *thunk) {
  const host_problem *problem = thunk->data;
  const host_state *state = xrt_prepared(run, thunk);
  const xrt_staging *staging = &problem->staging;
  size_t count = staging->argument_count + staging->result_count, batch = (size_t)problem->sizes.batch;
  XRT_TRY(xrt_staging_fetch(run, staging, &state->arrays));
  XRT_TRY(xrt_run_synchronize(run));
  for (size_t i = staging->argument_count; i < count; i++)
    memset(state->arrays.data[i], 0, staging->buffers[i].tensor.size);
  for (size_t matrix = 0; matrix < batch && matrix_bytes(problem); matrix++) {
    void *buffers[MOST_BUFFERS] = {0};
    for (size_t i = 0; i < count; i++) {
      buffers[i] = (char *)state->arrays.data[i] + matrix * (staging->buffers[i].tensor.size / batch);
    }
    problem->solve(problem, state, buffers);
  }
  return xrt_staging_send(run, staging, &state->arrays);
}

static xrt_status begin(xrt_decoder *decoder, xrt_thunk *thunk, const xrt_custom_call *call,
                        host_problem **out_problem) {
  static const xrt_thunk_kind kind = {.name = XRT_CUSTOM_CALL, .prepare = prepare, .enqueue = enqueue};
  thunk->kind = &kind;
  thunk->host_reason = "calls LAPACK on the host, as jaxlib does";
  XRT_THUNK_DATA(decoder, thunk, host_problem, problem);
  *out_problem = problem;
  xrt_solver_problem *sizes = &problem->sizes;
  XRT_TRY(xrt_solver_read_matrices(decoder, call, 0, sizes));
  if (sizes->n >= INT_MAX / WORK_PER_COLUMN)
    return xrt_malformed(decoder, "its matrices are too wide for LAPACK");
  problem->work_count = WORK_PER_COLUMN * (sizes->n + 1);
  problem->is_complex = sizes->type != sizes->real_type;
  problem->is_double = sizes->real_type == XRT_TYPE_F64;
  XRT_TRY(
      xrt_staging_plan(decoder, call->operands, call->operand_count, call->result_count, &problem->staging));
  /* LAPACK takes the matrices in the layout that they have. */
  for (size_t i = 0; i < problem->staging.argument_count + problem->staging.result_count; i++) {
    problem->staging.buffers[i].tensor.is_plain = true;
  }
  XRT_TRY(xrt_solver_describe(decoder, sizes));
  return xrt_decode_needs(decoder, "LAPACK");
}

xrt_status xrt_decode_host_eigen_call(xrt_decoder *decoder, xrt_thunk *thunk, const xrt_custom_call *call) {
  size_t value_parts = strstr(call->target, "real") ? 2 : 1;
  XRT_TRY(xrt_call_require_counts(decoder, call, 1, value_parts + 3));
  host_problem *problem;
  XRT_TRY(begin(decoder, thunk, call, &problem));
  const xrt_solver_problem *p = &problem->sizes;
  if (p->m != p->n || problem->is_complex != (value_parts == 1)) {
    return xrt_malformed(decoder, "its matrices are not square, or not of its kind");
  }
  for (size_t i = 0; i < value_parts; i++) {
    XRT_TRY(xrt_solver_require(decoder, p, &call->results[i], p->type, p->n, 1, "eigenvalue list"));
  }
  for (size_t i = value_parts; i < value_parts + 2; i++) {
    XRT_TRY(
        xrt_solver_require(decoder, p, &call->results[i], p->complex_type, p->n, p->n, "eigenvector matrix"));
  }
  XRT_TRY(xrt_solver_require_info(decoder, p));
  problem->solve = solve_eigen;
  XRT_TRY(xrt_attribute_flag(decoder, call, "left", &problem->wants_left));
  return xrt_attribute_flag(decoder, call, "right", &problem->wants_right);
}

xrt_status xrt_decode_pivoted_qr_call(xrt_decoder *decoder, xrt_thunk *thunk, const xrt_custom_call *call) {
  XRT_TRY(xrt_call_require_counts(decoder, call, 2, 3));
  host_problem *problem;
  XRT_TRY(begin(decoder, thunk, call, &problem));
  const xrt_solver_problem *p = &problem->sizes;
  problem->solve = solve_pivoted_qr;
  XRT_TRY(xrt_solver_require(decoder, p, &call->operands[1], XRT_TYPE_S32, p->n, 1, "pivot list"));
  XRT_TRY(xrt_solver_require(decoder, p, &call->results[0], p->type, p->m, p->n, "output"));
  XRT_TRY(xrt_solver_require(decoder, p, &call->results[1], XRT_TYPE_S32, p->n, 1, "pivot output"));
  return xrt_solver_require(decoder, p, &call->results[2], p->type, XRT_MIN(p->m, p->n), 1, "tau");
}
