/* Each factorisation is multiplied back together. */
#include <cusolverDn.h>

#include "tests/libraries/support.h"

enum { M = 7, N = 5, BATCH = 2 };

static cusolverDnHandle_t handle;
static int *info, work_count;

static int begin(void **state) {
  begin_test(state);
  info = upload(ELEMENT_I32, NULL, BATCH);
  OK(cusolverDnCreate(&handle));
  return cusolverDnSetStream(handle, streams[0]);
}

static int end(void **state) {
  OK(cusolverDnDestroy(handle));
  return end_test(state);
}

static void *workspace(element_type type) {
  return upload(type, NULL, work_count);
}

static double complex *positive_definite(void) {
  double complex *x = (double complex *)random_values(2 * M * N);
  return product_of(adjoint_of(x, M, N), x, N, N, M);
}

/* Sets the elements below (sign 1) or above (sign -1) the diagonal to zero. */
static double complex *cleared(double complex *a, int rows, int columns, int sign) {
  for (int i = 0; i < rows * columns; i++)
    if (sign * (i % rows - i / rows) > 0) a[i] = 0;
  return a;
}

/* The first N columns of U, times diag(values), times the adjoint of V. */
static double complex *recombined(double complex *u, const double *values, const double complex *v,
                                  int rows) {
  double complex *left = host_memory(sizeof *left * rows * N);
  for (int i = 0; i < rows * N; i++) left[i] = u[i] * values[i / rows];
  return product_of(left, adjoint_of(v, N, N), rows, N, N);
}

static void cholesky_runs_in_a_graph(void **state) {
  double complex *a = positive_definite();
  void *data = upload(ELEMENT_C128, (double *)a, N * N);
  OK(cusolverDnZpotrf_bufferSize(handle, CUBLAS_FILL_MODE_LOWER, N, NULL, N, &work_count));
  void *work = workspace(ELEMENT_C128);
  begin_capture();
  OK(cusolverDnZpotrf(handle, CUBLAS_FILL_MODE_LOWER, N, data, N, work, work_count, info));
  launch_and_destroy(end_capture());
  double complex *l = cleared(download_complex(ELEMENT_C128, data, N * N), N, N, -1);
  EXPECT_COMPLEX(product_of(l, adjoint_of(l, N, N), N, N, N), a, N * N, 1e-14);
  EXPECT(ELEMENT_I32, info, (double[]){0}, 1, 0);
}

static void batched_cholesky_names_the_failing_minor(void **state) {
  float *a = upload(ELEMENT_F32, (double[]){4, 2, 2, 10, 1, 2, 2, 1}, 8);
  OK(cusolverDnSpotrfBatched(handle, CUBLAS_FILL_MODE_UPPER, 2,
                             upload_bytes((float *[]){a, a + 4}, 2 * sizeof a), 2, info, BATCH));
  EXPECT(ELEMENT_I32, info, ((double[]){0, 2}), BATCH, 0);
  EXPECT(ELEMENT_F32, a + 2, ((double[]){1, 3}), 2, 0);
  assert_true(isnan(download(ELEMENT_F32, a, 2)[1]));
}

static void lu_pivots_rows(void **state) {
  double *a = random_values(M * N);
  void *data = upload(ELEMENT_F64, a, M * N), *pivots = upload(ELEMENT_I32, NULL, N);
  OK(cusolverDnDgetrf_bufferSize(handle, M, N, NULL, M, &work_count));
  OK(cusolverDnDgetrf(handle, M, N, data, M, workspace(ELEMENT_F64), pivots, info));
  double complex *l = download_complex(ELEMENT_F64, data, M * N), u[N * N],
                 *permuted = widened(ELEMENT_F64, a, M * N);
  for (int i = 0; i < N * N; i++) u[i] = l[i % N + i / N * M];
  double *rows = download(ELEMENT_I32, pivots, N);
  for (int row = 0; row < N; row++) {
    l[row * (M + 1)] = 1;
    for (double complex *column = permuted; column < permuted + M * N; column += M) {
      double complex moved = column[row];
      column[row] = column[(int)rows[row] - 1];
      column[(int)rows[row] - 1] = moved;
    }
  }
  EXPECT_COMPLEX(product_of(cleared(l, M, N, -1), cleared(u, N, N, 1), M, N, N), permuted, M * N, 1e-14);
}

static void qr_applies_and_forms_q(void **state) {
  double *a = random_values(2 * M * N);
  void *data = upload(ELEMENT_C64, a, M * N), *tau = upload(ELEMENT_C64, NULL, N);
  OK(cusolverDnCgeqrf_bufferSize(handle, M, N, NULL, M, &work_count));
  OK(cusolverDnCgeqrf(handle, M, N, data, M, tau, workspace(ELEMENT_C64), work_count, info));
  double complex *packed = download_complex(ELEMENT_C64, data, M * N), r[N * N];
  for (int i = 0; i < N * N; i++) r[i] = packed[i % N + i / N * M];
  void *c = upload(ELEMENT_C64, a, M * N);
  OK(cusolverDnCunmqr_bufferSize(handle, CUBLAS_SIDE_LEFT, CUBLAS_OP_C, M, N, N, data, M, tau, c, M,
                                 &work_count));
  OK(cusolverDnCunmqr(handle, CUBLAS_SIDE_LEFT, CUBLAS_OP_C, M, N, N, data, M, tau, c, M,
                      workspace(ELEMENT_C64), work_count, info));
  EXPECT(ELEMENT_C64, c, (double *)cleared(packed, M, N, 1), M * N, 1e-6);
  OK(cusolverDnCungqr_bufferSize(handle, M, N, N, NULL, M, NULL, &work_count));
  OK(cusolverDnCungqr(handle, M, N, N, data, M, tau, workspace(ELEMENT_C64), work_count, info));
  EXPECT_COMPLEX(product_of(download_complex(ELEMENT_C64, data, M * N), cleared(r, N, N, 1), M, N, N), a,
                 M * N, 1e-6);
}

static void eigenvectors_come_from_one_triangle(void **state) {
  double complex *a = positive_definite(), both[BATCH * N * N];
  for (int i = 0; i < BATCH * N * N; i++) both[i] = i % N < i / N % N ? NAN : a[i % (N * N)];
  cuComplex *data = upload(ELEMENT_C64, (double *)both, BATCH * N * N);
  float *values = upload(ELEMENT_F32, NULL, BATCH * N);
  syevjInfo_t settings;
  OK(cusolverDnCreateSyevjInfo(&settings));
  OK(cusolverDnCheevjBatched_bufferSize(handle, CUSOLVER_EIG_MODE_VECTOR, CUBLAS_FILL_MODE_LOWER, N, NULL, N,
                                        NULL, &work_count, settings, BATCH));
  OK(cusolverDnCheevjBatched(handle, CUSOLVER_EIG_MODE_VECTOR, CUBLAS_FILL_MODE_LOWER, N, data, N, values,
                             workspace(ELEMENT_C64), work_count, info, settings, BATCH));
  OK(cusolverDnDestroySyevjInfo(settings));
  double complex *vectors = download_complex(ELEMENT_C64, data + N * N, N * N);
  EXPECT_COMPLEX(recombined(vectors, download(ELEMENT_F32, values + N, N), vectors, N), a, N * N, 1e-6);
}

static void each_svd_has_its_own_form_of_v(void **state) {
  double *a = random_values(2 * M * N), error;
  void *s = upload(ELEMENT_F64, NULL, N), *u = upload(ELEMENT_C128, NULL, M * M),
       *v = upload(ELEMENT_C128, NULL, N * N);
#define LEFT download_complex(ELEMENT_C128, u, M *N), download(ELEMENT_F64, s, N)
#define RIGHT download_complex(ELEMENT_C128, v, N *N)
  OK(cusolverDnZgesvd_bufferSize(handle, M, N, &work_count));
  OK(cusolverDnZgesvd(handle, 'A', 'A', M, N, upload(ELEMENT_C128, a, M * N), M, s, u, M, v, N,
                      workspace(ELEMENT_C128), work_count, NULL, info));
  EXPECT_COMPLEX(recombined(LEFT, adjoint_of(RIGHT, N, N), M), a, M * N, 1e-13);

  gesvdjInfo_t settings;
  OK(cusolverDnCreateGesvdjInfo(&settings));
  OK(cusolverDnZgesvdj_bufferSize(handle, CUSOLVER_EIG_MODE_VECTOR, 1, M, N, NULL, M, NULL, NULL, M, NULL, N,
                                  &work_count, settings));
  OK(cusolverDnZgesvdj(handle, CUSOLVER_EIG_MODE_VECTOR, 1, M, N, upload(ELEMENT_C128, a, M * N), M, s, u, M,
                       v, N, workspace(ELEMENT_C128), work_count, info, settings));
  OK(cusolverDnDestroyGesvdjInfo(settings));
  EXPECT_COMPLEX(recombined(LEFT, RIGHT, M), a, M * N, 1e-13);

  size_t device_bytes, host_bytes;
  v = upload(ELEMENT_C128, NULL, N * N);
#define GESVDP_ARGUMENTS                                                                                     \
  handle, NULL, CUSOLVER_EIG_MODE_VECTOR, 0, M, N, CUDA_C_64F, upload(ELEMENT_C128, a, M *N), M, CUDA_R_64F, \
      s, CUDA_C_64F, u, M, CUDA_C_64F, v, N, CUDA_C_64F
  OK(cusolverDnXgesvdp_bufferSize(GESVDP_ARGUMENTS, &device_bytes, &host_bytes));
  OK(cusolverDnXgesvdp(GESVDP_ARGUMENTS, upload_bytes(NULL, device_bytes), device_bytes,
                       host_memory(host_bytes), host_bytes, info, &error));
  EXPECT_COMPLEX(recombined(LEFT, RIGHT, M), a, M * N, 1e-13);
}

static void real_input_gives_real_vectors(void **state) {
  double *a = random_values(M * N);
  void *data = upload(ELEMENT_F32, a, M * N), *s = upload(ELEMENT_F32, NULL, N),
       *vt = upload(ELEMENT_F32, NULL, N * N);
  OK(cusolverDnSgesvd_bufferSize(handle, M, N, &work_count));
  OK(cusolverDnSgesvd(handle, 'O', 'S', M, N, data, M, s, NULL, M, vt, N, workspace(ELEMENT_F32), work_count,
                      NULL, info));
  double complex *v = adjoint_of(download_complex(ELEMENT_F32, vt, N * N), N, N);
  EXPECT_COMPLEX(recombined(download_complex(ELEMENT_F32, data, M * N), download(ELEMENT_F32, s, N), v, M),
                 widened(ELEMENT_F32, a, M * N), M * N, 1e-6);
}

static void syevd_breaks_a_capture(void **state) {
  void *a = upload(ELEMENT_F32, (double[]){2, 1, 1, 2}, 4), *values = upload(ELEMENT_F32, NULL, 2);
  OK(cusolverDnSsyevd_bufferSize(handle, CUSOLVER_EIG_MODE_VECTOR, CUBLAS_FILL_MODE_UPPER, 2, a, 2, values,
                                 &work_count));
  void *work = workspace(ELEMENT_F32);
#define SYEVD(count)                                                                                       \
  cusolverDnSsyevd(handle, CUSOLVER_EIG_MODE_VECTOR, CUBLAS_FILL_MODE_UPPER, 2, a, 2, values, work, count, \
                   info)
  begin_capture();
  REFUSED(SYEVD(work_count), CUSOLVER_STATUS_EXECUTION_FAILED, "captur");
  assert_int_equal(cuStreamEndCapture(streams[0], &(CUgraph){0}), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  REFUSED(SYEVD(work_count - 1), CUSOLVER_STATUS_INVALID_VALUE, "workspace");
  OK(SYEVD(work_count));
  EXPECT(ELEMENT_F32, values, ((double[]){1, 3}), 2, 1e-7);
}

static void shapes_are_checked(void **state) {
  float *x = upload(ELEMENT_F32, NULL, 256);
  REFUSED(cusolverDnSgesvd(handle, 'N', 'N', N, M, x, N, x, x, N, x, M, x, 256, NULL, info),
          CUSOLVER_STATUS_INVALID_VALUE, "m >= n");
  REFUSED(cusolverDnSorgqr_bufferSize(handle, N, M, N, x, N, x, &work_count), CUSOLVER_STATUS_INVALID_VALUE,
          "m >= n >= k");
  REFUSED(cusolverDnSgeqrf_bufferSize(handle, M, N, x, N, &work_count), CUSOLVER_STATUS_INVALID_VALUE,
          "leading dimension");
  REFUSED(cusolverDnSpotrf(handle, CUBLAS_FILL_MODE_LOWER, 2, x, 2, x + 8, 200, &work_count),
          CUSOLVER_STATUS_INVALID_VALUE, "info");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      LIBRARY_TEST(cholesky_runs_in_a_graph),
      LIBRARY_TEST(batched_cholesky_names_the_failing_minor),
      LIBRARY_TEST(lu_pivots_rows),
      LIBRARY_TEST(qr_applies_and_forms_q),
      LIBRARY_TEST(eigenvectors_come_from_one_triangle),
      LIBRARY_TEST(each_svd_has_its_own_form_of_v),
      LIBRARY_TEST(real_input_gives_real_vectors),
      LIBRARY_TEST(syevd_breaks_a_capture),
      LIBRARY_TEST(shapes_are_checked),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
