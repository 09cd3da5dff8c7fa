/* Atomic operations on host memory, which other workers and other emulated devices share. */
#ifndef XRT_EMULATOR_PTX_INSTRUCTIONS_ATOMIC_H
#define XRT_EMULATOR_PTX_INSTRUCTIONS_ATOMIC_H

#include "emulator/ptx/types.h"

typedef enum {
  ATOMIC_ADD,
  ATOMIC_MIN,
  ATOMIC_MAX,
  ATOMIC_AND,
  ATOMIC_OR,
  ATOMIC_XOR,
  ATOMIC_INC,
  ATOMIC_DEC,
  ATOMIC_EXCH,
  ATOMIC_CAS
} ptx_atomic;
#define PTX_ATOMIC_NAMES "add min max and or xor inc dec exch cas"

uint64_t ptx_atomic_load(const uint8_t *at, unsigned size);
/* Compare and swap. On failure, `expected` becomes what is there. */
bool ptx_atomic_replace(uint8_t *at, unsigned size, uint64_t *expected, uint64_t value);
/* What an operation other than cas makes of two values. */
uint64_t ptx_atomic_combine(ptx_atomic operation, ptx_type type, uint64_t old, uint64_t operand);
/* Returns the old value. */
uint64_t ptx_atomic_update(uint8_t *at, ptx_atomic operation, ptx_type type, uint64_t operand);

#endif
