/* Safetensors files, which libxrt reads. */
#pragma once

#include "frontends/cli/arrays/stored_array.h"

bool safetensors_list(const char *path, stored_arrays *arrays);
bool safetensors_check(const char *path, const array_list *arrays);
bool safetensors_write(FILE *file, const array_list *arrays);
