/* XLA's own runtime, through its PJRT plugin and without Python. The client's arguments are the plugin, and
 * then each parameter as "TYPE:BYTES:DIMENSION,...", with PJRT's number for the type. */
#include <dlfcn.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/bench/client.h"
#include "tests/bench/pjrt.h"

#define MAX_RANK 16
#define NOT_DONATED SIZE_MAX

typedef struct {
  void **inputs, **outputs;
} buffer_set;

static const pjrt_api *api;
static void *client, *executable, *device;
static size_t input_count, output_count;
static buffer_set *sets;
static size_t set_count;
static size_t *successors; /* for each input, the output that takes over its memory */

static void *invoke(pjrt_function function, void *arguments, size_t size) {
  ((pjrt_head *)arguments)->size = size;
  void *error = api->functions[function](arguments);
  if (!error) return arguments;
  pjrt_query message = {{sizeof message}, error};
  api->functions[PJRT_ERROR_MESSAGE](&message);
  errx(1, "%.*s", (int)message.count, (const char *)message.pointer);
}

#define CALL(function, type, ...) ((type *)invoke(PJRT_##function, &(type){__VA_ARGS__}, sizeof(type)))
#define ASK(function, subject) CALL(function, pjrt_query, .object = (subject))

static void await(void *event) {
  ASK(EVENT_AWAIT, event);
  ASK(EVENT_DESTROY, event);
}

static void start_plugin(const char *path) {
  void *plugin = dlopen(path, RTLD_NOW);
  const pjrt_api *(*get_api)(void) = plugin ? dlsym(plugin, "GetPjrtApi") : NULL;
  if (!get_api) errx(1, "%s", dlerror());
  api = get_api();
  ASK(PLUGIN_INITIALIZE, NULL);
  /* By default XLA reserves 75% of the device at once, which costs it seconds and 2 GB of host memory. */
  const pjrt_option grow = {{sizeof grow}, "preallocate", strlen("preallocate"), PJRT_OPTION_BOOL, false, 1};
  client = CALL(CLIENT_CREATE, pjrt_create, .options = &grow, .option_count = 1)->client;
}

static void load(const char *path, bool graphs) {
  /* Appended protobuf fields merge. These set compile_options.executable_build_options.debug_options
   * .xla_gpu_graph_min_graph_size to 2^31 - 1, which XLA 0.10 goes by when it loads the file. */
  static const char no_graphs[] = "\x12\x0b\x1a\x09\x1a\x07\x80\x0d\xff\xff\xff\xff\x07";
  FILE *file = fopen(path, "rbe");
  if (!file || fseek(file, 0, SEEK_END) != 0) err(1, "%s", path);
  const size_t size = (size_t)ftell(file);
  char *bytes = allocate(size + sizeof no_graphs, 1);
  rewind(file);
  if (fread(bytes, 1, size, file) != size) err(1, "%s", path);
  fclose(file);
  memcpy(bytes + size, no_graphs, sizeof no_graphs);

  /* JAX puts a header of its own first, after a varint that gives its length. */
  size_t start = 0;
  size_t header_bytes = 0;
  do {
    header_bytes |= (size_t)(bytes[start] & 0x7f) << 7 * start;
  } while (bytes[start++] & 0x80 && start < 4);
  start += header_bytes;
  if (start >= size) errx(1, "%s is not an executable that JAX saved", path);
  executable = CALL(DESERIALIZE_AND_LOAD, pjrt_load, .client = client, .bytes = bytes + start,
                    .size = size - start + (graphs ? 0 : strlen(no_graphs)))
                   ->executable;
  free(bytes);
  device = *(void **)ASK(EXECUTABLE_DEVICES, executable)->pointer;
  output_count = ASK(OUTPUT_COUNT, ASK(GET_EXECUTABLE, executable)->pointer)->number;
}

static void *upload_zeros(char *description) {
  const int type = (int)strtol(description, &description, 10);
  void *zeros = allocate(strtoul(description + 1, &description, 10), 1);
  int64_t dimensions[MAX_RANK];
  size_t rank = 0;
  while (rank < MAX_RANK && description[0] && description[1])
    dimensions[rank++] = strtol(description + 1, &description, 10);
  const pjrt_upload *upload = CALL(BUFFER_FROM_HOST, pjrt_upload, .client = client, .data = zeros,
                                   .type = type, .dimensions = dimensions, .rank = rank, .device = device);
  await(upload->done_event);
  await(ASK(BUFFER_READY_EVENT, upload->buffer)->pointer);
  free(zeros);
  return upload->buffer;
}

void client_open(const client_options *options) {
  if (!options->arguments[0]) errx(2, "the plugin is not named");
  /* XLA 0.9 goes by this flag. */
  if (!options->graphs) setenv("XLA_FLAGS", "--xla_gpu_enable_command_buffer=", 1);
  start_plugin(options->arguments[0]);
  load(options->model, options->graphs);
  char **parameters = options->arguments + 1;
  while (parameters[input_count]) input_count++;
  set_count = options->buffer_sets;
  sets = allocate(set_count, sizeof *sets);
  for (buffer_set *set = sets; set < sets + set_count; set++) {
    *set = (buffer_set){allocate(input_count, sizeof(void *)), allocate(output_count, sizeof(void *))};
    for (size_t i = 0; i < input_count; i++) set->inputs[i] = upload_zeros(parameters[i]);
  }
}

static void execute(buffer_set *set) {
  static pjrt_execute_options options = {{sizeof options}};
  void *event;
  CALL(EXECUTE, pjrt_execute, .executable = executable, .options = &options, .inputs = &set->inputs,
       .device_count = 1, .input_count = input_count, .outputs = &set->outputs, .events = &event);
  await(event);
}

/* The first call shows which inputs are donated, and to which outputs. */
static void execute_and_find_successors(buffer_set *set) {
  void **addresses = allocate(input_count, sizeof(void *));
  for (size_t i = 0; i < input_count; i++) addresses[i] = ASK(BUFFER_ADDRESS, set->inputs[i])->pointer;
  execute(set);
  successors = allocate(input_count, sizeof *successors);
  for (size_t i = 0; i < input_count; i++) {
    successors[i] = NOT_DONATED;
    if (!ASK(BUFFER_IS_DELETED, set->inputs[i])->flag) continue;
    for (size_t j = 0; j < output_count; j++) {
      if (ASK(BUFFER_ADDRESS, set->outputs[j])->pointer == addresses[i]) successors[i] = j;
    }
  }
}

void client_call(size_t index) {
  buffer_set *set = &sets[index];
  if (successors) {
    execute(set);
  } else {
    execute_and_find_successors(set);
  }
  for (size_t i = 0; i < input_count; i++) {
    if (successors[i] == NOT_DONATED) continue;
    ASK(BUFFER_DESTROY, set->inputs[i]);
    set->inputs[i] = set->outputs[successors[i]];
    set->outputs[successors[i]] = NULL;
  }
  /* Freeing the oldest set's outputs makes the next call's take their addresses. */
  void **oldest = sets[index + 1 == set_count ? 0 : index + 1].outputs;
  for (size_t i = 0; i < output_count; i++) {
    if (oldest[i]) ASK(BUFFER_DESTROY, oldest[i]);
    oldest[i] = NULL;
  }
}
