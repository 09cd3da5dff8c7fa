/* Copies between strided arrays in host memory: slices, transposes and broadcasts. */
#pragma once

#include "runtime/base/bytes.h"

/* Strides are in bytes. A source's may be 0. */
typedef struct {
  size_t extent, to_stride, from_stride;
} xrt_axis;

/* Sorts the axes by rising `to_stride`, drops those of one element, and merges those that run on from each
 * other on both sides. Axes that are contiguous on both sides become part of the element. Gives the number
 * that is left. */
size_t xrt_axes_simplify(xrt_axis *axes, size_t count, size_t *element_size);

/* It simplifies the axes in place. The two arrays may not share an element. A NULL source is zeros. */
void xrt_copy_strided(void *to, const void *from, size_t element_size, xrt_axis *axes, size_t count);
