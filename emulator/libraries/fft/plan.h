/* cuFFT's plans, which callers know by number. */
#ifndef XRT_EMULATOR_LIBRARIES_FFT_PLAN_H
#define XRT_EMULATOR_LIBRARIES_FFT_PLAN_H

#include <cufft.h>

#include "emulator/libraries/fft/transform.h"

typedef struct {
  library_handle base;
  int rank; /* 0 until the plan is made */
  cufftType type;
  bool has_custom_layout, needs_work_area;
  fft_transform work; /* without the arrays' addresses or the direction */
} fft_plan;

/* Fails unless the plan exists and has been made. */
cufftResult fft_find_made_plan(cufftHandle handle, fft_plan **plan);

/* Sets the embedding and distance of an array with no gaps but those after rows shorter than `row_length`. */
void fft_pack_array(const fft_transform *work, int64_t row_length, fft_array *array);

#endif
