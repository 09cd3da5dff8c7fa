/* A program's thunks and their dependencies in Graphviz's language. Each nested sequence is a box. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "frontends/cli/base/text.h"
#include "frontends/cli/inspect/thunk_tree.h"
#include "frontends/cli/inspect/views.h"

enum { MAX_LINE_BYTES = 48 };

/* One line of a quoted label, cut short if it is long. */
static void print_line(const char *raw) {
  if (!raw || !*raw) return;
  const char *text = printable(raw), *at = text;
  for (; *at && (at - text < MAX_LINE_BYTES || (*at & 0xc0) == 0x80); at++) {
    if (*at == '"' || *at == '\\') putchar('\\');
    putchar(*at);
    if (*at == '&') printf("amp;");
  }
  printf("%s\\n", *at ? "..." : "");
}

static const char *color_of(const xrt_thunk_info *thunk, bool has_children) {
  if (thunk->host_reason) return "#f8c9c4";
  if (thunk->graph_reason) return "#fde2b8";
  if (has_children) return "#e3d7f4";
  return strstr(thunk->kind, "kernel") ? "#d6e6f7" : "#d8eed3";
}

static void print_node(const xrt_program *program, size_t index) {
  const xrt_thunk_info *thunk = xrt_program_get_thunk(program, index);
  bool has_children = thunk_is_child(program, index + 1, (int64_t)index);
  printf("  t%zu [fillcolor=\"%s\", label=\"%zu  ", index, color_of(thunk, has_children), index);
  print_line(thunk->kind);
  print_line(thunk->annotation);
  print_line(thunk->detail);
  print_line(thunk->host_reason ? thunk->host_reason : thunk->graph_reason);
  print_line(thunk->rewrite);
  printf("\"];\n");
}

/* Prints the children of `parent`, and returns the number of the thunk after them. */
static size_t print_children(const xrt_program *program, int64_t parent) {
  size_t index = (size_t)(parent + 1);
  while (thunk_is_child(program, index, parent)) {
    const xrt_thunk_info *first = xrt_program_get_thunk(program, index);
    size_t first_index = index;
    if (parent >= 0) {
      printf("  subgraph cluster%zu {\n  labeljust=l; label=\"", index);
      print_line(thunk_branch_name(program, first));
      printf("\";\n");
    }
    while (thunk_is_child(program, index, parent) &&
           xrt_program_get_thunk(program, index)->branch == first->branch) {
      print_node(program, index);
      index = print_children(program, (int64_t)index);
    }
    if (parent < 0) continue;
    printf("  }\n  t%" PRId64 " -> t%zu [lhead=cluster%zu, style=dashed, minlen=2];\n", parent, first_index,
           first_index);
  }
  return index;
}

bool print_program_dot(const xrt_program *program) {
  printf(
      "digraph thunks {\n"
      "  graph [compound=true, fontname=Helvetica, fontsize=11, labelloc=t, ranksep=0.3, style=rounded, "
      "color=\"#8a8a8a\", label=\"");
  print_line(xrt_program_get_info(program)->name);
  printf(
      "\"];\n"
      "  node [shape=box, style=\"rounded,filled\", fontname=Helvetica, fontsize=10, color=\"#8a8a8a\"];\n"
      "  edge [color=\"#555555\", arrowsize=0.7];\n");
  (void)print_children(program, -1);
  const xrt_thunk_info *thunk;
  for (size_t index = 0; (thunk = xrt_program_get_thunk(program, index)); index++) {
    for (size_t i = 0; i < thunk->dependency_count; i++)
      printf("  t%zu -> t%zu;\n", thunk->dependencies[i], index);
  }
  printf("}\n");
  return true;
}
