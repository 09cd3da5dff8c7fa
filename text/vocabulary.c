#include "text/vocabulary.h"

#include <string.h>

#define MAGIC "xrt-tok1"

enum { ALIGNMENT = 8, BYTE_COUNT = 256 };

/* After the magic, each section is its size in 8 bytes, and its items, padded to a multiple of 8 bytes. */
typedef struct section_reader {
  text_view rest;
  bool is_sound;
} section_reader;

static const void *read_section(section_reader *reader, size_t item_size, size_t *out_count) {
  uint64_t size = 0;
  *out_count = 0;
  if (reader->rest.size >= sizeof size) memcpy(&size, reader->rest.data, sizeof size);
  if (reader->rest.size < sizeof size || size > reader->rest.size - sizeof size || size % item_size) {
    reader->is_sound = false;
    return NULL;
  }
  const void *items = reader->rest.data + sizeof size;
  size_t padded = (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
  reader->rest = text_slice(reader->rest, sizeof size + padded, reader->rest.size);
  *out_count = size / item_size;
  return items;
}

/* Reads the section that divides the next one among the tokens, and then that one. */
static const void *read_divided(section_reader *reader, size_t token_count, size_t item_size,
                                const uint32_t **out_starts) {
  size_t start_count, item_count;
  const uint32_t *starts = *out_starts = read_section(reader, sizeof *starts, &start_count);
  const void *items = read_section(reader, item_size, &item_count);
  reader->is_sound &= start_count == token_count + 1 && starts[token_count] == item_count;
  for (size_t i = 0; reader->is_sound && i < token_count; i++) reader->is_sound = starts[i] <= starts[i + 1];
  return items;
}

static int compare(text_view a, text_view b) {
  int order = memcmp(a.data, b.data, a.size < b.size ? a.size : b.size);
  return order ? order : (a.size > b.size) - (a.size < b.size);
}

static lexicon read_lexicon(section_reader *reader, const vocabulary *self) {
  lexicon read;
  read.tokens = read_section(reader, sizeof *read.tokens, &read.count);
  text_view last = {"", 0};
  for (size_t i = 0; reader->is_sound && i < read.count; i++) {
    text_view spelling =
        vocabulary_has(self, read.tokens[i]) ? string_table_get(&self->spellings, read.tokens[i]) : last;
    reader->is_sound = compare(last, spelling) < 0;
    last = spelling;
  }
  return read;
}

static void read_sections(vocabulary *self, section_reader *reader) {
  self->settings.data = read_section(reader, 1, &self->settings.size);
  self->flags = read_section(reader, 1, &self->count);
  self->spellings.bytes = read_divided(reader, self->count, 1, &self->spellings.starts);
  self->texts.bytes = read_divided(reader, self->count, 1, &self->texts.starts);
  self->words = read_lexicon(reader, self);
  self->added[0] = read_lexicon(reader, self);
  self->added[1] = read_lexicon(reader, self);

  size_t count;
  self->byte_tokens = read_section(reader, sizeof *self->byte_tokens, &count);
  reader->is_sound &= count == BYTE_COUNT;
  for (size_t i = 0; reader->is_sound && i < count; i++) {
    reader->is_sound = self->byte_tokens[i] == NO_TOKEN || vocabulary_has(self, self->byte_tokens[i]);
  }
  self->merges = read_divided(reader, self->count, sizeof *self->merges, &self->merge_starts);
  for (size_t i = 0; reader->is_sound && i < self->merge_starts[self->count]; i++) {
    reader->is_sound = vocabulary_has(self, self->merges[i].merged);
  }
  const double *scores = read_section(reader, sizeof *scores, &count);
  self->scores = count ? scores : NULL;
  reader->is_sound &= !count || count == self->count;
}

bool vocabulary_init(vocabulary *self, text_view file, xrt_error *error) {
  if (file.size < ALIGNMENT || memcmp(file.data, MAGIC, ALIGNMENT) != 0) {
    return language_fail(error, XRT_MALFORMED, "it is not a tokenizer that this xrt reads");
  }
  section_reader reader = {text_slice(file, ALIGNMENT, file.size), file.size % ALIGNMENT == 0};
  if (reader.is_sound) read_sections(self, &reader);
  return (reader.is_sound && self->count && self->count <= INT32_MAX && !reader.rest.size) ||
         language_fail(error, XRT_MALFORMED, "its tables are damaged");
}

/* How many candidates have a byte below `bound` at `depth`, or end before it. */
static size_t count_below(const vocabulary *self, lexicon candidates, size_t depth, int bound) {
  size_t low = 0, high = candidates.count;
  while (low < high) {
    size_t middle = low + (high - low) / 2;
    text_view spelling = string_table_get(&self->spellings, candidates.tokens[middle]);
    if (spelling.size <= depth || (uint8_t)spelling.data[depth] < bound) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

int32_t vocabulary_next_prefix(const vocabulary *self, prefix_search *search) {
  lexicon *candidates = &search->candidates;
  while (candidates->count && search->length < search->text.size) {
    int byte = (uint8_t)search->text.data[search->length];
    size_t first = count_below(self, *candidates, search->length, byte);
    *candidates = (lexicon){candidates->tokens + first, candidates->count - first};
    candidates->count = count_below(self, *candidates, search->length++, byte + 1);
    if (candidates->count && string_table_get(&self->spellings, *candidates->tokens).size == search->length) {
      return *candidates->tokens;
    }
  }
  return NO_TOKEN;
}

int32_t vocabulary_find(const vocabulary *self, text_view spelling) {
  for (size_t low = 0, high = self->words.count; low < high;) {
    size_t middle = low + (high - low) / 2;
    int order = compare(string_table_get(&self->spellings, self->words.tokens[middle]), spelling);
    if (order == 0) return self->words.tokens[middle];
    if (order < 0) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return NO_TOKEN;
}

const merge_rule *vocabulary_find_merge(const vocabulary *self, int32_t left, int32_t right) {
  for (size_t low = self->merge_starts[left], high = self->merge_starts[left + 1]; low < high;) {
    size_t middle = low + (high - low) / 2;
    if (self->merges[middle].right == right) return &self->merges[middle];
    if (self->merges[middle].right < right) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return NULL;
}
