/* What this process has cost. */
#pragma once

#include <stdint.h>
#include <time.h>

static inline uint64_t read_clock_ns(clockid_t clock) {
  struct timespec now;
  (void)clock_gettime(clock, &now);
  return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

/* Call first in main. */
void process_note_start(void);
/* Includes the time that the kernel and the dynamic loader took before main. */
double process_age_ms(void);
/* 0 if the system does not tell. */
uint64_t process_peak_rss_kb(void);
