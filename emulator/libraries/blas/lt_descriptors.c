#include "emulator/libraries/blas/lt_descriptors.h"

#include <stdlib.h>
#include <string.h>

_Static_assert(sizeof(lt_layout) <= sizeof(cublasLtMatrixLayoutOpaque_t),
               "a layout must fit its opaque form");
_Static_assert(sizeof(lt_operation) <= sizeof(cublasLtMatmulDescOpaque_t),
               "an operation must fit its opaque form");
_Static_assert(sizeof(lt_preference) <= sizeof(cublasLtMatmulPreferenceOpaque_t),
               "a preference must fit too");

typedef struct {
  const char *name;
  size_t offset, size;
  bool is_pointer;
} attribute;

typedef struct {
  const char *name;
  uint32_t tag; /* every descriptor begins with its kind's */
  size_t size, opaque_size;
  const attribute *attributes;
  size_t attribute_count;
} descriptor_kind;

#define MEMBER(type, member) offsetof(type, member), sizeof(((type *)0)->member)
#define POINTER(member) offsetof(lt_operation, member), sizeof(void *), true

static const attribute layout_attributes[] = {
    [CUBLASLT_MATRIX_LAYOUT_TYPE] = {"type", MEMBER(lt_layout, type)},
    [CUBLASLT_MATRIX_LAYOUT_ORDER] = {"order", MEMBER(lt_layout, order)},
    [CUBLASLT_MATRIX_LAYOUT_ROWS] = {"rows", MEMBER(lt_layout, rows)},
    [CUBLASLT_MATRIX_LAYOUT_COLS] = {"cols", MEMBER(lt_layout, columns)},
    [CUBLASLT_MATRIX_LAYOUT_LD] = {"ld", MEMBER(lt_layout, leading_dimension)},
    [CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT] = {"batch", MEMBER(lt_layout, batch_count)},
    [CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET] = {"batch_stride", MEMBER(lt_layout, batch_stride)},
    [CUBLASLT_MATRIX_LAYOUT_PLANE_OFFSET] = {"plane_offset", MEMBER(lt_layout, plane_offset)},
    [CUBLASLT_MATRIX_LAYOUT_BATCH_MODE] = {"batch_mode", MEMBER(lt_layout, batch_mode)},
};

static const attribute operation_attributes[] = {
    [CUBLASLT_MATMUL_DESC_COMPUTE_TYPE] = {"compute_type", MEMBER(lt_operation, compute_type)},
    [CUBLASLT_MATMUL_DESC_SCALE_TYPE] = {"scale_type", MEMBER(lt_operation, scale_type)},
    [CUBLASLT_MATMUL_DESC_POINTER_MODE] = {"pointer_mode", MEMBER(lt_operation, pointer_mode)},
    [CUBLASLT_MATMUL_DESC_TRANSA] = {"transa", MEMBER(lt_operation, transa)},
    [CUBLASLT_MATMUL_DESC_TRANSB] = {"transb", MEMBER(lt_operation, transb)},
    [CUBLASLT_MATMUL_DESC_TRANSC] = {"transc", MEMBER(lt_operation, transc)},
    [CUBLASLT_MATMUL_DESC_FILL_MODE] = {"fill_mode", MEMBER(lt_operation, fill_mode)},
    [CUBLASLT_MATMUL_DESC_EPILOGUE] = {"epilogue", MEMBER(lt_operation, epilogue)},
    [CUBLASLT_MATMUL_DESC_BIAS_POINTER] = {"bias", POINTER(bias)},
    [CUBLASLT_MATMUL_DESC_BIAS_BATCH_STRIDE] = {"bias_batch_stride", MEMBER(lt_operation, bias_batch_stride)},
    [CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER] = {"aux", POINTER(aux)},
    [CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD] = {"aux_ld", MEMBER(lt_operation, aux_leading_dimension)},
    [CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_BATCH_STRIDE] = {"aux_batch_stride",
                                                        MEMBER(lt_operation, aux_batch_stride)},
    [CUBLASLT_MATMUL_DESC_ALPHA_VECTOR_BATCH_STRIDE] = {"alpha_batch_stride",
                                                        MEMBER(lt_operation, alpha_batch_stride)},
    [CUBLASLT_MATMUL_DESC_SM_COUNT_TARGET] = {"sm_count_target", MEMBER(lt_operation, sm_count_target)},
    [CUBLASLT_MATMUL_DESC_A_SCALE_POINTER] = {"a_scale", POINTER(scales.a)},
    [CUBLASLT_MATMUL_DESC_B_SCALE_POINTER] = {"b_scale", POINTER(scales.b)},
    [CUBLASLT_MATMUL_DESC_C_SCALE_POINTER] = {"c_scale", POINTER(scales.c)},
    [CUBLASLT_MATMUL_DESC_D_SCALE_POINTER] = {"d_scale", POINTER(scales.d)},
    [CUBLASLT_MATMUL_DESC_AMAX_D_POINTER] = {"d_amax", POINTER(scales.d_amax)},
    [CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_DATA_TYPE] = {"aux_type", MEMBER(lt_operation, aux_type)},
    [CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_SCALE_POINTER] = {"aux_scale", POINTER(scales.aux)},
    [CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_AMAX_POINTER] = {"aux_amax", POINTER(scales.aux_amax)},
    [CUBLASLT_MATMUL_DESC_FAST_ACCUM] = {"fast_accum", MEMBER(lt_operation, fast_accumulation)},
    [CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE] = {"bias_type", MEMBER(lt_operation, bias_type)},
    [CUBLASLT_MATMUL_DESC_A_SCALE_MODE] = {"a_scale_mode", MEMBER(lt_operation, scale_modes[0])},
    [CUBLASLT_MATMUL_DESC_B_SCALE_MODE] = {"b_scale_mode", MEMBER(lt_operation, scale_modes[1])},
    [CUBLASLT_MATMUL_DESC_C_SCALE_MODE] = {"c_scale_mode", MEMBER(lt_operation, scale_modes[2])},
    [CUBLASLT_MATMUL_DESC_D_SCALE_MODE] = {"d_scale_mode", MEMBER(lt_operation, scale_modes[3])},
    [CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_SCALE_MODE] = {"aux_scale_mode", MEMBER(lt_operation, scale_modes[4])},
    [CUBLASLT_MATMUL_DESC_D_OUT_SCALE_POINTER] = {"d_out_scale", POINTER(d_out_scale)},
    [CUBLASLT_MATMUL_DESC_D_OUT_SCALE_MODE] = {"d_out_scale_mode", MEMBER(lt_operation, scale_modes[5])},
};

static const attribute preference_attributes[] = {
    [CUBLASLT_MATMUL_PREF_SEARCH_MODE] = {"search_mode", MEMBER(lt_preference, search_mode)},
    [CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES] = {"max_workspace",
                                                  MEMBER(lt_preference, max_workspace_bytes)},
    [CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK] = {"reduction_schemes",
                                                    MEMBER(lt_preference, reduction_schemes)},
    [CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES] = {"a_alignment", MEMBER(lt_preference, alignments[LT_A])},
    [CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES] = {"b_alignment", MEMBER(lt_preference, alignments[LT_B])},
    [CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES] = {"c_alignment", MEMBER(lt_preference, alignments[LT_C])},
    [CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES] = {"d_alignment", MEMBER(lt_preference, alignments[LT_D])},
    [CUBLASLT_MATMUL_PREF_MAX_WAVES_COUNT] = {"max_waves", MEMBER(lt_preference, max_waves)},
    [CUBLASLT_MATMUL_PREF_IMPL_MASK] = {"implementations", MEMBER(lt_preference, implementations)},
};

static const descriptor_kind layout_kind = {.name = "cuBLASLt matrix layout",
                                            .tag = 0x4c41594f,
                                            .size = sizeof(lt_layout),
                                            .opaque_size = sizeof(cublasLtMatrixLayoutOpaque_t),
                                            .attributes = layout_attributes,
                                            .attribute_count = COUNT_OF(layout_attributes)};
static const descriptor_kind operation_kind = {.name = "cuBLASLt matmul descriptor",
                                               .tag = 0x44455343,
                                               .size = sizeof(lt_operation),
                                               .opaque_size = sizeof(cublasLtMatmulDescOpaque_t),
                                               .attributes = operation_attributes,
                                               .attribute_count = COUNT_OF(operation_attributes)};
static const descriptor_kind preference_kind = {.name = "cuBLASLt preference",
                                                .tag = 0x50524546,
                                                .size = sizeof(lt_preference),
                                                .opaque_size = sizeof(cublasLtMatmulPreferenceOpaque_t),
                                                .attributes = preference_attributes,
                                                .attribute_count = COUNT_OF(preference_attributes)};

static cublasStatus_t check_kind(const descriptor_kind *kind, const void *opaque) {
  REQUIRE(opaque && memcmp(opaque, &kind->tag, sizeof kind->tag) == 0, CUBLAS_STATUS_INVALID_VALUE,
          "%p is not a %s", opaque, kind->name);
  return CUBLAS_STATUS_SUCCESS;
}

static cublasStatus_t read_descriptor(const descriptor_kind *kind, const void *opaque, void *copy) {
  TRY(check_kind(kind, opaque));
  memcpy(copy, opaque, kind->size);
  return CUBLAS_STATUS_SUCCESS;
}

static cublasStatus_t initialise(const descriptor_kind *kind, void *opaque, size_t size,
                                 const void *contents) {
  REQUIRE(opaque && size >= kind->opaque_size, CUBLAS_STATUS_ALLOC_FAILED, "a %s needs %zu bytes", kind->name,
          kind->opaque_size);
  memcpy(opaque, contents, kind->size);
  memcpy(opaque, &kind->tag, sizeof kind->tag);
  return CUBLAS_STATUS_SUCCESS;
}

/* `result` points to a descriptor handle of any kind. */
static cublasStatus_t create(const descriptor_kind *kind, void *result, const void *contents) {
  REQUIRE(result, CUBLAS_STATUS_INVALID_VALUE, "the result pointer is null");
  void *opaque = calloc(1, kind->opaque_size);
  TRY(initialise(kind, opaque, kind->opaque_size, contents));
  memcpy(result, &opaque, sizeof opaque);
  emu_count_handle(kind->name, 1);
  return CUBLAS_STATUS_SUCCESS;
}

static cublasStatus_t destroy(const descriptor_kind *kind, void *opaque) {
  if (!opaque) return CUBLAS_STATUS_SUCCESS;
  TRY(check_kind(kind, opaque));
  explicit_bzero(opaque, kind->size);
  free(opaque);
  emu_count_handle(kind->name, -1);
  return CUBLAS_STATUS_SUCCESS;
}

static cublasStatus_t check_attribute(const descriptor_kind *kind, const void *opaque, unsigned id) {
  TRY(check_kind(kind, opaque));
  REQUIRE(id < kind->attribute_count && kind->attributes[id].name, CUBLAS_STATUS_INVALID_VALUE,
          "a %s has no attribute %u", kind->name, id);
  return CUBLAS_STATUS_SUCCESS;
}

static cublasStatus_t check_buffer(const attribute *field, const void *buffer, size_t size) {
  REQUIRE(buffer && size == field->size, CUBLAS_STATUS_INVALID_VALUE,
          "the attribute %s takes a buffer of %zu bytes, not %zu", field->name, field->size,
          buffer ? size : 0);
  return CUBLAS_STATUS_SUCCESS;
}

static cublasStatus_t set(const descriptor_kind *kind, void *opaque, unsigned id, const void *buffer,
                          size_t size) {
  TRY(check_attribute(kind, opaque, id));
  TRY(check_buffer(&kind->attributes[id], buffer, size));
  memcpy((char *)opaque + kind->attributes[id].offset, buffer, size);
  return CUBLAS_STATUS_SUCCESS;
}

/* A size of zero asks for the attribute's size. */
static cublasStatus_t get(const descriptor_kind *kind, const void *opaque, unsigned id, void *buffer,
                          size_t size, size_t *written) {
  TRY(check_attribute(kind, opaque, id));
  const attribute *field = &kind->attributes[id];
  if (size || !written) {
    TRY(check_buffer(field, buffer, size));
    memcpy(buffer, (const char *)opaque + field->offset, size);
  }
  if (written) *written = field->size;
  return CUBLAS_STATUS_SUCCESS;
}

static void trace(const descriptor_kind *kind, const void *descriptor) {
  for (size_t id = 0; id < kind->attribute_count; id++) {
    const attribute *field = &kind->attributes[id];
    int64_t value = 0;
    memcpy(&value, (const char *)descriptor + field->offset, field->size);
    if (field->size == sizeof(int32_t)) value = (int32_t)value;
    if (value && field->is_pointer) emu_trace_pointer(field->name, (const void *)(uintptr_t)value);
    if (value && !field->is_pointer) emu_trace_int(field->name, value);
  }
}

cublasStatus_t lt_read_layout(cublasLtMatrixLayout_t opaque, lt_layout *layout) {
  return read_descriptor(&layout_kind, opaque, layout);
}

cublasStatus_t lt_read_operation(cublasLtMatmulDesc_t opaque, lt_operation *operation) {
  return read_descriptor(&operation_kind, opaque, operation);
}

cublasStatus_t lt_read_preference(cublasLtMatmulPreference_t opaque, lt_preference *preference) {
  return read_descriptor(&preference_kind, opaque, preference);
}

void lt_trace_layout(const lt_layout *layout) {
  trace(&layout_kind, layout);
}
void lt_trace_operation(const lt_operation *operation) {
  trace(&operation_kind, operation);
}

static lt_layout new_layout(cudaDataType type, uint64_t rows, uint64_t columns, int64_t leading_dimension) {
  return (lt_layout){.type = type,
                     .rows = rows,
                     .columns = columns,
                     .leading_dimension = leading_dimension,
                     .batch_count = 1};
}

static lt_operation new_operation(cublasComputeType_t compute_type, cudaDataType scale_type) {
  return (lt_operation){.compute_type = compute_type,
                        .scale_type = scale_type,
                        .epilogue = CUBLASLT_EPILOGUE_DEFAULT,
                        .aux_type = LT_UNSET_TYPE,
                        .bias_type = LT_UNSET_TYPE};
}

static const lt_preference default_preference = {
    .reduction_schemes = CUBLASLT_REDUCTION_SCHEME_MASK,
    .alignments = {LT_DEFAULT_ALIGNMENT, LT_DEFAULT_ALIGNMENT, LT_DEFAULT_ALIGNMENT, LT_DEFAULT_ALIGNMENT},
    .implementations = UINT64_MAX};

EMU_EXPORT cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t *matLayout, cudaDataType type,
                                                     uint64_t rows, uint64_t cols, int64_t ld) {
  EMU_ENTER(CUBLAS_STATUS_ALLOC_FAILED);
  lt_layout layout = new_layout(type, rows, cols, ld);
  return create(&layout_kind, matLayout, &layout);
}

EMU_EXPORT cublasStatus_t cublasLtMatrixLayoutInit_internal(cublasLtMatrixLayout_t matLayout, size_t size,
                                                            cudaDataType type, uint64_t rows, uint64_t cols,
                                                            int64_t ld) {
  EMU_ENTER(CUBLAS_STATUS_ALLOC_FAILED);
  lt_layout layout = new_layout(type, rows, cols, ld);
  return initialise(&layout_kind, matLayout, size, &layout);
}

EMU_EXPORT cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t *matmulDesc,
                                                   cublasComputeType_t computeType,
                                                   cudaDataType_t scaleType) {
  EMU_ENTER(CUBLAS_STATUS_ALLOC_FAILED);
  lt_operation operation = new_operation(computeType, scaleType);
  return create(&operation_kind, matmulDesc, &operation);
}

EMU_EXPORT cublasStatus_t cublasLtMatmulDescInit_internal(cublasLtMatmulDesc_t matmulDesc, size_t size,
                                                          cublasComputeType_t computeType,
                                                          cudaDataType_t scaleType) {
  EMU_ENTER(CUBLAS_STATUS_ALLOC_FAILED);
  lt_operation operation = new_operation(computeType, scaleType);
  return initialise(&operation_kind, matmulDesc, size, &operation);
}

EMU_EXPORT cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t *pref) {
  EMU_ENTER(CUBLAS_STATUS_ALLOC_FAILED);
  return create(&preference_kind, pref, &default_preference);
}

EMU_EXPORT cublasStatus_t cublasLtMatmulPreferenceInit_internal(cublasLtMatmulPreference_t pref,
                                                                size_t size) {
  EMU_ENTER(CUBLAS_STATUS_ALLOC_FAILED);
  return initialise(&preference_kind, pref, size, &default_preference);
}

#define DESCRIPTOR_FUNCTIONS(prefix, kind, attribute_id)                                                    \
  EMU_EXPORT cublasStatus_t prefix##Destroy(prefix##_t descriptor) {                                        \
    EMU_COUNT();                                                                                            \
    return destroy(&(kind), descriptor);                                                                    \
  }                                                                                                         \
  EMU_EXPORT cublasStatus_t prefix##SetAttribute(prefix##_t descriptor, attribute_id attr, const void *buf, \
                                                 size_t sizeInBytes) {                                      \
    EMU_ENTER(CUBLAS_STATUS_INTERNAL_ERROR);                                                                \
    return set(&(kind), descriptor, attr, buf, sizeInBytes);                                                \
  }                                                                                                         \
  EMU_EXPORT cublasStatus_t prefix##GetAttribute(prefix##_t descriptor, attribute_id attr, void *buf,       \
                                                 size_t sizeInBytes, size_t *sizeWritten) {                 \
    EMU_ENTER(CUBLAS_STATUS_INTERNAL_ERROR);                                                                \
    return get(&(kind), descriptor, attr, buf, sizeInBytes, sizeWritten);                                   \
  }

DESCRIPTOR_FUNCTIONS(cublasLtMatrixLayout, layout_kind, cublasLtMatrixLayoutAttribute_t)
DESCRIPTOR_FUNCTIONS(cublasLtMatmulDesc, operation_kind, cublasLtMatmulDescAttributes_t)
DESCRIPTOR_FUNCTIONS(cublasLtMatmulPreference, preference_kind, cublasLtMatmulPreferenceAttributes_t)
