/* Loading a model, and what can be asked of it. */
#include "runtime/model/model.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "runtime/base/options.h"
#include "runtime/model/signature.h"

enum { ATTEMPTS = 8, LIST_BYTES = 512 };

const xrt_sharding *xrt_variant_sharding(const xrt_model_variant *variant, size_t slot) {
  size_t input_count = xrt_program_get_info(variant->program)->input_count;
  return slot < input_count ? xrt_program_get_input_sharding(variant->program, slot)
                            : xrt_program_get_output_sharding(variant->program, slot - input_count);
}

xrt_variant_entry *xrt_model_add_variant(xrt_model *model, xrt_function_entry *function,
                                         const xrt_model_variant **variants, const int64_t *sizes) {
  xrt_variant_entry *variant = XRT_NEW(&model->arena, xrt_variant_entry, 1);
  xrt_variant_entry **slot =
      variant ? XRT_APPEND(&model->arena, model->variants, model->variant_count) : NULL;
  if (!slot) return NULL;
  bool has_batch = function->info.size_count && function->info.batch >= 0;
  *variant = (xrt_variant_entry){
      .info = {.batch_size = has_batch ? (size_t)sizes[function->info.batch] : 0, .sizes = sizes},
      .index = model->variant_count - 1,
      .function = function,
  };
  variants[function->info.variant_count++] = &variant->info;
  function->info.variants = variants;
  return *slot = variant;
}

static xrt_status read_executable(xrt_model *model, const char *path, const xrt_program_options *options,
                                  xrt_error *error) {
  static const int64_t no_sizes[XRT_MAX_SIZES];
  xrt_function_entry *function = model->functions = XRT_NEW(&model->arena, xrt_function_entry, 1);
  const xrt_model_variant **variants = XRT_NEW(&model->arena, const xrt_model_variant *, 1);
  xrt_variant_entry *variant =
      function && variants ? xrt_model_add_variant(model, function, variants, no_sizes) : NULL;
  if (!variant) return xrt_fail_memory(error);
  XRT_TRY(xrt_program_load(path, options, &variant->info.program, error));
  function->info.name = xrt_program_get_info(variant->info.program)->name;
  model->info.function_count = 1;
  model->info.has_exported_weights = true;
  return xrt_signature_of_program(variant->info.program, &model->arena, function, error);
}

static bool is_folder(const char *path) {
  struct stat about;
  return stat(path, &about) == 0 && S_ISDIR(about.st_mode);
}

xrt_status xrt_model_load(const char *path, const xrt_program_options *options, xrt_model **out_model,
                          xrt_error *error) {
  XRT_ENSURE_ERROR(error);
  XRT_REQUIRE(out_model, error);
  *out_model = NULL;
  XRT_REQUIRE(path, error);
  for (int i = 0; i < ATTEMPTS; i++) {
    xrt_model *model = calloc(1, sizeof *model);
    if (!model) return xrt_fail_memory(error);
    xrt_error attempt;
    bool was_replaced = false;
    xrt_status status = is_folder(path) ? xrt_model_read_folder(model, path, options, &was_replaced, &attempt)
                                        : read_executable(model, path, options, &attempt);
    if (!was_replaced && status == XRT_OK) {
      *out_model = model;
      return XRT_OK;
    }
    xrt_model_destroy(model);
    if (was_replaced) continue;
    *error = attempt;
    return status;
  }
  return xrt_fail(error, XRT_IO_ERROR, "%s: it keeps being replaced while it is read; try again", path);
}

void xrt_model_destroy(xrt_model *model) {
  if (!model || !xrt_release(&model->references)) return;
  for (size_t i = 0; i < model->variant_count; i++) xrt_program_destroy(model->variants[i]->info.program);
  xrt_weight_store_release(model->initial_state);
  xrt_arena_free(&model->arena);
  free(model);
}

const xrt_model_info *xrt_model_get_info(const xrt_model *model) {
  return model ? &model->info : NULL;
}

const xrt_model_function *xrt_model_get_function(const xrt_model *model, size_t index) {
  return model && index < model->info.function_count ? &model->functions[index].info : NULL;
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
    if (name ? strcmp(model->functions[i].info.name, name) == 0 : model->info.function_count == 1) {
      *out_function = &model->functions[i].info;
      return XRT_OK;
    }
    extend_list(list, model->functions[i].info.name);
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
    bool is_listed = false;
    for (size_t j = 0; j < i; j++) is_listed |= function->variants[j]->batch_size == variant->batch_size;
    (void)snprintf(number, sizeof number, "%zu", variant->batch_size);
    if (!is_listed) extend_list(list, number);
  }
  return xrt_fail(error, XRT_INVALID_ARGUMENT, "%s has no batch size %zu, only %s; export that size too",
                  function->name, batch_size, list);
}
