#include <charconv>
#include <cstdint>

extern "C" {
#include "frontends/server/decimal.h"
}

char *decimal_from_real(char *text, double value, int digits) {
  return std::to_chars(text, text + MAX_DECIMAL_LENGTH, value, std::chars_format::general, digits).ptr;
}

char *decimal_from_unsigned(char *text, uint64_t value) {
  return std::to_chars(text, text + MAX_DECIMAL_LENGTH, value).ptr;
}
