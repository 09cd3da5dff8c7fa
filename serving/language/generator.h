/* Continuous batching: requests take slots of a language model's cache, and join and leave between steps.
 * Each replica has a thread that runs its steps. Any thread may start and read generations. */
#pragma once

#include <stdatomic.h>

#include "serving/language/steps.h"
#include "text/answer_text.h"
#include "text/language.h"

typedef struct generator generator;
typedef struct generation generation;

typedef struct generator_options {
  size_t max_queue;                 /* How many requests may wait for a slot. */
  int64_t timeout_ms;               /* For that wait, and for each step. 0 means no limit. */
  struct function_metrics *metrics; /* May be NULL. */
} generator_options;

/* It borrows the runner, the language and the metrics. NULL on failure. */
generator *generator_create(xrt_runner *runner, const language *text, const generator_options *options,
                            xrt_error *error);
/* Every generation must have been released. */
void generator_destroy(generator *self);

enum { MAX_CACHE_KEY_SIZE = 256 };

typedef struct generation_settings {
  const int32_t *prompt;
  size_t prompt_count;
  size_t max_tokens; /* At least 1. The end of the context also ends the answer. */
  sampling sampling;
  const text_view *stops; /* Within the limits of answer_text.h. */
  size_t stop_count;
  bool is_message; /* The answer is a text of its own, and does not continue the prompt. */
  bool ignores_stop_tokens;
  /* Requests with one key share any common start of their prompts. Without one, see slots.h. */
  text_view cache_key;
  const atomic_bool *is_cancelled; /* It must outlive the generation. */
  int64_t arrival;                 /* On clock_now's clock. */
} generation_settings;

/* Copies the settings. Fails with XRT_INVALID_ARGUMENT if the prompt is empty, too long or not made of
 * tokens, and with XRT_BUSY if the queue is full. NULL on failure. */
generation *generator_start(generator *self, const generation_settings *settings, xrt_error *error);
/* Ends the generation if it is under way, and frees it. */
void generator_release(generator *self, generation *used);

typedef enum finish_reason { FINISH_NONE, FINISH_STOP, FINISH_LENGTH } finish_reason;

typedef struct generation_update {
  text_view text;        /* Whole characters, perhaps none. It lasts until the next read. */
  const int32_t *tokens; /* Those since the last update. A stop token counts. */
  size_t token_count;
  bool is_more_ready;   /* The next read will not wait. */
  finish_reason finish; /* Once it is set, there is no more to read. */
  size_t cached_count;  /* How many of the prompt's tokens did not need to be read. */
} generation_update;

typedef enum read_extent { READ_TOKEN, READ_ALL } read_extent;

/* Waits for the next token or for the whole answer. A generation runs at its own pace, however it is read. */
bool generation_read(generation *self, read_extent extent, generation_update *out_update, xrt_error *error);
