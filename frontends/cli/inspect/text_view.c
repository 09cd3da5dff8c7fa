/* A program as text for people. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "frontends/cli/base/pool.h"
#include "frontends/cli/base/text.h"
#include "frontends/cli/execution/signature.h"
#include "frontends/cli/inspect/thunk_tree.h"
#include "frontends/cli/inspect/views.h"

enum { MAX_COLUMN_WIDTH = 48 };

static void print_overview(const xrt_program_info *info) {
  printf("Program    %s\n", printable(info->name));
  printf("Target     %s\n", printable(info->target));
  if (info->replica_count > 1 || info->partition_count > 1) {
    printf("Devices    %u replicas x %u partitions\n", info->replica_count, info->partition_count);
  }
  printf("Libraries  the CUDA driver");
  for (size_t i = 0; i < info->library_count; i++) printf(", %s", info->libraries[i]);
  printf("\nMemory     inputs %s, outputs %s, constants %s, temporaries %s\n",
         format_bytes(info->input_bytes), format_bytes(info->output_bytes),
         format_bytes(info->constant_bytes), format_bytes(info->temporary_bytes));
  if (info->weight_count)
    printf("Weights    %zu, %s\n", info->weight_count, format_bytes(info->weight_bytes));
}

static void print_passes(const xrt_program *program) {
  const xrt_program_info *info = xrt_program_get_info(program);
  if (info->missing) return;
  printf("\nPasses             operations  bytes moved\n");
  const xrt_pass_info *pass;
  for (size_t i = 0; (pass = xrt_program_get_pass(program, i)); i++) {
    printf("  %-16s %10" PRIu64 "  %11s%s%s\n", pass->name, pass->operations, format_bytes(pass->bytes),
           *pass->summary ? "  " : "", pass->summary);
  }
  if (info->rewritten_weight_bytes == info->weight_bytes &&
      info->rewritten_temporary_bytes == info->temporary_bytes)
    return;
  printf("  With graphs the device holds weights %s, temporaries %s\n",
         format_bytes(info->rewritten_weight_bytes), format_bytes(info->rewritten_temporary_bytes));
}

static bool is_row_major(const xrt_tensor_info *tensor) {
  for (size_t i = 0; i < tensor->rank; i++) {
    if (tensor->minor_to_major[i] != (int64_t)(tensor->rank - 1 - i)) return false;
  }
  return true;
}

static int widen(int width, const char *text) {
  size_t length = strlen(text);
  return length > (size_t)width && length <= MAX_COLUMN_WIDTH ? (int)length : width;
}

static void print_tensors(const char *title, signature tensors, const char *alias_verb, signature others) {
  int name_width = 0, type_width = 0;
  for (size_t i = 0; i < tensors.count; i++) {
    name_width = widen(name_width, tensors.tensors[i]->name);
    type_width = widen(type_width, format_tensor(tensors.tensors[i]));
  }
  printf("\n%s (%zu)\n", title, tensors.count);
  for (size_t i = 0; i < tensors.count; i++) {
    const xrt_tensor_info *tensor = tensors.tensors[i];
    printf("%5zu  %-*s  %-*s  %9s", i, name_width, printable(tensor->name), type_width, format_tensor(tensor),
           format_bytes(tensor->size));
    if (!is_row_major(tensor))
      printf("  minor to major {%s}", format_numbers(tensor->minor_to_major, tensor->rank));
    if (tensor->element_bits < 8 && tensor_has_array(tensor)) printf("  packed");
    if (tensor->memory == XRT_MEMORY_PINNED_HOST) printf("  in pinned host memory");
    if (tensor->alias >= 0) printf("  %s %s", alias_verb, printable(others.tensors[tensor->alias]->name));
    printf("\n");
  }
}

static void print_thunk(const xrt_thunk_info *thunk, size_t index, int indent) {
  printf("%5zu  %*s%s", index, indent, "", thunk->kind);
  if (thunk->annotation && *thunk->annotation) printf("  %s", printable(thunk->annotation));
  if (thunk->detail && *thunk->detail) printf("  (%s)", printable(thunk->detail));
  if (thunk->rewrite) printf("  [%s]", thunk->rewrite);
  if (thunk->host_reason) {
    printf("  [needs the host: %s]", printable(thunk->host_reason));
  } else if (thunk->graph_reason) {
    printf("  [between graphs: %s]", printable(thunk->graph_reason));
  }
  printf("\n");
}

/* Prints the children of `parent`, and returns the number of the thunk after them. */
static size_t print_children(const xrt_program *program, int64_t parent, int indent) {
  size_t index = (size_t)(parent + 1);
  for (size_t branch = SIZE_MAX; thunk_is_child(program, index, parent);) {
    const xrt_thunk_info *thunk = xrt_program_get_thunk(program, index);
    const char *heading = thunk_branch_name(program, thunk);
    if (heading && thunk->branch != branch) printf("%*s%s:\n", 7 + indent, "", heading);
    branch = thunk->branch;
    int own_indent = heading ? indent + 2 : indent;
    print_thunk(thunk, index, own_indent);
    index = print_children(program, (int64_t)index, own_indent + 2);
  }
  return index;
}

bool print_program_text(const xrt_program *program) {
  const xrt_program_info *info = xrt_program_get_info(program);
  signature inputs = input_signature(program), outputs = output_signature(program);
  print_overview(info);
  print_tensors("Inputs", inputs, "donated to", outputs);
  print_tensors("Outputs", outputs, "replaces", inputs);
  print_passes(program);
  printf("\nThunks (%zu)\n", info->thunk_count);
  (void)print_children(program, -1, 0);
  return true;
}
