/* A thunk that is an operation graph of cuDNN. Its kind describes the graph; the rest is common. */
#pragma once

#include "proto/dnn.pb.h"
#include "runtime/thunk/decoder.h"
#include "thunks/dnn/graph_spec.h"
#include "thunks/dnn/plan.h"

enum {
  XRT_DNN_MAX_RANK = 8,
  XRT_DNN_MAX_OPERATIONS = 32,
  XRT_DNN_MAX_BINDINGS = 2 * XRT_DNN_MAX_OPERATIONS + 1
};

typedef struct {
  xrt_type type;
  size_t rank;
  int64_t dimensions[XRT_DNN_MAX_RANK], strides[XRT_DNN_MAX_RANK]; /* In vectors, if it has them. */
  int64_t vector;    /* How many channels lie together in each element; 0 for one. */
  bool is_reordered; /* By cudnnReorderFilterAndBias. */
} xrt_dnn_tensor;

typedef struct {
  xrt_slice slice;
  const void *value; /* In host memory, instead of a slice. */
} xrt_dnn_binding;

typedef struct {
  xrt_graph_spec spec;
  int64_t *uids;
  xrt_dnn_binding *bindings;
  size_t binding_count;
  xrt_node *operations;
  size_t operation_count;
  xrt_node equally_aligned[2]; /* Two tensors that declare the smaller of their alignments. */
  uint32_t checksum;           /* The checksum of the spec, which names the problem in the tuning cache. */
  xrt_slice scratch;           /* Absent if cuDNN could not use XLA's. */
  bool forbids_tensor_cores;
  int64_t faulty_engine; /* One that is never taken from the heuristics; negative for none. */
  /* XLA's choice; a negative engine for none. */
  int64_t engine;
  const xla_TuningKnobsEntry *knobs;
  size_t knob_count;
} xrt_dnn_graph;

/* ---- Describing. Makes an empty graph the thunk's data. ---- */

xrt_status xrt_dnn_begin(xrt_decoder *decoder, xrt_thunk *thunk, xrt_dnn_graph **out_graph);
xrt_status xrt_dnn_finish(xrt_decoder *decoder, xrt_dnn_graph *graph, xrt_bytes scratch);

/* Fails for a type that cuDNN lacks, and for an empty or oversized dimension. */
xrt_status xrt_dnn_tensor_of(xrt_decoder *decoder, xrt_bytes shape, const char *what,
                             xrt_dnn_tensor *out_tensor);
xrt_dnn_tensor xrt_dnn_scalar(xrt_type type, size_t rank);
/* Negative for a type that cuDNN lacks. */
int xrt_dnn_data_type(xrt_type type);

typedef struct {
  xrt_bytes slice;
  xrt_access access;
  const char *what;
} xrt_dnn_operand;

/* Add a tensor that is in a slice, in host memory, or only inside the graph. */
xrt_status xrt_dnn_add_operand(xrt_decoder *decoder, xrt_dnn_graph *graph, const xrt_dnn_tensor *tensor,
                               int64_t uid, xrt_dnn_operand operand, xrt_node *out_node);
xrt_node xrt_dnn_add_value(xrt_dnn_graph *graph, const xrt_dnn_tensor *tensor, int64_t uid,
                           const void *value);
xrt_node xrt_dnn_add_virtual(xrt_dnn_graph *graph, const xrt_dnn_tensor *tensor, int64_t uid);

/* Begins an operation, whose attributes the caller adds to the spec. */
void xrt_dnn_add_operation(xrt_dnn_graph *graph, cudnnBackendDescriptorType_t type);

/* ---- Thunk operations that these kinds share ---- */

enum { XRT_DNN_TRAITS = XRT_THUNK_CAPTURED | XRT_THUNK_WORKSPACE | XRT_THUNK_PURE };

xrt_status xrt_dnn_load(xrt_loader *loader, const xrt_thunk *thunk, void **out_state);
xrt_status xrt_dnn_prepare(xrt_preparer *preparer, const xrt_thunk *thunk, const void *loaded,
                           void **out_state);
xrt_status xrt_dnn_enqueue(xrt_run *run, const xrt_thunk *thunk);

/* Gives a new plan its descriptor. Tuning names the problem after the thunk, and without one there is none.
 */
xrt_status xrt_dnn_choose_engine(xrt_loader *loader, const xrt_dnn_graph *graph, const xrt_thunk *thunk,
                                 xrt_dnn_plan *plan);
