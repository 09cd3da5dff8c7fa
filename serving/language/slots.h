/* What each slot of the cache holds, and how much of that a new request may use.
 *
 * Reuse shows in an answer's time and usage, so it could tell one client what another has sent. Without a
 * cache key, a request therefore reuses a slot only if it repeats all that the slot's last client sent and
 * was shown, as the next turn of a conversation does, except for what the chat template leaves out. */
#pragma once

#include "serving/language/generator.h"

typedef struct slot {
  generation *owner; /* NULL while it is free. */
  uint64_t ticket;   /* Rises with each request, so that steps queued for an earlier one can be told apart. */
  int32_t *tokens;   /* The prompt, and as much of the answer as has come back. */
  size_t token_count, prompt_count;
  size_t shown_count;  /* The tokens whose text the client has whole. */
  size_t filled_count; /* The positions that the queued steps will have filled. */
  bool is_message;     /* The chat template made the prompt. */
  char key[MAX_CACHE_KEY_SIZE];
  size_t key_size;
} slot;

/* How many of the prompt's tokens a free slot need not read. At least one is always left. */
size_t slot_reusable_count(const slot *self, const language *text, const generation_settings *settings);
void slot_assign(slot *self, const generation_settings *settings, size_t reused_count);
/* For when the cache is lost. */
void slot_forget(slot *self);
