#include "runtime/base/strided.h"

/* A transpose goes tile by tile, so that both sides stay in the cache, and within a tile by squares whose
 * rows fill a vector register. */
enum { TILE = 64, VECTOR_BYTES = 16 };

size_t xrt_axes_simplify(xrt_axis *axes, size_t count, size_t *element_size) {
  for (size_t i = 1; i < count; i++) {
    xrt_axis next = axes[i];
    size_t place = i;
    for (; place > 0 && axes[place - 1].to_stride > next.to_stride; place--) axes[place] = axes[place - 1];
    axes[place] = next;
  }
  size_t kept = 0;
  for (size_t i = 0; i < count; i++) {
    xrt_axis axis = axes[i], *last = kept ? &axes[kept - 1] : NULL;
    if (axis.extent == 1) continue;
    if (!last && axis.to_stride == *element_size && axis.from_stride == *element_size) {
      *element_size *= axis.extent;
    } else if (last && axis.to_stride == last->to_stride * last->extent &&
               axis.from_stride == last->from_stride * last->extent) {
      last->extent *= axis.extent;
    } else {
      axes[kept++] = axis;
    }
  }
  return kept;
}

/* Interleaving the two halves of a square of side 2^k, k times, transposes it. Compilers vectorise that. */
#define DEFINE_SQUARE(name, type)                                                                      \
  static inline void name(uint8_t *to, size_t to_stride, const uint8_t *from, size_t from_stride) {    \
    enum { SIDE = VECTOR_BYTES / sizeof(type), HALF = SIDE * SIDE / 2 };                               \
    type square[2 * HALF], mixed[2 * HALF];                                                            \
    for (size_t i = 0; i < SIDE; i++) memcpy(square + i * SIDE, from + i * from_stride, VECTOR_BYTES); \
    for (size_t round = 1; round < SIDE; round *= 2) {                                                 \
      for (size_t i = 0; i < HALF; i++) mixed[2 * i] = square[i], mixed[2 * i + 1] = square[HALF + i]; \
      memcpy(square, mixed, sizeof square);                                                            \
    }                                                                                                  \
    for (size_t i = 0; i < SIDE; i++) memcpy(to + i * to_stride, square + i * SIDE, VECTOR_BYTES);     \
  }

DEFINE_SQUARE(transpose_bytes, uint8_t)
DEFINE_SQUARE(transpose_halves, uint16_t)
DEFINE_SQUARE(transpose_words, uint32_t)

static void copy_elements(uint8_t *to, const uint8_t *from, size_t size, xrt_axis inner, xrt_axis outer) {
  for (size_t j = 0; j < outer.extent; j++) {
    for (size_t i = 0; i < inner.extent; i++) {
      memcpy(to + j * outer.to_stride + i * inner.to_stride,
             from + j * outer.from_stride + i * inner.from_stride, size);
    }
  }
}

/* `inner` is contiguous in the destination, and `outer` in the source. */
static void transpose_tile(uint8_t *to, const uint8_t *from, size_t size, xrt_axis inner, xrt_axis outer) {
  size_t side = size == 1 || size == 2 || size == 4 ? VECTOR_BYTES / size : TILE + 1;
  size_t rows = inner.extent - inner.extent % side, columns = outer.extent - outer.extent % side;
  for (size_t j = 0; j < columns; j += side) {
    for (size_t i = 0; i < rows; i += side) {
      uint8_t *square_to = to + j * outer.to_stride + i * size;
      const uint8_t *square_from = from + i * inner.from_stride + j * size;
      if (size == 1) transpose_bytes(square_to, outer.to_stride, square_from, inner.from_stride);
      if (size == 2) transpose_halves(square_to, outer.to_stride, square_from, inner.from_stride);
      if (size == 4) transpose_words(square_to, outer.to_stride, square_from, inner.from_stride);
    }
  }
  xrt_axis other_rows = inner, other_columns = outer;
  other_rows.extent -= rows;
  other_columns.extent -= columns;
  inner.extent = rows;
  if (other_rows.extent)
    copy_elements(to + rows * size, from + rows * inner.from_stride, size, other_rows, outer);
  if (other_columns.extent) {
    copy_elements(to + columns * outer.to_stride, from + columns * size, size, inner, other_columns);
  }
}

static void transpose(uint8_t *to, const uint8_t *from, size_t size, xrt_axis inner, xrt_axis outer) {
  for (size_t j = 0; j < outer.extent; j += TILE) {
    for (size_t i = 0; i < inner.extent; i += TILE) {
      xrt_axis rows = inner, columns = outer;
      rows.extent = XRT_MIN(TILE, inner.extent - i);
      columns.extent = XRT_MIN(TILE, outer.extent - j);
      transpose_tile(to + j * outer.to_stride + i * size, from + i * inner.from_stride + j * size, size, rows,
                     columns);
    }
  }
}

static void copy_axes(uint8_t *to, const uint8_t *from, size_t size, const xrt_axis *axes, size_t count) {
  if (count == 0) {
    memcpy(to, from, size);
  } else if (count == 2 && axes[0].to_stride == size && axes[1].from_stride == size) {
    transpose(to, from, size, axes[0], axes[1]);
  } else {
    const xrt_axis *last = &axes[count - 1];
    for (size_t i = 0; i < last->extent; i++) {
      copy_axes(to + i * last->to_stride, from + i * last->from_stride, size, axes, count - 1);
    }
  }
}

static void zero_axes(uint8_t *to, size_t size, const xrt_axis *axes, size_t count) {
  if (count == 0) memset(to, 0, size);
  for (size_t i = 0; count && i < axes[count - 1].extent; i++) {
    zero_axes(to + i * axes[count - 1].to_stride, size, axes, count - 1);
  }
}

void xrt_copy_strided(void *to, const void *from, size_t element_size, xrt_axis *axes, size_t count) {
  for (size_t i = 0; i < count; i++) {
    if (!axes[i].extent) return;
  }
  if (!element_size) return;
  count = xrt_axes_simplify(axes, count, &element_size);
  if (!from) {
    zero_axes(to, element_size, axes, count);
    return;
  }
  /* The axis along which the source is contiguous comes second, where a transpose can use it. */
  for (size_t i = 2; i < count; i++) {
    if (axes[i].from_stride != element_size) continue;
    xrt_axis second = axes[1];
    axes[1] = axes[i];
    axes[i] = second;
  }
  copy_axes(to, from, element_size, axes, count);
}
