/* Files that people mistake for an executable or for tensors. */
#pragma once

#include "runtime/base/bytes.h"

#define XRT_COMPILE_REMEDY                                               \
  "compile it for an NVIDIA GPU and save that, with xrt.export or with " \
  "jax.experimental.serialize_executable.serialize(jax.jit(f).lower(*arguments).compile())"

typedef struct {
  const char *name;    /* Such as "an ONNX model". */
  const char *remedy;  /* For someone who wanted an executable. */
  bool is_placeholder; /* It stands in for a file of any kind, so the remedy holds for tensors too. */
} xrt_foreign_kind;

bool xrt_safetensors_matches(xrt_bytes file);

/* NULL if the file is of no known kind. */
const xrt_foreign_kind *xrt_foreign_identify(xrt_bytes file);
