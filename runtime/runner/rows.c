#include "runtime/runner/rows.h"

#include "runtime/base/strided.h"
#include "runtime/formats/shape.h"

static bool is_batch_axis(const xrt_rows *rows, size_t dimension) {
  return rows->batch >= 0 && rows->tensor->sizes[dimension] == rows->batch;
}

/* Describes a copy from the call's array to the batch's, and gives its offset there. */
static size_t describe(const xrt_rows *rows, xrt_axis *axes) {
  const xrt_model_tensor *tensor = rows->tensor;
  size_t dense = xrt_type_size(tensor->type), padded = dense, offset = 0;
  for (size_t i = tensor->rank; i-- > 0;) {
    int64_t extent = xrt_model_tensor_extent(tensor, i, rows->sizes);
    if (is_batch_axis(rows, i)) offset = (size_t)rows->first_row * padded;
    axes[i] = (xrt_axis){.extent = (size_t)extent, .to_stride = padded, .from_stride = dense};
    dense *= (size_t)extent;
    padded *= (size_t)xrt_model_tensor_extent(tensor, i, rows->padded_sizes);
  }
  return offset;
}

bool xrt_rows_have_batch_axis(const xrt_rows *rows) {
  for (size_t i = 0; i < rows->tensor->rank; i++) {
    if (is_batch_axis(rows, i)) return true;
  }
  return false;
}

bool xrt_rows_are_contiguous(const xrt_rows *rows, size_t *out_offset) {
  xrt_axis axes[XRT_MAX_RANK + 1];
  size_t size = xrt_type_size(rows->tensor->type);
  *out_offset = describe(rows, axes);
  return xrt_axes_simplify(axes, rows->tensor->rank, &size) == 0;
}

void xrt_rows_insert(const xrt_rows *rows, const void *array, void *batch_array) {
  xrt_axis axes[XRT_MAX_RANK + 1];
  size_t offset = describe(rows, axes);
  xrt_copy_strided((char *)batch_array + offset, array, xrt_type_size(rows->tensor->type), axes,
                   rows->tensor->rank);
}

void xrt_rows_extract(const xrt_rows *rows, const void *batch_array, void *out_array) {
  xrt_axis axes[XRT_MAX_RANK + 1];
  size_t offset = describe(rows, axes);
  for (xrt_axis *axis = axes; axis < axes + rows->tensor->rank; axis++) {
    *axis =
        (xrt_axis){.extent = axis->extent, .to_stride = axis->from_stride, .from_stride = axis->to_stride};
  }
  xrt_copy_strided(out_array, (const char *)batch_array + offset, xrt_type_size(rows->tensor->type), axes,
                   rows->tensor->rank);
}

/* Fills `count` indices after a box of the batch's array, along one dimension, and adds them to the box. */
static void extend(const xrt_rows *rows, char *start, xrt_axis *box, size_t dimension, size_t count,
                   xrt_padding padding) {
  size_t rank = rows->tensor->rank, size = xrt_type_size(rows->tensor->type);
  size_t stride = box[dimension].to_stride;
  char *end = start + box[dimension].extent * stride;
  xrt_axis axes[XRT_MAX_RANK + 1];
  for (size_t i = 0; i < rank; i++) {
    axes[i] =
        (xrt_axis){.extent = box[i].extent, .to_stride = box[i].to_stride, .from_stride = box[i].to_stride};
  }
  axes[dimension].extent = count;
  if (padding == XRT_PADDING_COPY) axes[dimension].from_stride = 0;
  xrt_copy_strided(end, padding == XRT_PADDING_COPY ? end - stride : NULL, size, axes, rank);
  box[dimension].extent += count;
}

void xrt_rows_pad(const xrt_rows *rows, const xrt_model_function *function, bool is_last, void *batch_array) {
  const xrt_model_tensor *tensor = rows->tensor;
  xrt_axis box[XRT_MAX_RANK + 1];
  char *start = (char *)batch_array + describe(rows, box);
  for (size_t i = tensor->rank; i-- > 0;) {
    bool is_batch = is_batch_axis(rows, i);
    size_t filled = box[i].extent + (is_batch ? (size_t)rows->first_row : 0);
    size_t missing = (size_t)xrt_model_tensor_extent(tensor, i, rows->padded_sizes) - filled;
    if (!missing || (is_batch && !is_last)) continue;
    extend(rows, start, box, i, missing, function->sizes[tensor->sizes[i]]->padding);
  }
}
