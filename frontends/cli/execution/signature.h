/* A program's inputs or outputs, as the arrays in files must match them. */
#pragma once

#include <xrt.h>

typedef struct {
  const xrt_tensor_info **tensors;
  size_t count;
} signature;

signature input_signature(const xrt_program *program);
signature output_signature(const xrt_program *program);
/* The same before they are split over the devices. */
signature whole_input_signature(const xrt_program *program);
signature whole_output_signature(const xrt_program *program);

/* A token only orders effects, so files hold nothing for it. */
static inline bool tensor_has_array(const xrt_tensor_info *tensor) {
  return tensor->type != XRT_TYPE_TOKEN;
}
