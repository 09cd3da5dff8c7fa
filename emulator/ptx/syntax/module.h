/* What a module declares. Function bodies and initialisers stay as text until they are needed. */
#ifndef XRT_EMULATOR_PTX_SYNTAX_MODULE_H
#define XRT_EMULATOR_PTX_SYNTAX_MODULE_H

#include <pthread.h>

#include "emulator/ptx/syntax/lexer.h"

typedef struct {
  ptx_text name;
  ptx_space space;
  ptx_type type;
  uint32_t unit; /* which of the modules in the text declares it, from 1 */
  bool is_external;
  uint64_t alignment;
  uint64_t size;
  const char *initializer; /* or NULL */
  uint64_t address;        /* of a global once it is bound; of a kernel's parameter in its block */
} ptx_variable;

typedef PTX_ARRAY(ptx_variable) ptx_variables;

typedef struct {
  ptx_text name;
  uint32_t unit;
  ptx_variables results, parameters;
  const char *body; /* after its brace; NULL if it is only declared */
} ptx_function;

/* One of the two is set. */
typedef struct {
  ptx_variable *variable;
  ptx_function *function;
  ptx_kernel *kernel; /* with `function`, for an entry */
} ptx_declaration;

struct ptx_kernel {
  ptx_module *module;
  ptx_function *function;
  ptx_kernel_info info;
  const struct ptx_program *_Atomic program; /* NULL until it is prepared */
};

struct ptx_module {
  pthread_mutex_t lock; /* for `pool` and `escape`, after parsing */
  ptx_escape escape;
  ptx_pool pool;
  const char *source;
  unsigned target;
  ptx_names names;
  PTX_ARRAY(ptx_kernel *) kernels;
  PTX_ARRAY(ptx_global) global_descriptions;
  PTX_ARRAY(ptx_variable *) globals;
};

/* Prefers a definition in `unit`, then one in any unit, then a declaration. NULL if there is none. */
const ptx_declaration *ptx_module_lookup(const ptx_module *module, ptx_text name, uint32_t unit);

/* Reads the directives that start a variable's declaration. False if no state space comes next. */
bool ptx_read_variable_type(ptx_lexer *lexer, ptx_variable *out_variable);
/* Reads the name and dimensions that follow them. */
ptx_variable ptx_read_declarator(ptx_lexer *lexer, ptx_variable type);
/* Moves past an initialiser, and returns the size of its values. */
uint64_t ptx_measure_initializer(ptx_lexer *lexer, const ptx_variable *variable);

#endif
