/* Reads model.json, which docs/model-folders.md describes, and the files that it names. */
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "runtime/base/file.h"
#include "runtime/formats/damage.h"
#include "runtime/formats/json.h"
#include "runtime/model/state_arrays.h"
#include "runtime/model/variant.h"

enum { VERSION = 2, MAX_MANIFEST_MIB = 16, MAX_FILES = 1024 };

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

typedef struct {
  const json_t *entry;
  double product;
  int64_t sizes[XRT_MAX_SIZES];
} listed_variant;

static int compare_variants(const void *left, const void *right) {
  const listed_variant *a = left, *b = right;
  if (a->product != b->product) return a->product < b->product ? -1 : 1;
  for (size_t i = 0; i < XRT_MAX_SIZES; i++) {
    if (a->sizes[i] != b->sizes[i]) return a->sizes[i] < b->sizes[i] ? -1 : 1;
  }
  return 0;
}

/* Smallest first, so that the first variant that fits a call is the best. */
static xrt_status sort_variants(const reader *at, const json_t *list, const xrt_model_function *function,
                                listed_variant *sorted) {
  size_t count = json_array_size(list);
  for (size_t i = 0; i < count; i++) {
    sorted[i] = (listed_variant){.entry = json_array_get(list, i), .product = 1};
    XRT_TRY(xrt_signature_read_sizes(sorted[i].entry, function, sorted[i].sizes, at->error));
    for (size_t j = 0; j < function->size_count; j++) sorted[i].product *= (double)sorted[i].sizes[j];
  }
  qsort(sorted, count, sizeof *sorted, compare_variants);
  for (size_t i = 1; i < count; i++) {
    if (compare_variants(&sorted[i - 1], &sorted[i]) != 0) continue;
    return xrt_fail(at->error, XRT_MALFORMED, "two variants have the same sizes");
  }
  return XRT_OK;
}

static xrt_status read_variant(const reader *at, const listed_variant *listed, const xrt_signature *signature,
                               xrt_function_entry *function, const xrt_model_variant **variants) {
  char path[PATH_MAX];
  if (at->model->variant_count == MAX_FILES) {
    return xrt_fail(at->error, XRT_MALFORMED, "the model passes the limit of %d executables", MAX_FILES);
  }
  XRT_TRY(locate(at, json_object_get(listed->entry, "executable"), path));
  xrt_variant_entry *variant = xrt_model_add_variant(at->model, function, variants, listed->sizes);
  if (!variant) return xrt_fail_memory(at->error);
  return xrt_variant_load(variant, listed->entry, path, signature, at->store, at->options, at->error);
}

static xrt_status read_variants(reader *at, const json_t *entry, xrt_function_entry *function) {
  xrt_arena *arena = &at->model->arena;
  xrt_signature signature;
  const json_t *list;
  XRT_TRY(read_list(at, entry, "variants", 1, &list));
  XRT_TRY(xrt_signature_read(entry, arena, function, &signature, at->error));
  size_t count = json_array_size(list);
  const xrt_model_variant **variants = XRT_NEW(arena, const xrt_model_variant *, count);
  listed_variant *sorted = XRT_NEW(arena, listed_variant, count);
  if (!variants || !sorted) return xrt_fail_memory(at->error);
  XRT_TRY(sort_variants(at, list, &function->info, sorted));
  for (size_t i = 0; i < count; i++) XRT_TRY(read_variant(at, &sorted[i], &signature, function, variants));
  return xrt_state_arrays_add(at->model, &signature, function, at->error);
}

static xrt_status read_function(reader *at, const json_t *entry) {
  xrt_model *model = at->model;
  const char *name = json_string_value(json_object_get(entry, "name"));
  const xrt_model_function *namesake;
  if (!name || !*name || xrt_model_find_function(model, name, &namesake, NULL) == XRT_OK) {
    return xrt_fail(at->error, XRT_MALFORMED, "function %zu needs a name of its own",
                    model->info.function_count);
  }
  xrt_function_entry *function = &model->functions[model->info.function_count++];
  function->info.name = xrt_arena_string(&model->arena, xrt_bytes_of(name));
  if (!function->info.name) return xrt_fail_memory(at->error);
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

static xrt_status open_weights(reader *at, const json_t *root) {
  const json_t *files;
  XRT_TRY(read_list(at, root, "weights", 0, &files));
  XRT_TRY(xrt_weight_store_create(&at->store, at->error));
  for (size_t i = 0; i < json_array_size(files); i++) {
    char path[PATH_MAX];
    XRT_TRY(locate(at, json_array_get(files, i), path));
    XRT_TRY(xrt_weight_store_add_file(at->store, path, at->error));
  }
  at->model->info.has_exported_weights =
      xrt_weight_store_has_id(at->store, json_string_value(json_object_get(root, "weights_id")));
  return XRT_OK;
}

static xrt_status open_initial_state(const reader *at, const json_t *root) {
  const json_t *file = json_object_get(json_object_get(root, "state"), "file");
  char path[PATH_MAX];
  if (!file) return XRT_OK;
  XRT_TRY(locate(at, file, path));
  XRT_TRY(xrt_weight_store_create(&at->model->initial_state, at->error));
  return xrt_weight_store_add_file(at->model->initial_state, path, at->error);
}

static xrt_status read_manifest(reader *at, const json_t *root) {
  const json_t *functions;
  XRT_TRY(check_version(at, root));
  XRT_TRY(read_list(at, root, "functions", 1, &functions));
  XRT_TRY(open_weights(at, root));
  XRT_TRY(open_initial_state(at, root));
  at->model->functions = XRT_NEW(&at->model->arena, xrt_function_entry, json_array_size(functions));
  if (!at->model->functions) return xrt_fail_memory(at->error);
  for (size_t i = 0; i < json_array_size(functions); i++) {
    XRT_TRY(read_function(at, json_array_get(functions, i)));
  }
  return xrt_state_arrays_finish(at->model, at->error);
}

static xrt_status parse(reader *at, const xrt_file *file) {
  if (file->size > (size_t)MAX_MANIFEST_MIB << 20) {
    return xrt_fail(at->error, XRT_MALFORMED, "it is past the limit of %d MiB", MAX_MANIFEST_MIB);
  }
  char *copy = XRT_NEW(&at->model->arena, char, file->size + 1);
  if (!copy) return xrt_fail_memory(at->error);
  XRT_TRY(xrt_file_read_at(file, 0, copy, file->size, at->error));
  /* Some editors start a file with a byte order mark. */
  static const char mark[] = "\xef\xbb\xbf";
  size_t skipped = strncmp(copy, mark, strlen(mark)) == 0 ? strlen(mark) : 0;
  at->model->info.manifest = copy + skipped;
  json_t *root;
  xrt_status status =
      xrt_json_parse((xrt_bytes){(uint8_t *)copy + skipped, file->size - skipped}, &root, at->error);
  if (status == XRT_MALFORMED) return xrt_fail_damaged(at->error, "it is %s", at->error->message);
  if (status == XRT_OK) status = read_manifest(at, root);
  xrt_weight_store_release(at->store);
  json_decref(root);
  return status;
}

xrt_status xrt_model_read_folder(xrt_model *model, const char *folder, const xrt_program_options *options,
                                 bool *out_was_replaced, xrt_error *error) {
  reader at = {.model = model, .folder = folder, .options = options, .error = error};
  char path[PATH_MAX];
  XRT_TRY(join(&at, "model.json", path));
  if (access(path, F_OK) != 0 && errno == ENOENT) {
    return xrt_fail(error, XRT_IO_ERROR,
                    "%s: is a folder with no model.json; name one that xrt.export wrote, or an executable",
                    folder);
  }
  xrt_file file;
  xrt_status status = xrt_file_open(path, &file, error);
  if (status == XRT_OK) {
    status = parse(&at, &file);
    /* While the file is open, no other can take its inode. */
    *out_was_replaced = !xrt_file_is_at(&file, path);
    xrt_file_close(&file);
  }
  if (status != XRT_OK) xrt_error_prefix(error, "%s", path);
  return status;
}
