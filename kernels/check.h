/* The argument of the kernel in check.cu. Addresses are the device's. */
#pragma once

#include <stdint.h>

enum { XRT_CHECK_THREADS = 128 };

/* The kernel adds to these, which start at zero. */
typedef struct {
  unsigned long long checksum;
  unsigned long long nans, infinities;
  unsigned long long first_inverted; /* ~index of the first word that was counted. */
} xrt_check_totals;

/* A word is classified by its bits under the mask. 0 matches nothing. */
typedef struct {
  uint64_t mask, lowest_nan, highest_nan, infinity;
} xrt_float_classes;

typedef struct {
  uint64_t words, count, word_size; /* 1, 2, 4 or 8 bytes each. */
  uint64_t earlier;                 /* A copy from before the thunk. Only changed words are classified. */
  uint64_t totals;
  xrt_float_classes classes;
} xrt_check_pass;
