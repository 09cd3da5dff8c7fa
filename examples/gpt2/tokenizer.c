#include "tokenizer.h"

#define PCRE2_CODE_UNIT_WIDTH 8

#include <err.h>
#include <jansson.h>
#include <pcre2.h>
#include <stdlib.h>
#include <string.h>

#define END_OF_TEXT "<|endoftext|>"
#define NO_MERGE INT32_MAX

/* Unicode's White_Space. PCRE2's \s has one character more. */
#define SPACE "\\t-\\r\\x85\\p{Z}"
/* Tokens never cross the borders of these words. */
#define WORD                                            \
  "'(?:[stmd]|re|ve|ll)| ?\\p{L}+| ?\\p{N}+| ?[^" SPACE \
  "\\p{L}\\p{N}]+"                                      \
  "|[" SPACE "]+(?![^" SPACE "])|[" SPACE "]+"

/* The vocabulary spells a visible byte as its Latin-1 character, and the 68 others as those from 256 on. */
enum { BYTE_COUNT = 256, LETTER_COUNT = BYTE_COUNT + 68 };

struct tokenizer {
  json_t *file;
  json_t *vocabulary;     /* From spellings to tokens. Part of the file. */
  const char **spellings; /* By token. */
  json_t *ranks;          /* From a pair_key to its place among the merges. */
  int32_t *merged;        /* By rank, the token that a pair becomes. */
  int32_t byte_tokens[BYTE_COUNT];
  uint8_t letter_bytes[LETTER_COUNT];
  int32_t end_of_text;
  pcre2_code *word;
};

typedef struct pair_key {
  char text[24];
} pair_key;

static pair_key key_of(const int32_t *pair) {
  pair_key key;
  (void)snprintf(key.text, sizeof key.text, "%d %d", pair[0], pair[1]);
  return key;
}

/* ---- Loading. Each step returns what is wrong, or NULL. ---- */

static int32_t find_token(const tokenizer *self, const char *spelling) {
  const json_t *token = json_object_get(self->vocabulary, spelling);
  return token ? (int32_t)json_integer_value(token) : -1;
}

static const char *index_spellings(tokenizer *self) {
  size_t count = json_object_size(self->vocabulary);
  if (count == 0) return "it has no model.vocab";
  self->spellings = (const char **)calloc(count, sizeof *self->spellings);
  if (!self->spellings) return "out of memory";
  const char *spelling;
  json_t *value;
  json_object_foreach(self->vocabulary, spelling, value) {
    size_t token = (size_t)json_integer_value(value);
    if (!json_is_integer(value) || token >= count || self->spellings[token]) {
      return "its tokens are not numbered from 0 without gaps";
    }
    self->spellings[token] = spelling;
  }
  self->end_of_text = find_token(self, END_OF_TEXT);
  return self->end_of_text < 0 ? "it lacks " END_OF_TEXT : NULL;
}

static const char *index_bytes(tokenizer *self) {
  unsigned spare = BYTE_COUNT;
  for (unsigned byte = 0; byte < BYTE_COUNT; byte++) {
    bool is_visible = (byte > ' ' && byte < 0x7f) || (byte > 0xa0 && byte != 0xad);
    unsigned letter = is_visible ? byte : spare++;
    char narrow[] = {(char)letter, 0};
    char wide[] = {(char)(0xc0 | letter >> 6), (char)(0x80 | (letter & 0x3f)), 0};
    self->letter_bytes[letter] = (uint8_t)byte;
    self->byte_tokens[byte] = find_token(self, letter < 0x80 ? narrow : wide);
    if (self->byte_tokens[byte] < 0) return "it lacks a token for each byte";
  }
  return NULL;
}

static const char *index_merge(tokenizer *self, int32_t rank, const char *merge) {
  const char *space = merge ? strchr(merge, ' ') : NULL;
  if (!space) return "a merge is not a string of two tokens with a space between them";
  char *left = strdup(merge);
  if (!left) return "out of memory";
  char *left_end = left + (space - merge);
  *left_end = 0;
  int32_t pair[] = {find_token(self, left), find_token(self, space + 1)};
  memcpy(left_end, space + 1, strlen(space));
  self->merged[rank] = find_token(self, left);
  free(left);
  if (pair[0] < 0 || pair[1] < 0 || self->merged[rank] < 0) return "a merge names an unknown token";
  int failed = json_object_set_new(self->ranks, key_of(pair).text, json_integer(rank));
  return failed ? "out of memory" : NULL;
}

static const char *index_merges(tokenizer *self, const json_t *merges) {
  size_t count = json_array_size(merges);
  if (count == 0 || count >= NO_MERGE) return "it has no model.merges";
  self->ranks = json_object();
  self->merged = calloc(count, sizeof *self->merged);
  const char *fault = self->ranks && self->merged ? NULL : "out of memory";
  for (size_t rank = 0; rank < count && !fault; rank++) {
    fault = index_merge(self, (int32_t)rank, json_string_value(json_array_get(merges, rank)));
  }
  return fault;
}

static const char *index_file(tokenizer *self) {
  int code;
  size_t offset;
  self->word = pcre2_compile((PCRE2_SPTR)WORD, PCRE2_ZERO_TERMINATED, PCRE2_UTF, &code, &offset, NULL);
  if (!self->word) return "PCRE2 lacks memory or support for Unicode";
  const json_t *model = json_object_get(self->file, "model");
  self->vocabulary = json_object_get(model, "vocab");
  const char *fault = index_spellings(self);
  if (!fault) fault = index_bytes(self);
  return fault ? fault : index_merges(self, json_object_get(model, "merges"));
}

tokenizer *tokenizer_load(const char *path) {
  json_error_t error;
  const char *fault = "out of memory";
  tokenizer *self = calloc(1, sizeof *self);
  if (self) {
    self->file = json_load_file(path, 0, &error);
    fault = self->file ? index_file(self) : error.text;
  }
  if (!fault) return self;
  warnx("cannot use %s: %s", path, fault);
  tokenizer_destroy(self);
  return NULL;
}

void tokenizer_destroy(tokenizer *self) {
  if (!self) return;
  pcre2_code_free(self->word);
  free(self->merged);
  json_decref(self->ranks);
  free((void *)self->spellings);
  json_decref(self->file);
  free(self);
}

int32_t tokenizer_end_of_text(const tokenizer *self) {
  return self->end_of_text;
}

/* ---- Encoding ---- */

typedef struct encoder {
  const tokenizer *table;
  pcre2_match_data *match;
  int32_t *tokens;
  size_t count;
  int32_t *ranks; /* For each token of the current word, the rank of merging it with the next. */
} encoder;

static int32_t rank_of(const tokenizer *self, const int32_t *pair) {
  const json_t *rank = json_object_get(self->ranks, key_of(pair).text);
  return rank ? (int32_t)json_integer_value(rank) : NO_MERGE;
}

enum { UNKNOWN_RANK = -1 };

static int32_t lowest_rank(const tokenizer *self, const int32_t *tokens, int32_t *ranks, size_t count) {
  int32_t lowest = NO_MERGE;
  for (size_t i = 0; i + 1 < count; i++) {
    if (ranks[i] == UNKNOWN_RANK) ranks[i] = rank_of(self, &tokens[i]);
    if (ranks[i] < lowest) lowest = ranks[i];
  }
  return lowest;
}

/* Merges every pair of this rank, from the left, and returns how many tokens remain. */
static size_t merge(const tokenizer *self, int32_t rank, int32_t *tokens, int32_t *ranks, size_t count) {
  size_t kept = 0;
  for (size_t i = 0; i < count; i++, kept++) {
    tokens[kept] = tokens[i];
    ranks[kept] = ranks[i];
    if (i + 1 == count || ranks[i] != rank) continue;
    tokens[kept] = self->merged[rank];
    ranks[kept] = UNKNOWN_RANK;
    if (kept > 0) ranks[kept - 1] = UNKNOWN_RANK;
    i++;
  }
  return kept;
}

static void encode_word(encoder *self, const uint8_t *word, size_t count) {
  int32_t *tokens = &self->tokens[self->count];
  for (size_t i = 0; i < count; i++) {
    tokens[i] = self->table->byte_tokens[word[i]];
    self->ranks[i] = UNKNOWN_RANK;
  }
  for (int32_t rank; (rank = lowest_rank(self->table, tokens, self->ranks, count)) != NO_MERGE;) {
    count = merge(self->table, rank, tokens, self->ranks, count);
  }
  self->count += count;
}

static bool encode_words(encoder *self, const uint8_t *text, size_t size) {
  for (size_t start = 0; start < size;) {
    /* The first match checks the whole text. */
    uint32_t options = PCRE2_ANCHORED | (start > 0 ? PCRE2_NO_UTF_CHECK : 0);
    int result = pcre2_match(self->table->word, text, size, start, options, self->match, NULL);
    if (result < 0) {
      PCRE2_UCHAR message[128];
      pcre2_get_error_message(result, message, sizeof message);
      warnx("cannot encode the text: %s", (const char *)message);
      return false;
    }
    size_t end = pcre2_get_ovector_pointer(self->match)[1];
    encode_word(self, &text[start], end - start);
    start = end;
  }
  return true;
}

static bool encode_documents(encoder *self, const char *text) {
  for (const char *end; (end = strstr(text, END_OF_TEXT)); text = end + strlen(END_OF_TEXT)) {
    if (!encode_words(self, (const uint8_t *)text, (size_t)(end - text))) return false;
    self->tokens[self->count++] = self->table->end_of_text;
  }
  return encode_words(self, (const uint8_t *)text, strlen(text));
}

bool tokenizer_encode(const tokenizer *self, const char *text, int32_t *out_tokens, size_t *out_count) {
  encoder state = {.table = self, .match = pcre2_match_data_create(1, NULL)};
  state.tokens = out_tokens;
  state.ranks = calloc(strlen(text) + 1, sizeof *state.ranks);
  bool has_memory = state.match && state.ranks;
  if (!has_memory) warnx("out of memory");
  bool is_encoded = has_memory && encode_documents(&state, text);
  free(state.ranks);
  pcre2_match_data_free(state.match);
  *out_count = state.count;
  return is_encoded;
}

/* ---- Decoding ---- */

bool tokenizer_print(const tokenizer *self, int32_t token, FILE *stream) {
  if (token < 0 || (size_t)token >= json_object_size(self->vocabulary)) {
    warnx("token %d is not in the vocabulary; use the model's own tokenizer.json", token);
    return false;
  }
  /* Jansson has checked that this is UTF-8. */
  for (const uint8_t *next = (const uint8_t *)self->spellings[token]; *next;) {
    unsigned letter = *next++;
    if (letter >= 0x80) letter = (letter & 0x3f) << 6 | (*next++ & 0x3f);
    if (letter >= LETTER_COUNT) {
      warnx("token %d is not spelled in bytes; use the model's own tokenizer.json", token);
      return false;
    }
    (void)fputc(self->letter_bytes[letter], stream);
  }
  return true;
}
