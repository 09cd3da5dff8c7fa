#include "emulator/libraries/dnn/graph.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* tensor_count if there is none. */
static size_t tensor_index(const graph *work, const operand *use) {
  size_t index = 0;
  while (index < work->tensor_count && work->tensors[index].description.uid != use->description.uid) index++;
  return index;
}

static cudnnStatus_t add_operand(graph *work, const operation *step, const operand *use) {
  size_t index = tensor_index(work, use);
  REQUIRE(index < MAX_TENSORS, CUDNN_STATUS_NOT_SUPPORTED, "a graph has at most %d tensors", MAX_TENSORS);
  if (index == work->tensor_count) work->tensors[work->tensor_count++].description = use->description;
  graph_tensor *entry = &work->tensors[index];
  int64_t uid = use->description.uid;
  REQUIRE(tensors_are_equal(&entry->description, &use->description),
          CUDNN_STATUS_BAD_PARAM_DUPLICATED_ENTRIES, "two different tensors have the id %" PRId64, uid);
  REQUIRE(!use->is_output || !entry->is_output, CUDNN_STATUS_BAD_PARAM,
          "two operations write tensor %" PRId64, uid);
  entry->is_output |= use->is_output;
  entry->is_consumed |= !use->is_output;
  entry->is_loaded |= use->is_output && step->accumulates;
  return CUDNN_STATUS_SUCCESS;
}

/* Whether an operation from `first` on writes one of `step`'s inputs. */
static bool must_wait(const graph *work, const operation *step, size_t first) {
  for (const operation *other = work->operations + first; other < work->operations + work->operation_count;
       other++)
    for (const operand *output = other->operands; output < other->operands + MAX_OPERANDS; output++)
      for (const operand *input = step->operands; output->is_output && input < step->operands + MAX_OPERANDS;
           input++)
        if (input->is_present && !input->is_output && input->description.uid == output->description.uid)
          return true;
  return false;
}

static cudnnStatus_t sort_operations(graph *work) {
  for (size_t placed = 0; placed < work->operation_count; placed++) {
    size_t next = placed;
    while (next < work->operation_count && must_wait(work, &work->operations[next], placed)) next++;
    REQUIRE(next < work->operation_count, CUDNN_STATUS_BAD_PARAM, "the operations form a cycle");
    operation ready = work->operations[next];
    work->operations[next] = work->operations[placed];
    work->operations[placed] = ready;
  }
  return CUDNN_STATUS_SUCCESS;
}

static cudnnStatus_t read_graph(graph *work, const json_t *operations) {
  REQUIRE(!node_integer(work->node, CUDNN_ATTR_OPERATIONGRAPH_IS_DYNAMIC_SHAPE_ENABLED, false),
          CUDNN_STATUS_NOT_SUPPORTED, "dynamic shapes are not emulated");
  for (size_t i = 0; i < work->operation_count; i++) {
    operation *step = &work->operations[i];
    TRY(operation_read(value_at(operations, i), step));
    for (int slot = 0; slot < MAX_OPERANDS; slot++)
      if (step->operands[slot].is_present) TRY(add_operand(work, step, &step->operands[slot]));
  }
  for (graph_tensor *entry = work->tensors; entry < work->tensors + work->tensor_count; entry++) {
    REQUIRE(!entry->description.is_virtual || (entry->is_output && entry->is_consumed),
            CUDNN_STATUS_BAD_PARAM,
            "virtual tensor %" PRId64 " must be written by one operation and read by another",
            entry->description.uid);
    entry->is_loaded |= !entry->is_output;
  }
  return sort_operations(work);
}

cudnnStatus_t graph_create(json_t *node, graph **result) {
  const json_t *operations = node_get(node, CUDNN_ATTR_OPERATIONGRAPH_OPS);
  graph *work = calloc(1, sizeof *work + value_count(operations) * sizeof(operation));
  if (!work) return dnn_out_of_memory();
  work->references = 1;
  work->node = json_incref(node);
  work->operation_count = value_count(operations);
  cudnnStatus_t status = read_graph(work, operations);
  if (status) graph_release(work);
  *result = status ? NULL : work;
  return status;
}

void graph_release(graph *work) {
  if (!work || --work->references > 0) return;
  json_decref(work->node);
  free(work);
}

static CUresult evaluate_operation(const graph *work, const operation *step,
                                   double *const all_values[MAX_TENSORS], element_type rounding) {
  double *values[MAX_OPERANDS] = {0}, *rounded[MAX_OPERANDS] = {0};
  CUresult result = CUDA_SUCCESS;
  for (int slot = 0; slot < MAX_OPERANDS; slot++) {
    const operand *use = &step->operands[slot];
    if (!use->is_present) continue;
    values[slot] = all_values[tensor_index(work, use)];
    if (!step->multiplies || !rounding || use->is_output || use->description.type != ELEMENT_F32) continue;
    size_t count = shape_count(&use->description.extent);
    rounded[slot] = values_allocate(count);
    if (!rounded[slot]) {
      result = out_of_host_memory();
      break;
    }
    values[slot] = memcpy(rounded[slot], values[slot], count * sizeof(double));
    elements_round(rounding, values[slot], count);
  }
  if (result == CUDA_SUCCESS) result = step->compute(step, values);
  for (int slot = 0; slot < MAX_OPERANDS; slot++) {
    const operand *use = &step->operands[slot];
    if (use->is_output && result == CUDA_SUCCESS)
      elements_round(use->description.type, values[slot], shape_count(&use->description.extent));
    free(rounded[slot]);
  }
  return result;
}

static CUresult evaluate(const graph *work, void *const addresses[MAX_TENSORS], element_type rounding,
                         double *values[MAX_TENSORS]) {
  for (size_t i = 0; i < work->tensor_count; i++) {
    const tensor *description = &work->tensors[i].description;
    values[i] = values_allocate(shape_count(&description->extent));
    if (!values[i]) return out_of_host_memory();
    if (work->tensors[i].is_loaded)
      layout_load(&description->axes, description->type, addresses[i], values[i]);
  }
  for (size_t i = 0; i < work->operation_count; i++)
    TRY(evaluate_operation(work, &work->operations[i], values, rounding));
  for (size_t i = 0; i < work->tensor_count; i++) {
    const tensor *description = &work->tensors[i].description;
    if (work->tensors[i].is_output && !description->is_virtual)
      layout_store(&description->axes, description->type, addresses[i], values[i]);
  }
  return CUDA_SUCCESS;
}

CUresult graph_evaluate(const graph *work, void *const addresses[MAX_TENSORS], element_type rounding) {
  double *values[MAX_TENSORS] = {0};
  CUresult result = evaluate(work, addresses, rounding, values);
  for (size_t i = 0; i < work->tensor_count; i++) free(values[i]);
  return result;
}
