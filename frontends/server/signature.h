/* A function as its clients see it. */
#pragma once

#include <jansson.h>
#include <xrt.h>

#include "failure.h"

/* The protocol has versions, and every model here is at this one. */
#define MODEL_VERSION "1"

typedef struct tensor {
  const char *name;
  xrt_type type;
  size_t rank;
  const int64_t *dimensions; /* At any one batch size. */
  int32_t batch_axis;
  size_t index; /* Among the program's inputs or outputs. */
} tensor;

typedef struct tensor_list {
  tensor *items;
  size_t count;
} tensor_list;

typedef struct signature {
  char *name;
  tensor_list inputs, outputs; /* Tokens hold nothing, and are left out. */
  size_t *batch_sizes;         /* Rising. A function with no batch axis has one, of 1. */
  size_t batch_size_count;
  /* Each row of the outputs belongs to a row of the inputs, so requests can be padded and merged. */
  bool is_by_rows;
} signature;

/* It borrows from the function's model. Release it even after a failure. */
bool signature_init(signature *self, const char *name, const xrt_model_function *function, failure *why);
void signature_release(signature *self);

size_t signature_max_rows(const signature *self);
/* The index of the smallest batch size that holds this many rows, which must be at most the largest. */
size_t signature_variant_for(const signature *self, size_t rows);
/* The protocol's model metadata. */
json_t *signature_metadata(const signature *self);

const tensor *tensor_find(const tensor_list *list, const char *name);
int64_t tensor_dimension(const tensor *self, size_t axis, int64_t rows);
size_t tensor_elements(const tensor *self, size_t rows);
size_t tensor_bytes(const tensor *self, size_t rows);
/* A JSON array, or NULL if memory ran out. */
json_t *tensor_shape(const tensor *self, int64_t rows);
