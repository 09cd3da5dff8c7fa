#include "emulator/ptx/syntax/module.h"

#include <stdlib.h>

enum { ANY_UNIT = 0, MAX_PARAMETER_BYTES = 32764 };

typedef struct {
  ptx_module *module;
  ptx_text text;
  ptx_lexer lexer;
  uint32_t unit;
} parser;

static bool is_definition(const ptx_declaration *declaration) {
  if (!declaration) return false;
  if (declaration->function) return declaration->function->body;
  return !declaration->variable->is_external || declaration->variable->space == SPACE_SHARED;
}

const ptx_declaration *ptx_module_lookup(const ptx_module *module, ptx_text name, uint32_t unit) {
  const ptx_declaration *own = ptx_names_find(&module->names, name, unit);
  return is_definition(own) ? own : ptx_names_find(&module->names, name, ANY_UNIT);
}

static void declare(parser *p, ptx_text name, ptx_declaration declaration) {
  ptx_module *module = p->module;
  ptx_declaration *kept = ptx_duplicate(&module->pool, &declaration, sizeof declaration);
  const uint32_t units[] = {p->unit, ANY_UNIT};
  for (size_t i = 0; i < COUNT_OF(units); i++) {
    if (is_definition(ptx_names_find(&module->names, name, units[i]))) continue;
    ptx_names_set(&module->names, &module->pool, name, units[i], kept);
  }
}

static const char *copy_text(ptx_pool *pool, ptx_text text) {
  char *copy = ptx_allocate(pool, text.size + 1);
  return text.size ? memcpy(copy, text.start, text.size) : copy;
}

static void read_variables(parser *p, ptx_variable type) {
  ptx_module *module = p->module;
  for (bool more = true; more;) {
    ptx_variable *variable = ptx_allocate(&module->pool, sizeof *variable);
    *variable = ptx_read_declarator(&p->lexer, type);
    more = ptx_skip(&p->lexer, ',');
    if (!more && ptx_skip(&p->lexer, '=')) {
      variable->initializer = p->lexer.token.start;
      const uint64_t size = ptx_measure_initializer(&p->lexer, variable);
      if (!variable->size) variable->size = size;
    } else if (!more) {
      ptx_expect(&p->lexer, ';');
    }
    declare(p, variable->name, (ptx_declaration){.variable = variable});
    if (variable->is_external || (type.space != SPACE_GLOBAL && type.space != SPACE_CONST)) continue;
    *PTX_PUSH(&module->pool, module->globals) = variable;
    const ptx_global global = {copy_text(&module->pool, variable->name), variable->size, variable->alignment};
    *PTX_PUSH(&module->pool, module->global_descriptions) = global;
  }
}

static void read_parameters(parser *p, ptx_variables *parameters) {
  if (!ptx_skip(&p->lexer, '(') || ptx_skip(&p->lexer, ')')) return;
  do {
    ptx_variable type;
    if (!ptx_read_variable_type(&p->lexer, &type)) ptx_syntax_error(&p->lexer, "a parameter");
    const ptx_variable parameter = ptx_read_declarator(&p->lexer, type);
    *PTX_PUSH(&p->module->pool, *parameters) = parameter;
  } while (ptx_skip(&p->lexer, ','));
  ptx_expect(&p->lexer, ')');
}

static void read_shape(ptx_lexer *lexer, uint32_t shape[3]) {
  for (int i = 0; i < 3; i++) {
    shape[i] = i == 0 || ptx_skip(lexer, ',') ? (uint32_t)ptx_expect_count(lexer, UINT32_MAX) : 1;
  }
}

static void read_function_directives(ptx_lexer *lexer, ptx_kernel_info *info) {
  while (lexer->kind == TOKEN_DIRECTIVE) {
    if (ptx_skip_directive(lexer, "reqntid")) {
      read_shape(lexer, info->required_block);
    } else if (ptx_skip_directive(lexer, "maxntid")) {
      read_shape(lexer, info->max_block);
    } else if (ptx_skip_directive(lexer, "reqnctapercluster")) {
      read_shape(lexer, info->required_cluster);
    } else if (ptx_skip_directive(lexer, "maxclusterrank")) {
      info->max_cluster_rank = (uint32_t)ptx_expect_count(lexer, UINT32_MAX);
    } else if (ptx_skip_directive(lexer, "explicitcluster")) {
      info->explicit_cluster = true;
    } else if (ptx_skip_directive(lexer, "minnctapersm") || ptx_skip_directive(lexer, "maxnctapersm") ||
               ptx_skip_directive(lexer, "maxnreg")) {
      ptx_expect_count(lexer, UINT32_MAX);
    } else if (ptx_skip_directive(lexer, "pragma")) {
      ptx_skip_past(lexer, ';');
    } else if (!ptx_skip_directive(lexer, "noreturn")) {
      ptx_syntax_error(lexer, "a function's body");
    }
  }
}

static ptx_kernel *add_kernel(parser *p, ptx_function *function, ptx_kernel_info info) {
  ptx_module *module = p->module;
  ptx_parameter *layout = ptx_allocate(&module->pool, function->parameters.count * sizeof *layout);
  for (size_t i = 0; i < function->parameters.count; i++) {
    ptx_variable *parameter = &function->parameters.items[i];
    parameter->address = align_up(info.parameter_bytes, parameter->alignment);
    if (parameter->address + parameter->size > MAX_PARAMETER_BYTES) {
      ptx_throw(&module->escape, PTX_INVALID_PTX, "kernel %.*s has more than %d bytes of parameters",
                TEXT_ARGUMENTS(function->name), MAX_PARAMETER_BYTES);
    }
    layout[i] = (ptx_parameter){(uint32_t)parameter->address, (uint32_t)parameter->size};
    info.parameter_bytes = layout[i].offset + layout[i].size;
  }
  info.name = copy_text(&module->pool, function->name);
  info.parameters = layout;
  info.parameter_count = (uint32_t)function->parameters.count;
  ptx_kernel *kernel = ptx_allocate(&module->pool, sizeof *kernel);
  *kernel = (ptx_kernel){module, function, info};
  *PTX_PUSH(&module->pool, module->kernels) = kernel;
  return kernel;
}

static void read_function(parser *p, bool is_kernel) {
  ptx_function *function = ptx_allocate(&p->module->pool, sizeof *function);
  function->unit = p->unit;
  read_parameters(p, &function->results);
  function->name = ptx_expect_word(&p->lexer);
  read_parameters(p, &function->parameters);
  ptx_kernel_info info = {0};
  read_function_directives(&p->lexer, &info);
  if (!ptx_skip(&p->lexer, ';')) {
    function->body = p->lexer.token.start + 1;
    ptx_expect(&p->lexer, '{');
    ptx_skip_past(&p->lexer, '}');
  }
  ptx_kernel *kernel = is_kernel && function->body ? add_kernel(p, function, info) : NULL;
  declare(p, function->name, (ptx_declaration){.function = function, .kernel = kernel});
}

static void read_target(parser *p) {
  do {
    const ptx_text word = ptx_expect_word(&p->lexer);
    const unsigned target = strncmp(word.start, "sm_", 3) ? 0 : (unsigned)strtoul(word.start + 3, NULL, 10);
    if (target > p->module->target) p->module->target = target;
  } while (ptx_skip(&p->lexer, ','));
}

static void read_declaration(parser *p) {
  ptx_lexer *lexer = &p->lexer;
  const bool is_external = ptx_skip_directive(lexer, "extern");
  (void)(ptx_skip_directive(lexer, "visible") || ptx_skip_directive(lexer, "weak") ||
         ptx_skip_directive(lexer, "common"));
  ptx_variable type;
  if (ptx_skip_directive(lexer, "entry")) {
    read_function(p, true);
  } else if (ptx_skip_directive(lexer, "func")) {
    read_function(p, false);
  } else if (ptx_read_variable_type(lexer, &type)) {
    type.is_external = is_external;
    type.unit = p->unit;
    read_variables(p, type);
  } else {
    ptx_syntax_error(lexer, "a declaration");
  }
}

static void read_module(void *argument) {
  parser *p = argument;
  ptx_module *module = p->module;
  ptx_lexer *lexer = &p->lexer;
  module->source = copy_text(&module->pool, p->text);
  *lexer = ptx_lexer_at(&module->escape, module->source, module->source);
  do {
    if (ptx_skip_directive(lexer, "version")) {
      ptx_advance(lexer);
      p->unit++;
    } else if (!p->unit) {
      ptx_syntax_error(lexer, ".version");
    } else if (ptx_skip_directive(lexer, "target")) {
      read_target(p);
    } else if (ptx_skip_directive(lexer, "address_size")) {
      if (!text_is(lexer->token, "64")) ptx_syntax_error(lexer, "64-bit addresses");
      ptx_advance(lexer);
    } else if (ptx_skip_directive(lexer, "file") || ptx_skip_directive(lexer, "loc")) {
      ptx_skip_line(lexer);
    } else if (ptx_skip_directive(lexer, "pragma")) {
      ptx_skip_past(lexer, ';');
    } else if (ptx_skip_directive(lexer, "section")) {
      ptx_advance(lexer);
      if (ptx_skip(lexer, '{')) ptx_skip_past(lexer, '}');
    } else {
      read_declaration(p);
    }
  } while (lexer->kind != TOKEN_END);
}

ptx_status ptx_module_parse(const char *text, size_t size, ptx_module **out_module, ptx_error *error) {
  *out_module = NULL;
  ptx_module *module = calloc(1, sizeof *module);
  if (!module) return ptx_out_of_memory(error);
  pthread_mutex_init(&module->lock, NULL);
  module->pool.escape = &module->escape;
  parser p = {.module = module, .text = {text, size}};
  const ptx_status status = ptx_try(&module->escape, read_module, &p, error);
  if (status == PTX_OK) {
    *out_module = module;
  } else {
    ptx_module_destroy(module);
  }
  return status;
}

void ptx_module_destroy(ptx_module *module) {
  if (!module) return;
  ptx_pool_release(&module->pool);
  pthread_mutex_destroy(&module->lock);
  free(module);
}

unsigned ptx_module_target(const ptx_module *module) {
  return module->target;
}

size_t ptx_module_global_count(const ptx_module *module) {
  return module->globals.count;
}

ptx_global ptx_module_global(const ptx_module *module, size_t index) {
  return module->global_descriptions.items[index];
}

size_t ptx_module_kernel_count(const ptx_module *module) {
  return module->kernels.count;
}

ptx_kernel *ptx_module_kernel(ptx_module *module, size_t index) {
  return module->kernels.items[index];
}

ptx_kernel *ptx_module_find_kernel(ptx_module *module, const char *name) {
  const ptx_declaration *found = ptx_module_lookup(module, (ptx_text){name, strlen(name)}, ANY_UNIT);
  return found ? found->kernel : NULL;
}

const ptx_kernel_info *ptx_kernel_describe(const ptx_kernel *kernel) {
  return &kernel->info;
}
