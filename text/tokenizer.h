/* Text to tokens, as Hugging Face's `tokenizers` would make them, except that text never becomes a control
 * token. A tokenizer never changes, so threads can share it. */
#pragma once

#include "text/vocabulary.h"

typedef struct tokenizer tokenizer;

/* The file must be aligned to 8 bytes, and outlive the tokenizer. NULL on failure. */
tokenizer *tokenizer_create(text_view file, xrt_error *error);
void tokenizer_destroy(tokenizer *self);

const vocabulary *tokenizer_vocabulary(const tokenizer *self);

/* Appends the text's tokens. `is_first` says that it begins the prompt, where some tokenizers add a space. */
bool tokenizer_encode(const tokenizer *self, text_view text, bool is_first, token_list *out,
                      xrt_error *error);
