/* HLO's reduce and dot: each result element folds some dimensions of the operands. */
#include "thunks/support/hlo/module.h"

/* Dimensions, with their strides in up to two operands. */
typedef struct {
  size_t rank, count;
  int64_t *dimensions, *strides[2];
} axes;

typedef struct {
  axes kept, folded;
} contraction;

/* An operand whose dimensions are being handed out. */
typedef struct {
  const xrt_shape *shape;
  int64_t strides[XRT_MAX_RANK];
  uint64_t taken;
} side;

static xrt_walk walk_over(const axes *over, size_t operand, int64_t offset, int64_t *index) {
  return (xrt_walk){over->rank, over->dimensions, over->strides[operand], offset, index};
}

/* The operands are the arrays and then their initial values. The reducer takes them the other way round. */
static void reduce(const xrt_instruction *instruction, xrt_cell *cells) {
  const contraction *c = instruction->data;
  const xrt_computation *reducer = instruction->called;
  size_t arrays = instruction->operand_count / 2;
  int64_t outer_index[XRT_MAX_RANK] = {0}, inner_index[XRT_MAX_RANK] = {0};
  xrt_walk outer = walk_over(&c->kept, 0, 0, outer_index);
  for (size_t i = 0; i < c->kept.count; i++, xrt_walk_step(&outer)) {
    xrt_cell *results = cells + instruction->at + i;
    xrt_walk inner = walk_over(&c->folded, 0, outer.offset, inner_index);
    for (size_t k = 0; k < arrays; k++)
      results[k * c->kept.count] = cells[instruction->operands[arrays + k]->at];
    for (size_t j = 0; j < c->folded.count; j++, xrt_walk_step(&inner)) {
      for (size_t k = 0; k < arrays; k++) {
        cells[reducer->parameters[k]->at] = results[k * c->kept.count];
        cells[reducer->parameters[arrays + k]->at] = cells[instruction->operands[k]->at + inner.offset];
      }
      xrt_hlo_evaluate(reducer, cells);
      for (size_t k = 0; k < arrays; k++) results[k * c->kept.count] = cells[reducer->root->at + k];
    }
  }
}

static void dot(const xrt_instruction *instruction, xrt_cell *cells) {
  const contraction *c = instruction->data;
  const xrt_cell *left = cells + instruction->operands[0]->at, *right = cells + instruction->operands[1]->at;
  bool is_real = xrt_cell_class_of(instruction->shape.type) == XRT_CELL_REAL;
  int64_t indices[4][XRT_MAX_RANK] = {{0}};
  xrt_walk row = walk_over(&c->kept, 0, 0, indices[0]), column = walk_over(&c->kept, 1, 0, indices[1]);
  for (size_t i = 0; i < c->kept.count; i++, xrt_walk_step(&row), xrt_walk_step(&column)) {
    xrt_walk a = walk_over(&c->folded, 0, row.offset, indices[2]),
             b = walk_over(&c->folded, 1, column.offset, indices[3]);
    xrt_cell sum = {.bits = 0};
    for (size_t j = 0; j < c->folded.count; j++, xrt_walk_step(&a), xrt_walk_step(&b)) {
      if (is_real) {
        sum.real += left[a.offset].real * right[b.offset].real;
      } else {
        sum.bits += left[a.offset].bits * right[b.offset].bits;
      }
    }
    cells[instruction->at + i] = xrt_cell_round(instruction->shape.type, sum);
  }
}

static bool make_room(xrt_arena *arena, size_t rank, axes *out) {
  int64_t *room = XRT_NEW(arena, int64_t, 3 * rank);
  if (room) *out = (axes){0, 1, room, {room + rank, room + 2 * rank}};
  return room != NULL;
}

/* Adds an axis along a dimension of either side or of both; the other is then negative. */
static bool add_axis(axes *to, side sides[2], int64_t first, int64_t second) {
  const int64_t dimensions[] = {first, second};
  int64_t extent = -1;
  for (size_t i = 0; i < 2; i++) {
    if (dimensions[i] < 0) continue;
    if ((size_t)dimensions[i] >= sides[i].shape->rank || sides[i].taken >> dimensions[i] & 1) return false;
    if (extent >= 0 && extent != sides[i].shape->dimensions[dimensions[i]]) return false;
    extent = sides[i].shape->dimensions[dimensions[i]];
    sides[i].taken |= (uint64_t)1 << dimensions[i];
    to->strides[i][to->rank] = sides[i].strides[dimensions[i]];
  }
  if (extent < 0 || to->rank == XRT_MAX_RANK) return false;
  to->dimensions[to->rank++] = extent;
  return !__builtin_mul_overflow(to->count, (size_t)extent, &to->count);
}

static bool add_axes(axes *to, side sides[2], xrt_pb_numbers first, const xrt_pb_numbers *second) {
  bool fits = !second || second->count == first.count;
  for (size_t i = 0; i < first.count && fits; i++)
    fits = add_axis(to, sides, first.values[i], second ? second->values[i] : -1);
  return fits;
}

static bool keep_the_rest(axes *kept, side sides[2], size_t which) {
  for (int64_t i = 0; i < (int64_t)sides[which].shape->rank; i++) {
    if (sides[which].taken >> i & 1) continue;
    if (!add_axis(kept, sides, which ? -1 : i, which ? i : -1)) return false;
  }
  return true;
}

static bool fit_dot(const xla_HloInstructionProto *proto, const xrt_instruction *instruction, side sides[2],
                    contraction *c) {
  const xla_DotDimensionNumbers *numbers = &proto->dot_dimension_numbers;
  bool is_real = xrt_cell_class_of(instruction->shape.type) == XRT_CELL_REAL;
  for (size_t i = 0; i < 2; i++) {
    if (is_real != (xrt_cell_class_of(sides[i].shape->type) == XRT_CELL_REAL)) return false;
  }
  return add_axes(&c->folded, sides, numbers->lhs_contracting_dimensions,
                  &numbers->rhs_contracting_dimensions) &&
         add_axes(&c->kept, sides, numbers->lhs_batch_dimensions, &numbers->rhs_batch_dimensions) &&
         keep_the_rest(&c->kept, sides, 0) && keep_the_rest(&c->kept, sides, 1) &&
         !instruction->shape.is_tuple && c->kept.count == instruction->size;
}

static bool fit_reduce(const xla_HloInstructionProto *proto, const xrt_instruction *instruction,
                       side sides[2], contraction *c) {
  const xrt_computation *reducer = instruction->called;
  size_t arrays = instruction->operand_count / 2;
  if (!reducer || reducer->parameter_count != 2 * arrays || reducer->root->size != arrays) return false;
  for (size_t k = 0; k < arrays; k++) {
    if (instruction->operands[k]->size != instruction->operands[0]->size ||
        instruction->operands[arrays + k]->size != 1 || reducer->parameters[k]->size != 1 ||
        reducer->parameters[arrays + k]->size != 1) {
      return false;
    }
  }
  return add_axes(&c->folded, sides, proto->dimensions, NULL) && keep_the_rest(&c->kept, sides, 0) &&
         instruction->size % arrays == 0 && c->kept.count == instruction->size / arrays;
}

xrt_status xrt_hlo_decode_contraction(xrt_decoder *decoder, const xla_HloInstructionProto *proto,
                                      xrt_instruction *instruction) {
  bool is_dot = xrt_bytes_are(proto->opcode, "dot");
  if (!is_dot && !xrt_bytes_are(proto->opcode, "reduce")) return XRT_UNSUPPORTED;
  XRT_TRY(xrt_hlo_require(decoder, proto, instruction->operand_count >= 2));
  side sides[2] = {{&instruction->operands[0]->shape}, {&instruction->operands[1]->shape}};
  for (size_t i = 0; i < 2; i++) {
    if (!xrt_cell_class_of(sides[i].shape->type)) return XRT_UNSUPPORTED;
    xrt_hlo_row_major_strides(sides[i].shape, sides[i].strides);
  }
  contraction *c = XRT_NEW(decoder->arena, contraction, 1);
  size_t rank = sides[0].shape->rank + sides[1].shape->rank;
  if (!c || !make_room(decoder->arena, rank, &c->kept) || !make_room(decoder->arena, rank, &c->folded)) {
    return xrt_fail_memory(decoder->error);
  }
  XRT_TRY(xrt_hlo_require(
      decoder, proto,
      is_dot ? fit_dot(proto, instruction, sides, c) : fit_reduce(proto, instruction, sides, c)));
  instruction->data = c;
  instruction->evaluate = is_dot ? dot : reduce;
  instruction->cost +=
      (double)c->kept.count * (double)c->folded.count * (is_dot ? 1 : instruction->called->cost);
  return XRT_OK;
}
