#include "emulator/driver/clock.h"

CUresult clock_extend(vector_clock *clock, size_t count) {
  if (count <= clock->count) return CUDA_SUCCESS;
  uint64_t *ticks = realloc(clock->ticks, count * sizeof *ticks);
  if (!ticks) return fail_host_memory();
  memset(ticks + clock->count, 0, (count - clock->count) * sizeof *ticks);
  *clock = (vector_clock){ticks, count};
  return CUDA_SUCCESS;
}

CUresult clock_join(vector_clock *clock, const vector_clock *other) {
  TRY(clock_extend(clock, other->count));
  for (size_t chain = 0; chain < other->count; chain++) {
    if (clock->ticks[chain] < other->ticks[chain]) clock->ticks[chain] = other->ticks[chain];
  }
  return CUDA_SUCCESS;
}

void clock_free(vector_clock *clock) {
  free(clock->ticks);
  *clock = (vector_clock){0};
}
