#include "runtime/model/variant.h"

#include "runtime/base/options.h"
#include "runtime/model/program.h"
#include "runtime/registry/registry.h"

static xrt_status check_counts(const json_t *parameters, const xrt_variant_entry *variant, xrt_error *error) {
  const xrt_program_info *info = &variant->info.program->info;
  size_t nulls = 0, names = 0;
  for (size_t i = 0; i < json_array_size(parameters); i++) {
    nulls += json_is_null(json_array_get(parameters, i));
    names += json_is_string(json_array_get(parameters, i));
  }
  if (json_array_size(parameters) == info->input_count && nulls + names == info->input_count &&
      nulls == variant->function->program_input_count &&
      variant->function->program_output_count == info->output_count) {
    return XRT_OK;
  }
  return xrt_fail(
      error, XRT_MALFORMED,
      "the executable's %zu parameters and %zu outputs are not those listed; export the model again",
      info->input_count, info->output_count);
}

static xrt_status bind(xrt_program *program, const json_t *parameters, const xrt_signature *signature,
                       xrt_weight_store *store, xrt_error *error) {
  const xrt_array **arrays = XRT_NEW(&program->arena, const xrt_array *, program->info.input_count);
  if (!arrays) return xrt_fail_memory(error);
  for (size_t i = 0; i < program->info.input_count; i++) {
    const char *name = json_string_value(json_array_get(parameters, i));
    if (name)
      XRT_TRY(xrt_weight_store_find(store, name, program->shardings.inputs[i].whole, &arrays[i], error));
  }
  program->weight_store = xrt_weight_store_retain(store);
  return xrt_bind_weights(program, arrays, signature->names, error);
}

/* The entry may add to the application's handlers, as with the format of a print. */
static xrt_status read_program(const json_t *entry, const char *path, const xrt_program_options *given,
                               xrt_program **out_program, xrt_error *error) {
  xrt_program_options options;
  xrt_registry *derived;
  XRT_TRY(xrt_options_read(given, &options, sizeof options, error));
  XRT_TRY(xrt_registry_derive(options.registry, entry, &derived, error));
  options.struct_size = sizeof options;
  if (derived) options.registry = derived;
  xrt_status status = xrt_program_read(path, &options, out_program, error);
  xrt_registry_destroy(derived);
  return status;
}

xrt_status xrt_variant_load(xrt_variant_entry *variant, const json_t *entry, const char *path,
                            const xrt_signature *signature, xrt_weight_store *store,
                            const xrt_program_options *options, xrt_error *error) {
  const json_t *parameters = json_object_get(entry, "parameters");
  XRT_TRY(read_program(entry, path, options, &variant->info.program, error));
  XRT_TRY(check_counts(parameters, variant, error));
  XRT_TRY(bind(variant->info.program, parameters, signature, store, error));
  XRT_TRY(xrt_signature_check(signature, variant, error));
  return xrt_program_finish(variant->info.program, error);
}
