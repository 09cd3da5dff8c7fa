/* A program's inputs or outputs. */
#pragma once

#include <xrt.h>

typedef struct {
  const xrt_tensor_info **tensors;
  size_t count;
} signature;

signature input_signature(const xrt_program *program);
signature output_signature(const xrt_program *program);

/* A token only orders effects, so files hold nothing for it. */
static inline bool tensor_has_array(const xrt_tensor_info *tensor) {
  return tensor->type != XRT_TYPE_TOKEN;
}
