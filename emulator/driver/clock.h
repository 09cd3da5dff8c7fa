/* Vector clocks. A chain is a sequence of actions, each after the one before, numbered from 1. So one tick
 * for each chain names all that has happened before something. */
#ifndef XRT_EMULATOR_DRIVER_CLOCK_H
#define XRT_EMULATOR_DRIVER_CLOCK_H

#include "emulator/driver/base.h"

typedef struct {
  uint64_t *ticks;
  size_t count;
} vector_clock;

static inline uint64_t clock_tick(const vector_clock *clock, size_t chain) {
  return chain < clock->count ? clock->ticks[chain] : 0;
}

/* Makes room for `count` chains. */
CUresult clock_extend(vector_clock *clock, size_t count);
CUresult clock_join(vector_clock *clock, const vector_clock *other);
void clock_free(vector_clock *clock);

#endif
