#include "tests/fuzz/proto_mutator.h"

#include <stdlib.h>

#include "runtime/formats/wire.h"

enum { MAX_DEPTH = 64, MAX_NEW_FIELD = 72, MAX_GROWTH = 16 };

typedef struct {
  xrt_wire_field field;
  xrt_bytes before, encoded, after;
} choice;

static unsigned below(unsigned *seed, unsigned limit) {
  return (unsigned)rand_r(seed) % limit;
}

/* Picks a field number first, so that a long repeated field does not crowd out the others. Returns false if
 * the bytes are not a message with fields. */
static bool choose_field(xrt_bytes message, unsigned *seed, choice *out_choice) {
  unsigned number_count = 0, repeat_count = 0;
  uint32_t previous = 0;
  xrt_bytes rest = message, start = rest;
  for (xrt_wire_field field; xrt_wire_take_field(&rest, &field); start = rest, previous = field.number) {
    if (field.number != previous) repeat_count = below(seed, ++number_count) == 0;
    if (!repeat_count || below(seed, repeat_count++) != 0) continue;
    *out_choice = (choice){field, first_bytes(message, message.size - start.size),
                           first_bytes(start, start.size - rest.size), rest};
  }
  return number_count && !rest.size;
}

static uint64_t mutate_number(uint64_t value, unsigned *seed) {
  uint64_t power = UINT64_C(1) << below(seed, 64);
  uint64_t options[] = {below(seed, 4), below(seed, 64), value + 1, value - 1, value * 2, value / 2,
                        -value,         value ^ power,   power,     power - 1, INT32_MAX, INT64_MAX};
  return options[below(seed, XRT_COUNT(options))];
}

static xrt_bytes mutate_bytes(xrt_bytes bytes, unsigned *seed) {
  xrt_bytes rest = bytes;
  uint64_t first;
  if (below(seed, 2) && xrt_wire_take_varint(&rest, &first)) {
    /* As a packed list of numbers. */
    xrt_bytes number = varint(mutate_number(first, seed));
    return below(seed, 2) ? JOIN(number, rest) : JOIN(below(seed, 2) ? rest : bytes, number);
  }
  uint8_t *data = (uint8_t *)JOIN(bytes, zeros(MAX_GROWTH)).data;
  return (xrt_bytes){data, LLVMFuzzerMutate(data, bytes.size, bytes.size + MAX_GROWTH)};
}

/* Its content comes from elsewhere in the whole message. */
static xrt_bytes new_field(uint32_t number, xrt_bytes whole, unsigned *seed) {
  if (below(seed, 3) == 0) return number_field(number, mutate_number(1, seed));
  for (choice chosen; below(seed, 6) && choose_field(whole, seed, &chosen);) whole = chosen.field.bytes;
  return bytes_field(number, whole.size < 4096 ? whole : LITERAL(""));
}

static xrt_bytes mutate_field(const choice *chosen, xrt_bytes whole, unsigned *seed) {
  const xrt_wire_field *field = &chosen->field;
  uint32_t other_number = 1 + below(seed, below(seed, 2) ? 12 : MAX_NEW_FIELD);
  switch (below(seed, 10)) {
    case 0:
      return LITERAL("");
    case 1:
      return JOIN(chosen->encoded, chosen->encoded);
    case 2:
    case 3:
      return JOIN(chosen->encoded, new_field(other_number, whole, seed));
    case 4:
      return new_field(field->number, whole, seed);
    case 5:
      return field->type == PB_WT_VARINT ? number_field(other_number, field->value)
                                         : bytes_field(other_number, field->bytes);
    default:
      if (field->type == PB_WT_VARINT) return number_field(field->number, mutate_number(field->value, seed));
      if (field->type == PB_WT_STRING) return bytes_field(field->number, mutate_bytes(field->bytes, seed));
      return JOIN(varint(field->number << 3 | field->type),
                  little_endian(mutate_number(0, seed), field->bytes.size));
  }
}

static xrt_bytes mutate_within(const choice *chosen, xrt_bytes whole, int depth, unsigned *seed) {
  choice inner;
  bool descends = depth < MAX_DEPTH && chosen->field.type == PB_WT_STRING && below(seed, 8) &&
                  choose_field(chosen->field.bytes, seed, &inner);
  xrt_bytes replacement =
      descends ? bytes_field(chosen->field.number, mutate_within(&inner, whole, depth + 1, seed))
               : mutate_field(chosen, whole, seed);
  return JOIN(chosen->before, replacement, chosen->after);
}

xrt_bytes proto_mutate(xrt_bytes message, unsigned *seed) {
  /* Large fields hold more, so the larger of two is taken. */
  choice first, second;
  if (!choose_field(message, seed, &first) || !choose_field(message, seed, &second))
    return mutate_bytes(message, seed);
  return mutate_within(first.encoded.size > second.encoded.size ? &first : &second, message, 0, seed);
}
