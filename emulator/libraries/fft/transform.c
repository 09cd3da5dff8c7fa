#include "emulator/libraries/fft/transform.h"

#include <complex.h>
#include <kiss_fft.h>

enum { LAST = FFT_RANK - 1 };

bool fft_is_complex_to_real(const fft_transform *work) {
  return !element_is_complex(work->output.type);
}

int64_t fft_row_length(const fft_transform *work, const fft_array *array) {
  bool is_half = work->input.type != work->output.type && element_is_complex(array->type);
  return is_half ? work->sizes[LAST] / 2 + 1 : work->sizes[LAST];
}

size_t fft_array_bytes(const fft_transform *work, const fft_array *array) {
  size_t last = saturating_size(work->sizes[0] - 1, array->embed[1], work->sizes[1] - 1);
  last = saturating_size(last, array->embed[LAST], fft_row_length(work, array) - 1);
  last = saturating_size(work->batch_count - 1, array->distance, saturating_size(last, array->stride, 1));
  return saturating_size(last, element_size(array->type), 0);
}

/* Transforms of one length, and their working memory. */
typedef struct {
  int64_t length;
  kiss_fft_cfg single; /* NULL in double precision */
  double complex *roots, *result, *terms;
} line_transform;

/* KissFFT is packaged in single precision only, so doubles take Cooley and Tukey's recursion directly. */
static void transform_doubles(const line_transform *line, int64_t length, const double complex *input,
                              int64_t step, double complex *output) {
  if (length == 1) {
    *output = *input;
    return;
  }
  int64_t radix = 2;
  while (length % radix) radix++;
  int64_t part = length / radix, root_step = line->length / length;
  for (int64_t r = 0; r < radix; r++)
    transform_doubles(line, part, input + r * step, step * radix, output + r * part);
  for (int64_t first = 0; first < part; first++) {
    for (int64_t r = 0; r < radix; r++) line->terms[r] = output[r * part + first];
    for (int64_t k = first; k < length; k += part) {
      output[k] = line->terms[0];
      for (int64_t r = 1; r < radix; r++)
        output[k] += line->terms[r] * line->roots[r * k % length * root_step];
    }
  }
}

static void transform_line(const line_transform *line, double complex *values, int64_t step) {
  if (!line->single) {
    transform_doubles(line, line->length, values, step, line->result);
    for (int64_t i = 0; i < line->length; i++) values[i * step] = line->result[i];
    return;
  }
  kiss_fft_cpx *input = (kiss_fft_cpx *)line->terms, *output = input + line->length;
  for (int64_t i = 0; i < line->length; i++)
    input[i] = (kiss_fft_cpx){(float)creal(values[i * step]), (float)cimag(values[i * step])};
  kiss_fft(line->single, input, output);
  for (int64_t i = 0; i < line->length; i++) values[i * step] = __builtin_complex(output[i].r, output[i].i);
}

/* `values` holds the whole batch, `count` in all, and this axis advances by `step`. */
static CUresult transform_axis(const fft_transform *work, int64_t length, int64_t step,
                               double complex *values, int64_t count) {
  if (length == 1) return CUDA_SUCCESS;
  bool is_single = element_part_type(work->input.type) == ELEMENT_F32;
  line_transform line = {length, is_single ? kiss_fft_alloc((int)length, work->is_inverse, NULL, NULL) : NULL,
                         (double complex *)values_allocate(6 * length)};
  bool has_memory = line.roots && (line.single || !is_single);
  if (has_memory) {
    line.result = line.roots + length;
    line.terms = line.result + length;
    for (int64_t i = 0; !is_single && i < length; i++)
      line.roots[i] = cexp((work->is_inverse ? 2 : -2) * M_PI * I * (double)i / (double)length);
    for (int64_t i = 0; i < count / length; i++)
      transform_line(&line, values + i / step * step * length + i % step, step);
  }
  kiss_fft_free(line.single);
  free(line.roots);
  return has_memory ? CUDA_SUCCESS : out_of_host_memory();
}

static void *row_address(const fft_transform *work, const fft_array *array, int64_t row) {
  int64_t middle = row % work->sizes[1], outer = row / work->sizes[1] % work->sizes[0];
  int64_t batch = row / work->sizes[1] / work->sizes[0];
  return element_at(
      array->type, array->data,
      batch * array->distance + (outer * array->embed[1] + middle) * array->embed[LAST] * array->stride);
}

static void load_row(const fft_transform *work, int64_t row, double complex *values) {
  const fft_array *input = &work->input;
  const double not_a_number[2] = {NAN, NAN};
  char *address = row_address(work, input, row);
  for (int64_t i = 0; i < fft_row_length(work, input); i++) {
    void *element = element_at(input->type, address, i * input->stride);
    elements_load(input->type, element, 1, 1, (double *)&values[i]);
    if (fft_is_complex_to_real(work)) elements_store(input->type, element, 1, 1, not_a_number);
  }
}

static void store_row(const fft_transform *work, int64_t row, const double complex *values) {
  const fft_array *output = &work->output;
  char *address = row_address(work, output, row);
  for (int64_t i = 0; i < fft_row_length(work, output); i++)
    elements_store(output->type, element_at(output->type, address, i * output->stride), 1, 1,
                   (const double *)&values[i]);
}

static CUresult transform(const fft_transform *work, double complex *values, int64_t rows) {
  int64_t length = work->sizes[LAST], count = rows * length;
  for (int64_t row = 0; row < rows; row++) load_row(work, row, values + row * length);
  TRY(transform_axis(work, work->sizes[0], work->sizes[1] * length, values, count));
  TRY(transform_axis(work, work->sizes[1], length, values, count));
  for (int64_t row = 0; fft_is_complex_to_real(work) && row < rows; row++)
    for (int64_t i = length / 2 + 1; i < length; i++)
      values[row * length + i] = conj(values[(row + 1) * length - i]);
  TRY(transform_axis(work, length, 1, values, count));
  for (int64_t row = 0; row < rows; row++) store_row(work, row, values + row * length);
  return CUDA_SUCCESS;
}

CUresult fft_run(const void *payload, emu_execution *execution) {
  const fft_transform *work = payload;
  int64_t rows = work->batch_count * work->sizes[0] * work->sizes[1];
  double complex *values = (double complex *)values_allocate(2 * rows * work->sizes[LAST]);
  if (!values) return out_of_host_memory();
  workspace_scribble(work->work_area, work->work_bytes);
  CUresult result = transform(work, values, rows);
  workspace_scribble(work->work_area, work->work_bytes);
  free(values);
  return result;
}
