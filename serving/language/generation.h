/* One request, between the generator's thread that writes it and the thread that reads it. */
#pragma once

#include <pthread.h>
#include <semaphore.h>

#include "serving/clock.h"
#include "serving/language/generator.h"

struct generation {
  /* These never change. */
  const language *text;
  generation_settings settings; /* With its own prompt and key, no stops, and a max_tokens that fits. */
  int64_t queue_deadline;

  /* These are under the generator's lock. */
  generation *next, **link; /* In the queue, if `link` is set. */
  struct slot *slot;
  int64_t last_token_time;

  /* These are under its own, which is taken after the generator's. */
  pthread_mutex_t lock;
  sem_t changed; /* A condition would cost another system call for each token. */
  bool is_awaited;
  read_extent awaited;

  /* Only a holder of both locks changes these. */
  bool has_started;
  size_t cached_count;
  answer_text answer;
  int32_t *tokens;
  size_t *text_ends; /* For each token, how much text was visible after it. */
  size_t token_count;
  finish_reason finish;
  xrt_error failure;

  /* These are the reader's. */
  size_t read_count;
  byte_buffer read_text;
};

generation *generation_create(const language *text, const generation_settings *settings, int64_t timeout_ms,
                              xrt_error *error);
void generation_destroy(generation *self);

static inline bool generation_is_cancelled(const generation *self) {
  return self->settings.is_cancelled &&
         atomic_load_explicit(self->settings.is_cancelled, memory_order_relaxed);
}

void generation_note_start(generation *self, size_t cached_count);
/* Returns whether the generation goes on. */
bool generation_add_token(generation *self, int32_t token);
void generation_note_cancel(generation *self);
void generation_fail(generation *self, const xrt_error *error);
