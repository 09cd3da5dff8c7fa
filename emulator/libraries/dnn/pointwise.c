/* Pointwise operations, whose inputs are broadcast to the output's shape. */
#include <inttypes.h>
#include <stdlib.h>

#include "emulator/libraries/common/activation.h"
#include "emulator/libraries/dnn/operation.h"

/* For a gradient, B is dy and OUTPUT is dx. */
enum { X, B, CONDITION, OUTPUT };

typedef struct {
  int64_t mode;
  double lower_clip, upper_clip, lower_slope, elu_alpha, softplus_beta, swish_beta;
} function;

static bool is_gradient(int64_t mode) {
  return mode >= CUDNN_POINTWISE_RELU_BWD && mode <= CUDNN_POINTWISE_GELU_APPROX_TANH_BWD;
}

/* 0 if `mode` is not one. */
static int input_count(int64_t mode) {
  if (mode == CUDNN_POINTWISE_BINARY_SELECT) return 3;
  if (mode == CUDNN_POINTWISE_SQRT || mode == CUDNN_POINTWISE_LOGICAL_NOT ||
      mode == CUDNN_POINTWISE_GEN_INDEX ||
      (mode >= CUDNN_POINTWISE_ABS && mode <= CUDNN_POINTWISE_RECIPROCAL) ||
      (mode >= CUDNN_POINTWISE_RELU_FWD && mode <= CUDNN_POINTWISE_GELU_APPROX_TANH_FWD))
    return 1;
  bool is_binary = (mode >= CUDNN_POINTWISE_ADD && mode <= CUDNN_POINTWISE_ATAN2) || is_gradient(mode) ||
                   (mode >= CUDNN_POINTWISE_CMP_EQ && mode <= CUDNN_POINTWISE_CMP_LE) ||
                   mode == CUDNN_POINTWISE_LOGICAL_AND || mode == CUDNN_POINTWISE_LOGICAL_OR;
  return is_binary ? 2 : 0;
}

static double sigmoid(double x) {
  return 1 / (1 + exp(-x));
}

static double normal_distribution(double x) {
  return 0.5 * erfc(-x * M_SQRT1_2);
}

static double relu(const function *f, double x) {
  if (x > f->upper_clip) return f->upper_clip;
  if (!(x < f->lower_clip)) return x;
  return f->lower_slope == 0 ? f->lower_clip : f->lower_clip + f->lower_slope * (x - f->lower_clip);
}

static double softplus(double x) {
  return fmax(x, 0) + log1p(exp(-fabs(x)));
}

static inline __attribute__((always_inline)) double apply(const function *f, int64_t mode, double x, double b,
                                                          double condition) {
  /* clang-format off */
  switch (mode) {
    case CUDNN_POINTWISE_ADD: return x + b;
    case CUDNN_POINTWISE_ADD_SQUARE: return x + b * b;
    case CUDNN_POINTWISE_SUB: return x - b;
    case CUDNN_POINTWISE_MUL: return x * b;
    case CUDNN_POINTWISE_DIV: return x / b;
    case CUDNN_POINTWISE_MOD: return fmod(x, b);
    case CUDNN_POINTWISE_POW: return pow(x, b);
    case CUDNN_POINTWISE_MAX: return fmax(x, b);
    case CUDNN_POINTWISE_MIN: return fmin(x, b);
    case CUDNN_POINTWISE_ATAN2: return atan2(x, b);
    case CUDNN_POINTWISE_ABS: return fabs(x);
    case CUDNN_POINTWISE_CEIL: return ceil(x);
    case CUDNN_POINTWISE_FLOOR: return floor(x);
    case CUDNN_POINTWISE_COS: return cos(x);
    case CUDNN_POINTWISE_SIN: return sin(x);
    case CUDNN_POINTWISE_TAN: return tan(x);
    case CUDNN_POINTWISE_EXP: return exp(x);
    case CUDNN_POINTWISE_LOG: return log(x);
    case CUDNN_POINTWISE_ERF: return erf(x);
    case CUDNN_POINTWISE_NEG: return -x;
    case CUDNN_POINTWISE_SQRT: return sqrt(x);
    case CUDNN_POINTWISE_RSQRT: return 1 / sqrt(x);
    case CUDNN_POINTWISE_RECIPROCAL: return 1 / x;
    case CUDNN_POINTWISE_RELU_FWD: return relu(f, x);
    case CUDNN_POINTWISE_TANH_FWD: return tanh(x);
    case CUDNN_POINTWISE_SIGMOID_FWD: return sigmoid(x);
    case CUDNN_POINTWISE_ELU_FWD: return x > 0 ? x : f->elu_alpha * expm1(x);
    case CUDNN_POINTWISE_GELU_FWD: return x * normal_distribution(x);
    case CUDNN_POINTWISE_SOFTPLUS_FWD: return softplus(f->softplus_beta * x) / f->softplus_beta;
    case CUDNN_POINTWISE_SWISH_FWD: return x * sigmoid(f->swish_beta * x);
    case CUDNN_POINTWISE_GELU_APPROX_TANH_FWD: return gelu_tanh(x);
    case CUDNN_POINTWISE_RELU_BWD: return x <= f->lower_clip ? b * f->lower_slope : x < f->upper_clip ? b : 0;
    case CUDNN_POINTWISE_TANH_BWD: return b * (1 - tanh(x) * tanh(x));
    case CUDNN_POINTWISE_SIGMOID_BWD: return b * sigmoid(x) * sigmoid(-x);
    case CUDNN_POINTWISE_ELU_BWD: return x > 0 ? b : b * f->elu_alpha * exp(x);
    case CUDNN_POINTWISE_GELU_BWD: return b * (normal_distribution(x) + x * exp(-x * x / 2) * GELU_SCALE / 2);
    case CUDNN_POINTWISE_SOFTPLUS_BWD: return b * sigmoid(f->softplus_beta * x);
    case CUDNN_POINTWISE_SWISH_BWD:
      return b * sigmoid(f->swish_beta * x) * (1 + f->swish_beta * x * sigmoid(-f->swish_beta * x));
    case CUDNN_POINTWISE_GELU_APPROX_TANH_BWD: return b * gelu_tanh_slope(x);
    case CUDNN_POINTWISE_CMP_EQ: return x == b;
    case CUDNN_POINTWISE_CMP_NEQ: return x != b;
    case CUDNN_POINTWISE_CMP_GT: return x > b;
    case CUDNN_POINTWISE_CMP_GE: return x >= b;
    case CUDNN_POINTWISE_CMP_LT: return x < b;
    case CUDNN_POINTWISE_CMP_LE: return x <= b;
    case CUDNN_POINTWISE_LOGICAL_AND: return x != 0 && b != 0;
    case CUDNN_POINTWISE_LOGICAL_OR: return x != 0 || b != 0;
    case CUDNN_POINTWISE_LOGICAL_NOT: return x == 0;
    case CUDNN_POINTWISE_BINARY_SELECT: return condition != 0 ? x : b;
    default: return x;
  }
  /* clang-format on */
}

static const json_t *settings_of(const operation *step) {
  return node_get(step->node, CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR);
}

static function read_function(const json_t *settings) {
  return (function){.mode = node_integer(settings, CUDNN_ATTR_POINTWISE_MODE, -1),
                    .lower_clip = node_real(settings, CUDNN_ATTR_POINTWISE_RELU_LOWER_CLIP, 0),
                    .upper_clip = node_real(settings, CUDNN_ATTR_POINTWISE_RELU_UPPER_CLIP, INFINITY),
                    .lower_slope = node_real(settings, CUDNN_ATTR_POINTWISE_RELU_LOWER_CLIP_SLOPE, 0),
                    .elu_alpha = node_real(settings, CUDNN_ATTR_POINTWISE_ELU_ALPHA, 1),
                    .softplus_beta = node_real(settings, CUDNN_ATTR_POINTWISE_SOFTPLUS_BETA, 1),
                    .swish_beta = node_real(settings, CUDNN_ATTR_POINTWISE_SWISH_BETA, 1)};
}

static CUresult generate_indices(const operation *step, double *const values[MAX_OPERANDS]) {
  const shape *extent = operation_shape(step, OUTPUT);
  int64_t axis = node_integer(settings_of(step), CUDNN_ATTR_POINTWISE_AXIS, 0), inner = 1;
  for (int64_t i = axis + 1; i < extent->rank; i++) inner *= extent->sizes[i];
  double *next = values[OUTPUT];
  for (const double *end = next + shape_count(extent); next < end;)
    for (int64_t index = 0; index < extent->sizes[axis]; index++)
      for (int64_t i = 0; i < inner; i++) *next++ = (double)index;
  return CUDA_SUCCESS;
}

/* An input along the output's last dimension. Its step is 0 if it is broadcast there. */
typedef struct {
  const double *values;
  int64_t step;
  double scale;
} input_row;

/* The modes that attention applies to every score get loops of their own. */
static void apply_to_row(const function *f, const input_row in[OUTPUT], int64_t length,
                         double *restrict out) {
#define AT(slot) (in[slot].scale * in[slot].values[i * in[slot].step])
#define LOOP(mode) \
  for (int64_t i = 0; i < length; i++) out[i] = apply(f, mode, AT(X), AT(B), AT(CONDITION))
#define CASE(name)                \
  case CUDNN_POINTWISE_##name:    \
    LOOP(CUDNN_POINTWISE_##name); \
    break
  switch (f->mode) {
    CASE(ADD);
    CASE(SUB);
    CASE(MUL);
    CASE(DIV);
    CASE(CMP_GE);
    CASE(CMP_LT);
    CASE(BINARY_SELECT);
    default:
      LOOP(f->mode);
  }
}

/* An input whose scale is zero is not read, so it may hold anything. */
static CUresult compute(const operation *step, double *const values[MAX_OPERANDS]) {
  static const double zero = 0;
  const function f = read_function(settings_of(step));
  const double scales[] = {node_real(step->node, CUDNN_ATTR_OPERATION_POINTWISE_ALPHA1, 1),
                           node_real(step->node, CUDNN_ATTR_OPERATION_POINTWISE_ALPHA2, 1), 1};
  const shape *extent = operation_shape(step, OUTPUT);
  int64_t *maps[OUTPUT] = {0}, length = shape_row_length(extent), rows = shape_count(extent) / length;
  bool has_memory = true;
  for (int slot = 0; slot < OUTPUT; slot++) {
    if (!step->operands[slot].is_present || scales[slot] == 0) continue;
    maps[slot] = broadcast_row_map(operation_shape(step, slot), extent);
    has_memory = has_memory && maps[slot];
  }
  for (int64_t row = 0; has_memory && row < rows; row++) {
    input_row inputs[OUTPUT];
    for (int slot = 0; slot < OUTPUT; slot++) {
      int64_t own = maps[slot] ? shape_row_length(operation_shape(step, slot)) : 1;
      inputs[slot] = (input_row){.values = maps[slot] ? values[slot] + maps[slot][row] * own : &zero,
                                 .step = own > 1,
                                 .scale = scales[slot]};
    }
    apply_to_row(&f, inputs, length, values[OUTPUT] + row * length);
  }
  for (int slot = 0; slot < OUTPUT; slot++) free(maps[slot]);
  return has_memory ? CUDA_SUCCESS : out_of_host_memory();
}

cudnnStatus_t pointwise_read(operation *step) {
  const json_t *settings = settings_of(step);
  int64_t mode = read_function(settings).mode;
  int inputs = input_count(mode);
  REQUIRE(inputs, CUDNN_STATUS_BAD_PARAM, "%" PRId64 " is not a pointwise mode", mode);
  REQUIRE(element_from_cudnn(node_integer(settings, CUDNN_ATTR_POINTWISE_MATH_PREC, -1)) != ELEMENT_NONE,
          CUDNN_STATUS_BAD_PARAM, "the math precision is not a data type");
  bool is_backward = is_gradient(mode);
  TRY(operation_add(step, X, CUDNN_ATTR_OPERATION_POINTWISE_XDESC, false));
  TRY(operation_add(
      step, B, is_backward ? CUDNN_ATTR_OPERATION_POINTWISE_DYDESC : CUDNN_ATTR_OPERATION_POINTWISE_BDESC,
      false));
  TRY(operation_add(step, CONDITION, CUDNN_ATTR_OPERATION_POINTWISE_TDESC, false));
  TRY(operation_add(
      step, OUTPUT,
      is_backward ? CUDNN_ATTR_OPERATION_POINTWISE_DXDESC : CUDNN_ATTR_OPERATION_POINTWISE_YDESC, true));
  REQUIRE(step->operands[OUTPUT].is_present, CUDNN_STATUS_BAD_PARAM, "the pointwise operation has no output");
  for (int slot = 0; slot < OUTPUT; slot++) {
    REQUIRE(step->operands[slot].is_present == (slot < inputs), CUDNN_STATUS_BAD_PARAM,
            "pointwise mode %" PRId64 " takes %d inputs", mode, inputs);
    REQUIRE(slot >= inputs || shape_broadcasts(operation_shape(step, slot), operation_shape(step, OUTPUT)),
            CUDNN_STATUS_BAD_PARAM_SHAPE_MISMATCH, "pointwise input %d does not broadcast to the output",
            slot);
  }
  int64_t axis = node_integer(settings, CUDNN_ATTR_POINTWISE_AXIS, -1);
  REQUIRE(mode != CUDNN_POINTWISE_GEN_INDEX || (axis >= 0 && axis < operation_shape(step, OUTPUT)->rank),
          CUDNN_STATUS_BAD_PARAM, "the output has no axis %" PRId64, axis);
  step->compute = mode == CUDNN_POINTWISE_GEN_INDEX ? generate_indices : compute;
  return CUDNN_STATUS_SUCCESS;
}
