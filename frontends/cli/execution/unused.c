#include "frontends/cli/execution/unused.h"

#include "frontends/cli/base/json.h"
#include "frontends/cli/base/pool.h"
#include "frontends/cli/base/text.h"

static void release_json(void *value) {
  json_decref(value);
}

/* An object whose keys are the names of the model's weights. */
static json_t *list_weights(const xrt_model *model) {
  const char *text = xrt_model_get_info(model)->manifest;
  json_t *manifest = text ? json_loads(text, 0, NULL) : NULL, *names = allocated(json_object());
  json_t *function, *variant, *name;
  size_t i, j, k;
  json_array_foreach(json_object_get(manifest, "functions"), i, function) {
    json_array_foreach(json_object_get(function, "variants"), j, variant) {
      json_array_foreach(json_object_get(variant, "parameters"), k, name) {
        if (json_is_string(name)) set_json(names, json_string_value(name), json_true());
      }
    }
  }
  json_decref(manifest);
  pool_adopt(names, release_json);
  return names;
}

bool unused_check(const parameters *wanted, const stored_arrays *arrays, const bool *is_used) {
  json_t *weights = NULL;
  for (size_t first = 0, end = 0; first < arrays->count; first = end) {
    const char *path = arrays->items[first].path;
    short_list unused = {0};
    for (; end < arrays->count && arrays->items[end].path == path; end++) {
      if (is_used[end]) continue;
      const char *name = arrays->items[end].array.name;
      if (!weights) weights = list_weights(wanted->model);
      if (json_object_get(weights, name)) {
        return fail(
            "\"%s\" in %s is named as a weight, and weights are not inputs; to use others, replace the "
            "file of weights in the model's folder",
            name, path);
      }
      short_list_add(&unused, name);
    }
    if (unused.count == end - first) {
      return fail("%s: none of its arrays (%s) is named as an input (%s); rename them, or leave the file out",
                  path, short_list_text(&unused), parameters_list(wanted));
    }
    if (unused.count) report("warning: %s: no input is named %s", path, short_list_text(&unused));
  }
  return true;
}
