/* Decodes a kernel's body and the functions that it calls into one program. */
#include <stdatomic.h>
#include <stdlib.h>

#include "emulator/ptx/decode/state.h"

enum { MAX_CALL_DEPTH = 200, MAX_SCOPE_DEPTH = 200, MAX_REGISTER_FAMILY = 1 << 22 };

static void read_variables(ptx_decoder *d, ptx_variable type) {
  do {
    const ptx_variable variable = ptx_read_declarator(&d->lexer, type);
    if (type.space == SPACE_REGISTER && ptx_skip(&d->lexer, '<')) {
      ptx_declare_registers(d, variable.name, type.type,
                            (uint32_t)ptx_expect_count(&d->lexer, MAX_REGISTER_FAMILY));
      ptx_expect(&d->lexer, '>');
    } else {
      ptx_declare(d, &variable);
    }
  } while (ptx_skip(&d->lexer, ','));
  ptx_expect(&d->lexer, ';');
}

static void read_directive(ptx_decoder *d) {
  ptx_variable type;
  if (text_is(d->lexer.token, "loc") || text_is(d->lexer.token, "file")) {
    ptx_skip_line(&d->lexer);
  } else if (ptx_skip_directive(&d->lexer, "pragma")) {
    ptx_skip_past(&d->lexer, ';');
  } else if (ptx_read_variable_type(&d->lexer, &type)) {
    read_variables(d, type);
  } else {
    ptx_reject(d, "unknown directive");
  }
}

static bool read_label(ptx_decoder *d) {
  const ptx_text name = d->lexer.token;
  const char *after = name.start + name.size;
  if (d->lexer.kind != TOKEN_WORD || after[strspn(after, " \t")] != ':') return false;
  ptx_advance(&d->lexer);
  ptx_advance(&d->lexer);
  ptx_symbol symbol = {.kind = SYMBOL_LABEL, .address = d->routine->code.count};
  if (ptx_skip_directive(&d->lexer, "branchtargets")) {
    symbol = (ptx_symbol){.kind = SYMBOL_TARGETS, .targets = d->lexer.token.start};
    ptx_skip_past(&d->lexer, ';');
  }
  ptx_define(d, name, symbol);
  return true;
}

static void read_body(ptx_decoder *d) {
  for (unsigned depth = 1; depth;) {
    d->statement.start = d->lexer.token.start - (d->lexer.kind == TOKEN_DIRECTIVE);
    if (ptx_skip(&d->lexer, '{')) {
      if (++depth > MAX_SCOPE_DEPTH) ptx_reject(d, "blocks are nested too deeply");
      ptx_open_scope(d);
    } else if (ptx_skip(&d->lexer, '}')) {
      depth--;
      d->scope = d->parent_scopes.items[d->scope - 1];
    } else if (d->lexer.kind == TOKEN_DIRECTIVE) {
      read_directive(d);
    } else if (!ptx_skip(&d->lexer, ';') && !read_label(d)) {
      ptx_read_statement(d);
      ptx_decode_statement(d);
    }
  }
  d->statement.guard = 0;
  const ptx_flow flow = d->routine->is_kernel ? FLOW_EXIT : FLOW_RETURN;
  ptx_emit(d, (ptx_instruction){.operands = {d->routine->return_address}, .flow = flow});
}

static ptx_symbol **declare_parameters(ptx_decoder *d, const ptx_variables *variables) {
  ptx_symbol **symbols = ptx_allocate(&d->scratch, variables->count * sizeof *symbols);
  for (size_t i = 0; i < variables->count; i++) {
    const ptx_variable *variable = &variables->items[i];
    const ptx_symbol in_block = {.kind = SYMBOL_VARIABLE, .space = SPACE_PARAM, .address = variable->address};
    symbols[i] = d->routine->is_kernel ? ptx_define(d, variable->name, in_block) : ptx_declare(d, variable);
  }
  return symbols;
}

static void resolve_jumps(ptx_decoder *d) {
  const ptx_routine *routine = d->routine;
  for (size_t i = 0; i < routine->jumps.count; i++) {
    const ptx_jump *jump = &routine->jumps.items[i];
    ptx_instruction *in = &routine->code.items[jump->instruction];
    const ptx_symbol *label = ptx_find_symbol(d, jump->label, jump->scope);
    d->statement.start = d->module->source + in->source_offset;
    if (!label || label->kind != SYMBOL_LABEL) ptx_reject(d, "unknown label");
    in->offset = (int32_t)((int64_t)label->address - (int64_t)jump->instruction);
  }
}

/* Callees come before their callers, so lanes that are inside a call run first and the warp reunites after
 * it. */
static void append_routine(ptx_decoder *d, ptx_routine *routine) {
  routine->entry = (uint32_t)d->code.count;
  routine->is_decoded = true;
  if (!d->code.count) {
    d->code = routine->code;
    return;
  }
  for (size_t i = 0; i < routine->code.count; i++) *PTX_PUSH(&d->scratch, d->code) = routine->code.items[i];
}

const ptx_routine *ptx_decode_routine(ptx_decoder *d, const ptx_declaration *declaration) {
  ptx_routine *routine = ptx_find_item(d, declaration);
  if (routine && !routine->is_decoded) ptx_reject(d, "recursive calls are not implemented");
  if (routine) return routine;
  if (++d->call_depth > MAX_CALL_DEPTH) ptx_reject(d, "calls are nested too deeply");
  routine = ptx_allocate(&d->scratch, sizeof *routine);
  *routine = (ptx_routine){.function = declaration->function, .is_kernel = declaration->kernel};
  if (!routine->is_kernel) routine->return_address = ptx_new_value(d, (ptx_value_info){VALUE_REGISTER});
  ptx_remember_item(d, declaration, routine);

  ptx_routine *caller = d->routine;
  const uint32_t caller_scope = d->scope;
  const ptx_lexer caller_lexer = d->lexer;
  d->routine = routine;
  d->scope = 0;
  d->lexer = ptx_lexer_at(&d->module->escape, d->module->source, routine->function->body);
  ptx_open_scope(d);
  routine->results = declare_parameters(d, &routine->function->results);
  routine->parameters = declare_parameters(d, &routine->function->parameters);
  read_body(d);
  resolve_jumps(d);
  append_routine(d, routine);
  d->routine = caller;
  d->scope = caller_scope;
  d->lexer = caller_lexer;
  d->call_depth--;
  return routine;
}

static void decode_kernel(void *argument) {
  ptx_decoder *d = argument;
  ptx_program *program = &d->program;
  d->statement.start = d->kernel->function->name.start;
  ptx_new_value(d, (ptx_value_info){VALUE_REGISTER}); /* stands for none */
  program->entry =
      ptx_decode_routine(
          d, &(ptx_declaration){.variable = NULL, .function = d->kernel->function, .kernel = d->kernel})
          ->entry;
  program->dynamic_shared_address =
      (uint32_t)align_up(SHARED_BASE + program->usage.static_shared_bytes, d->dynamic_shared_alignment);
  ptx_allocate_registers(d);
  program->code = ptx_duplicate(&d->module->pool, d->code.items, d->code.count * sizeof *d->code.items);
  atomic_store(&d->kernel->program, ptx_duplicate(&d->module->pool, program, sizeof *program));
}

static ptx_status decode(ptx_kernel *kernel, ptx_error *error) {
  ptx_decoder *d = calloc(1, sizeof *d);
  if (!d) return ptx_out_of_memory(error);
  d->module = kernel->module;
  d->kernel = kernel;
  d->scratch.escape = &d->module->escape;
  d->dynamic_shared_alignment = 1;
  const ptx_status status = ptx_try(&d->module->escape, decode_kernel, d, error);
  ptx_pool_release(&d->scratch);
  free(d);
  return status;
}

ptx_status ptx_kernel_prepare(ptx_kernel *kernel, ptx_kernel_usage *out_usage, ptx_error *error) {
  if (!atomic_load(&kernel->program)) {
    pthread_mutex_lock(&kernel->module->lock);
    const ptx_status status = atomic_load(&kernel->program) ? PTX_OK : decode(kernel, error);
    pthread_mutex_unlock(&kernel->module->lock);
    if (status != PTX_OK) return status;
  }
  if (out_usage) *out_usage = atomic_load(&kernel->program)->usage;
  return PTX_OK;
}
