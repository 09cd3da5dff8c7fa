/* The body of a completion request, up to its prompt's tokens. */
#include "frontends/server/openai/parameters.h"
#include "tests/fuzz/fuzz.h"

static void try_request(const language *model, bool is_chat, text_view body) {
  completion_request request;
  failure why = {0};
  if (completion_request_parse(&request, is_chat, body, &why) &&
      completion_request_encode(&request, model, &why)) {
    const generation_settings *settings = &request.settings;
    FUZZ_CHECK(settings->max_tokens > 0 && settings->sampling.temperature >= 0 &&
               settings->sampling.top_k >= 0);
    FUZZ_CHECK(settings->stop_count <= MAX_STOP_COUNT && settings->cache_key.size <= MAX_CACHE_KEY_SIZE);
    for (size_t i = 0; i < settings->stop_count; i++) {
      FUZZ_CHECK(settings->stops[i].size > 0 && settings->stops[i].size <= MAX_STOP_SIZE);
    }
    for (size_t i = 0; i < settings->prompt_count; i++)
      FUZZ_CHECK(vocabulary_has(model->tables, settings->prompt[i]));
  } else {
    FUZZ_CHECK(why.kind == FAILURE_INVALID && why.message[0] && is_utf8(why.message));
  }
  completion_request_release(&request);
}

void fuzz_one(xrt_bytes input) {
  static language *model;
  xrt_error error;
  if (!model) model = language_open(XRT_FIXTURES "/language/parrot", NULL, &error);
  FUZZ_CHECK(model);
  try_request(model, true, (text_view){(const char *)input.data, input.size});
  try_request(model, false, (text_view){(const char *)input.data, input.size});
}

void fuzz_seeds(void) {
  fuzz_add_seed(LITERAL(
      "{\"model\":\"m\",\"messages\":[{\"role\":\"system\",\"content\":\"\"},{\"role\":\"user\",\"content\":["
      "{"
      "\"type\":\"text\",\"text\":\"a\\u0000\"}]}],\"stop\":[\"a\",\"\"],\"stream\":true,\"stream_options\":{"
      "\"include_usage\":true},\"n\":1,\"prompt_cache_key\":\"k\"}"));
  fuzz_add_seed(
      LITERAL("{\"model\":\"m\",\"prompt\":[[1,2]],\"max_tokens\":1e30,\"temperature\":0.5,\"top_p\":1,"
              "\"top_k\":-1,\"seed\":-3,\"echo\":true}"));
}
