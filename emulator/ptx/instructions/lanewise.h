/* Defines handlers that compute an expression of `a`, `b` and `c` in every lane. */
#ifndef XRT_EMULATOR_PTX_INSTRUCTIONS_LANEWISE_H
#define XRT_EMULATOR_PTX_INSTRUCTIONS_LANEWISE_H

#include "emulator/ptx/instructions/families.h"
#include "emulator/ptx/instructions/primitives.h"
#include "emulator/ptx/machine/machine.h"

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and statements. */
#define LANEWISE(name, D, A, B, C, reads, expression)                          \
  static void name(ptx_warp *warp, const ptx_instruction *in, uint32_t mask) { \
    D *results = lanes_of(warp, in->operands[0]);                              \
    __attribute__((unused)) const A *as = lanes_of(warp, in->operands[1]);     \
    __attribute__((unused)) const B *bs = lanes_of(warp, in->operands[2]);     \
    __attribute__((unused)) const C *cs = lanes_of(warp, in->operands[3]);     \
    FOR_ALL_LANES(lane) {                                                      \
      reads;                                                                   \
      results[lane] = (D)(expression);                                         \
    }                                                                          \
  }

#define UNARY(name, D, A, expression) LANEWISE(name, D, A, A, A, const A a = as[lane], expression)
#define BINARY(name, D, A, B, expression) \
  LANEWISE(name, D, A, B, B, const A a = as[lane]; const B b = bs[lane], expression)
#define TERNARY(name, D, A, B, C, expression) \
  LANEWISE(name, D, A, B, C, const A a = as[lane]; const B b = bs[lane]; const C c = cs[lane], expression)
/* NOLINTEND(bugprone-macro-parentheses) */

typedef uint32_t u32;
typedef uint64_t u64;
typedef int32_t s32;
typedef int64_t s64;

/* Picks by signedness and width. Narrow types take the 32-bit handler. */
typedef struct {
  ptx_handler *u32, *s32, *u64, *s64;
} integer_handlers;

static inline ptx_handler *for_integer(integer_handlers handlers, ptx_type type) {
  if (type_bits(type) == 64) return type_is_signed(type) ? handlers.s64 : handlers.u64;
  return type_is_signed(type) ? handlers.s32 : handlers.u32;
}

static inline ptx_handler *by_width(ptx_type type, ptx_handler *narrow, ptx_handler *wide) {
  return type_bits(type) == 64 ? wide : narrow;
}

#endif
