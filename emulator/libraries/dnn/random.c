/* Dropout's masks. They depend on the seed, the offset and the element, as cuDNN's do, but are other bits. */
#include <math.h>

#include "emulator/libraries/dnn/operation.h"

enum { SEED, OFFSET, Y, DRAW_BITS = 16 };

/* The output function of SplitMix64. */
static uint64_t mix(uint64_t bits) {
  bits += 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return bits ^ bits >> 31;
}

static const json_t *settings_of(const operation *step) {
  return node_get(step->node, CUDNN_ATTR_OPERATION_RNG_DESC);
}

static uint64_t bits_of(double value) {
  return (uint64_t)(int64_t)fmod(value, 0x1p62);
}

/* The threshold is coarse, because a forward and a backward graph state one probability with other rounding.
 */
static CUresult compute(const operation *step, double *const values[MAX_OPERANDS]) {
  double probability = node_real(settings_of(step), CUDNN_ATTR_RNG_BERNOULLI_DIST_PROBABILITY, 0);
  double threshold = round(ldexp(probability, DRAW_BITS));
  uint64_t key = mix(mix(bits_of(values[SEED][0])) ^ bits_of(values[OFFSET][0]));
  for (int64_t i = shape_count(operation_shape(step, Y)); i-- > 0;)
    values[Y][i] = (double)(mix(key + mix((uint64_t)i)) >> (64 - DRAW_BITS)) < threshold;
  return CUDA_SUCCESS;
}

cudnnStatus_t random_read(operation *step) {
  TRY(operation_add(step, SEED, CUDNN_ATTR_OPERATION_RNG_SEED, false));
  TRY(operation_add(step, OFFSET, CUDNN_ATTR_OPERATION_RNG_OFFSET_DESC, false));
  TRY(operation_add(step, Y, CUDNN_ATTR_OPERATION_RNG_YDESC, true));
  REQUIRE(
      node_integer(settings_of(step), CUDNN_ATTR_RNG_DISTRIBUTION, -1) == CUDNN_RNG_DISTRIBUTION_BERNOULLI,
      CUDNN_STATUS_NOT_SUPPORTED, "only the Bernoulli distribution is emulated");
  for (int slot = SEED; slot <= OFFSET; slot++)
    REQUIRE(shape_count(operation_shape(step, slot)) == 1 &&
                element_is_integer(step->operands[slot].description.type),
            CUDNN_STATUS_BAD_PARAM, "a seed or an offset is one integer");
  step->compute = compute;
  return CUDNN_STATUS_SUCCESS;
}
