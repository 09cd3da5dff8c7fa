/* Choosing cuDNN's engine: the fastest if tuning, else XLA's if this cuDNN accepts it, else the first that
 * its heuristics suggest. */
#include "runtime/tuning/tuning.h"
#include "thunks/dnn/graph.h"

enum { MAX_SUGGESTIONS = 32, MODES = 2, MAX_CANDIDATES = MODES * MAX_SUGGESTIONS };

/* Engines that work in the frequency domain can ask for gigabytes, which every context would hold. */
static const size_t modest_workspace = (size_t)256 << 20;

typedef struct {
  xrt_scope *scope;
  const xrt_cudnn *cudnn;
  xrt_error *error;
  const xrt_dnn_graph *graph;
  cudnnBackendDescriptor_t operations;
  xrt_dnn_plan *plan;

  /* Engine configurations, those that give the same result on every run first. */
  const cudnnBackendDescriptor_t *candidates[MAX_CANDIDATES];
  size_t count, deterministic_count;
  size_t suggested_count; /* Includes engines that were rejected as too imprecise. */

  CUdeviceptr trial_workspace;
  size_t trial_workspace_size;
} search;

/* Whether another engine is worth trying after this status. */
static bool is_refusal(xrt_status status) {
  return status != XRT_OK && status != XRT_OUT_OF_MEMORY && status != XRT_DEVICE_LOST;
}

static bool has(unsigned notes, cudnnBackendNumericalNote_t note) {
  return notes >> note & 1;
}

static xrt_status read_notes(const search *self, cudnnBackendDescriptor_t engine, unsigned *out_notes) {
  cudnnBackendNumericalNote_t notes[32];
  int64_t count = 0;
  XRT_TRY(XRT_CUDNN(self->cudnn, self->error, cudnnBackendGetAttribute, engine,
                    CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE, XRT_COUNT(notes), &count,
                    notes));
  *out_notes = 0;
  for (size_t i = 0; i < XRT_MIN((size_t)count, XRT_COUNT(notes)); i++) {
    if ((unsigned)notes[i] < 32) *out_notes |= 1U << notes[i];
  }
  return XRT_OK;
}

static xrt_status read_configuration(const search *self, cudnnBackendDescriptor_t configuration,
                                     int64_t *out_engine, unsigned *out_notes) {
  const xrt_cudnn *cudnn = self->cudnn;
  cudnnBackendDescriptor_t engine;
  int64_t count;
  XRT_TRY(
      XRT_CUDNN(cudnn, self->error, cudnnBackendCreateDescriptor, CUDNN_BACKEND_ENGINE_DESCRIPTOR, &engine));
  xrt_status status =
      XRT_CUDNN(cudnn, self->error, cudnnBackendGetAttribute, configuration, CUDNN_ATTR_ENGINECFG_ENGINE,
                CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &count, &engine);
  if (status == XRT_OK) {
    status = XRT_CUDNN(cudnn, self->error, cudnnBackendGetAttribute, engine, CUDNN_ATTR_ENGINE_GLOBAL_INDEX,
                       CUDNN_TYPE_INT64, 1, &count, out_engine);
  }
  if (status == XRT_OK) status = read_notes(self, engine, out_notes);
  xrt_cudnn_destroy(cudnn, &engine);
  return status;
}

static xrt_status make_plan(const search *self, const cudnnBackendDescriptor_t *configuration) {
  if (*self->plan->descriptor && self->plan->source.values == configuration) return XRT_OK;
  xrt_cudnn_attribute source = {.name = CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG,
                                .type = CUDNN_TYPE_BACKEND_DESCRIPTOR,
                                .count = 1,
                                .values = configuration};
  return xrt_dnn_plan_make(self->cudnn, source, self->plan, self->error);
}

#define BUILD(self, type, attributes, out_descriptor)                                                  \
  xrt_cudnn_build((self)->cudnn, CUDNN_BACKEND_##type##_DESCRIPTOR, attributes, XRT_COUNT(attributes), \
                  out_descriptor, (self)->error)

static xrt_status take_stored(search *self) {
  const xrt_dnn_graph *graph = self->graph;
  cudnnBackendDescriptor_t *engine;
  XRT_TRY(xrt_cudnn_allocate_slots(self->scope, self->cudnn, graph->knob_count + 2, &engine, self->error));
  cudnnBackendDescriptor_t *knobs = engine + 1, *configuration = knobs + graph->knob_count;
  xrt_cudnn_attribute of_engine[] = {
      {CUDNN_ATTR_ENGINE_OPERATION_GRAPH, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &self->operations},
      {CUDNN_ATTR_ENGINE_GLOBAL_INDEX, CUDNN_TYPE_INT64, 1, &graph->engine}};
  XRT_TRY(BUILD(self, ENGINE, of_engine, engine));
  unsigned notes;
  XRT_TRY(read_notes(self, *engine, &notes));
  /* XLA never picks such an engine, so the number comes from another version of cuDNN. */
  if (has(notes, CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS)) {
    return xrt_fail(self->error, XRT_UNSUPPORTED, "the stored engine narrows its inputs");
  }
  for (size_t i = 0; i < graph->knob_count; i++) {
    cudnnBackendKnobType_t type = (cudnnBackendKnobType_t)graph->knobs[i].key;
    xrt_cudnn_attribute of_knob[] = {
        {CUDNN_ATTR_KNOB_CHOICE_KNOB_TYPE, CUDNN_TYPE_KNOB_TYPE, 1, &type},
        {CUDNN_ATTR_KNOB_CHOICE_KNOB_VALUE, CUDNN_TYPE_INT64, 1, &graph->knobs[i].value}};
    XRT_TRY(BUILD(self, KNOB_CHOICE, of_knob, &knobs[i]));
  }
  xrt_cudnn_attribute of_configuration[] = {
      {CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, engine},
      {CUDNN_ATTR_ENGINECFG_KNOB_CHOICES, CUDNN_TYPE_BACKEND_DESCRIPTOR, (int64_t)graph->knob_count, knobs}};
  XRT_TRY(BUILD(self, ENGINECFG, of_configuration, configuration));
  return make_plan(self, configuration);
}

static void consider(search *self, const cudnnBackendDescriptor_t *configuration, unsigned notes) {
  if (has(notes, CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS)) return;
  if (has(notes, CUDNN_NUMERICAL_NOTE_TENSOR_CORE) && self->graph->forbids_tensor_cores) return;
  size_t position =
      has(notes, CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC) ? self->count : self->deterministic_count++;
  for (size_t i = self->count++; i > position; i--) self->candidates[i] = self->candidates[i - 1];
  self->candidates[position] = configuration;
}

static xrt_status add_suggestions(search *self, cudnnBackendHeurMode_t mode) {
  const xrt_cudnn *cudnn = self->cudnn;
  cudnnBackendDescriptor_t *heuristics;
  XRT_TRY(xrt_cudnn_allocate_slots(self->scope, cudnn, 1 + MAX_SUGGESTIONS, &heuristics, self->error));
  cudnnBackendDescriptor_t *configurations = heuristics + 1;
  xrt_cudnn_attribute attributes[] = {
      {CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &self->operations},
      {CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, 1, &mode}};
  XRT_TRY(BUILD(self, ENGINEHEUR, attributes, heuristics));
  int64_t offered = 0, count = 0;
  XRT_TRY(XRT_CUDNN(cudnn, self->error, cudnnBackendGetAttribute, *heuristics, CUDNN_ATTR_ENGINEHEUR_RESULTS,
                    CUDNN_TYPE_BACKEND_DESCRIPTOR, 0, &offered, NULL));
  offered = XRT_MIN(offered, MAX_SUGGESTIONS);
  if (offered <= 0) return XRT_OK;
  for (int64_t i = 0; i < offered; i++) {
    cudnnBackendDescriptor_t empty;
    XRT_TRY(XRT_CUDNN(cudnn, self->error, cudnnBackendCreateDescriptor, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR,
                      &empty));
    configurations[i] = empty;
  }
  XRT_TRY(XRT_CUDNN(cudnn, self->error, cudnnBackendGetAttribute, *heuristics, CUDNN_ATTR_ENGINEHEUR_RESULTS,
                    CUDNN_TYPE_BACKEND_DESCRIPTOR, offered, &count, configurations));
  for (int64_t i = 0; i < XRT_MIN(count, offered); i++) {
    int64_t engine;
    unsigned notes;
    XRT_TRY(read_configuration(self, configurations[i], &engine, &notes));
    if (engine == self->graph->faulty_engine) continue;
    self->suggested_count++;
    consider(self, &configurations[i], notes);
  }
  return XRT_OK;
}

static xrt_status list_candidates(search *self) {
  static const cudnnBackendHeurMode_t modes[MODES] = {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK};
  xrt_error_set(self->error, XRT_UNSUPPORTED, "its heuristics suggest none");
  for (size_t i = 0; i < MODES; i++) {
    xrt_status status = add_suggestions(self, modes[i]);
    if (status != XRT_OK && !is_refusal(status)) return status;
  }
  if (self->suggested_count && !self->count) {
    xrt_error_set(self->error, XRT_UNSUPPORTED,
                  "none of the %zu that it suggests keeps the program's precision", self->suggested_count);
  }
  return XRT_OK;
}

static xrt_status make_modest_plan(const search *self, size_t index) {
  XRT_TRY(make_plan(self, self->candidates[index]));
  if (self->plan->workspace_size <= XRT_MAX(modest_workspace, self->graph->scratch.size)) return XRT_OK;
  return xrt_fail(self->error, XRT_UNSUPPORTED, "an engine needs %zu bytes of workspace",
                  self->plan->workspace_size);
}

static xrt_status take_first(const search *self) {
  for (int is_modest = 1; is_modest >= 0; is_modest--) {
    for (size_t i = 0; i < self->count; i++) {
      xrt_status status = is_modest ? make_modest_plan(self, i) : make_plan(self, self->candidates[i]);
      if (!is_refusal(status)) return status;
    }
  }
  xrt_error_prefix(self->error, "cuDNN %zu has no engine for this on this GPU",
                   self->cudnn->functions->cudnnGetVersion());
  return self->error->status;
}

static xrt_status try_candidate(void *state, size_t index, const xrt_trial *trial) {
  search *self = state;
  const xrt_dnn_graph *graph = self->graph;
  XRT_TRY(make_modest_plan(self, index));
  if (self->plan->workspace_size > self->trial_workspace_size) {
    /* Doubling bounds the memory that outgrown workspaces hold until the trial ends. */
    size_t size = XRT_MAX(self->plan->workspace_size, 2 * self->trial_workspace_size);
    XRT_TRY(xrt_scope_allocate(trial->scope, XRT_MEMORY_DEVICE, size, &self->trial_workspace, trial->error));
    self->trial_workspace_size = size;
  }
  void *pointers[XRT_DNN_MAX_BINDINGS + 1];
  for (size_t i = 0; i < graph->binding_count; i++) {
    pointers[i] =
        graph->bindings[i].value ? (void *)graph->bindings[i].value : xrt_pointer(trial->addresses[i]);
  }
  pointers[graph->binding_count] = xrt_pointer(self->trial_workspace);
  return xrt_dnn_launch_once(self->cudnn, *self->plan->descriptor, graph->uids, pointers,
                             graph->binding_count, trial->stream, trial->error);
}

static xrt_status take_fastest(search *self, xrt_loader *loader, const xrt_thunk *thunk) {
  const xrt_dnn_graph *graph = self->graph;
  uint64_t sizes[XRT_DNN_MAX_BINDINGS];
  for (size_t i = 0; i < graph->binding_count; i++) sizes[i] = graph->bindings[i].slice.size;
  xrt_problem problem = {
      .library = "cuDNN",
      .version = self->cudnn->functions->cudnnGetVersion(),
      .sizes = sizes,
      .buffer_count = graph->binding_count,
      .candidate_count = self->deterministic_count ? self->deterministic_count : self->count,
      .try_candidate = try_candidate,
      .state = self};
  /* If two graphs did share a name, one would get a valid candidate that is not its fastest. */
  xrt_problem_name_add(&problem.name, "%s %s%s #%08x", thunk->kind->name, thunk->detail,
                       graph->forbids_tensor_cores ? ", no TF32" : "", graph->checksum);
  size_t winner;
  XRT_TRY(xrt_tune(loader, &problem, &winner, self->error));
  return make_plan(self, self->candidates[winner]);
}

static xrt_status choose(search *self, xrt_loader *loader, const xrt_thunk *thunk) {
  XRT_TRY(xrt_cudnn_open(self->scope, &self->cudnn, self->error));
  XRT_TRY(xrt_graph_spec_build(&self->graph->spec, self->scope, self->cudnn, &self->operations, self->error));
  bool is_tuning = thunk && loader->options->tuning_cache;
  if (self->graph->engine >= 0 && !is_tuning) {
    xrt_status status = take_stored(self);
    if (!is_refusal(status)) return status;
  }
  XRT_TRY(list_candidates(self));
  return is_tuning && self->count ? take_fastest(self, loader, thunk) : take_first(self);
}

xrt_status xrt_dnn_choose_engine(xrt_loader *loader, const xrt_dnn_graph *graph, const xrt_thunk *thunk,
                                 xrt_dnn_plan *plan) {
  /* Fallbacks follow failed calls, which must not show in the error of a load that succeeds. */
  xrt_error error;
  cudnnBackendDescriptor_t chosen = NULL;
  plan->descriptor = &chosen;
  search self = {.scope = loader->scope, .error = &error, .graph = graph, .plan = plan};
  xrt_status status = choose(&self, loader, thunk);
  /* Its slot is made last, so that the plan is destroyed before what it was made from. */
  plan->descriptor = NULL;
  if (status == XRT_OK)
    status = xrt_cudnn_allocate_slots(loader->scope, self.cudnn, 1, &plan->descriptor, &error);
  if (status == XRT_OK) {
    *plan->descriptor = chosen;
    return XRT_OK;
  }
  xrt_cudnn_destroy(self.cudnn, &chosen);
  *loader->error = error;
  return status;
}
