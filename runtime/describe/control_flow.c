/* TensorFlow's ControlFlowContextDef. The nest is that of the thunks; the names are the HLO module's. */
#include <inttypes.h>

#include "proto/descriptions.pb.h"
#include "runtime/describe/values.h"
#include "runtime/describe/writer.h"
#include "runtime/ir/program.h"

/* Stand in for whatever the module lacks. */
static const xrt_hlo_value no_value;
static const xrt_value_block no_computation;

typedef struct {
  xrt_writer *writer;
  xrt_values values;
  uint64_t max_loop_iterations;
  int indent;
} walk;

static void add_sequence(walk *at, const xrt_sequence *sequence, xrt_pb_list *contexts);

static const xrt_hlo_value *value_of(const walk *at, const xrt_thunk *thunk) {
  const xrt_hlo_value *value = xrt_values_find(&at->values, thunk->annotation);
  return value ? value : &no_value;
}

static const xrt_hlo_value *operand(const xrt_hlo_value *value, size_t index) {
  return index < value->operand_count ? value->operands[index] : NULL;
}

static const xrt_value_block *called(const xrt_hlo_value *value, size_t index) {
  return index < value->called_count && value->called[index] ? value->called[index] : &no_computation;
}

static xrt_bytes name_of(const walk *at, const xrt_hlo_value *value) {
  return value ? xrt_writer_string(at->writer, "%.*s", XRT_BYTES_ARGS(value->name)) : (xrt_bytes){0};
}

static xrt_pb_list names_of(const walk *at, const xrt_hlo_value *const *values, size_t count) {
  xrt_pb_list names = {0};
  for (size_t i = 0; i < count; i++) xrt_writer_add(at->writer, &names, name_of(at, values[i]));
  return names;
}

static xrt_pb_list entering(const walk *at, const xrt_hlo_value *argument) {
  if (argument && argument->is_tuple) return names_of(at, argument->operands, argument->operand_count);
  return names_of(at, &argument, argument != NULL);
}

static xrt_pb_list leaving(const walk *at, const xrt_hlo_value *result) {
  if (result->element_count) return names_of(at, result->elements, result->element_count);
  return names_of(at, &result, result != &no_value);
}

static void write_names(const walk *at, const char *label, xrt_pb_list names) {
  if (!names.count) return;
  xrt_write(at->writer, "%*s%s:", at->indent, "", label);
  for (size_t i = 0; i < names.count; i++)
    xrt_write(at->writer, "%s %.*s", i ? "," : "", XRT_BYTES_ARGS(names.items[i]));
  xrt_write_line(at->writer, "%s", "");
}

static void write_predicate(const walk *at, xrt_bytes name) {
  write_names(at, "predicate", (xrt_pb_list){&name, name.size > 0});
}

static void add_external(const walk *at, const xrt_hlo_value *outside, const xrt_hlo_value *inside,
                         tensorflow_ValuesDef *values) {
  tensorflow_ExternalValue entry = {name_of(at, outside), name_of(at, inside)};
  if (outside)
    xrt_writer_add(at->writer, &values->external_values,
                   XRT_ENCODE(at->writer, tensorflow_ExternalValue, &entry));
}

/* Lists the computation's values, and maps what enters it to the names that it has inside. */
static void add_values(const walk *at, const xrt_value_block *computation, const xrt_hlo_value *argument,
                       tensorflow_ValuesDef *values) {
  for (size_t i = 0; i < computation->count; i++)
    xrt_writer_add(at->writer, &values->values, name_of(at, &computation->values[i]));
  const xrt_hlo_value *parameter = computation->parameter;
  if (!argument || !parameter) return;
  if (!argument->is_tuple) add_external(at, argument, parameter, values);
  for (size_t i = 0; argument->is_tuple && i < parameter->element_count; i++) {
    add_external(at, operand(argument, (size_t)parameter->elements[i]->tuple_index), parameter->elements[i],
                 values);
  }
}

static xrt_bytes describe_loop(walk *at, const xrt_thunk *thunk) {
  xrt_writer *writer = at->writer;
  const xrt_hlo_value *value = value_of(at, thunk);
  const xrt_value_block *body = called(value, 0), *condition = called(value, 1);
  tensorflow_WhileContextDef loop = {.context_name = xrt_writer_string(writer, "%s", thunk->annotation),
                                     .parallel_iterations = 1,
                                     .pivot_name = name_of(at, condition->root),
                                     .pivot_for_pred_name = name_of(at, condition->parameter),
                                     .pivot_for_body_name = name_of(at, body->parameter),
                                     .loop_exit_names = leaving(at, value),
                                     .has_values_def = true,
                                     .loop_enter_names = entering(at, operand(value, 0))};
  bool is_counted = !(thunk->traits & XRT_THUNK_PREDICATED);
  uint64_t limit = is_counted ? thunk->trip_count : at->max_loop_iterations;
  xrt_write(writer, "%*sloop %s (thunk %u): %s", at->indent, "", thunk->annotation, thunk->index,
            thunk->detail ? thunk->detail : "");
  if (!is_counted && limit) xrt_write(writer, ", at most %" PRIu64 " iterations", limit);
  xrt_write_line(writer, "%s", "");
  if (is_counted || limit) loop.maximum_iterations_name = xrt_writer_string(writer, "%" PRIu64, limit);
  at->indent += 2;
  write_predicate(at, loop.pivot_name);
  write_names(at, "enters", loop.loop_enter_names);
  write_names(at, "leaves", loop.loop_exit_names);
  add_values(at, condition, NULL, &loop.values_def);
  add_values(at, body, operand(value, 0), &loop.values_def);
  for (size_t i = 0; i < thunk->child_count; i++)
    add_sequence(at, &thunk->children[i], &loop.nested_contexts);
  at->indent -= 2;
  tensorflow_ControlFlowContextDef context = {.while_ctxt =
                                                  XRT_ENCODE(writer, tensorflow_WhileContextDef, &loop)};
  return XRT_ENCODE(writer, tensorflow_ControlFlowContextDef, &context);
}

static xrt_bytes encode_branch(xrt_writer *writer, const tensorflow_CondContextDef *branch) {
  tensorflow_ControlFlowContextDef context = {.cond_ctxt =
                                                  XRT_ENCODE(writer, tensorflow_CondContextDef, branch)};
  return XRT_ENCODE(writer, tensorflow_ControlFlowContextDef, &context);
}

static xrt_bytes describe_branch(walk *at, const xrt_thunk *thunk, size_t index) {
  const xrt_hlo_value *value = value_of(at, thunk);
  /* A conditional's one use is its selector. */
  bool is_boolean = thunk->use_count && thunk->uses->slice.type == XRT_TYPE_PRED;
  tensorflow_CondContextDef branch = {
      .context_name = xrt_writer_string(at->writer, "%s/branch%zu", thunk->annotation, index),
      .pred_name = name_of(at, operand(value, 0)),
      .pivot_name = name_of(at, called(value, index)->parameter),
      .branch = is_boolean ? !index : (int32_t)index,
      .has_values_def = true};
  xrt_write_line(at->writer, "%*sbranch %zu%s", at->indent, "", index,
                 !is_boolean ? ""
                 : index     ? " (false)"
                             : " (true)");
  at->indent += 2;
  write_names(at, "enters", entering(at, operand(value, index + 1)));
  add_values(at, called(value, index), operand(value, index + 1), &branch.values_def);
  add_sequence(at, &thunk->children[index], &branch.nested_contexts);
  at->indent -= 2;
  return encode_branch(at->writer, &branch);
}

static void add_branches(walk *at, const xrt_thunk *thunk, xrt_pb_list *contexts) {
  const xrt_hlo_value *value = value_of(at, thunk);
  xrt_write_line(at->writer, "%*sconditional %s (thunk %u): %s", at->indent, "", thunk->annotation,
                 thunk->index, thunk->detail ? thunk->detail : "");
  at->indent += 2;
  write_predicate(at, name_of(at, operand(value, 0)));
  write_names(at, "leaves", leaving(at, value));
  for (size_t i = 0; i < thunk->child_count && !at->writer->has_failed; i++)
    xrt_writer_add(at->writer, contexts, describe_branch(at, thunk, i));
  at->indent -= 2;
}

static void add_sequence(walk *at, const xrt_sequence *sequence, xrt_pb_list *contexts) {
  for (size_t i = 0; i < sequence->count && !at->writer->has_failed; i++) {
    const xrt_thunk *thunk = sequence->thunks[i];
    if (thunk->traits & XRT_THUNK_LOOP) {
      xrt_writer_add(at->writer, contexts, describe_loop(at, thunk));
    } else if (thunk->traits & XRT_THUNK_CONTROL) {
      add_branches(at, thunk, contexts);
    } else {
      for (size_t j = 0; j < thunk->child_count; j++) add_sequence(at, &thunk->children[j], contexts);
    }
  }
}

xrt_status xrt_describe_control_flow(const xrt_program *program, uint64_t max_loop_iterations,
                                     xrt_description **out_description, xrt_error *error) {
  XRT_WRITER(writer, out_description, error);
  XRT_REQUIRE(program, error);
  walk at = {&writer, .max_loop_iterations = max_loop_iterations, .indent = 2};
  xrt_status status = xrt_values_read(program, &writer.arena, &at.values, error);
  if (status != XRT_OK) {
    xrt_writer_abandon(&writer);
    return status;
  }
  tensorflow_CondContextDef root = {.context_name = xrt_writer_string(&writer, "%s", program->info.name),
                                    .branch = 1};
  xrt_write_line(&writer, "%s", program->info.name);
  add_sequence(&at, &program->root, &root.nested_contexts);
  if (!root.nested_contexts.count) xrt_write_line(&writer, "  no loops or branches");
  return xrt_writer_finish(&writer, encode_branch(&writer, &root), out_description, error);
}
