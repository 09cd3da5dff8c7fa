/* Convolution and its two gradients, as matrix products with the input's windows laid out in columns. */
#include <cblas.h>
#include <inttypes.h>
#include <stdlib.h>

#include "emulator/libraries/dnn/operation.h"

enum { X, W, Y };
enum { MAX_SPATIAL = 3, PANEL_VALUES = 1 << 19, MIN_PANEL_WIDTH = 64 };

typedef struct {
  int output;
  cudnnBackendAttributeName_t alpha, beta, settings, tensors[3];
} direction;

#define DIRECTION(output, prefix, x, w, y)                    \
  {                                                           \
    output, prefix##ALPHA, prefix##BETA, prefix##CONV_DESC, { \
      prefix##x, prefix##w, prefix##y                         \
    }                                                         \
  }

static const direction *direction_of(const operation *step) {
  static const direction forward = DIRECTION(Y, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_, X, W, Y);
  static const direction data = DIRECTION(X, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_, DX, W, DY);
  static const direction filter = DIRECTION(W, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_, X, DW, DY);
  int type = node_type(step->node);
  if (type == CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR) return &forward;
  return type == CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR ? &data : &filter;
}

typedef struct {
  int64_t input, window, output, stride, dilation, padding;
} spatial_axis;

typedef struct {
  int64_t images, groups, group_inputs, group_outputs, pixels, taps, positions, rank;
  spatial_axis axes[MAX_SPATIAL];
  bool is_flipped;
} geometry;

static cudnnStatus_t read_axis(const operation *step, const json_t *settings, int index, spatial_axis *axis) {
  const cudnnBackendAttributeName_t ids[] = {
      CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, CUDNN_ATTR_CONVOLUTION_DILATIONS,
      CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, CUDNN_ATTR_CONVOLUTION_POST_PADDINGS};
  int64_t numbers[COUNT_OF(ids)];
  for (size_t i = 0; i < COUNT_OF(ids); i++) {
    const json_t *list = node_get(settings, ids[i]);
    numbers[i] = value_integer(list, index);
    REQUIRE(
        (int64_t)value_count(list) == operation_shape(step, X)->rank - 2 && numbers[i] >= (i < 2) &&
            numbers[i] <= INT32_MAX,
        CUDNN_STATUS_BAD_PARAM,
        "each spatial dimension needs a positive stride and dilation, and paddings that are not negative");
  }
  *axis = (spatial_axis){.input = operation_shape(step, X)->sizes[index + 2],
                         .window = operation_shape(step, W)->sizes[index + 2],
                         .output = operation_shape(step, Y)->sizes[index + 2],
                         .stride = numbers[0],
                         .dilation = numbers[1],
                         .padding = numbers[2]};
  int64_t slack = axis->input + axis->padding + numbers[3] - (axis->window - 1) * axis->dilation - 1;
  int64_t expected = slack < 0 ? 0 : slack / axis->stride + 1;
  REQUIRE(axis->output == expected, CUDNN_STATUS_BAD_PARAM_SHAPE_MISMATCH,
          "spatial dimension %d of y is %" PRId64 ", but the convolution gives %" PRId64, index, axis->output,
          expected);
  return CUDNN_STATUS_SUCCESS;
}

static cudnnStatus_t read_geometry(const operation *step, geometry *result) {
  const json_t *settings = node_get(step->node, direction_of(step)->settings);
  const shape *x = operation_shape(step, X), *w = operation_shape(step, W), *y = operation_shape(step, Y);
  int64_t rank = node_integer(settings, CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, 0);
  int64_t mode = node_integer(settings, CUDNN_ATTR_CONVOLUTION_CONV_MODE, 0);
  REQUIRE(mode == CUDNN_CONVOLUTION || mode == CUDNN_CROSS_CORRELATION, CUDNN_STATUS_BAD_PARAM,
          "%" PRId64 " is not a convolution mode", mode);
  REQUIRE(rank >= 1 && rank <= MAX_SPATIAL && x->rank == rank + 2 && w->rank == x->rank && y->rank == x->rank,
          CUDNN_STATUS_BAD_PARAM_SHAPE_MISMATCH, "x, w and y need 1 to 3 spatial dimensions, and two more");
  int64_t groups = x->sizes[1] / w->sizes[1];
  REQUIRE(x->sizes[0] == y->sizes[0] && y->sizes[1] == w->sizes[0] && x->sizes[1] % w->sizes[1] == 0 &&
              y->sizes[1] % groups == 0,
          CUDNN_STATUS_BAD_PARAM_SHAPE_MISMATCH,
          "the batch sizes or channel counts of x, w and y do not agree");
  *result = (geometry){.images = x->sizes[0],
                       .groups = groups,
                       .group_inputs = w->sizes[1],
                       .group_outputs = w->sizes[0] / groups,
                       .pixels = 1,
                       .taps = 1,
                       .positions = 1,
                       .rank = rank,
                       .is_flipped = mode == CUDNN_CONVOLUTION};
  for (int i = 0; i < rank; i++) {
    TRY(read_axis(step, settings, i, &result->axes[i]));
    result->pixels *= result->axes[i].input;
    result->taps *= result->axes[i].window;
    result->positions *= result->axes[i].output;
  }
  return CUDNN_STATUS_SUCCESS;
}

/* The input pixel under one tap of the window at one output position, or -1 in the padding. */
static int64_t pixel_under(const geometry *sizes, int64_t tap, int64_t position) {
  int64_t pixel = 0, step = 1;
  if (sizes->is_flipped) tap = sizes->taps - 1 - tap;
  for (int64_t i = sizes->rank - 1; i >= 0; i--) {
    const spatial_axis *axis = &sizes->axes[i];
    int64_t coordinate =
        position % axis->output * axis->stride + tap % axis->window * axis->dilation - axis->padding;
    if (coordinate < 0 || coordinate >= axis->input) return -1;
    pixel += coordinate * step;
    step *= axis->input;
    position /= axis->output;
    tap /= axis->window;
  }
  return pixel;
}

/* A run of output positions: `columns` has a row for each input channel of a group and each tap. */
typedef struct {
  int width;
  int64_t *pixels; /* a row for each tap */
  double *columns;
} panel;

static void gather_windows(const geometry *sizes, const panel *part, const double *x) {
  double *next = part->columns;
  for (int64_t channel = 0; channel < sizes->group_inputs; channel++, x += sizes->pixels)
    for (int64_t i = 0; i < sizes->taps * part->width; i++)
      *next++ = part->pixels[i] < 0 ? 0 : x[part->pixels[i]];
}

static void scatter_windows(const geometry *sizes, const panel *part, double *x) {
  const double *next = part->columns;
  for (int64_t channel = 0; channel < sizes->group_inputs; channel++, x += sizes->pixels)
    for (int64_t i = 0; i < sizes->taps * part->width; i++, next++)
      if (part->pixels[i] >= 0) x[part->pixels[i]] += *next;
}

/* Adds one group of one image to the output. */
static void add_product(const geometry *sizes, const panel *part, int output, double alpha, double *x,
                        double *w, double *y) {
  int outputs = (int)sizes->group_outputs, depth = (int)(sizes->group_inputs * sizes->taps);
  int width = part->width, positions = (int)sizes->positions;
  if (output == X) {
    cblas_dgemm(CblasRowMajor, CblasTrans, CblasNoTrans, depth, width, outputs, alpha, w, depth, y, positions,
                0, part->columns, width);
    scatter_windows(sizes, part, x);
    return;
  }
  gather_windows(sizes, part, x);
  if (output == Y) {
    cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, outputs, width, depth, alpha, w, depth,
                part->columns, width, 1, y, positions);
  } else {
    cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasTrans, outputs, depth, width, alpha, y, positions,
                part->columns, width, 1, w, depth);
  }
}

static CUresult compute(const operation *step, double *const values[MAX_OPERANDS]) {
  const direction *way = direction_of(step);
  geometry sizes;
  if (read_geometry(step, &sizes)) return CUDA_ERROR_INVALID_VALUE;
  double alpha = node_real(step->node, way->alpha, 1), beta = node_real(step->node, way->beta, 0);
  for (int64_t i = shape_count(operation_shape(step, way->output)); step->accumulates && i-- > 0;)
    values[way->output][i] *= beta;

  int64_t depth = sizes.group_inputs * sizes.taps;
  int64_t width = smaller(sizes.positions, larger(PANEL_VALUES / depth, MIN_PANEL_WIDTH));
  panel part = {.pixels = calloc(sizes.taps * width, sizeof(int64_t)),
                .columns = values_allocate(depth * width)};
  bool has_memory = part.pixels && part.columns;
  for (int64_t first = 0; has_memory && first < sizes.positions; first += width) {
    part.width = (int)smaller(width, sizes.positions - first);
    for (int64_t i = 0; i < sizes.taps * part.width; i++)
      part.pixels[i] = pixel_under(&sizes, i / part.width, first + i % part.width);
    for (int64_t i = 0; i < sizes.images * sizes.groups; i++)
      add_product(&sizes, &part, way->output, alpha, values[X] + i * sizes.group_inputs * sizes.pixels,
                  values[W] + i % sizes.groups * sizes.group_outputs * depth,
                  values[Y] + i * sizes.group_outputs * sizes.positions + first);
  }
  free(part.pixels);
  free(part.columns);
  return has_memory ? CUDA_SUCCESS : out_of_host_memory();
}

static cudnnStatus_t check_types(const operation *step) {
  const direction *way = direction_of(step);
  const tensor *a = &step->operands[way->output == X ? Y : X].description;
  const tensor *b = &step->operands[way->output == W ? Y : W].description;
  const json_t *settings = node_get(step->node, way->settings);
  element_type compute_type =
      element_from_cudnn(node_integer(settings, CUDNN_ATTR_CONVOLUTION_COMP_TYPE, -1));
  if (!product_types_are_valid(a, b, &step->operands[way->output].description, compute_type))
    return CUDNN_STATUS_NOT_SUPPORTED_DATA_TYPE;
  REQUIRE(way->output == Y || !element_is_integer(a->type), CUDNN_STATUS_NOT_SUPPORTED_DATA_TYPE,
          "an integer convolution has no gradients");
  REQUIRE(element_size(a->type) > 1 || (a->has_adjacent_channels && b->has_adjacent_channels),
          CUDNN_STATUS_NOT_SUPPORTED_LAYOUT,
          "an 8-bit convolution needs channels that are last or vectorised");
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t convolution_read(operation *step) {
  const direction *way = direction_of(step);
  for (int slot = X; slot <= Y; slot++)
    TRY(operation_add(step, slot, way->tensors[slot], slot == way->output));
  step->compute = compute;
  step->multiplies = true;
  step->accumulates = node_real(step->node, way->beta, 0) != 0;
  REQUIRE(!step->accumulates || !step->operands[way->output].description.is_virtual, CUDNN_STATUS_BAD_PARAM,
          "beta must be zero when the output is virtual");
  TRY(read_geometry(step, &(geometry){0}));
  return check_types(step);
}
