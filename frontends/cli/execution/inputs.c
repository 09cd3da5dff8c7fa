#include "frontends/cli/execution/inputs.h"

#include <string.h>
#include <unistd.h>

#include "frontends/cli/arrays/array_file.h"
#include "frontends/cli/arrays/elements.h"
#include "frontends/cli/arrays/npy_header.h"
#include "frontends/cli/base/output_file.h"
#include "frontends/cli/base/pool.h"
#include "frontends/cli/base/text.h"
#include "frontends/cli/execution/binding.h"

static const struct argp_option option_table[] = {
    {"inputs", 'i', "[NAME=]FILE...", 0,
     "Arrays for the inputs: safetensors, .npz or .npy. They bind by the parameter's name, or as arg0, arg1, "
     "...; other .npy files bind in order."},
    {0},
};

static input_file parse_file(const char *word) {
  const char *equals = strchr(word, '=');
  if (!equals || equals == word || access(word, F_OK) == 0) return (input_file){.path = word};
  return (input_file){.name = pool_format("%.*s", (int)(equals - word), word), .path = equals + 1};
}

static error_t parse_option(int key, char *text, struct argp_state *state) {
  input_options *options = state->input;
  if (key == ARGP_KEY_ARG && !options->count) {
    argp_error(state, "\"%s\" is one argument too many; input files follow --inputs", printable(text));
  }
  if (key != 'i' && key != ARGP_KEY_ARG) return ARGP_ERR_UNKNOWN;
  options->files = pool_grow(options->files, options->count, sizeof *options->files);
  options->files[options->count] = parse_file(text);
  output_file_protect(options->files[options->count++].path);
  return 0;
}

const struct argp inputs_argp = {option_table, parse_option};

static bool list_file(const input_file *file, const parameters *wanted, stored_arrays *arrays) {
  size_t first = arrays->count;
  TRY(array_file_list(file->path, arrays));
  if (file->name) {
    if (arrays->count != first + 1) {
      return fail(
          "%s: NAME=FILE needs a file of one array, and this has %zu; drop \"%s=\" to bind them by their "
          "own names",
          file->path, arrays->count - first, file->name);
    }
    if (parameters_find(wanted, file->name) == SIZE_MAX) {
      return fail("the program has no input \"%s\"; its inputs are %s", file->name, parameters_list(wanted));
    }
    arrays->items[first].array.name = file->name;
    arrays->items[first].is_explicit = true;
  } else if (arrays->count == first + 1 && !arrays->items[first].array.name &&
             ends_with(file->path, ".npy")) {
    const char *base = basename(file->path);
    const char *stem = pool_format("%.*s", (int)(strlen(base) - strlen(".npy")), base);
    if (parameters_find(wanted, stem) != SIZE_MAX) arrays->items[first].array.name = stem;
  }
  return true;
}

static const char *locate(const stored_array *stored) {
  return stored->array.name ? pool_format("\"%s\" in %s", stored->array.name, stored->path) : stored->path;
}

static bool check_type_and_shape(const stored_array *stored, const parameters *wanted, size_t index) {
  const xrt_model_tensor *tensor = wanted->tensors[index];
  const xrt_array *array = &stored->array;
  bool is_shape_right = binding_has_shape(stored, tensor);
  if (is_shape_right && binding_has_type(stored, tensor)) return true;
  const char *remedy = "a program is compiled for one shape, so change the array or compile for this shape";
  if (is_shape_right || array->type == XRT_TYPE_INVALID) {
    const char *name = numpy_type_name(tensor->type);
    remedy =
        name ? pool_format("convert it, as with .astype(\"%s\")", name) : "convert it, as with ml_dtypes";
  }
  return fail("%s must be %s, but %s is %s[%s]; %s", parameter_label(wanted, index),
              parameter_type(wanted, index), locate(stored), stored->type_text,
              format_numbers(array->dimensions, array->rank), remedy);
}

/* ml_dtypes keeps only the low bits of a narrow integer, where xrt's host arrays extend the sign. Any byte
 * with other bits set stays as it is, for the runner to judge. */
static void extend_signs(xrt_type type, uint8_t *bytes, size_t count) {
  unsigned bits = type == XRT_TYPE_S4 ? 4 : type == XRT_TYPE_S2 ? 2 : type == XRT_TYPE_S1 ? 1 : 0;
  for (size_t i = 0; bits && i < count; i++) {
    if (bytes[i] >> (bits - 1) == 1) bytes[i] |= (uint8_t)(0xff << bits);
  }
}

bool inputs_read(const input_options *options, const parameters *wanted, xrt_value *out_values) {
  stored_arrays arrays = {0};
  for (size_t i = 0; i < options->count; i++) TRY(list_file(&options->files[i], wanted, &arrays));
  const stored_array **bound = POOL_NEW(const stored_array *, wanted->count);
  TRY(binding_match(wanted, &arrays, bound));
  for (size_t i = 0; i < wanted->count; i++) TRY(!bound[i] || check_type_and_shape(bound[i], wanted, i));
  for (size_t i = 0; i < wanted->count; i++) {
    if (!bound[i]) continue;
    const xrt_array *array = &bound[i]->array;
    void *elements = (void *)array_file_read(bound[i]);
    TRY(elements);
    if (bound[i]->opaque_size) extend_signs(wanted->tensors[i]->type, elements, array->size);
    out_values[i] = (xrt_value){elements, array->size, array->dimensions, array->rank};
  }
  return true;
}
