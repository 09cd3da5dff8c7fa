/* A x = b for a sparse matrix in compressed rows, by cuSOLVER's QR. */
#include "runtime/thunk/loader.h"
#include "thunks/solver/solver.h"

enum { VALUES, COLUMNS, ROW_STARTS, RIGHT_HAND_SIDE, OPERAND_COUNT };

typedef struct {
  const xrt_custom_call *call;
  int size, nonzero_count, reordering;
  double tolerance;
} sparse_problem;

typedef struct {
  const xrt_cusolver *cusolver;
  const xrt_cusparse *cusparse;
  cusolverSpHandle_t handle;
  CUdeviceptr structure; /* In pinned memory: the row starts, and then the columns. */
} sparse_state;

static void destroy_handle(xrt_scope *scope, void *object) {
  const sparse_state *state = object;
  (void)state->cusolver->functions->cusolverSpDestroy(state->handle);
}

static xrt_status prepare(xrt_preparer *preparer, const xrt_thunk *thunk, const void *loaded,
                          void **out_state) {
  const sparse_problem *problem = thunk->data;
  xrt_error *error = preparer->error;
  XRT_THUNK_STATE(preparer, out_state, sparse_state, state);
  XRT_TRY(xrt_cusolver_share(preparer->scope, &state->cusolver, error));
  XRT_TRY(xrt_cusparse_share(preparer->scope, &state->cusparse, error));
  const xrt_cusolver_functions *functions = state->cusolver->functions;
  if (!functions->cusolverSpCreate || !functions->cusolverSpScsrlsvqr) {
    return xrt_fail(error, XRT_UNAVAILABLE,
                    "this cuSOLVER has no sparse solver; install that of CUDA 12 or 13");
  }
  XRT_TRY(xrt_cusolver_check(functions->cusolverSpCreate(&state->handle), "cusolverSpCreate", error));
  XRT_TRY(xrt_scope_defer(preparer->scope, destroy_handle, state, error));
  size_t count = (size_t)problem->size + 1 + (size_t)problem->nonzero_count;
  return xrt_scope_allocate(preparer->scope, XRT_MEMORY_PINNED_HOST, count * sizeof(int32_t),
                            &state->structure, error);
}

/* cuSOLVER follows the indices on the host, and they may be a client's. JAX pads a matrix with unused
 * entries, so this also gives the number that count. */
static xrt_status check_structure(xrt_run *run, const sparse_problem *problem, const sparse_state *state,
                                  int *out_count) {
  const xrt_operand *starts = &problem->call->operands[ROW_STARTS],
                    *columns = &problem->call->operands[COLUMNS];
  XRT_TRY(xrt_run_copy(run, XRT_DEVICE_TO_HOST, state->structure, xrt_address(run, starts->slice),
                       starts->shape.size));
  XRT_TRY(xrt_run_copy(run, XRT_DEVICE_TO_HOST, state->structure + starts->shape.size,
                       xrt_address(run, columns->slice), columns->shape.size));
  XRT_TRY(xrt_run_synchronize(run));
  const int32_t *start = xrt_pointer(state->structure), *column = start + problem->size + 1;
  *out_count = start[problem->size];
  bool is_valid = start[0] == 0 && *out_count <= problem->nonzero_count;
  for (int row = 0; is_valid && row < problem->size; row++) is_valid = start[row] <= start[row + 1];
  for (int i = 0; is_valid && i < *out_count; i++) is_valid = column[i] >= 0 && column[i] < problem->size;
  if (is_valid) return XRT_OK;
  return xrt_fail(run->error, XRT_INVALID_ARGUMENT,
                  "the indices of the sparse matrix are out of order or range");
}

static xrt_status enqueue(xrt_run *run, const xrt_thunk *thunk) {
  const sparse_problem *problem = thunk->data;
  const sparse_state *state = xrt_prepared(run, thunk);
  const xrt_cusolver_functions *functions = state->cusolver->functions;
  const xrt_operand *operands = problem->call->operands;
  if (!problem->size) return XRT_OK;
  int count, singular_row = 0;
  XRT_TRY(check_structure(run, problem, state, &count));
  XRT_TRY(xrt_cusolver_check(functions->cusolverSpSetStream(state->handle, run->stream),
                             "cusolverSpSetStream", run->error));
#define POINTER(index) xrt_call_pointer(run, &operands[index])
#define SOLVE(letter, real)                                                                      \
  functions->cusolverSp##letter##csrlsvqr(                                                       \
      state->handle, problem->size, count, state->cusparse->general_matrix, POINTER(VALUES),     \
      POINTER(ROW_STARTS), POINTER(COLUMNS), POINTER(RIGHT_HAND_SIDE), (real)problem->tolerance, \
      problem->reordering, POINTER(OPERAND_COUNT), &singular_row)
  xrt_type type = operands[VALUES].shape.type;
  if (count) {
    XRT_TRY(xrt_cusolver_check(type == XRT_TYPE_F32   ? SOLVE(S, float)
                               : type == XRT_TYPE_F64 ? SOLVE(D, double)
                               : type == XRT_TYPE_C64 ? SOLVE(C, float)
                                                      : SOLVE(Z, double),
                               "csrlsvqr", run->error));
  }
  return singular_row < 0 ? XRT_OK
                          : xrt_fail(run->error, XRT_INVALID_ARGUMENT, "the sparse matrix is singular");
}

xrt_status xrt_decode_sparse_solve_call(xrt_decoder *decoder, xrt_thunk *thunk, const xrt_custom_call *call) {
  static const xrt_thunk_kind kind = {.name = XRT_CUSTOM_CALL, .prepare = prepare, .enqueue = enqueue};
  thunk->kind = &kind;
  thunk->host_reason = "calls cuSOLVER's sparse solver, which works partly on the host";
  XRT_THUNK_DATA(decoder, thunk, sparse_problem, problem);
  XRT_TRY(xrt_call_require_counts(decoder, call, OPERAND_COUNT, 1));
  const xrt_operand *operands = call->operands;
  xrt_type type = operands[VALUES].shape.type;
  XRT_TRY(xrt_solver_require_type(decoder, call, type));
  int batch;
  XRT_TRY(xrt_call_split_batch(decoder, &operands[VALUES], 1, &batch, &problem->nonzero_count));
  XRT_TRY(xrt_call_split_batch(decoder, &operands[RIGHT_HAND_SIDE], 1, &batch, &problem->size));
  uint64_t size = (uint64_t)problem->size, nonzero_count = (uint64_t)problem->nonzero_count;
  XRT_TRY(xrt_call_require(decoder, &operands[VALUES], type, nonzero_count, "value list"));
  XRT_TRY(xrt_call_require(decoder, &operands[COLUMNS], XRT_TYPE_S32, nonzero_count, "column list"));
  XRT_TRY(xrt_call_require(decoder, &operands[ROW_STARTS], XRT_TYPE_S32, size + 1, "list of row starts"));
  XRT_TRY(xrt_call_require(decoder, &operands[RIGHT_HAND_SIDE], type, size, "right-hand side"));
  XRT_TRY(xrt_call_require(decoder, &call->results[0], type, size, "output"));
  int64_t reordering;
  XRT_TRY(xrt_attribute_integer(decoder, call, "reorder", &reordering));
  const xrt_ffi_scalar *tolerance = xrt_attribute_find(call, "tol", XRT_FFI_SCALAR);
  if (!tolerance || tolerance->type != XRT_TYPE_F64)
    return xrt_malformed(decoder, "it has no f64 attribute \"tol\"");
  memcpy(&problem->tolerance, tolerance->value, sizeof problem->tolerance);
  problem->reordering = (int)reordering;
  problem->call = call;
  XRT_TRY(xrt_decode_needs(decoder, "cuSPARSE"));
  return xrt_decode_needs(decoder, "cuSOLVER");
}
