#include "frontends/cli/observe/observation.h"

#include <inttypes.h>

#include "frontends/cli/base/arguments.h"
#include "frontends/cli/base/output_file.h"
#include "frontends/cli/base/pool.h"
#include "frontends/cli/observe/records.h"

enum { TRACE = FIRST_LONG_OPTION, NVTX, CHECK, SAVE_CHECKSUMS, COMPARE_CHECKSUMS };

static const struct argp_option option_table[] = {
    {"trace", TRACE, "FILE", 0, "Write each thunk's time on the device, as JSON for Perfetto."},
    {"nvtx", NVTX, NULL, 0, "Put an NVTX range around each thunk, for Nsight Systems."},
    {"check", CHECK, "nan", OPTION_ARG_OPTIONAL,
     "Fail, naming the first thunk that writes a NaN or an infinity. --check=nan allows infinities."},
    {"save-checksums", SAVE_CHECKSUMS, "FILE", 0, "Write a checksum of what each thunk wrote."},
    {"compare-checksums", COMPARE_CHECKSUMS, "FILE", 0,
     "Fail, naming the first thunk whose checksum is not that in FILE."},
    {0},
};

static error_t parse_option(int key, char *text, struct argp_state *state) {
  observation_options *options = state->input;
  switch (key) {
    case TRACE:
      options->trace = text;
      options->observations |= XRT_OBSERVE_TIMELINE;
      return 0;
    case NVTX:
      options->observations |= XRT_OBSERVE_NVTX;
      return 0;
    case CHECK:
      if (text) (void)parse_choice(state, "--check", text, (const char *const[]){"nan"}, 1);
      options->observations |= XRT_OBSERVE_NAN | (text ? 0 : XRT_OBSERVE_INFINITY);
      return 0;
    case SAVE_CHECKSUMS:
    case COMPARE_CHECKSUMS:
      *(key == SAVE_CHECKSUMS ? &options->saved_checksums : &options->expected_checksums) = text;
      if (key == COMPARE_CHECKSUMS) output_file_protect(text);
      options->observations |= XRT_OBSERVE_CHECKSUMS;
      return 0;
    default:
      return ARGP_ERR_UNKNOWN;
  }
}

const struct argp observation_argp = {option_table, parse_option};

bool observation_claim_files(const observation_options *options) {
  return (!options->trace || output_file_claim(options->trace)) &&
         (!options->saved_checksums || output_file_claim(options->saved_checksums));
}

static rank_records collect(const session *opened,
                            const xrt_thunk_records *(*get)(const xrt_context *context)) {
  rank_records all = {opened->variant->program, opened->ranks.first, opened->ranks.count,
                      POOL_NEW(const xrt_thunk_records *, opened->ranks.count)};
  uint64_t dropped = 0;
  for (size_t i = 0; i < all.count; i++) {
    all.lists[i] = get(opened->contexts[i]);
    dropped += all.lists[i]->dropped;
  }
  if (dropped) report("note: the last %" PRIu64 " runs of thunks were not recorded", dropped);
  return all;
}

/* Under mpirun each process has files of its own. */
static const char *own_path(const session *opened, const char *path) {
  return opened->ranks.process.count > 1 ? pool_format("%s.%zu", path, opened->ranks.process.index) : path;
}

bool observation_has_records(const session *opened) {
  const xrt_thunk_records *timeline = xrt_context_get_timeline(opened->contexts[0]);
  const xrt_thunk_records *checksums = xrt_context_get_checksums(opened->contexts[0]);
  return (timeline && timeline->count) || (checksums && checksums->count);
}

bool observation_report(const observation_options *options, const session *opened) {
  if (options->trace) {
    rank_records timeline = collect(opened, xrt_context_get_timeline);
    TRY(output_file_write(own_path(opened, options->trace), write_trace, &timeline));
  }
  if (!(options->observations & XRT_OBSERVE_CHECKSUMS)) return true;
  rank_records checksums = collect(opened, xrt_context_get_checksums);
  if (options->saved_checksums)
    TRY(output_file_write(own_path(opened, options->saved_checksums), write_checksums, &checksums));
  return !options->expected_checksums ||
         compare_checksums(own_path(opened, options->expected_checksums), &checksums);
}
