#include "frontends/cli/execution/inputs.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "frontends/cli/arrays/array_file.h"
#include "frontends/cli/arrays/elements.h"
#include "frontends/cli/arrays/npy_header.h"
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
  options->files[options->count++] = parse_file(text);
  return 0;
}

const struct argp inputs_argp = {option_table, parse_option};

static bool list_file(const input_file *file, signature inputs, stored_arrays *arrays) {
  size_t first = arrays->count;
  TRY(array_file_list(file->path, arrays));
  if (file->name) {
    if (arrays->count != first + 1) {
      return fail(
          "%s: NAME=FILE needs a file of one array, and this has %zu; drop \"%s=\" to bind them by their "
          "own names",
          file->path, arrays->count - first, file->name);
    }
    if (!binding_is_input_name(inputs, file->name)) {
      return fail("the program has no input \"%s\"; its inputs are %s", file->name,
                  binding_list_inputs(inputs));
    }
    arrays->items[first].array.name = file->name;
  } else if (arrays->count == first + 1 && !arrays->items[first].array.name &&
             ends_with(file->path, ".npy")) {
    const char *base = basename(file->path);
    const char *stem = pool_format("%.*s", (int)(strlen(base) - strlen(".npy")), base);
    if (binding_is_input_name(inputs, stem)) arrays->items[first].array.name = stem;
  }
  return true;
}

static bool has_type(const stored_array *stored, xrt_type type) {
  if (stored->opaque_size) return !numpy_type_name(type) && stored->opaque_size == xrt_type_size(type);
  return stored->array.type == type || stored->array.type == carrier_type(type);
}

static bool has_shape(const xrt_array *array, const xrt_tensor_info *tensor) {
  return array->rank == tensor->rank &&
         (!array->rank || memcmp(array->dimensions, tensor->dimensions, array->rank * sizeof(int64_t)) == 0);
}

static const char *locate(const stored_array *stored) {
  return stored->array.name ? pool_format("\"%s\" in %s", stored->array.name, stored->path) : stored->path;
}

static bool check_type_and_shape(const stored_array *stored, signature inputs, size_t index) {
  const xrt_tensor_info *tensor = inputs.tensors[index];
  const xrt_array *array = &stored->array;
  bool is_shape_right = has_shape(array, tensor);
  if (is_shape_right && has_type(stored, tensor->type)) return true;
  const char *remedy = "a program is compiled for one shape, so change the array or compile for this shape";
  if (is_shape_right || array->type == XRT_TYPE_INVALID) {
    const char *name = numpy_type_name(tensor->type);
    remedy =
        name ? pool_format("convert it, as with .astype(\"%s\")", name) : "convert it, as with ml_dtypes";
  }
  return fail("input %s must be %s, but %s is %s[%s]; %s", binding_label(inputs, index),
              format_tensor(tensor), locate(stored), stored->type_text,
              format_numbers(array->dimensions, array->rank), remedy);
}

/* Bytes that stand for narrower elements must fit them, and kernels take a pred to be 0 or 1. */
static bool check_range(const stored_array *stored, const void *elements, signature inputs, size_t index) {
  const xrt_tensor_info *tensor = inputs.tensors[index];
  uint32_t bits = tensor->type == XRT_TYPE_PRED ? 1 : tensor->element_bits;
  if (bits >= 8 || stored->opaque_size) return true;
  int64_t lowest = kind_of(tensor->type) == ELEMENT_SIGNED ? -(INT64_C(1) << (bits - 1)) : 0;
  int64_t highest = lowest + (INT64_C(1) << bits) - 1;
  for (size_t i = 0; i < tensor->element_count; i++) {
    int64_t value = (int64_t)integer_at(stored->array.type, elements, i);
    if (value >= lowest && value <= highest) continue;
    return fail("input %s is %s, which holds %" PRId64 " to %" PRId64 ", but element %zu of %s is %" PRId64,
                binding_label(inputs, index), xrt_type_name(tensor->type), lowest, highest, i, locate(stored),
                value);
  }
  return true;
}

bool inputs_find(const input_options *options, signature inputs, const stored_array **out_bound) {
  stored_arrays arrays = {0};
  for (size_t i = 0; i < options->count; i++) TRY(list_file(&options->files[i], inputs, &arrays));
  return binding_match(inputs, &arrays, out_bound);
}

bool inputs_read(const input_options *options, signature inputs, const void **out_arrays) {
  const stored_array **bound = POOL_NEW(const stored_array *, inputs.count);
  TRY(inputs_find(options, inputs, bound));
  for (size_t i = 0; i < inputs.count; i++) TRY(!bound[i] || check_type_and_shape(bound[i], inputs, i));
  for (size_t i = 0; i < inputs.count; i++) {
    if (!bound[i]) continue;
    out_arrays[i] = array_file_read(bound[i]);
    TRY(out_arrays[i] && check_range(bound[i], out_arrays[i], inputs, i));
  }
  return true;
}
