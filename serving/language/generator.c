#include "generator.h"

#include <stdlib.h>
#include <string.h>

#include "generation.h"
#include "serving/metrics.h"
#include "slots.h"

/* One step runs while the next waits behind it, so the device never waits for the host. */
enum { PIPELINE_DEPTH = 2 };

typedef struct queued_step {
  step work;
  uint64_t *tickets; /* For each output, that of the request that it is for, or 0. */
  xrt_request *request;
} queued_step;

typedef struct replica {
  generator *parent;
  xrt_state *state;
  slot *slots;
  size_t used_count;
  pthread_cond_t has_work;
  pthread_t thread;
  bool has_thread;
  /* The rest is its thread's. */
  queued_step steps[PIPELINE_DEPTH];
  size_t oldest, queued_count;
  size_t next_to_fill; /* Prompts take turns, so that a short one does not wait for a long one. */
  bool was_prefill;
} replica;

struct generator {
  xrt_runner *runner;
  const language *text;
  generator_options options;
  function_metrics unread_metrics; /* For a caller that wants none. */
  step_functions functions;
  replica *replicas;
  size_t replica_count;

  pthread_mutex_t lock; /* For the queue and all slots. It is never held during a call of the runner. */
  slot *slots;          /* By replica. */
  size_t slot_count, used_count;
  generation *first_waiting, **queue_end;
  size_t waiting_count;
  uint64_t last_ticket;
  bool is_stopping;
};

/* ---- The queue and the slots. All this runs under the lock. ---- */

static replica *replica_of(const generator *self, const slot *place) {
  return &self->replicas[(size_t)(place - self->slots) / self->functions.slot_count];
}

static void enqueue(generator *self, generation *request) {
  request->link = self->queue_end;
  *self->queue_end = request;
  self->queue_end = &request->next;
  self->waiting_count++;
  self->options.metrics->queued++;
}

static void dequeue(generator *self, generation *request) {
  *request->link = request->next;
  *(request->next ? &request->next->link : &self->queue_end) = request->link;
  request->link = NULL;
  self->waiting_count--;
  self->options.metrics->queued--;
}

/* The width of the cheapest decode step that has this slot. */
static size_t least_width(const generator *self, const slot *place) {
  step_shape least = {(size_t)(place - replica_of(self, place)->slots) + 1, 1};
  return steps_choose_decode(&self->functions, least).width;
}

/* Spreads requests over replicas, keeps steps narrow, and overwrites the oldest conversation. */
static bool is_better_to_overwrite(const generator *self, const slot *a, const slot *b) {
  size_t load_a = replica_of(self, a)->used_count, load_b = replica_of(self, b)->used_count;
  if (load_a != load_b) return load_a < load_b;
  size_t width_a = least_width(self, a), width_b = least_width(self, b);
  return width_a != width_b ? width_a < width_b : a->ticket < b->ticket;
}

static slot *choose_slot(const generator *self, const generation_settings *settings) {
  slot *spare = NULL, *warmest = NULL;
  size_t most_reused = 0;
  for (slot *each = self->slots; each < self->slots + self->slot_count; each++) {
    if (each->owner) continue;
    if (!spare || is_better_to_overwrite(self, each, spare)) spare = each;
    size_t reused = slot_reusable_count(each, self->text, settings);
    /* A few common tokens are no reason to overwrite a recent conversation. */
    if (reused > most_reused && (!each->key_size || 2 * reused >= each->prompt_count)) {
      warmest = each;
      most_reused = reused;
    }
  }
  return warmest ? warmest : spare;
}

static void admit_waiting(generator *self) {
  function_metrics *metrics = self->options.metrics;
  while (self->first_waiting && self->used_count < self->slot_count) {
    generation *request = self->first_waiting;
    dequeue(self, request);
    if (generation_is_cancelled(request)) continue;
    slot *place = request->slot = choose_slot(self, &request->settings);
    size_t reused = slot_reusable_count(place, self->text, &request->settings);
    slot_assign(place, &request->settings, reused);
    place->owner = request;
    place->ticket = ++self->last_ticket;
    generation_note_start(request, reused);
    self->used_count++;
    replica_of(self, place)->used_count++;
    (void)pthread_cond_signal(&replica_of(self, place)->has_work);
    metrics->used_slots++;
    metrics->prompt_tokens += place->prompt_count;
    metrics->cached_tokens += reused;
    histogram_add(&metrics->queue_time, clock_now() - request->settings.arrival);
  }
}

static void vacate(generator *self, slot *place) {
  place->owner->slot = NULL;
  place->owner = NULL;
  self->used_count--;
  replica_of(self, place)->used_count--;
  self->options.metrics->used_slots--;
}

/* ---- Planning steps, and taking their tokens. This too runs under the lock. ---- */

static bool plan_prefill(replica *self, queued_step *planned) {
  const step_functions *functions = &self->parent->functions;
  for (size_t i = 0; i < functions->slot_count; i++) {
    size_t index = (self->next_to_fill + i) % functions->slot_count;
    slot *place = &self->slots[index];
    if (!place->owner || place->filled_count >= place->prompt_count) continue;
    step *work = &planned->work;
    size_t start = place->filled_count, remaining = place->prompt_count - start;
    work->is_prefill = true;
    work->shape = steps_choose_prefill(functions, start, remaining);
    size_t count = remaining < work->shape.width ? remaining : work->shape.width;
    memcpy(work->inputs, place->tokens + start, count * sizeof *work->inputs);
    memset(work->inputs + count, 0, (work->shape.width - count) * sizeof *work->inputs);
    work->slot = (int32_t)index;
    work->start = (int32_t)start;
    work->count = (int32_t)count;
    work->settings = place->owner->settings.sampling;
    planned->tickets[0] = count == remaining ? place->ticket : 0;
    place->filled_count += count;
    self->next_to_fill = index + 1;
    return true;
  }
  return false;
}

static bool plan_decode(replica *self, queued_step *planned) {
  const step_functions *functions = &self->parent->functions;
  step_shape least = {0};
  for (size_t i = 0; i < functions->slot_count; i++) {
    slot *place = &self->slots[i];
    bool takes_part = place->owner && place->filled_count >= place->prompt_count &&
                      place->filled_count + 1 < place->prompt_count + place->owner->settings.max_tokens;
    planned->work.inputs[i] = takes_part ? (int32_t)place->filled_count++ : -1;
    planned->tickets[i] = takes_part ? place->ticket : 0;
    if (!takes_part) continue;
    least.width = i + 1;
    if (place->filled_count > least.length) least.length = place->filled_count;
  }
  planned->work.is_prefill = false;
  planned->work.shape = steps_choose_decode(functions, least);
  return least.width > 0;
}

/* Chunks and decode steps take turns, so that neither kind stalls the other. */
static bool plan_step(replica *self, queued_step *planned) {
  bool is_planned = self->was_prefill ? plan_decode(self, planned) || plan_prefill(self, planned)
                                      : plan_prefill(self, planned) || plan_decode(self, planned);
  self->was_prefill = is_planned && planned->work.is_prefill;
  return is_planned;
}

static void take_token(generator *self, slot *place, int32_t token, int64_t now) {
  generation *request = place->owner;
  function_metrics *metrics = self->options.metrics;
  if (request->token_count) {
    histogram_add(&metrics->token_time, now - request->last_token_time);
  } else {
    histogram_add(&metrics->first_token_time, now - request->settings.arrival);
  }
  request->last_token_time = now;
  metrics->new_tokens++;
  bool goes_on = generation_add_token(request, token);
  if (request->failure.status == XRT_OK) place->tokens[place->token_count++] = token;
  /* The last token may be a stop token, or end in half a character, and the next turn then lacks it. */
  bool is_whole = (goes_on || request->token_count == 1) && !answer_text_holds_back(&request->answer);
  if (is_whole) place->shown_count = place->token_count;
  if (!goes_on) vacate(self, place);
}

static void take_tokens(replica *self, const queued_step *done) {
  const step *work = &done->work;
  slot *first = self->slots + (work->is_prefill ? work->slot : 0);
  int64_t now = clock_now();
  for (size_t i = 0; i < (work->is_prefill ? 1 : work->shape.width); i++) {
    if (first[i].owner && first[i].ticket == done->tickets[i]) {
      take_token(self->parent, &first[i], work->outputs[i], now);
    }
  }
}

/* ---- A replica's thread ---- */

static bool submit_step(replica *self, queued_step *planned, xrt_error *error) {
  generator *parent = self->parent;
  /* A step's time includes its wait for the one before it. */
  int64_t timeout_ms = PIPELINE_DEPTH * parent->options.timeout_ms;
  xrt_call call = {.struct_size = sizeof call, .state = self->state, .timeout_ms = timeout_ms};
  (void)pthread_mutex_unlock(&parent->lock);
  xrt_status status =
      steps_submit(&parent->functions, parent->runner, call, &planned->work, &planned->request, error);
  (void)pthread_mutex_lock(&parent->lock);
  self->queued_count += status == XRT_OK;
  return status == XRT_OK;
}

/* Waits for the oldest step, without the lock. */
static bool finish_step(replica *self, xrt_error *error) {
  xrt_request *request = self->steps[self->oldest].request;
  self->oldest = (self->oldest + 1) % PIPELINE_DEPTH;
  self->queued_count--;
  (void)pthread_mutex_unlock(&self->parent->lock);
  xrt_status status = xrt_request_wait(request, XRT_FOREVER, error);
  xrt_request_release(request);
  (void)pthread_mutex_lock(&self->parent->lock);
  return status == XRT_OK;
}

static void discard_steps(replica *self) {
  xrt_error ignored;
  while (self->queued_count) {
    xrt_request_cancel(self->steps[self->oldest].request);
    (void)finish_step(self, &ignored);
  }
}

/* A step that fails leaves the whole cache undefined. */
static void recover(replica *self, const xrt_error *cause) {
  generator *parent = self->parent;
  for (slot *each = self->slots; each < self->slots + parent->functions.slot_count; each++) {
    slot_forget(each);
    if (!each->owner) continue;
    generation_fail(each->owner, cause);
    vacate(parent, each);
  }
  discard_steps(self);
  (void)pthread_mutex_unlock(&parent->lock);
  /* If this fails, so does the next step, which reports it. */
  xrt_status ignored = xrt_state_reset(self->state, NULL);
  (void)ignored;
  (void)pthread_mutex_lock(&parent->lock);
}

static void *run_replica(void *user) {
  replica *self = user;
  generator *parent = self->parent;
  xrt_error error;
  (void)pthread_mutex_lock(&parent->lock);
  while (!parent->is_stopping) {
    for (slot *each = self->slots; each < self->slots + parent->functions.slot_count; each++) {
      if (!each->owner || !generation_is_cancelled(each->owner)) continue;
      generation_note_cancel(each->owner);
      vacate(parent, each);
    }
    admit_waiting(parent);
    queued_step *oldest = &self->steps[self->oldest];
    queued_step *next = &self->steps[(self->oldest + self->queued_count) % PIPELINE_DEPTH];
    if (self->queued_count < PIPELINE_DEPTH && plan_step(self, next)) {
      if (!submit_step(self, next, &error)) recover(self, &error);
    } else if (!self->queued_count) {
      (void)pthread_cond_wait(&self->has_work, &parent->lock);
    } else if (finish_step(self, &error)) {
      take_tokens(self, oldest);
    } else {
      recover(self, &error);
    }
  }
  discard_steps(self);
  (void)pthread_mutex_unlock(&parent->lock);
  return NULL;
}

/* ---- Requests ---- */

generation *generator_start(generator *self, const generation_settings *settings, xrt_error *error) {
  generation *request = generation_create(self->text, settings, self->options.timeout_ms, error);
  if (!request) return NULL;
  (void)pthread_mutex_lock(&self->lock);
  enqueue(self, request);
  admit_waiting(self);
  bool is_refused = request->link && self->waiting_count > self->options.max_queue;
  if (is_refused) dequeue(self, request);
  (void)pthread_mutex_unlock(&self->lock);
  if (!is_refused) return request;
  generation_destroy(request);
  language_fail(error, XRT_BUSY, "all %zu slots are in use, and the queue of %zu is full", self->slot_count,
                self->options.max_queue);
  return NULL;
}

void generator_release(generator *self, generation *used) {
  if (!used) return;
  (void)pthread_mutex_lock(&self->lock);
  if (used->link) dequeue(self, used);
  if (used->slot) vacate(self, used->slot);
  admit_waiting(self);
  (void)pthread_mutex_unlock(&self->lock);
  generation_destroy(used);
}

/* ---- Lifetime ---- */

static bool allocate_replica(replica *self) {
  const step_functions *functions = &self->parent->functions;
  size_t slot_count = functions->slot_count;
  for (size_t i = 0; i < slot_count; i++) {
    self->slots[i].tokens = calloc(self->parent->text->context, sizeof *self->slots[i].tokens);
    if (!self->slots[i].tokens) return false;
  }
  for (queued_step *each = self->steps; each < self->steps + PIPELINE_DEPTH; each++) {
    each->work.inputs = calloc(slot_count + functions->max_chunk, sizeof *each->work.inputs);
    each->work.outputs = calloc(slot_count, sizeof *each->work.outputs);
    each->tickets = calloc(slot_count, sizeof *each->tickets);
    if (!each->work.inputs || !each->work.outputs || !each->tickets) return false;
  }
  return true;
}

static bool start_replica(replica *self, xrt_error *error) {
  if (!allocate_replica(self)) return language_fail_for_memory(error);
  if (xrt_state_create(self->parent->runner, &self->state, error) != XRT_OK) {
    return language_fail(error, error->status, "cannot make the cache of %zu slots of %zu tokens: %s",
                         self->parent->functions.slot_count, self->parent->text->context, error->message);
  }
  int code = pthread_create(&self->thread, NULL, run_replica, self);
  self->has_thread = code == 0;
  return self->has_thread ||
         language_fail(error, XRT_OUT_OF_MEMORY, "cannot start a thread: %s", strerror(code));
}

static bool start(generator *self, xrt_error *error) {
  const xrt_runner_info *info = xrt_runner_get_info(self->runner);
  if (!steps_init(&self->functions, info->model, self->text->context, error)) return false;
  self->replicas = calloc(info->replica_count, sizeof *self->replicas);
  self->slots = calloc(info->replica_count * self->functions.slot_count, sizeof *self->slots);
  if (!self->replicas || !self->slots) return language_fail_for_memory(error);
  self->replica_count = info->replica_count;
  self->slot_count = info->replica_count * self->functions.slot_count;
  self->options.metrics->slots += self->slot_count;
  for (size_t i = 0; i < self->replica_count; i++) {
    self->replicas[i] = (replica){.parent = self, .slots = self->slots + i * self->functions.slot_count};
    (void)pthread_cond_init(&self->replicas[i].has_work, NULL);
  }
  for (size_t i = 0; i < self->replica_count; i++) {
    if (!start_replica(&self->replicas[i], error)) return false;
  }
  return true;
}

generator *generator_create(xrt_runner *runner, const language *text, const generator_options *options,
                            xrt_error *error) {
  generator *self = malloc(sizeof *self);
  if (!self) {
    language_fail_for_memory(error);
    return NULL;
  }
  *self = (generator){.runner = runner, .text = text, .options = *options, .queue_end = &self->first_waiting};
  if (!options->metrics) self->options.metrics = &self->unread_metrics;
  (void)pthread_mutex_init(&self->lock, NULL);
  if (start(self, error)) return self;
  generator_destroy(self);
  return NULL;
}

static void stop_replica(replica *self) {
  (void)pthread_cond_signal(&self->has_work);
  if (self->has_thread) (void)pthread_join(self->thread, NULL);
  (void)pthread_cond_destroy(&self->has_work);
  xrt_state_destroy(self->state);
  for (queued_step *each = self->steps; each < self->steps + PIPELINE_DEPTH; each++) {
    free(each->work.inputs);
    free(each->work.outputs);
    free(each->tickets);
  }
}

void generator_destroy(generator *self) {
  if (!self) return;
  (void)pthread_mutex_lock(&self->lock);
  self->is_stopping = true;
  (void)pthread_mutex_unlock(&self->lock);
  for (size_t i = 0; i < self->replica_count; i++) stop_replica(&self->replicas[i]);
  for (size_t i = 0; i < self->slot_count; i++) free(self->slots[i].tokens);
  self->options.metrics->slots -= self->slot_count;
  (void)pthread_mutex_destroy(&self->lock);
  steps_release(&self->functions);
  free(self->replicas);
  free(self->slots);
  free(self);
}
