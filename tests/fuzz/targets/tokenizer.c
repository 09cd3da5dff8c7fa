/* A language model's tokenizer.bin, or with any other start, a text for the fixture's tokenizer. */
#include <stdlib.h>
#include <string.h>

#include "runtime/formats/wire.h"
#include "tests/fuzz/fuzz.h"
#include "text/answer_text.h"
#include "text/language.h"
#include "text/unicode.h"

static const char sample[] = "It's the  fox,\n\n12345 caf\xc3\xa9 \xe6\x97\xa5\xe6\x9c\xac <|end|> aaaaaaa";

static void try_file(xrt_bytes input) {
  xrt_error error;
  char *aligned = memcpy(malloc(input.size), input.data, input.size);
  tokenizer *words = tokenizer_create((text_view){aligned, input.size}, &error);
  if (!words) fuzz_check_refusal(error.status, &error);
  token_list tokens = {0};
  if (words && tokenizer_encode(words, (text_view){sample, sizeof sample - 1}, true, &tokens, &error)) {
    const vocabulary *tables = tokenizer_vocabulary(words);
    for (size_t i = 0; i < tokens.count; i++) {
      FUZZ_CHECK(vocabulary_has(tables, tokens.data[i]));
      text_view text = string_table_get(&tables->texts, tokens.data[i]);
      fuzz_touch(text.data, text.size);
    }
  }
  free(tokens.data);
  tokenizer_destroy(words);
  free(aligned);
}

/* Whatever bytes arrive, what is shown is UTF-8, only grows, and ends where the stop string first begins. */
static void try_answer(text_view bytes) {
  static const text_view stop = {"aab\xc3\xa9", 5};
  answer_text answer = {0};
  xrt_error error;
  FUZZ_CHECK(answer_text_add_stop(&answer, stop));
  for (size_t i = 0; i < bytes.size && !answer.is_stopped; i++) {
    size_t shown = answer.visible;
    FUZZ_CHECK(answer_text_append(&answer, text_slice(bytes, i, i + 1)) && answer.visible >= shown);
    FUZZ_CHECK(unicode_check(text_slice(byte_buffer_view(&answer.text), shown, answer.visible), &error));
  }
  FUZZ_CHECK(answer_text_finish(&answer));
  const char *found =
      answer.text.size ? memmem(answer.text.data, answer.text.size, stop.data, stop.size) : NULL;
  FUZZ_CHECK(answer.visible == (found ? (size_t)(found - answer.text.data) : answer.text.size));
  answer_text_release(&answer);
}

/* The fixture's tokenizer is byte-level, so its tokens spell the text exactly. */
static void try_text(text_view text) {
  static language *model;
  xrt_error error;
  if (!model) model = language_open(XRT_FIXTURES "/language/parrot", NULL, &error);
  FUZZ_CHECK(model);
  token_list tokens = {0};
  bool is_encoded = language_encode_text(model, text, &tokens, &error);
  FUZZ_CHECK(is_encoded == unicode_check(text, &error));
  size_t at = 0;
  for (size_t i = 0; i < tokens.count; i++) {
    text_view part = string_table_get(&model->tables->texts, tokens.data[i]);
    FUZZ_CHECK(part.size && part.size <= text.size - at && memcmp(part.data, text.data + at, part.size) == 0);
    at += part.size;
  }
  FUZZ_CHECK(!is_encoded || at == text.size);
  free(tokens.data);
}

void fuzz_one(xrt_bytes input) {
  text_view text = {(const char *)input.data, input.size};
  if (xrt_bytes_start_with(input, "xrt-tok")) {
    try_file(input);
  } else {
    try_text(text);
    try_answer(text);
  }
}

void fuzz_seeds(void) {
  fuzz_for_each_fixture("language/parrot/tokenizer.bin", fuzz_add_seed);
  fuzz_add_seed(LITERAL(sample));
  fuzz_add_seed(LITERAL("aa\xf0\x9f aaab\xc3\xa9\xed\xa0\x80"));
}
