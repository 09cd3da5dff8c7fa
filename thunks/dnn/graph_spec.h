/* An operation graph of cuDNN, written down as numbers while decoding and turned into descriptors at load.
 * Equal specs are the same problem, so they share a plan and an entry in the tuning cache. */
#pragma once

#include "thunks/dnn/cudnn.h"

enum { XRT_GRAPH_SPEC_MAX_VALUES = 256, XRT_GRAPH_SPEC_MAX_ATTRIBUTES = 12 };

/* A descriptor's number in its spec. */
typedef int64_t xrt_node;

typedef struct {
  xrt_arena *arena;
  int64_t *words;
  size_t word_count;
  xrt_node node_count;
  bool is_out_of_memory; /* Checked once, after writing. */
} xrt_graph_spec;

/* Begins a descriptor. The attributes that follow are its own, and may name earlier descriptors. */
xrt_node xrt_graph_spec_node(xrt_graph_spec *spec, cudnnBackendDescriptorType_t type);

/* Integers, enums, booleans or nodes. */
void xrt_graph_spec_list(xrt_graph_spec *spec, cudnnBackendAttributeName_t name,
                         cudnnBackendAttributeType_t type, const int64_t *values, size_t count);

static inline void xrt_graph_spec_set(xrt_graph_spec *spec, cudnnBackendAttributeName_t name,
                                      cudnnBackendAttributeType_t type, int64_t value) {
  xrt_graph_spec_list(spec, name, type, &value, 1);
}

static inline void xrt_graph_spec_link(xrt_graph_spec *spec, cudnnBackendAttributeName_t name,
                                       xrt_node node) {
  xrt_graph_spec_set(spec, name, CUDNN_TYPE_BACKEND_DESCRIPTOR, node);
}

/* The type is CUDNN_TYPE_FLOAT or CUDNN_TYPE_DOUBLE. */
void xrt_graph_spec_real(xrt_graph_spec *spec, cudnnBackendAttributeName_t name,
                         cudnnBackendAttributeType_t type, double value);

/* Ends the spec with the graph of these operations. */
void xrt_graph_spec_graph(xrt_graph_spec *spec, const xrt_node *operations, size_t count);

/* The values of a descriptor's attribute, until more is written; NULL if it has none. */
int64_t *xrt_graph_spec_find(xrt_graph_spec *spec, xrt_node node, cudnnBackendAttributeName_t name);

static inline xrt_bytes xrt_graph_spec_bytes(const xrt_graph_spec *spec) {
  return (xrt_bytes){(const uint8_t *)spec->words, spec->word_count * sizeof *spec->words};
}

/* Makes every descriptor in the scope, and gives the last. An attribute of type handle gets cuDNN's. */
xrt_status xrt_graph_spec_build(const xrt_graph_spec *spec, xrt_scope *scope, const xrt_cudnn *cudnn,
                                cudnnBackendDescriptor_t *out_last, xrt_error *error);
