/* The host's LAPACK, with 32-bit integers. Fortran takes every argument by address, and the length of each
 * character argument at the end. */
#pragma once

#include "runtime/device/library.h"

typedef void xrt_real_geev(const char *left, const char *right, const int *n, void *a, const int *lda,
                           void *real_parts, void *imaginary_parts, void *vl, const int *ldvl, void *vr,
                           const int *ldvr, void *work, const int *work_count, int *info, size_t left_length,
                           size_t right_length);
typedef void xrt_complex_geev(const char *left, const char *right, const int *n, void *a, const int *lda,
                              void *values, void *vl, const int *ldvl, void *vr, const int *ldvr, void *work,
                              const int *work_count, void *real_work, int *info, size_t left_length,
                              size_t right_length);
typedef void xrt_real_geqp3(const int *m, const int *n, void *a, const int *lda, int *pivots, void *tau,
                            void *work, const int *work_count, int *info);
typedef void xrt_complex_geqp3(const int *m, const int *n, void *a, const int *lda, int *pivots, void *tau,
                               void *work, const int *work_count, void *real_work, int *info);

/* Each pair is in single and then in double precision. */
typedef struct {
  xrt_real_geev *real_geev[2];
  xrt_complex_geev *complex_geev[2];
  xrt_real_geqp3 *real_geqp3[2];
  xrt_complex_geqp3 *complex_geqp3[2];
} xrt_lapack;

extern const xrt_library xrt_lapack_library;
