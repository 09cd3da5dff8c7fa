/* Where a description goes: its text to stdout and, with --proto, its message to a file. */
#pragma once

#include <argp.h>
#include <xrt.h>

/* The --proto option. Its input is a `const char *`, which gets the path. */
extern const struct argp proto_argp;

/* Takes over the description. The path may be NULL. */
bool description_output(xrt_description *description, const char *proto_path);
