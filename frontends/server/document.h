/* The JSON part of an inference request. */
#pragma once

#include <jansson.h>

#include "failure.h"

/* Refuses a text of more than about `max_values` values before building anything, since a tree takes many
 * times the memory of its text. NaN, Infinity and integers past 63 bits come back as strings. */
json_t *document_parse(const char *text, size_t size, size_t max_values, failure *why);
