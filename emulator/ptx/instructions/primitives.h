/* Operations on values from which the families compose their rarer forms. Each takes its width from `a`. */
#ifndef XRT_EMULATOR_PTX_INSTRUCTIONS_PRIMITIVES_H
#define XRT_EMULATOR_PTX_INSTRUCTIONS_PRIMITIVES_H

#include "emulator/ptx/decode/decoder.h"

/* move.c */
ptx_value ptx_copy(ptx_decoder *d, ptx_value a);
/* Extends an integer of type `from` to fill a register of the width of `to`, or truncates it. */
ptx_value ptx_resize(ptx_decoder *d, ptx_value a, ptx_type from, ptx_type to);
/* Half `index` of a pair, in the low bits; any other type as it is. */
ptx_value ptx_half(ptx_decoder *d, ptx_value a, ptx_type type, unsigned index);
/* Joins two values of `bits` each. */
ptx_value ptx_join(ptx_decoder *d, ptx_value low, ptx_value high, unsigned bits);

/* integer.c */
ptx_value ptx_add(ptx_decoder *d, ptx_value a, ptx_value b);
/* `a` fills its register. */
ptx_value ptx_clamp(ptx_decoder *d, ptx_value a, ptx_type from, ptx_type to);

/* bits.c */
typedef enum { LOGIC_AND, LOGIC_OR, LOGIC_XOR } ptx_logic;
ptx_value ptx_bitwise(ptx_decoder *d, ptx_logic logic, ptx_value a, ptx_value b);
ptx_value ptx_not(ptx_decoder *d, ptx_value a);
ptx_value ptx_shift_right(ptx_decoder *d, ptx_value a, uint32_t count);

/* compare.c */
ptx_value ptx_equal(ptx_decoder *d, ptx_value a, ptx_value b);
ptx_value ptx_select(ptx_decoder *d, ptx_value a, ptx_value b, ptx_value takes_a);

/* float.c */
/* Makes the last instruction round in another mode. */
void ptx_set_rounding(ptx_decoder *d, ptx_rounding rounding);
/* Subnormals become zeros. */
ptx_value ptx_flush(ptx_decoder *d, ptx_value a, ptx_type type);
/* Clamps to [0, 1]. */
ptx_value ptx_saturate(ptx_decoder *d, ptx_value a);
ptx_value ptx_relu(ptx_decoder *d, ptx_value a);

/* convert.c */
/* To f32, exactly. f32 and f64 stay as they are. */
ptx_value ptx_widen(ptx_decoder *d, ptx_value a, ptx_type from);
/* From f32 or f64. */
ptx_value ptx_narrow(ptx_decoder *d, ptx_value a, ptx_type to, ptx_rounding rounding, bool finite);

#endif
