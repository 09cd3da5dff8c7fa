#include "runtime/diagnose/trial.h"

#include <stdlib.h>

#include "runtime/base/options.h"

enum { WAIT_SLICE_MS = 20, MOST_ITERATIONS = 1000000 };

xrt_status xrt_trial_setup_read(xrt_model *model, const xrt_check_options *options,
                                xrt_trial_setup *out_setup, xrt_error *error) {
  xrt_trial_setup *setup = out_setup;
  setup->model = model;
  XRT_TRY(xrt_options_read(options, &setup->options, sizeof setup->options, error));
  XRT_TRY(xrt_options_read(setup->options.runner_options, &setup->runner, sizeof setup->runner, error));
  XRT_TRY(xrt_options_read(setup->runner.executable_options, &setup->executable, sizeof setup->executable,
                           error));
  XRT_TRY(xrt_options_read(setup->runner.context_options, &setup->context, sizeof setup->context, error));
  if (setup->runner.broadcast_id)
    return xrt_fail(error, XRT_UNSUPPORTED, "a check needs all ranks in one process");
  setup->runner.struct_size = sizeof setup->runner;
  setup->executable.struct_size = sizeof setup->executable;
  setup->context.struct_size = sizeof setup->context;
  setup->runner.is_lazy = true;
  setup->runner.instance_count = 1;
  setup->context.max_buffer_sets = 1;
  if (!setup->context.seed) setup->context.seed = 1;
  /* Made-up inputs may never leave a loop. */
  if (!setup->context.max_loop_iterations) setup->context.max_loop_iterations = MOST_ITERATIONS;
  return XRT_OK;
}

xrt_status xrt_trial_create_runner(const xrt_trial_setup *setup, xrt_mode mode, uint32_t observe,
                                   xrt_runner **out_runner, xrt_error *error) {
  xrt_trial_setup own = *setup;
  own.executable.mode = mode;
  own.context.observe = observe;
  own.runner.executable_options = &own.executable;
  own.runner.context_options = &own.context;
  return xrt_runner_create(own.model, &own.runner, out_runner, error);
}

xrt_value *xrt_trial_new_results(const xrt_trial *trial, xrt_arena *arena) {
  xrt_value *results = XRT_NEW(arena, xrt_value, trial->result_count);
  for (size_t i = 0; results && i < trial->result_count; i++) {
    results[i] = (xrt_value){xrt_arena_allocate(arena, trial->expected[i].size, 1), trial->expected[i].size};
    if (!results[i].data) return NULL;
  }
  return results;
}

static xrt_status submit_and_wait(const xrt_check_options *options, xrt_runner *runner, const xrt_call *call,
                                  xrt_error *error) {
  xrt_request *request;
  XRT_TRY(xrt_runner_submit(runner, call, 1, &request, error));
  do {
    if (options->is_cancelled && options->is_cancelled(options->user)) xrt_request_cancel(request);
  } while (xrt_request_wait(request, WAIT_SLICE_MS, NULL) == XRT_BUSY && !xrt_request_poll(request));
  xrt_status status = xrt_request_wait(request, 0, error);
  xrt_request_release(request);
  return status;
}

/* `results` gets the state, unless it is NULL. */
static xrt_status run_on(const xrt_trial_setup *setup, xrt_runner *runner, const xrt_trial *trial,
                         const xrt_value *inputs, const xrt_value *outputs, const xrt_value *results,
                         xrt_error *error) {
  const xrt_model_function *function = trial->function;
  xrt_call call = {.struct_size = sizeof call,
                   .function = function->name,
                   .inputs = inputs,
                   .input_count = function->input_count,
                   .outputs = outputs,
                   .output_count = function->output_count,
                   .timeout_ms = setup->options.timeout_ms,
                   .sizes = trial->variant->sizes};
  if (function->has_state) XRT_TRY(xrt_state_create(runner, &call.state, error));
  xrt_status status = submit_and_wait(&setup->options, runner, &call, error);
  for (size_t i = function->output_count; results && status == XRT_OK && i < trial->result_count; i++) {
    status = xrt_state_read(call.state, trial->results[i]->name, results[i].data, results[i].size, error);
  }
  xrt_state_destroy(call.state);
  return status;
}

xrt_status xrt_trial_run(const xrt_trial_setup *setup, xrt_runner *runner, const xrt_trial *trial,
                         const xrt_value *results, xrt_error *error) {
  return run_on(setup, runner, trial, trial->inputs, results, results, error);
}

static xrt_buffer buffer_of(const xrt_value *value) {
  return (xrt_buffer){value->data, value->size};
}

static xrt_status clear(xrt_device *device, const xrt_value *value, xrt_error *error) {
  void *zeros = calloc(value->size + 1, 1);
  xrt_status status = zeros ? xrt_buffer_write(device, buffer_of(value), zeros, value->size, NULL, error)
                            : xrt_fail_memory(error);
  free(zeros);
  return status;
}

/* A set has the inputs and then the outputs. */
static xrt_status fill_set(xrt_device *device, const xrt_trial *trial, xrt_value *set, xrt_error *error) {
  const xrt_model_function *function = trial->function;
  const xrt_program *program = trial->variant->program;
  for (size_t i = 0; i < function->input_count + function->output_count; i++) {
    bool is_input = i < function->input_count;
    size_t output = i - function->input_count;
    const xrt_tensor_info *tensor =
        is_input ? xrt_program_get_input(program, function->inputs[i]->position)
                 : xrt_program_get_output(program, function->outputs[output]->position);
    const xrt_value *host = is_input ? &trial->inputs[i] : &trial->expected[output];
    xrt_buffer buffer;
    XRT_TRY(xrt_buffer_allocate(device, tensor->memory, host->size, &buffer, error));
    set[i] = (xrt_value){buffer.data, host->size, host->dimensions, host->rank, .is_on_device = true};
    XRT_TRY(is_input ? xrt_buffer_write(device, buffer, host->data, host->size, NULL, error)
                     : clear(device, &set[i], error));
  }
  return XRT_OK;
}

static xrt_status run_sets(const xrt_trial_setup *setup, xrt_runner *runner, const xrt_trial *trial,
                           xrt_value *first, const xrt_value *results, xrt_error *error) {
  xrt_device *device = xrt_runner_get_info(runner)->devices[0];
  size_t input_count = trial->function->input_count, output_count = trial->function->output_count;
  xrt_value *second = first + input_count + output_count;
  XRT_TRY(fill_set(device, trial, first, error));
  XRT_TRY(fill_set(device, trial, second, error));
  XRT_TRY(run_on(setup, runner, trial, first, first + input_count, NULL, error));
  for (size_t i = 0; i < input_count + output_count; i++) XRT_TRY(clear(device, &first[i], error));
  XRT_TRY(run_on(setup, runner, trial, second, second + input_count, results, error));
  for (size_t i = 0; i < output_count; i++) {
    XRT_TRY(xrt_buffer_read(device, buffer_of(&second[input_count + i]), results[i].data, results[i].size,
                            NULL, error));
  }
  return XRT_OK;
}

xrt_status xrt_trial_run_moved(const xrt_trial_setup *setup, xrt_runner *runner, const xrt_trial *trial,
                               const xrt_value *results, xrt_error *error) {
  size_t count = 2 * (trial->function->input_count + trial->function->output_count);
  xrt_value *sets = calloc(count + 1, sizeof *sets);
  if (!sets) return xrt_fail_memory(error);
  xrt_status status = run_sets(setup, runner, trial, sets, results, error);
  for (size_t i = 0; i < count; i++)
    xrt_buffer_free(xrt_runner_get_info(runner)->devices[0], buffer_of(&sets[i]));
  free(sets);
  return status;
}
