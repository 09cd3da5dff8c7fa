#include "emulator/libraries/dnn/graph.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "emulator/libraries/dnn/ragged.h"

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
  entry->has_gaps |= use->is_output && step->leaves_gaps;
  return CUDNN_STATUS_SUCCESS;
}

static cudnnStatus_t add_ragged_offsets(graph *work, graph_tensor *entry) {
  operand offsets = {0};
  TRY(tensor_read(entry->description.ragged_offsets, &offsets.description));
  const tensor *given = &offsets.description;
  REQUIRE(entry->description.extent.rank == 4 && element_is_integer(given->type) && !given->ragged_offsets &&
              !given->is_virtual && shape_count(&given->extent) == entry->description.extent.sizes[0] + 1,
          CUDNN_STATUS_BAD_PARAM, "a ragged tensor has four dimensions, and one more offset than batches");
  entry->offsets = tensor_index(work, &offsets);
  return add_operand(work, &(operation){0}, &offsets);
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
    REQUIRE(!entry->description.is_virtual || entry->is_output, CUDNN_STATUS_BAD_PARAM,
            "virtual tensor %" PRId64 " must be written by an operation", entry->description.uid);
    entry->is_loaded |= !entry->is_output || (entry->has_gaps && !entry->is_consumed);
    if (entry->description.ragged_offsets) TRY(add_ragged_offsets(work, entry));
  }
  TRY(sort_operations(work));
  /* Attention leaves its statistics virtual and unread, so only the graph as a whole needs a result. */
  bool has_result = false;
  for (size_t i = 0; i < work->tensor_count; i++)
    has_result |= work->tensors[i].is_output && !work->tensors[i].description.is_virtual;
  REQUIRE(has_result, CUDNN_STATUS_BAD_PARAM, "a tensor that is not virtual must be written");
  for (size_t i = 0; i < work->operation_count; i++)
    for (const operand *use = work->operations[i].operands; use < work->operations[i].operands + MAX_OPERANDS;
         use++)
      if (use->is_present) work->tensors[tensor_index(work, use)].last_use = i;
  return CUDNN_STATUS_SUCCESS;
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

static CUresult transfer(const graph *work, size_t index, void *const addresses[MAX_TENSORS],
                         double *const values[MAX_TENSORS], bool stores, emu_execution *execution) {
  const graph_tensor *entry = &work->tensors[index];
  const tensor *description = &entry->description;
  if (description->ragged_offsets)
    return ragged_transfer(description, values[entry->offsets], addresses[index], values[index], stores,
                           execution);
  if (stores) layout_store(&description->axes, description->type, addresses[index], values[index]);
  if (!stores) layout_load(&description->axes, description->type, addresses[index], values[index]);
  return CUDA_SUCCESS;
}

static CUresult allocate(const graph *work, size_t index, double *values[MAX_TENSORS]) {
  if (!values[index]) values[index] = values_allocate(shape_count(&work->tensors[index].description.extent));
  return values[index] ? CUDA_SUCCESS : out_of_host_memory();
}

/* A virtual tensor has values only while they are needed, since each of attention's holds all the scores. */
static CUresult evaluate_in_order(const graph *work, element_type rounding, double *values[MAX_TENSORS]) {
  for (size_t i = 0; i < work->operation_count; i++) {
    const operation *step = &work->operations[i];
    for (const operand *use = step->operands; use < step->operands + MAX_OPERANDS; use++)
      if (use->is_present) TRY(allocate(work, tensor_index(work, use), values));
    TRY(evaluate_operation(work, step, values, rounding));
    for (size_t index = 0; index < work->tensor_count; index++) {
      if (!work->tensors[index].description.is_virtual || work->tensors[index].last_use != i) continue;
      free(values[index]);
      values[index] = NULL;
    }
  }
  return CUDA_SUCCESS;
}

static CUresult evaluate(const graph *work, void *const addresses[MAX_TENSORS], element_type rounding,
                         double *values[MAX_TENSORS], emu_execution *execution) {
  /* Ragged tensors come second, after their offsets. */
  for (int is_ragged = 0; is_ragged < 2; is_ragged++) {
    for (size_t i = 0; i < work->tensor_count; i++) {
      if (!work->tensors[i].is_loaded || (work->tensors[i].description.ragged_offsets != NULL) != is_ragged)
        continue;
      TRY(allocate(work, i, values));
      TRY(transfer(work, i, addresses, values, false, execution));
    }
  }
  TRY(evaluate_in_order(work, rounding, values));
  for (size_t i = 0; i < work->tensor_count; i++)
    if (work->tensors[i].is_output && !work->tensors[i].description.is_virtual)
      TRY(transfer(work, i, addresses, values, true, execution));
  return CUDA_SUCCESS;
}

CUresult graph_evaluate(const graph *work, void *const addresses[MAX_TENSORS], element_type rounding,
                        emu_execution *execution) {
  double *values[MAX_TENSORS] = {0};
  CUresult result = evaluate(work, addresses, rounding, values, execution);
  for (size_t i = 0; i < work->tensor_count; i++) free(values[i]);
  return result;
}
