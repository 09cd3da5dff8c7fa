#include "frontends/cli/bench/device_call.h"

#include "frontends/cli/base/pool.h"

typedef struct {
  xrt_device *device;
  xrt_buffer buffer;
} allocation;

typedef struct {
  xrt_device *device;
  xrt_stream stream;
} owned_stream;

static void destroy_stream(void *object) {
  const owned_stream *made = object;
  xrt_stream_destroy(made->device, made->stream);
}

bool device_stream_create(const session *opened, xrt_stream *out_stream) {
  owned_stream *made = POOL_NEW(owned_stream, 1);
  made->device = opened->ranks.devices[0];
  TRY_XRT(xrt_stream_create, made->device, &made->stream);
  pool_adopt(made, destroy_stream);
  *out_stream = made->stream;
  return true;
}

static void free_allocation(void *object) {
  const allocation *made = object;
  xrt_buffer_free(made->device, made->buffer);
}

static bool allocate(xrt_device *device, const xrt_tensor_info *tensor, xrt_value *value) {
  allocation *made = POOL_NEW(allocation, 1);
  made->device = device;
  TRY_XRT(xrt_buffer_allocate, device, tensor->memory, value->size, &made->buffer);
  pool_adopt(made, free_allocation);
  value->data = made->buffer.data;
  value->is_on_device = true;
  return true;
}

bool device_call_create(const session *opened, xrt_stream stream, xrt_call *out_call) {
  const xrt_model_function *function = opened->function;
  const xrt_program *program = opened->variant->program;
  xrt_device *device = opened->ranks.devices[0];
  xrt_value *inputs = POOL_NEW(xrt_value, function->input_count);
  xrt_value *outputs = POOL_NEW(xrt_value, function->output_count);
  xrt_value *donated = POOL_NEW(xrt_value, xrt_program_get_info(program)->output_count);
  for (size_t i = 0; i < function->input_count; i++) {
    const xrt_tensor_info *tensor = xrt_program_get_input(program, function->inputs[i]->position);
    const xrt_value *given = &opened->call.inputs[i];
    inputs[i] = *given;
    TRY(allocate(device, tensor, &inputs[i]));
    TRY_XRT(xrt_buffer_write, device, (xrt_buffer){inputs[i].data, given->size}, given->data, given->size,
            stream);
    if (tensor->alias >= 0) donated[tensor->alias] = inputs[i];
  }
  for (size_t i = 0; i < function->output_count; i++) {
    size_t position = function->outputs[i]->position;
    outputs[i] =
        (xrt_value){donated[position].data, xrt_model_tensor_size(function->outputs[i], opened->sizes),
                    .is_on_device = true};
    bool is_in_place = outputs[i].data && outputs[i].size == donated[position].size;
    if (!is_in_place) TRY(allocate(device, xrt_program_get_output(program, position), &outputs[i]));
  }
  *out_call = opened->call;
  out_call->stream = stream;
  out_call->inputs = inputs;
  out_call->outputs = outputs;
  out_call->output_count = function->output_count;
  return true;
}
