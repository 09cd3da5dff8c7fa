/* Layer and RMS normalisation, over the dimensions that the scale spans. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "emulator/libraries/dnn/operation.h"

/* In the backward operation, Y is dy and BIAS is its gradient. */
enum { X, Y, DX, SCALE, BIAS, DSCALE, MEAN, INVERSE_DEVIATION, EPSILON };

/* Which sample and which feature each value of x belongs to, and two sums for each sample. */
typedef struct {
  int64_t count, samples, *sample, *feature;
  double *first, *second, weight;
} grouping;

static shape statistics_shape(const operation *step) {
  shape result = *operation_shape(step, X);
  for (int i = 0; i < result.rank; i++)
    if (operation_shape(step, SCALE)->sizes[i] != 1) result.sizes[i] = 1;
  return result;
}

static bool is_forward(const operation *step) {
  return node_type(step->node) == CUDNN_BACKEND_OPERATION_NORM_FORWARD_DESCRIPTOR;
}

static int64_t mode_of(const operation *step) {
  return node_integer(
      step->node, is_forward(step) ? CUDNN_ATTR_OPERATION_NORM_FWD_MODE : CUDNN_ATTR_OPERATION_NORM_BWD_MODE,
      -1);
}

static void forward(const grouping *by, bool centres, double *const values[MAX_OPERANDS]) {
  const double *x = values[X];
  double *mean = by->first, *inverse = by->second;
  for (int64_t i = 0; centres && i < by->count; i++) mean[by->sample[i]] += x[i] * by->weight;
  for (int64_t i = 0; i < by->count; i++) {
    double deviation = x[i] - mean[by->sample[i]];
    inverse[by->sample[i]] += deviation * deviation * by->weight;
  }
  for (int64_t sample = 0; sample < by->samples; sample++) {
    inverse[sample] = 1 / sqrt(inverse[sample] + *values[EPSILON]);
    if (values[MEAN]) values[MEAN][sample] = mean[sample];
    if (values[INVERSE_DEVIATION]) values[INVERSE_DEVIATION][sample] = inverse[sample];
  }
  for (int64_t i = 0; i < by->count; i++)
    values[Y][i] = (x[i] - mean[by->sample[i]]) * inverse[by->sample[i]] * values[SCALE][by->feature[i]] +
                   (values[BIAS] ? values[BIAS][by->feature[i]] : 0);
}

static void backward(const grouping *by, bool centres, double *const values[MAX_OPERANDS]) {
  const double *dy = values[Y], *inverse = values[INVERSE_DEVIATION];
  double *normalised = values[DX], *mean_gradient = by->first, *mean_projection = by->second;
  for (int64_t i = 0; i < by->count; i++) {
    int64_t sample = by->sample[i], feature = by->feature[i];
    normalised[i] = (values[X][i] - (centres ? values[MEAN][sample] : 0)) * inverse[sample];
    double gradient = dy[i] * values[SCALE][feature] * by->weight;
    if (centres) mean_gradient[sample] += gradient;
    mean_projection[sample] += gradient * normalised[i];
    values[DSCALE][feature] += dy[i] * normalised[i];
    if (values[BIAS]) values[BIAS][feature] += dy[i];
  }
  for (int64_t i = 0; i < by->count; i++) {
    int64_t sample = by->sample[i];
    values[DX][i] = inverse[sample] * (dy[i] * values[SCALE][by->feature[i]] - mean_gradient[sample] -
                                       normalised[i] * mean_projection[sample]);
  }
}

static CUresult compute(const operation *step, double *const values[MAX_OPERANDS]) {
  const shape *x = operation_shape(step, X), *scale = operation_shape(step, SCALE);
  shape statistics = statistics_shape(step);
  int64_t samples = shape_count(&statistics);
  grouping by = {.count = shape_count(x),
                 .samples = samples,
                 .sample = broadcast_map(&statistics, x),
                 .feature = broadcast_map(scale, x),
                 .first = values_allocate(samples),
                 .second = values_allocate(samples),
                 .weight = 1.0 / (double)shape_count(scale)};
  bool has_memory = by.sample && by.feature && by.first && by.second;
  if (has_memory) (is_forward(step) ? forward : backward)(&by, mode_of(step) == CUDNN_LAYER_NORM, values);
  free(by.sample);
  free(by.feature);
  free(by.first);
  free(by.second);
  return has_memory ? CUDA_SUCCESS : out_of_host_memory();
}

static cudnnStatus_t finish(operation *step, bool has_statistics) {
  static const char *const names[] = {"x",        "y or dy",
                                      "dx",       "the scale",
                                      "the bias", "the scale's gradient",
                                      "the mean", "the inverse variance"};
  int64_t mode = mode_of(step);
  REQUIRE(mode == CUDNN_LAYER_NORM || mode == CUDNN_RMS_NORM, CUDNN_STATUS_NOT_SUPPORTED,
          "normalisation mode %" PRId64 " is not emulated", mode);
  REQUIRE(step->operands[INVERSE_DEVIATION].is_present == has_statistics &&
              step->operands[MEAN].is_present == (has_statistics && mode == CUDNN_LAYER_NORM),
          CUDNN_STATUS_BAD_PARAM, "the mean and inverse variance belong to training, and RMS has no mean");
  const shape *x = operation_shape(step, X), *scale = operation_shape(step, SCALE);
  REQUIRE(x->rank >= 3 && shape_broadcasts(scale, x) && scale->sizes[0] == 1,
          CUDNN_STATUS_BAD_PARAM_SHAPE_MISMATCH,
          "x needs 3 dimensions or more, and a scale that broadcasts to it and does not span the first");
  shape statistics = statistics_shape(step);
  for (int slot = 0; slot < EPSILON; slot++) {
    const shape *expected = slot <= DX ? x : slot <= DSCALE ? scale : &statistics;
    REQUIRE(!step->operands[slot].is_present || shapes_are_equal(operation_shape(step, slot), expected),
            CUDNN_STATUS_BAD_PARAM_SHAPE_MISMATCH, "%s has the wrong shape", names[slot]);
  }
  REQUIRE(!step->operands[EPSILON].is_present || step->operands[EPSILON].description.is_by_value,
          CUDNN_STATUS_BAD_PARAM, "epsilon must be passed by value");
  step->compute = compute;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t norm_forward_read(operation *step) {
  TRY(operation_add(step, X, CUDNN_ATTR_OPERATION_NORM_FWD_XDESC, false));
  TRY(operation_add(step, SCALE, CUDNN_ATTR_OPERATION_NORM_FWD_SCALE_DESC, false));
  TRY(operation_add(step, BIAS, CUDNN_ATTR_OPERATION_NORM_FWD_BIAS_DESC, false));
  TRY(operation_add(step, EPSILON, CUDNN_ATTR_OPERATION_NORM_FWD_EPSILON_DESC, false));
  TRY(operation_add(step, Y, CUDNN_ATTR_OPERATION_NORM_FWD_YDESC, true));
  TRY(operation_add(step, MEAN, CUDNN_ATTR_OPERATION_NORM_FWD_MEAN_DESC, true));
  TRY(operation_add(step, INVERSE_DEVIATION, CUDNN_ATTR_OPERATION_NORM_FWD_INV_VARIANCE_DESC, true));
  return finish(step,
                node_integer(step->node, CUDNN_ATTR_OPERATION_NORM_FWD_PHASE, 0) == CUDNN_NORM_FWD_TRAINING);
}

cudnnStatus_t norm_backward_read(operation *step) {
  TRY(operation_add(step, X, CUDNN_ATTR_OPERATION_NORM_BWD_XDESC, false));
  TRY(operation_add(step, Y, CUDNN_ATTR_OPERATION_NORM_BWD_DYDESC, false));
  TRY(operation_add(step, SCALE, CUDNN_ATTR_OPERATION_NORM_BWD_SCALE_DESC, false));
  TRY(operation_add(step, MEAN, CUDNN_ATTR_OPERATION_NORM_BWD_MEAN_DESC, false));
  TRY(operation_add(step, INVERSE_DEVIATION, CUDNN_ATTR_OPERATION_NORM_BWD_INV_VARIANCE_DESC, false));
  TRY(operation_add(step, EPSILON, CUDNN_ATTR_OPERATION_NORM_BWD_EPSILON_DESC, false));
  TRY(operation_add(step, DX, CUDNN_ATTR_OPERATION_NORM_BWD_DXDESC, true));
  TRY(operation_add(step, DSCALE, CUDNN_ATTR_OPERATION_NORM_BWD_DSCALE_DESC, true));
  TRY(operation_add(step, BIAS, CUDNN_ATTR_OPERATION_NORM_BWD_DBIAS_DESC, true));
  return finish(step, true);
}
