/* cuBLASLt's handle, heuristics and matrix product. The algorithms all compute the same result; they differ
 * in the workspace and alignment that they demand. */
#include <string.h>

#include "emulator/libraries/blas/handle.h"
#include "emulator/libraries/blas/lt_problem.h"

struct cublasLtContext {
  library_handle base;
};

static const char handle_kind[] = "cuBLASLt handle";

enum { ALGORITHM_TAG = 0x414c474f, VECTOR_ALIGNMENT = 16 };

/* By id. The first wants a workspace, so that a caller who forgets one is caught. */
static const size_t workspace_needs[] = {1 << 12, 0, 1 << 16, 0, 1 << 20, 1 << 10, 1 << 22, 1 << 25};

/* The heuristic's order depends on the alignment that it is promised, so a rank means nothing without that.
 */
static const uint32_t order_if_fully_aligned[COUNT_OF(workspace_needs)] = {0, 5, 2, 3, 4, 1, 6, 7};

/* Plain data, so that a caller may store it between runs. */
typedef struct {
  uint32_t tag, id, rank;
  uint32_t alignments[LT_OPERAND_COUNT], bias_alignment, aux_alignment, padding;
  uint64_t workspace_limit;
} algorithm;

_Static_assert(sizeof(algorithm) <= sizeof(cublasLtMatmulAlgo_t), "an algorithm must fit its opaque form");

static cublasStatus_t check_handle(cublasLtHandle_t handle) {
  return library_handle_is_valid(handle, handle_kind) ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_NOT_INITIALIZED;
}

EMU_EXPORT cublasStatus_t cublasLtCreate(cublasLtHandle_t *lightHandle) {
  EMU_ENTER(CUBLAS_STATUS_ALLOC_FAILED);
  REQUIRE(lightHandle, CUBLAS_STATUS_INVALID_VALUE, "the result pointer is null");
  *lightHandle = library_handle_create(handle_kind, sizeof **lightHandle);
  return *lightHandle ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_NOT_INITIALIZED;
}

EMU_EXPORT cublasStatus_t cublasLtDestroy(cublasLtHandle_t lightHandle) {
  EMU_COUNT();
  TRY(check_handle(lightHandle));
  library_handle_destroy(&lightHandle->base);
  return CUBLAS_STATUS_SUCCESS;
}

/* The largest power of two up to `limit` that divides `value`. */
static uint32_t alignment_of(uintptr_t value, uint32_t limit) {
  value |= limit;
  return (uint32_t)(value & -value);
}

/* An algorithm with an even id relies on all the alignment that the heuristic was promised. */
static algorithm algorithm_for(const lt_problem *problem, const lt_preference *preference, uint32_t id) {
  algorithm result = {.tag = ALGORITHM_TAG,
                      .id = id,
                      .bias_alignment = alignment_of((uintptr_t)problem->operation.bias, VECTOR_ALIGNMENT),
                      .aux_alignment = alignment_of((uintptr_t)problem->operation.aux, VECTOR_ALIGNMENT),
                      .workspace_limit = preference->max_workspace_bytes};
  for (int i = 0; i < LT_OPERAND_COUNT; i++)
    result.alignments[i] =
        alignment_of(preference->alignments[i], id % 2 ? VECTOR_ALIGNMENT : LT_DEFAULT_ALIGNMENT);
  return result;
}

static cublasStatus_t read_algorithm(const cublasLtMatmulAlgo_t *opaque, algorithm *result) {
  REQUIRE(opaque, CUBLAS_STATUS_INVALID_VALUE, "the algorithm is null");
  memcpy(result, opaque, sizeof *result);
  bool is_valid = result->tag == ALGORITHM_TAG && result->id < COUNT_OF(workspace_needs) &&
                  result->bias_alignment && result->aux_alignment;
  for (int i = 0; i < LT_OPERAND_COUNT; i++) is_valid = is_valid && result->alignments[i];
  REQUIRE(is_valid, CUBLAS_STATUS_INVALID_VALUE, "the algorithm did not come from this library's heuristic");
  return CUBLAS_STATUS_SUCCESS;
}

EMU_EXPORT cublasStatus_t cublasLtMatmulAlgoGetHeuristic(
    cublasLtHandle_t lightHandle, cublasLtMatmulDesc_t operationDesc, cublasLtMatrixLayout_t Adesc,
    cublasLtMatrixLayout_t Bdesc, cublasLtMatrixLayout_t Cdesc, cublasLtMatrixLayout_t Ddesc,
    cublasLtMatmulPreference_t preference, int requestedAlgoCount,
    cublasLtMatmulHeuristicResult_t heuristicResultsArray[], int *returnAlgoCount) {
  EMU_ENTER(CUBLAS_STATUS_INTERNAL_ERROR);
  TRY(check_handle(lightHandle));
  REQUIRE(requestedAlgoCount > 0 && heuristicResultsArray && returnAlgoCount, CUBLAS_STATUS_INVALID_VALUE,
          "the heuristic needs room for at least one result, and for their count");
  *returnAlgoCount = 0;
  lt_problem problem;
  lt_preference wishes;
  TRY(lt_problem_read(operationDesc, (cublasLtMatrixLayout_t[]){Adesc, Bdesc, Cdesc, Ddesc}, &problem));
  TRY(lt_read_preference(preference, &wishes));
  bool is_fully_aligned = true;
  for (int i = 0; i < LT_OPERAND_COUNT; i++) {
    uint32_t alignment = alignment_of(wishes.alignments[i], LT_DEFAULT_ALIGNMENT);
    REQUIRE(!element_is_fp8(problem.work.a.type) || alignment >= LT_FP8_ALIGNMENT,
            CUBLAS_STATUS_NOT_SUPPORTED, "an FP8 product needs %c aligned to %d bytes", 'A' + i,
            LT_FP8_ALIGNMENT);
    is_fully_aligned &= alignment == LT_DEFAULT_ALIGNMENT;
  }

  for (int i = 0; i < requestedAlgoCount; i++)
    heuristicResultsArray[i] = (cublasLtMatmulHeuristicResult_t){.state = CUBLAS_STATUS_NOT_INITIALIZED};
  for (uint32_t i = 0; i < COUNT_OF(workspace_needs) && *returnAlgoCount < requestedAlgoCount; i++) {
    algorithm candidate = algorithm_for(&problem, &wishes, is_fully_aligned ? order_if_fully_aligned[i] : i);
    if (workspace_needs[candidate.id] > wishes.max_workspace_bytes) continue;
    candidate.rank = (uint32_t)(*returnAlgoCount)++;
    cublasLtMatmulHeuristicResult_t *result = &heuristicResultsArray[candidate.rank];
    *result =
        (cublasLtMatmulHeuristicResult_t){.workspaceSize = workspace_needs[candidate.id], .wavesCount = 1};
    memcpy(&result->algo, &candidate, sizeof candidate);
  }
  return CUBLAS_STATUS_SUCCESS;
}

EMU_EXPORT cublasStatus_t cublasLtMatmulAlgoCapGetAttribute(const cublasLtMatmulAlgo_t *algo,
                                                            cublasLtMatmulAlgoCapAttributes_t attr, void *buf,
                                                            size_t sizeInBytes, size_t *sizeWritten) {
  EMU_ENTER(CUBLAS_STATUS_INTERNAL_ERROR);
  algorithm chosen;
  TRY(read_algorithm(algo, &chosen));
  unsigned operand = attr - CUBLASLT_ALGO_CAP_MIN_ALIGNMENT_A_BYTES;
  REQUIRE(operand < LT_OPERAND_COUNT, CUBLAS_STATUS_NOT_SUPPORTED, "capability %d is not emulated", attr);
  REQUIRE(sizeInBytes ? buf && sizeInBytes == sizeof(uint32_t) : sizeWritten != NULL,
          CUBLAS_STATUS_INVALID_VALUE, "an alignment has 4 bytes, not %zu", sizeInBytes);
  if (sizeInBytes) memcpy(buf, &chosen.alignments[operand], sizeInBytes);
  if (sizeWritten) *sizeWritten = sizeof(uint32_t);
  return CUBLAS_STATUS_SUCCESS;
}

EMU_EXPORT cublasStatus_t cublasLtMatmulAlgoCheck(cublasLtHandle_t lightHandle,
                                                  cublasLtMatmulDesc_t operationDesc,
                                                  cublasLtMatrixLayout_t Adesc, cublasLtMatrixLayout_t Bdesc,
                                                  cublasLtMatrixLayout_t Cdesc, cublasLtMatrixLayout_t Ddesc,
                                                  const cublasLtMatmulAlgo_t *algo,
                                                  cublasLtMatmulHeuristicResult_t *result) {
  EMU_ENTER(CUBLAS_STATUS_INTERNAL_ERROR);
  TRY(check_handle(lightHandle));
  REQUIRE(result, CUBLAS_STATUS_INVALID_VALUE, "the result pointer is null");
  lt_problem problem;
  algorithm chosen;
  TRY(lt_problem_read(operationDesc, (cublasLtMatrixLayout_t[]){Adesc, Bdesc, Cdesc, Ddesc}, &problem));
  TRY(read_algorithm(algo, &chosen));
  result->workspaceSize = workspace_needs[chosen.id];
  result->state = CUBLAS_STATUS_SUCCESS;
  result->wavesCount = 1;
  return CUBLAS_STATUS_SUCCESS;
}

static cublasStatus_t check_alignment(const matrix *operand, uint32_t alignment) {
  REQUIRE(operand->is_pointer_array || is_aligned(operand->data, alignment), CUBLAS_STATUS_NOT_SUPPORTED,
          "%s at %p is not aligned to the %u bytes that the algorithm was chosen for; tell the heuristic its "
          "alignment",
          operand->name, operand->data, alignment);
  return CUBLAS_STATUS_SUCCESS;
}

static cublasStatus_t check_addresses(const lt_problem *problem, const algorithm *chosen) {
  const product *work = &problem->work;
  const matrix *operands[] = {&work->a, &work->b, &work->c, &work->d};
  for (int i = 0; i < LT_OPERAND_COUNT; i++) TRY(check_alignment(operands[i], chosen->alignments[i]));
  TRY(check_alignment(&work->bias, chosen->bias_alignment));
  TRY(check_alignment(&work->aux, chosen->aux_alignment));
  REQUIRE(work->c.data != work->d.data || coefficient_is_host_zero(&work->beta) ||
              (work->c.type == work->d.type && work->c.column_step == work->d.column_step &&
               work->c.row_step == work->d.row_step && work->c.batch_step == work->d.batch_step),
          CUBLAS_STATUS_INVALID_VALUE, "in place, C and D must have the same layout");
  return CUBLAS_STATUS_SUCCESS;
}

/* With no algorithm given, the library picks one that suits the addresses and needs no workspace. */
static algorithm implicit_algorithm(const product *work) {
  algorithm result = {.id = 1, .bias_alignment = 1, .aux_alignment = 1};
  for (int i = 0; i < LT_OPERAND_COUNT; i++)
    result.alignments[i] = element_is_fp8(work->a.type) ? LT_FP8_ALIGNMENT : 1;
  return result;
}

static cublasStatus_t bind_coefficients(lt_problem *problem, const void *alpha, const void *beta) {
  static const double zero[2];
  product *work = &problem->work;
  int mode = problem->operation.pointer_mode;
  element_type type = work->alpha.source.type;
  int64_t alpha_count =
      mode >= CUBLASLT_POINTER_MODE_DEVICE_VECTOR ? work->d.rows : mode == CUBLASLT_POINTER_MODE_DEVICE;
  bool has_host_beta = mode > CUBLASLT_POINTER_MODE_DEVICE_VECTOR;
  if (matrix_is_empty(&work->d) && mode != CUBLASLT_POINTER_MODE_HOST) alpha = beta = zero;
  if (mode == CUBLASLT_POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_ZERO) beta = zero;
  TRY(coefficient_read("alpha", alpha, type, alpha_count, &work->alpha));
  if (mode == CUBLASLT_POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_HOST)
    work->alpha.source.batch_step = problem->operation.alpha_batch_stride;
  return coefficient_read("beta", beta, type, has_host_beta ? 0 : alpha_count, &work->beta);
}

static cublasStatus_t bind_workspace(product *work, const algorithm *chosen, void *workspace, size_t bytes) {
  size_t needed = workspace_needs[chosen->id];
  REQUIRE(workspace || bytes == 0, CUBLAS_STATUS_INVALID_VALUE, "the workspace is null, but has %zu bytes",
          bytes);
  REQUIRE(bytes == 0 || is_aligned(workspace, BLAS_WORKSPACE_ALIGNMENT), CUBLAS_STATUS_INVALID_VALUE,
          "the workspace at %p is not aligned to %d bytes", workspace, BLAS_WORKSPACE_ALIGNMENT);
  REQUIRE(bytes >= needed, CUBLAS_STATUS_INVALID_VALUE,
          "the algorithm needs a workspace of %zu bytes, not %zu", needed, bytes);
  work->workspace = workspace;
  work->workspace_bytes = bytes;
  return CUBLAS_STATUS_SUCCESS;
}

static void trace(const lt_problem *problem, const algorithm *chosen) {
  const product *work = &problem->work;
  const void *addresses[] = {work->a.data, work->b.data, work->c.data, work->d.data};
  lt_trace_operation(&problem->operation);
  coefficient_trace(&work->alpha);
  coefficient_trace(&work->beta);
  for (int i = 0; i < LT_OPERAND_COUNT; i++) {
    emu_trace_text(",\"%c\":{\"ptr\":", 'a' + i);
    emu_trace_pointer_value(addresses[i]);
    lt_trace_layout(&problem->layouts[i]);
    emu_trace_text("}");
  }
  if (chosen->tag) {
    emu_trace_int("algo_rank", chosen->rank);
    emu_trace_int("algo_workspace_limit", (long long)chosen->workspace_limit);
  }
  emu_trace_pointer("workspace", work->workspace);
  emu_trace_int("workspace_bytes", (long long)work->workspace_bytes);
}

EMU_EXPORT cublasStatus_t cublasLtMatmul(cublasLtHandle_t lightHandle, cublasLtMatmulDesc_t computeDesc,
                                         const void *alpha, const void *A, cublasLtMatrixLayout_t Adesc,
                                         const void *B, cublasLtMatrixLayout_t Bdesc, const void *beta,
                                         const void *C, cublasLtMatrixLayout_t Cdesc, void *D,
                                         cublasLtMatrixLayout_t Ddesc, const cublasLtMatmulAlgo_t *algo,
                                         void *workspace, size_t workspaceSizeInBytes, cudaStream_t stream) {
  EMU_ENTER(CUBLAS_STATUS_EXECUTION_FAILED);
  TRY(check_handle(lightHandle));
  if (!library_handle_is_current(&lightHandle->base)) return CUBLAS_STATUS_EXECUTION_FAILED;
  lt_problem problem;
  TRY(lt_problem_read(computeDesc, (cublasLtMatrixLayout_t[]){Adesc, Bdesc, Cdesc, Ddesc}, &problem));
  product *work = &problem.work;
  work->a.data = (void *)A;
  work->b.data = (void *)B;
  work->c.data = (void *)C;
  work->d.data = D;
  algorithm chosen = implicit_algorithm(work);
  if (algo) TRY(read_algorithm(algo, &chosen));
  TRY(lt_problem_bind_epilogue(&problem));
  TRY(bind_coefficients(&problem, alpha, beta));
  TRY(bind_workspace(work, &chosen, workspace, workspaceSizeInBytes));
  TRY(check_addresses(&problem, &chosen));
  if (!product_suits_integer_kernels(work)) return CUBLAS_STATUS_NOT_SUPPORTED;
  if (emu_trace_begin(__func__)) trace(&problem, &chosen);
  return product_submit(__func__, work, stream, 0);
}
