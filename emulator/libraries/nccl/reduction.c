#include "emulator/libraries/nccl/reduction.h"

#include <math.h>
#include <string.h>

#include "emulator/libraries/common/support.h"

enum { BLOCK = 512 };

element_type element_from_nccl(ncclDataType_t type) {
  static const element_type types[] = {
      [ncclInt8] = ELEMENT_I8,       [ncclUint8] = ELEMENT_U8,        [ncclInt32] = ELEMENT_I32,
      [ncclUint32] = ELEMENT_U32,    [ncclInt64] = ELEMENT_I64,       [ncclUint64] = ELEMENT_U64,
      [ncclFloat16] = ELEMENT_F16,   [ncclFloat32] = ELEMENT_F32,     [ncclFloat64] = ELEMENT_F64,
      [ncclBfloat16] = ELEMENT_BF16, [ncclFloat8e4m3] = ELEMENT_E4M3, [ncclFloat8e5m2] = ELEMENT_E5M2,
  };
  return (size_t)type < COUNT_OF(types) ? types[type] : ELEMENT_NONE;
}

static double combine_reals(ncclRedOp_t reduction, double a, double b) {
  if (reduction == ncclMax) return fmax(a, b);
  if (reduction == ncclMin) return fmin(a, b);
  return reduction == ncclProd ? a * b : a + b;
}

/* Partial results travel between ranks in the elements' own type, so each is rounded to it. An average scales
 * its terms first, as NCCL's does. */
static void reduce_reals(ncclRedOp_t reduction, element_type type, const void *chunks, int chunk_count,
                         size_t count, void *result) {
  double totals[BLOCK], terms[BLOCK], scale = reduction == ncclAvg ? 1.0 / chunk_count : 1;
  for (size_t first = 0; first < count; first += BLOCK) {
    size_t length = smaller(BLOCK, count - first);
    for (int chunk = 0; chunk < chunk_count; chunk++) {
      elements_load(type, element_at(type, chunks, chunk * count + first), 1, length, terms);
      for (size_t i = 0; i < length; i++)
        totals[i] = chunk ? combine_reals(reduction, totals[i], scale * terms[i]) : scale * terms[i];
      elements_round(type, totals, length);
    }
    elements_store(type, element_at(type, result, first), 1, length, totals);
  }
}

/* Cuts `bits` down to the type's width, and extends the sign that it then has. */
static uint64_t wrap(element_type type, bool is_signed, uint64_t bits) {
  uint64_t top = (uint64_t)1 << (8 * element_size(type) - 1);
  bits &= top | (top - 1);
  return is_signed ? (bits ^ top) - top : bits;
}

static uint64_t combine_integers(ncclRedOp_t reduction, bool is_signed, uint64_t a, uint64_t b) {
  bool is_less = is_signed ? (int64_t)a < (int64_t)b : a < b;
  if (reduction == ncclMax) return is_less ? b : a;
  if (reduction == ncclMin) return is_less ? a : b;
  return reduction == ncclProd ? a * b : a + b;
}

static void reduce_integers(ncclRedOp_t reduction, element_type type, const void *chunks, int chunk_count,
                            size_t count, void *result) {
  bool is_signed = type == ELEMENT_I8 || type == ELEMENT_I32 || type == ELEMENT_I64;
  size_t size = element_size(type);
  for (size_t i = 0; i < count; i++) {
    uint64_t total = 0;
    for (int chunk = 0; chunk < chunk_count; chunk++) {
      uint64_t term = 0;
      memcpy(&term, element_at(type, chunks, chunk * count + i), size);
      term = wrap(type, is_signed, term);
      total = chunk ? wrap(type, is_signed, combine_integers(reduction, is_signed, total, term)) : term;
    }
    if (reduction == ncclAvg)
      total = is_signed ? (uint64_t)((int64_t)total / chunk_count) : total / chunk_count;
    memcpy(element_at(type, result, i), &total, size);
  }
}

void reduce_chunks(ncclRedOp_t reduction, element_type type, const void *chunks, int chunk_count,
                   size_t count, void *result) {
  (element_is_integer(type) ? reduce_integers : reduce_reals)(reduction, type, chunks, chunk_count, count,
                                                              result);
}
