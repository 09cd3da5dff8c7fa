/* Export reduces a tokenizer's normalizer and pre-tokenizer to a list of stages. Each stage hands pieces of
 * text to the next, and the last one's pieces are words. */
#include "text/tokenizer.h"

#define PCRE2_CODE_UNIT_WIDTH 8

#include <jansson.h>
#include <pcre2.h>
#include <stdlib.h>
#include <string.h>

#include "text/unicode.h"
#include "text/words.h"

enum {
  MAX_STAGES = 24,
  MAX_INSERTED_BYTES = 64,
  MAX_MAPPED_BYTES = 5,
  MAX_PIECE_BYTES = 1 << 30,
  MAX_GROWTH = 128
};

typedef struct encoder encoder;
typedef struct stage stage;

typedef struct piece {
  text_view text;
  bool is_first; /* Nothing comes before it in the prompt. */
} piece;

typedef bool stage_function(encoder *self, const stage *current, piece input);

struct stage {
  stage_function *run;
  pcre2_code *pattern;
  text_view text; /* What it inserts. */
  json_t *table;  /* From characters to their replacements. */
  int drops_matches, drops_gaps, only_if_missing, only_if_first, is_normalized, is_compatible;
};

struct tokenizer {
  vocabulary tables;
  word_model model;
  json_t *settings; /* The stages' texts lie in it. */
  pcre2_match_context *limits;
  stage stages[MAX_STAGES + 1];
};

struct encoder {
  const tokenizer *source;
  pcre2_match_data *match;
  size_t max_piece_size;
  byte_buffer scratch;
  token_list *out;
  xrt_error *error;
};

/* ---- Stages ---- */

static bool has_memory(encoder *self, bool is_done) {
  return is_done || language_fail_for_memory(self->error);
}

static bool pass_on(encoder *self, const stage *current, piece input, size_t start, size_t end) {
  piece part = {text_slice(input.text, start, end), input.is_first && start == 0};
  return start == end || current[1].run(self, current + 1, part);
}

/* Frees the rewritten text, which is passed on only if it `is_whole`. */
static bool pass_on_rewritten(encoder *self, const stage *current, piece input, byte_buffer *rewritten,
                              bool is_whole) {
  input.text = byte_buffer_view(rewritten);
  bool is_encoded = is_whole && pass_on(self, current, input, 0, rewritten->size);
  free(rewritten->data);
  return is_encoded;
}

/* Where there is no more match, it gives an empty one at the end. */
static bool find_match(encoder *self, const stage *current, text_view text, size_t from, size_t *out_start,
                       size_t *out_end) {
  *out_start = *out_end = text.size;
  int result = pcre2_match(current->pattern, (PCRE2_SPTR)text.data, text.size, from,
                           PCRE2_NO_UTF_CHECK | PCRE2_NOTEMPTY, self->match, self->source->limits);
  if (result == PCRE2_ERROR_NOMATCH) return true;
  if (result < 0) {
    PCRE2_UCHAR message[128];
    (void)pcre2_get_error_message(result, message, sizeof message);
    return language_fail(self->error, XRT_INVALID_ARGUMENT, "the text cannot be tokenized: %s", message);
  }
  *out_start = pcre2_get_ovector_pointer(self->match)[0];
  *out_end = pcre2_get_ovector_pointer(self->match)[1];
  return (from <= *out_start && *out_start < *out_end) ||
         language_fail(self->error, XRT_MALFORMED, "the tokenizer's pattern matches backwards");
}

static bool split(encoder *self, const stage *current, piece input) {
  for (size_t at = 0, start, end; at < input.text.size; at = end) {
    if (!find_match(self, current, input.text, at, &start, &end)) return false;
    if (!current->drops_gaps && !pass_on(self, current, input, at, start)) return false;
    if (!current->drops_matches && !pass_on(self, current, input, start, end)) return false;
  }
  return true;
}

typedef bool rewriter(encoder *self, const stage *current, text_view match, byte_buffer *out);

static bool rewrite_matches(encoder *self, const stage *current, piece input, rewriter *rewrite) {
  byte_buffer rewritten = {0};
  bool is_whole = true;
  for (size_t at = 0, start, end; is_whole && at < input.text.size; at = end) {
    is_whole = find_match(self, current, input.text, at, &start, &end) &&
               has_memory(self, byte_buffer_append(&rewritten, text_slice(input.text, at, start))) &&
               (start == end || rewrite(self, current, text_slice(input.text, start, end), &rewritten)) &&
               (rewritten.size <= self->max_piece_size ||
                language_fail(self->error, XRT_INVALID_ARGUMENT, "normalizing makes the text too long"));
  }
  return pass_on_rewritten(self, current, input, &rewritten, is_whole);
}

static bool replace_match(encoder *self, const stage *current, text_view match, byte_buffer *out) {
  return has_memory(self, byte_buffer_append(out, current->text));
}

static bool replace(encoder *self, const stage *current, piece input) {
  return rewrite_matches(self, current, input, replace_match);
}

static bool compose_match(encoder *self, const stage *current, text_view match, byte_buffer *out) {
  return unicode_compose(match, current->is_compatible, out, self->error);
}

/* The pattern leaves out the characters that the reference's version of Unicode does not know. */
static bool compose(encoder *self, const stage *current, piece input) {
  return rewrite_matches(self, current, input, compose_match);
}

/* The replacement for the shortest start of the text that has one, or NULL. */
static const json_t *look_up(const json_t *table, text_view text) {
  char key[MAX_MAPPED_BYTES + 1];
  const json_t *found = NULL;
  for (size_t end = 0; !found && end < text.size && text.size <= MAX_MAPPED_BYTES;) {
    end += unicode_length(text.data[end]);
    *(char *)mempcpy(key, text.data, end) = 0;
    found = json_object_get(table, key);
  }
  return found;
}

/* As in the reference, a short grapheme is replaced as a whole, and any other by its characters. */
static bool map_match(encoder *self, const stage *current, text_view text, byte_buffer *out) {
  for (size_t at = 0, grapheme_end = 0, end; at < text.size; at = end) {
    const json_t *found = NULL;
    if (at == grapheme_end) {
      end = grapheme_end = unicode_grapheme_end(text, at);
      found = look_up(current->table, text_slice(text, at, end));
    }
    if (!found) {
      end = at + unicode_length(text.data[at]);
      found = look_up(current->table, text_slice(text, at, end));
    }
    text_view mapped = {json_string_value(found), json_string_length(found)};
    if (!has_memory(self, byte_buffer_append(out, found ? mapped : text_slice(text, at, end)))) return false;
  }
  return true;
}

static bool map(encoder *self, const stage *current, piece input) {
  return rewrite_matches(self, current, input, map_match);
}

static bool prepend(encoder *self, const stage *current, piece input) {
  text_view prefix = current->text;
  bool is_there = input.text.size >= prefix.size && memcmp(input.text.data, prefix.data, prefix.size) == 0;
  if ((current->only_if_missing && is_there) || (current->only_if_first && !input.is_first)) {
    return pass_on(self, current, input, 0, input.text.size);
  }
  byte_buffer joined = {0};
  bool is_whole = byte_buffer_append(&joined, prefix) && byte_buffer_append(&joined, input.text);
  return pass_on_rewritten(self, current, input, &joined, has_memory(self, is_whole));
}

/* Takes the longest added token at each place. One that is a control token stays text. */
static bool find_added(encoder *self, const stage *current, piece input) {
  const vocabulary *tables = &self->source->tables;
  lexicon added = tables->added[current->is_normalized];
  text_view text = input.text;
  size_t done = 0;
  for (size_t at = 0, length; added.count && at < text.size; at += length) {
    int32_t token = NO_TOKEN;
    length = unicode_length(text.data[at]);
    prefix_search search = {added, text_slice(text, at, text.size)};
    for (int32_t found; (found = vocabulary_next_prefix(tables, &search)) != NO_TOKEN;) {
      token = found;
      length = search.length;
    }
    if (token == NO_TOKEN || (tables->flags[token] & TOKEN_IS_CONTROL)) continue;
    text_view before = text_slice(text, done, at), after = text_slice(text, at + length, text.size);
    if (tables->flags[token] & TOKEN_STRIPS_BEFORE) before = unicode_strip(before, STRIP_END);
    if (tables->flags[token] & TOKEN_STRIPS_AFTER)
      length += after.size - unicode_strip(after, STRIP_START).size;
    if (!pass_on(self, current, input, done, done + before.size)) return false;
    if (!has_memory(self, token_list_append(self->out, token))) return false;
    done = at + length;
  }
  return pass_on(self, current, input, done, text.size);
}

static bool encode_word(encoder *self, const stage *current, piece word) {
  const word_model *model = &self->source->model;
  return has_memory(self, model->tables->scores ? unigram_encode(model, word.text, &self->scratch, self->out)
                                                : bpe_encode(model, word.text, &self->scratch, self->out));
}

bool tokenizer_encode(const tokenizer *self, text_view text, bool is_first, token_list *out,
                      xrt_error *error) {
  if (!text.size) return true;
  if (text.size > MAX_PIECE_BYTES)
    return language_fail(error, XRT_INVALID_ARGUMENT, "the text is over 1 GiB");
  if (!unicode_check(text, error)) return false;
  encoder state = {.source = self, .match = pcre2_match_data_create(1, NULL), .out = out, .error = error};
  state.max_piece_size = text.size < MAX_PIECE_BYTES / MAX_GROWTH ? text.size * MAX_GROWTH : MAX_PIECE_BYTES;
  bool is_encoded =
      has_memory(&state, state.match) && self->stages[0].run(&state, self->stages, (piece){text, is_first});
  pcre2_match_data_free(state.match);
  free(state.scratch.data);
  return is_encoded;
}

/* ---- Loading ---- */

static const struct stage_kind {
  const char *name;
  stage_function *run;
  bool has_pattern;
} stage_kinds[] = {
    {"added", find_added}, {"compose", compose, true}, {"map", map, true},
    {"prepend", prepend},  {"replace", replace, true}, {"split", split, true},
};

static bool compile_pattern(stage *made, text_view pattern, xrt_error *error) {
  int code;
  size_t offset;
  made->pattern = pcre2_compile((PCRE2_SPTR)pattern.data, pattern.size, PCRE2_UTF | PCRE2_NEVER_BACKSLASH_C,
                                &code, &offset, NULL);
  if (!made->pattern) {
    PCRE2_UCHAR message[128];
    (void)pcre2_get_error_message(code, message, sizeof message);
    return language_fail(error, XRT_UNSUPPORTED, "PCRE2 refuses its pattern: %s", message);
  }
  /* Where executable memory is forbidden, PCRE2 interprets the pattern. */
  (void)pcre2_jit_compile(made->pattern, PCRE2_JIT_COMPLETE);
  return true;
}

static bool read_stage(stage *made, json_t *entry, xrt_error *error) {
  const char *name;
  text_view pattern = {"", 0};
  json_error_t fault;
  made->text = pattern;
  if (json_unpack_ex(entry, &fault, JSON_STRICT, "{ss s?o s?s% s?s% s?b s?b s?b s?b s?b s?b}", "kind", &name,
                     "table", &made->table, "pattern", &pattern.data, &pattern.size, "text", &made->text.data,
                     &made->text.size, "drops_matches", &made->drops_matches, "drops_gaps", &made->drops_gaps,
                     "only_if_missing", &made->only_if_missing, "only_if_first", &made->only_if_first,
                     "normalized", &made->is_normalized, "compatible", &made->is_compatible) != 0) {
    return language_fail(error, XRT_MALFORMED, "a stage is damaged: %s", fault.text);
  }
  size_t most_inserted = made->text.size;
  const char *key;
  json_t *mapped;
  json_object_foreach(made->table, key, mapped) {
    if (json_string_length(mapped) > most_inserted) most_inserted = json_string_length(mapped);
  }
  if (most_inserted > MAX_INSERTED_BYTES) {
    return language_fail(error, XRT_UNSUPPORTED, "a stage inserts more than %d bytes", MAX_INSERTED_BYTES);
  }
  for (size_t i = 0; i < sizeof stage_kinds / sizeof *stage_kinds; i++) {
    if (strcmp(name, stage_kinds[i].name) != 0) continue;
    made->run = stage_kinds[i].run;
    return !stage_kinds[i].has_pattern || compile_pattern(made, pattern, error);
  }
  return language_fail(error, XRT_UNSUPPORTED, "it has a stage of the unknown kind \"%.40s\"", name);
}

static bool read_settings(tokenizer *self, xrt_error *error) {
  json_error_t fault;
  json_t *stages;
  int is_byte_level, takes_whole_words, fuses_unknown;
  json_int_t unknown;
  double unknown_score = 0;
  self->settings = json_loadb(self->tables.settings.data, self->tables.settings.size, JSON_ALLOW_NUL, &fault);
  if (!self->settings ||
      json_unpack_ex(self->settings, &fault, JSON_STRICT, "{so sb sb sb sI s?F}", "stages", &stages,
                     "byte_level", &is_byte_level, "whole_words", &takes_whole_words, "fuses_unknown",
                     &fuses_unknown, "unknown", &unknown, "unknown_score", &unknown_score) != 0) {
    return language_fail(error, XRT_MALFORMED, "its settings are damaged: %s", fault.text);
  }
  if (unknown != NO_TOKEN && !vocabulary_has(&self->tables, unknown)) {
    return language_fail(error, XRT_MALFORMED, "its unknown token is not in the vocabulary");
  }
  self->model = (word_model){.tables = &self->tables,
                             .is_byte_level = is_byte_level,
                             .takes_whole_words = takes_whole_words,
                             .fuses_unknown = fuses_unknown,
                             .unknown = (int32_t)unknown,
                             .unknown_score = unknown_score};
  size_t count = json_array_size(stages);
  if (count > MAX_STAGES) return language_fail(error, XRT_UNSUPPORTED, "it has over %d stages", MAX_STAGES);
  for (size_t i = 0; i < count; i++) {
    if (!read_stage(&self->stages[i], json_array_get(stages, i), error)) return false;
  }
  self->stages[count].run = encode_word;
  return true;
}

/* Matching trusts that pieces are cut between characters. */
static bool check_added(const vocabulary *tables, lexicon added, xrt_error *error) {
  for (size_t i = 0; i < added.count; i++) {
    if (!unicode_check(string_table_get(&tables->spellings, added.tokens[i]), error)) {
      return language_fail(error, XRT_MALFORMED, "an added token is not UTF-8");
    }
  }
  return true;
}

tokenizer *tokenizer_create(text_view file, xrt_error *error) {
  tokenizer *self = calloc(1, sizeof *self);
  if (self) self->limits = pcre2_match_context_create(NULL);
  if (!self || !self->limits) {
    language_fail_for_memory(error);
  } else if (vocabulary_init(&self->tables, file, error) &&
             check_added(&self->tables, self->tables.added[0], error) &&
             check_added(&self->tables, self->tables.added[1], error) && read_settings(self, error)) {
    /* The usual patterns step back once through a run of spaces, which may be as long as the text. */
    (void)pcre2_set_match_limit(self->limits, MAX_PIECE_BYTES / 8);
    return self;
  }
  tokenizer_destroy(self);
  return NULL;
}

void tokenizer_destroy(tokenizer *self) {
  if (!self) return;
  for (size_t i = 0; i < MAX_STAGES; i++) pcre2_code_free(self->stages[i].pattern);
  pcre2_match_context_free(self->limits);
  json_decref(self->settings);
  free(self);
}

const vocabulary *tokenizer_vocabulary(const tokenizer *self) {
  return &self->tables;
}
