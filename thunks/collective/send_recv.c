/* Send and receive.
 *
 * A send blocks until its peer receives, so ranks that all send first, as in a ring, would deadlock, as they
 * do in XLA. But every rank runs the same list, so the two halves can be found in it and joined: the later
 * one makes both calls in one NCCL group, like a permute. A half whose partner is in another loop or branch,
 * and a receive whose result is used before the send, stay where they are. */
#include "thunks/collective/permute.h"

extern const xrt_thunk_kind xrt_collective_group_thunk;

enum { MAX_OPEN = 64 };

typedef struct {
  const xrt_thunk *thunk;
  uint64_t scope; /* The loop body or branch that holds it. */
  xrt_collective *collective;
} half;

/* The halves that have no partner yet, the oldest first. */
typedef struct {
  half halves[MAX_OPEN];
  size_t count;
} open_halves;

static xrt_permutation *permutation_of(const half *own) {
  return own->collective->details;
}

/* The source may be overwritten before the receive comes. */
static xrt_status set_aside(xrt_run *run, const xrt_collective_call *call) {
  const xrt_collective_operand *operand = call->collective->operands;
  return xrt_run_copy(run, XRT_DEVICE_TO_DEVICE, xrt_address(run, operand->destination),
                      xrt_address(run, operand->source), operand->size);
}

static xrt_status join_to_send(xrt_decoder *decoder, const half *send, const half *receive) {
  xrt_slice aside = send->collective->operands->destination;
  send->collective->before = set_aside;
  send->collective->issue = NULL;
  receive->collective->operands->source = aside;
  permutation_of(receive)->sends = true;
  return xrt_decode_use(decoder, aside, XRT_READ);
}

/* What uses the result waits for the receive's stream, and not for this one. */
static xrt_status finish_late_receive(xrt_run *run, const xrt_collective_call *call) {
  XRT_TRY(xrt_permutation_finish(run, call));
  return xrt_run_follow(run, 0, run->stream_index);
}

static xrt_status join_to_receive(xrt_decoder *decoder, const half *receive, const half *send) {
  xrt_slice result = receive->collective->operands->destination;
  if (xrt_decode_is_used_since(decoder, receive->thunk, result)) return XRT_OK;
  receive->collective->issue = receive->collective->after = NULL;
  send->collective->operands->destination = result;
  send->collective->after = finish_late_receive;
  permutation_of(send)->receives = true;
  return xrt_decode_use(decoder, result, XRT_WRITE);
}

static bool have_same_pairs(const half *a, const half *b) {
  const xrt_grouping *grouping = a->collective->grouping;
  return grouping->mode == b->collective->grouping->mode &&
         grouping->number == b->collective->grouping->number &&
         memcmp(permutation_of(a)->links, permutation_of(b)->links, grouping->id_count * sizeof(xrt_link)) ==
             0;
}

static half take(open_halves *open, size_t index) {
  half taken = open->halves[index];
  memmove(&open->halves[index], &open->halves[index + 1], (--open->count - index) * sizeof taken);
  return taken;
}

/* NCCL matches the sends and receives between two ranks in their order, and so does this. */
static xrt_status match(xrt_decoder *decoder, open_halves *open, const half *own) {
  bool is_send = permutation_of(own)->sends;
  for (size_t i = 0; i < open->count; i++) {
    if (!have_same_pairs(&open->halves[i], own)) continue;
    if (open->halves[i].scope != own->scope) {
      take(open, i--);
    } else if (permutation_of(&open->halves[i])->sends != is_send) {
      half other = take(open, i);
      const xrt_collective_operand *theirs = other.collective->operands, *ours = own->collective->operands;
      if (theirs->size != ours->size || theirs->type != ours->type) return XRT_OK;
      return is_send ? join_to_receive(decoder, &other, own) : join_to_send(decoder, &other, own);
    }
  }
  if (open->count == MAX_OPEN) take(open, 0);
  open->halves[open->count++] = *own;
  return XRT_OK;
}

static xrt_status find_partner(xrt_decoder *decoder, const xrt_thunk *thunk, xrt_collective *collective) {
  const xrt_thunk *outer = xrt_decode_enclosing(decoder, thunk);
  while (outer && outer->traits & XRT_THUNK_TRANSPARENT) outer = xrt_decode_enclosing(decoder, outer);
  if (outer && outer->kind == &xrt_collective_group_thunk) return XRT_OK;
  half own = {thunk, outer ? (uint64_t)outer->index << 32 | outer->child_count : 0, collective};
  void *open = NULL;
  XRT_TRY(xrt_decode_share(decoder, &xrt_collective_group_thunk, sizeof(open_halves), &open));
  return match(decoder, open, &own);
}

/* Through JAX 0.9 XLA leaves the buffer out of the file, and then moves nothing itself. */
static xrt_status recover_operand(xrt_decoder *decoder, const xla_SendThunkProto *proto, bool is_send,
                                  xrt_collective_operand *operand) {
  xrt_slice *slice = is_send ? &operand->source : &operand->destination;
  XRT_TRY(xrt_decode_lost_buffer(decoder, proto->instruction_name, is_send, slice));
  if (slice->allocation && xrt_nccl_type(slice->type, false, &operand->type)) {
    operand->xla_type = slice->type;
    operand->size = slice->size;
    operand->count = xrt_nccl_count(slice->type, slice->size / xrt_type_size(slice->type));
    return xrt_decode_use(decoder, *slice, is_send ? XRT_READ : XRT_WRITE);
  }
  return xrt_fail(decoder->error, XRT_UNSUPPORTED,
                  "the buffer of a send or a receive, which JAX 0.9 does not save; compile with JAX "
                  "0.10.2 or later, or use ppermute");
}

static xrt_status decode_half(xrt_decoder *decoder, xrt_bytes bytes, xrt_thunk *thunk, bool is_send) {
  xla_SendThunkProto proto = {0}; /* A receive has the same fields. */
  XRT_TRY(XRT_DECODE(decoder, bytes, xla_SendThunkProto, &proto));
  xrt_collective_fields fields = {&proto.collective_config, .is_async = proto.async_events_unique_id != 0,
                                  .event_id = proto.async_events_unique_id};
  xrt_collective *collective = NULL;
  XRT_TRY(xrt_collective_decode(decoder, thunk, &fields, &collective));
  XRT_TRY(xrt_permutation_decode(decoder, proto.source_target_pairs, collective));
  xrt_permutation *permutation = collective->details;
  permutation->sends = is_send;
  permutation->receives = !is_send;
  xrt_collective_operand *operand = collective->operands = XRT_NEW(decoder->arena, xrt_collective_operand, 1);
  if (!operand) return xrt_fail_memory(decoder->error);
  collective->operand_count = 1;
  if (proto.has_buffer) {
    if (!is_send) proto.buffer.source_buffer = (xrt_bytes){0};
    if (is_send) proto.buffer.destination_buffer = (xrt_bytes){0};
    XRT_TRY(xrt_operand_decode(decoder, &proto.buffer, &fields, 0, operand));
    XRT_TRY(xrt_decode_require(decoder, is_send ? operand->source : operand->destination, operand->size,
                               "its array"));
  } else {
    XRT_TRY(recover_operand(decoder, &proto, is_send, operand));
  }
  if (is_send) XRT_TRY(xrt_decode_reserve(decoder, operand->size, &operand->destination));
  XRT_TRY(xrt_collective_describe(decoder, collective));
  return find_partner(decoder, thunk, collective);
}

static xrt_status decode_send(xrt_decoder *decoder, xrt_bytes bytes, xrt_thunk *thunk) {
  return decode_half(decoder, bytes, thunk, true);
}

static xrt_status decode_recv(xrt_decoder *decoder, xrt_bytes bytes, xrt_thunk *thunk) {
  return decode_half(decoder, bytes, thunk, false);
}

XRT_COLLECTIVE_KIND(send, decode_send);
XRT_COLLECTIVE_KIND(recv, decode_recv);
