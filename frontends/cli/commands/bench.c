/* xrt bench: the latency of a request, and what the process costs. */
#include <inttypes.h>
#include <math.h>

#include "frontends/cli/base/arguments.h"
#include "frontends/cli/base/json.h"
#include "frontends/cli/base/pool.h"
#include "frontends/cli/base/text.h"
#include "frontends/cli/bench/measurement.h"
#include "frontends/cli/commands/command.h"

enum { CALLS = FIRST_LONG_OPTION, ROTATE, MAX_BUFFER_SETS, JSON };
enum { MAX_CALLS = 100000000, MAX_SETS = 100000, MAX_ITERATIONS_ON_ZEROS = 100000 };

typedef struct {
  session_options session;
  measurement_options measurement;
  bool wants_json;
} bench_options;

static const struct argp_option option_table[] = {
    {"calls", CALLS, "N", 0, "Time N requests. The default is 1,000, or as many as take 3 seconds."},
    {"rotate", ROTATE, "K", 0, "Cycle through K sets of buffers."},
    {"max-buffer-sets", MAX_BUFFER_SETS, "N", 0,
     "Keep a graph for up to N sets of buffers (default 16). With a larger --rotate, every request has new "
     "addresses."},
    {"json", JSON, NULL, 0, "Print the figures as JSON."},
    {0},
};

static error_t parse_option(int key, char *text, struct argp_state *state) {
  bench_options *options = state->input;
  switch (key) {
    case ARGP_KEY_INIT:
      options->measurement.rotate = 1;
      state->child_inputs[0] = &options->session;
      return 0;
    case ARGP_KEY_END:
      /* Zeros may never leave a loop. */
      if (!options->session.inputs.count && !options->session.settings.context.max_loop_iterations)
        options->session.settings.context.max_loop_iterations = MAX_ITERATIONS_ON_ZEROS;
      return 0;
    case CALLS:
      options->measurement.calls = parse_number(state, "--calls", text, 1, MAX_CALLS);
      return 0;
    case ROTATE:
      options->measurement.rotate = parse_number(state, "--rotate", text, 1, MAX_SETS);
      return 0;
    case MAX_BUFFER_SETS:
      options->session.settings.context.max_buffer_sets =
          (uint32_t)parse_number(state, "--max-buffer-sets", text, 1, MAX_SETS);
      return 0;
    case JSON:
      options->wants_json = true;
      return 0;
    default:
      return ARGP_ERR_UNKNOWN;
  }
}

static void print_as_json(const bench_options *options, const session *opened, const measurement *result) {
  const xrt_device_info *device = xrt_device_get_info(opened->ranks.devices[0]);
  json_t *sizes = allocated(json_object());
  for (size_t i = 0; i < opened->function->size_count; i++) {
    set_json(sizes, valid_utf8(opened->function->sizes[i]->name), json_integer(opened->sizes[i]));
  }
  json_t *root = allocated(json_object());
  set_json(root, "backend", text_json(common_backend_name(device->backend)));
  set_json(root, "device", text_json(device->name));
  set_json(root, "mode", text_json(common_mode_name(options->session.settings.executable.mode)));
  set_json(root, "sizes", sizes);
  set_json(root, "calls", count_json(result->calls));
  set_json(root, "rotate", count_json(options->measurement.rotate));
  set_json(root, "median_us", json_real(result->median_us));
  set_json(root, "p99_us", json_real(result->p99_us));
  set_json(root, "min_us", json_real(result->min_us));
  set_json(root, "mean_us", json_real(result->mean_us));
  set_json(root, "enqueue_us", json_real(result->enqueue_us));
  set_json(root, "device_us", isnan(result->device_us) ? json_null() : json_real(result->device_us));
  set_json(root, "first_result_ms", json_real(result->first_result_ms));
  set_json(root, "peak_rss_kb", count_json(result->peak_rss_kb));
  set_json(root, "graph_launches", count_json(result->counts.graph_launches));
  set_json(root, "graph_builds", count_json(result->counts.graph_builds));
  set_json(root, "node_updates", count_json(result->counts.node_updates));
  set_json(root, "host_waits", count_json(result->counts.host_waits));
  set_json(root, "fallback", text_json(result->counts.fallback));
  print_json(root);
}

static void print_as_text(const bench_options *options, const session *opened, const measurement *result) {
  const xrt_device_info *device = xrt_device_get_info(opened->ranks.devices[0]);
  double calls = (double)result->calls;
  printf("Device        %s (%s)\n", printable(device->name), common_backend_name(device->backend));
  for (size_t i = 0; i < opened->function->size_count; i++) {
    printf("Size          %s %" PRId64 "\n", printable(opened->function->sizes[i]->name), opened->sizes[i]);
  }
  printf("Calls         %zu in mode %s, on %zu set%s of buffers\n", result->calls,
         common_mode_name(options->session.settings.executable.mode), options->measurement.rotate,
         options->measurement.rotate == 1 ? "" : "s");
  printf("Latency       median %.2f us, p99 %.2f us, min %.2f us\n", result->median_us, result->p99_us,
         result->min_us);
  printf("Enqueue       median %.2f us\n", result->enqueue_us);
  if (!isnan(result->device_us)) printf("On the device median %.2f us\n", result->device_us);
  printf("Each call     graph launches %.3g, node updates %.3g, waits on the host %.3g\n",
         (double)result->counts.graph_launches / calls, (double)result->counts.node_updates / calls,
         (double)result->counts.host_waits / calls);
  printf("First result  %.1f ms after the process started\n", result->first_result_ms);
  printf("Peak memory   %s\n", format_bytes(result->peak_rss_kb * 1024));
}

static bool bench(const void *parsed) {
  const bench_options *options = parsed;
  session *opened;
  measurement result;
  TRY(session_open(&options->session, &opened) && session_start(opened, true));
  if (!measure(opened, options->measurement, &result)) {
    bool had_zeros = !options->session.inputs.count && opened->function->input_count;
    return had_zeros && fail("note: the inputs were zeros; give real ones with --inputs");
  }
  TRY(launcher_leave());
  if (!launcher_is_first()) return true;
  session_report_fallback(opened);
  (options->wants_json ? print_as_json : print_as_text)(options, opened, &result);
  return true;
}

static const struct argp_child children[] = {{&session_argp}, {0}};
static const struct argp parser = {
    option_table, parse_option, "MODEL",
    "Times a request whose arrays are on the device. Without --inputs, the inputs are zeros.", children};

const command bench_command = {"bench", "Measure a model's latency, start-up time and memory", &parser,
                               sizeof(bench_options), bench};
