/* HLO operations that make, move and regroup elements without computing on them. */
#include "runtime/formats/literal.h"
#include "thunks/support/hlo/module.h"

/* Each result element is the operand's at this offset plus its index times these strides. */
typedef struct {
  int64_t offset;
  int64_t strides[];
} source;

/* What an operation's decoder works on. */
typedef struct {
  xrt_decoder *decoder;
  const xla_HloInstructionProto *proto;
  xrt_instruction *instruction;
  const xrt_shape *out, *in; /* `in` is the first operand's. */
  int64_t in_strides[XRT_MAX_RANK];
  source *from;
} task;

#define REQUIRE(t, condition) XRT_TRY(xrt_hlo_require((t)->decoder, (t)->proto, condition))

static void copy_cells(xrt_cell *cells, size_t to, size_t from, size_t count) {
  memcpy(cells + to, cells + from, count * sizeof *cells);
}

static void gather_at(const xrt_instruction *instruction, xrt_cell *cells, int64_t offset) {
  const source *from = instruction->data;
  int64_t index[XRT_MAX_RANK] = {0};
  xrt_walk walk = {instruction->shape.rank, instruction->shape.dimensions, from->strides, offset, index};
  const xrt_cell *operand = cells + instruction->operands[0]->at;
  for (size_t i = 0; i < instruction->size; i++, xrt_walk_step(&walk))
    cells[instruction->at + i] = operand[walk.offset];
}

static void gather(const xrt_instruction *instruction, xrt_cell *cells) {
  gather_at(instruction, cells, ((const source *)instruction->data)->offset);
}

static void copy_run(const xrt_instruction *instruction, xrt_cell *cells) {
  size_t offset = (size_t)((const source *)instruction->data)->offset;
  copy_cells(cells, instruction->at, instruction->operands[0]->at + offset, instruction->size);
}

/* The start indices are the last operands. They are clamped so that the window fits. */
static int64_t window_offset(const xrt_instruction *instruction, const xrt_shape *window,
                             const xrt_cell *cells) {
  const source *from = instruction->data;
  const xrt_shape *whole = &instruction->operands[0]->shape;
  int64_t offset = 0;
  for (size_t i = 0; i < whole->rank; i++) {
    const xrt_instruction *start = instruction->operands[instruction->operand_count - whole->rank + i];
    xrt_cell value = cells[start->at];
    if (xrt_cell_class_of(start->shape.type) == XRT_CELL_SIGNED && value.integer < 0) continue;
    offset += (int64_t)XRT_MIN(value.bits, (uint64_t)(whole->dimensions[i] - window->dimensions[i])) *
              from->strides[i];
  }
  return offset;
}

static void dynamic_slice(const xrt_instruction *instruction, xrt_cell *cells) {
  gather_at(instruction, cells, window_offset(instruction, &instruction->shape, cells));
}

static void dynamic_update(const xrt_instruction *instruction, xrt_cell *cells) {
  const xrt_instruction *update = instruction->operands[1];
  int64_t index[XRT_MAX_RANK] = {0};
  xrt_walk walk = {update->shape.rank, update->shape.dimensions, ((const source *)instruction->data)->strides,
                   window_offset(instruction, &update->shape, cells), index};
  copy_run(instruction, cells);
  for (size_t i = 0; i < update->size; i++, xrt_walk_step(&walk))
    cells[instruction->at + walk.offset] = cells[update->at + i];
}

/* The operands take turns, in as many rounds as the source's offset says. */
static void interleave(const xrt_instruction *instruction, xrt_cell *cells) {
  size_t rounds = instruction->size ? (size_t)((const source *)instruction->data)->offset : 0,
         at = instruction->at;
  for (size_t round = 0; round < rounds; round++) {
    for (size_t i = 0; i < instruction->operand_count; i++) {
      size_t count = instruction->operands[i]->size / rounds;
      copy_cells(cells, at, instruction->operands[i]->at + round * count, count);
      at += count;
    }
  }
}

/* Where one dimension of a padded operand lands in the result. */
typedef struct {
  int64_t low, step;
} spread;

static void pad(const xrt_instruction *instruction, xrt_cell *cells) {
  const spread *spreads = instruction->data;
  const xrt_instruction *operand = instruction->operands[0];
  const xrt_shape *out = &instruction->shape;
  for (size_t i = 0; i < instruction->size; i++)
    cells[instruction->at + i] = cells[instruction->operands[1]->at];
  int64_t index[XRT_MAX_RANK] = {0}, unused[XRT_MAX_RANK] = {0};
  xrt_walk walk = {out->rank, operand->shape.dimensions, unused, 0, index};
  for (size_t i = 0; i < operand->size; i++, xrt_walk_step(&walk)) {
    int64_t offset = 0;
    for (size_t d = 0; d < out->rank && offset >= 0; d++) {
      int64_t place = spreads[d].low + index[d] * spreads[d].step;
      offset = place >= 0 && place < out->dimensions[d] ? offset * out->dimensions[d] + place : -1;
    }
    if (offset >= 0) cells[instruction->at + (size_t)offset] = cells[operand->at + i];
  }
}

static void count_up(const xrt_instruction *instruction, xrt_cell *cells) {
  int64_t index[XRT_MAX_RANK] = {0};
  xrt_walk walk = {instruction->shape.rank, instruction->shape.dimensions,
                   ((const source *)instruction->data)->strides, 0, index};
  for (size_t i = 0; i < instruction->size; i++, xrt_walk_step(&walk)) {
    cells[instruction->at + i] =
        xrt_cell_convert(XRT_TYPE_S64, instruction->shape.type, (xrt_cell){.integer = walk.offset});
  }
}

static void load_constant(const xrt_instruction *instruction, xrt_cell *cells) {
  xrt_cells_load(&instruction->shape, instruction->data, cells + instruction->at);
}

static void call(const xrt_instruction *instruction, xrt_cell *cells) {
  for (size_t i = 0; i < instruction->operand_count; i++) {
    copy_cells(cells, instruction->called->parameters[i]->at, instruction->operands[i]->at,
               instruction->operands[i]->size);
  }
  xrt_hlo_evaluate(instruction->called, cells);
  copy_cells(cells, instruction->at, instruction->called->root->at, instruction->size);
}

static xrt_status decode_constant(task *t) {
  xrt_shape shape;
  xrt_bytes elements;
  XRT_TRY(xrt_literal_decode(t->decoder->arena, t->proto->literal, &shape, &elements, t->decoder->error));
  REQUIRE(t, xrt_hlo_shapes_match(&shape, t->out));
  t->instruction->shape = shape;
  t->instruction->data = elements.data;
  return XRT_OK;
}

static xrt_status decode_iota(task *t) {
  REQUIRE(t, t->proto->dimensions.count == 1 && (size_t)t->proto->dimensions.values[0] < t->out->rank);
  t->from->strides[t->proto->dimensions.values[0]] = 1;
  return XRT_OK;
}

static xrt_status decode_reshape(task *t) {
  REQUIRE(t, t->instruction->operands[0]->size == t->instruction->size);
  return XRT_OK;
}

static xrt_status decode_bitcast(task *t) {
  bool is_reshape =
      t->in->type == t->out->type && xrt_shape_is_row_major(t->in) && xrt_shape_is_row_major(t->out);
  return is_reshape ? decode_reshape(t) : XRT_UNSUPPORTED;
}

/* Makes a dimension of the result run along one of the operand's. */
static xrt_status pair(task *t, uint64_t out, uint64_t in) {
  REQUIRE(t, out < t->out->rank && in < t->in->rank && !t->from->strides[out]);
  REQUIRE(t, t->in->dimensions[in] == t->out->dimensions[out] || t->in->dimensions[in] == 1);
  if (t->in->dimensions[in] != 1) t->from->strides[out] = t->in_strides[in];
  return XRT_OK;
}

static xrt_status decode_broadcast(task *t) {
  REQUIRE(t, t->proto->dimensions.count == t->in->rank);
  for (size_t i = 0; i < t->in->rank; i++) XRT_TRY(pair(t, (uint64_t)t->proto->dimensions.values[i], i));
  return XRT_OK;
}

static xrt_status decode_transpose(task *t) {
  REQUIRE(t, t->proto->dimensions.count == t->out->rank);
  for (size_t i = 0; i < t->out->rank; i++) XRT_TRY(pair(t, i, (uint64_t)t->proto->dimensions.values[i]));
  return XRT_OK;
}

static xrt_status decode_reverse(task *t) {
  REQUIRE(t, xrt_hlo_shapes_match(t->in, t->out));
  memcpy(t->from->strides, t->in_strides, t->in->rank * sizeof(int64_t));
  for (size_t i = 0; i < t->proto->dimensions.count; i++) {
    size_t dimension = (size_t)t->proto->dimensions.values[i];
    REQUIRE(t, dimension < t->in->rank);
    t->from->offset += (t->in->dimensions[dimension] - 1) * t->from->strides[dimension];
    t->from->strides[dimension] *= -1;
  }
  return XRT_OK;
}

static xrt_status decode_slice(task *t) {
  REQUIRE(t, t->proto->slice_dimensions.count == t->in->rank && t->out->rank == t->in->rank);
  for (size_t i = 0; i < t->in->rank && t->instruction->size; i++) {
    xla_SliceDimensions range = {0};
    XRT_TRY(XRT_PB_DECODE(t->decoder->arena, t->proto->slice_dimensions.items[i], xla_SliceDimensions, &range,
                          t->decoder->error));
    int64_t extent = t->in->dimensions[i];
    REQUIRE(t, range.start >= 0 && range.start < extent && range.stride > 0);
    REQUIRE(t, t->out->dimensions[i] - 1 <= (extent - 1 - range.start) / range.stride);
    t->from->offset += range.start * t->in_strides[i];
    t->from->strides[i] = XRT_MIN(range.stride, extent) * t->in_strides[i];
  }
  return XRT_OK;
}

static xrt_status read_window(task *t, const xrt_shape *window, size_t first_index) {
  REQUIRE(t, !window->is_tuple && window->rank == t->in->rank &&
                 t->instruction->operand_count == first_index + t->in->rank);
  for (size_t i = 0; i < t->in->rank; i++) {
    REQUIRE(t, window->dimensions[i] <= t->in->dimensions[i] &&
                   t->instruction->operands[first_index + i]->size == 1);
    t->from->strides[i] = t->in_strides[i];
  }
  return XRT_OK;
}

static xrt_status decode_dynamic_slice(task *t) {
  return read_window(t, t->out, 1);
}

static xrt_status decode_dynamic_update(task *t) {
  REQUIRE(t, t->instruction->operand_count >= 2 && xrt_hlo_shapes_match(t->in, t->out));
  return read_window(t, &t->instruction->operands[1]->shape, 2);
}

static xrt_status decode_pad(task *t) {
  xrt_pb_list list = t->proto->padding_config.dimensions;
  REQUIRE(t, t->instruction->operand_count == 2 && t->instruction->operands[1]->size == 1);
  REQUIRE(t, list.count == t->in->rank && list.count == t->out->rank);
  spread *spreads = XRT_NEW(t->decoder->arena, spread, list.count);
  if (!spreads) return xrt_fail_memory(t->decoder->error);
  for (size_t i = 0; i < list.count; i++) {
    xla_PaddingConfigDimension padding = {0};
    XRT_TRY(XRT_PB_DECODE(t->decoder->arena, list.items[i], xla_PaddingConfigDimension, &padding,
                          t->decoder->error));
    REQUIRE(t, padding.edge_padding_low >= -XRT_MAX_BYTES && padding.edge_padding_low <= XRT_MAX_BYTES);
    REQUIRE(t, (uint64_t)padding.interior_padding <= (uint64_t)(XRT_MAX_BYTES / (t->in->dimensions[i] + 1)));
    spreads[i] = (spread){padding.edge_padding_low, padding.interior_padding + 1};
  }
  t->instruction->data = spreads;
  t->instruction->cost += (double)t->instruction->operands[0]->size;
  return XRT_OK;
}

static xrt_status take_in_rounds(task *t, size_t rounds) {
  size_t total = 0;
  for (size_t i = 0; i < t->instruction->operand_count; i++) {
    total += t->instruction->operands[i]->size;
    REQUIRE(t, !rounds || t->instruction->operands[i]->size % rounds == 0);
  }
  REQUIRE(t, total == t->instruction->size);
  t->from->offset = (int64_t)rounds;
  t->instruction->cost += (double)rounds * (double)t->instruction->operand_count;
  return XRT_OK;
}

static xrt_status decode_concatenate(task *t) {
  REQUIRE(t, t->proto->dimensions.count == 1 && (size_t)t->proto->dimensions.values[0] < t->out->rank);
  size_t rounds = 1;
  for (int64_t i = 0; i < t->proto->dimensions.values[0]; i++) rounds *= (size_t)t->out->dimensions[i];
  return take_in_rounds(t, rounds);
}

static xrt_status decode_tuple(task *t) {
  return take_in_rounds(t, 1);
}

static xrt_status decode_element(task *t) {
  size_t index = (size_t)t->proto->tuple_index;
  REQUIRE(t, index < t->in->member_count && xrt_hlo_shapes_match(&t->in->members[index], t->out));
  for (size_t i = 0; i < index; i++) t->from->offset += (int64_t)xrt_hlo_size_of(&t->in->members[i]);
  return XRT_OK;
}

static xrt_status decode_call(task *t) {
  const xrt_computation *called = t->instruction->called;
  REQUIRE(t, called && called->parameter_count == t->instruction->operand_count &&
                 called->root->size == t->instruction->size);
  for (size_t i = 0; i < called->parameter_count; i++) {
    REQUIRE(t, called->parameters[i]->size == t->instruction->operands[i]->size);
  }
  t->instruction->cost += called->cost;
  return XRT_OK;
}

typedef enum { ANYTHING, AN_OPERAND, ARRAYS } needs;

static const struct {
  const char *name;
  needs needs;
  xrt_status (*decode)(task *t);
  void (*evaluate)(const xrt_instruction *instruction, xrt_cell *cells);
} operations[] = {
    {"bitcast", ARRAYS, decode_bitcast, copy_run},
    {"broadcast", ARRAYS, decode_broadcast, gather},
    {"call", ANYTHING, decode_call, call},
    {"concatenate", ARRAYS, decode_concatenate, interleave},
    {"constant", ANYTHING, decode_constant, load_constant},
    {"copy", AN_OPERAND, decode_reshape, copy_run},
    {"dynamic-slice", ARRAYS, decode_dynamic_slice, dynamic_slice},
    {"dynamic-update-slice", ARRAYS, decode_dynamic_update, dynamic_update},
    {"fusion", ANYTHING, decode_call, call},
    {"get-tuple-element", AN_OPERAND, decode_element, copy_run},
    {"iota", ANYTHING, decode_iota, count_up},
    {"opt-barrier", AN_OPERAND, decode_reshape, copy_run},
    {"pad", ARRAYS, decode_pad, pad},
    {"reshape", ARRAYS, decode_reshape, copy_run},
    {"reverse", ARRAYS, decode_reverse, gather},
    {"slice", ARRAYS, decode_slice, gather},
    {"transpose", ARRAYS, decode_transpose, gather},
    {"tuple", ANYTHING, decode_tuple, interleave},
};

/* The last element that a gather reads must be the operand's, whatever its dimensions claim. */
static bool stays_inside(const task *t) {
  int64_t last = t->from->offset;
  for (size_t i = 0; i < t->out->rank; i++)
    last += XRT_MAX(t->from->strides[i], 0) * (t->out->dimensions[i] - 1);
  return !t->instruction->size || (size_t)last < t->instruction->operands[0]->size;
}

xrt_status xrt_hlo_decode_movement(xrt_decoder *decoder, const xla_HloInstructionProto *proto,
                                   xrt_instruction *instruction) {
  size_t found = 0;
  while (!xrt_bytes_are(proto->opcode, operations[found].name)) {
    if (++found == XRT_COUNT(operations)) return XRT_UNSUPPORTED;
  }
  task t = {decoder, proto, instruction, &instruction->shape};
  if (operations[found].needs != ANYTHING) {
    REQUIRE(&t, instruction->operand_count > 0);
    t.in = &instruction->operands[0]->shape;
    REQUIRE(&t, operations[found].needs != ARRAYS || (!t.in->is_tuple && !t.out->is_tuple));
    xrt_hlo_row_major_strides(t.in, t.in_strides);
  }
  instruction->data = t.from = xrt_arena_allocate(decoder->arena, 1 + t.out->rank, sizeof(int64_t));
  if (!t.from) return xrt_fail_memory(decoder->error);
  instruction->evaluate = operations[found].evaluate;
  XRT_TRY(operations[found].decode(&t));
  return xrt_hlo_require(decoder, proto, instruction->evaluate != gather || stays_inside(&t));
}
