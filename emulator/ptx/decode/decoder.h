/* What an instruction family uses to turn one PTX statement into instructions.
 *
 * Rare forms are composed of common ones: add.ftz.f16x2 becomes unpacking, flushing, two additions and
 * packing. */
#ifndef XRT_EMULATOR_PTX_DECODE_DECODER_H
#define XRT_EMULATOR_PTX_DECODE_DECODER_H

#include "emulator/ptx/program.h"
#include "emulator/ptx/syntax/lexer.h"

/* A register that has no place in the register file yet. Zero is none. */
typedef uint32_t ptx_value;

/* Marks an operand that the instruction writes. */
#define WRITTEN 0x80000000u

typedef enum {
  OPERAND_REGISTER,
  OPERAND_LITERAL,
  OPERAND_VARIABLE,
  OPERAND_NAME, /* a label or a function */
  OPERAND_SINK,
  OPERAND_LIST,    /* {a, b} or (a, b) */
  OPERAND_ADDRESS, /* items[0] + offset; a tensor's coordinates are items[1] */
} ptx_operand_kind;

typedef struct ptx_operand {
  ptx_operand_kind kind;
  ptx_value value;
  ptx_type type; /* as the register was declared */
  bool is_negated;
  ptx_literal literal;
  const struct ptx_symbol *variable;
  ptx_text name;
  int64_t offset;
  const struct ptx_operand *items;
  size_t count;
  const struct ptx_operand *second; /* the q of p|q, or NULL */
} ptx_operand;

typedef struct ptx_decoder ptx_decoder;

typedef struct {
  const char *name;
  void (*decode)(ptx_decoder *d, int variant);
  int variant;
  enum { ANY_TYPE, INTEGER_TYPES, FLOAT_TYPES } types; /* judged by the last modifier */
} ptx_opcode;

/* ---- Modifiers. One that no decoder takes makes the statement an error. ---- */

bool ptx_accept(ptx_decoder *d, const char *modifier);
bool ptx_sees(const ptx_decoder *d, const char *modifier);
/* Takes one of the words in `choices`, which are separated by spaces. Returns its index, or -1. */
int ptx_accept_any(ptx_decoder *d, const char *choices);
int ptx_choose(ptx_decoder *d, const char *choices);
/* Takes the first modifier that starts with `prefix`, and returns the rest of it, or NULL. */
const char *ptx_accept_prefix(ptx_decoder *d, const char *prefix);
/* The first type not yet taken. */
ptx_type ptx_take_type(ptx_decoder *d);
ptx_space ptx_take_space(ptx_decoder *d);
/* Takes a memory order and a scope. True if the access is meant to be concurrent. */
bool ptx_take_ordering(ptx_decoder *d);
/* Takes hints about caches, and drops the cache policy from the operands. */
void ptx_take_cache_hints(ptx_decoder *d);

/* Takes all modifiers and operands. */
void ptx_ignore_rest(ptx_decoder *d);

_Noreturn void ptx_reject(const ptx_decoder *d, const char *reason);
static inline void ptx_require(const ptx_decoder *d, bool condition) {
  if (!condition) ptx_reject(d, "unsupported form of instruction");
}

/* ---- Operands. One that no decoder looks at makes the statement an error. ---- */

size_t ptx_operand_count(const ptx_decoder *d);
const ptx_operand *ptx_operand_at(ptx_decoder *d, size_t index);
/* The items of a list; any other operand is a list of one. */
static inline size_t operand_length(const ptx_operand *operand) {
  return operand->kind == OPERAND_LIST ? operand->count : 1;
}
static inline const ptx_operand *operand_item(const ptx_operand *operand, size_t index) {
  return operand->kind == OPERAND_LIST ? &operand->items[index] : operand;
}

ptx_value ptx_read(ptx_decoder *d, const ptx_operand *operand, ptx_type type);
ptx_value ptx_source(ptx_decoder *d, size_t index, ptx_type type);
/* The same, with the bits above a narrow integer type made its sign or zeros. */
ptx_value ptx_extended_source(ptx_decoder *d, size_t index, ptx_type type);
int64_t ptx_immediate(ptx_decoder *d, size_t index);
/* A register for an instruction to write directly, marked WRITTEN. NULL is a sink. */
ptx_value ptx_target(ptx_decoder *d, const ptx_operand *operand, ptx_type type);
/* Moves `value` to a register, under the statement's guard. A temporary cannot be used after this. */
void ptx_assign(ptx_decoder *d, const ptx_operand *operand, ptx_value value);
/* Assigns to operand 0. */
void ptx_result(ptx_decoder *d, ptx_value value);

typedef struct {
  ptx_value base;
  int32_t offset;
  ptx_space space;
} ptx_address;

ptx_address ptx_read_address(ptx_decoder *d, size_t index, ptx_space space);
/* Base plus offset, as a 64-bit generic address. */
ptx_value ptx_generic_address(ptx_decoder *d, ptx_address address);

/* ---- Values and instructions ---- */

bool ptx_is_wide(const ptx_decoder *d, ptx_value value);
ptx_value ptx_constant(ptx_decoder *d, uint64_t bits, ptx_type type);
static inline ptx_value ptx_u32(ptx_decoder *d, uint32_t bits) {
  return ptx_constant(d, bits, TYPE_U32);
}
/* A register that lasts for this statement. */
ptx_value ptx_temporary(ptx_decoder *d, ptx_type type);
/* The carry flag. */
ptx_operand ptx_carry(ptx_decoder *d);

/* Appends an instruction under the statement's guard. The pointer holds until the next one is appended,
 * so compute the operands first. */
ptx_instruction *ptx_emit(ptx_decoder *d, ptx_instruction instruction);
/* An instruction with `address` in operand 0. */
ptx_instruction ptx_access_at(const ptx_decoder *d, ptx_handler *run, ptx_address address);
ptx_instruction *ptx_last_instruction(ptx_decoder *d);
/* Memory that lasts as long as the program. */
void *ptx_keep(ptx_decoder *d, size_t size);
/* Appends the `count` items of `operand` to the instruction's list. */
void ptx_list_sources(ptx_decoder *d, ptx_instruction *in, const ptx_operand *operand, size_t count,
                      ptx_type type);
void ptx_list_targets(ptx_decoder *d, ptx_instruction *in, const ptx_operand *operand, size_t count,
                      ptx_type type);

/* Appends a lanewise instruction, and returns its result as a temporary of `type`. */
ptx_value ptx_compute(ptx_decoder *d, ptx_handler *run, ptx_type type,
                      const ptx_value sources[MAX_OPERANDS - 1]);
#define COMPUTE(d, run, type, ...) ptx_compute(d, run, type, (const ptx_value[MAX_OPERANDS - 1]){__VA_ARGS__})

/* The program that is being built, for its flags. */
ptx_program *ptx_program_of(ptx_decoder *d);

#endif
