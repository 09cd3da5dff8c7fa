/* A decoded kernel: what decode/ makes and machine/ runs.
 *
 * A register is an array of 32 lanes, of 8 bytes each for 64-bit types and of 4 for all others. The bits
 * above a narrow type are arbitrary. A predicate is all ones or zero. Constants and special registers are
 * registers too, so every operand is an offset into the warp's register file. */
#ifndef XRT_EMULATOR_PTX_PROGRAM_H
#define XRT_EMULATOR_PTX_PROGRAM_H

#include "emulator/ptx/types.h"

enum {
  WARP_SIZE = 32,
  MAX_OPERANDS = 5,
  MEMBERS_OPERAND = MAX_OPERANDS - 1,
  SCRATCH_REGISTER = 0,    /* also stands for an absent operand */
  SHARED_BASE = 1024,      /* the first valid shared address */
  CLUSTER_RANK_SHIFT = 24, /* above it, a shared address holds zero for the block's own memory, or rank + 1 */
};

#define ALL_LANES UINT32_MAX

/* Generic addresses of the other spaces lie where no host address does. */
#define WINDOW_SHIFT 32
#define WINDOW_OF(space) \
  ((uint64_t)(0x7f000000u + ((space) == SPACE_CLUSTER ? SPACE_SHARED : (space))) << WINDOW_SHIFT)

static inline bool space_has_window(ptx_space space) {
  return space >= SPACE_SHARED;
}

typedef struct ptx_warp ptx_warp;
typedef struct ptx_instruction ptx_instruction;

typedef void ptx_handler(ptx_warp *warp, const ptx_instruction *in, uint32_t mask);

/* How the warp's scheduler treats an instruction. */
typedef enum {
  FLOW_LANEWISE_32, /* writes every lane of operand 0 and nothing else; the scheduler applies the mask */
  FLOW_LANEWISE_64,
  FLOW_MASKED,     /* applies the mask itself */
  FLOW_BRANCH,     /* by `offset` instructions */
  FLOW_CONVERGENT, /* first waits for the lanes in MEMBERS_OPERAND */
  FLOW_WARP_SYNC,  /* only waits for them, at this or any other such instruction */
  FLOW_BARRIER,    /* its lanes then sleep until the barrier wakes them */
  FLOW_CALL,       /* to instruction `offset`, leaving the way back in operand 0 */
  FLOW_RETURN,     /* to the instruction in operand 0 */
  FLOW_EXIT,
} ptx_flow;

struct ptx_instruction {
  ptx_handler *run;
  uint32_t operands[MAX_OPERANDS];
  uint32_t guard;
  uint32_t *list; /* more operands */
  union {
    ptx_handler *inner;
    const void *detail;
  };
  int32_t offset;
  uint32_t source_offset; /* of its statement in the module's text */
  uint16_t list_count;
  uint8_t flow;
  bool guard_is_negated : 1;
  bool address_is_wide : 1;
  bool is_read_only : 1;                 /* ld.global.nc */
  uint8_t type, space, operation, flags; /* for the handler */
};

/* A register that is filled before a thread starts. */
typedef struct {
  uint32_t offset;
  bool is_wide;
  uint8_t special; /* a ptx_special, or zero for a constant */
  uint64_t bits;   /* the constant, or the special register's axis */
} ptx_preset;

typedef struct ptx_program {
  const ptx_instruction *code;
  uint32_t entry;
  uint32_t register_bytes;
  const ptx_preset *presets;
  uint32_t preset_count;
  uint32_t dynamic_shared_address;
  bool polls; /* may wait for another block */
  ptx_kernel_usage usage;
} ptx_program;

#endif
