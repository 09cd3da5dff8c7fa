/* Sequences: series of requests that share a state on the device. Any thread may use a table. */
#pragma once

#include <sys/queue.h>

#include "serving/deadline.h"
#include "serving/options.h"

/* A request's place in a sequence. */
typedef struct sequence_step {
  const char *id; /* NULL for a request outside any sequence. */
  bool is_start, is_end;
} sequence_step;

typedef struct sequence_table sequence_table;

/* A request's hold on its sequence. Only `state` is for the caller. */
typedef struct sequence_turn {
  xrt_state *state;
  const sequence_step *step;
  struct sequence *sequence;
  TAILQ_ENTRY(sequence_turn) link;
} sequence_turn;

/* It borrows its arguments. NULL if memory ran out. */
sequence_table *sequences_create(xrt_runner *runner, const serving_options *options);
void sequences_destroy(sequence_table *self);

/* Waits for the sequence's earlier requests, and gives the state to run on. After a success, call
 * sequences_end_turn. A start or an end takes effect only there, and only if the request has run. */
bool sequences_begin_turn(sequence_table *self, const sequence_step *step, const request_limits *limits,
                          sequence_turn *turn, failure *why);
void sequences_end_turn(sequence_table *self, sequence_turn *turn, bool has_run);

/* Ends the sequences that have been idle for too long, and returns how many are left. */
size_t sequences_expire(sequence_table *self);
bool sequences_has(sequence_table *self, const char *id);
/* Ends a sequence now, or after the requests that are waiting for it, unless one starts it again. */
void sequences_drop(sequence_table *self, const char *id);
