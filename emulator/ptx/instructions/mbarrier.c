/* Barriers that live in shared memory. */
#include "emulator/ptx/instructions/lanewise.h"
#include "emulator/ptx/instructions/pending.h"

enum { MAX_ARRIVALS = (1 << 20) - 1, INITIALIZED = 2 /* neither poison nor zeros */ };

struct ptx_mbarrier {
  __extension__ u64 pending : 20, expected : 20, phase : 1, state : 2;
  __extension__ s64 bytes : 21;
};

_Static_assert(sizeof(ptx_mbarrier) == sizeof(u64), "an mbarrier is a .b64");

enum { INIT, INVAL, EXPECT_TX, COMPLETE_TX, ARRIVE, ARRIVE_DROP, TEST_WAIT, TRY_WAIT, PENDING_COUNT };
enum { EXPECTS_BYTES = 1, BY_PARITY = 2 };

static ptx_mbarrier *locate_barrier(ptx_warp *warp, unsigned lane, u64 address) {
  if (space_of(address) != SPACE_SHARED)
    ptx_fault(warp, lane, PTX_ILLEGAL_ADDRESS, "an mbarrier must be in shared memory");
  return (ptx_mbarrier *)ptx_locate(
      warp, lane, address,
      (ptx_request){.space = SPACE_GENERIC, .kind = PTX_ACCESS_SYNCHRONIZING, .size = 8, .alignment = 8});
}

ptx_mbarrier *ptx_mbarrier_at(ptx_warp *warp, unsigned lane, u64 generic_address) {
  ptx_mbarrier *barrier = locate_barrier(warp, lane, generic_address);
  if (barrier->state != INITIALIZED)
    ptx_fault(warp, lane, PTX_ILLEGAL_INSTRUCTION, "the mbarrier is not initialised");
  return barrier;
}

void ptx_mbarrier_complete_bytes(ptx_warp *warp, ptx_mbarrier *barrier, int32_t bytes) {
  warp->worker->has_progressed = true;
  barrier->bytes = (s64)barrier->bytes - bytes;
  if (barrier->pending || barrier->bytes) return;
  barrier->phase ^= 1;
  barrier->pending = barrier->expected;
}

/* Arrivals for the next phase mean that this one's copies have landed, though nobody has asked. */
static void catch_up(ptx_warp *warp, ptx_mbarrier *barrier) {
  if (!barrier->pending) ptx_deliver_bulk_copies(warp->worker, barrier);
}

void ptx_mbarrier_arrive(ptx_warp *warp, unsigned lane, ptx_mbarrier *barrier, uint32_t count) {
  if (count > barrier->pending) {
    ptx_fault(warp, lane, PTX_ILLEGAL_INSTRUCTION, "%u arrivals at an mbarrier that expects %u", count,
              (u32)barrier->pending);
  }
  barrier->pending -= count;
  ptx_mbarrier_complete_bytes(warp, barrier, 0);
}

/* In all of these, operand 0 is the result, 1 the barrier's generic address and 2 the argument. */
static void initialize(ptx_warp *warp, const ptx_instruction *in, uint32_t mask) {
  FOR_EACH_LANE (lane, mask) {
    const u32 count = lanes_32(warp, in->operands[2])[lane];
    if (!count || count > MAX_ARRIVALS)
      ptx_fault(warp, lane, PTX_ILLEGAL_INSTRUCTION, "an mbarrier cannot expect %u arrivals", count);
    *locate_barrier(warp, lane, lanes_64(warp, in->operands[1])[lane]) =
        (ptx_mbarrier){.pending = count, .expected = count, .state = INITIALIZED};
  }
}

static void invalidate(ptx_warp *warp, const ptx_instruction *in, uint32_t mask) {
  FOR_EACH_LANE (lane, mask) {
    ptx_mbarrier *barrier = locate_barrier(warp, lane, lanes_64(warp, in->operands[1])[lane]);
    ptx_deliver_bulk_copies(warp->worker, barrier);
    barrier->state = 0;
  }
}

static void update(ptx_warp *warp, const ptx_instruction *in, uint32_t mask) {
  FOR_EACH_LANE (lane, mask) {
    ptx_mbarrier *barrier = ptx_mbarrier_at(warp, lane, lanes_64(warp, in->operands[1])[lane]);
    const u32 argument = lanes_32(warp, in->operands[2])[lane],
              count = in->flags & EXPECTS_BYTES ? 1 : argument;
    if (argument > MAX_ARRIVALS)
      ptx_fault(warp, lane, PTX_ILLEGAL_INSTRUCTION, "%u is too much for an mbarrier", argument);
    if (in->operation < ARRIVE) {
      ptx_mbarrier_complete_bytes(warp, barrier,
                                  in->operation == COMPLETE_TX ? (s32)argument : -(s32)argument);
      continue;
    }
    catch_up(warp, barrier);
    memcpy(&lanes_64(warp, in->operands[0])[lane], barrier, sizeof *barrier);
    if (in->flags & EXPECTS_BYTES) barrier->bytes += argument;
    if (in->operation == ARRIVE_DROP) barrier->expected -= count;
    ptx_mbarrier_arrive(warp, lane, barrier, count);
  }
}

static ptx_mbarrier from_token(u64 token) {
  ptx_mbarrier barrier;
  memcpy(&barrier, &token, sizeof barrier);
  return barrier;
}

static void test_wait(ptx_warp *warp, const ptx_instruction *in, uint32_t mask) {
  const u64 *addresses = lanes_64(warp, in->operands[1]);
  ptx_mbarrier *barrier = NULL;
  u64 address = 0;
  FOR_EACH_LANE (lane, mask) {
    if (!barrier || addresses[lane] != address)
      barrier = ptx_mbarrier_at(warp, lane, address = addresses[lane]);
    const u32 phase = in->flags & BY_PARITY ? lanes_32(warp, in->operands[2])[lane] & 1
                                            : from_token(lanes_64(warp, in->operands[2])[lane]).phase;
    if (barrier->phase == phase) ptx_deliver_bulk_copies(warp->worker, barrier);
    if (barrier->phase == phase) note_poll(warp, address, phase);
    lanes_32(warp, in->operands[0])[lane] = predicate_of(barrier->phase != phase);
  }
}

/* Operand 0 is the barrier, which is told of `offset` bytes. */
static void complete_store(ptx_warp *warp, const ptx_instruction *in, uint32_t mask) {
  FOR_EACH_LANE (lane, mask) {
    ptx_mbarrier_complete_bytes(warp, ptx_mbarrier_at(warp, lane, lanes_64(warp, in->operands[0])[lane]),
                                in->offset);
  }
}

void ptx_decode_completion(ptx_decoder *d, ptx_space space, size_t bytes) {
  if (!ptx_accept(d, "async") || !ptx_accept(d, "mbarrier::complete_tx::bytes")) return;
  const ptx_value barrier = ptx_generic_address(d, ptx_read_address(d, 2, space));
  ptx_emit(d, (ptx_instruction){
                  .run = complete_store, .operands = {barrier}, .offset = (s32)bytes, .flow = FLOW_MASKED});
}

UNARY(pending_count, u32, u64, from_token(a).pending)

static void decode_mbarrier(ptx_decoder *d, int variant) {
  const int operation =
      ptx_sees(d, "arrive") || ptx_sees(d, "arrive_drop")
          ? ARRIVE + ptx_choose(d, "arrive arrive_drop")
          : ptx_choose(d, "init inval expect_tx complete_tx - - test_wait try_wait pending_count");
  ptx_require(d, ptx_accept(d, "b64"));
  if (operation == PENDING_COUNT) {
    ptx_result(d, COMPUTE(d, pending_count, TYPE_U32, ptx_source(d, 1, TYPE_B64)));
    return;
  }
  ptx_take_ordering(d);
  ptx_accept(d, "noComplete");
  ptx_handler *const handlers[] = {initialize, invalidate, update,    update,
                                   update,     update,     test_wait, test_wait};
  ptx_instruction in = {.run = handlers[operation], .flow = FLOW_MASKED, .operation = operation};
  in.flags = (ptx_accept(d, "expect_tx") ? EXPECTS_BYTES : 0) | (ptx_accept(d, "parity") ? BY_PARITY : 0);
  const size_t has_result = operation >= ARRIVE;
  const bool waits = operation >= TEST_WAIT;
  if (has_result) in.operands[0] = ptx_target(d, ptx_operand_at(d, 0), waits ? TYPE_PRED : TYPE_B64);
  in.operands[1] = ptx_generic_address(d, ptx_read_address(d, has_result, ptx_take_space(d)));
  if (operation == INVAL || (has_result && !waits && ptx_operand_count(d) == 2)) {
    in.operands[2] = ptx_u32(d, 1);
  } else {
    in.operands[2] = ptx_source(d, has_result + 1, waits && !(in.flags & BY_PARITY) ? TYPE_B64 : TYPE_U32);
  }
  if (operation == TRY_WAIT && ptx_operand_count(d) == 4)
    ptx_operand_at(d, 3); /* a hint of how long to sleep */
  ptx_emit(d, in);
}

const ptx_opcode ptx_mbarrier_opcodes[] = {{"mbarrier", decode_mbarrier}, {0}};
