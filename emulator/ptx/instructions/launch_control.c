/* clusterlaunchcontrol. A request to cancel another cluster may always fail, and here it does: every cluster
 * of the grid is launched. */
#include "emulator/ptx/instructions/pending.h"

enum { RESPONSE_BYTES = 16 };
enum { RESPONSE, BARRIER }; /* operands */

static void respond(ptx_warp *warp, unsigned lane, uint64_t response, uint64_t barrier) {
  const ptx_request request = {
      .space = SPACE_GENERIC, .kind = PTX_ACCESS_WRITE, .size = RESPONSE_BYTES, .alignment = RESPONSE_BYTES};
  memset(ptx_locate(warp, lane, response, request), 0, RESPONSE_BYTES);
  ptx_mbarrier_complete_bytes(warp, ptx_mbarrier_at(warp, lane, barrier), RESPONSE_BYTES);
}

/* `flags` is set if every block of the cluster gets the response. */
static void try_cancel(ptx_warp *warp, const ptx_instruction *in, uint32_t mask) {
  FOR_EACH_LANE (lane, mask) {
    const uint64_t response = lanes_64(warp, in->operands[RESPONSE])[lane];
    const uint64_t barrier = lanes_64(warp, in->operands[BARRIER])[lane];
    if (!in->flags) respond(warp, lane, response, barrier);
    for (uint32_t rank = 0; in->flags && rank < warp->worker->block_count; rank++)
      respond(warp, lane, address_in_block(response, rank), address_in_block(barrier, rank));
  }
}

static void decode_try_cancel(ptx_decoder *d) {
  ptx_require(
      d, ptx_accept(d, "async") && ptx_accept(d, "mbarrier::complete_tx::bytes") && ptx_accept(d, "b128"));
  const ptx_space space = ptx_take_space(d);
  ptx_instruction in = {
      .run = try_cancel, .flow = FLOW_MASKED, .flags = ptx_accept(d, "multicast::cluster::all")};
  in.operands[RESPONSE] = ptx_generic_address(d, ptx_read_address(d, 0, space));
  in.operands[BARRIER] = ptx_generic_address(d, ptx_read_address(d, 1, space));
  ptx_emit(d, in);
}

/* Every query gives zero: nothing was cancelled, and then the block's index is undefined. */
static void decode_query(ptx_decoder *d) {
  const ptx_operand *results = ptx_operand_at(d, 0);
  const bool is_list = results->kind == OPERAND_LIST;
  for (size_t i = 0; i < (is_list ? results->count : 1); i++)
    ptx_assign(d, is_list ? &results->items[i] : results, ptx_u32(d, 0));
  ptx_ignore_rest(d);
}

static void decode_launch_control(ptx_decoder *d, int variant) {
  if (ptx_choose(d, "try_cancel query_cancel") == 0) {
    decode_try_cancel(d);
  } else {
    decode_query(d);
  }
}

const ptx_opcode ptx_launch_control_opcodes[] = {
    {.name = "clusterlaunchcontrol", .decode = decode_launch_control}, {0}};
