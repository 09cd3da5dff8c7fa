/* cudnnReorderFilterAndBias, and the legacy filter descriptor that it takes. */
#include <stdlib.h>
#include <string.h>

#include "emulator/libraries/dnn/tensor.h"

struct cudnnFilterStruct {
  const char *kind;
  cudnnDataType_t type;
  cudnnTensorFormat_t format;
  shape extent;
};

static const char filter_kind[] = "cuDNN filter descriptor";

static cudnnStatus_t check_filter(const struct cudnnFilterStruct *filter) {
  REQUIRE(filter && filter->kind == filter_kind, CUDNN_STATUS_BAD_PARAM, "%p is not a %s",
          (const void *)filter, filter_kind);
  return CUDNN_STATUS_SUCCESS;
}

EMU_EXPORT cudnnStatus_t cudnnCreateFilterDescriptor(cudnnFilterDescriptor_t *filterDesc) {
  EMU_ENTER(CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED);
  REQUIRE(filterDesc, CUDNN_STATUS_BAD_PARAM_NULL_POINTER, "the result pointer is null");
  *filterDesc = calloc(1, sizeof **filterDesc);
  if (!*filterDesc) return dnn_out_of_memory();
  (*filterDesc)->kind = filter_kind;
  emu_count_handle(filter_kind, 1);
  return CUDNN_STATUS_SUCCESS;
}

EMU_EXPORT cudnnStatus_t cudnnDestroyFilterDescriptor(cudnnFilterDescriptor_t filterDesc) {
  EMU_COUNT();
  if (!filterDesc) return CUDNN_STATUS_SUCCESS;
  TRY(check_filter(filterDesc));
  explicit_bzero(filterDesc, sizeof *filterDesc);
  free(filterDesc);
  emu_count_handle(filter_kind, -1);
  return CUDNN_STATUS_SUCCESS;
}

static cudnnStatus_t set_filter(cudnnFilterDescriptor_t filter, cudnnDataType_t type,
                                cudnnTensorFormat_t format, int rank, const int sizes[]) {
  TRY(check_filter(filter));
  REQUIRE(sizes && rank >= 3 && rank <= CUDNN_DIM_MAX, CUDNN_STATUS_BAD_PARAM,
          "a filter has 3 to %d dimensions", CUDNN_DIM_MAX);
  shape extent = {rank};
  size_t count = 1;
  for (int i = 0; i < rank; i++) {
    extent.sizes[i] = sizes[i];
    count = saturating_size(count, sizes[i], 0);
    REQUIRE(sizes[i] > 0 && count <= INT32_MAX, CUDNN_STATUS_BAD_PARAM,
            "a filter has 1 to 2^31 - 1 elements");
  }
  *filter = (struct cudnnFilterStruct){.kind = filter_kind, .type = type, .format = format, .extent = extent};
  return CUDNN_STATUS_SUCCESS;
}

EMU_EXPORT cudnnStatus_t cudnnSetFilter4dDescriptor(cudnnFilterDescriptor_t filterDesc,
                                                    cudnnDataType_t dataType, cudnnTensorFormat_t format,
                                                    int k, int c, int h, int w) {
  EMU_ENTER(CUDNN_STATUS_INTERNAL_ERROR);
  return set_filter(filterDesc, dataType, format, 4, (int[]){k, c, h, w});
}

EMU_EXPORT cudnnStatus_t cudnnSetFilterNdDescriptor(cudnnFilterDescriptor_t filterDesc,
                                                    cudnnDataType_t dataType, cudnnTensorFormat_t format,
                                                    int nbDims, const int filterDimA[]) {
  EMU_ENTER(CUDNN_STATUS_INTERNAL_ERROR);
  return set_filter(filterDesc, dataType, format, nbDims, filterDimA);
}

typedef struct {
  element_type type;
  layout from, to;
  const void *source;
  void *destination;
} rearrangement;

enum { FILTER, BIAS, PART_COUNT };

static size_t bytes_of(const rearrangement *part) {
  return part->type == ELEMENT_NONE ? 0 : layout_bytes(&part->to, part->type);
}

static CUresult run(const void *payload, emu_execution *execution) {
  const rearrangement *parts = payload;
  for (const rearrangement *part = parts; part < parts + PART_COUNT && bytes_of(part); part++) {
    double *values = values_allocate(bytes_of(part) / element_size(part->type));
    if (!values) return out_of_host_memory();
    layout_load(&part->from, part->type, part->source, values);
    layout_store(&part->to, part->type, part->destination, values);
    free(values);
  }
  return CUDA_SUCCESS;
}

EMU_EXPORT cudnnStatus_t cudnnReorderFilterAndBias(cudnnHandle_t handle, cudnnFilterDescriptor_t filterDesc,
                                                   cudnnReorderType_t reorderType, const void *filterData,
                                                   void *reorderedFilterData, int reorderBias,
                                                   const void *biasData, void *reorderedBiasData) {
  EMU_ENTER(CUDNN_STATUS_EXECUTION_FAILED);
  TRY(dnn_check_handle(handle));
  TRY(check_filter(filterDesc));
  const shape *extent = &filterDesc->extent;
  int64_t outputs = extent->sizes[0], inputs = extent->sizes[1], pixels = extent->sizes[2] * extent->sizes[3];
  REQUIRE(filterDesc->type == CUDNN_DATA_INT8x32 && filterDesc->format == CUDNN_TENSOR_NCHW_VECT_C &&
              extent->rank == 4 && outputs % REORDERED_VECTOR == 0 && inputs % REORDERED_VECTOR == 0,
          CUDNN_STATUS_NOT_SUPPORTED,
          "only a 2-D INT8x32 filter in NCHW_VECT_C, with channels in multiples of 32, can be reordered");
  REQUIRE(reorderType == CUDNN_DEFAULT_REORDER || reorderType == CUDNN_NO_REORDER, CUDNN_STATUS_BAD_PARAM,
          "%d is not a reorder type", reorderType);
  REQUIRE(
      !reorderBias || (is_aligned(biasData, sizeof(float)) && is_aligned(reorderedBiasData, sizeof(float))),
      CUDNN_STATUS_BAD_PARAM_MISALIGNED_POINTER, "the bias is not aligned as a float");
  layout vectorised = {3,
                       {outputs * inputs / REORDERED_VECTOR, REORDERED_VECTOR, pixels},
                       {pixels * REORDERED_VECTOR, 1, REORDERED_VECTOR}};
  rearrangement parts[PART_COUNT] = {
      [FILTER] = {ELEMENT_I8, vectorised, reordered_filter_layout(extent), filterData, reorderedFilterData},
      [BIAS] = {reorderBias ? ELEMENT_F32 : ELEMENT_NONE,
                {1, {outputs}, {1}},
                reordered_bias_layout(outputs),
                biasData,
                reorderedBiasData}};
  for (int i = 0; reorderType == CUDNN_NO_REORDER && i < PART_COUNT; i++) parts[i].to = parts[i].from;
  const emu_range ranges[] = {{"the filter", filterData, bytes_of(&parts[FILTER])},
                              {.name = "the reordered filter",
                               .address = reorderedFilterData,
                               .bytes = bytes_of(&parts[FILTER]),
                               .written = true},
                              {"the bias", biasData, bytes_of(&parts[BIAS])},
                              {.name = "the reordered bias",
                               .address = reorderedBiasData,
                               .bytes = bytes_of(&parts[BIAS]),
                               .written = true}};
  if (emu_trace_begin(__func__)) {
    emu_trace_pointer("filter", filterData);
    emu_trace_pointer("reordered_filter", reorderedFilterData);
    emu_trace_pointer("bias", biasData);
    emu_trace_pointer("reordered_bias", reorderedBiasData);
  }
  return dnn_submit(handle, &(emu_operation){.name = __func__,
                                             .run = run,
                                             .payload = parts,
                                             .payload_bytes = sizeof parts,
                                             .ranges = ranges,
                                             .range_count = COUNT_OF(ranges)});
}
