/* GPT-2's byte-level byte-pair encoding, read from Hugging Face's tokenizer.json.
 * A call that fails says why on standard error. */
#ifndef GPT2_TOKENIZER_H
#define GPT2_TOKENIZER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

typedef struct tokenizer tokenizer;

tokenizer *tokenizer_load(const char *path);
void tokenizer_destroy(tokenizer *self);

int32_t tokenizer_end_of_text(const tokenizer *self);

/* `out_tokens` must have room for one token for each byte of the text, which must be UTF-8. */
bool tokenizer_encode(const tokenizer *self, const char *text, int32_t *out_tokens, size_t *out_count);

/* Writes the token's bytes, which may be part of a character. */
bool tokenizer_print(const tokenizer *self, int32_t token, FILE *stream);

#endif
