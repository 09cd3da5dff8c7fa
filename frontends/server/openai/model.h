/* A language model as the repository holds it. */
#pragma once

#include "frontends/server/openai/openai.h"
#include "serving/language/generator.h"

typedef struct served_model {
  language *text;
  generator *scheduler;
  function_metrics *metrics;
  time_t loaded_at;
} served_model;

/* NULL if it is another kind of model, or none. */
const served_model *served_model_of(const deployment *loaded);

/* Reports an error of serving/language, and returns false. */
bool fail_as(const xrt_error *error, failure *why);
