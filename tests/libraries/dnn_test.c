/* What cuDNN's operations compute. */
#include "tests/libraries/dnn_builder.h"

enum { X, W, Y };

static const window unit_window = {2, {1, 1}, {1, 1}};

typedef struct {
  window shape;
  int64_t sizes[3][MAX_RANK + 1];
} convolution;

static int64_t count_of(const int64_t *sizes) {
  return *sizes ? *sizes * count_of(sizes + 1) : 1;
}

/* With channels last in x, w and y, adds each term of the convolution to the tensor `output`. */
static void add_terms(const convolution *problem, int output, double *values[3]) {
  const window *shape = &problem->shape;
  const int64_t *x = problem->sizes[X], *w = problem->sizes[W], *y = problem->sizes[Y];
  int64_t taps = count_of(w + 2), positions = count_of(y + 2), group_outputs = y[1] / (x[1] / w[1]);
  for (int64_t out = 0; out < count_of(y); out++)
    for (int64_t term = 0; term < taps * w[1]; term++) {
      int64_t channel = out % y[1], pixel = out / y[1] / positions;
      bool is_inside = true;
      for (int i = 0; i < shape->rank; i++) {
        int64_t tap = term / w[1] / count_of(w + 3 + i) % w[2 + i],
                position = out / y[1] / count_of(y + 3 + i) % y[2 + i];
        int64_t at = position * shape->strides[i] +
                     (shape->flips ? w[2 + i] - 1 - tap : tap) * shape->dilations[i] - shape->before[i];
        is_inside = is_inside && at >= 0 && at < x[2 + i];
        pixel = pixel * x[2 + i] + at;
      }
      if (!is_inside) continue;
      double *operands[] = {&values[X][pixel * x[1] + channel / group_outputs * w[1] + term % w[1]],
                            &values[W][channel * taps * w[1] + term], &values[Y][out]};
      *operands[output] += 2 * *operands[(output + 1) % 3] * *operands[(output + 2) % 3];
    }
}

static descriptor channels_last(int64_t uid, const int64_t *sizes) {
  tensor_options options = {uid, .strides = {count_of(sizes + 1), 1}};
  memcpy(options.sizes, sizes, sizeof options.sizes);
  for (int i = 2; sizes[i]; i++) options.strides[i] = sizes[1] * count_of(sizes + i + 1);
  return finalised(draft_tensor(options));
}

static void convolutions_and_gradients_follow_the_definition(void **state) {
  static const convolution problems[] = {
      {{1, {2}, {1}, {1}, {0}}, {{2, 3, 10}, {4, 3, 3}, {2, 4, 5}}},
      {{2, {2, 1}, {1, 2}, {1, 2}, {1, 2}, true}, {{2, 6, 7, 5}, {4, 3, 3, 2}, {2, 4, 4, 7}}},
      {{3, {1, 2, 1}, {1, 1, 1}, {0, 1, 0}, {1, 1, 0}}, {{1, 3, 3, 4, 2}, {3, 1, 2, 3, 2}, {1, 3, 3, 2, 1}}},
      {{2, {1, 1}, {1, 1}, {1, 1}, {1, 1}}, {{1, 600, 10, 10}, {1, 600, 3, 3}, {1, 1, 10, 10}}},
  };
  static const int outputs[] = {[FORWARD] = Y, [DATA_GRADIENT] = X, [FILTER_GRADIENT] = W};
  for (const convolution *problem = problems; problem < problems + COUNT_OF(problems); problem++)
    for (direction way = FORWARD; way <= FILTER_GRADIENT; way++) {
      double *values[3];
      void *data[3];
      descriptor tensors[3];
      for (int i = X; i <= Y; i++) {
        values[i] = random_values(count_of(problem->sizes[i]));
        data[i] = upload(ELEMENT_F32, values[i], count_of(problem->sizes[i]));
        tensors[i] = channels_last(i + 1, problem->sizes[i]);
      }
      descriptor plan =
          PLAN(finalised(draft_convolution(way, problem->shape, tensors[X], tensors[W], tensors[Y], 2, 1)));
      OK(EXECUTE(plan, NULL, data[X], data[W], data[Y]));
      add_terms(problem, outputs[way], values);
      EXPECT(ELEMENT_F32, data[outputs[way]], values[outputs[way]], count_of(problem->sizes[outputs[way]]),
             0);
    }
}

static void vectorised_int8_runs_with_a_reordered_filter(void **state) {
  enum { C = 64, PIXELS = 2, FILTER = C * C * PIXELS };
  double *x = scaled(random_values(C * PIXELS), C * PIXELS, 8), *w = scaled(random_values(FILTER), FILTER, 8);
  double *bias = scaled(random_values(C), C, 16), expected[C];
  for (int out = 0; out < C; out++) {
    double sum = 0;
    for (int i = 0; i < C * PIXELS; i++) sum += x[i] * w[out * C * PIXELS + i];
    expected[out] = fmin(fmax(nearbyint(sum / 2 + bias[out]), 0), 127);
  }
  void *reordered = upload(ELEMENT_I8, NULL, FILTER), *reordered_bias = upload(ELEMENT_F32, NULL, C),
       *y = upload(ELEMENT_I8, NULL, C);
  cudnnFilterDescriptor_t filter;
  OK(cudnnCreateFilterDescriptor(&filter));
  OK(cudnnSetFilter4dDescriptor(filter, CUDNN_DATA_INT8x32, CUDNN_TENSOR_NCHW_VECT_C, C, C, 1, PIXELS));
  OK(cudnnReorderFilterAndBias(handle, filter, CUDNN_DEFAULT_REORDER, upload(ELEMENT_I8, w, FILTER),
                               reordered, 1, upload(ELEMENT_F32, bias, C), reordered_bias));
  OK(cudnnDestroyFilterDescriptor(filter));
  /* The second group of four comes from two output channels on in the filter, and eight in the bias. */
  EXPECT(ELEMENT_I8, (char *)reordered + 4, w + 2 * C * PIXELS, 4, 0);
  EXPECT(ELEMENT_F32, (float *)reordered_bias + 4, bias + 8, 4, 0);

  window shape = unit_window;
  shape.compute = CUDNN_DATA_INT32;
  descriptor sums = TENSOR(10, .sizes = {1, C, 1, 1}, .is_virtual = true),
             biased = TENSOR(11, .sizes = {1, C, 1, 1}, .is_virtual = true);
  descriptor plan = PLAN(
      pointwise(CUDNN_POINTWISE_RELU_FWD, biased, NULL,
                TENSOR(4, CUDNN_DATA_INT8, {1, C / 32, 1, 1}, .vector = 32)),
      pointwise(CUDNN_POINTWISE_ADD, sums, TENSOR(3, .sizes = {1, C, 1, 1}, .is_reordered = true), biased),
      finalised(draft_convolution(
          FORWARD, shape, TENSOR(1, CUDNN_DATA_INT8, {1, C / 32, 1, PIXELS}, .vector = 32),
          TENSOR(2, CUDNN_DATA_INT8, {C, C / 32, 1, PIXELS}, .vector = 32, .is_reordered = true), sums, 0.5f,
          0)));
  OK(EXECUTE(plan, NULL, upload(ELEMENT_I8, x, C * PIXELS), reordered, reordered_bias, y));
  EXPECT(ELEMENT_I8, y, expected, C, 0);
}

static void fp8_graph_scales_and_reduces(void **state) {
  descriptor sums = TENSOR(10, .sizes = {2, 1, 1, 1}, .is_virtual = true);
  descriptor plan =
      PLAN(finalised(draft_convolution(FORWARD, unit_window, TENSOR(1, CUDNN_DATA_FP8_E4M3, {2, 2, 1, 1}),
                                       TENSOR(2, CUDNN_DATA_FP8_E5M2, {1, 2, 1, 1}), sums, 1, 0)),
           pointwise(CUDNN_POINTWISE_MUL, sums, TENSOR(3, .sizes = {1, 1, 1, 1}),
                     TENSOR(4, CUDNN_DATA_FP8_E4M3, {2, 1, 1, 1})),
           reduction(CUDNN_REDUCE_TENSOR_AMAX, sums, TENSOR(5, .sizes = {1, 1, 1, 1})));
  void *y = upload(ELEMENT_E4M3, NULL, 2), *amax = upload(ELEMENT_F32, NULL, 1);
  OK(EXECUTE(plan, NULL, upload(ELEMENT_E4M3, (double[]){1, 2, -16, -32}, 4),
             upload(ELEMENT_E5M2, (double[]){3, 4}, 2), upload(ELEMENT_F32, (double[]){4}, 1), y, amax));
  EXPECT(ELEMENT_E4M3, y, ((double[]){44, -448}), 2, 0);
  EXPECT(ELEMENT_F32, amax, (double[]){176}, 1, 0);
}

static double *activate(cudnnPointwiseMode_t mode, const double *x, const double *dy) {
#define PAIR(uid) TENSOR(uid, CUDNN_DATA_DOUBLE, {1, 1, 2})
  void *y = upload(ELEMENT_F64, NULL, 2);
  OK(EXECUTE(PLAN(pointwise(mode, PAIR(1), dy ? PAIR(3) : NULL, PAIR(2))), NULL, upload(ELEMENT_F64, x, 2), y,
             upload(ELEMENT_F64, dy, 2)));
  return download(ELEMENT_F64, y, 2);
}

static void activations_agree_with_their_gradients(void **state) {
  static const double at_one[] = {1, 0.761594, 0.731059, 1, 0.841345, 1.313262, 0.731059, 0.841192};
  for (size_t i = 0; i < COUNT_OF(at_one); i++) {
    double *low = activate(CUDNN_POINTWISE_RELU_FWD + i, (double[]){1, -0.5}, NULL);
    double *high = activate(CUDNN_POINTWISE_RELU_FWD + i, (double[]){1 + 1e-7, -0.5 + 1e-7}, NULL);
    EXPECT_VALUES(low, &at_one[i], 1, 1e-6);
    const double slopes[] = {2e7 * (high[0] - low[0]), 3e7 * (high[1] - low[1])};
    EXPECT_VALUES(activate(CUDNN_POINTWISE_RELU_BWD + i, (double[]){1, -0.5}, (double[]){2, 3}), slopes, 2,
                  1e-6);
  }
}

static void matmul_broadcasts_its_batch(void **state) {
  descriptor settings = CREATE(MATMUL), operation = CREATE(OPERATION_MATMUL);
  SET(settings, MATMUL_COMP_TYPE, DATA_TYPE, int, CUDNN_DATA_FLOAT);
  LINK(operation, OPERATION_MATMUL_DESC, finalised(settings));
  LINK(operation, OPERATION_MATMUL_ADESC, TENSOR(1, CUDNN_DATA_HALF, {2, 1, 2}));
  LINK(operation, OPERATION_MATMUL_BDESC, TENSOR(2, CUDNN_DATA_HALF, {1, 2, 2}, {4, 1, 2}));
  LINK(operation, OPERATION_MATMUL_CDESC, TENSOR(3, CUDNN_DATA_FLOAT, {2, 1, 2}));
  void *operand = upload(ELEMENT_F16, (double[]){1, 2, 3, 4}, 4), *c = upload(ELEMENT_F32, NULL, 4);
  OK(EXECUTE(PLAN(finalised(operation)), NULL, operand, operand, c));
  EXPECT(ELEMENT_F32, c, ((double[]){5, 11, 11, 25}), 4, 0);
}

enum { SAMPLES = 3, FEATURES = 4, VALUES = SAMPLES * FEATURES };
#define NORM_VALUES(uid) TENSOR(uid, CUDNN_DATA_DOUBLE, {SAMPLES, FEATURES, 1, 1})
#define NORM_WEIGHTS(uid) TENSOR(uid, CUDNN_DATA_DOUBLE, {1, FEATURES, 1, 1})
#define NORM_STATISTICS(uid) TENSOR(uid, CUDNN_DATA_DOUBLE, {SAMPLES, 1, 1, 1})

/* `inputs` holds x, the scale and the bias. Gives the sum of y * dy. */
static double layer_norm(const double *inputs, const double *dy, double y[VALUES]) {
  double loss = 0;
  for (int i = 0; i < VALUES; i++) {
    const double *row = inputs + i - i % FEATURES;
    double mean = 0, variance = 0;
    for (int j = 0; j < FEATURES; j++) mean += row[j] / FEATURES;
    for (int j = 0; j < FEATURES; j++) variance += pow(row[j] - mean, 2) / FEATURES;
    y[i] = (inputs[i] - mean) / sqrt(variance + 0.125) * inputs[VALUES + i % FEATURES] +
           inputs[VALUES + FEATURES + i % FEATURES];
    loss += y[i] * dy[i];
  }
  return loss;
}

static descriptor norm_forward_plan(void) {
  descriptor operation = CREATE(OPERATION_NORM_FORWARD);
  SET(operation, OPERATION_NORM_FWD_MODE, NORM_MODE, int, CUDNN_LAYER_NORM);
  SET(operation, OPERATION_NORM_FWD_PHASE, NORM_FWD_PHASE, int, CUDNN_NORM_FWD_TRAINING);
  LINK(operation, OPERATION_NORM_FWD_XDESC, NORM_VALUES(1));
  LINK(operation, OPERATION_NORM_FWD_SCALE_DESC, NORM_WEIGHTS(2));
  LINK(operation, OPERATION_NORM_FWD_MEAN_DESC, NORM_STATISTICS(3));
  LINK(operation, OPERATION_NORM_FWD_INV_VARIANCE_DESC, NORM_STATISTICS(4));
  LINK(operation, OPERATION_NORM_FWD_BIAS_DESC, NORM_WEIGHTS(5));
  LINK(operation, OPERATION_NORM_FWD_YDESC, NORM_VALUES(6));
  LINK(operation, OPERATION_NORM_FWD_EPSILON_DESC,
       TENSOR(7, CUDNN_DATA_DOUBLE, {1, 1, 1, 1}, .is_by_value = true));
  return PLAN(finalised(operation));
}

static descriptor norm_backward_plan(void) {
  descriptor operation = CREATE(OPERATION_NORM_BACKWARD);
  SET(operation, OPERATION_NORM_BWD_MODE, NORM_MODE, int, CUDNN_LAYER_NORM);
  LINK(operation, OPERATION_NORM_BWD_XDESC, NORM_VALUES(1));
  LINK(operation, OPERATION_NORM_BWD_SCALE_DESC, NORM_WEIGHTS(2));
  LINK(operation, OPERATION_NORM_BWD_MEAN_DESC, NORM_STATISTICS(3));
  LINK(operation, OPERATION_NORM_BWD_INV_VARIANCE_DESC, NORM_STATISTICS(4));
  LINK(operation, OPERATION_NORM_BWD_DYDESC, NORM_VALUES(5));
  LINK(operation, OPERATION_NORM_BWD_DXDESC, NORM_VALUES(6));
  LINK(operation, OPERATION_NORM_BWD_DSCALE_DESC, NORM_WEIGHTS(7));
  LINK(operation, OPERATION_NORM_BWD_DBIAS_DESC, NORM_WEIGHTS(8));
  return PLAN(finalised(operation));
}

static void layer_norm_agrees_with_its_gradient(void **state) {
  enum { INPUTS = VALUES + 2 * FEATURES };
  double *inputs = random_values(INPUTS), *dy = random_values(VALUES), expected[VALUES], slopes[INPUTS];
  double loss = layer_norm(inputs, dy, expected), epsilon = 0.125;
  for (int i = 0; i < INPUTS; i++) {
    double *nudged = scaled(inputs, INPUTS, 1);
    nudged[i] += 1e-7;
    slopes[i] = (layer_norm(nudged, dy, (double[VALUES]){0}) - loss) / 1e-7;
  }
  double *x = upload(ELEMENT_F64, inputs, INPUTS), *y = upload(ELEMENT_F64, NULL, VALUES),
         *dx = upload(ELEMENT_F64, NULL, INPUTS);
  void *mean = upload(ELEMENT_F64, NULL, SAMPLES), *inverse = upload(ELEMENT_F64, NULL, SAMPLES);
  descriptor plan = norm_forward_plan();
  begin_capture();
  OK(EXECUTE(plan, NULL, x, x + VALUES, mean, inverse, x + VALUES + FEATURES, y, &epsilon));
  epsilon = NAN; /* a graph keeps the value that it captured */
  launch_and_destroy(end_capture());
  EXPECT(ELEMENT_F64, y, expected, VALUES, 1e-14);
  OK(EXECUTE(norm_backward_plan(), NULL, x, x + VALUES, mean, inverse, upload(ELEMENT_F64, dy, VALUES), dx,
             dx + VALUES, dx + VALUES + FEATURES));
  EXPECT(ELEMENT_F64, dx, slopes, INPUTS, 1e-5);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      LIBRARY_TEST(convolutions_and_gradients_follow_the_definition),
      LIBRARY_TEST(vectorised_int8_runs_with_a_reordered_filter),
      LIBRARY_TEST(fp8_graph_scales_and_reduces),
      LIBRARY_TEST(activations_agree_with_their_gradients),
      LIBRARY_TEST(matmul_broadcasts_its_batch),
      LIBRARY_TEST(layer_norm_agrees_with_its_gradient),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
