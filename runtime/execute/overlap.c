#include <inttypes.h>

#include "runtime/base/checksum.h"
#include "runtime/execute/context.h"
#include "runtime/tuning/tuning.h"

/* The version of this list, which the cache's entries index. */
enum { VERSION = 1 };
static const xrt_overlap candidates[] = {
    {0}, {.is_chain = true}, {.has_no_early_start = true}, {.is_chain = true, .has_no_early_start = true}};

/* On made-up inputs a data-dependent loop might never end. */
enum { TRIAL_ITERATIONS = 4 };

typedef struct {
  xrt_executable *executable;
  xrt_overlap *overlap; /* The executable's. */
  xrt_buffer *buffers;
  xrt_context *context; /* Of the candidate that was tried last. */
  size_t candidate;
} trials;

typedef struct {
  bool is_harmless;
  uint64_t fingerprint;
} survey;

static xrt_status create_overlap(xrt_scope *scope, void **out_object, xrt_error *error) {
  *out_object = XRT_NEW(&scope->arena, xrt_overlap, 1);
  return *out_object ? XRT_OK : xrt_fail_memory(error);
}

xrt_overlap xrt_overlap_of(const xrt_executable *executable) {
  const xrt_overlap *tuned = xrt_scope_find(&executable->scope, create_overlap);
  return tuned ? *tuned : candidates[0];
}

static uint64_t hash_text(const char *text, uint64_t seed) {
  return text ? XXH3_64bits_withSeed(text, strlen(text), seed) : seed;
}

/* Only XLA's own kernels are sure to stay within their buffers whatever the inputs hold. */
static xrt_status survey_thunk(void *object, const xrt_thunk *thunk) {
  survey *found = object;
  bool is_foreign = thunk->traits & XRT_THUNK_KERNEL ? !(thunk->traits & XRT_THUNK_PURE)
                                                     : strcmp(thunk->kind->name, "custom_call") == 0;
  found->is_harmless &= !is_foreign;
  found->fingerprint = hash_text(thunk->detail, hash_text(thunk->kind->name, found->fingerprint));
  return XRT_OK;
}

static bool has_choice(const xrt_plan *plan) {
  for (size_t i = 0; i < plan->graph_count; i++) {
    const xrt_group *group = &plan->graphs[i]->group;
    if (group->unit_count > 1 || group->units->thunk->child_count) return true;
  }
  return false;
}

static xrt_status fill_buffers(const trials *self, const xrt_trial *trial) {
  const xrt_program *program = self->executable->program;
  for (size_t i = 0; i < program->tensor_count; i++) {
    const xrt_tensor_info *tensor = &program->tensors[i];
    bool is_input = i < program->info.input_count;
    CUdeviceptr address = trial->addresses[is_input || tensor->alias < 0 ? i : (size_t)tensor->alias];
    self->buffers[i] = (xrt_buffer){xrt_pointer(address), tensor->size};
    if (!is_input || !tensor->size) continue;
    XRT_TRY(
        XRT_CUDA(trial->scope->cuda, trial->error, cuMemsetD8Async, address, 0, tensor->size, trial->stream));
  }
  return XRT_OK;
}

static void end_trial(xrt_scope *scope, void *object) {
  trials *self = object;
  xrt_context_destroy(self->context);
  self->context = NULL;
}

static xrt_status begin_candidate(trials *self, size_t index, const xrt_trial *trial) {
  if (index == 0) XRT_TRY(xrt_scope_defer(trial->scope, end_trial, self, trial->error));
  end_trial(trial->scope, self);
  XRT_TRY(fill_buffers(self, trial));
  self->candidate = index;
  *self->overlap = candidates[index];
  xrt_context_options options = {.struct_size = sizeof options, .max_loop_iterations = TRIAL_ITERATIONS};
  return xrt_context_create(self->executable, &options, &self->context, trial->error);
}

static xrt_status try_candidate(void *object, size_t index, const xrt_trial *trial) {
  trials *self = object;
  const xrt_program *program = self->executable->program;
  if (!self->context || self->candidate != index) XRT_TRY(begin_candidate(self, index, trial));
  size_t input_count = program->info.input_count;
  xrt_status status = xrt_execute(self->context, self->buffers, input_count, self->buffers + input_count,
                                  program->info.output_count, trial->stream, trial->error);
  if (status == XRT_OK && program->needs_predicate)
    status = xrt_wait(self->context, XRT_FOREVER, trial->error);
  return status == XRT_ABORTED ? XRT_OK : status;
}

static xrt_status tune(xrt_executable *executable, uint64_t fingerprint, xrt_scope *scope, xrt_error *error) {
  const xrt_program *program = executable->program;
  void *overlap;
  XRT_TRY(xrt_scope_share(&executable->scope, create_overlap, &overlap, error));
  trials self = {.executable = executable,
                 .overlap = overlap,
                 .buffers = XRT_NEW(&scope->arena, xrt_buffer, program->tensor_count)};
  uint64_t *sizes = XRT_NEW(&scope->arena, uint64_t, program->tensor_count);
  if (!self.buffers || !sizes) return xrt_fail_memory(error);
  for (size_t i = 0; i < program->tensor_count; i++) {
    bool is_donated = i >= program->info.input_count && program->tensors[i].alias >= 0;
    sizes[i] = is_donated ? 0 : program->tensors[i].size;
  }
  xrt_problem problem = {.library = "xrt",
                         .version = VERSION,
                         .sizes = sizes,
                         .buffer_count = program->tensor_count,
                         .candidate_count = XRT_COUNT(candidates),
                         .try_candidate = try_candidate,
                         .state = &self,
                         .is_costly = true};
  xrt_problem_name_add(&problem.name, "overlap of %zu thunks, %zu bytes in, %zu out, %016" PRIx64,
                       program->position_count, program->info.input_bytes, program->info.output_bytes,
                       fingerprint);
  xrt_loader loader = {
      .scope = scope, .error = error, .options = &executable->options, .program = &program->info};
  XRT_TRY(xrt_scope_stream(scope, &loader.stream, error));
  size_t winner = 0;
  xrt_status status = xrt_tune(&loader, &problem, &winner, error);
  *self.overlap = candidates[winner];
  return status;
}

xrt_status xrt_overlap_tune(xrt_executable *executable, xrt_error *error) {
  const xrt_program *program = executable->program;
  if (!executable->options.tuning_cache || executable->options.mode == XRT_MODE_STREAM ||
      !has_choice(&program->plan))
    return XRT_OK;
  survey found = {.is_harmless = !program->needs_host && !(program->traits & XRT_THUNK_ORDERED)};
  XRT_TRY(xrt_visit_thunks(&program->root, survey_thunk, &found, error));
  for (size_t i = 0; i < program->tensor_count; i++)
    found.is_harmless &= program->tensors[i].memory == XRT_MEMORY_DEVICE;
  if (!found.is_harmless) return XRT_OK;

  xrt_guard guard;
  xrt_scope scope;
  XRT_TRY(xrt_device_enter(executable->scope.device, &guard, error));
  xrt_scope_open(&scope, executable->scope.device);
  xrt_status status = tune(executable, found.fingerprint, &scope, error);
  xrt_scope_close(&scope);
  xrt_device_leave(executable->scope.device, &guard);
  /* A model that fits, but not beside a second set of its buffers, goes untuned. */
  return status == XRT_OUT_OF_MEMORY ? XRT_OK : status;
}
