/* Loading a model, and what can be asked of it. */
#include "runtime/model/model.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "runtime/base/options.h"

enum { ATTEMPTS = 3, LIST_BYTES = 512 };

xrt_status xrt_model_add_variant(xrt_model *model, xrt_model_function *function,
                                 const xrt_model_variant **variants, size_t batch_size, const char *path,
                                 const xrt_program_options *options, xrt_error *error) {
  xrt_model_variant *variant = XRT_NEW(&model->arena, xrt_model_variant, 1);
  xrt_program **slot = XRT_APPEND(&model->arena, model->programs, model->program_count);
  if (!variant || !slot) return xrt_fail_memory(error);
  XRT_TRY(xrt_program_load(path, options, slot, error));
  *variant = (xrt_model_variant){batch_size, *slot};
  variants[function->variant_count++] = variant;
  function->variants = variants;
  return XRT_OK;
}

static xrt_status read_executable(xrt_model *model, const char *path, const xrt_program_options *options,
                                  xrt_error *error) {
  xrt_model_function *function = model->functions = XRT_NEW(&model->arena, xrt_model_function, 1);
  const xrt_model_variant **variants = XRT_NEW(&model->arena, const xrt_model_variant *, 1);
  if (!function || !variants) return xrt_fail_memory(error);
  XRT_TRY(xrt_model_add_variant(model, function, variants, 0, path, options, error));
  const xrt_program_info *info = xrt_program_get_info(variants[0]->program);
  size_t count = XRT_MAX(info->input_count, info->output_count);
  int32_t *axes = XRT_NEW(&model->arena, int32_t, count);
  if (!axes) return xrt_fail_memory(error);
  for (size_t i = 0; i < count; i++) axes[i] = XRT_NO_BATCH_AXIS;
  function->name = info->name;
  function->input_batch_axes = function->output_batch_axes = axes;
  model->info.function_count = 1;
  return XRT_OK;
}

/* 0 for anything but a folder. */
static ino_t identify_folder(const char *path) {
  struct stat about;
  return stat(path, &about) == 0 && S_ISDIR(about.st_mode) ? about.st_ino | !about.st_ino : 0;
}

xrt_status xrt_model_load(const char *path, const xrt_program_options *options, xrt_model **out_model,
                          xrt_error *error) {
  XRT_ENSURE_ERROR(error);
  XRT_REQUIRE(out_model, error);
  *out_model = NULL;
  XRT_REQUIRE(path, error);
  /* If the folder is replaced meanwhile, the files may be of two models. */
  for (int i = 0; i < ATTEMPTS; i++) {
    xrt_model *model = calloc(1, sizeof *model);
    if (!model) return xrt_fail_memory(error);
    xrt_error attempt;
    ino_t folder = identify_folder(path);
    xrt_status status = (folder ? xrt_model_read_folder : read_executable)(model, path, options, &attempt);
    bool is_settled = identify_folder(path) == folder;
    if (is_settled && status == XRT_OK) {
      *out_model = model;
      return XRT_OK;
    }
    xrt_model_destroy(model);
    if (!is_settled) continue;
    *error = attempt;
    return status;
  }
  return xrt_fail(error, XRT_IO_ERROR, "%s: it keeps being replaced while it is read; try again", path);
}

void xrt_model_destroy(xrt_model *model) {
  if (!model) return;
  for (size_t i = 0; i < model->program_count; i++) xrt_program_destroy(model->programs[i]);
  xrt_arena_free(&model->arena);
  free(model);
}

const xrt_model_info *xrt_model_get_info(const xrt_model *model) {
  return model ? &model->info : NULL;
}

const xrt_model_function *xrt_model_get_function(const xrt_model *model, size_t index) {
  return model && index < model->info.function_count ? &model->functions[index] : NULL;
}

static void extend_list(char list[LIST_BYTES], const char *item) {
  size_t length = strlen(list);
  (void)snprintf(list + length, LIST_BYTES - length, "%s%s", length ? ", " : "", item);
}

xrt_status xrt_model_find_function(const xrt_model *model, const char *name,
                                   const xrt_model_function **out_function, xrt_error *error) {
  XRT_ENSURE_ERROR(error);
  XRT_REQUIRE(out_function, error);
  *out_function = NULL;
  XRT_REQUIRE(model, error);
  char list[LIST_BYTES] = "";
  for (size_t i = 0; i < model->info.function_count; i++) {
    if (name ? strcmp(model->functions[i].name, name) == 0 : model->info.function_count == 1) {
      *out_function = &model->functions[i];
      return XRT_OK;
    }
    extend_list(list, model->functions[i].name);
  }
  if (!name)
    return xrt_fail(error, XRT_INVALID_ARGUMENT, "the model has several functions; name one of %s", list);
  return xrt_fail(error, XRT_INVALID_ARGUMENT, "the model has no function \"%.120s\"; it has %s", name, list);
}

xrt_status xrt_model_find_program(const xrt_model *model, const char *name, size_t batch_size,
                                  xrt_program **out_program, xrt_error *error) {
  XRT_ENSURE_ERROR(error);
  XRT_REQUIRE(out_program, error);
  *out_program = NULL;
  const xrt_model_function *function;
  XRT_TRY(xrt_model_find_function(model, name, &function, error));
  char list[LIST_BYTES] = "", number[24];
  for (size_t i = 0; i < function->variant_count; i++) {
    const xrt_model_variant *variant = function->variants[i];
    if (!batch_size || variant->batch_size == batch_size) {
      *out_program = variant->program;
      return XRT_OK;
    }
    if (!variant->batch_size) {
      return xrt_fail(error, XRT_INVALID_ARGUMENT, "%s has no batch axis; export it with batch_sizes",
                      function->name);
    }
    (void)snprintf(number, sizeof number, "%zu", variant->batch_size);
    extend_list(list, number);
  }
  return xrt_fail(error, XRT_INVALID_ARGUMENT,
                  "%s has no batch size %zu, only %s; pad the batch, or export that size too", function->name,
                  batch_size, list);
}
