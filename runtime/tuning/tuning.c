#include "runtime/tuning/tuning.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>

#include "runtime/tuning/cache.h"

enum { ROUNDS = 3, CALLS_PER_ROUND = 4 };

/* A later candidate must be this much faster to win, so that noise does not overrule the library's order. */
static const float margin = 0.98F;

void xrt_problem_name_add(xrt_problem_name *name, const char *format, ...) {
  if (name->length >= sizeof name->text) return;
  va_list arguments;
  va_start(arguments, format);
  name->length +=
      (size_t)vsnprintf(name->text + name->length, sizeof name->text - name->length, format, arguments);
  va_end(arguments);
}

typedef struct {
  const xrt_problem *problem;
  const xrt_driver *cuda;
  xrt_trial trial;
  CUevent start, end;
} benchmark;

static xrt_status set_up(xrt_scope *scope, benchmark *self) {
  const xrt_problem *problem = self->problem;
  xrt_error *error = self->trial.error;
  CUdeviceptr *addresses = XRT_NEW(&scope->arena, CUdeviceptr, problem->buffer_count);
  if (!addresses) return xrt_fail_memory(error);
  self->trial.addresses = addresses;
  for (size_t i = 0; i < problem->buffer_count; i++) {
    if (!problem->sizes[i]) continue;
    XRT_TRY(xrt_scope_allocate(scope, XRT_MEMORY_DEVICE, problem->sizes[i], &addresses[i], error));
    /* A small normal number in every floating-point type. Zeros would draw less power than real data. */
    XRT_TRY(XRT_CUDA(self->cuda, error, cuMemsetD8Async, addresses[i], 0x2d, problem->sizes[i],
                     self->trial.stream));
  }
  XRT_TRY(xrt_scope_event(scope, CU_EVENT_DEFAULT, &self->start, error));
  return xrt_scope_event(scope, CU_EVENT_DEFAULT, &self->end, error);
}

static xrt_status time_round(const benchmark *self, size_t index, float *out_milliseconds) {
  const xrt_trial *trial = &self->trial;
  XRT_TRY(XRT_CUDA(self->cuda, trial->error, cuEventRecord, self->start, trial->stream));
  for (int i = 0; i < CALLS_PER_ROUND; i++)
    XRT_TRY(self->problem->try_candidate(self->problem->state, index, trial));
  XRT_TRY(XRT_CUDA(self->cuda, trial->error, cuEventRecord, self->end, trial->stream));
  XRT_TRY(XRT_CUDA(self->cuda, trial->error, cuEventSynchronize, self->end));
  XRT_TRY(XRT_CUDA(self->cuda, trial->error, cuEventElapsedTime, out_milliseconds, self->start, self->end));
  *out_milliseconds /= CALLS_PER_ROUND;
  return XRT_OK;
}

static xrt_status find_fastest(const benchmark *self, xrt_winner *out_winner) {
  const xrt_problem *problem = self->problem;
  float best = INFINITY;
  for (size_t i = 0; i < problem->candidate_count; i++) {
    xrt_status status = problem->try_candidate(problem->state, i, &self->trial);
    if (status == XRT_OUT_OF_MEMORY || status == XRT_DEVICE_LOST) return status;
    if (status != XRT_OK) continue;
    float fastest = INFINITY;
    for (int round = 0; round < ROUNDS && (round == 0 || fastest < 2 * best); round++) {
      float milliseconds;
      XRT_TRY(time_round(self, i, &milliseconds));
      fastest = fminf(fastest, milliseconds);
    }
    if (fastest < margin * best) {
      best = fastest;
      *out_winner =
          (xrt_winner){.index = i, .count = problem->candidate_count, .microseconds = 1000.0 * best};
    }
  }
  return isinf(best) ? self->trial.error->status : XRT_OK;
}

static xrt_status measure(xrt_loader *loader, const xrt_problem *problem, xrt_winner *out_winner,
                          xrt_error *error) {
  xrt_scope scope;
  xrt_scope_open(&scope, loader->scope->device);
  benchmark self = {.problem = problem,
                    .cuda = scope.cuda,
                    .trial = {.stream = loader->stream, .scope = &scope, .error = error}};
  xrt_status status = set_up(&scope, &self);
  if (status == XRT_OK) status = find_fastest(&self, out_winner);
  /* After a failure, work on the buffers may still be queued. */
  if (status != XRT_OK) (void)scope.cuda->cuStreamSynchronize(loader->stream);
  xrt_scope_close(&scope);
  if (status != XRT_OK) xrt_error_prefix(error, "while tuning");
  return status;
}

xrt_status xrt_tune(xrt_loader *loader, const xrt_problem *problem, size_t *out_winner, xrt_error *error) {
  const xrt_device_info *device = &loader->scope->device->info;
  char section[400];
  (void)snprintf(section, sizeof section, "%s%s, sm_%d%d, %s %zu",
                 device->backend == XRT_BACKEND_EMULATOR ? "emulated " : "", device->name,
                 device->compute_major, device->compute_minor, problem->library, problem->version);
  xrt_tuning_cache *cache;
  XRT_TRY(xrt_tuning_cache_open(loader->scope, loader->options->tuning_cache, &cache, error));
  bool has_name = problem->name.length < sizeof problem->name.text;
  xrt_winner winner = {0};
  if (!has_name || !xrt_tuning_cache_find(cache, section, problem->name.text, &winner) ||
      winner.count != problem->candidate_count) {
    *out_winner = 0;
    if (problem->is_costly && xrt_tuning_cache_is_read_only(cache)) return XRT_OK;
    XRT_TRY(measure(loader, problem, &winner, error));
    if (has_name) XRT_TRY(xrt_tuning_cache_add(cache, section, problem->name.text, winner, error));
  }
  *out_winner = winner.index;
  return XRT_OK;
}
