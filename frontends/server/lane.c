#include "lane.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* A batch's tensors lie in one block of device memory, which a pinned block mirrors. This order makes one
 * copy each way enough. Tensors that the program wants in host memory are used where they are staged. */
typedef enum region { INPUTS, DONATED, OUTPUTS, ON_HOST, REGION_COUNT } region;

typedef struct variant {
  const xrt_program *program;
  xrt_context *context;
  size_t starts[REGION_COUNT + 1];
  size_t *offsets;     /* Of the inputs, and then the outputs. */
  xrt_buffer *buffers; /* Likewise. */
} variant;

struct lane {
  const loaded_function *function;
  size_t input_count, output_count;
  xrt_stream stream;
  xrt_buffer block, staging, scratch; /* All variants share them. */
  char *array;                        /* The row-major form of a tensor that has another layout. */
  variant variants[];
};

static const xrt_tensor_info *info_at(const lane *self, const variant *v, size_t slot) {
  return slot < self->input_count ? xrt_program_get_input(v->program, slot)
                                  : xrt_program_get_output(v->program, slot - self->input_count);
}

static region region_of(const xrt_tensor_info *info, bool is_input) {
  if (info->memory == XRT_MEMORY_PINNED_HOST) return ON_HOST;
  if (info->alias >= 0) return DONATED;
  return is_input ? INPUTS : OUTPUTS;
}

static void lay_out(const lane *self, variant *v) {
  size_t end = 0;
  for (region part = 0; part < REGION_COUNT; part++) {
    for (size_t slot = 0; slot < self->input_count + self->output_count; slot++) {
      const xrt_tensor_info *info = info_at(self, v, slot);
      bool is_input = slot < self->input_count;
      if (region_of(info, is_input) != part) continue;
      if (!is_input && info->alias >= 0) {
        v->offsets[slot] = v->offsets[info->alias];
      } else {
        v->offsets[slot] = roundup(end, MAX(info->alignment, 1));
        end = v->offsets[slot] + info->size;
      }
    }
    v->starts[part + 1] = end;
  }
}

static bool allocate_memory(lane *self, failure *why) {
  const loaded_function *function = self->function;
  size_t slot_count = self->input_count + self->output_count;
  size_t block_size = 1, staging_size = 1, scratch_size = 1, array_size = 1;
  for (size_t i = 0; i < function->source->variant_count; i++) {
    variant *v = &self->variants[i];
    *v = (variant){.program = function->source->variants[i]->program,
                   .offsets = calloc(slot_count + 1, sizeof *v->offsets),
                   .buffers = calloc(slot_count + 1, sizeof *v->buffers)};
    if (!v->offsets || !v->buffers) return fail_for_memory(why);
    lay_out(self, v);
    block_size = MAX(block_size, v->starts[ON_HOST]);
    staging_size = MAX(staging_size, v->starts[REGION_COUNT]);
    scratch_size = MAX(scratch_size, xrt_executable_get_info(function->executables[i])->scratch_bytes);
    for (size_t slot = 0; slot < slot_count; slot++) {
      const xrt_tensor_info *info = info_at(self, v, slot);
      if (!info->is_plain) array_size = MAX(array_size, info->element_count * xrt_type_size(info->type));
    }
  }
  TRY_XRT(why, xrt_buffer_allocate, function->device, XRT_MEMORY_DEVICE, block_size, &self->block);
  TRY_XRT(why, xrt_buffer_allocate, function->device, XRT_MEMORY_DEVICE, scratch_size, &self->scratch);
  TRY_XRT(why, xrt_buffer_allocate, function->device, XRT_MEMORY_PINNED_HOST, staging_size, &self->staging);
  self->array = malloc(array_size);
  return self->array || fail_for_memory(why);
}

static xrt_buffer part_of(xrt_buffer whole, size_t start, size_t size) {
  return (xrt_buffer){(char *)whole.data + start, size};
}

static bool bind_variant(lane *self, size_t index, const settings *options, failure *why) {
  variant *v = &self->variants[index];
  for (size_t slot = 0; slot < self->input_count + self->output_count; slot++) {
    const xrt_tensor_info *info = info_at(self, v, slot);
    xrt_buffer whole = info->memory == XRT_MEMORY_DEVICE ? self->block : self->staging;
    v->buffers[slot] = part_of(whole, v->offsets[slot], info->size);
  }
  xrt_context_options context_options = {.struct_size = sizeof context_options,
                                         .scratch = self->scratch,
                                         .max_buffer_sets = 1,
                                         .max_loop_iterations = options->max_loop_iterations};
  TRY_XRT(why, xrt_context_create, self->function->executables[index], &context_options, &v->context);
  TRY_XRT(why, xrt_context_bind, v->context, v->buffers, self->input_count, v->buffers + self->input_count,
          self->output_count);
  return true;
}

bool lane_create(const loaded_function *function, const settings *options, lane **out_lane, failure *why) {
  size_t variant_count = function->source->variant_count;
  lane *self = *out_lane = calloc(1, sizeof *self + variant_count * sizeof *self->variants);
  if (!self) return fail_for_memory(why);
  const xrt_program_info *info = xrt_program_get_info(function->source->variants[0]->program);
  self->function = function;
  self->input_count = info->input_count;
  self->output_count = info->output_count;
  TRY_XRT(why, xrt_stream_create, function->device, &self->stream);
  if (!allocate_memory(self, why)) return false;
  for (size_t i = 0; i < variant_count; i++) {
    if (!bind_variant(self, i, options, why)) return false;
  }
  return true;
}

void lane_destroy(lane *self) {
  if (!self) return;
  for (size_t i = 0; i < self->function->source->variant_count; i++) {
    xrt_context_destroy(self->variants[i].context);
    free(self->variants[i].offsets);
    free(self->variants[i].buffers);
  }
  xrt_device *device = self->function->device;
  xrt_buffer_free(device, self->block);
  xrt_buffer_free(device, self->scratch);
  xrt_buffer_free(device, self->staging);
  xrt_stream_destroy(device, self->stream);
  free(self->array);
  free(self);
}

typedef struct batch {
  const variant *variant;
  size_t size; /* In rows, padding included. */
  const request *const *requests;
  size_t count;
} batch;

/* A row-major array is `count` blocks, one for each index before the batch axis, each a run of rows. */
typedef struct blocks {
  size_t count, row_bytes;
} blocks;

static blocks blocks_of(const tensor *batched) {
  blocks result = {1, xrt_type_size(batched->type)};
  for (int32_t axis = 0; axis < (int32_t)batched->rank; axis++) {
    if (axis < batched->batch_axis) result.count *= batched->dimensions[axis];
    if (axis > batched->batch_axis) result.row_bytes *= batched->dimensions[axis];
  }
  return result;
}

static void gather(const batch *work, const tensor *input, size_t position, char *array) {
  if (input->batch_axis == XRT_NO_BATCH_AXIS) {
    memcpy(array, work->requests[0]->inputs[position].data, tensor_bytes(input, 1));
    return;
  }
  blocks shape = blocks_of(input);
  for (size_t block = 0; block < shape.count; block++) {
    char *end = array + work->size * shape.row_bytes;
    for (size_t i = 0; i < work->count; i++) {
      size_t size = work->requests[i]->rows * shape.row_bytes;
      array = mempcpy(array, (const char *)work->requests[i]->inputs[position].data + block * size, size);
    }
    /* Otherwise the padding would be an earlier request's data. */
    memset(array, 0, end - array);
    array = end;
  }
}

static void take_rows(const batch *work, const tensor *output, const char *array, size_t first_row,
                      size_t rows, char *result) {
  if (output->batch_axis == XRT_NO_BATCH_AXIS) {
    memcpy(result, array, tensor_bytes(output, 1));
    return;
  }
  blocks shape = blocks_of(output);
  for (size_t block = 0; block < shape.count; block++) {
    const char *start = array + (block * work->size + first_row) * shape.row_bytes;
    result = mempcpy(result, start, rows * shape.row_bytes);
  }
}

static void scatter(const batch *work, const tensor *output, const char *array) {
  for (size_t i = 0, first_row = 0; i < work->count; first_row += work->requests[i++]->rows) {
    const request *owner = work->requests[i];
    for (const request_output *wanted = owner->outputs; wanted < owner->outputs + owner->output_count;
         wanted++) {
      if (wanted->tensor == output) take_rows(work, output, array, first_row, owner->rows, wanted->data);
    }
  }
}

static void stage_inputs(lane *self, const batch *work) {
  const tensor_list *inputs = &self->function->signature.inputs;
  for (size_t i = 0; i < inputs->count; i++) {
    size_t slot = inputs->items[i].index;
    const xrt_tensor_info *info = info_at(self, work->variant, slot);
    char *staged = (char *)self->staging.data + work->variant->offsets[slot];
    gather(work, &inputs->items[i], i, info->is_plain ? staged : self->array);
    if (!info->is_plain) xrt_tensor_pack(info, self->array, staged);
  }
}

static void hand_out_outputs(lane *self, const batch *work) {
  const tensor_list *outputs = &self->function->signature.outputs;
  for (size_t i = 0; i < outputs->count; i++) {
    size_t slot = self->input_count + outputs->items[i].index;
    const xrt_tensor_info *info = info_at(self, work->variant, slot);
    const char *staged = (char *)self->staging.data + work->variant->offsets[slot];
    if (!info->is_plain) xrt_tensor_unpack(info, staged, self->array);
    scatter(work, &outputs->items[i], info->is_plain ? staged : self->array);
  }
}

static bool execute(lane *self, const variant *v, failure *why) {
  xrt_error error;
  xrt_status status = xrt_execute(v->context, v->buffers, self->input_count, v->buffers + self->input_count,
                                  self->output_count, self->stream, &error);
  bool is_enqueued = succeeded(status, &error, why);
  /* What a failed call did enqueue must also end before the buffers are used again. */
  failure later;
  return succeeded(xrt_wait(v->context, XRT_FOREVER, &error), &error, is_enqueued ? why : &later) &&
         is_enqueued;
}

bool lane_run(lane *self, const request *const *requests, size_t count, failure *why) {
  const signature *function = &self->function->signature;
  size_t rows = 0;
  for (size_t i = 0; i < count; i++) rows += requests[i]->rows;
  size_t index = signature_variant_for(function, rows);
  const variant *v = &self->variants[index];
  batch work = {v, function->batch_sizes[index], requests, count};
  xrt_device *device = self->function->device;

  stage_inputs(self, &work);
  TRY_XRT(why, xrt_buffer_write, device, self->block, self->staging.data, v->starts[OUTPUTS], self->stream);
  if (!execute(self, v, why)) return false;
  size_t start = v->starts[DONATED], size = v->starts[ON_HOST] - start;
  TRY_XRT(why, xrt_buffer_read, device, part_of(self->block, start, size), (char *)self->staging.data + start,
          size, self->stream);
  hand_out_outputs(self, &work);
  return true;
}
