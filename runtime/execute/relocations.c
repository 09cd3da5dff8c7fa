#include "runtime/execute/relocations.h"

#include "runtime/execute/recorder.h"

typedef struct {
  uint8_t *place;
  uint64_t offset;
  size_t allocation;
} moving_address;

typedef struct xrt_relocatable_node {
  CUgraphNode node;
  moving_address *addresses, *end;
  CUDA_KERNEL_NODE_PARAMS parameters;
} relocatable_node;

static xrt_slice located(const xrt_run *run, xrt_slice slice) {
  return run->rewritten ? xrt_thunk_locate(run->rewritten, slice) : slice;
}

static bool can_move(xrt_allocation_kind kind) {
  return kind == XRT_ALLOCATION_INPUT || kind == XRT_ALLOCATION_OUTPUT;
}

xrt_status xrt_relocations_add(xrt_run *run, const xrt_launch *launch, CUgraphNode node, uint8_t *values,
                               bool *out_is_complete) {
  const xrt_allocation *allocations = run->recorder->settings->program->allocations;
  xrt_graph *graph = run->recorder->graph;
  size_t count = 0;
  *out_is_complete = false;
  for (size_t i = 0; i < launch->relocation_count; i++) {
    xrt_allocation_kind kind = allocations[located(run, launch->relocations[i].slice).allocation].kind;
    /* Only the thunk around this one knows where a view is. */
    if (kind == XRT_ALLOCATION_VIEW) return XRT_OK;
    count += can_move(kind);
  }
  if (!count) return XRT_OK;

  moving_address *addresses = XRT_NEW(&graph->arena, moving_address, count);
  void **parameters = XRT_NEW(&graph->arena, void *, launch->parameter_count);
  relocatable_node *added = XRT_APPEND(&graph->arena, graph->relocatable, graph->relocatable_count);
  if (!addresses || !parameters || !added) return xrt_fail_memory(run->error);
  for (size_t i = 0; i < launch->parameter_count; i++) {
    parameters[i] = values + ((const uint8_t *)launch->parameters[i] - launch->values.data);
  }
  *added = (relocatable_node){node, addresses, addresses, XRT_KERNEL_PARAMETERS(launch)};
  added->parameters.kernelParams = parameters;
  for (size_t i = 0; i < launch->relocation_count; i++) {
    xrt_slice slice = located(run, launch->relocations[i].slice);
    if (!can_move(allocations[slice.allocation].kind)) continue;
    *added->end++ = (moving_address){values + launch->relocations[i].at, slice.offset, slice.allocation};
  }
  *out_is_complete = true;
  return XRT_OK;
}

/* Says whether any address differs from the one that was there. */
static inline bool store_addresses(const relocatable_node *node, const CUdeviceptr *bases) {
  CUdeviceptr changes = 0;
  const moving_address *address = node->addresses, *end = node->end;
  do {
    uint8_t *place = address->place;
    CUdeviceptr before, after = bases[address->allocation] + address->offset;
    memcpy(&before, place, sizeof before);
    memcpy(place, &after, sizeof after);
    changes |= before ^ after;
  } while (++address != end);
  return changes != 0;
}

bool xrt_relocations_apply(const xrt_graph *graph, const xrt_driver *cuda, const CUdeviceptr *bases,
                           xrt_context_statistics *statistics) {
  if (!graph->relocatable_count) return true;
  const relocatable_node *each = graph->relocatable, *end = each + graph->relocatable_count;
  CUgraphExec executable = graph->executable;
  statistics->node_updates += graph->relocatable_count;
  for (; each != end; each++) {
    if (!store_addresses(each, bases)) {
      statistics->node_updates--;
    } else if (cuda->cuGraphExecKernelNodeSetParams(executable, each->node, &each->parameters) !=
               CUDA_SUCCESS) {
      break;
    }
  }
  if (each == end) return true;
  statistics->node_updates -= (size_t)(end - each);
  return false;
}
