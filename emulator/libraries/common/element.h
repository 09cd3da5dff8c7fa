/* The element types of the libraries' operands, and their conversion to and from double. */
#ifndef XRT_EMULATOR_LIBRARIES_COMMON_ELEMENT_H
#define XRT_EMULATOR_LIBRARIES_COMMON_ELEMENT_H

#include <library_types.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum {
  ELEMENT_NONE,
  ELEMENT_BOOL,
  ELEMENT_I8,
  ELEMENT_U8,
  ELEMENT_I32,
  ELEMENT_U32,
  ELEMENT_I64,
  ELEMENT_U64,
  ELEMENT_E4M3,
  ELEMENT_E5M2,
  ELEMENT_F16,
  ELEMENT_BF16,
  ELEMENT_TF32, /* stored as a float */
  ELEMENT_F32,
  ELEMENT_F64,
  ELEMENT_C64,
  ELEMENT_C128,
} element_type;

/* ELEMENT_NONE for a type that is not emulated. */
element_type element_from_cuda(cudaDataType type);

const char *element_name(element_type type);
size_t element_size(element_type type);
bool element_is_integer(element_type type);
bool element_is_fp8(element_type type);
bool element_is_complex(element_type type);

/* The type of a complex type's two parts; any other type is its own. */
element_type element_part_type(element_type type);

/* How many doubles hold one element: 2 if it is complex, else 1. */
size_t element_parts(element_type type);

/* Moves `count` elements, `step` elements apart in memory, to or from consecutive values. Storing rounds to
 * the nearest even; integers and FP8 saturate, as the libraries' conversions do. */
void elements_load(element_type type, const void *memory, int64_t step, size_t count, double *values);
void elements_store(element_type type, void *memory, int64_t step, size_t count, const double *values);

/* Rounds `count` real values as storing them would. ELEMENT_NONE leaves them as they are. */
void elements_round(element_type type, double *values, size_t count);

/* The address of element `index`. */
void *element_at(element_type type, const void *memory, int64_t index);

#endif
