/* Checksums of what each thunk writes, and a search in it for NaN and infinity.
 *
 * Thunks often write only part of a buffer, whose rest is left from some other value. So a request starts on
 * zeroed memory and workspaces are zeroed after use, which makes the rest the same in every run; and only
 * elements that the thunk changed count as NaN or infinite. */
#include <inttypes.h>

#include "runtime/observe/floats.h"
#include "runtime/observe/log.h"

extern const xrt_builtin xrt_kernels_check;

enum { MAX_BLOCKS = 1024, WORDS_PER_THREAD = 16 };

/* A buffer that a thunk writes. */
typedef struct {
  xrt_use use;
  uint64_t copy_offset; /* Of its earlier contents, if it has classes. */
  xrt_float_classes classes;
} result;

/* Loops and branches are checked through their children, and other thunks together with theirs. */
typedef struct {
  result *results;
  size_t count;
  uint64_t copy_bytes;
} result_list;

typedef struct {
  const xrt_program *program;
  xrt_log log;
  CUfunction kernel;
  result_list *lists; /* By position. */
  size_t most_results;
  uint64_t most_copy_bytes;
  CUdeviceptr copies, totals, host_totals;
  xrt_error finding; /* The request's first, until xrt_wait reports it. */
} checker;

typedef struct {
  checker *self;
  xrt_preparer *preparer;
} planner;

static xrt_float_classes wanted_classes(xrt_type type, uint32_t observations) {
  xrt_float_classes classes = xrt_float_classes_of(type);
  if (!(observations & XRT_OBSERVE_NAN)) classes.lowest_nan = 0;
  if (!(observations & XRT_OBSERVE_INFINITY)) classes.infinity = 0;
  return classes.lowest_nan || classes.infinity ? classes : (xrt_float_classes){0};
}

static bool is_listed(const result_list *list, xrt_slice slice) {
  for (size_t i = 0; i < list->count; i++) {
    xrt_slice listed = list->results[i].use.slice;
    if (listed.allocation == slice.allocation && listed.offset == slice.offset && listed.size == slice.size)
      return true;
  }
  return false;
}

static xrt_status add_results(const planner *at, const xrt_thunk *thunk, result_list *list) {
  for (size_t i = 0; i < thunk->use_count; i++) {
    const xrt_use *use = &thunk->uses[i];
    if (use->access != XRT_WRITE || is_listed(list, use->slice)) continue;
    result *added = XRT_APPEND(&at->preparer->scope->arena, list->results, list->count);
    if (!added) return xrt_fail_memory(at->preparer->error);
    *added = (result){*use, list->copy_bytes};
    if (!use->is_workspace) added->classes = wanted_classes(use->slice.type, at->preparer->options->observe);
    if (added->classes.mask) list->copy_bytes += xrt_align_up(use->slice.size, XRT_FULL_ALIGNMENT);
  }
  for (size_t i = 0; i < thunk->child_count; i++) {
    const xrt_sequence *children = &thunk->children[i];
    for (size_t j = 0; j < children->count; j++) XRT_TRY(add_results(at, children->thunks[j], list));
  }
  return XRT_OK;
}

static xrt_status plan_sequence(const planner *at, const xrt_sequence *sequence) {
  for (size_t i = 0; i < sequence->count; i++) {
    const xrt_thunk *thunk = sequence->thunks[i];
    if (thunk->traits & (XRT_THUNK_CONTROL | XRT_THUNK_TRANSPARENT)) {
      for (size_t j = 0; j < thunk->child_count; j++) XRT_TRY(plan_sequence(at, &thunk->children[j]));
      continue;
    }
    result_list *list = &at->self->lists[thunk->position];
    XRT_TRY(add_results(at, thunk, list));
    at->self->most_results = XRT_MAX(at->self->most_results, list->count);
    at->self->most_copy_bytes = XRT_MAX(at->self->most_copy_bytes, list->copy_bytes);
  }
  return XRT_OK;
}

static xrt_memory memory_of(const checker *self, xrt_slice slice) {
  return self->program->allocations[slice.allocation].memory;
}

/* For memory that no work in flight uses. */
static xrt_status zero(xrt_run *run, xrt_memory memory, CUdeviceptr address, size_t size) {
  if (memory == XRT_MEMORY_DEVICE) return xrt_run_fill(run, address, 0, 1, size);
  if (size) memset(xrt_pointer(address), 0, size);
  return XRT_OK;
}

static bool is_donated(const xrt_run *run, const xrt_program *program, size_t allocation) {
  int32_t input = program->tensors[program->allocations[allocation].tensor].alias;
  return input >= 0 && run->bases[program->tensor_allocations[input]] == run->bases[allocation];
}

static xrt_status zero_memory(xrt_run *run, const xrt_program *program) {
  XRT_TRY(xrt_run_synchronize(run));
  for (size_t i = 0; i < program->allocation_count; i++) {
    const xrt_allocation *allocation = &program->allocations[i];
    bool is_zeroed = allocation->kind == XRT_ALLOCATION_OUTPUT
                         ? !is_donated(run, program, i)
                         : allocation->kind == XRT_ALLOCATION_TEMPORARY && allocation->is_used;
    if (is_zeroed) XRT_TRY(zero(run, allocation->memory, run->bases[i], allocation->size));
  }
  return xrt_run_synchronize(run);
}

static xrt_status before(xrt_run *run, const xrt_thunk *thunk, void *object) {
  checker *self = object;
  if (xrt_log_begin_request(&self->log, run)) {
    self->finding.status = XRT_OK;
    XRT_TRY(zero_memory(run, self->program));
  }
  const result_list *list = &self->lists[thunk->position];
  for (size_t i = 0; i < list->count; i++) {
    const result *each = &list->results[i];
    if (!each->classes.mask) continue;
    xrt_slice slice = each->use.slice;
    xrt_direction direction =
        memory_of(self, slice) == XRT_MEMORY_DEVICE ? XRT_DEVICE_TO_DEVICE : XRT_HOST_TO_DEVICE;
    XRT_TRY(
        xrt_run_copy(run, direction, self->copies + each->copy_offset, xrt_address(run, slice), slice.size));
  }
  return XRT_OK;
}

static unsigned words_per_element(xrt_type type) {
  return type == XRT_TYPE_C64 || type == XRT_TYPE_C128 ? 2 : 1;
}

static xrt_status launch(xrt_run *run, const checker *self, const result *checked, CUdeviceptr totals) {
  xrt_slice slice = checked->use.slice;
  xrt_check_pass pass = {.words = xrt_address(run, slice),
                         .word_size = xrt_type_size(slice.type) / words_per_element(slice.type),
                         .earlier = self->copies + checked->copy_offset,
                         .totals = totals,
                         .classes = checked->classes};
  if (!pass.word_size || (pass.words | slice.size) % pass.word_size) {
    pass.word_size = 1;
    pass.classes = (xrt_float_classes){0};
  }
  pass.count = slice.size / pass.word_size;
  uint64_t blocks = XRT_MIN(pass.count / WORDS_PER_THREAD / XRT_CHECK_THREADS + 1, MAX_BLOCKS);
  return xrt_run_builtin(run, self->kernel, (unsigned)blocks, XRT_CHECK_THREADS, &pass, sizeof pass);
}

static xrt_status measure(xrt_run *run, const checker *self, const result_list *list) {
  /* The thunk may have left its work on a side stream. */
  for (uint32_t stream_index = 0; stream_index < self->program->stream_count; stream_index++)
    XRT_TRY(xrt_run_follow(run, run->stream_index, stream_index));
  size_t size = list->count * sizeof(xrt_check_totals);
  XRT_TRY(xrt_run_fill(run, self->totals, 0, 1, size));
  for (size_t i = 0; i < list->count; i++) {
    const result *each = &list->results[i];
    if (!each->use.is_workspace) {
      XRT_TRY(launch(run, self, each, self->totals + i * sizeof(xrt_check_totals)));
    } else if (memory_of(self, each->use.slice) == XRT_MEMORY_DEVICE) {
      XRT_TRY(xrt_run_fill(run, xrt_address(run, each->use.slice), 0, 1, each->use.slice.size));
    }
  }
  XRT_TRY(xrt_run_copy(run, XRT_DEVICE_TO_HOST, self->host_totals, self->totals, size));
  return xrt_run_synchronize(run);
}

static void note_finding(const xrt_run *run, const xrt_thunk *thunk, xrt_slice slice,
                         const xrt_check_totals *totals, xrt_error *finding) {
  xrt_error_set(finding, XRT_ABORTED,
                "it wrote %llu NaN and %llu infinite values among %" PRIu64
                " of %s, the first at element %llu",
                totals->nans, totals->infinities, slice.size / xrt_type_size(slice.type),
                xrt_type_name(slice.type), ~totals->first_inverted / words_per_element(slice.type));
  int64_t iteration = xrt_iteration_of(run, thunk);
  if (iteration >= 0) xrt_error_prefix(finding, "in iteration %" PRId64, iteration);
  xrt_thunk_blame(thunk, finding);
}

static xrt_status after(xrt_run *run, const xrt_thunk *thunk, void *object) {
  checker *self = object;
  const result_list *list = &self->lists[thunk->position];
  if (!list->count) return XRT_OK;
  XRT_TRY(measure(run, self, list));
  const xrt_check_totals *totals = xrt_pointer(self->host_totals);
  uint64_t checksum = 0;
  for (size_t i = 0; i < list->count; i++) {
    if (list->results[i].use.is_workspace) continue;
    checksum = checksum * 31 + totals[i].checksum;
    if (totals[i].first_inverted && self->finding.status == XRT_OK) {
      note_finding(run, thunk, list->results[i].use.slice, &totals[i], &self->finding);
    }
  }
  xrt_log_entry *entry = NULL;
  if (run->options->observe & XRT_OBSERVE_CHECKSUMS) XRT_TRY(xrt_log_add(&self->log, run, thunk, &entry));
  if (entry) entry->record.checksum = checksum;
  return XRT_OK;
}

static xrt_status watch(xrt_run *run, void *object, xrt_wait_event event) {
  checker *self = object;
  if (event != XRT_WAIT_FINISHED) return XRT_OK;
  xrt_log_publish(&self->log);
  if (self->finding.status == XRT_OK) return XRT_OK;
  *run->error = self->finding;
  self->finding.status = XRT_OK;
  return XRT_ABORTED;
}

xrt_status xrt_checker_create(xrt_preparer *preparer, const xrt_program *program, xrt_observers *observers,
                              xrt_observer *out_observer) {
  xrt_scope *scope = preparer->scope;
  xrt_error *error = preparer->error;
  checker *self = XRT_NEW(&scope->arena, checker, 1);
  if (self) self->lists = XRT_NEW(&scope->arena, result_list, program->position_count);
  if (!self || !self->lists) return xrt_fail_memory(error);
  self->program = program;
  self->log.scope = scope;
  XRT_TRY(plan_sequence(&(planner){self, preparer}, &program->root));
  size_t totals_bytes = self->most_results * sizeof(xrt_check_totals);
  XRT_TRY(xrt_scope_allocate(scope, XRT_MEMORY_DEVICE, self->most_copy_bytes, &self->copies, error));
  XRT_TRY(xrt_scope_allocate(scope, XRT_MEMORY_DEVICE, totals_bytes, &self->totals, error));
  XRT_TRY(xrt_scope_allocate(scope, XRT_MEMORY_PINNED_HOST, totals_bytes, &self->host_totals, error));
  if (preparer->options->observe & XRT_OBSERVE_CHECKSUMS) observers->checksums = &self->log.list;
  *out_observer = (xrt_observer){before, after, watch, self};
  return xrt_builtin_function(scope, &xrt_kernels_check, "xrt_check_words", &self->kernel, error);
}
