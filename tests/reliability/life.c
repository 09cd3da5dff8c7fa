#include "tests/reliability/life.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "emulator/driver/control.h"
#include "runtime/base/error.h"
#include "tests/reliability/heap.h"

enum { MAX_LOOP_ITERATIONS = 200, MAX_TENSOR_BYTES = 1 << 22, SPOILED = 0x7b };

/* Static, so that no allocation of the test's own is failed. */
static uint8_t array[MAX_TENSOR_BYTES], bytes[MAX_TENSOR_BYTES];

static bool answer_with_zeros(void *user, const xrt_callback_call *call, xrt_error *error) {
  for (size_t i = 0; i < call->result_count; i++) {
    if (call->results[i].size) memset(call->result_data[i], 0, call->results[i].size);
  }
  return true;
}

static void print_nowhere(void *user, const char *line) {}

static xrt_status load_with(life *l, xrt_registry *registry, xrt_error *error) {
  XRT_TRY(xrt_registry_add_callback(registry, XRT_EVERY_CALLBACK, answer_with_zeros, NULL, error));
  XRT_TRY(xrt_registry_set_printer(registry, print_nowhere, NULL, error));
  return xrt_model_load(l->path, &(xrt_program_options){sizeof(xrt_program_options), .registry = registry},
                        &l->model, error);
}

static xrt_status load(life *l, xrt_error *error) {
  xrt_registry *registry;
  XRT_TRY(xrt_registry_create(&registry, error));
  heap_watch_codecs(true);
  xrt_status status = load_with(l, registry, error);
  heap_watch_codecs(false);
  xrt_registry_destroy(registry);
  XRT_TRY(status);
  l->program = xrt_model_get_function(l->model, xrt_model_get_info(l->model)->function_count - 1)
                   ->variants[0]
                   ->program;
  l->info = xrt_program_get_info(l->program);
  l->rank_count = xrt_program_get_placement(l->program)->rank_count;
  if (l->rank_count <= MAX_RANKS && l->info->input_count + l->info->output_count <= MAX_TENSORS &&
      l->info->input_bytes + l->info->output_bytes <= MAX_TENSOR_BYTES / 8) {
    return XRT_OK;
  }
  return xrt_fail(error, XRT_UNSUPPORTED, "it is too large for this test");
}

static void unload(life *l) {
  xrt_model_destroy(l->model);
  l->model = NULL;
}

static xrt_status open_devices(life *l, xrt_error *error) {
  for (uint32_t i = 0; i < l->rank_count; i++) {
    xrt_device_options options = {sizeof options, XRT_BACKEND_EMULATOR, (int32_t)i, XRT_EMULATOR_FOLDER};
    XRT_TRY(xrt_device_open(&options, &l->devices[i], error));
    XRT_TRY(xrt_stream_create(l->devices[i], &l->memory[i].stream, error));
  }
  return XRT_OK;
}

static void close_devices(life *l) {
  for (uint32_t i = 0; i < l->rank_count; i++) {
    xrt_stream_destroy(l->devices[i], l->memory[i].stream);
    xrt_device_destroy(l->devices[i]);
    l->devices[i] = NULL;
    l->memory[i].stream = NULL;
  }
}

static void make_input(const life *l, size_t index, const xrt_tensor_info *tensor) {
  char name[32];
  (void)snprintf(name, sizeof name, "arg%zu", index);
  const xrt_array *given = l->inputs && l->rank_count == 1 ? xrt_safetensors_find(l->inputs, name) : NULL;
  size_t width = xrt_type_size(tensor->type);
  /* Integers of 0 and 1, which are safe as indices and sizes. */
  for (size_t i = 0; i < tensor->element_count * width; i++) array[i] = i % (3 * width) == 0;
  xrt_tensor_pack(tensor, given ? given->data : array, bytes);
}

static xrt_status add_buffer(life *l, uint32_t rank, size_t position, xrt_buffer *buffer, xrt_error *error) {
  const xrt_tensor_info *input = xrt_program_get_input(l->program, position);
  const xrt_tensor_info *tensor =
      input ? input : xrt_program_get_output(l->program, position - l->info->input_count);
  XRT_TRY(xrt_buffer_allocate(l->devices[rank], tensor->memory, tensor->size, buffer, error));
  memset(bytes, SPOILED, tensor->size);
  if (input) make_input(l, position, input);
  return xrt_buffer_write(l->devices[rank], *buffer, bytes, tensor->size, l->memory[rank].stream, error);
}

static xrt_status add_buffers(life *l, xrt_error *error) {
  for (uint32_t rank = 0; rank < l->rank_count; rank++) {
    for (size_t set = 0; set < BUFFER_SETS; set++) {
      for (size_t i = 0; i < l->info->input_count + l->info->output_count; i++)
        XRT_TRY(add_buffer(l, rank, i, &l->memory[rank].buffers[set][i], error));
    }
  }
  return XRT_OK;
}

static void free_buffers(life *l) {
  for (uint32_t rank = 0; rank < l->rank_count; rank++) {
    for (size_t set = 0; set < BUFFER_SETS; set++) {
      for (size_t i = 0; i < MAX_TENSORS; i++)
        xrt_buffer_free(l->devices[rank], l->memory[rank].buffers[set][i]);
    }
    memset(l->memory[rank].buffers, 0, sizeof l->memory[rank].buffers);
  }
}

static xrt_status create_executable(life *l, xrt_error *error) {
  if (l->rank_count > 1) return XRT_OK;
  if (l->tuning_cache) unlink(l->tuning_cache);
  xrt_executable_options options = {sizeof options, l->mode, .tuning_cache = l->tuning_cache};
  heap_watch_codecs(l->tuning_cache != NULL);
  xrt_status status = xrt_executable_create(l->devices[0], l->program, &options, &l->executable, error);
  heap_watch_codecs(false);
  return status;
}

static void destroy_executable(life *l) {
  xrt_executable_destroy(l->executable);
  l->executable = NULL;
}

static xrt_status create_context(life *l, xrt_error *error) {
  xrt_context_options options = {sizeof options, .max_loop_iterations = MAX_LOOP_ITERATIONS, .seed = 1,
                                 .timeout_ms = l->timeout_ms, .observe = l->observe};
  if (l->rank_count == 1) return xrt_context_create(l->executable, &options, &l->context, error);
  return xrt_team_create(l->devices, l->rank_count, l->program,
                         &(xrt_executable_options){sizeof(xrt_executable_options), l->mode}, &options,
                         &l->team, error);
}

static void destroy_context(life *l) {
  xrt_context_destroy(l->context);
  xrt_team_destroy(l->team);
  l->context = NULL;
  l->team = NULL;
}

const stage stages[] = {
    [STAGE_MODEL] = {"model", load, unload},
    [STAGE_DEVICES] = {"devices", open_devices, close_devices},
    [STAGE_BUFFERS] = {"buffers", add_buffers, free_buffers},
    [STAGE_EXECUTABLE] = {"executable", create_executable, destroy_executable},
    [STAGE_CONTEXT] = {"context", create_context, destroy_context},
};

xrt_status life_request(life *l, size_t set, xrt_error *error) {
  /* With computing off, each request then takes the same branches. */
  xrt_emulator_mark("request", NULL, 0);
  xrt_team_request all[MAX_RANKS] = {0};
  for (uint32_t rank = 0; rank < l->rank_count; rank++) {
    const xrt_buffer *buffers = l->memory[rank].buffers[set];
    all[rank] = (xrt_team_request){buffers, l->info->input_count, buffers + l->info->input_count,
                                   l->info->output_count, l->memory[rank].stream};
  }
  if (l->team) {
    XRT_TRY(xrt_team_execute(l->team, all, l->rank_count, error));
    return xrt_team_wait(l->team, l->timeout_ms, error);
  }
  XRT_TRY(xrt_execute(l->context, all->inputs, all->input_count, all->outputs, all->output_count, all->stream,
                      error));
  return xrt_wait(l->context, XRT_FOREVER, error);
}

xrt_status life_recover(life *l, xrt_error *error) {
  if (l->team) return xrt_team_reconnect(l->team, NULL, error);
  if (!xrt_program_get_placement(l->program)->needs_connection)
    return xrt_wait(l->context, XRT_FOREVER, error);
  destroy_context(l);
  return create_context(l, error);
}

xrt_status life_take_outputs(life *l, size_t set, uint64_t *out_hash, xrt_error *error) {
  *out_hash = 0;
  for (uint32_t rank = 0; rank < l->rank_count; rank++) {
    for (size_t i = 0; i < l->info->output_count; i++) {
      xrt_buffer output = l->memory[rank].buffers[set][l->info->input_count + i];
      XRT_TRY(xrt_buffer_read(l->devices[rank], output, bytes, output.size, l->memory[rank].stream, error));
      for (size_t j = 0; j < output.size; j++) *out_hash = (*out_hash + bytes[j] + 1) * 0x100000001b3;
      memset(bytes, SPOILED, output.size);
      XRT_TRY(xrt_buffer_write(l->devices[rank], output, bytes, output.size, l->memory[rank].stream, error));
    }
  }
  return XRT_OK;
}
