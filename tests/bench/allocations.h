/* Counts the heap allocations of all threads. */
#ifndef XRT_TESTS_BENCH_ALLOCATIONS_H
#define XRT_TESTS_BENCH_ALLOCATIONS_H

#include <stdint.h>

void allocations_start_counting(void);
uint64_t allocations_counted(void);

#endif
