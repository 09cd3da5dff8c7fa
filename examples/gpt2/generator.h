/* Runs the two functions that export.py writes. A call that fails says why on standard error. */
#ifndef GPT2_GENERATOR_H
#define GPT2_GENERATOR_H

#include <xrt.h>

typedef struct generator generator;

generator *generator_open(const char *folder, xrt_backend backend);
void generator_destroy(generator *self);

const xrt_device_info *generator_device(const generator *self);
/* The most tokens that a prompt and its continuation can have together. */
size_t generator_capacity(const generator *self);
/* Those of the token loop. */
const xrt_context_statistics *generator_statistics(const generator *self);

/* Reads a prompt into the cache. It has at least one token, and fewer than the capacity. */
bool generator_prefill(generator *self, const int32_t *prompt, size_t count);

/* Continues it until the text ends or has `limit` tokens. Returns the whole text, which the generator owns.
 */
const int32_t *generator_generate(generator *self, size_t limit, size_t *out_count);

#endif
