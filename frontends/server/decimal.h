/* Numbers as text, through C++'s to_chars, which is several times as fast as printf. */
#pragma once

#include <stdint.h>

enum { MAX_DECIMAL_LENGTH = 24 };

/* These write what printf's "%.*g" and "%llu" would, with no terminator, and return the end. */
char *decimal_from_real(char *text, double value, int digits);
char *decimal_from_unsigned(char *text, uint64_t value);
