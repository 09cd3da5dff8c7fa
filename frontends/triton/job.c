#include "frontends/triton/job.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "frontends/triton/config.h"

enum { MAX_RANK = 64 };

/* Host memory that stands in for a tensor that came in pieces, or that lies on another GPU. */
typedef struct host_copy {
  char *data;
  xrt_device *device; /* Of an output, with the buffer that it must reach. */
  xrt_buffer destination;
} host_copy;

/* Where a buffer lies. It starts as the instance's preference. */
typedef struct place {
  triton_memory memory;
  int64_t ordinal;
} place;

static place preferred_place(const job *self) {
  int32_t gpu = self->instance->gpu;
  return gpu < 0 ? (place){TRITON_MEMORY_CPU, 0} : (place){TRITON_MEMORY_GPU, gpu};
}

static bool is_usable(const job *self, place where) {
  return where.memory != TRITON_MEMORY_GPU || where.ordinal == self->instance->gpu;
}

static xrt_device *device_at(const job *self, place where, failure *why) {
  xrt_device *device = backend_device(self->instance->model->backend, where.ordinal, why);
  if (!device || xrt_device_get_info(device)->backend == XRT_BACKEND_GPU) return device;
  fail(why, FAILURE_INVALID, "a tensor lies on a GPU, and the model runs on the emulator");
  return NULL;
}

static bool copy_piece(const job *self, char *to, const void *from, size_t size, place where, failure *why) {
  if (where.memory != TRITON_MEMORY_GPU) return !size || memcpy(to, from, size);
  xrt_device *device = device_at(self, where, why);
  if (!device) return false;
  TRY_XRT(why, xrt_buffer_read, device, (xrt_buffer){(void *)from, size}, to, size, NULL);
  return true;
}

static bool read_pieces(const job *self, triton_input *input, uint32_t count, xrt_value *value,
                        host_copy *copy, failure *why) {
  size_t done = 0;
  for (uint32_t i = 0; i < count; i++) {
    const void *data;
    uint64_t size;
    place where = preferred_place(self);
    TRY_TRITON(why, TRITONBACKEND_InputBuffer(input, i, &data, &size, &where.memory, &where.ordinal));
    if (size == value->size && size && is_usable(self, where)) {
      value->data = (void *)data;
      value->is_on_device = where.memory == TRITON_MEMORY_GPU;
      return true;
    }
    if (size > value->size - done) break;
    if (!copy->data && !(copy->data = malloc(value->size + 1))) return fail_for_memory(why);
    if (!copy_piece(self, copy->data + done, data, size, where, why)) return false;
    done += size;
  }
  value->data = copy->data;
  return done == value->size || fail(why, FAILURE_INVALID, "an input's pieces do not add up to its size");
}

static bool bind_input(job *self, size_t index, failure *why) {
  const served_model *model = self->instance->model;
  const xrt_model_tensor *tensor = model->function->inputs[index];
  triton_input *input;
  const int64_t *dimensions;
  uint32_t rank, piece_count;
  uint64_t size;
  TRY_TRITON(why, TRITONBACKEND_RequestInput(self->request, tensor->name, &input));
  TRY_TRITON(why, TRITONBACKEND_InputProperties(input, NULL, NULL, &dimensions, &rank, &size, &piece_count));
  if (rank == tensor->rank + 1 && dimensions[rank - 1] == 1 && config_adds_axis(model->config, tensor))
    rank--;
  self->values[index] = (xrt_value){.size = size, .dimensions = dimensions, .rank = rank};
  return read_pieces(self, input, piece_count, &self->values[index], &self->copies[index], why);
}

static bool bind_output(job *self, size_t index, failure *why) {
  const served_model *model = self->instance->model;
  const xrt_model_tensor *tensor = model->function->outputs[index];
  if (tensor->rank >= MAX_RANK)
    return fail(why, FAILURE_INTERNAL, "output \"%s\" has too many axes", tensor->name);
  int64_t dimensions[MAX_RANK];
  uint32_t rank = 0;
  for (; rank < tensor->rank; rank++) {
    dimensions[rank] =
        tensor->sizes[rank] < 0 ? tensor->dimensions[rank] : self->checked.sizes[tensor->sizes[rank]];
  }
  if (config_adds_axis(model->config, tensor)) dimensions[rank++] = 1;

  triton_output *output;
  xrt_buffer buffer = {.size = xrt_model_tensor_size(tensor, self->checked.sizes)};
  place where = preferred_place(self);
  TRY_TRITON(why, TRITONBACKEND_ResponseOutput(self->response, &output, tensor->name,
                                               triton_type_of(tensor->type), dimensions, rank));
  /* Triton's HTTP server crashes on an output that has no buffer, even an empty one. */
  TRY_TRITON(why,
             TRITONBACKEND_OutputBuffer(output, &buffer.data, buffer.size, &where.memory, &where.ordinal));
  if (!buffer.size) return true;
  if (!buffer.data) return fail_for_memory(why);
  xrt_value *value = &self->values[self->call.input_count + index];
  if (is_usable(self, where)) {
    *value = (xrt_value){
        .data = buffer.data, .size = buffer.size, .is_on_device = where.memory == TRITON_MEMORY_GPU};
    return true;
  }
  host_copy *copy = &self->copies[self->call.input_count + index];
  *copy = (host_copy){malloc(buffer.size), device_at(self, where, why), buffer};
  *value = (xrt_value){.data = copy->data, .size = buffer.size};
  return copy->device && (copy->data || fail_for_memory(why));
}

static bool bind_outputs(job *self, failure *why) {
  const xrt_model_function *function = self->instance->model->function;
  uint32_t count;
  TRY_TRITON(why, TRITONBACKEND_RequestOutputCount(self->request, &count));
  for (uint32_t i = 0; i < count; i++) {
    const char *name;
    TRY_TRITON(why, TRITONBACKEND_RequestOutputName(self->request, i, &name));
    for (size_t index = 0; index < function->output_count; index++) {
      if (strcmp(function->outputs[index]->name, name) == 0 && !bind_output(self, index, why)) return false;
    }
  }
  return true;
}

/* An id is a number or a string, and asking for the other kind is an error. */
static bool bind_sequence(job *self, failure *why) {
  uint32_t flags;
  uint64_t number = 0;
  const char *text = NULL;
  TRY_TRITON(why, TRITONBACKEND_RequestFlags(self->request, &flags));
  if (!triton_succeeded(TRITONBACKEND_RequestCorrelationId(self->request, &number), why)) {
    TRY_TRITON(why, TRITONBACKEND_RequestCorrelationIdString(self->request, &text));
  }
  if (!self->instance->model->function->has_state) {
    return !(number || (text && *text) || flags) ||
           fail(why, FAILURE_INVALID, "the model has no state, so it takes no sequences");
  }
  char *id;
  if ((text ? asprintf(&id, "\"%s\"", text) : asprintf(&id, "%" PRIu64, number)) < 0)
    return fail_for_memory(why);
  self->sequence_id = id;
  self->step = (sequence_step){id, flags & TRITON_SEQUENCE_START, flags & TRITON_SEQUENCE_END};
  return true;
}

bool job_prepare(job *self, served_instance *instance, triton_request *request, int64_t start, failure *why) {
  const xrt_model_function *function = instance->model->function;
  size_t value_count = function->input_count + function->output_count;
  *self = (job){.instance = instance,
                .request = request,
                .start = start,
                .values = calloc(value_count + 1, sizeof *self->values),
                .copies = calloc(value_count + 1, sizeof *self->copies)};
  TRY_TRITON(why, TRITONBACKEND_ResponseNew(&self->response, request));
  if (!self->values || !self->copies) return fail_for_memory(why);
  self->call = (xrt_call){.struct_size = sizeof self->call,
                          .function = function->name,
                          .inputs = self->values,
                          .input_count = function->input_count,
                          .outputs = self->values + function->input_count,
                          .output_count = function->output_count};
  self->checked.call = &self->call;
  if (!bind_sequence(self, why)) return false;
  for (size_t i = 0; i < function->input_count; i++) {
    if (!bind_input(self, i, why)) return false;
  }
  xrt_error error;
  if (xrt_runner_check(instance->replica->runner, &self->call, self->checked.sizes, &self->checked.variant,
                       &error) != XRT_OK) {
    return fail(why, FAILURE_INVALID, "%s", error.message);
  }
  self->rows = function_rows(function, self->checked.sizes);
  return bind_outputs(self, why);
}

bool job_is_cancelled(const job *self) {
  bool is_cancelled = false;
  triton_check(TRITONBACKEND_RequestIsCancelled(self->request, &is_cancelled));
  return is_cancelled;
}

static bool deliver_copies(const job *self, failure *why) {
  const host_copy *copies = self->copies + self->call.input_count;
  for (const host_copy *copy = copies; copy < copies + self->call.output_count; copy++) {
    if (copy->device)
      TRY_XRT(why, xrt_buffer_write, copy->device, copy->destination, copy->data, copy->destination.size,
              NULL);
  }
  return true;
}

void job_finish(job *self, const failure *why, int64_t compute_start, int64_t compute_end) {
  failure late;
  if (!why && !deliver_copies(self, &late)) why = &late;
  triton_check(TRITONBACKEND_ModelInstanceReportStatistics(
      self->instance->handle, self->request, !why, self->start, compute_start, compute_end, clock_now()));
  triton_error *error = why ? triton_error_of(why) : NULL;
  if (self->response) triton_check(TRITONBACKEND_ResponseSend(self->response, TRITON_FINAL_RESPONSE, error));
  if (error) TRITONSERVER_ErrorDelete(error);
  triton_check(TRITONBACKEND_RequestRelease(self->request, TRITON_RELEASE_ALL));
  self->request = NULL;
  for (size_t i = 0; self->copies && i < self->call.input_count + self->call.output_count; i++)
    free(self->copies[i].data);
  free(self->copies);
  free(self->values);
  free(self->sequence_id);
}
