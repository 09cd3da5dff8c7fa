#include "emulator/libraries/blas/coefficient.h"

#include <complex.h>

static double complex load(element_type type, const void *address) {
  double parts[2] = {0, 0};
  elements_load(type, address, 1, 1, parts);
  return __builtin_complex(parts[0], parts[1]);
}

cublasStatus_t coefficient_read(const char *name, const void *address, element_type type,
                                int64_t device_count, coefficient *result) {
  REQUIRE(address, CUBLAS_STATUS_INVALID_VALUE, "%s is null", name);
  REQUIRE(is_aligned(address, element_size(element_part_type(type))), CUBLAS_STATUS_INVALID_VALUE,
          "%s is not aligned as a %s", name, element_name(type));
  *result = (coefficient){matrix_column_major(name, address, type, device_count, 1, device_count)};
  if (device_count == 0) result->value = load(type, address);
  return CUBLAS_STATUS_SUCCESS;
}

double complex coefficient_at(const coefficient *scalar, int64_t batch, int64_t row) {
  const matrix *source = &scalar->source;
  if (source->rows == 0) return scalar->value;
  int64_t index = batch * source->batch_step + (source->rows > 1 ? row : 0);
  return load(source->type, element_at(source->type, source->data, index));
}

bool coefficient_is_host_zero(const coefficient *scalar) {
  return scalar->source.rows == 0 && scalar->value == 0;
}

void coefficient_trace(const coefficient *scalar) {
  const matrix *source = &scalar->source;
  if (source->rows) {
    emu_trace_pointer(source->name, source->data);
    return;
  }
  emu_trace_text(",\"%s\":", source->name);
  if (source->type == ELEMENT_F16) {
    emu_trace_bytes_value(source->data, element_size(source->type));
    return;
  }
  element_type part = element_part_type(source->type);
  int digits = part == ELEMENT_F32 ? 9 : 17;
  emu_trace_text("\"%.*g", digits, creal(scalar->value));
  if (element_is_complex(source->type)) emu_trace_text("%+.*gi", digits, cimag(scalar->value));
  emu_trace_text("\"");
}
