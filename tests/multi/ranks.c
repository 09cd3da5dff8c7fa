#include "tests/multi/ranks.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void open_rank(ranks *opened, uint32_t rank) {
  const xrt_program_info *info = xrt_program_get_info(opened->program);
  xrt_device_options options = {sizeof options, XRT_BACKEND_EMULATOR, (int32_t)rank};
  MUST(xrt_device_open, &options, &opened->devices[rank]);
  xrt_device *device = opened->devices[rank];
  xrt_buffer *inputs = opened->input_buffers[rank], *outputs = opened->output_buffers[rank];
  opened->requests[rank] = (xrt_team_request){inputs, info->input_count, outputs, info->output_count};
  MUST(xrt_stream_create, device, &opened->requests[rank].stream);
  for (size_t i = 0; i < info->input_count; i++) {
    MUST(xrt_buffer_allocate, device, XRT_MEMORY_DEVICE, xrt_program_get_input(opened->program, i)->size,
         &inputs[i]);
  }
  for (size_t i = 0; i < info->output_count; i++) {
    MUST(xrt_buffer_allocate, device, XRT_MEMORY_DEVICE, xrt_program_get_output(opened->program, i)->size,
         &outputs[i]);
  }
}

void ranks_open(const char *name, ranks *out_ranks) {
  char path[4096];
  *out_ranks = (ranks){0};
  (void)snprintf(path, sizeof path, XRT_FIXTURES "/%s/model.xla", name);
  MUST(xrt_program_load, path, NULL, &out_ranks->program);
  (void)snprintf(path, sizeof path, XRT_FIXTURES "/%s/inputs.safetensors", name);
  MUST(xrt_safetensors_load, path, &out_ranks->inputs);
  (void)snprintf(path, sizeof path, XRT_FIXTURES "/%s/expected.safetensors", name);
  MUST(xrt_safetensors_load, path, &out_ranks->expected);
  out_ranks->count = xrt_program_get_placement(out_ranks->program)->rank_count;
  for (uint32_t rank = 0; rank < out_ranks->count; rank++) open_rank(out_ranks, rank);
  ranks_upload(out_ranks, 1);
}

void ranks_close(ranks *opened) {
  for (uint32_t rank = 0; rank < opened->count; rank++) {
    for (size_t i = 0; i < MAX_ARRAYS; i++) {
      xrt_buffer_free(opened->devices[rank], opened->input_buffers[rank][i]);
      xrt_buffer_free(opened->devices[rank], opened->output_buffers[rank][i]);
    }
    xrt_stream_destroy(opened->devices[rank], opened->requests[rank].stream);
    xrt_device_destroy(opened->devices[rank]);
  }
  xrt_safetensors_destroy(opened->inputs);
  xrt_safetensors_destroy(opened->expected);
  xrt_program_destroy(opened->program);
}

static float *scaled_part(const xrt_safetensors *file, size_t index, const xrt_sharding *sharding,
                          uint32_t rank, float scale) {
  float *part = malloc(sharding->part->size);
  MUST(xrt_sharding_split, sharding, rank, xrt_safetensors_get(file, index)->data, part);
  for (size_t i = 0; i < sharding->part->element_count && scale != 1; i++) part[i] *= scale;
  return part;
}

void ranks_upload(const ranks *opened, float scale) {
  for (uint32_t rank = 0; rank < opened->count; rank++) {
    const xrt_team_request *request = &opened->requests[rank];
    for (size_t i = 0; i < request->input_count; i++) {
      const xrt_sharding *sharding = xrt_program_get_input_sharding(opened->program, i);
      float *part = scaled_part(opened->inputs, i, sharding, rank, scale);
      MUST(xrt_buffer_write, opened->devices[rank], request->inputs[i], part, sharding->part->size,
           request->stream);
      free(part);
    }
  }
}

void ranks_assert_results(const ranks *opened, uint32_t rank, float scale) {
  const xrt_team_request *request = &opened->requests[rank];
  for (size_t i = 0; i < request->output_count; i++) {
    const xrt_sharding *sharding = xrt_program_get_output_sharding(opened->program, i);
    float *expected = scaled_part(opened->expected, i, sharding, rank, scale),
          *actual = malloc(sharding->part->size);
    MUST(xrt_buffer_read, opened->devices[rank], request->outputs[i], actual, sharding->part->size,
         request->stream);
    bool is_exact = memcmp(actual, expected, sharding->part->size) == 0;
    assert_true(is_exact || sharding->part->type == XRT_TYPE_F32);
    for (size_t j = 0; j < sharding->part->element_count && !is_exact; j++) {
      assert_true(fabsf(actual[j] - expected[j]) <= 1e-5F * (scale + fabsf(expected[j])));
    }
    free(actual);
    free(expected);
  }
}

xrt_status rank_execute(const ranks *opened, uint32_t rank, xrt_context *context, xrt_error *error) {
  const xrt_team_request *request = &opened->requests[rank];
  return xrt_execute(context, request->inputs, request->input_count, request->outputs, request->output_count,
                     request->stream, error);
}
