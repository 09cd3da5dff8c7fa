#include "frontends/cli/devices/ranks.h"

#include <string.h>
#include <unistd.h>

#include "frontends/cli/base/arguments.h"
#include "frontends/cli/base/pool.h"
#include "frontends/cli/describe/output.h"
#include "frontends/cli/devices/device.h"

enum { GPUS = FIRST_LONG_OPTION, MESH };

static const struct argp_option option_table[] = {
    {"gpus", GPUS, "N,N,...", 0,
     "The GPU of each rank on this machine. By default, those that the program was compiled for."},
    {"mesh", MESH, NULL, 0, "Print which process and GPU runs each rank."},
    {0},
};

static error_t parse_option(int key, char *text, struct argp_state *state) {
  rank_options *options = state->input;
  switch (key) {
    case ARGP_KEY_INIT:
      state->child_inputs[0] = (void *)&options->mesh_proto;
      return 0;
    case ARGP_KEY_END:
      if (options->mesh_proto && !options->prints_mesh) argp_error(state, "--proto needs --mesh");
      return 0;
    case GPUS:
      options->gpus = POOL_NEW(int32_t, COMMON_MAX_GPUS);
      PARSE_COMMON(state, "--gpus", common_parse_gpus, text, options->gpus, &options->gpu_count);
      return 0;
    case MESH:
      options->prints_mesh = true;
      return 0;
    default:
      return ARGP_ERR_UNKNOWN;
  }
}

static const struct argp_child children[] = {{&proto_argp}, {0}};
const struct argp ranks_argp = {option_table, parse_option, .children = children};

static int32_t *consecutive(size_t first, size_t count) {
  int32_t *ordinals = POOL_NEW(int32_t, count);
  for (size_t i = 0; i < count; i++) ordinals[i] = (int32_t)(first + i);
  return ordinals;
}

/* The compiler's numbers may be those of a larger machine, or count across machines. */
static int32_t *assigned(const xrt_placement *placement) {
  int32_t *ordinals = POOL_NEW(int32_t, placement->rank_count);
  for (uint32_t rank = 0; rank < placement->rank_count; rank++) {
    int64_t id = placement->device_ids[rank];
    ordinals[rank] = id >= 0 && id < INT32_MAX ? (int32_t)id : INT32_MAX;
  }
  return ordinals;
}

static bool exist_and_differ(const int32_t *ordinals, size_t count, size_t gpu_count) {
  bool *is_taken = POOL_NEW(bool, gpu_count);
  for (size_t i = 0; i < count; i++) {
    if ((size_t)ordinals[i] >= gpu_count || is_taken[ordinals[i]]) return false;
    is_taken[ordinals[i]] = true;
  }
  return true;
}

/* Opens the GPU that the process most likely uses, to learn how many there are, and leaves the rest alone. */
static bool count_gpus(xrt_device_options options, int32_t likely, size_t *out_count) {
  xrt_device *device = NULL;
  options.ordinal = likely;
  if (xrt_device_open(&options, &device, NULL) != XRT_OK) {
    options.ordinal = 0;
    TRY_XRT(xrt_device_open, &options, &device);
  }
  *out_count = (size_t)xrt_device_get_info(device)->device_count;
  device_adopt(device);
  return true;
}

static bool choose_gpus(const xrt_device_options *device, const xrt_placement *placement,
                        const rank_list *ranks, const int32_t **out_ordinals) {
  *out_ordinals = consecutive(0, ranks->count);
  if (placement->rank_count == 1) return true;
  const int32_t *wanted = ranks->process.count > 1
                              ? consecutive(ranks->process.index_on_machine * ranks->count, ranks->count)
                              : assigned(placement);
  size_t gpu_count;
  TRY(count_gpus(*device, wanted[0], &gpu_count));
  if (gpu_count < ranks->count) {
    return fail(
        "the program needs %zu GPUs here, and there %s %zu; spread it over more machines with mpirun, or "
        "compile it for fewer",
        ranks->count, gpu_count == 1 ? "is" : "are", gpu_count);
  }
  /* If not, a launcher may have shown each process only its own GPUs. */
  if (exist_and_differ(wanted, ranks->count, gpu_count)) *out_ordinals = wanted;
  return true;
}

static bool take_gpus(const rank_options *options, const rank_list *ranks, const int32_t **out_ordinals) {
  size_t first = ranks->process.index_on_machine * ranks->count, needed = first + ranks->count;
  if (options->gpu_count < needed || (ranks->process.count == 1 && options->gpu_count > needed)) {
    return fail("--gpus lists %zu, and the program needs %zu", options->gpu_count, needed);
  }
  *out_ordinals = options->gpus + first;
  return true;
}

typedef struct {
  char machine[256];
  int32_t ordinal;
} rank_site;

static bool print_mesh(const xrt_program *program, const rank_list *ranks, const char *proto) {
  uint32_t rank_count = xrt_program_get_placement(program)->rank_count;
  xrt_site *sites = POOL_NEW(xrt_site, rank_count);
  for (uint32_t rank = 0; rank < rank_count; rank++) {
    size_t process = rank / ranks->count;
    rank_site site = {0};
    if (process == ranks->process.index) {
      site.ordinal = xrt_device_get_info(ranks->devices[rank - ranks->first])->ordinal;
      (void)gethostname(site.machine, sizeof site.machine - 1);
    }
    if (process == ranks->process.index || launcher_is_first())
      TRY(launcher_collect(process, &site, sizeof site));
    sites[rank] = (xrt_site){(uint32_t)process, site.ordinal, pool_format("%s", site.machine)};
  }
  if (!launcher_is_first()) return true;
  xrt_description *description;
  TRY_XRT(xrt_describe_mesh, program, sites, rank_count, 0, &description);
  return description_output(description, proto);
}

bool ranks_open(const rank_options *options, const xrt_device_options *device, const xrt_program *program,
                int64_t timeout_ms, rank_list *out_ranks) {
  const xrt_placement *placement = xrt_program_get_placement(program);
  process_place process = {.count = 1};
  if (placement->rank_count > 1) TRY(launcher_join(timeout_ms, &process));
  if (placement->rank_count % process.count) {
    return fail(
        "the program is for %u devices, which %zu processes cannot share equally; change mpirun's -np",
        placement->rank_count, process.count);
  }
  size_t count = placement->rank_count / process.count;
  *out_ranks = (rank_list){process, (uint32_t)(process.index * count), count, POOL_NEW(xrt_device *, count)};
  const int32_t *ordinals;
  TRY(options->gpu_count ? take_gpus(options, out_ranks, &ordinals)
                         : choose_gpus(device, placement, out_ranks, &ordinals));
  TRY(devices_open(device, ordinals, count, out_ranks->devices));
  return !options->prints_mesh || print_mesh(program, out_ranks, options->mesh_proto);
}
