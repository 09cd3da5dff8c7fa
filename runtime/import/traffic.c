#include "runtime/import/traffic.h"

#include "proto/data.pb.h"
#include "runtime/formats/shape.h"
#include "runtime/formats/wire.h"

typedef struct {
  const xrt_source_node *nodes;
  double *elements;
  double *shares; /* The part of each value that is needed, from 0 to 1. */
} fusion;

static bool is(const xrt_source_node *node, const char *opcode) {
  return xrt_bytes_are(node->opcode, opcode);
}

/* 0 for a tuple. Only the dimensions are read, as an estimate needs no more. */
static double count_elements(xrt_bytes shape) {
  if (xrt_source_field(shape, xla_ShapeProto_tuple_shapes_tag).data) return 0;
  xrt_bytes dimensions = xrt_source_field(shape, xla_ShapeProto_dimensions_tag);
  double count = 1;
  for (uint64_t size; xrt_wire_take_varint(&dimensions, &size);)
    count = XRT_MIN(count * (double)size, (double)XRT_MAX_BYTES);
  return count;
}

static double ratio(double part, double whole) {
  return whole > 0 ? XRT_MIN(part / whole, 1) : 1;
}

static void need(fusion *f, size_t place, double share) {
  f->shares[place] = XRT_MIN(f->shares[place] + share, 1);
}

static void need_operands(fusion *f, size_t place) {
  const xrt_source_node *node = &f->nodes[place];
  bool takes_part = is(node, "slice") || is(node, "dynamic-slice") || is(node, "gather");
  double share = f->shares[place];
  for (size_t i = 0; i < node->operand_ids.count && share > 0; i++) {
    size_t operand = node->operands[i];
    bool is_proportional = (takes_part && i == 0) || f->elements[operand] == f->elements[place];
    need(f, operand, is_proportional ? share * ratio(f->elements[place], f->elements[operand]) : 1);
  }
}

/* An update in place touches only as many elements as it brings. */
static void need_result(fusion *f, size_t place, const xrt_thunk *thunk, xrt_use *result) {
  while (is(&f->nodes[place], "bitcast") && f->nodes[place].operand_ids.count) {
    place = f->nodes[place].operands[0];
  }
  const xrt_source_node *node = &f->nodes[place];
  size_t count = node->operand_ids.count;
  bool is_scatter = is(node, "scatter");
  if (count < 2 || !(is_scatter || is(node, "dynamic-update-slice")) ||
      !xrt_thunk_has_overlap(thunk, result, XRT_READ)) {
    need(f, place, 1);
    return;
  }
  double share =
      ratio(f->elements[node->operands[is_scatter ? count - 1 : 1]], f->elements[node->operands[0]]);
  result->traffic = (uint64_t)(share * (double)result->traffic);
  if (is_scatter) need(f, node->operands[0], share);
  for (size_t i = 1; i < count; i++) need(f, node->operands[i], 1);
}

xrt_status xrt_estimate_traffic(const xrt_source_computation *fused, xrt_thunk *thunk, size_t operand_count,
                                xrt_arena *scratch, xrt_error *error) {
  xrt_source_node *nodes;
  XRT_TRY(xrt_source_link(fused, scratch, &nodes, error));
  size_t count = fused->instructions.count, root = count, result_count = thunk->use_count - operand_count;
  fusion f = {nodes, XRT_NEW(scratch, double, count), XRT_NEW(scratch, double, count)};
  if (!f.elements || !f.shares) return xrt_fail_memory(error);
  for (size_t i = 0; nodes && i < count; i++) {
    f.elements[i] = count_elements(nodes[i].shape);
    if (nodes[i].id == fused->root_id) root = i;
  }
  if (root == count) return XRT_OK;
  bool is_tuple = is(&nodes[root], "tuple") && nodes[root].operand_ids.count == result_count;
  for (size_t i = 0; i < result_count; i++) {
    need_result(&f, is_tuple ? nodes[root].operands[i] : root, thunk, &thunk->uses[operand_count + i]);
  }
  for (size_t i = count; i-- > 0;) {
    need_operands(&f, i);
    uint64_t number = (uint64_t)nodes[i].parameter_number;
    if (is(&nodes[i], "parameter") && number < operand_count) {
      thunk->uses[number].traffic = (uint64_t)(f.shares[i] * (double)thunk->uses[number].traffic);
    }
  }
  return XRT_OK;
}
