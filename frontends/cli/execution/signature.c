#include "frontends/cli/execution/signature.h"

#include <xrt.h>

#include "frontends/cli/base/pool.h"

static signature collect(const xrt_program *program, size_t count,
                         const xrt_tensor_info *(*get)(const xrt_program *program, size_t index)) {
  signature result = {POOL_NEW(const xrt_tensor_info *, count), count};
  for (size_t i = 0; i < count; i++) result.tensors[i] = get(program, i);
  return result;
}

signature input_signature(const xrt_program *program) {
  return collect(program, xrt_program_get_info(program)->input_count, xrt_program_get_input);
}

signature output_signature(const xrt_program *program) {
  return collect(program, xrt_program_get_info(program)->output_count, xrt_program_get_output);
}
