/* atom and red. Every operation is sequentially consistent, whatever order it asks for. */
#include "emulator/ptx/instructions/atomic.h"

#include <math.h>
#include <pthread.h>

#include "emulator/ptx/instructions/families.h"
#include "emulator/ptx/instructions/pending.h"

uint64_t ptx_atomic_load(const uint8_t *at, unsigned size) {
  if (size == 1) return __atomic_load_n(at, __ATOMIC_SEQ_CST);
  if (size == 2) return __atomic_load_n((const uint16_t *)at, __ATOMIC_SEQ_CST);
  if (size == 4) return __atomic_load_n((const uint32_t *)at, __ATOMIC_SEQ_CST);
  return __atomic_load_n((const uint64_t *)at, __ATOMIC_SEQ_CST);
}

bool ptx_atomic_replace(uint8_t *at, unsigned size, uint64_t *expected, uint64_t value) {
  const uint64_t wanted = *expected & low_bits(size * 8);
  *expected = size == 1   ? __sync_val_compare_and_swap(at, (uint8_t)wanted, (uint8_t)value)
              : size == 2 ? __sync_val_compare_and_swap((uint16_t *)at, (uint16_t)wanted, (uint16_t)value)
              : size == 4 ? __sync_val_compare_and_swap((uint32_t *)at, (uint32_t)wanted, (uint32_t)value)
                          : __sync_val_compare_and_swap((uint64_t *)at, wanted, value);
  return *expected == wanted;
}

static uint64_t combine_floats(ptx_atomic operation, ptx_type type, uint64_t old, uint64_t operand) {
  if (type == TYPE_F32 && operation == ATOMIC_ADD) {
    return f32_bits(f32_from_bits((uint32_t)old) + f32_from_bits((uint32_t)operand));
  }
  const ptx_type element = type_element(type);
  uint64_t result = 0;
  for (unsigned shift = 0; shift < type_bits(type); shift += type_bits(element)) {
    const double a = ptx_float_decode(old >> shift, element), b = ptx_float_decode(operand >> shift, element);
    const double value = operation == ATOMIC_ADD ? a + b : operation == ATOMIC_MIN ? fmin(a, b) : fmax(a, b);
    result |= ptx_float_encode(value, element, ROUND_NEAREST, false) << shift;
  }
  return result;
}

uint64_t ptx_atomic_combine(ptx_atomic operation, ptx_type type, uint64_t old, uint64_t operand) {
  if (type_is_float(type) && operation <= ATOMIC_MAX) return combine_floats(operation, type, old, operand);
  const unsigned bits = type_bits(type);
  const bool is_less =
      type_is_signed(type) ? sign_extend(old, bits) < sign_extend(operand, bits) : old < operand;
  switch (operation) {
    case ATOMIC_ADD:
      return old + operand;
    case ATOMIC_MIN:
      return is_less ? old : operand;
    case ATOMIC_MAX:
      return is_less ? operand : old;
    case ATOMIC_AND:
      return old & operand;
    case ATOMIC_OR:
      return old | operand;
    case ATOMIC_XOR:
      return old ^ operand;
    case ATOMIC_INC:
      return old >= operand ? 0 : old + 1;
    case ATOMIC_DEC:
      return old == 0 || old > operand ? operand : old - 1;
    default:
      return operand;
  }
}

uint64_t ptx_atomic_update(uint8_t *at, ptx_atomic operation, ptx_type type, uint64_t operand) {
  const unsigned size = type_bytes(type);
  uint64_t old = ptx_atomic_load(at, size);
  while (!ptx_atomic_replace(at, size, &old, ptx_atomic_combine(operation, type, old, operand))) continue;
  return old;
}

/* The list holds `flags` values, then as many replacements for cas, then as many results for atom. */
static void run_atomic(ptx_warp *warp, const ptx_instruction *in, uint32_t mask) {
  const unsigned size = type_bytes(in->type), count = in->flags,
                 sources = in->operation == ATOMIC_CAS ? 2 * count : count;
  uint8_t *pointers[WARP_SIZE];
  locate_operand(warp, in, mask, size * count, PTX_ACCESS_SYNCHRONIZING, pointers);
  FOR_EACH_LANE (lane, mask) {
    for (unsigned i = 0; i < count; i++) {
      uint8_t *at = pointers[lane] + i * size;
      uint64_t value = read_lane(warp, in->list[i], lane, size == 8);
      if (in->operation == ATOMIC_CAS) {
        ptx_atomic_replace(at, size, &value, read_lane(warp, in->list[1], lane, size == 8));
      } else {
        value = ptx_atomic_update(at, in->operation, in->type, value);
      }
      if (in->list_count == sources) continue;
      write_lane(warp, in->list[sources + i], lane, size == 8, value);
      note_poll(warp, (uintptr_t)at, value);
    }
  }
}

/* Atomic only with respect to others of its kind. */
static void run_atomic_128(ptx_warp *warp, const ptx_instruction *in, uint32_t mask) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  uint8_t *pointers[WARP_SIZE];
  locate_operand(warp, in, mask, 16, PTX_ACCESS_SYNCHRONIZING, pointers);
  const unsigned replacement = in->list_count - 4;
  pthread_mutex_lock(&lock);
  FOR_EACH_LANE (lane, mask) {
    uint64_t *at = (uint64_t *)pointers[lane];
    const uint64_t old[2] = {at[0], at[1]};
    const bool swaps = in->operation == ATOMIC_EXCH || (old[0] == lanes_64(warp, in->list[0])[lane] &&
                                                        old[1] == lanes_64(warp, in->list[1])[lane]);
    for (unsigned i = 0; swaps && i < 2; i++) at[i] = lanes_64(warp, in->list[replacement + i])[lane];
    for (unsigned i = 0; i < 2; i++) lanes_64(warp, in->list[replacement + 2 + i])[lane] = old[i];
    note_poll(warp, (uintptr_t)at, old[0] ^ old[1]);
  }
  pthread_mutex_unlock(&lock);
}

static void decode_atomic(ptx_decoder *d, int has_result) {
  ptx_take_cache_hints(d);
  ptx_take_ordering(d);
  ptx_accept(d, "noftz");
  const ptx_atomic operation = ptx_choose(d, PTX_ATOMIC_NAMES);
  size_t count = (size_t)1 << (1 + ptx_accept_any(d, "v2 v4 v8"));
  ptx_type type = ptx_take_type(d);
  ptx_require(
      d, type_bits(type) >= 16 && (operation < ATOMIC_EXCH ? type != TYPE_B128 : count == 1 && has_result));
  ptx_instruction in =
      ptx_access_at(d, run_atomic, ptx_read_address(d, (size_t)has_result, ptx_take_space(d)));
  if (type == TYPE_B128) {
    in.run = run_atomic_128;
    type = TYPE_B64;
    count = 2;
  }
  ptx_list_sources(d, &in, ptx_operand_at(d, (size_t)has_result + 1), count, type);
  if (operation == ATOMIC_CAS) ptx_list_sources(d, &in, ptx_operand_at(d, 3), count, type);
  if (has_result) ptx_list_targets(d, &in, ptx_operand_at(d, 0), count, type);
  in.type = type;
  in.operation = operation;
  in.flags = (uint8_t)count;
  ptx_emit(d, in);
  if (!has_result) ptx_decode_completion(d, in.space, type_bytes(type));
  ptx_program_of(d)->polls |= has_result;
}

const ptx_opcode ptx_atomic_opcodes[] = {{"atom", decode_atomic, true}, {"red", decode_atomic, false}, {0}};
