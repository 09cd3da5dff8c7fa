#include "generation.h"

#include <stdlib.h>
#include <string.h>

static bool check_settings(const language *text, const generation_settings *settings, xrt_error *error) {
  if (!settings->prompt_count && text->empty_prompt == NO_TOKEN) {
    return language_fail(error, XRT_INVALID_ARGUMENT, "the prompt is empty");
  }
  if (settings->prompt_count >= text->context) {
    return language_fail(error, XRT_INVALID_ARGUMENT,
                         "the prompt has %zu tokens, and the model's maximum context length is %zu tokens, "
                         "including the answer",
                         settings->prompt_count, text->context);
  }
  for (size_t i = 0; i < settings->prompt_count; i++) {
    if (vocabulary_has(text->tables, settings->prompt[i])) continue;
    return language_fail(error, XRT_INVALID_ARGUMENT, "the prompt has the token %d, and the last is %zu",
                         settings->prompt[i], text->tables->count - 1);
  }
  return true;
}

static bool copy_settings(generation *self, const generation_settings *given) {
  generation_settings *own = &self->settings;
  *own = *given;
  if (!own->prompt_count) {
    own->prompt = &self->text->empty_prompt;
    own->prompt_count = 1;
  }
  size_t room = self->text->context - own->prompt_count, key_size = own->cache_key.size;
  if (own->max_tokens > room) own->max_tokens = room;
  /* One block has the answer's tokens, the prompt and the key. */
  self->tokens = malloc((own->max_tokens + own->prompt_count) * sizeof *self->tokens + key_size);
  self->text_ends = malloc(own->max_tokens * sizeof *self->text_ends);
  if (!self->tokens || !self->text_ends) return false;
  int32_t *prompt = self->tokens + own->max_tokens;
  own->prompt = memcpy(prompt, own->prompt, own->prompt_count * sizeof *prompt);
  own->cache_key.data = key_size ? memcpy(prompt + own->prompt_count, own->cache_key.data, key_size) : "";

  own->stops = NULL;
  own->stop_count = 0;
  for (size_t i = 0; i < given->stop_count; i++) {
    if (!answer_text_add_stop(&self->answer, given->stops[i])) return false;
  }
  self->answer.skips_space = own->is_message && self->text->skips_space;
  return true;
}

generation *generation_create(const language *text, const generation_settings *settings, int64_t timeout_ms,
                              xrt_error *error) {
  if (!check_settings(text, settings, error)) return NULL;
  generation *self = calloc(1, sizeof *self);
  if (self) {
    self->text = text;
    self->queue_deadline = timeout_ms ? settings->arrival + timeout_ms * MILLISECOND : INT64_MAX;
    (void)pthread_mutex_init(&self->lock, NULL);
    (void)sem_init(&self->changed, 0, 0);
    if (copy_settings(self, settings)) return self;
    generation_destroy(self);
  }
  language_fail_for_memory(error);
  return NULL;
}

void generation_destroy(generation *self) {
  (void)sem_destroy(&self->changed);
  (void)pthread_mutex_destroy(&self->lock);
  answer_text_release(&self->answer);
  free(self->tokens);
  free(self->text_ends);
  free(self->read_text.data);
  free(self);
}

/* ---- The generator's side ---- */

void generation_note_start(generation *self, size_t cached_count) {
  (void)pthread_mutex_lock(&self->lock);
  self->has_started = true;
  self->cached_count = cached_count;
  (void)pthread_mutex_unlock(&self->lock);
}

/* A special token adds no text, so a stop string that spells it would never be found. */
static bool is_named_by_stop(const generation *self, int32_t token) {
  const vocabulary *tables = self->text->tables;
  if (string_table_get(&tables->texts, token).size) return false;
  text_view name = string_table_get(&tables->spellings, token);
  for (size_t i = 0; i < self->answer.stop_count; i++) {
    const stop_matcher *stop = &self->answer.stops[i];
    if (stop->size == name.size && memcmp(stop->text, name.data, name.size) == 0) return true;
  }
  return false;
}

static bool is_stop_token(const generation *self, int32_t token) {
  if (is_named_by_stop(self, token)) return true;
  const token_list *stops = &self->text->stop_tokens;
  for (size_t i = 0; i < stops->count; i++) {
    if (stops->data[i] == token) return !self->settings.ignores_stop_tokens;
  }
  return false;
}

static bool append_token(generation *self, int32_t token) {
  if (!vocabulary_has(self->text->tables, token)) {
    return language_fail(&self->failure, XRT_MALFORMED, "the model gave %d, which is not a token", token);
  }
  bool is_stop = is_stop_token(self, token), is_last = self->token_count + 1 == self->settings.max_tokens;
  if ((!is_stop && !answer_text_append(&self->answer, string_table_get(&self->text->tables->texts, token))) ||
      ((is_stop || is_last) && !answer_text_finish(&self->answer))) {
    return language_fail_for_memory(&self->failure);
  }
  self->tokens[self->token_count] = token;
  self->text_ends[self->token_count++] = self->answer.visible;
  self->finish = is_stop || self->answer.is_stopped ? FINISH_STOP : is_last ? FINISH_LENGTH : FINISH_NONE;
  return !self->finish;
}

static void unlock_and_wake(generation *self, bool has_ended) {
  bool wakes = self->is_awaited && (has_ended || self->awaited == READ_TOKEN);
  if (wakes) self->is_awaited = false;
  (void)pthread_mutex_unlock(&self->lock);
  if (wakes) (void)sem_post(&self->changed);
}

bool generation_add_token(generation *self, int32_t token) {
  (void)pthread_mutex_lock(&self->lock);
  bool goes_on = append_token(self, token);
  unlock_and_wake(self, !goes_on);
  return goes_on;
}

void generation_fail(generation *self, const xrt_error *error) {
  (void)pthread_mutex_lock(&self->lock);
  self->failure = *error;
  unlock_and_wake(self, true);
}

static const xrt_error cancelled = {.status = XRT_CANCELLED, .message = "the request was cancelled"};

void generation_note_cancel(generation *self) {
  generation_fail(self, &cancelled);
}

/* ---- The reader's side ---- */

/* In the queue, a request watches its own limits. In a slot, the generator looks at them after each step. */
static void sleep_until_changed(generation *self) {
  enum { QUEUE_CHECK_INTERVAL = 50 * MILLISECOND };
  bool has_started = self->has_started;
  self->is_awaited = true;
  (void)pthread_mutex_unlock(&self->lock);
  if (has_started) {
    (void)sem_wait(&self->changed);
  } else {
    struct timespec time;
    (void)clock_gettime(CLOCK_REALTIME, &time);
    time = clock_timespec(time.tv_sec * (int64_t)SECOND + time.tv_nsec + QUEUE_CHECK_INTERVAL);
    (void)sem_timedwait(&self->changed, &time);
  }
  (void)pthread_mutex_lock(&self->lock);
  self->is_awaited = false;
}

static bool wait_for(generation *self, read_extent extent, xrt_error *error) {
  self->awaited = extent;
  while (!self->finish && (extent == READ_ALL || self->read_count == self->token_count)) {
    if (self->failure.status != XRT_OK || generation_is_cancelled(self)) {
      *error = self->failure.status != XRT_OK ? self->failure : cancelled;
      return false;
    }
    if (!self->has_started && clock_now() >= self->queue_deadline) {
      return language_fail(error, XRT_TIMEOUT, "no slot of the model became free in time");
    }
    sleep_until_changed(self);
  }
  return true;
}

static bool take_update(generation *self, read_extent extent, generation_update *out, xrt_error *error) {
  size_t first = self->read_count, end = extent == READ_ALL ? self->token_count : first + 1;
  text_view text = text_slice(byte_buffer_view(&self->answer.text), first ? self->text_ends[first - 1] : 0,
                              self->text_ends[end - 1]);
  self->read_text.size = 0;
  if (!byte_buffer_append(&self->read_text, text)) return language_fail_for_memory(error);
  self->read_count = end;
  *out = (generation_update){.text = byte_buffer_view(&self->read_text),
                             .tokens = self->tokens + first,
                             .token_count = end - first,
                             .is_more_ready = end < self->token_count,
                             .finish = end < self->token_count ? FINISH_NONE : self->finish,
                             .cached_count = self->cached_count};
  return true;
}

bool generation_read(generation *self, read_extent extent, generation_update *out_update, xrt_error *error) {
  (void)pthread_mutex_lock(&self->lock);
  bool is_read = wait_for(self, extent, error) && take_update(self, extent, out_update, error);
  (void)pthread_mutex_unlock(&self->lock);
  return is_read;
}
