/* A tensor's description. Operations work on its values: packed doubles, with the last dimension fastest. */
#ifndef XRT_EMULATOR_LIBRARIES_DNN_TENSOR_H
#define XRT_EMULATOR_LIBRARIES_DNN_TENSOR_H

#include "emulator/libraries/common/element.h"
#include "emulator/libraries/dnn/attributes.h"

enum { MAX_AXES = CUDNN_DIM_MAX + 3, REORDERED_VECTOR = 32 };

typedef struct {
  int64_t rank, sizes[CUDNN_DIM_MAX];
} shape;

/* Where the values lie in memory. Vectors and reordering split a dimension into several axes. */
typedef struct {
  int64_t count, sizes[MAX_AXES], steps[MAX_AXES];
} layout;

typedef struct {
  int64_t uid, alignment;
  shape extent; /* counting each element of a vector */
  int64_t strides[CUDNN_DIM_MAX];
  layout axes;
  const json_t *ragged_offsets; /* the node of another tensor, or NULL */
  element_type type;
  bool is_virtual, is_by_value, has_adjacent_channels;
} tensor;

/* ELEMENT_NONE for a type that is not emulated. */
element_type element_from_cudnn(int64_t type);

cudnnStatus_t tensor_read(const json_t *node, tensor *result);
bool tensors_are_equal(const tensor *a, const tensor *b);

/* An int8 filter in vectors of 32 channels, and its float bias, as cudnnReorderFilterAndBias arranges them.
 */
layout reordered_filter_layout(const shape *filter);
layout reordered_bias_layout(int64_t channels);

size_t layout_bytes(const layout *axes, element_type type);
void layout_load(const layout *axes, element_type type, const void *memory, double *values);
void layout_store(const layout *axes, element_type type, void *memory, const double *values);

int64_t shape_count(const shape *extent);
bool shapes_are_equal(const shape *a, const shape *b);

/* Whether the ranks are equal, and each size of `part` is 1 or that of `whole`. */
bool shape_broadcasts(const shape *part, const shape *whole);

/* The same for tensors of [batch, head, ...], where each head of `part` may also serve a group of heads. */
bool shape_broadcasts_to_groups(const shape *part, const shape *whole);

/* For each value of `whole`, the index of its value in `part`. Free it; NULL if memory runs out. */
int64_t *broadcast_map(const shape *part, const shape *whole);
/* The same for each row along the last dimension. */
int64_t *broadcast_row_map(const shape *part, const shape *whole);

static inline int64_t shape_row_length(const shape *extent) {
  return extent->sizes[extent->rank - 1];
}

#endif
