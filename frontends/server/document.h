/* The JSON part of an inference request, read by simdjson. Tensors' data never becomes a tree. */
#pragma once

#include <jansson.h>

#include "serving/failure.h"

/* How many readable bytes must follow a text. */
enum { DOCUMENT_PADDING = 64 };

typedef struct document document;

/* Where one input's data goes. */
typedef struct data_target {
  const char *name;
  xrt_type type;
  size_t rank;
  const int64_t *dimensions;
  size_t element_count;
  char *elements; /* NULL for an input that has no JSON data. */
} data_target;

/* Gives a tree of all but the "data" of each input, which is replaced by true. In the tree, a number such as
 * 1.0 is an integer, and an integer past 63 bits is a string. The document borrows the text. Destroy both
 * results even after a failure. */
bool document_parse(const char *text, size_t size, document **out_document, json_t **out_tree, failure *why);
/* Reads the data, flat or nested. There is a target for each of "inputs", all of which must be objects. */
bool document_read_data(document *self, const data_target *targets, size_t count, failure *why);
void document_destroy(document *self);
