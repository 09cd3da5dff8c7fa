/* What a model folder's "language" says: the tokenizer, the chat template and the limits. It never changes,
 * so threads can share it. docs/language-models.md describes the format. */
#pragma once

#include "text/chat_template.h"

typedef struct language {
  size_t context;     /* The most tokens that a prompt and its answer can have together. */
  bool reuses_cache;  /* A slot can go on from any position that it has reached. */
  bool skips_space;   /* The tokenizer puts a space before a text, which decoding takes off. */
  const json_t *chat; /* NULL without a chat template. */
  chat_omissions omissions;
  token_list stop_tokens;
  token_list prefix, suffix; /* The tokens around a plain prompt. */
  int32_t empty_prompt;      /* What stands for a prompt of no tokens, or NO_TOKEN. */
  tokenizer *words;
  const vocabulary *tables;
  size_t max_text_size; /* No longer text can fit the context. */

  json_t *entry;
  byte_buffer file;
} language;

bool language_is_in(const xrt_model *model);

/* The manifest is that of the model loaded from the folder; with NULL, the folder's is read. Files are copied
 * into memory, so they may change afterwards. NULL on failure. */
language *language_open(const char *folder, const char *manifest, xrt_error *error);
void language_destroy(language *self);

/* These append a prompt's tokens. The caller's mistakes give XRT_INVALID_ARGUMENT. */
bool language_encode_text(const language *self, text_view text, token_list *out, xrt_error *error);
bool language_encode_chat(const language *self, const chat_message *messages, size_t count, token_list *out,
                          xrt_error *error);
