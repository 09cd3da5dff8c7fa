#include "emulator/libraries/dnn/descriptor.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "emulator/libraries/dnn/engine.h"
#include "emulator/libraries/dnn/node.h"

static const char descriptor_kind[] = "cuDNN descriptor";

static cudnnStatus_t check_valid(const descriptor *object) {
  REQUIRE(object && object->kind == descriptor_kind, CUDNN_STATUS_BAD_PARAM, "%p is not a %s",
          (const void *)object, descriptor_kind);
  return CUDNN_STATUS_SUCCESS;
}

static cudnnStatus_t check_type(const descriptor *object, int type) {
  TRY(check_valid(object));
  REQUIRE(node_type(object->node) == type, CUDNN_STATUS_BAD_PARAM_DESCRIPTOR_TYPE,
          "a descriptor of type %d is needed, not one of type %d", type, node_type(object->node));
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t descriptor_check_finalised(const descriptor *object, cudnnBackendDescriptorType_t type) {
  TRY(check_type(object, type));
  REQUIRE(object->is_finalised, CUDNN_STATUS_BAD_PARAM_NOT_FINALIZED,
          "the descriptor of type %d is not finalised", type);
  return CUDNN_STATUS_SUCCESS;
}

EMU_EXPORT cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t descriptorType,
                                                      cudnnBackendDescriptor_t *result) {
  EMU_ENTER(CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED);
  REQUIRE(result, CUDNN_STATUS_BAD_PARAM_NULL_POINTER, "the result pointer is null");
  REQUIRE(descriptor_type_is_emulated(descriptorType), CUDNN_STATUS_NOT_SUPPORTED,
          "descriptor type %d is not emulated", descriptorType);
  json_t *node = node_create(descriptorType);
  descriptor *object = node ? malloc(sizeof *object) : NULL;
  if (!object) {
    json_decref(node);
    return dnn_out_of_memory();
  }
  *object = (descriptor){descriptor_kind, node};
  *result = object;
  emu_count_handle(descriptor_kind, 1);
  return CUDNN_STATUS_SUCCESS;
}

EMU_EXPORT cudnnStatus_t cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t opaque) {
  EMU_COUNT();
  descriptor *object = opaque;
  if (!object) return CUDNN_STATUS_SUCCESS;
  TRY(check_valid(object));
  graph_release(object->work);
  json_decref(object->node);
  free(object->saved_plan);
  explicit_bzero(object, sizeof *object);
  free(object);
  emu_count_handle(descriptor_kind, -1);
  return CUDNN_STATUS_SUCCESS;
}

static cudnnStatus_t find_attribute(const descriptor *object, cudnnBackendAttributeName_t id,
                                    cudnnBackendAttributeType_t type, const attribute **field) {
  TRY(check_valid(object));
  TRY(attribute_find(node_type(object->node), id, field));
  REQUIRE(type == (*field)->type || (type == CUDNN_TYPE_FLOAT && (*field)->type == CUDNN_TYPE_DOUBLE),
          CUDNN_STATUS_BAD_PARAM_ATTRIBUTE_TYPE, "%s has attribute type %d, not %d", (*field)->name,
          (*field)->type, type);
  return CUDNN_STATUS_SUCCESS;
}

static cudnnStatus_t append_element(json_t *list, const attribute *field, cudnnBackendAttributeType_t type,
                                    const void *elements, size_t index) {
  json_t *element;
  if (type == CUDNN_TYPE_BACKEND_DESCRIPTOR) {
    const descriptor *nested = ((const cudnnBackendDescriptor_t *)elements)[index];
    TRY(check_valid(nested));
    REQUIRE(nested->is_finalised, CUDNN_STATUS_BAD_PARAM_NOT_FINALIZED,
            "the descriptor given for %s is not finalised", field->name);
    element = json_incref(nested->node);
  } else {
    element = value_from_element(type, elements, index);
  }
  return json_array_append_new(list, element) == 0 ? CUDNN_STATUS_SUCCESS : dnn_out_of_memory();
}

static cudnnStatus_t set_value(descriptor *object, const attribute *field, cudnnBackendAttributeType_t type,
                               size_t count, const void *elements) {
  json_t *list = json_array();
  cudnnStatus_t status = list ? CUDNN_STATUS_SUCCESS : dnn_out_of_memory();
  for (size_t i = 0; !status && i < count; i++) status = append_element(list, field, type, elements, i);
  if (!status) status = attribute_check_value(field, list);
  if (!status && !node_set(object->node, field->id, json_incref(count == 1 ? value_at(list, 0) : list)))
    status = dnn_out_of_memory();
  json_decref(list);
  return status;
}

EMU_EXPORT cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t opaque,
                                                  cudnnBackendAttributeName_t attributeName,
                                                  cudnnBackendAttributeType_t attributeType,
                                                  int64_t elementCount, const void *arrayOfElements) {
  EMU_ENTER(CUDNN_STATUS_INTERNAL_ERROR);
  descriptor *object = opaque;
  const attribute *field;
  TRY(find_attribute(object, attributeName, attributeType, &field));
  REQUIRE(!object->is_finalised, CUDNN_STATUS_NOT_INITIALIZED, "%s cannot be set after finalising",
          field->name);
  REQUIRE(elementCount >= (field->max_count == 1) && elementCount <= field->max_count, CUDNN_STATUS_BAD_PARAM,
          "%s cannot take %" PRId64 " elements", field->name, elementCount);
  REQUIRE(arrayOfElements || elementCount == 0, CUDNN_STATUS_BAD_PARAM_NULL_POINTER,
          "the elements of %s are null", field->name);
  if (attributeType == CUDNN_TYPE_HANDLE) {
    TRY(dnn_check_handle(*(const cudnnHandle_t *)arrayOfElements));
    object->handle = *(const cudnnHandle_t *)arrayOfElements;
    return CUDNN_STATUS_SUCCESS;
  }
  if (attributeType != CUDNN_TYPE_CHAR)
    return set_value(object, field, attributeType, elementCount, arrayOfElements);
  free(object->saved_plan);
  object->saved_plan = strndup(elementCount ? arrayOfElements : "", elementCount);
  return object->saved_plan ? CUDNN_STATUS_SUCCESS : dnn_out_of_memory();
}

static void replace_node(descriptor *object, json_t *node) {
  json_decref(object->node);
  object->node = node;
}

static cudnnStatus_t finalise_plan(descriptor *plan) {
  if (plan->saved_plan) {
    json_t *restored;
    TRY(plan_restore(plan->saved_plan, &restored));
    replace_node(plan, restored);
  }
  TRY(node_check(plan->node));
  const json_t *config = node_get(plan->node, CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG);
  return graph_create(
      node_get(node_get(config, CUDNN_ATTR_ENGINECFG_ENGINE), CUDNN_ATTR_ENGINE_OPERATION_GRAPH),
      &plan->work);
}

EMU_EXPORT cudnnStatus_t cudnnBackendFinalize(cudnnBackendDescriptor_t opaque) {
  EMU_ENTER(CUDNN_STATUS_INTERNAL_ERROR);
  descriptor *object = opaque;
  TRY(check_valid(object));
  if (object->is_finalised) return CUDNN_STATUS_SUCCESS;
  int type = node_type(object->node);
  REQUIRE(object->handle || !(object->saved_plan || type == CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR),
          CUDNN_STATUS_BAD_PARAM, "an operation graph or a saved plan needs its handle attribute");
  TRY(type == CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR ? finalise_plan(object) : node_check(object->node));
  object->is_finalised = true;
  return CUDNN_STATUS_SUCCESS;
}

/* A nested descriptor is returned by filling one that the caller has made. */
static cudnnStatus_t get_value(const json_t *value, cudnnBackendAttributeType_t type, size_t room,
                               void *elements) {
  for (size_t i = 0; i < room && i < value_count(value); i++) {
    if (type != CUDNN_TYPE_BACKEND_DESCRIPTOR) {
      value_to_element(value, type, elements, i);
      continue;
    }
    descriptor *target = ((cudnnBackendDescriptor_t *)elements)[i];
    TRY(check_type(target, node_type(value_at(value, i))));
    replace_node(target, json_incref(value_at(value, i)));
    target->is_finalised = true;
  }
  return CUDNN_STATUS_SUCCESS;
}

static cudnnStatus_t get_saved_plan(const descriptor *plan, size_t room, int64_t *count, char *text) {
  char *saved = plan_save(plan->node);
  if (!saved) return dnn_out_of_memory();
  *count = (int64_t)strlen(saved) + 1;
  if (room) memcpy(text, saved, smaller((int64_t)room, *count));
  free(saved);
  return CUDNN_STATUS_SUCCESS;
}

EMU_EXPORT cudnnStatus_t cudnnBackendGetAttribute(cudnnBackendDescriptor_t opaque,
                                                  cudnnBackendAttributeName_t attributeName,
                                                  cudnnBackendAttributeType_t attributeType,
                                                  int64_t requestedElementCount, int64_t *elementCount,
                                                  void *arrayOfElements) {
  EMU_ENTER(CUDNN_STATUS_INTERNAL_ERROR);
  const descriptor *object = opaque;
  const attribute *field;
  TRY(find_attribute(object, attributeName, attributeType, &field));
  REQUIRE(object->is_finalised, CUDNN_STATUS_NOT_INITIALIZED, "%s cannot be read before finalising",
          field->name);
  REQUIRE(requestedElementCount >= 0, CUDNN_STATUS_BAD_PARAM, "the requested count is negative");
  size_t room = arrayOfElements ? requestedElementCount : 0;
  int64_t unwanted, *count = elementCount ? elementCount : &unwanted;
  if (attributeType == CUDNN_TYPE_CHAR) return get_saved_plan(object, room, count, arrayOfElements);
  if (attributeType == CUDNN_TYPE_HANDLE) {
    if (room) *(cudnnHandle_t *)arrayOfElements = object->handle;
    *count = 1;
    return CUDNN_STATUS_SUCCESS;
  }
  json_t *value = engine_answer(object->node, attributeName);
  if (!value && field->use == READ_ONLY) return dnn_out_of_memory();
  *count = (int64_t)value_count(value);
  cudnnStatus_t status = get_value(value, attributeType, room, arrayOfElements);
  json_decref(value);
  return status;
}
