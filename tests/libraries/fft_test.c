#include <cufft.h>

#include "tests/libraries/support.h"

enum { BATCH = 2, ROWS = 6, COLUMNS = 35, HALF = COLUMNS / 2 + 1, COUNT = BATCH * ROWS * COLUMNS };

static cufftHandle plan;

static int begin(void **state) {
  begin_test(state);
  OK(cufftCreate(&plan));
  return cufftSetStream(plan, streams[0]);
}

static int end(void **state) {
  OK(cufftDestroy(plan));
  return end_test(state);
}

static size_t make(cufftType type, long long input_row, long long output_row) {
  size_t work_bytes;
  OK(cufftMakePlanMany64(plan, 2, (long long[]){ROWS, COLUMNS}, (long long[]){ROWS, input_row}, 1,
                         ROWS * input_row, (long long[]){ROWS, output_row}, 1, ROWS * output_row, type, BATCH,
                         &work_bytes));
  return work_bytes;
}

/* The first `kept` columns of the transform, by its definition. */
static double complex *spectrum_of(const double complex *signal, int direction, int kept) {
  double complex *result = host_memory(COUNT * sizeof *result);
  for (int i = 0; i < BATCH * ROWS * kept; i++) {
    int column = i % kept, row = i / kept % ROWS, batch = i / kept / ROWS;
    for (int y = 0; y < ROWS; y++)
      for (int x = 0; x < COLUMNS; x++)
        result[i] += signal[(batch * ROWS + y) * COLUMNS + x] *
                     cexp(direction * 2 * M_PI * I * ((double)row * y / ROWS + (double)column * x / COLUMNS));
  }
  return result;
}

static void single_complex_runs_in_a_graph(void **state) {
  double *signal = random_values(2 * COUNT);
  void *input = upload(ELEMENT_C64, signal, COUNT), *output = upload(ELEMENT_C64, NULL, COUNT);
  make(CUFFT_C2C, COLUMNS, COLUMNS);
  begin_capture();
  OK(cufftExecC2C(plan, input, output, CUFFT_FORWARD));
  launch_and_destroy(end_capture());
  EXPECT(ELEMENT_C64, output, (double *)spectrum_of((double complex *)signal, -1, COLUMNS), COUNT, 1e-5);
  EXPECT(ELEMENT_C64, input, signal, COUNT, 0);
}

static void double_complex_runs_in_place(void **state) {
  double *signal = random_values(2 * COUNT);
  void *data = upload(ELEMENT_C128, signal, COUNT);
  make(CUFFT_Z2Z, COLUMNS, COLUMNS);
  OK(cufftExecZ2Z(plan, data, data, CUFFT_INVERSE));
  EXPECT(ELEMENT_C128, data, (double *)spectrum_of((double complex *)signal, 1, COLUMNS), COUNT, 1e-11);
}

static void real_to_complex_keeps_half(void **state) {
  double *signal = random_values(COUNT);
  void *output = upload(ELEMENT_C64, NULL, BATCH * ROWS * HALF);
  make(CUFFT_R2C, COLUMNS, HALF);
  OK(cufftExecR2C(plan, upload(ELEMENT_F32, signal, COUNT), output));
  EXPECT(ELEMENT_C64, output, (double *)spectrum_of(widened(ELEMENT_F32, signal, COUNT), -1, HALF),
         BATCH * ROWS * HALF, 1e-5);
}

static void complex_to_real_destroys_its_input(void **state) {
  double *signal = random_values(COUNT);
  void *input = upload(ELEMENT_C128, (double *)spectrum_of(widened(ELEMENT_F64, signal, COUNT), -1, HALF),
                       BATCH * ROWS * HALF);
  void *output = upload(ELEMENT_F64, NULL, COUNT);
  make(CUFFT_Z2D, HALF, COLUMNS);
  OK(cufftExecZ2D(plan, input, output));
  EXPECT(ELEMENT_F64, output, scaled(signal, COUNT, ROWS * COLUMNS), COUNT, 1e-10);
  assert_true(isnan(*download(ELEMENT_C128, input, 1)));
}

static void real_rows_are_padded_in_place(void **state) {
  void *data = upload(ELEMENT_F32, (double[]){1, 2, 9, 9, 5, 3, 9, 9}, 8);
  OK(cufftMakePlan1d(plan, 2, CUFFT_R2C, 2, &(size_t){0}));
  OK(cufftExecR2C(plan, data, data));
  EXPECT(ELEMENT_C64, data, ((double[]){3, 0, -1, 0, 8, 0, 2, 0}), 4, 0);
}

static void plans_are_checked(void **state) {
  float *input = upload(ELEMENT_F32, NULL, COUNT + 1);
  void *output = upload(ELEMENT_C64, NULL, COUNT);
  REFUSED(cufftExecR2C(plan, input, output), CUFFT_INVALID_PLAN, "has not been made");
  OK(cufftSetAutoAllocation(plan, 0));
  size_t work_bytes = make(CUFFT_R2C, COLUMNS, HALF);
  REFUSED(cufftExecR2C(plan, input, output), CUFFT_NO_WORKSPACE, "work area");
  OK(cufftSetWorkArea(plan, upload_bytes(NULL, work_bytes - 8)));
  REFUSED(cufftExecR2C(plan, input, output), CUFFT_INVALID_VALUE, "the work area");
  OK(cufftSetWorkArea(plan, upload_bytes(NULL, work_bytes)));
  REFUSED(cufftExecR2C(plan, input + 1, output), CUFFT_INVALID_VALUE, "aligned to 8");
  REFUSED(cufftExecC2C(plan, output, output, CUFFT_FORWARD), CUFFT_INVALID_VALUE, "cannot run a plan");
  OK(cufftExecR2C(plan, input, output));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      LIBRARY_TEST(single_complex_runs_in_a_graph), LIBRARY_TEST(double_complex_runs_in_place),
      LIBRARY_TEST(real_to_complex_keeps_half),     LIBRARY_TEST(complex_to_real_destroys_its_input),
      LIBRARY_TEST(real_rows_are_padded_in_place),  LIBRARY_TEST(plans_are_checked),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
