/* What a model is checked against: the sample that export stored, and the tolerance for each function. */
#pragma once

#include "runtime/base/arena.h"
#include "runtime/formats/json.h"

typedef struct {
  const xrt_model *model;
  json_t *manifest;      /* NULL for a single executable. */
  xrt_safetensors *file; /* NULL if there is no sample. */
  const char *caveat;    /* Why JAX's results are not known; or NULL. */
} xrt_sample;

/* Follow it with xrt_sample_close, even if it fails. */
xrt_status xrt_sample_open(const xrt_model *model, const char *path, xrt_sample *out_sample,
                           xrt_error *error);
void xrt_sample_close(xrt_sample *sample);

/* One call of a variant, and what should come of it. */
typedef struct {
  const xrt_model_function *function;
  const xrt_model_variant *variant;
  xrt_value *inputs;
  const char *no_sample; /* Why export made none for this function; or NULL. */
  bool is_made_up;       /* The function was never run on these inputs by JAX. */
  /* The outputs and then, for a function with state, the state after the call. */
  size_t result_count;
  const xrt_model_tensor **results;
  xrt_value *expected; /* One with no data is not known. */
  double tolerance;    /* For floats; 0 if the function has none. */
} xrt_trial;

/* The sample has the sizes of one variant, and is repeated or cut for the others. */
xrt_status xrt_sample_make_trial(const xrt_sample *sample, size_t function_index,
                                 const xrt_model_variant *variant, xrt_arena *arena, xrt_trial *out_trial,
                                 xrt_error *error);
