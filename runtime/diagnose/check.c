/* xrt_model_check: the order of the runs, and the verdict on each. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "runtime/base/options.h"
#include "runtime/diagnose/culprit.h"
#include "runtime/diagnose/difference.h"
#include "runtime/diagnose/elements.h"

enum { STREAM, GRAPH, MODE_COUNT };

/* The first is the one that the others are compared with. */
static const struct {
  const char *name;
  size_t mode;
  bool is_moved;
} runs[] = {{"stream", STREAM, false},
            {"graph", GRAPH, false},
            {"stream, moved buffers", STREAM, true},
            {"graph, moved buffers", GRAPH, true}};

typedef struct {
  xrt_trial_setup setup;
  xrt_sample sample;
  xrt_report report;
  xrt_runner *runners[MODE_COUNT];
  size_t variant_count, sampled_count, failed_count;
  xrt_error *error;
} checker;

typedef struct {
  bool was_compared;
  double tied_share;               /* The largest among the integers. */
  double largest_error;            /* Among the floats. */
  const xrt_model_tensor *culprit; /* The first result that is out of tolerance, or NULL. */
  double culprit_error;
} comparison;

/* Where floats decide integers, as in argmax, a near tie can fall either way: the more often, the narrower
 * the floats are. */
static double share_of_ties(double tolerance, size_t count) {
  return count ? round(fmin(5 * tolerance, 0.25) * (double)count) / (double)count : 0;
}

static comparison compare(const xrt_trial *trial, const xrt_value *results, const xrt_value *expected) {
  comparison found = {0};
  for (size_t i = 0; expected && i < trial->result_count && !found.culprit; i++) {
    const xrt_model_tensor *tensor = trial->results[i];
    if (!expected[i].data) continue;
    double error = xrt_difference(tensor->type, results[i].data, expected[i].data, results[i].size);
    bool is_inexact = xrt_type_is_inexact(tensor->type);
    found.was_compared = true;
    double *largest = is_inexact ? &found.largest_error : &found.tied_share;
    *largest = fmax(*largest, error);
    size_t count = results[i].size / xrt_type_size(tensor->type);
    if (error <= (is_inexact ? trial->tolerance : share_of_ties(trial->tolerance, count))) continue;
    found.culprit = tensor;
    found.culprit_error = error;
  }
  return found;
}

enum { PHRASE_SIZE = 320 };

static void describe(comparison found, const char *reference, char phrase[PHRASE_SIZE]) {
  *phrase = '\0';
  if (found.culprit && xrt_type_is_inexact(found.culprit->type)) {
    (void)snprintf(phrase, PHRASE_SIZE, "  %.200s is off by %.1e from %s.", found.culprit->name,
                   found.culprit_error, reference);
  } else if (found.culprit) {
    (void)snprintf(phrase, PHRASE_SIZE, "  %.3g%% of %.200s differs from %s.", 100 * found.culprit_error,
                   found.culprit->name, reference);
  } else if (found.tied_share > 0) {
    (void)snprintf(phrase, PHRASE_SIZE,
                   "  Within %.1e of %s, and %.3g%% of the integers differ, as near ties do.",
                   found.largest_error, reference, 100 * found.tied_share);
  } else if (found.was_compared && found.largest_error == 0) {
    (void)snprintf(phrase, PHRASE_SIZE, "  Equal to %s.", reference);
  } else if (found.was_compared) {
    (void)snprintf(phrase, PHRASE_SIZE, "  Within %.1e of %s.", found.largest_error, reference);
  }
}

static void report_heading(const checker *at, const xrt_trial *trial) {
  char sizes[512] = "";
  for (size_t i = 0; i < trial->function->size_count; i++) {
    size_t length = strlen(sizes);
    (void)snprintf(sizes + length, sizeof sizes - length, ", %.32s %" PRId64, trial->function->sizes[i]->name,
                   trial->variant->sizes[i]);
  }
  xrt_report_line(&at->report, "%.200s%s: %s inputs, tolerance %g", trial->function->name, sizes,
                  !trial->function->input_count ? "no"
                  : trial->is_made_up           ? "made-up"
                                                : "the sample's",
                  trial->tolerance);
  if (trial->no_sample && trial->variant == trial->function->variants[0])
    xrt_report_line(&at->report, "  It has no sample, so only the modes are compared: %s", trial->no_sample);
}

/* After these, no other run would mean anything. */
static bool ends_the_check(xrt_status status) {
  return status == XRT_CANCELLED || status == XRT_DEVICE_LOST;
}

typedef struct {
  bool has_failed, has_sample, do_modes_differ;
} verdict;

static xrt_status make_runs(const checker *at, const xrt_trial *trial, const xrt_value *first,
                            const xrt_value *later, verdict *result) {
  const xrt_value *reference = NULL;
  for (size_t i = 0; i < XRT_COUNT(runs); i++) {
    const xrt_value *results = i ? later : first;
    xrt_error failure;
    xrt_status status = (runs[i].is_moved ? xrt_trial_run_moved : xrt_trial_run)(
        &at->setup, at->runners[runs[i].mode], trial, results, &failure);
    if (status != XRT_OK) {
      xrt_report_line(&at->report, "  %-23sFAILED  %s", runs[i].name, failure.message);
      result->has_failed = true;
      if (ends_the_check(status)) *at->error = failure;
      if (ends_the_check(status)) return status;
      if (i == 0) break;
      continue;
    }
    comparison with_jax = compare(trial, results, trial->expected),
               with_stream = compare(trial, results, reference);
    char phrases[2][PHRASE_SIZE];
    describe(with_jax, "JAX", phrases[0]);
    describe(with_stream, "stream mode", phrases[1]);
    bool is_wrong = with_jax.culprit || with_stream.culprit;
    xrt_report_line(&at->report, "  %-23s%s%s%s%s", runs[i].name, is_wrong ? "FAILED" : "ok",
                    !is_wrong && (*phrases[0] || *phrases[1]) ? "    " : "", phrases[0], phrases[1]);
    result->has_failed |= is_wrong;
    result->has_sample |= with_jax.was_compared;
    result->do_modes_differ |= with_stream.culprit != NULL;
    reference = first;
  }
  return XRT_OK;
}

static void report_fallback(const checker *at, const xrt_trial *trial) {
  xrt_context *context;
  if (xrt_runner_get_context(at->runners[GRAPH], trial->variant, 0, 0, &context, NULL) != XRT_OK) return;
  const char *fallback = xrt_context_get_statistics(context)->fallback;
  if (fallback) xrt_report_line(&at->report, "  Note: %s", fallback);
}

static xrt_status check_variant(checker *at, size_t function, const xrt_model_variant *variant,
                                xrt_arena *arena) {
  xrt_trial trial;
  XRT_TRY(xrt_sample_make_trial(&at->sample, function, variant, arena, &trial, at->error));
  const xrt_value *first = xrt_trial_new_results(&trial, arena),
                  *later = xrt_trial_new_results(&trial, arena);
  if (!first || !later) return xrt_fail_memory(at->error);
  report_heading(at, &trial);
  verdict result = {0};
  XRT_TRY(make_runs(at, &trial, first, later, &result));
  at->variant_count++;
  at->sampled_count += result.has_sample;
  at->failed_count += result.has_failed;
  if (!result.has_failed) report_fallback(at, &trial);
  xrt_error failure;
  if (result.do_modes_differ &&
      xrt_report_culprit(&at->setup, &trial, later, &at->report, &failure) != XRT_OK) {
    xrt_report_line(&at->report, "  The search for the first thunk that differs failed: %s", failure.message);
  }
  return XRT_OK;
}

static xrt_status check_functions(checker *at) {
  const xrt_model_function *function;
  for (size_t i = 0; (function = xrt_model_get_function(at->setup.model, i)); i++) {
    if (at->setup.runner.function && strcmp(at->setup.runner.function, function->name) != 0) continue;
    for (size_t j = 0; j < function->variant_count; j++) {
      xrt_arena arena = {0};
      xrt_status status = check_variant(at, i, function->variants[j], &arena);
      xrt_arena_free(&arena);
      XRT_TRY(status);
    }
  }
  return XRT_OK;
}

static xrt_status check_model(checker *at, const char *path) {
  XRT_TRY(xrt_sample_open(at->setup.model, path, &at->sample, at->error));
  XRT_TRY(xrt_trial_create_runner(&at->setup, XRT_MODE_STREAM, 0, &at->runners[STREAM], at->error));
  XRT_TRY(xrt_trial_create_runner(&at->setup, XRT_MODE_GRAPH, 0, &at->runners[GRAPH], at->error));
  if (at->sample.caveat)
    xrt_report_line(&at->report, "%s, so only the modes are compared.", at->sample.caveat);
  XRT_TRY(check_functions(at));
  const xrt_device_info *device = xrt_device_get_info(xrt_runner_get_info(at->runners[STREAM])->devices[0]);
  const char *place = device->backend == XRT_BACKEND_GPU ? device->name : "the emulator";
  if (at->failed_count) {
    return xrt_fail(at->error, XRT_ABORTED, "the check failed on %s, in %zu of %zu variants", place,
                    at->failed_count, at->variant_count);
  }
  xrt_report_line(&at->report, "Passed on %s. Variants checked: %zu; against JAX: %zu.", place,
                  at->variant_count, at->sampled_count);
  return XRT_OK;
}

xrt_status xrt_model_check(xrt_model *model, const char *path, const xrt_check_options *options,
                           xrt_error *error) {
  XRT_ENSURE_ERROR(error);
  XRT_REQUIRE(model, error);
  XRT_REQUIRE(path, error);
  checker at = {.error = error};
  XRT_TRY(xrt_trial_setup_read(model, options, &at.setup, error));
  at.report = (xrt_report){at.setup.options.print, at.setup.options.user};
  xrt_status status = check_model(&at, path);
  for (size_t mode = 0; mode < MODE_COUNT; mode++) xrt_runner_destroy(at.runners[mode]);
  xrt_sample_close(&at.sample);
  return status;
}
