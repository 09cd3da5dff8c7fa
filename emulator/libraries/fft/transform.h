/* A batch of discrete Fourier transforms, not normalised, as cuFFT lays them out. */
#ifndef XRT_EMULATOR_LIBRARIES_FFT_TRANSFORM_H
#define XRT_EMULATOR_LIBRARIES_FFT_TRANSFORM_H

#include "emulator/libraries/common/element.h"
#include "emulator/libraries/common/support.h"

enum { FFT_RANK = 3 }; /* a lower rank has leading sizes of 1 */

typedef struct {
  void *data;
  element_type type;
  int64_t embed[FFT_RANK], stride, distance;
} fft_array;

typedef struct {
  int64_t sizes[FFT_RANK], batch_count;
  fft_array input, output;
  bool is_inverse;
  void *work_area;
  size_t work_bytes;
} fft_transform;

/* The complex side of a real transform holds only the half of its last dimension that is not redundant. */
int64_t fft_row_length(const fft_transform *work, const fft_array *array);

size_t fft_array_bytes(const fft_transform *work, const fft_array *array);

/* Whether the input is complex and the output real, in which case the input is destroyed. */
bool fft_is_complex_to_real(const fft_transform *work);

/* An emu_operation's `run`, whose payload is an fft_transform. */
CUresult fft_run(const void *payload, emu_execution *execution);

#endif
