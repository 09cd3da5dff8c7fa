#include "serving/sequences.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "serving/metrics.h"

typedef struct sequence {
  const char *id;
  TAILQ_ENTRY(sequence) link;
  TAILQ_HEAD(, sequence_turn) turns; /* The first is running. */
  xrt_state *state;                  /* NULL before its start has run, and after its end. */
  int64_t last_use;
  bool is_dropped;
  char text[];
} sequence;

struct sequence_table {
  xrt_runner *runner;
  const serving_options *options;
  pthread_mutex_t lock;
  pthread_cond_t turn_ended;
  void *by_id;
  TAILQ_HEAD(, sequence) by_last_use;
  size_t count;
  /* States are reused and not freed, because freeing device memory waits for every model's work. */
  xrt_state **spare;
  size_t spare_count, state_count; /* `spare` has room for all states. */
};

sequence_table *sequences_create(xrt_runner *runner, const serving_options *options) {
  sequence_table *self = malloc(sizeof *self);
  if (!self) return NULL;
  *self = (sequence_table){.runner = runner, .options = options, .lock = PTHREAD_MUTEX_INITIALIZER};
  condition_init(&self->turn_ended);
  TAILQ_INIT(&self->by_last_use);
  return self;
}

static int compare_ids(const void *a, const void *b) {
  return strcmp(((const sequence *)a)->id, ((const sequence *)b)->id);
}

static sequence *find(sequence_table *self, const char *id) {
  sequence **found = tfind(&(sequence){.id = id}, &self->by_id, compare_ids);
  return found ? *found : NULL;
}

static void keep_spare(sequence_table *self, xrt_state *state) {
  if (state) self->spare[self->spare_count++] = state;
}

static void remove_sequence(sequence_table *self, sequence *gone) {
  tdelete(gone, &self->by_id, compare_ids);
  TAILQ_REMOVE(&self->by_last_use, gone, link);
  keep_spare(self, gone->state);
  free(gone);
  self->count--;
  totals.sequences--;
}

void sequences_destroy(sequence_table *self) {
  if (!self) return;
  while (self->count) remove_sequence(self, TAILQ_FIRST(&self->by_last_use));
  for (size_t i = 0; i < self->spare_count; i++) xrt_state_destroy(self->spare[i]);
  free(self->spare);
  pthread_cond_destroy(&self->turn_ended);
  pthread_mutex_destroy(&self->lock);
  free(self);
}

static void expire(sequence_table *self) {
  int64_t idle_since = clock_now() - (int64_t)self->options->sequence_timeout_ms * MILLISECOND;
  for (sequence *each = TAILQ_FIRST(&self->by_last_use), *next; each && each->last_use < idle_since;
       each = next) {
    next = TAILQ_NEXT(each, link);
    if (TAILQ_EMPTY(&each->turns)) remove_sequence(self, each);
  }
}

static bool fail_as_closed(const sequence_table *self, const char *id, failure *why) {
  return fail(why, FAILURE_INVALID,
              "sequence %s is not open: it was never started, has ended, or expired after %zu ms without a "
              "request. Begin one with sequence_start",
              id, self->options->sequence_timeout_ms);
}

static sequence *add_sequence(sequence_table *self, const char *id, failure *why) {
  if (self->count >= self->options->max_sequences) {
    fail(why, FAILURE_UNAVAILABLE, "the model has %zu open sequences, which is the limit: try again later",
         self->count);
    return NULL;
  }
  sequence *added = calloc(1, sizeof *added + strlen(id) + 1);
  if (added) added->id = strcpy(added->text, id);
  if (!added || !tsearch(added, &self->by_id, compare_ids)) {
    free(added);
    fail_for_memory(why);
    return NULL;
  }
  added->last_use = clock_now();
  TAILQ_INIT(&added->turns);
  TAILQ_INSERT_TAIL(&self->by_last_use, added, link);
  self->count++;
  totals.sequences++;
  return added;
}

static void leave(sequence_table *self, sequence_turn *turn) {
  sequence *owner = turn->sequence;
  TAILQ_REMOVE(&owner->turns, turn, link);
  owner->last_use = clock_now();
  TAILQ_REMOVE(&self->by_last_use, owner, link);
  TAILQ_INSERT_TAIL(&self->by_last_use, owner, link);
  if (!TAILQ_EMPTY(&owner->turns)) {
    pthread_cond_broadcast(&self->turn_ended);
  } else if (!owner->state || owner->is_dropped) {
    remove_sequence(self, owner);
  }
}

/* Gives a start a spare state, or else NULL and room for a new one among the spares. */
static bool choose_state(sequence_table *self, sequence_turn *turn, failure *why) {
  if (!turn->step->is_start) {
    turn->state = turn->sequence->state;
    return turn->state || fail_as_closed(self, turn->step->id, why);
  }
  if (self->spare_count) {
    turn->state = self->spare[--self->spare_count];
    return true;
  }
  xrt_state **spare = reallocarray(self->spare, self->state_count + 1, sizeof *spare);
  if (!spare) return fail_for_memory(why);
  self->spare = spare;
  self->state_count++;
  return true;
}

static bool take_turn(sequence_table *self, const request_limits *limits, sequence_turn *turn, failure *why) {
  const sequence_step *step = turn->step;
  expire(self);
  turn->sequence = find(self, step->id);
  if (!turn->sequence && !step->is_start) return fail_as_closed(self, step->id, why);
  if (!turn->sequence && !(turn->sequence = add_sequence(self, step->id, why))) return false;
  TAILQ_INSERT_TAIL(&turn->sequence->turns, turn, link);
  while (TAILQ_FIRST(&turn->sequence->turns) != turn && limits_check(limits, why)) {
    limits_wait(limits, &self->turn_ended, &self->lock, NO_DEADLINE);
  }
  if (TAILQ_FIRST(&turn->sequence->turns) == turn && choose_state(self, turn, why)) return true;
  leave(self, turn);
  return false;
}

bool sequences_begin_turn(sequence_table *self, const sequence_step *step, const request_limits *limits,
                          sequence_turn *turn, failure *why) {
  *turn = (sequence_turn){.step = step};
  pthread_mutex_lock(&self->lock);
  bool has_turn = take_turn(self, limits, turn, why);
  pthread_mutex_unlock(&self->lock);
  if (!has_turn || !step->is_start) return has_turn;

  xrt_error error;
  xrt_status status = turn->state ? xrt_state_reset(turn->state, &error)
                                  : xrt_state_create(self->runner, &turn->state, &error);
  if (succeeded(status, &error, why)) return true;
  sequences_end_turn(self, turn, false);
  return false;
}

void sequences_end_turn(sequence_table *self, sequence_turn *turn, bool has_run) {
  sequence *owner = turn->sequence;
  pthread_mutex_lock(&self->lock);
  if (!turn->state) self->state_count--;
  if (turn->step->is_start) keep_spare(self, has_run ? owner->state : turn->state);
  if (has_run) {
    if (turn->step->is_start) owner->is_dropped = false;
    owner->state = turn->step->is_end ? NULL : turn->state;
    if (turn->step->is_end) keep_spare(self, turn->state);
  }
  leave(self, turn);
  pthread_mutex_unlock(&self->lock);
}

size_t sequences_expire(sequence_table *self) {
  pthread_mutex_lock(&self->lock);
  expire(self);
  size_t count = self->count;
  pthread_mutex_unlock(&self->lock);
  return count;
}

bool sequences_has(sequence_table *self, const char *id) {
  pthread_mutex_lock(&self->lock);
  const sequence *found = find(self, id);
  bool is_open = found && !found->is_dropped;
  pthread_mutex_unlock(&self->lock);
  return is_open;
}

void sequences_drop(sequence_table *self, const char *id) {
  pthread_mutex_lock(&self->lock);
  sequence *found = find(self, id);
  if (found) found->is_dropped = true;
  if (found && TAILQ_EMPTY(&found->turns)) remove_sequence(self, found);
  pthread_mutex_unlock(&self->lock);
}
