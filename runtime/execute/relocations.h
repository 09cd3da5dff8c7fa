/* Kernel nodes that follow moved buffers by themselves. Most thunks are a single kernel, whose node then
 * keeps its own parameters, and knows which of them are addresses in inputs and outputs. */
#pragma once

#include "runtime/execute/graph.h"

/* Adds the node to the graph's list if it uses an input or output. `out_is_complete` tells whether the node
 * then needs no other update. `values` is the graph's copy of the launch's. */
xrt_status xrt_relocations_add(xrt_run *run, const xrt_launch *launch, CUgraphNode node, uint8_t *values,
                               bool *out_is_complete);
/* Updates the nodes whose addresses differ from `bases`. False if the driver refuses. */
bool xrt_relocations_apply(const xrt_graph *graph, const xrt_driver *cuda, const CUdeviceptr *bases,
                           xrt_context_statistics *statistics);
