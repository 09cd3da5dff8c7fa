/* The two functions that make a model folder a language model, and calls of them on the runner. */
#pragma once

#include "text/errors.h"

typedef struct sampling {
  float temperature; /* 0 takes the likeliest token. */
  int32_t top_k;     /* 0 for no limit. */
  float top_p;       /* 1 for no limit. */
  uint64_t seed;
} sampling;

enum { MAX_STEP_INPUTS = 9 };

typedef struct step_shape {
  size_t width;  /* The tokens of a chunk, or the slots of a decode step. */
  size_t length; /* The positions that it attends to. */
} step_shape;

typedef struct step_function {
  const xrt_model_function *function;
  size_t places[MAX_STEP_INPUTS]; /* Where the model has each input of the contract. */
  step_shape *shapes;             /* For each variant, from the cheapest. */
} step_function;

typedef struct step_functions {
  step_function prefill, decode;
  size_t slot_count, max_chunk;
  uint8_t *window; /* Zeros for the input whose size picks the length. */
} step_functions;

/* Checks the model against the contract. Release it even after a failure. */
bool steps_init(step_functions *self, const xrt_model *model, size_t context, xrt_error *error);
void steps_release(step_functions *self);

/* The variant for the next chunk of a prompt of which `start` tokens have been read. */
step_shape steps_choose_prefill(const step_functions *self, size_t start, size_t remaining);
/* The cheapest variant that is at least this large. */
step_shape steps_choose_decode(const step_functions *self, step_shape least);

typedef struct step {
  bool is_prefill;
  step_shape shape;
  int32_t *inputs;  /* A chunk's tokens; or for each slot its position, or -1 if it sits this step out. */
  int32_t *outputs; /* The token after the chunk; or one for each slot. */
  int32_t slot, start, count; /* Of a chunk. */
  sampling settings;
} step;

/* `call` has the state and the timeout. The outputs are written by the time that the request ends. */
xrt_status steps_submit(const step_functions *self, xrt_runner *runner, xrt_call call, step *work,
                        xrt_request **out_request, xrt_error *error);
