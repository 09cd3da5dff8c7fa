/* Loading a whole program: the protos, every thunk's decoder, and validation. */
#include <stdlib.h>

#include "tests/fuzz/fuzz.h"

enum { LARGEST_CONVERTED = 1 << 14 };

const bool fuzz_is_protobuf = true;

static void touch_text(const char *text) {
  if (text) fuzz_touch(text, strlen(text));
}

static void check_tensor(const xrt_tensor_info *tensor, size_t other_count) {
  FUZZ_CHECK(tensor->name && xrt_type_name(tensor->type));
  FUZZ_CHECK(tensor->alias == -1 || (size_t)tensor->alias < other_count);
  FUZZ_CHECK(tensor->alignment && !(tensor->alignment & (tensor->alignment - 1)));
  touch_text(tensor->name);
  size_t count = 1;
  for (size_t i = 0; i < tensor->rank; i++) {
    FUZZ_CHECK(tensor->dimensions[i] >= 0 && (size_t)tensor->minor_to_major[i] < tensor->rank);
    count *= (size_t)tensor->dimensions[i];
  }
  if (tensor->type == XRT_TYPE_TOKEN) return;
  FUZZ_CHECK(count == tensor->element_count);
  size_t array_size;
  FUZZ_CHECK(!__builtin_mul_overflow(count, xrt_type_size(tensor->type), &array_size));
  FUZZ_CHECK(tensor->size >= array_size / 8 && (!tensor->is_plain || tensor->size == array_size));
  if (tensor->size > LARGEST_CONVERTED) return;
  uint8_t *array = calloc(array_size + !array_size, 1), *buffer = malloc(tensor->size + !tensor->size);
  xrt_tensor_pack(tensor, array, buffer);
  xrt_tensor_unpack(tensor, buffer, array);
  free(array);
  free(buffer);
}

static void check_program(const xrt_program *program) {
  const xrt_program_info *info = xrt_program_get_info(program);
  FUZZ_CHECK(info->name && info->target && info->replica_count && info->partition_count);
  touch_text(info->name);
  touch_text(info->missing);
  for (size_t i = 0; i < info->input_count; i++)
    check_tensor(xrt_program_get_input(program, i), info->output_count);
  for (size_t i = 0; i < info->output_count; i++)
    check_tensor(xrt_program_get_output(program, i), info->input_count);
  for (size_t i = 0; i < info->thunk_count; i++) {
    const xrt_thunk_info *thunk = xrt_program_get_thunk(program, i);
    FUZZ_CHECK(thunk->kind && thunk->parent >= -1 && thunk->parent < (int64_t)i);
    touch_text(thunk->annotation);
    touch_text(thunk->detail);
    touch_text(thunk->host_reason);
    touch_text(thunk->graph_reason);
    for (size_t j = 0; j < thunk->dependency_count; j++) FUZZ_CHECK(thunk->dependencies[j] < i);
  }
}

void fuzz_one(xrt_bytes input) {
  xrt_program_options options = {sizeof options, .allow_unknown_fields = input.size % 4 != 0,
                                 .allow_missing = true};
  xrt_program *program;
  xrt_error error;
  xrt_status status = xrt_program_load_bytes(input.data, input.size, &options, &program, &error);
  if (status == XRT_OK) {
    check_program(program);
  } else {
    fuzz_check_refusal(status, &error);
    FUZZ_CHECK(!program);
  }
  xrt_program_destroy(program);
}

void fuzz_seeds(void) {
  fuzz_add_program_seeds(false);
}
