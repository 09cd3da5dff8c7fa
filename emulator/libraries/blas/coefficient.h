/* Alpha or beta: a host value, read when the call is made, or device memory, read when the work runs. */
#ifndef XRT_EMULATOR_LIBRARIES_BLAS_COEFFICIENT_H
#define XRT_EMULATOR_LIBRARIES_BLAS_COEFFICIENT_H

#include <cublas_v2.h>

#include "emulator/libraries/common/matrix.h"

typedef struct {
  matrix source; /* empty for a host value; else one element, or one for each row of the result */
  double _Complex value;
} coefficient;

/* `device_count` is 0 for a host value. */
cublasStatus_t coefficient_read(const char *name, const void *address, element_type type,
                                int64_t device_count, coefficient *result);

double _Complex coefficient_at(const coefficient *scalar, int64_t batch, int64_t row);
bool coefficient_is_host_zero(const coefficient *scalar);
void coefficient_trace(const coefficient *scalar);

#endif
