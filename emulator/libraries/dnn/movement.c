/* Operations that only move values: another view of a tensor, and the gathering of a paged cache. */
#include <inttypes.h>
#include <stdlib.h>

#include "emulator/libraries/dnn/operation.h"

enum { X, Y, LENGTHS, PAGE_TABLE };

/* A reshape is a view: an element stays where the strides put it, so swapped strides make a transpose. */
static CUresult reshape(const operation *step, double *const values[MAX_OPERANDS]) {
  const layout *from = &step->operands[X].description.axes, *to = &step->operands[Y].description.axes;
  double *memory = values_allocate(layout_bytes(from, ELEMENT_U8));
  if (!memory) return out_of_host_memory();
  layout_store(from, ELEMENT_F64, memory, values[X]);
  layout_load(to, ELEMENT_F64, memory, values[Y]);
  free(memory);
  return CUDA_SUCCESS;
}

cudnnStatus_t reshape_read(operation *step) {
  TRY(operation_add(step, X, CUDNN_ATTR_OPERATION_RESHAPE_XDESC, false));
  TRY(operation_add(step, Y, CUDNN_ATTR_OPERATION_RESHAPE_YDESC, true));
  const tensor *x = &step->operands[X].description, *y = &step->operands[Y].description;
  REQUIRE(shape_count(&x->extent) == shape_count(&y->extent) &&
              layout_bytes(&x->axes, ELEMENT_U8) == layout_bytes(&y->axes, ELEMENT_U8),
          CUDNN_STATUS_BAD_PARAM_SHAPE_MISMATCH,
          "a reshape must keep its elements and the memory that they span");
  step->compute = reshape;
  return CUDNN_STATUS_SUCCESS;
}

/* Keys come out as [batch, head, feature, position], which only their strides show. */
static int position_axis(const operation *step) {
  const tensor *y = &step->operands[Y].description;
  return y->strides[2] == 1 && y->strides[3] != 1 ? 3 : 2;
}

static CUresult load_pages(const operation *step, double *const values[MAX_OPERANDS]) {
  const int64_t *pages = operation_shape(step, X)->sizes, *whole = operation_shape(step, Y)->sizes;
  int64_t heads = pages[1], page_length = pages[2], features = pages[3], length = whole[position_axis(step)];
  int64_t position_step = position_axis(step) == 2 ? features : 1,
          feature_step = position_axis(step) == 2 ? 1 : length;
  for (int64_t batch = 0; batch < whole[0]; batch++) {
    const double *table = values[PAGE_TABLE] + batch * operation_shape(step, PAGE_TABLE)->sizes[2];
    for (int64_t position = 0; position < smaller(length, (int64_t)values[LENGTHS][batch]); position++) {
      int64_t entry = position / page_length, page = (int64_t)table[entry];
      REQUIRE(page >= 0 && page < pages[0], CUDA_ERROR_ILLEGAL_ADDRESS,
              "a page table names page %" PRId64 " of %" PRId64, page, pages[0]);
      for (int64_t head = 0; head < heads; head++) {
        const double *from =
            values[X] + ((page * heads + head) * page_length + position % page_length) * features;
        double *to = values[Y] + (batch * heads + head) * length * features + position * position_step;
        for (int64_t i = 0; i < features; i++) to[i * feature_step] = from[i];
      }
    }
  }
  return CUDA_SUCCESS;
}

cudnnStatus_t paged_cache_read(operation *step) {
  TRY(operation_add(step, X, CUDNN_ATTR_OPERATION_PAGED_CACHE_LOAD_CONTAINER_DESC, false));
  TRY(operation_add(step, Y, CUDNN_ATTR_OPERATION_PAGED_CACHE_LOAD_YDESC, true));
  TRY(operation_add(step, LENGTHS, CUDNN_ATTR_OPERATION_PAGED_CACHE_LOAD_SEQUENCE_DESC, false));
  TRY(operation_add(step, PAGE_TABLE, CUDNN_ATTR_OPERATION_PAGED_CACHE_LOAD_PAGE_TABLE_DESC, false));
  const shape *pages = operation_shape(step, X), *y = operation_shape(step, Y),
              *table = operation_shape(step, PAGE_TABLE);
  int axis = position_axis(step);
  REQUIRE(
      pages->rank == 4 && y->rank == 4 && table->rank == 4 && y->sizes[1] == pages->sizes[1] &&
          y->sizes[5 - axis] == pages->sizes[3] && operation_is_per_batch(step, LENGTHS, y->sizes[0]) &&
          step->operands[PAGE_TABLE].description.type == ELEMENT_I32 &&
          shape_count(table) == y->sizes[0] * table->sizes[2] &&
          table->sizes[2] * pages->sizes[2] >= y->sizes[axis],
      CUDNN_STATUS_BAD_PARAM_SHAPE_MISMATCH,
      "a paged cache needs pages of [page, head, position, feature], an int32 table of [batch, 1, entry, 1] "
      "that covers its output, and a length for each batch");
  step->compute = load_pages;
  return CUDNN_STATUS_SUCCESS;
}
