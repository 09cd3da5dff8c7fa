/* The Viterbi algorithm finds the division of a word whose tokens' scores have the greatest sum. */
#include <string.h>

#include "text/unicode.h"
#include "text/words.h"

/* The best division of the word up to some byte. */
typedef struct path {
  double score;
  int32_t token;   /* Its last one, or NO_TOKEN for an unknown character. */
  uint32_t length; /* Of that token; 0 while no path ends here. */
  uint32_t next;   /* On the chosen path, where the next token ends. */
} path;

static void offer(path *paths, size_t start, size_t length, int32_t token, double score) {
  path *best = &paths[start + length];
  score += paths[start].score;
  if (!best->length || score > best->score) *best = (path){score, token, (uint32_t)length};
}

bool unigram_encode(const word_model *self, text_view word, byte_buffer *scratch, token_list *out) {
  if (!byte_buffer_reserve(scratch, (word.size + 1) * sizeof(path))) return false;
  path *paths = memset(scratch->data, 0, (word.size + 1) * sizeof(path));
  for (size_t at = 0, length; at < word.size; at += length) {
    length = unicode_length(word.data[at]);
    bool is_known = false;
    prefix_search search = {self->tables->words, text_slice(word, at, word.size)};
    for (int32_t token; (token = vocabulary_next_prefix(self->tables, &search)) != NO_TOKEN;) {
      offer(paths, at, search.length, token, self->tables->scores[token]);
      is_known |= search.length == length;
    }
    if (!is_known) offer(paths, at, length, NO_TOKEN, self->unknown_score);
  }
  for (size_t end = word.size; end > 0; end -= paths[end].length) {
    paths[end - paths[end].length].next = (uint32_t)end;
  }
  size_t first = out->count;
  for (size_t at = 0; at < word.size; at = paths[at].next) {
    size_t end = paths[at].next;
    if (!(paths[end].token == NO_TOKEN ? unknown_encode(self, text_slice(word, at, end), first, out)
                                       : token_list_append(out, paths[end].token))) {
      return false;
    }
  }
  return true;
}
