/* Reads model.json, which docs/model-folders.md describes, and the files that it names. */
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "runtime/base/file.h"
#include "runtime/formats/damage.h"
#include "runtime/formats/json.h"
#include "runtime/model/interface.h"
#include "runtime/model/model.h"
#include "runtime/weights/weights.h"

enum { VERSION = 1, MAX_MANIFEST_MIB = 16, MAX_FILES = 1024 };

typedef struct {
  xrt_model *model;
  const char *folder;
  const xrt_program_options *options;
  xrt_weight_store *store;
  xrt_error *error;
} reader;

static xrt_status join(const reader *at, const char *name, char out_path[PATH_MAX]) {
  if (snprintf(out_path, PATH_MAX, "%s/%s", at->folder, name) < PATH_MAX) return XRT_OK;
  return xrt_fail(at->error, XRT_IO_ERROR, "a file's path is too long");
}

static xrt_status locate(const reader *at, const json_t *value, char out_path[PATH_MAX]) {
  const char *name = json_string_value(value);
  if (name && *name && *name != '.' && !strchr(name, '/')) return join(at, name, out_path);
  return xrt_fail(at->error, XRT_MALFORMED, "\"%.120s\" is not the name of a file in the folder itself",
                  name ? name : "");
}

static xrt_status read_list(const reader *at, const json_t *object, const char *key, size_t least,
                            const json_t **out_list) {
  *out_list = json_object_get(object, key);
  size_t count = json_array_size(*out_list);
  if (json_is_array(*out_list) && count >= least && count <= MAX_FILES) return XRT_OK;
  return xrt_fail(at->error, XRT_MALFORMED, "\"%s\" must be a list of %zu to %d entries", key, least,
                  MAX_FILES);
}

static xrt_status read_batch_size(const reader *at, const json_t *entry, const xrt_model_function *function,
                                  size_t *out_size) {
  const json_t *value = json_object_get(entry, "batch_size");
  json_int_t size = json_integer_value(value);
  size_t previous = function->variant_count ? function->variants[function->variant_count - 1]->batch_size : 0;
  *out_size = (size_t)size;
  if (function->variant_count ? previous && size > (json_int_t)previous : !value || size > 0) return XRT_OK;
  return xrt_fail(at->error, XRT_MALFORMED, "the variants' batch sizes must be positive and rising");
}

static xrt_status read_variant(const reader *at, const json_t *entry, const xrt_interface *interface,
                               xrt_model_function *function, const xrt_model_variant **variants) {
  char path[PATH_MAX];
  size_t batch_size;
  if (at->model->program_count == MAX_FILES) {
    return xrt_fail(at->error, XRT_MALFORMED, "the model passes the limit of %d executables", MAX_FILES);
  }
  XRT_TRY(read_batch_size(at, entry, function, &batch_size));
  XRT_TRY(locate(at, json_object_get(entry, "executable"), path));
  XRT_TRY(xrt_model_add_variant(at->model, function, variants, batch_size, path, at->options, at->error));
  return xrt_interface_apply(interface, json_object_get(entry, "parameters"), at->store,
                             variants[function->variant_count - 1], at->error);
}

static xrt_status read_variants(const reader *at, const json_t *entry, xrt_model_function *function) {
  xrt_arena *arena = &at->model->arena;
  xrt_interface interface;
  const json_t *list;
  XRT_TRY(xrt_interface_read(entry, arena, &interface, at->error));
  function->input_batch_axes = interface.inputs.batch_axes;
  function->output_batch_axes = interface.outputs.batch_axes;
  XRT_TRY(read_list(at, entry, "variants", 1, &list));
  const xrt_model_variant **variants = XRT_NEW(arena, const xrt_model_variant *, json_array_size(list));
  if (!variants) return xrt_fail_memory(at->error);
  for (size_t i = 0; i < json_array_size(list); i++) {
    XRT_TRY(read_variant(at, json_array_get(list, i), &interface, function, variants));
  }
  return XRT_OK;
}

static xrt_status read_function(const reader *at, const json_t *entry) {
  xrt_model *model = at->model;
  const char *name = json_string_value(json_object_get(entry, "name"));
  const xrt_model_function *namesake;
  if (!name || !*name || xrt_model_find_function(model, name, &namesake, NULL) == XRT_OK) {
    return xrt_fail(at->error, XRT_MALFORMED, "function %zu needs a name of its own",
                    model->info.function_count);
  }
  xrt_model_function *function = &model->functions[model->info.function_count++];
  function->name = xrt_arena_string(&model->arena, xrt_bytes_of(name));
  if (!function->name) return xrt_fail_memory(at->error);
  xrt_status status = read_variants(at, entry, function);
  if (status != XRT_OK) xrt_error_prefix(at->error, "function %.120s", name);
  return status;
}

static xrt_status check_version(const reader *at, const json_t *root) {
  const char *format = json_string_value(json_object_get(root, "format"));
  json_int_t version = json_integer_value(json_object_get(root, "version"));
  if (!format || strcmp(format, "xrt-model") != 0 || version < 1) {
    return xrt_fail(at->error, XRT_MALFORMED,
                    "it lacks \"format\": \"xrt-model\" or a version; write the folder with xrt.export");
  }
  if (version <= VERSION) return XRT_OK;
  return xrt_fail(at->error, XRT_UNSUPPORTED,
                  "the folder is of version %lld, and xrt %s reads up to version %d; upgrade xrt",
                  (long long)version, xrt_version(), VERSION);
}

static xrt_status read_manifest(const reader *at, const json_t *root) {
  const json_t *files, *functions;
  XRT_TRY(check_version(at, root));
  XRT_TRY(read_list(at, root, "weights", 0, &files));
  XRT_TRY(read_list(at, root, "functions", 1, &functions));
  for (size_t i = 0; i < json_array_size(files); i++) {
    char path[PATH_MAX];
    XRT_TRY(locate(at, json_array_get(files, i), path));
    XRT_TRY(xrt_weight_store_add_file(at->store, path, at->error));
  }
  at->model->functions = XRT_NEW(&at->model->arena, xrt_model_function, json_array_size(functions));
  if (!at->model->functions) return xrt_fail_memory(at->error);
  for (size_t i = 0; i < json_array_size(functions); i++) {
    XRT_TRY(read_function(at, json_array_get(functions, i)));
  }
  return XRT_OK;
}

static xrt_status parse(reader *at, xrt_bytes text) {
  if (text.size > (size_t)MAX_MANIFEST_MIB << 20) {
    return xrt_fail(at->error, XRT_MALFORMED, "it is past the limit of %d MiB", MAX_MANIFEST_MIB);
  }
  const char *copy = at->model->info.manifest = xrt_arena_string(&at->model->arena, text);
  if (!copy) return xrt_fail_memory(at->error);
  json_t *root;
  xrt_status status = xrt_json_parse((xrt_bytes){(const uint8_t *)copy, text.size}, &root, at->error);
  if (status == XRT_MALFORMED) return xrt_fail_damaged(at->error, "it is %s", at->error->message);
  if (status == XRT_OK) status = xrt_weight_store_create(&at->store, at->error);
  if (status == XRT_OK) status = read_manifest(at, root);
  xrt_weight_store_release(at->store);
  json_decref(root);
  return status;
}

xrt_status xrt_model_read_folder(xrt_model *model, const char *folder, const xrt_program_options *options,
                                 xrt_error *error) {
  reader at = {model, folder, options, NULL, error};
  char path[PATH_MAX];
  XRT_TRY(join(&at, "model.json", path));
  if (access(path, F_OK) != 0 && errno == ENOENT) {
    return xrt_fail(error, XRT_IO_ERROR,
                    "%s: is a folder with no model.json; name one that xrt.export wrote, or an executable",
                    folder);
  }
  xrt_bytes text;
  xrt_status status = xrt_file_map(path, &text, error);
  if (status == XRT_OK) status = parse(&at, text);
  xrt_file_unmap(text);
  if (status != XRT_OK) xrt_error_prefix(error, "%s", path);
  return status;
}
