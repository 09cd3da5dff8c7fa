/* A heap finds the next pair to merge, so that a long word costs little more for each byte than a short one.
 */
#include "text/unicode.h"
#include "text/words.h"

typedef struct neighbours {
  int32_t before, after; /* -1 at the word's ends. */
} neighbours;

typedef struct merger {
  const vocabulary *tables;
  int32_t *tokens; /* NO_TOKEN where one has been merged into the one before it. */
  neighbours *links;
  uint64_t *heap; /* A rule's rank above the place of its left token, so the leftmost wins a tie. */
  size_t heap_size;
} merger;

static const merge_rule *rule_at(const merger *self, int32_t left) {
  if (left < 0 || self->tokens[left] == NO_TOKEN || self->links[left].after < 0) return NULL;
  return vocabulary_find_merge(self->tables, self->tokens[left], self->tokens[self->links[left].after]);
}

static void push_pair(merger *self, int32_t left) {
  const merge_rule *rule = rule_at(self, left);
  if (!rule) return;
  uint64_t entry = (uint64_t)rule->rank << 32 | (uint32_t)left;
  size_t at = self->heap_size++;
  for (; at > 0 && self->heap[(at - 1) / 2] > entry; at = (at - 1) / 2)
    self->heap[at] = self->heap[(at - 1) / 2];
  self->heap[at] = entry;
}

static uint64_t pop_pair(merger *self) {
  uint64_t least = self->heap[0], last = self->heap[--self->heap_size];
  size_t at = 0;
  for (size_t child = 1; child < self->heap_size; at = child, child = 2 * at + 1) {
    if (child + 1 < self->heap_size && self->heap[child + 1] < self->heap[child]) child++;
    if (last <= self->heap[child]) break;
    self->heap[at] = self->heap[child];
  }
  self->heap[at] = last;
  return least;
}

/* Returns how many tokens remain. */
static size_t merge_all(merger *self, int32_t count) {
  for (int32_t i = 0; i < count; i++) self->links[i] = (neighbours){i - 1, i + 1 < count ? i + 1 : -1};
  for (int32_t i = 0; i < count; i++) push_pair(self, i);
  while (self->heap_size) {
    uint64_t entry = pop_pair(self);
    int32_t left = (int32_t)(uint32_t)entry;
    const merge_rule *rule = rule_at(self, left);
    /* An earlier merge may have changed this pair. */
    if (!rule || (uint32_t)rule->rank != entry >> 32) continue;
    int32_t right = self->links[left].after, after = self->links[right].after;
    self->tokens[left] = rule->merged;
    self->tokens[right] = NO_TOKEN;
    self->links[left].after = after;
    if (after >= 0) self->links[after].before = left;
    push_pair(self, self->links[left].before);
    push_pair(self, left);
  }
  size_t kept = 0;
  for (int32_t i = 0; i >= 0; i = self->links[i].after) self->tokens[kept++] = self->tokens[i];
  return kept;
}

static bool append_symbols(const word_model *self, text_view word, token_list *out) {
  size_t first = out->count;
  for (size_t at = 0, length; at < word.size; at += length) {
    length = self->is_byte_level ? 1 : unicode_length(word.data[at]);
    text_view symbol = text_slice(word, at, at + length);
    int32_t token = self->is_byte_level ? NO_TOKEN : vocabulary_find(self->tables, symbol);
    if (!(token == NO_TOKEN ? unknown_encode(self, symbol, first, out) : token_list_append(out, token))) {
      return false;
    }
  }
  return true;
}

bool bpe_encode(const word_model *self, text_view word, byte_buffer *scratch, token_list *out) {
  int32_t whole = self->takes_whole_words ? vocabulary_find(self->tables, word) : NO_TOKEN;
  if (whole != NO_TOKEN) return token_list_append(out, whole);
  size_t first = out->count;
  if (!append_symbols(self, word, out)) return false;
  size_t count = out->count - first;
  if (count < 2) return true;
  /* Each merge takes one entry from the heap and adds at most two. */
  if (!byte_buffer_reserve(scratch, count * (2 * sizeof(uint64_t) + sizeof(neighbours)))) return false;
  merger state = {.tables = self->tables, .tokens = out->data + first, .heap = (uint64_t *)scratch->data};
  state.links = (neighbours *)(state.heap + 2 * count);
  out->count = first + merge_all(&state, (int32_t)count);
  return true;
}
