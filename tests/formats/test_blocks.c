/* Uploading an array block by block gives the bytes that splitting and packing all of it would. */
#include <stdlib.h>

#include "runtime/base/types.h"
#include "runtime/weights/blocks.h"
#include "tests/support/must.h"

enum { CASES = 3000, RANK = 4 };

static unsigned seed = 1;

static size_t below(size_t limit) {
  return (size_t)rand_r(&seed) % limit;
}

typedef struct {
  int64_t whole_dimensions[RANK], part_dimensions[RANK], tile_counts[RANK], order[RANK];
  uint32_t tile;
  xrt_tensor_info whole, part;
  xrt_sharding sharding;
} layout;

static void invent(layout *l) {
  static const xrt_type types[] = {XRT_TYPE_S8,   XRT_TYPE_BF16, XRT_TYPE_F32, XRT_TYPE_F64,
                                   XRT_TYPE_C128, XRT_TYPE_S4,   XRT_TYPE_U2,  XRT_TYPE_F6E3M2FN};
  xrt_type type = types[below(XRT_COUNT(types))];
  size_t rank = below(RANK + 1), count = 1, tiles = 1;
  for (size_t i = 0; i < rank; i++) {
    l->part_dimensions[i] = 1 + (int64_t)below(rank <= 2 ? 100 : below(2) ? 3 : 9);
    if (below(2)) l->part_dimensions[i] = (int64_t)xrt_align_up((size_t)l->part_dimensions[i], 4);
    l->tile_counts[i] = below(4) ? 1 : 2;
    l->whole_dimensions[i] = l->part_dimensions[i] * l->tile_counts[i];
    size_t place = below(i + 1);
    l->order[i] = l->order[place];
    l->order[place] = (int64_t)i;
    count *= (size_t)l->part_dimensions[i];
    tiles *= (size_t)l->tile_counts[i];
  }
  uint32_t bits = below(4) ? xrt_type_bits(type) : 8 * (uint32_t)xrt_type_size(type);
  l->tile = (uint32_t)below(tiles);
  l->part = (xrt_tensor_info){.type = type,
                              .element_bits = bits,
                              .rank = rank,
                              .dimensions = l->part_dimensions,
                              .minor_to_major = l->order,
                              .element_count = count,
                              .size = (count * bits + 7) / 8};
  l->whole = (xrt_tensor_info){
      .type = type, .rank = rank, .dimensions = l->whole_dimensions, .element_count = count * tiles};
  l->sharding = (xrt_sharding){.part = &l->part,
                               .whole = &l->whole,
                               .tile_counts = l->tile_counts,
                               .tile_count = tiles,
                               .rank_count = 1,
                               .tiles = &l->tile};
}

/* Element by element, so that it shares nothing with the fast transposes. */
static void reorder_slowly(const xrt_tensor_info *part, const uint8_t *array, uint8_t *out) {
  size_t size = xrt_type_size(part->type);
  for (size_t index = 0; index < part->element_count; index++) {
    size_t rest = index, source = 0;
    for (size_t i = 0; i < part->rank; i++) {
      size_t dimension = (size_t)part->minor_to_major[i], stride = 1;
      for (size_t j = dimension + 1; j < part->rank; j++) stride *= (size_t)part->dimensions[j];
      source += rest % (size_t)part->dimensions[dimension] * stride;
      rest /= (size_t)part->dimensions[dimension];
    }
    memcpy(out + index * size, array + source * size, size);
  }
}

static void check_case(const layout *l, size_t limit, uint8_t *const *buffers, size_t size) {
  uint8_t *whole = buffers[0], *part = buffers[1], *expected = buffers[2], *actual = buffers[3];
  uint8_t *scratch = buffers[4], *converted = buffers[5];
  for (size_t i = 0; i < size; i++) whole[i] = (uint8_t)(i * 7 + i / 251);
  MUST(xrt_sharding_split, &l->sharding, 0, whole, part);
  xrt_tensor_pack(&l->part, part, expected);
  if (xrt_type_bits(l->part.type) >= 8) {
    reorder_slowly(&l->part, part, scratch);
    assert_memory_equal(expected, scratch, l->part.size);
    xrt_tensor_unpack(&l->part, expected, scratch);
    assert_memory_equal(part, scratch, l->part.size);
  }
  size_t next = 0, written = 0;
  xrt_blocks block;
  for (xrt_blocks_start(&l->sharding, 0, limit, &block); block.size; xrt_blocks_advance(&block)) {
    assert_int_equal(block.offset, next);
    assert_true(block.size <= block.largest_size && (block.size <= limit || l->part.element_bits % 8));
    next += block.size;
    xrt_block_runs runs;
    xrt_block_locate(&block, &runs);
    if (!runs.size) continue;
    xrt_block_convert(&block, whole + block.offset, scratch, converted);
    xrt_copy_strided(actual + runs.offset, converted, runs.run_size, runs.axes, runs.axis_count);
    written += runs.size;
  }
  assert_int_equal(next, size);
  assert_int_equal(written, l->part.size);
  assert_memory_equal(actual, expected, l->part.size);
}

static void blocks_fill_the_buffer(void **state) {
  for (int i = 0; i < CASES; i++) {
    layout l = {0};
    invent(&l);
    size_t size = l.whole.element_count * xrt_type_size(l.whole.type);
    uint8_t *buffers[6];
    for (size_t j = 0; j < XRT_COUNT(buffers); j++) buffers[j] = test_malloc(size);
    check_case(&l, (size_t)16 << below(12), buffers, size);
    for (size_t j = 0; j < XRT_COUNT(buffers); j++) test_free(buffers[j]);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(blocks_fill_the_buffer)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
