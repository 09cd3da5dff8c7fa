/* The decoder's state, for decode/ alone. */
#ifndef XRT_EMULATOR_PTX_DECODE_STATE_H
#define XRT_EMULATOR_PTX_DECODE_STATE_H

#include "emulator/ptx/decode/decoder.h"
#include "emulator/ptx/syntax/module.h"

enum { MAX_MODIFIERS = 16, MAX_STATEMENT_OPERANDS = 12, MAX_STATEMENT_ITEMS = 300 };

typedef struct {
  enum { VALUE_REGISTER, VALUE_TEMPORARY, VALUE_PRESET } kind;
  bool is_wide;
  bool follows_static_shared; /* a constant that is relative to the start of dynamic shared memory */
  uint8_t special;
  uint64_t bits;
} ptx_value_info;

typedef struct ptx_symbol {
  enum { SYMBOL_REGISTERS, SYMBOL_VARIABLE, SYMBOL_LABEL, SYMBOL_TARGETS } kind;
  ptx_type type;
  ptx_value first; /* of `size` registers */
  ptx_space space;
  bool is_dynamic_shared;
  uint64_t address; /* of a variable, or the index of a label's instruction */
  uint64_t size;
  const char *targets; /* the labels of a .branchtargets */
} ptx_symbol;

typedef struct {
  ptx_text label;
  uint32_t scope;
  size_t instruction;
} ptx_jump;

typedef PTX_ARRAY(ptx_instruction) ptx_code;

/* A function that the kernel uses. Its registers and its frame are static, so it cannot recurse. */
typedef struct {
  const ptx_function *function;
  bool is_kernel, is_decoded;
  ptx_symbol **results, **parameters;
  ptx_value return_address;
  uint32_t entry;
  ptx_code code;
  PTX_ARRAY(ptx_jump) jumps;
} ptx_routine;

typedef struct {
  const char *start;
  ptx_value guard;
  bool guard_is_negated;
  ptx_text opcode;
  ptx_text modifiers[MAX_MODIFIERS]; /* emptied as they are taken */
  size_t modifier_count;
  ptx_operand operands[MAX_STATEMENT_OPERANDS];
  size_t operand_count, operands_seen;
} ptx_statement;

struct ptx_decoder {
  ptx_module *module;
  ptx_kernel *kernel;
  ptx_pool scratch;
  ptx_program program;
  ptx_code code; /* of the routines that are complete */
  PTX_ARRAY(ptx_value_info) values;
  ptx_value carry;
  ptx_names symbols;      /* by scope */
  ptx_names presets;      /* by their bits */
  ptx_names module_items; /* routines and symbols, by their declaration */
  PTX_ARRAY(uint32_t) parent_scopes;
  uint32_t dynamic_shared_alignment;
  unsigned call_depth;

  ptx_routine *routine;
  uint32_t scope;
  ptx_lexer lexer;
  ptx_statement statement;
  ptx_operand items[MAX_STATEMENT_ITEMS]; /* of the statement's lists and addresses */
  size_t item_count;
};

/* statement.c */
void ptx_read_statement(ptx_decoder *d);
void ptx_decode_statement(ptx_decoder *d);

/* symbols.c */
void ptx_open_scope(ptx_decoder *d);
ptx_symbol *ptx_define(ptx_decoder *d, ptx_text name, ptx_symbol symbol);
ptx_symbol *ptx_declare(ptx_decoder *d, const ptx_variable *variable);
void ptx_declare_registers(ptx_decoder *d, ptx_text prefix, ptx_type type, uint32_t count);
const ptx_symbol *ptx_find_symbol(const ptx_decoder *d, ptx_text name, uint32_t scope);
ptx_operand ptx_resolve_name(ptx_decoder *d, ptx_text name);
/* What this kernel has made of something that the module declares. */
void *ptx_find_item(const ptx_decoder *d, const ptx_declaration *declaration);
void ptx_remember_item(ptx_decoder *d, const ptx_declaration *declaration, void *item);

/* values.c */
ptx_value ptx_new_value(ptx_decoder *d, ptx_value_info info);
ptx_value ptx_preset_value(ptx_decoder *d, ptx_value_info info);

/* routine.c */
const ptx_routine *ptx_decode_routine(ptx_decoder *d, const ptx_declaration *declaration);

/* control.c */
extern const ptx_opcode ptx_control_opcodes[];

/* registers.c: gives every value its offset, and completes the program. */
void ptx_allocate_registers(ptx_decoder *d);

#endif
