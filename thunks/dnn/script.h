/* An operation graph of cuDNN, written down as numbers while decoding and turned into descriptors at load.
 * Equal scripts are the same problem, so they share a plan and an entry in the tuning cache. */
#pragma once

#include "thunks/dnn/cudnn.h"

enum { XRT_SCRIPT_MAX_VALUES = 256, XRT_SCRIPT_MAX_ATTRIBUTES = 12 };

/* A descriptor's number in its script. */
typedef int64_t xrt_node;

typedef struct {
  xrt_arena *arena;
  int64_t *words;
  size_t word_count;
  xrt_node node_count;
  bool is_out_of_memory; /* Checked once, after writing. */
} xrt_script;

/* Begins a descriptor. The attributes that follow are its own, and may name earlier descriptors. */
xrt_node xrt_script_node(xrt_script *script, cudnnBackendDescriptorType_t type);

/* Integers, enums, booleans or nodes. */
void xrt_script_list(xrt_script *script, cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                     const int64_t *values, size_t count);

static inline void xrt_script_set(xrt_script *script, cudnnBackendAttributeName_t name,
                                  cudnnBackendAttributeType_t type, int64_t value) {
  xrt_script_list(script, name, type, &value, 1);
}

static inline void xrt_script_link(xrt_script *script, cudnnBackendAttributeName_t name, xrt_node node) {
  xrt_script_set(script, name, CUDNN_TYPE_BACKEND_DESCRIPTOR, node);
}

/* The type is CUDNN_TYPE_FLOAT or CUDNN_TYPE_DOUBLE. */
void xrt_script_real(xrt_script *script, cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                     double value);

/* Ends the script with the graph of these operations. */
void xrt_script_graph(xrt_script *script, const xrt_node *operations, size_t count);

/* The values of a descriptor's attribute, until more is written; NULL if it has none. */
int64_t *xrt_script_find(xrt_script *script, xrt_node node, cudnnBackendAttributeName_t name);

static inline xrt_bytes xrt_script_bytes(const xrt_script *script) {
  return (xrt_bytes){(const uint8_t *)script->words, script->word_count * sizeof *script->words};
}

/* Makes every descriptor in the scope, and gives the last. An attribute of type handle gets cuDNN's. */
xrt_status xrt_script_build(const xrt_script *script, xrt_scope *scope, const xrt_cudnn *cudnn,
                            cudnnBackendDescriptor_t *out_last, xrt_error *error);
