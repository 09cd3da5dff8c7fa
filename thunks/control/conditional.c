/* Branches. True picks the first, false the second, and an index out of range the last. */
#include "kernels/control.h"
#include "proto/thunk.pb.h"
#include "runtime/thunk/decoder.h"
#include "runtime/thunk/loader.h"
#include "runtime/thunk/run.h"

extern const xrt_builtin xrt_kernels_control;

typedef struct {
  xrt_slice selector;
  bool is_boolean;
} branch_data;

static xrt_status decode(xrt_decoder *decoder, xrt_bytes bytes, xrt_thunk *thunk) {
  xla_ConditionalThunkProto proto = {0};
  XRT_TRY(XRT_DECODE(decoder, bytes, xla_ConditionalThunkProto, &proto));
  XRT_THUNK_DATA(decoder, thunk, branch_data, branches);
  xrt_shape shape;
  XRT_TRY(xrt_decode_shaped(decoder, proto.branch_index_buffer, XRT_READ, &branches->selector, &shape));
  branches->is_boolean = shape.type == XRT_TYPE_PRED;
  size_t size = branches->is_boolean ? 1 : sizeof(int32_t);
  XRT_TRY(xrt_decode_require(decoder, branches->selector, size, "the selector"));
  if (xrt_decode_alignment_of(decoder, branches->selector) < size)
    return xrt_malformed(decoder, "its selector is misaligned");
  if (!proto.branch_thunks.count) return xrt_malformed(decoder, "it has no branches");
  for (size_t i = 0; i < proto.branch_thunks.count; i++) {
    XRT_TRY(xrt_decode_sequence(decoder, proto.branch_thunks.items[i], NULL));
  }
  return xrt_decode_detail(decoder, "%zu branches, by %s", thunk->child_count,
                           branches->is_boolean ? "a predicate" : "an index");
}

static xrt_status load(xrt_loader *loader, const xrt_thunk *thunk, void **out_state) {
  if (!loader->has_conditional_nodes) return XRT_OK;
  return xrt_builtin_function(loader->scope, &xrt_kernels_control, "xrt_choose_branch",
                              (CUfunction *)out_state, loader->error);
}

static xrt_status record_branch(xrt_run *run, const xrt_thunk *thunk, size_t index,
                                CUgraphConditionalHandle condition) {
  return xrt_run_sequence(run, &thunk->children[index]);
}

static xrt_status enqueue(xrt_run *run, const xrt_thunk *thunk) {
  const branch_data *branches = thunk->data;
  CUdeviceptr selector = xrt_address(run, branches->selector);
  if (xrt_run_is_recording(run)) {
    CUgraphConditionalHandle condition;
    XRT_TRY(xrt_run_condition(run, &condition));
    xrt_branch_choice choice = {condition, selector, branches->is_boolean, (uint32_t)thunk->child_count};
    XRT_TRY(xrt_run_builtin(run, (CUfunction)xrt_loaded(run, thunk), 1, 1, &choice, sizeof choice));
    return xrt_run_conditional(run, thunk, condition, CU_GRAPH_COND_TYPE_SWITCH, thunk->child_count,
                               record_branch);
  }
  uint32_t value = 0;
  XRT_TRY(xrt_run_read(run, selector, branches->is_boolean ? 1 : sizeof value, &value));
  size_t index = branches->is_boolean ? !value : value;
  return xrt_run_sequence(run, &thunk->children[XRT_MIN(index, thunk->child_count - 1)]);
}

const xrt_thunk_kind xrt_conditional_thunk = {.name = "conditional",
                                              .traits = XRT_THUNK_CONTROL | XRT_THUNK_PREDICATED,
                                              .decode = decode,
                                              .load = load,
                                              .enqueue = enqueue};
