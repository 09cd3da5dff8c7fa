/* Runs one warp. Lanes that branch apart become separate paths. The path at the lowest instruction runs
 * first, and paths merge where they meet. An instruction that names its members waits for them. */
#include "emulator/ptx/machine/machine.h"

#define FOUR_BITS(first) 1u << (first), 2u << (first), 4u << (first), 8u << (first)
const uint32_t ptx_lane_bits[WARP_SIZE] = {FOUR_BITS(0),  FOUR_BITS(4),  FOUR_BITS(8),  FOUR_BITS(12),
                                           FOUR_BITS(16), FOUR_BITS(20), FOUR_BITS(24), FOUR_BITS(28)};

static void add_path(ptx_warp *warp, const ptx_instruction *next, uint32_t lanes, unsigned state) {
  if (!lanes) return;
  for (ptx_path *path = warp->paths; path < warp->paths + warp->path_count; path++) {
    if (path->next != next || path->state != state || state == PATH_AWAITS_BARRIER) continue;
    path->lanes |= lanes;
    return;
  }
  warp->paths[warp->path_count++] = (ptx_path){next, lanes, state};
}

/* Removes the paths at `next` that are in `state`, and returns their lanes. */
static uint32_t take_paths(ptx_warp *warp, const ptx_instruction *next, unsigned state) {
  uint32_t lanes = 0;
  for (uint32_t i = warp->path_count; i-- > 0;) {
    if (warp->paths[i].next != next || warp->paths[i].state != state) continue;
    lanes |= warp->paths[i].lanes;
    warp->paths[i] = warp->paths[--warp->path_count];
  }
  return lanes;
}

static const ptx_instruction *lowest_ready(const ptx_warp *warp) {
  const ptx_instruction *lowest = NULL;
  for (const ptx_path *path = warp->paths; path < warp->paths + warp->path_count; path++) {
    if (path->state == PATH_READY && (!lowest || path->next < lowest)) lowest = path->next;
  }
  return lowest;
}

static void wake_paths(ptx_warp *warp, unsigned state, uint32_t lanes) {
  for (ptx_path *path = warp->paths; path < warp->paths + warp->path_count; path++) {
    if (path->state == state && path->lanes & lanes) path->state = PATH_READY;
  }
}

void ptx_wake_lanes(ptx_warp *warp, uint32_t lanes) {
  wake_paths(warp, PATH_AWAITS_BARRIER, lanes);
}

static ALWAYS_INLINE uint32_t guarded_lanes(const ptx_warp *warp, const ptx_instruction *in,
                                            uint32_t active) {
  if (!in->guard) return active;
  return active & (true_lanes(warp, in->guard) ^ predicate_of(in->guard_is_negated));
}

static ALWAYS_INLINE void run_on_some_lanes(ptx_warp *warp, const ptx_instruction *in, uint32_t mask) {
  ptx_instruction redirected = *in;
  redirected.operands[0] = SCRATCH_REGISTER;
  in->run(warp, &redirected, mask);
  if (in->flow == FLOW_LANEWISE_32) {
    uint32_t *to = lanes_32(warp, in->operands[0]), *from = lanes_32(warp, SCRATCH_REGISTER);
    FOR_ALL_LANES(lane) to[lane] ^= (to[lane] ^ from[lane]) & predicate_of(mask & ptx_lane_bits[lane]);
  } else {
    uint64_t *to = lanes_64(warp, in->operands[0]), *from = lanes_64(warp, SCRATCH_REGISTER);
    FOR_ALL_LANES(lane) to[lane] ^= (to[lane] ^ from[lane]) & -(uint64_t)((mask & ptx_lane_bits[lane]) != 0);
  }
}

/* The lanes of `mask` whose members are all in `present`. */
static uint32_t satisfied_lanes(const ptx_warp *warp, const ptx_instruction *in, uint32_t mask,
                                uint32_t present) {
  const uint32_t *members = lanes_32(warp, in->operands[MEMBERS_OPERAND]);
  uint32_t satisfied = 0;
  FOR_EACH_LANE (lane, mask) satisfied |= (uint32_t) !(members[lane] & warp->alive & ~present) << lane;
  return satisfied;
}

static void release_warp_syncs(ptx_warp *warp) {
  uint32_t present = 0;
  for (const ptx_path *path = warp->paths; path < warp->paths + warp->path_count; path++) {
    if (path->state == PATH_AWAITS_LANES && path->next->flow == FLOW_WARP_SYNC) present |= path->lanes;
  }
  for (uint32_t i = warp->path_count; i-- > 0;) {
    const ptx_path path = warp->paths[i];
    if (!(path.lanes & present)) continue;
    const uint32_t released = satisfied_lanes(warp, path.next, path.lanes, present);
    warp->paths[i].lanes &= ~released;
    if (released == path.lanes) warp->paths[i] = warp->paths[--warp->path_count];
    add_path(warp, path.next + 1, released, PATH_READY);
  }
}

/* For an instruction with members, while the warp is divided. */
static void converge(ptx_warp *warp, const ptx_instruction *in, uint32_t active) {
  const uint32_t present = active | take_paths(warp, in, PATH_AWAITS_LANES);
  const uint32_t mask = guarded_lanes(warp, in, present);
  const uint32_t satisfied = satisfied_lanes(warp, in, mask, present);
  if (satisfied && in->run) in->run(warp, in, satisfied);
  add_path(warp, in + 1, (present & ~mask) | satisfied, PATH_READY);
  add_path(warp, in, mask & ~satisfied, PATH_AWAITS_LANES);
  if (in->flow == FLOW_WARP_SYNC) release_warp_syncs(warp);
}

static void branch(ptx_warp *warp, const ptx_instruction *in, uint32_t mask) {
  /* A loop that polls memory lets everything else run before it goes round again. */
  const bool yields = in->offset <= 0 && warp->has_polled;
  add_path(warp, in + in->offset, mask, yields ? PATH_YIELDED : PATH_READY);
  if (yields) warp->has_polled = false;
}

static void leave_path(ptx_warp *warp, const ptx_instruction *in, uint32_t active, uint32_t mask) {
  const ptx_instruction *code = warp->worker->program->code;
  uint32_t *return_addresses = lanes_32(warp, in->operands[0]);
  add_path(warp, in + 1, active & ~mask, PATH_READY);
  if (in->flow == FLOW_BRANCH) {
    branch(warp, in, mask);
  } else if (in->flow == FLOW_BARRIER) {
    add_path(warp, in + 1, mask, PATH_AWAITS_BARRIER);
    in->run(warp, in, mask);
  } else if (in->flow == FLOW_CALL) {
    FOR_EACH_LANE (lane, mask) return_addresses[lane] = (uint32_t)(in + 1 - code);
    add_path(warp, code + in->offset, mask, PATH_READY);
  } else if (in->flow == FLOW_RETURN) {
    FOR_EACH_LANE (lane, mask) add_path(warp, code + return_addresses[lane], 1u << lane, PATH_READY);
  } else {
    warp->alive &= ~mask;
    wake_paths(warp, PATH_AWAITS_LANES, ALL_LANES);
    ptx_release_barriers_after_exit(warp);
  }
}

/* Runs the lanes in `active` until they part, wait or reach `limit`, where another path is ready. */
HOT static void run_path(ptx_warp *warp, const ptx_instruction *in, uint32_t active,
                         const ptx_instruction *limit) {
  const uint32_t alive = warp->alive;
  for (const ptx_instruction *next; in != limit; in = next) {
    next = in + 1;
    const uint32_t mask = guarded_lanes(warp, in, active);
    warp->current = in;
    if (__builtin_expect(in->flow <= FLOW_MASKED && mask == alive, true)) {
      in->run(warp, in, mask);
    } else if (in->flow == FLOW_CONVERGENT || in->flow == FLOW_WARP_SYNC) {
      if (active != alive) {
        converge(warp, in, active);
        return;
      }
      if (mask && in->run) in->run(warp, in, mask);
    } else if (!mask) {
      continue;
    } else if (in->flow <= FLOW_LANEWISE_64) {
      run_on_some_lanes(warp, in, mask);
    } else if (in->flow == FLOW_MASKED) {
      in->run(warp, in, mask);
    } else if (in->flow == FLOW_BRANCH && mask == alive && !warp->has_polled) {
      next = in + in->offset;
    } else {
      leave_path(warp, in, active, mask);
      return;
    }
  }
  add_path(warp, in, active, PATH_READY);
}

bool ptx_run_warp(ptx_warp *warp) {
  wake_paths(warp, PATH_YIELDED, ALL_LANES);
  bool has_run = false;
  for (const ptx_instruction *next; (next = lowest_ready(warp)); has_run = true) {
    const uint32_t active = take_paths(warp, next, PATH_READY);
    run_path(warp, next, active, lowest_ready(warp));
  }
  return has_run;
}
