/* The ways in which `xrt inspect` prints a program. */
#pragma once

#include <xrt.h>

typedef bool program_view(const xrt_program *program);

program_view print_program_text;
program_view print_program_json;
program_view print_program_dot;

/* Lists a model's functions and their sizes, and says which of them the program is. */
void print_functions(const xrt_model *model, const xrt_program *shown);
