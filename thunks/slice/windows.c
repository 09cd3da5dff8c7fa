#include "thunks/slice/windows.h"

#include <stdlib.h>

extern const xrt_builtin xrt_kernels_slice;

typedef struct {
  CUfunction copy;
  CUdeviceptr tables[]; /* By window. */
} loaded_windows;

typedef struct {
  xrt_view_motion motion; /* First, so that its function finds the rule. */
  xrt_offset_rule rule;
} window_motion;

static uint64_t offset_at(const xrt_view_motion *motion, uint64_t iteration) {
  return xrt_offset_at(&((const window_motion *)motion)->rule, iteration);
}

static xrt_status add_view(xrt_decoder *decoder, xrt_window *window, uint64_t size, uint64_t offset_bits) {
  window_motion *moving = XRT_NEW(decoder->arena, window_motion, 1);
  if (!moving) return xrt_fail_memory(decoder->error);
  *moving = (window_motion){{window->reach, offset_at}, window->rule};
  return xrt_decode_view(decoder, window->whole, size, offset_bits, &moving->motion, &window->view);
}

static xrt_status make_rule(xrt_decoder *decoder, xrt_motion motion, xrt_offset_rule *rule,
                            uint64_t *out_bits) {
  if (motion.table.count) {
    rule->table = (uintptr_t)motion.table.values;
    rule->last_iteration = (int64_t)motion.table.count - 1;
    for (size_t i = 0; i < motion.table.count; i++) *out_bits |= xrt_offset_at(rule, i);
    return XRT_OK;
  }
  if (XRT_MIN(motion.first, motion.stride) < -XRT_MAX_BYTES ||
      XRT_MAX(motion.first, motion.stride) > XRT_MAX_BYTES) {
    return xrt_malformed(decoder, "a slice's offset or stride is impossible");
  }
  rule->first = motion.first;
  rule->stride = motion.stride;
  rule->last_iteration = motion.stride ? 2 * XRT_MAX_BYTES / llabs(motion.stride) + 1 : 0;
  *out_bits =
      motion.stride ? (uint64_t)(motion.first | motion.stride | rule->largest) : xrt_offset_at(rule, 0);
  return XRT_OK;
}

xrt_status xrt_windows_add(xrt_decoder *decoder, xrt_windows *windows, xrt_slice whole, uint64_t size,
                           xrt_motion motion) {
  xrt_window *window = XRT_APPEND(decoder->arena, windows->windows, windows->count);
  if (!window) return xrt_fail_memory(decoder->error);
  XRT_TRY(xrt_decode_require(decoder, whole, size, "a window"));
  uint64_t offset_bits = 0;
  window->whole = whole;
  window->rule.largest = (int64_t)(whole.size - size);
  XRT_TRY(make_rule(decoder, motion, &window->rule, &offset_bits));
  /* As in XLA, a loop that is not there counts as being in its first iteration. */
  bool moves =
      window->rule.last_iteration && window->rule.largest && size && motion.reach <= decoder->loop_depth;
  window->reach = moves ? motion.reach : 0;
  if (window->reach) return add_view(decoder, window, size, offset_bits);
  window->view =
      (xrt_slice){whole.offset + xrt_offset_at(&window->rule, 0), size, whole.allocation, whole.type};
  return XRT_OK;
}

xrt_status xrt_windows_decode_children(xrt_decoder *decoder, xrt_bytes sequence, xrt_windows *windows) {
  xrt_slice *views = XRT_NEW(decoder->arena, xrt_slice, windows->count);
  if (!views) return xrt_fail_memory(decoder->error);
  for (size_t i = 0; i < windows->count; i++) views[i] = windows->windows[i].view;
  return xrt_decode_sequence(decoder, sequence, &(xrt_allocation_table){views, windows->count});
}

/* The moving window that holds the slice, or the count of windows for none. */
static size_t find_window(const xrt_windows *windows, xrt_slice slice) {
  size_t i = 0;
  while (i < windows->count &&
         !(windows->windows[i].reach && windows->windows[i].view.allocation == slice.allocation))
    i++;
  return i;
}

static xrt_status reserve_staging(xrt_decoder *decoder, xrt_thunk *thunk, xrt_windows *windows) {
  xrt_staged_slice *stagings = XRT_NEW(decoder->arena, xrt_staged_slice, windows->count);
  if (!stagings) return xrt_fail_memory(decoder->error);
  thunk->stagings = stagings;
  thunk->staging_count = windows->count;
  for (size_t i = 0; i < windows->count; i++) {
    xrt_window *window = &windows->windows[i];
    if (!window->reach) continue;
    XRT_TRY(xrt_decode_reserve(decoder, window->view.size, &window->staging));
    XRT_TRY(xrt_decode_use(decoder, window->whole, XRT_READ));
    xrt_copy_time store = xrt_decode_is_written(decoder, window->view) ? XRT_COPY_BESIDE_THUNK : XRT_NO_COPY;
    stagings[i] = (xrt_staged_slice){window->whole, window->view, XRT_COPY_BESIDE_THUNK, store};
  }
  return XRT_OK;
}

xrt_status xrt_windows_finish(xrt_decoder *decoder, xrt_thunk *thunk, xrt_windows *windows) {
  thunk->traits |= XRT_THUNK_SLICING;
  for (size_t i = 0; i < windows->count; i++)
    thunk->loop_reach = XRT_MAX(thunk->loop_reach, windows->windows[i].reach);
  const xrt_thunk *only =
      thunk->child_count && thunk->children->count == 1 ? thunk->children->thunks[0] : NULL;
  if (only && only->kind == &xrt_device_to_device_copy_thunk) windows->copy = only->data;
  if (!windows->copy) return reserve_staging(decoder, thunk, windows);
  windows->copy_to = find_window(windows, windows->copy->to);
  windows->copy_from = find_window(windows, windows->copy->from);
  return XRT_OK;
}

xrt_status xrt_windows_load(xrt_loader *loader, const xrt_thunk *thunk, void **out_state) {
  const xrt_windows *windows = thunk->data;
  if (!loader->has_conditional_nodes || !thunk->loop_reach) return XRT_OK;
  loaded_windows *loaded =
      xrt_arena_allocate(&loader->scope->arena, 1, sizeof *loaded + windows->count * sizeof(CUdeviceptr));
  if (!loaded) return xrt_fail_memory(loader->error);
  *out_state = loaded;
  for (size_t i = 0; i < windows->count; i++) {
    const xrt_offset_rule *rule = &windows->windows[i].rule;
    if (!rule->table || !windows->windows[i].reach) continue;
    xrt_bytes table = {xrt_pointer(rule->table), (size_t)(rule->last_iteration + 1) * sizeof(int64_t)};
    XRT_TRY(xrt_load_upload(loader, table, &loaded->tables[i]));
  }
  return xrt_builtin_function(loader->scope, &xrt_kernels_slice, "xrt_copy_slice", &loaded->copy,
                              loader->error);
}

/* Where a slice is, given the number of the moving window that holds it, if any does. */
static xrt_slice_end locate(const xrt_run *run, const xrt_thunk *thunk, size_t index, xrt_slice slice) {
  const xrt_windows *windows = thunk->data;
  if (index == windows->count) return (xrt_slice_end){xrt_address(run, slice)};
  const xrt_window *window = &windows->windows[index];
  const xrt_loop *loop = run->loop;
  for (uint32_t i = 1; i < window->reach; i++) loop = loop->outer;
  CUdeviceptr address = xrt_address(run, window->whole) + slice.offset;
  if (!loop->counter) return (xrt_slice_end){address + xrt_offset_at(&window->rule, loop->iteration)};
  xrt_slice_end end = {address, loop->counter, window->rule};
  end.rule.table = ((const loaded_windows *)xrt_loaded(run, thunk))->tables[index];
  return end;
}

static xrt_status move(xrt_run *run, const xrt_thunk *thunk, xrt_direction direction, xrt_slice_copy copy) {
  if (!copy.size || !(copy.to.counter | copy.from.counter)) {
    return xrt_run_copy(run, direction, copy.to.address, copy.from.address, copy.size);
  }
  const loaded_windows *loaded = xrt_loaded(run, thunk);
  return xrt_run_builtin(run, loaded->copy, xrt_slice_blocks(copy.size), XRT_SLICE_THREADS, &copy,
                         sizeof copy);
}

/* Fetches a moving window to its staging buffer, or stores it from there. */
static xrt_slice_copy staging_copy(const xrt_run *run, const xrt_thunk *thunk, size_t index, bool is_store) {
  const xrt_window *window = &((const xrt_windows *)thunk->data)->windows[index];
  xrt_slice_end real = locate(run, thunk, index, window->view), staged = {xrt_address(run, window->staging)};
  return (xrt_slice_copy){is_store ? real : staged, is_store ? staged : real, window->view.size};
}

static xrt_status place_windows(xrt_run *run, const xrt_thunk *thunk) {
  const xrt_windows *windows = thunk->data;
  for (size_t i = 0; i < windows->count; i++) {
    if (!windows->windows[i].reach) continue;
    xrt_slice_copy fetch = staging_copy(run, thunk, i, false);
    xrt_run_place_view(run, windows->windows[i].view,
                       fetch.from.counter ? fetch.to.address : fetch.from.address);
    if (fetch.from.counter && thunk->stagings[i].fetch == XRT_COPY_BESIDE_THUNK)
      XRT_TRY(move(run, thunk, XRT_DEVICE_TO_DEVICE, fetch));
  }
  return XRT_OK;
}

static xrt_status store_windows(xrt_run *run, const xrt_thunk *thunk) {
  for (size_t i = 0; i < thunk->staging_count; i++) {
    if (thunk->stagings[i].store != XRT_COPY_BESIDE_THUNK) continue;
    xrt_slice_copy store = staging_copy(run, thunk, i, true);
    if (store.to.counter) XRT_TRY(move(run, thunk, XRT_DEVICE_TO_DEVICE, store));
  }
  return XRT_OK;
}

void xrt_windows_add_to_step(const xrt_run *run, const xrt_thunk *thunk, bool are_stores,
                             xrt_staged_step *step) {
  xrt_run inside = *run;
  inside.rewritten = thunk;
  for (size_t i = 0; i < thunk->staging_count; i++) {
    if ((are_stores ? thunk->stagings[i].store : thunk->stagings[i].fetch) != XRT_COPY_IN_STEP) continue;
    xrt_slice_copy copy = staging_copy(&inside, thunk, i, are_stores);
    if (copy.to.counter | copy.from.counter) step->copies[step->copy_count++] = copy;
  }
}

xrt_status xrt_windows_enqueue(xrt_run *run, const xrt_thunk *thunk) {
  const xrt_windows *windows = thunk->data;
  const xrt_copy *copy = windows->copy;
  if (copy) {
    return move(run, thunk, copy->direction,
                (xrt_slice_copy){locate(run, thunk, windows->copy_to, copy->to),
                                 locate(run, thunk, windows->copy_from, copy->from), copy->size});
  }
  XRT_TRY(place_windows(run, thunk));
  XRT_TRY(xrt_run_sequence(run, &thunk->children[0]));
  return xrt_run_is_recording(run) ? store_windows(run, thunk) : XRT_OK;
}
