#include "thunks/solver/solver.h"

#include "kernels/pointers.h"

extern const xrt_builtin xrt_kernels_pointers;

enum { PART_ALIGNMENT = 256 };

/* The workspace holds the routine's own memory, then each table, then the unused status. */
typedef struct {
  xrt_solver_needs needs;
  size_t work_size, table_size;
  CUfunction fill_table;
} solver_plan;

typedef struct {
  const xrt_cusolver *cusolver;
  const xrt_cusparse *cusparse;
  void *cublas;
  void *host_work;
} solver_state;

static bool is_empty(const xrt_solver_problem *problem) {
  return !problem->matrices->shape.element_count;
}

static xrt_status measure(xrt_loader *loader, const xrt_solver_problem *problem, xrt_solver_needs *needs) {
  const xrt_solver_routine *routine = problem->routine;
  needs->group = routine->is_batched ? problem->batch : 1;
  if (routine->library == XRT_IN_CUBLAS) {
    needs->device_bytes = XRT_CUBLAS_WORKSPACE_BYTES;
    return xrt_cublas_load(loader, 0);
  }
  xrt_solver_step step = {.problem = problem, .error = loader->error};
  XRT_TRY(routine->library == XRT_IN_CUSPARSE
              ? xrt_cusparse_share(loader->scope, &step.cusparse, loader->error)
              : xrt_cusolver_share(loader->scope, &step.cusolver, loader->error));
  if (routine->measure) XRT_TRY(routine->measure(&step, needs));
  if (needs->elements < 0) {
    return xrt_fail(loader->error, XRT_UNSUPPORTED, "its matrices are too large for cuSOLVER");
  }
  needs->device_bytes += (size_t)needs->elements * xrt_type_size(problem->type);
  return XRT_OK;
}

static xrt_status load(xrt_loader *loader, const xrt_thunk *thunk, void **out_state) {
  const xrt_solver_problem *problem = thunk->data;
  size_t table_count = problem->routine->table_count;
  XRT_THUNK_STATE(loader, out_state, solver_plan, plan);
  if (is_empty(problem)) return XRT_OK;
  XRT_TRY(measure(loader, problem, &plan->needs));
  plan->work_size = xrt_align_up(plan->needs.device_bytes, PART_ALIGNMENT);
  plan->table_size = xrt_align_up((size_t)plan->needs.group * sizeof(CUdeviceptr), PART_ALIGNMENT);
  xrt_load_workspace(loader, plan->work_size + table_count * plan->table_size + sizeof(int));
  if (!table_count) return XRT_OK;
  return xrt_builtin_function(loader->scope, &xrt_kernels_pointers, "xrt_fill_pointers", &plan->fill_table,
                              loader->error);
}

static xrt_status prepare(xrt_preparer *preparer, const xrt_thunk *thunk, const void *loaded,
                          void **out_state) {
  const xrt_solver_problem *problem = thunk->data;
  const solver_plan *plan = loaded;
  XRT_THUNK_STATE(preparer, out_state, solver_state, state);
  if (is_empty(problem)) return XRT_OK;
  if (problem->routine->library == XRT_IN_CUSPARSE) {
    return xrt_cusparse_share(preparer->scope, &state->cusparse, preparer->error);
  }
  if (problem->routine->library == XRT_IN_CUBLAS) {
    XRT_TRY(xrt_cublas_prepare(preparer, thunk, loaded, &state->cublas));
    const xrt_cublas_functions *functions = ((const xrt_cublas *)state->cublas)->functions;
    if (functions->cublasSgetrfBatched && functions->cublasSgeqrfBatched) return XRT_OK;
    return xrt_fail(preparer->error, XRT_UNAVAILABLE, "this cuBLAS has no batched factorizations");
  }
  state->host_work = xrt_arena_allocate(&preparer->scope->arena, plan->needs.host_bytes, 1);
  if (!state->host_work) return xrt_fail_memory(preparer->error);
  return xrt_cusolver_share(preparer->scope, &state->cusolver, preparer->error);
}

static size_t stride_of(const xrt_solver_problem *problem, const xrt_operand *buffer) {
  return buffer->shape.size / (size_t)problem->batch;
}

static void *locate(const xrt_run *run, const xrt_solver_problem *problem, const xrt_operand *buffer,
                    int64_t matrix) {
  return xrt_pointer(xrt_address(run, buffer->slice) + (size_t)matrix * stride_of(problem, buffer));
}

static xrt_status run_step(xrt_run *run, const solver_plan *plan, xrt_solver_step *step, int64_t first) {
  const xrt_solver_problem *problem = step->problem;
  const xrt_custom_call *call = problem->call;
  step->count = (int)XRT_MIN(plan->needs.group, problem->batch - first);
  for (size_t i = 0; i < call->operand_count; i++) {
    step->operands[i] = locate(run, problem, &call->operands[i], first);
  }
  for (size_t i = 0; i < call->result_count; i++) {
    step->results[i] = locate(run, problem, &call->results[i], first);
  }
  for (size_t i = 0; i < problem->routine->table_count; i++) {
    step->tables[i] = (char *)step->work + plan->work_size + i * plan->table_size;
    xrt_pointer_table table = {.table = (uintptr_t)step->tables[i],
                               .first = (uintptr_t)step->results[i],
                               .stride = stride_of(problem, &call->results[i]),
                               .count = (uint32_t)step->count};
    XRT_TRY(xrt_run_builtin(run, plan->fill_table, (table.count - 1) / XRT_POINTER_THREADS + 1,
                            XRT_POINTER_THREADS, &table, sizeof table));
  }
  return problem->routine->run(step);
}

static xrt_status clear_results(xrt_run *run, const xrt_custom_call *call) {
  for (size_t i = 0; i < call->result_count; i++) {
    const xrt_operand *result = &call->results[i];
    if (result->shape.size)
      XRT_TRY(xrt_run_fill(run, xrt_address(run, result->slice), 0, 1, result->shape.size));
  }
  return XRT_OK;
}

static xrt_status enqueue(xrt_run *run, const xrt_thunk *thunk) {
  const xrt_solver_problem *problem = thunk->data;
  const solver_plan *plan = xrt_loaded(run, thunk);
  const solver_state *state = xrt_prepared(run, thunk);
  if (is_empty(problem)) return clear_results(run, problem->call);
  XRT_TRY(xrt_run_copy(run, XRT_DEVICE_TO_DEVICE, xrt_address(run, problem->call->results[0].slice),
                       xrt_address(run, problem->matrices->slice), problem->matrices->shape.size));
  CUdeviceptr workspace = xrt_run_workspace(run);
  xrt_solver_step step = {.problem = problem,
                          .cusolver = state->cusolver,
                          .cublas = state->cublas,
                          .cusparse = state->cusparse,
                          .error = run->error,
                          .needs = &plan->needs,
                          .work = xrt_pointer(workspace),
                          .host_work = state->host_work,
                          .unused_info = xrt_pointer(workspace + plan->work_size +
                                                     problem->routine->table_count * plan->table_size)};
  XRT_TRY(step.cublas     ? xrt_cublas_begin(run, step.cublas, workspace, plan->work_size)
          : step.cusparse ? XRT_CUSPARSE(step.cusparse, run->error, cusparseSetStream, run->stream)
                          : XRT_CUSOLVER(step.cusolver, run->error, cusolverDnSetStream, run->stream));
  for (int64_t first = 0; first < problem->batch; first += plan->needs.group) {
    XRT_TRY(run_step(run, plan, &step, first));
  }
  return XRT_OK;
}

xrt_status xrt_solver_require_type(xrt_decoder *decoder, const xrt_custom_call *call, xrt_type type) {
  if (xrt_cublas_has_routines_for(type)) return XRT_OK;
  return xrt_malformed(decoder, "%s has no routine for %s", call->target, xrt_type_name(type));
}

xrt_status xrt_solver_read_matrices(xrt_decoder *decoder, const xrt_custom_call *call, size_t operand,
                                    xrt_solver_problem *problem) {
  xrt_type type = call->operands[operand].shape.type;
  XRT_TRY(xrt_solver_require_type(decoder, call, type));
  bool is_double = type == XRT_TYPE_F64 || type == XRT_TYPE_C128;
  problem->call = call;
  problem->matrices = &call->operands[operand];
  problem->type = type;
  problem->real_type = is_double ? XRT_TYPE_F64 : XRT_TYPE_F32;
  problem->complex_type = is_double ? XRT_TYPE_C128 : XRT_TYPE_C64;
  int dimensions[2];
  XRT_TRY(xrt_call_split_batch(decoder, problem->matrices, 2, &problem->batch, dimensions));
  problem->m = dimensions[0];
  problem->n = dimensions[1];
  return xrt_solver_require(decoder, problem, problem->matrices, type, problem->m, problem->n, "input");
}

xrt_status xrt_solver_describe(xrt_decoder *decoder, const xrt_solver_problem *problem) {
  return xrt_decode_detail(decoder, "%s of %s[%d,%d,%d]", problem->call->target, xrt_type_name(problem->type),
                           problem->batch, problem->m, problem->n);
}

xrt_status xrt_solver_begin(xrt_decoder *decoder, xrt_thunk *thunk, const xrt_custom_call *call,
                            size_t operands, size_t results, size_t matrices,
                            xrt_solver_problem **out_problem) {
  XRT_THUNK_DATA(decoder, thunk, xrt_solver_problem, problem);
  *out_problem = problem;
  XRT_TRY(xrt_call_require_counts(decoder, call, operands, results));
  XRT_TRY(xrt_solver_read_matrices(decoder, call, matrices, problem));
  return xrt_solver_require(decoder, problem, &call->results[0], problem->type, problem->m, problem->n,
                            "output");
}

xrt_status xrt_solver_finish(xrt_decoder *decoder, xrt_thunk *thunk, xrt_solver_problem *problem,
                             const xrt_solver_routine *routine) {
  static const xrt_thunk_kind kind = {
      .name = XRT_CUSTOM_CALL, .load = load, .prepare = prepare, .enqueue = enqueue};
  thunk->kind = &kind;
  thunk->traits |= XRT_THUNK_CAPTURED | XRT_THUNK_WORKSPACE;
  problem->routine = routine;
  if (routine->iterates) thunk->host_reason = "calls a cuSOLVER routine that waits until it converges";
  if (routine->library == XRT_IN_CUSOLVER)
    thunk->graph_reason = "calls cuSOLVER, which does not promise to allow capture";
  XRT_TRY(xrt_solver_describe(decoder, problem));
  static const char *const names[] = {
      [XRT_IN_CUSOLVER] = "cuSOLVER", [XRT_IN_CUBLAS] = "cuBLAS", [XRT_IN_CUSPARSE] = "cuSPARSE"};
  return xrt_decode_needs(decoder, names[routine->library]);
}

xrt_status xrt_solver_require(xrt_decoder *decoder, const xrt_solver_problem *problem,
                              const xrt_operand *buffer, xrt_type type, int rows, int columns,
                              const char *what) {
  uint64_t elements;
  if (__builtin_mul_overflow((int64_t)rows * columns, problem->batch, &elements)) elements = UINT64_MAX;
  return xrt_call_require(decoder, buffer, type, elements, what);
}

xrt_status xrt_solver_require_info(xrt_decoder *decoder, const xrt_solver_problem *problem) {
  const xrt_operand *info = &problem->call->results[problem->call->result_count - 1];
  return xrt_solver_require(decoder, problem, info, XRT_TYPE_S32, 1, 1, "status");
}

xrt_status xrt_solver_decode_triangle(xrt_decoder *decoder, xrt_solver_problem *problem) {
  if (problem->m != problem->n) return xrt_malformed(decoder, "its matrices are not square");
  bool is_lower;
  XRT_TRY(xrt_attribute_flag(decoder, problem->call, "lower", &is_lower));
  problem->triangle = is_lower ? CUBLAS_FILL_MODE_LOWER : CUBLAS_FILL_MODE_UPPER;
  return XRT_OK;
}
