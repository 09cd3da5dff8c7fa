/* cp.async.bulk and cp.reduce.async.bulk, of bytes and of tensors. */
#include "emulator/ptx/instructions/lanewise.h"
#include "emulator/ptx/instructions/pending.h"

/* The operands. Addresses are generic, and a tensor's is that of its map. The list holds its coordinates. */
enum { DESTINATION, SOURCE, SIZE, BARRIER, RECEIVERS };
enum { REDUCES = 1, FROM_TENSOR = 2, TO_TENSOR = 4 };
enum { BULK_ALIGNMENT = 16, TENSOR_ALIGNMENT = 128 };

void ptx_bulk_write(const ptx_bulk_copy *copy, uint8_t *to, const uint8_t *from, size_t size) {
  if (!copy->reduces) {
    memmove(to, from, size);
    return;
  }
  const unsigned step = type_bytes(copy->type);
  for (size_t offset = 0; offset < size; offset += step) {
    ptx_atomic_update(to + offset, copy->operation, copy->type, ptx_atomic_load(from + offset, step));
  }
}

static void perform(const ptx_bulk_copy *copy) {
  ptx_warp *warp = copy->warp;
  const ptx_instruction *current = warp->current;
  warp->current = copy->issued_by;
  if (copy->map.rank) {
    ptx_copy_tensor(copy);
  } else {
    ptx_bulk_write(copy, copy->to, copy->from, copy->size);
  }
  warp->current = current;
  if (copy->barrier) ptx_mbarrier_complete_bytes(warp, copy->barrier, (s32)copy->size);
}

static void perform_those(ptx_worker *worker, bool (*is_due)(const ptx_bulk_copy *, const void *),
                          const void *context) {
  size_t left = 0;
  for (size_t i = 0; i < worker->bulk_copies.count; i++) {
    const ptx_bulk_copy *copy = &worker->bulk_copies.items[i];
    if (!is_due || is_due(copy, context)) {
      perform(copy);
    } else if (left++ != i) {
      worker->bulk_copies.items[left - 1] = *copy;
    }
  }
  worker->bulk_copies.count = left;
}

static bool completes_on(const ptx_bulk_copy *copy, const void *barrier) {
  return copy->barrier == barrier;
}

void ptx_deliver_bulk_copies(ptx_worker *worker, const ptx_mbarrier *barrier) {
  perform_those(worker, completes_on, barrier);
}

void ptx_finish_bulk_copies(ptx_worker *worker) {
  perform_those(worker, NULL, NULL);
}

typedef struct {
  const ptx_warp *warp;
  u32 lanes;
  s32 kept;
} group_wait;

static bool is_awaited(const ptx_bulk_copy *copy, const void *context) {
  const group_wait *wait = context;
  return !copy->barrier && copy->warp == wait->warp && wait->lanes >> copy->lane & 1 &&
         (s32)(wait->warp->bulk_groups[copy->lane] - copy->group) > wait->kept;
}

static void wait_for_groups(ptx_warp *warp, const ptx_instruction *in, uint32_t mask) {
  perform_those(warp->worker, is_awaited, &(group_wait){warp, mask, in->offset});
}

static void commit(ptx_warp *warp, const ptx_instruction *in, uint32_t mask) {
  FOR_EACH_LANE (lane, mask) warp->bulk_groups[lane]++;
}

/* `receiver` is the rank of the block that a multicast goes to, plus one; otherwise zero. */
static u64 address_in(const ptx_bulk_copy *copy, unsigned operand, u32 receiver) {
  const u64 address = lanes_64(copy->warp, copy->issued_by->operands[operand])[copy->lane];
  return receiver ? address_in_block(address, receiver - 1) : address;
}

static void enqueue(ptx_bulk_copy copy, u32 receiver) {
  ptx_warp *warp = copy.warp;
  const ptx_instruction *in = copy.issued_by;
  const u64 to = address_in(&copy, DESTINATION, receiver), from = address_in(&copy, SOURCE, 0);
  ptx_request request = {.space = SPACE_GENERIC,
                         .kind = PTX_ACCESS_READ,
                         .size = copy.size,
                         .alignment = copy.map.rank ? TENSOR_ALIGNMENT : BULK_ALIGNMENT};
  if (!(in->flags & FROM_TENSOR)) copy.from = ptx_locate(warp, copy.lane, from, request);
  request.kind = copy.reduces ? PTX_ACCESS_SYNCHRONIZING : PTX_ACCESS_WRITE;
  if (!(in->flags & TO_TENSOR)) copy.to = ptx_locate(warp, copy.lane, to, request);
  copy.shared_address = (u32)(in->flags & TO_TENSOR ? from : to);
  if (in->operands[BARRIER]) {
    copy.barrier = ptx_mbarrier_at(warp, copy.lane, address_in(&copy, BARRIER, receiver));
    if (!copy.reduces) memset(copy.to, POISON, copy.size);
  }
  *PTX_PUSH(&warp->worker->pool, warp->worker->bulk_copies) = copy;
}

static void issue(ptx_warp *warp, const ptx_instruction *in, uint32_t mask) {
  FOR_EACH_LANE (lane, mask) {
    ptx_bulk_copy copy = {.warp = warp,
                          .issued_by = in,
                          .lane = lane,
                          .group = warp->bulk_groups[lane],
                          .reduces = in->flags & REDUCES,
                          .operation = in->operation,
                          .type = in->type};
    if (in->list_count) {
      ptx_read_tensor_map(&copy, address_in(&copy, in->flags & TO_TENSOR ? DESTINATION : SOURCE, 0),
                          in->list_count);
      for (unsigned i = 0; i < in->list_count; i++)
        copy.coordinates[i] = (s32)lanes_32(warp, in->list[i])[lane];
    } else {
      copy.size = lanes_32(warp, in->operands[SIZE])[lane];
    }
    if (copy.size % BULK_ALIGNMENT)
      ptx_fault(warp, lane, PTX_ILLEGAL_INSTRUCTION, "%u bytes are no multiple of 16", copy.size);
    if (in->operands[RECEIVERS]) {
      FOR_EACH_LANE (rank, lanes_32(warp, in->operands[RECEIVERS])[lane] & 0xffff) enqueue(copy, rank + 1);
    } else {
      enqueue(copy, 0);
    }
  }
}

static ptx_value generic_source(ptx_decoder *d, size_t index, ptx_space space) {
  return ptx_generic_address(d, ptx_read_address(d, index, space));
}

static void decode_issue(ptx_decoder *d) {
  ptx_take_cache_hints(d);
  ptx_instruction in = {.run = issue, .flow = FLOW_MASKED, .flags = ptx_accept(d, "reduce") ? REDUCES : 0};
  if (in.flags) in.operation = (uint8_t)ptx_choose(d, PTX_ATOMIC_NAMES);
  const ptx_space to = ptx_take_space(d), from = ptx_take_space(d);
  const bool is_store = to == SPACE_GLOBAL;
  ptx_require(d, from == SPACE_SHARED ? is_store || to == SPACE_CLUSTER
                                      : from == SPACE_GLOBAL && space_has_window(to));
  ptx_require(d, ptx_accept(d, is_store ? "bulk_group" : "mbarrier::complete_tx::bytes"));
  in.operands[DESTINATION] = generic_source(d, 0, to);
  in.operands[SOURCE] = generic_source(d, 1, from);
  size_t next = 2;
  if (ptx_accept(d, "tensor")) {
    ptx_accept(d, "tile");
    ptx_accept_any(d, "cta_group::1 cta_group::2");
    const ptx_operand *tensor = ptx_operand_at(d, !is_store);
    ptx_require(d, tensor->count == 2);
    ptx_list_sources(d, &in, &tensor->items[1], (size_t)ptx_choose(d, "1d 2d 3d 4d 5d") + 1, TYPE_S32);
    in.flags |= is_store ? TO_TENSOR : FROM_TENSOR;
  } else {
    in.operands[SIZE] = ptx_source(d, next++, TYPE_U32);
    ptx_accept(d, "noftz");
    if (in.flags & REDUCES) in.type = ptx_take_type(d);
    ptx_require(d, !in.type || (type_bits(in.type) >= 16 && type_bits(in.type) <= 64));
  }
  if (!is_store) in.operands[BARRIER] = generic_source(d, next++, to);
  if (!is_store && ptx_accept(d, "multicast::cluster"))
    in.operands[RECEIVERS] = ptx_source(d, next, TYPE_U16);
  ptx_emit(d, in);
}

void ptx_decode_bulk_copy(ptx_decoder *d) {
  if (ptx_accept(d, "commit_group")) {
    ptx_emit(d, (ptx_instruction){.run = commit, .flow = FLOW_MASKED});
  } else if (ptx_accept(d, "wait_group")) {
    ptx_accept(d, "read");
    ptx_emit(d, (ptx_instruction){
                    .run = wait_for_groups, .offset = (s32)ptx_immediate(d, 0), .flow = FLOW_MASKED});
  } else if (ptx_accept(d, "prefetch")) {
    ptx_ignore_rest(d);
  } else {
    decode_issue(d);
  }
}
