/* The attributes of backend descriptors.
 *
 * A descriptor's settings are a JSON object, here called a node: "type", and each attribute under its number.
 * One element stands alone and several form an array; a nested descriptor is its own node, and a real number
 * is a string, which can be infinite. The same form is stored in saved plans and written to traces. */
#ifndef XRT_EMULATOR_LIBRARIES_DNN_ATTRIBUTES_H
#define XRT_EMULATOR_LIBRARIES_DNN_ATTRIBUTES_H

#include <jansson.h>

#include "emulator/libraries/dnn/handle.h"

typedef enum { OPTIONAL, REQUIRED, READ_ONLY } attribute_use;

/* As the `nested_type` of an attribute. */
enum { ANY_OPERATION = -1 };

typedef struct {
  const char *name;
  cudnnBackendAttributeName_t id;
  cudnnBackendDescriptorType_t owner;
  attribute_use use;
  cudnnBackendAttributeType_t type; /* CUDNN_TYPE_DOUBLE also admits CUDNN_TYPE_FLOAT */
  int max_count;
  int nested_type;
} attribute;

bool descriptor_type_is_emulated(int type);

/* Fails if descriptors of this type have no such attribute. */
cudnnStatus_t attribute_find(int owner, int id, const attribute **result);

/* Checks the kind and number of a value's elements. */
cudnnStatus_t attribute_check_value(const attribute *field, const json_t *value);

cudnnStatus_t node_check_required(const json_t *node);

/* NULL if memory runs out. */
json_t *node_create(cudnnBackendDescriptorType_t type);

/* Takes over `value`. False if either argument is NULL, or memory runs out. */
bool node_set(json_t *node, cudnnBackendAttributeName_t id, json_t *value);

/* The same, but it also takes over `node`, and gives it back or gives NULL. */
json_t *node_with(json_t *node, cudnnBackendAttributeName_t id, json_t *value);

/* -1 if `node` is not one. */
int node_type(const json_t *node);

/* NULL if the attribute is not set. */
json_t *node_get(const json_t *node, cudnnBackendAttributeName_t id);
int64_t node_integer(const json_t *node, cudnnBackendAttributeName_t id, int64_t fallback);
double node_real(const json_t *node, cudnnBackendAttributeName_t id, double fallback);

size_t value_count(const json_t *value);
json_t *value_at(const json_t *value, size_t index);
int64_t value_integer(const json_t *value, size_t index);

/* Converts between a value and the C array that holds it. Neither handles descriptors or text. */
json_t *value_from_element(cudnnBackendAttributeType_t type, const void *elements, size_t index);
void value_to_element(const json_t *value, cudnnBackendAttributeType_t type, void *elements, size_t index);

#endif
