#include "runtime/thunk/added.h"

static const xrt_direction directions[2][2] = {
    [XRT_MEMORY_DEVICE] = {XRT_DEVICE_TO_DEVICE, XRT_DEVICE_TO_HOST},
    [XRT_MEMORY_PINNED_HOST] = {XRT_HOST_TO_DEVICE, XRT_HOST_TO_HOST},
};

xrt_direction xrt_direction_between(xrt_memory from, xrt_memory to) {
  return directions[from][to];
}

static xrt_status enqueue_copy(xrt_run *run, const xrt_thunk *thunk) {
  const xrt_direction *direction = thunk->data;
  xrt_slice from = thunk->uses[0].decoded, to = thunk->uses[1].decoded;
  return xrt_run_copy(run, *direction, xrt_address(run, to), xrt_address(run, from), to.size);
}

xrt_status xrt_run_zero(xrt_run *run, xrt_slice slice) {
  CUdeviceptr address = xrt_address(run, slice);
  unsigned element_size = (address | slice.size) % sizeof(uint32_t) ? 1 : sizeof(uint32_t);
  return xrt_run_fill(run, address, 0, element_size, slice.size / element_size);
}

static xrt_status enqueue_clear(xrt_run *run, const xrt_thunk *thunk) {
  return xrt_run_zero(run, thunk->uses->decoded);
}

static const xrt_thunk_kind copy_kind = {
    .name = "added copy", .traits = XRT_THUNK_PURE | XRT_THUNK_COPY, .enqueue = enqueue_copy};
static const xrt_thunk_kind clear_kind = {
    .name = "added clear", .traits = XRT_THUNK_PURE, .enqueue = enqueue_clear};

static xrt_use use_of(xrt_slice slice, xrt_access access) {
  return (xrt_use){.slice = slice,
                   .access = access,
                   .is_overwritten = access == XRT_WRITE,
                   .alignment = 1,
                   .traffic = slice.size,
                   .decoded = slice};
}

static xrt_thunk *make(xrt_program *program, const xrt_thunk_kind *kind, size_t use_count) {
  xrt_thunk *thunk = XRT_NEW(&program->arena, xrt_thunk, 1);
  xrt_use *uses = XRT_NEW(&program->arena, xrt_use, use_count);
  if (!thunk || !uses) return NULL;
  *thunk = (xrt_thunk){
      .kind = kind, .traits = kind->traits, .annotation = "", .uses = uses, .use_count = use_count};
  return thunk;
}

xrt_thunk *xrt_thunk_make_copy(xrt_program *program, xrt_slice from, xrt_slice to) {
  xrt_thunk *thunk = make(program, &copy_kind, 2);
  if (!thunk) return NULL;
  thunk->uses[0] = use_of(from, XRT_READ);
  thunk->uses[1] = use_of(to, XRT_WRITE);
  thunk->uses[1].is_overwritten = !xrt_slices_overlap(from, to);
  thunk->data =
      &directions[program->allocations[from.allocation].memory][program->allocations[to.allocation].memory];
  return thunk;
}

xrt_thunk *xrt_thunk_make_clear(xrt_program *program, xrt_slice slice) {
  xrt_thunk *thunk = make(program, &clear_kind, 1);
  if (thunk) *thunk->uses = use_of(slice, XRT_WRITE);
  return thunk;
}
