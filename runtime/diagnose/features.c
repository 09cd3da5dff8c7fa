#include "runtime/diagnose/features.h"

#include "kernels/control.h"
#include "runtime/base/clock.h"
#include "runtime/device/builtin.h"

extern const xrt_builtin xrt_kernels_control;

enum { PATIENCE_MS = 20000 };
/* The 64-bit words of device memory, which start as zeros. Every experiment ends by reading RESULT. */
enum { RESULT, SPARE, OTHER, WORD_COUNT };

/* Both add a number to a word. The second may start before the kernel ahead of it has ended. */
#define ADDER(name, wait)                                         \
  ".visible .entry " name                                         \
  "(.param .u64 address, .param .u64 amount) {\n"                 \
  ".reg .b64 %a, %b, %x;\n"                                       \
  "ld.param.u64 %a, [address]; ld.param.u64 %b, [amount];\n" wait \
  "cvta.to.global.u64 %a, %a;\n"                                  \
  "ld.global.u64 %x, [%a]; add.u64 %x, %x, %b; st.global.u64 [%a], %x; ret; }\n"

static const char adder[] = ".version 7.8\n.target sm_75\n.address_size 64\n" ADDER("add", "");
static const char overlapping_adder[] =
    ".version 7.8\n.target sm_90\n.address_size 64\n" ADDER("add", "griddepcontrol.wait;\n");

struct xrt_experiment {
  xrt_scope scope;
  xrt_error *error;
  CUstream stream;
  CUdeviceptr words, pinned;
  CUfunction add;
  CUgraph graph, child;
  CUgraphExec executable;
};

#define CALL(name, ...) XRT_TRY(XRT_CUDA(at->scope.cuda, at->error, name, __VA_ARGS__))
/* One thread. */
#define KERNEL(function, ...)                   \
  {                                             \
    function, 1, 1, 1, 1, 1, 1, 0, (void *[]) { \
      __VA_ARGS__                               \
    }                                           \
  }
#define ADDITION(function, index, amount) \
  KERNEL(function, &(CUdeviceptr){word(at, index)}, &(uint64_t){amount})

static CUdeviceptr word(const xrt_experiment *at, size_t index) {
  return at->words + index * sizeof(uint64_t);
}

static xrt_status load_adder(xrt_experiment *at, const char *ptx, CUfunction *out_function) {
  CUmodule module;
  XRT_TRY(xrt_scope_module(&at->scope, xrt_bytes_of(ptx), true, &module, at->error));
  CALL(cuModuleGetFunction, out_function, module, "add");
  return XRT_OK;
}

static xrt_status prepare(xrt_experiment *at) {
  size_t size = WORD_COUNT * sizeof(uint64_t);
  XRT_TRY(xrt_scope_stream(&at->scope, &at->stream, at->error));
  XRT_TRY(xrt_scope_allocate(&at->scope, XRT_MEMORY_DEVICE, size, &at->words, at->error));
  XRT_TRY(xrt_scope_allocate(&at->scope, XRT_MEMORY_PINNED_HOST, size, &at->pinned, at->error));
  CALL(cuMemsetD8Async, at->words, 0, size, at->stream);
  CALL(cuStreamSynchronize, at->stream);
  return load_adder(at, adder, &at->add);
}

static xrt_status expect(xrt_experiment *at, uint64_t wanted) {
  uint64_t *result = xrt_pointer(at->pinned);
  CALL(cuMemcpyDtoHAsync, result, word(at, RESULT), sizeof *result, at->stream);
  int64_t start = xrt_clock_nanoseconds();
  xrt_deadline deadline = xrt_deadline_after(PATIENCE_MS);
  while (at->scope.cuda->cuStreamQuery(at->stream) == CUDA_ERROR_NOT_READY) {
    if (xrt_deadline_has_passed(deadline))
      return xrt_fail(at->error, XRT_TIMEOUT, "it has not ended in %d seconds", PATIENCE_MS / 1000);
    xrt_clock_pause(start);
  }
  CALL(cuStreamSynchronize, at->stream);
  if (*result == wanted) return XRT_OK;
  return xrt_fail(at->error, XRT_ABORTED, "it computed %llu instead of %llu", (unsigned long long)*result,
                  (unsigned long long)wanted);
}

static xrt_status launch_addition(xrt_experiment *at, uint64_t amount) {
  CUlaunchConfig config = {1, 1, 1, 1, 1, 1, 0, at->stream};
  CALL(cuLaunchKernelEx, &config, at->add, (void *[]){&(CUdeviceptr){word(at, RESULT)}, &amount}, NULL);
  return XRT_OK;
}

static xrt_status launch_graph(xrt_experiment *at) {
  CUgraphExec executable = at->executable;
  if (!executable) CALL(cuGraphInstantiateWithFlags, &executable, at->graph, 0);
  at->executable = executable;
  CALL(cuGraphLaunch, executable, at->stream);
  return XRT_OK;
}

static xrt_status launch_and_expect(xrt_experiment *at, uint64_t wanted) {
  XRT_TRY(launch_graph(at));
  return expect(at, wanted);
}

static xrt_status try_stream(xrt_experiment *at) {
  XRT_TRY(launch_addition(at, 7));
  return expect(at, 7);
}

static CUDA_MEMSET_NODE_PARAMS fill_of(const xrt_experiment *at, size_t index, unsigned value) {
  return (CUDA_MEMSET_NODE_PARAMS){
      .dst = word(at, index), .value = value, .elementSize = 4, .width = 1, .height = 1};
}

static CUDA_MEMCPY3D copy_from(const xrt_experiment *at, size_t index) {
  return (CUDA_MEMCPY3D){.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                         .srcDevice = word(at, index),
                         .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                         .dstDevice = word(at, RESULT),
                         .WidthInBytes = sizeof(uint64_t),
                         .Height = 1,
                         .Depth = 1};
}

typedef struct {
  CUgraphNode fill, copy, kernel;
} chain;

/* SPARE = 5; RESULT = SPARE; RESULT += 2. */
static xrt_status run_chain(xrt_experiment *at, chain *out_nodes) {
  CUDA_MEMSET_NODE_PARAMS fill = fill_of(at, SPARE, 5);
  CUDA_MEMCPY3D copy = copy_from(at, SPARE);
  CUDA_KERNEL_NODE_PARAMS addition = ADDITION(at->add, RESULT, 2);
  CALL(cuGraphCreate, &at->graph, 0);
  CALL(cuGraphAddMemsetNode, &out_nodes->fill, at->graph, NULL, 0, &fill, at->scope.device->context);
  CALL(cuGraphAddMemcpyNode, &out_nodes->copy, at->graph, &out_nodes->fill, 1, &copy,
       at->scope.device->context);
  CALL(cuGraphAddKernelNode, &out_nodes->kernel, at->graph, &out_nodes->copy, 1, &addition);
  return launch_and_expect(at, 7);
}

static xrt_status try_graph(xrt_experiment *at) {
  return run_chain(at, &(chain){0});
}

static xrt_status try_kernel_update(xrt_experiment *at) {
  chain nodes;
  CUDA_KERNEL_NODE_PARAMS addition = ADDITION(at->add, RESULT, 30);
  XRT_TRY(run_chain(at, &nodes));
  CALL(cuGraphExecKernelNodeSetParams, at->executable, nodes.kernel, &addition);
  return launch_and_expect(at, 35);
}

static xrt_status try_copy_update(xrt_experiment *at) {
  chain nodes;
  CUDA_MEMCPY3D copy = copy_from(at, OTHER);
  XRT_TRY(run_chain(at, &nodes));
  CALL(cuGraphExecMemcpyNodeSetParams, at->executable, nodes.copy, &copy, at->scope.device->context);
  return launch_and_expect(at, 2);
}

static xrt_status try_fill_update(xrt_experiment *at) {
  chain nodes;
  CUDA_MEMSET_NODE_PARAMS fill = fill_of(at, SPARE, 40);
  XRT_TRY(run_chain(at, &nodes));
  CALL(cuGraphExecMemsetNodeSetParams, at->executable, nodes.fill, &fill, at->scope.device->context);
  return launch_and_expect(at, 42);
}

static xrt_status capture_addition(xrt_experiment *at, uint64_t amount) {
  if (at->child) (void)at->scope.cuda->cuGraphDestroy(at->child);
  at->child = NULL;
  CALL(cuStreamBeginCapture, at->stream, CU_STREAM_CAPTURE_MODE_RELAXED);
  xrt_status status = launch_addition(at, amount);
  CALL(cuStreamEndCapture, at->stream, &at->child);
  return status;
}

static xrt_status run_child(xrt_experiment *at, CUgraphNode *out_node) {
  XRT_TRY(capture_addition(at, 7));
  CALL(cuGraphCreate, &at->graph, 0);
  CALL(cuGraphAddChildGraphNode, out_node, at->graph, NULL, 0, at->child);
  return launch_and_expect(at, 7);
}

static xrt_status try_capture(xrt_experiment *at) {
  return run_child(at, &(CUgraphNode){0});
}

static xrt_status try_capture_update(xrt_experiment *at) {
  CUgraphNode node;
  XRT_TRY(run_child(at, &node));
  XRT_TRY(capture_addition(at, 30));
  CALL(cuGraphExecChildGraphNodeSetParams, at->executable, node, at->child);
  return launch_and_expect(at, 37);
}

static xrt_status try_overlap(xrt_experiment *at) {
  if (at->scope.device->info.compute_major < 9)
    return xrt_fail(at->error, XRT_UNSUPPORTED, "it needs compute capability 9.0");
  CUfunction overlapping;
  XRT_TRY(load_adder(at, overlapping_adder, &overlapping));
  CUDA_KERNEL_NODE_PARAMS addition = ADDITION(at->add, RESULT, 5);
  CUDA_KERNEL_NODE_PARAMS_v3 following = ADDITION(overlapping, RESULT, 2);
  CUgraphEdgeData edge = {.from_port = CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC,
                          .type = CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC};
  CUgraphNodeParams parameters;
  memset(&parameters, 0, sizeof parameters);
  parameters.type = CU_GRAPH_NODE_TYPE_KERNEL;
  parameters.kernel = following;
  CUgraphNode first, second;
  CALL(cuGraphCreate, &at->graph, 0);
  CALL(cuGraphAddKernelNode, &first, at->graph, NULL, 0, &addition);
  CALL(cuGraphAddNode_v2, &second, at->graph, &first, &edge, 1, &parameters);
  return launch_and_expect(at, 7);
}

static xrt_status create_condition(xrt_experiment *at, CUgraphConditionalHandle *out_condition) {
  CALL(cuGraphCreate, &at->graph, 0);
  CALL(cuGraphConditionalHandleCreate, out_condition, at->graph, at->scope.device->context, 0, 0);
  return XRT_OK;
}

/* Adds one of xrt's own kernels, which sets the condition, and the conditional node after it. */
static xrt_status add_conditional(xrt_experiment *at, CUfunction setter, void *argument,
                                  CUDA_CONDITIONAL_NODE_PARAMS conditional, CUgraph **out_bodies) {
  CUDA_KERNEL_NODE_PARAMS setting = KERNEL(setter, argument);
  CUgraphNodeParams parameters;
  memset(&parameters, 0, sizeof parameters);
  parameters.type = CU_GRAPH_NODE_TYPE_CONDITIONAL;
  parameters.conditional = conditional;
  parameters.conditional.ctx = at->scope.device->context;
  CUgraphNode first, second;
  CALL(cuGraphAddKernelNode, &first, at->graph, NULL, 0, &setting);
  CALL(cuGraphAddNode_v2, &second, at->graph, &first, NULL, 1, &parameters);
  *out_bodies = parameters.conditional.phGraph_out;
  return XRT_OK;
}

/* Three times: RESULT += 2. */
static xrt_status run_loop(xrt_experiment *at, CUgraphNode *out_node) {
  CUfunction stepper;
  CUgraphConditionalHandle condition;
  CUgraph *body;
  XRT_TRY(xrt_builtin_function(&at->scope, &xrt_kernels_control, "xrt_step_loop", &stepper, at->error));
  XRT_TRY(create_condition(at, &condition));
  CUdeviceptr state, signals;
  XRT_TRY(xrt_scope_allocate(&at->scope, XRT_MEMORY_DEVICE, sizeof(xrt_loop_state), &state, at->error));
  XRT_TRY(
      xrt_scope_allocate(&at->scope, XRT_MEMORY_PINNED_HOST, sizeof(xrt_loop_signals), &signals, at->error));
  *(xrt_loop_signals *)xrt_pointer(signals) = (xrt_loop_signals){0};
  xrt_loop_step step = {
      .condition = condition, .state = state, .limit = 3, .signals = signals, .number = 1, .is_entry = true};
  CUDA_CONDITIONAL_NODE_PARAMS loop = {.handle = condition, .type = CU_GRAPH_COND_TYPE_WHILE, .size = 1};
  XRT_TRY(add_conditional(at, stepper, &step, loop, &body));
  step.is_entry = false;
  CUDA_KERNEL_NODE_PARAMS addition = ADDITION(at->add, RESULT, 2), stepping = KERNEL(stepper, &step);
  CALL(cuGraphAddKernelNode, out_node, *body, NULL, 0, &addition);
  CALL(cuGraphAddKernelNode, &(CUgraphNode){0}, *body, out_node, 1, &stepping);
  return launch_and_expect(at, 6);
}

static xrt_status try_loop(xrt_experiment *at) {
  return run_loop(at, &(CUgraphNode){0});
}

static xrt_status try_loop_update(xrt_experiment *at) {
  CUgraphNode node;
  CUDA_KERNEL_NODE_PARAMS addition = ADDITION(at->add, RESULT, 10);
  XRT_TRY(run_loop(at, &node));
  CALL(cuGraphExecKernelNodeSetParams, at->executable, node, &addition);
  return launch_and_expect(at, 36);
}

/* Branch N adds 10 + N, and SPARE chooses the second. */
static xrt_status try_switch(xrt_experiment *at) {
  enum { BRANCH_COUNT = 3 };
  CUfunction chooser;
  CUgraphConditionalHandle condition;
  CUgraph *bodies;
  XRT_TRY(xrt_builtin_function(&at->scope, &xrt_kernels_control, "xrt_choose_branch", &chooser, at->error));
  XRT_TRY(create_condition(at, &condition));
  xrt_branch_choice choice = {
      .condition = condition, .selector = word(at, SPARE), .branch_count = BRANCH_COUNT};
  CUDA_CONDITIONAL_NODE_PARAMS branches = {
      .handle = condition, .type = CU_GRAPH_COND_TYPE_SWITCH, .size = BRANCH_COUNT};
  XRT_TRY(add_conditional(at, chooser, &choice, branches, &bodies));
  for (uint64_t i = 0; i < BRANCH_COUNT; i++) {
    CUDA_KERNEL_NODE_PARAMS addition = ADDITION(at->add, RESULT, 10 + i);
    CALL(cuGraphAddKernelNode, &(CUgraphNode){0}, bodies[i], NULL, 0, &addition);
  }
  CALL(cuMemsetD32Async, word(at, SPARE), 1, 1, at->stream);
  return launch_and_expect(at, 11);
}

#define REBUILDS "graphs are built again when buffers move"

const xrt_feature xrt_features[] = {
    {.name = "kernels on a stream", .run = try_stream},
    {.name = "graphs", .without = "models run thunk by thunk", .run = try_graph},
    {.name = "updating kernels", .without = REBUILDS, .run = try_kernel_update},
    {.name = "updating copies", .without = REBUILDS, .run = try_copy_update},
    {.name = "updating memsets", .without = REBUILDS, .run = try_fill_update},
    {.name = "captured calls", .without = "library calls run between graphs", .run = try_capture},
    {.name = "updating captured calls", .without = REBUILDS, .run = try_capture_update},
    {.name = "programmatic edges",
     .driver_version = 12030,
     .without = "kernels do not overlap",
     .run = try_overlap},
    {.name = "loops", .driver_version = 12030, .without = "the host drives loops", .run = try_loop},
    {.name = "updating loops", .driver_version = 12030, .without = REBUILDS, .run = try_loop_update},
    {.name = "switches", .driver_version = 12080, .without = "the host chooses branches", .run = try_switch},
};
const size_t xrt_feature_count = XRT_COUNT(xrt_features);

xrt_status xrt_feature_try(const xrt_feature *feature, xrt_device *device, xrt_error *error) {
  const xrt_driver *cuda = &device->cuda;
  int needed = feature->driver_version;
  if (needed > device->info.driver_version ||
      (needed && !(cuda->cuGraphAddNode_v2 && cuda->cuGraphConditionalHandleCreate))) {
    return xrt_fail(error, XRT_UNAVAILABLE, "it needs a driver for CUDA %d.%d", needed / 1000,
                    needed % 1000 / 10);
  }
  xrt_guard guard;
  XRT_TRY(xrt_device_enter(device, &guard, error));
  xrt_experiment at = {.error = error};
  xrt_scope_open(&at.scope, device);
  xrt_status status = prepare(&at);
  if (status == XRT_OK) status = feature->run(&at);
  /* Freeing memory would wait for the work that has not ended. */
  if (status != XRT_TIMEOUT) {
    if (at.stream) (void)cuda->cuStreamSynchronize(at.stream);
    if (at.executable) (void)cuda->cuGraphExecDestroy(at.executable);
    if (at.graph) (void)cuda->cuGraphDestroy(at.graph);
    if (at.child) (void)cuda->cuGraphDestroy(at.child);
    xrt_scope_close(&at.scope);
  }
  xrt_device_leave(device, &guard);
  return status;
}
