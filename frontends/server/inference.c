#include "frontends/server/inference.h"

#include <string.h>

#include "frontends/server/answer.h"
#include "frontends/server/body.h"

_Static_assert((int)BODY_PADDING >= (int)DOCUMENT_PADDING, "the parser reads past a body");

const char *function_in_name(const char *name) {
  const char *colon = strchr(name, ':');
  return colon ? colon + 1 : NULL;
}

static bool run(exchange *e, deployment *loaded, const endpoint *target, request *asked) {
  checked_call work;
  if (!request_bind(asked, target->function, &e->why) ||
      !deployment_check(loaded, target, &asked->call, &asked->step, &work, &e->why)) {
    return false;
  }
  answer result;
  bool has_run = answer_prepare(&result, asked, target->name, work.sizes, &e->why) &&
                 deployment_run(loaded, target, &work, &asked->step, &e->limits, &e->why);
  if (has_run && asked->step.is_start) repository_claim_sequence(e->models, loaded, asked->step.id);
  bool is_answered = has_run && answer_finish(&result, &e->response, &e->why);
  answer_release(&result);
  return is_answered;
}

static void count(const exchange *e, const endpoint *target, bool is_answered, int64_t start) {
  failure_kind outcome = is_answered ? FAILURE_NONE : e->why.kind;
  metrics_count_request(target->metrics, outcome, start);
  if (outcome == FAILURE_INTERNAL || outcome == FAILURE_TIMEOUT) {
    log_line("a request to \"%s\" failed: %s", target->name, e->why.message);
  }
}

bool inference_answer(exchange *e, deployment *loaded) {
  int64_t start = clock_now();
  request asked;
  bool is_parsed = request_parse(&asked, e->body, e->body_size, e->json_length, &e->why);
  if (is_parsed && asked.timeout_us && asked.timeout_us < (e->limits.deadline - start) / MICROSECOND) {
    e->limits.deadline = start + asked.timeout_us * MICROSECOND;
  }
  bool goes_on = is_parsed && asked.step.id && !asked.step.is_start;
  deployment *older = goes_on ? repository_acquire_owner(e->models, loaded, asked.step.id) : NULL;
  if (older) loaded = older;

  const endpoint *target = deployment_find(loaded, function_in_name(e->name), &e->why);
  bool is_answered = target && is_parsed && run(e, loaded, target, &asked);
  request_release(&asked);
  if (target) count(e, target, is_answered, start);
  if (older) repository_release(e->models, older);
  return is_answered;
}
