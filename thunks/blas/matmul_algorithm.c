/* Choosing cuBLASLt's algorithm: the fastest if tuning, else XLA's if it is usable here, else the first. */
#include "runtime/tuning/tuning.h"
#include "thunks/blas/matmul.h"

/* As many as XLA asks for, so that its rank means the same. */
enum { MAX_CANDIDATES = 128, MAX_TUNED_CANDIDATES = 32 };

typedef struct {
  const xrt_matmul *matmul;
  xrt_matmul_plan *plan;
  xrt_matmul_operation *operation;
  xrt_error *error;
  cublasLtMatmulHeuristicResult_t candidates[MAX_CANDIDATES];
  size_t count;
} search;

#define LAYOUTS(plan) (plan)->layouts[0], (plan)->layouts[1], (plan)->layouts[2], (plan)->layouts[3]

/* An absent C counts as aligned like D, which is what cuBLASLt may read in its place. */
static uint32_t alignment_of(const xrt_matmul *matmul, size_t matrix) {
  return matmul->alignments[matmul->alignments[matrix] ? matrix : XRT_MATMUL_D];
}

typedef struct {
  uint64_t workspace;
  int count;
  bool is_like_xla; /* XLA leaves the alignments at 256, although its operands may have less. */
} heuristic_query;

static xrt_status query(search *self, cublasLtMatmulPreference_t preference, heuristic_query wanted) {
  const xrt_cublas_lt *lt = self->plan->lt;
  XRT_TRY(XRT_CUBLAS_LT_SET(lt, self->error, MatmulPreference, preference,
                            CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, uint64_t, wanted.workspace));
  for (size_t i = 0; i < XRT_MATMUL_MATRICES && !wanted.is_like_xla; i++) {
    XRT_TRY(XRT_CUBLAS_LT_SET(lt, self->error, MatmulPreference, preference,
                              CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES + i, uint32_t,
                              alignment_of(self->matmul, i)));
  }
  int found = 0;
  XRT_TRY(XRT_CUBLAS_LT(lt, self->error, cublasLtMatmulAlgoGetHeuristic, lt->handle,
                        self->operation->descriptor, LAYOUTS(self->plan), preference, wanted.count,
                        self->candidates, &found));
  for (int i = 0; i < found; i++) {
    if (self->candidates[i].state == CUBLAS_STATUS_SUCCESS)
      self->candidates[self->count++] = self->candidates[i];
  }
  if (self->count) return XRT_OK;
  return xrt_fail(self->error, XRT_UNSUPPORTED,
                  "cuBLASLt has no algorithm for this product on this GPU; compile the program for it");
}

static xrt_status list_candidates(search *self, heuristic_query wanted) {
  const xrt_cublas_lt *lt = self->plan->lt;
  cublasLtMatmulPreference_t preference;
  self->count = 0;
  XRT_TRY(XRT_CUBLAS_LT(lt, self->error, cublasLtMatmulPreferenceCreate, &preference));
  xrt_status status = query(self, preference, wanted);
  (void)lt->functions->cublasLtMatmulPreferenceDestroy(preference);
  return status;
}

/* Fails unless the operands have the alignment, and the thunk the workspace, that an algorithm needs. */
static xrt_status check_fit(const search *self, const cublasLtMatmulAlgo_t *algorithm, size_t workspace) {
  const xrt_cublas_lt *lt = self->plan->lt;
  bool fits = workspace <= self->matmul->workspace.size;
  for (size_t i = 0; i < XRT_MATMUL_MATRICES; i++) {
    uint32_t alignment = 0;
    size_t written;
    XRT_TRY(XRT_CUBLAS_LT(lt, self->error, cublasLtMatmulAlgoCapGetAttribute, algorithm,
                          CUBLASLT_ALGO_CAP_MIN_ALIGNMENT_A_BYTES + i, &alignment, sizeof alignment,
                          &written));
    fits &= alignment <= alignment_of(self->matmul, i);
  }
  return fits ? XRT_OK : xrt_fail(self->error, XRT_UNSUPPORTED, "it needs more workspace or alignment");
}

/* XLA's rank is an index into the list that XLA's own query gives. */
static xrt_status take_ranked(search *self) {
  uint64_t rank = self->matmul->rank;
  XRT_TRY(list_candidates(self, (heuristic_query){.workspace = self->matmul->ranking_workspace,
                                                  .count = rank ? MAX_CANDIDATES : 1,
                                                  .is_like_xla = true}));
  /* The list depends on the GPU and the library's version. */
  if (rank >= self->count) return xrt_fail(self->error, XRT_UNSUPPORTED, "the list is shorter here");
  self->plan->algorithm = self->candidates[rank].algo;
  return check_fit(self, &self->plan->algorithm, self->candidates[rank].workspaceSize);
}

static xrt_status take_first(search *self) {
  XRT_TRY(list_candidates(self, (heuristic_query){.workspace = self->matmul->workspace.size, .count = 1}));
  self->plan->algorithm = self->candidates[0].algo;
  return XRT_OK;
}

static xrt_status configure_described(search *self, cublasLtMatmulAlgo_t *algorithm) {
  const xrt_cublas_lt *lt = self->plan->lt;
  const xrt_product *p = &self->matmul->product;
  const xla_CublasLtMatmulAlgorithmProto *described = &self->matmul->algorithm->cublaslt;
  XRT_TRY(XRT_CUBLAS_LT(lt, self->error, cublasLtMatmulAlgoInit, lt->handle, p->compute_type, p->scale_type,
                        p->a.cuda_type, p->b.cuda_type, p->c.cuda_type, p->d.cuda_type, described->algo_id,
                        algorithm));
#define SET(name, type, field)                                                                               \
  XRT_TRY(XRT_CUBLAS_LT_SET(lt, self->error, MatmulAlgoConfig, algorithm, CUBLASLT_ALGO_CONFIG_##name, type, \
                            described->field))
  SET(TILE_ID, uint32_t, tile_id);
  SET(SPLITK_NUM, int32_t, split_k);
  SET(REDUCTION_SCHEME, uint32_t, reduction_scheme);
  SET(CTA_SWIZZLING, uint32_t, cta_swizzling);
  SET(CUSTOM_OPTION, uint32_t, custom_option);
  SET(STAGES_ID, uint32_t, stages_id);
  SET(INNER_SHAPE_ID, uint16_t, inner_shape_id);
  SET(CLUSTER_SHAPE_ID, uint16_t, cluster_shape_id);
#undef SET
  return XRT_OK;
}

static xrt_status take_described(search *self) {
  const xrt_cublas_lt *lt = self->plan->lt;
  const xrt_cublas_lt_functions *has = lt->functions;
  if (!has->cublasLtMatmulAlgoInit || !has->cublasLtMatmulAlgoConfigSetAttribute ||
      !has->cublasLtMatmulAlgoCheck) {
    return xrt_fail(self->error, XRT_UNAVAILABLE, "this cuBLASLt cannot configure algorithms");
  }
  cublasLtMatmulAlgo_t *algorithm = &self->plan->algorithm;
  cublasLtMatmulHeuristicResult_t check = {0};
  XRT_TRY(configure_described(self, algorithm));
  XRT_TRY(XRT_CUBLAS_LT(lt, self->error, cublasLtMatmulAlgoCheck, lt->handle, self->operation->descriptor,
                        LAYOUTS(self->plan), algorithm, &check));
  return check_fit(self, algorithm, check.workspaceSize);
}

static xrt_status take_required(search *self) {
  xrt_status status = take_described(self);
  if (status == XRT_OK || status == XRT_OUT_OF_MEMORY) return status;
  return xrt_fail(
      self->error, XRT_INCOMPATIBLE,
      "the program requires an algorithm of cuBLASLt %lld, which cuBLASLt %zu cannot run here (%s); "
      "compile it again with this GPU and version",
      (long long)self->matmul->algorithm->library_version, self->plan->lt->functions->cublasLtGetVersion(),
      self->error->message);
}

static xrt_status try_candidate(void *state, size_t index, const xrt_trial *trial) {
  search *self = state;
  self->plan->algorithm = self->candidates[index].algo;
  return xrt_matmul_launch(self->matmul, self->plan, self->operation, trial->addresses, trial->stream,
                           trial->error);
}

/* Everything that the list of candidates, or their speed, depends on. */
static void name_problem(const xrt_matmul *matmul, xrt_problem_name *name) {
  const xrt_product *p = &matmul->product;
  const xrt_matrix *matrices[] = {&p->a, &p->b, &p->c, &p->d};
  for (size_t i = 0; i < XRT_COUNT(matrices); i++) {
    const xrt_matrix *m = matrices[i];
    xrt_problem_name_add(name, "%s[%d,%d]%c%d+%lld/%d ", xrt_type_name(m->type), m->rows, m->columns,
                         m->is_row_major ? 'r' : 'c', m->leading, (long long)m->batch_stride, m->operation);
  }
  xrt_problem_name_add(name, "batch %d compute %d/%d epilogue %d workspace %zu aligned", p->batch,
                       p->compute_type, p->accumulates_fast, matmul->epilogue, matmul->workspace.size);
  for (size_t i = 0; i < XRT_MATMUL_OPERANDS; i++) xrt_problem_name_add(name, " %u", matmul->alignments[i]);
}

static xrt_status take_fastest(search *self, xrt_loader *loader) {
  const xrt_matmul *matmul = self->matmul;
  XRT_TRY(list_candidates(
      self, (heuristic_query){.workspace = matmul->workspace.size, .count = MAX_TUNED_CANDIDATES}));
  uint64_t sizes[XRT_MATMUL_OPERANDS + 1] = {[XRT_MATMUL_OPERANDS] = matmul->workspace.size};
  for (size_t i = 0; i < XRT_MATMUL_OPERANDS; i++) sizes[i] = matmul->slices[i].size;
  xrt_problem problem = {.library = "cuBLASLt",
                         .version = self->plan->lt->functions->cublasLtGetVersion(),
                         .sizes = sizes,
                         .buffer_count = XRT_COUNT(sizes),
                         .candidate_count = self->count,
                         .try_candidate = try_candidate,
                         .state = self};
  name_problem(matmul, &problem.name);
  size_t winner;
  XRT_TRY(xrt_tune(loader, &problem, &winner, self->error));
  self->plan->algorithm = self->candidates[winner].algo;
  return XRT_OK;
}

static xrt_status choose(search *self, xrt_loader *loader) {
  const xrt_matmul *matmul = self->matmul;
  if (matmul->requires_algorithm) return take_required(self);
  if (loader->options->tuning_cache) return take_fastest(self, loader);
  /* Another version may give the same numbers to other kernels. */
  if (matmul->algorithm &&
      (size_t)matmul->algorithm->library_version == self->plan->lt->functions->cublasLtGetVersion() &&
      take_described(self) == XRT_OK) {
    return XRT_OK;
  }
  xrt_status status = take_ranked(self);
  return status == XRT_UNSUPPORTED ? take_first(self) : status;
}

xrt_status xrt_matmul_choose_algorithm(xrt_loader *loader, const xrt_matmul *matmul, xrt_matmul_plan *plan) {
  /* Fallbacks follow failed calls, which must not show in the error of a load that succeeds. */
  xrt_error error;
  search self = {.matmul = matmul, .plan = plan, .error = &error};
  XRT_TRY(xrt_matmul_describe_operation(loader->scope, plan->lt, matmul, &self.operation, loader->error));
  xrt_status status = choose(&self, loader);
  if (status != XRT_OK) *loader->error = error;
  return status;
}
