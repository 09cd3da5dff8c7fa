/* A model folder's model.json, beside the files of the stored models. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <xrt.h>

#include "tests/fuzz/fuzz.h"

static const char *const files[] = {"classifier/predict.1.xla",
                                    "classifier/predict.4.xla",
                                    "accumulator/start.xla",
                                    "accumulator/step.xla",
                                    "sharded/main.xla",
                                    "linear/linear.xla",
                                    "accumulator/weights.safetensors",
                                    "../jit/mosaic/mosaic.xla",
                                    "../jit/callbacks/callbacks.xla",
                                    "../runner/state/add.xla",
                                    "../runner/state/double.xla",
                                    "../runner/state/replace.xla",
                                    "../runner/state/peek.xla",
                                    "../runner/state/spin.xla",
                                    "../runner/state/state.safetensors"};
static char folder[] = "/tmp/xrt-fuzz-model-XXXXXX";

static const char *in_folder(const char *name) {
  static char path[PATH_MAX];
  (void)snprintf(path, sizeof path, "%s/%s", folder, basename(name));
  return path;
}

static void remove_folder(void) {
  for (size_t i = 0; i < XRT_COUNT(files); i++) unlink(in_folder(files[i]));
  unlink(in_folder("model.json"));
  rmdir(folder);
}

static void make_folder(void) {
  FUZZ_CHECK(mkdtemp(folder) && atexit(remove_folder) == 0);
  for (size_t i = 0; i < XRT_COUNT(files); i++) {
    char stored[PATH_MAX];
    (void)snprintf(stored, sizeof stored, XRT_FIXTURES "/models/%s", files[i]);
    FUZZ_CHECK(symlink(stored, in_folder(files[i])) == 0);
  }
}

static void check_variant(const xrt_model_function *function, const xrt_model_variant *variant) {
  const xrt_tensor_info *input;
  for (size_t i = 0; (input = xrt_program_get_input(variant->program, i)); i++) {
    int32_t axis = function->input_batch_axes[i];
    FUZZ_CHECK(axis == XRT_NO_BATCH_AXIS || (variant->batch_size && (size_t)axis < input->rank));
    FUZZ_CHECK(input->alias < 0 ||
               xrt_program_get_output(variant->program, (size_t)input->alias)->alias == (int32_t)i);
  }
}

void fuzz_one(xrt_bytes input) {
  static bool has_folder;
  if (!has_folder) make_folder();
  has_folder = true;
  FILE *manifest = fopen(in_folder("model.json"), "w");
  FUZZ_CHECK(manifest && (!input.size || fwrite(input.data, input.size, 1, manifest)) &&
             fclose(manifest) == 0);
  xrt_model *model;
  xrt_error error;
  xrt_status status = xrt_model_load(folder, NULL, &model, &error);
  if (status != XRT_OK && status != XRT_IO_ERROR) fuzz_check_refusal(status, &error);
  const xrt_model_function *function;
  for (size_t i = 0; (function = xrt_model_get_function(model, i)); i++) {
    for (size_t j = 0; j < function->variant_count; j++) check_variant(function, function->variants[j]);
  }
  xrt_model_destroy(model);
}

void fuzz_seeds(void) {
  fuzz_for_each_fixture("*/*/model.json", fuzz_add_seed);
}
