#include "tests/driver/support.h"

test_objects the;

#define ENTRY(name, directives, body)                                           \
  ".visible .entry " name "(.param .u64 first, .param .u64 second) " directives \
  " {\n"                                                                        \
  ".reg .b64 %a, %b; .reg .b32 %x; .reg .pred %p;\n"                            \
  "ld.param.u64 %a, [first]; ld.param.u64 %b, [second];\n" body "\nret; }\n"

#define SET_CONDITION                                      \
  "{ .param .b64 handle; .param .b32 value;\n"             \
  "st.param.b64 [handle], %a; st.param.b32 [value], %x;\n" \
  "call.uni cudaGraphSetConditional, (handle, value); }"

/* clang-format off */
static const char kernels[] =
    ".version 8.3\n.target sm_90\n.address_size 64\n"
    ".extern .func cudaGraphSetConditional(.param .b64 handle, .param .b32 value);\n"
    ".visible .global .align 4 .u32 answer = 42;\n"
    ENTRY("store", "", "cvt.u32.u64 %x, %b; st.global.u32 [%a], %x;")
    ENTRY("add", "", "{ .reg .b32 %y; cvt.u32.u64 %y, %b; ld.global.u32 %x, [%a]; add.u32 %x, %x, %y; }"
                     "st.global.u32 [%a], %x;")
    ENTRY("add_atomically", "", "cvt.u32.u64 %x, %b; red.global.add.u32 [%a], %x;")
    ENTRY("copy", "", "ld.global.u32 %x, [%b]; st.global.u32 [%a], %x;")
    ENTRY("wait_and_copy", "", "griddepcontrol.wait; ld.global.u32 %x, [%b]; st.global.u32 [%a], %x;")
    ENTRY("trigger_and_store", "", "griddepcontrol.launch_dependents; st.global.u32 [%a], 1;")
    ENTRY("wait_and_copy_invariant", "", "griddepcontrol.wait; ld.global.nc.u32 %x, [%b]; st.global.u32 [%a], %x;")
    ENTRY("signal_and_await", "", "st.release.sys.global.u32 [%a], 1;\n"
                                  "again: ld.acquire.sys.global.u32 %x, [%b]; setp.eq.u32 %p, %x, 0; @%p bra again;")
    ENTRY("set_condition", "", "ld.global.u32 %x, [%b];" SET_CONDITION)
    ENTRY("for_64_threads", ".reqntid 64, 1, 1", "");
/* clang-format on */

void check_result(CUresult actual, CUresult expected, const char *detail, const char *file, int line) {
  const char *text = NULL;
  cuGetErrorString(actual, &text);
  if (actual == expected && text && strstr(text, detail)) return;
  print_error("expected %d (%s), and got %d (%s)\n", expected, detail, actual, text ? text : "");
  _fail(file, line);
}

int set_up(void **state) {
  the = (test_objects){.live_before = xrt_emulator_live(NULL)};
  OK(cuInit(0));
  OK(cuDevicePrimaryCtxRetain(&the.context, 0));
  OK(cuCtxSetCurrent(the.context));
  OK(cuStreamCreate(&the.stream, CU_STREAM_NON_BLOCKING));
  OK(cuStreamCreate(&the.side, CU_STREAM_NON_BLOCKING));
  OK(cuEventCreate(&the.event, CU_EVENT_DISABLE_TIMING));
  OK(cuMemAlloc(&the.memory, WORDS * sizeof(uint32_t)));
  OK(cuMemAllocHost((void **)&the.pinned, WORDS * sizeof(uint32_t)));
  memset(the.pinned, 0, WORDS * sizeof(uint32_t));
  OK(cuMemsetD32(the.memory, 0, WORDS));
  OK(cuCtxSynchronize());
  OK(cuGraphCreate(&the.graph, 0));
  return 0;
}

int tear_down(void **state) {
  /* After a fault, these free all the same and report it. */
  cuStreamDestroy(the.stream);
  cuStreamDestroy(the.side);
  cuEventDestroy(the.event);
  if (the.exec) cuGraphExecDestroy(the.exec);
  if (the.graph) cuGraphDestroy(the.graph);
  if (the.module) cuModuleUnload(the.module);
  cuMemFree(the.memory);
  cuMemFreeHost(the.pinned);
  OK(cuDevicePrimaryCtxRelease(0));
  static const char *const changed[] = {"COMPUTE", "SCALARS", "TRACE",      "SEED",      "RACES",
                                        "TIMEOUT", "REFUSE",  "CAPABILITY", "MEMORY_MB", "DRIVER_VERSION"};
  for (size_t i = 0; i < sizeof changed / sizeof *changed; i++) SET(changed[i], NULL);
  assert_int_equal(xrt_emulator_live(NULL), the.live_before);
  return 0;
}

CUdeviceptr word(size_t index) {
  return the.memory + index * sizeof(uint32_t);
}

uint32_t read_word(size_t index) {
  uint32_t value;
  OK(cuMemcpyDtoHAsync(&value, word(index), sizeof value, the.stream));
  return value;
}

CUresult set_word(CUstream stream, size_t index, uint32_t value) {
  return cuMemsetD32Async(word(index), value, 1, stream);
}

CUresult copy_word(CUstream stream, size_t target, size_t source) {
  return cuMemcpyDtoDAsync(word(target), word(source), sizeof(uint32_t), stream);
}

void order_streams(CUstream earlier, CUstream waiter) {
  OK(cuEventRecord(the.event, earlier));
  OK(cuStreamWaitEvent(waiter, the.event, 0));
}

CUfunction kernel(const char *name) {
  if (!the.module) OK(cuModuleLoadData(&the.module, kernels));
  CUfunction function;
  OK(cuModuleGetFunction(&function, the.module, name));
  return function;
}

CUresult launch_with(CUstream stream, const char *name, uint64_t first, uint64_t second,
                     CUlaunchAttribute attribute) {
  const CUlaunchConfig config = {1, 1, 1, 1, 1, 1, 0, stream, &attribute, 1};
  return cuLaunchKernelEx(&config, kernel(name), (void *[]){&first, &second}, NULL);
}

CUresult launch(CUstream stream, const char *name, uint64_t first, uint64_t second) {
  return launch_with(stream, name, first, second, (CUlaunchAttribute){CU_LAUNCH_ATTRIBUTE_IGNORE});
}

static CUresult run_increment(const void *payload, emu_execution *execution) {
  ++**(uint32_t *const *)payload;
  return CUDA_SUCCESS;
}

CUresult library_increment(CUstream stream, size_t index, unsigned flags) {
  const uint32_t *target = (const uint32_t *)(uintptr_t)word(index);
  const emu_range range = {"x", target, sizeof *target, true};
  return emu_submit(
      stream, &(emu_operation){"increment", run_increment, NULL, &target, sizeof target, &range, 1, flags});
}

CUgraphNode add_kernel(CUgraph graph, CUgraphNode after, const char *name, uint64_t first, uint64_t second) {
  const CUDA_KERNEL_NODE_PARAMS parameters = {kernel(name), 1, 1, 1, 1, 1, 1, 0, (void *[]){&first, &second}};
  CUgraphNode node;
  OK(cuGraphAddKernelNode(&node, graph, &after, after != NULL, &parameters));
  return node;
}

CUDA_MEMSET_NODE_PARAMS set_parameters(size_t index, uint32_t value) {
  return (CUDA_MEMSET_NODE_PARAMS){word(index), 0, value, sizeof value, 1, 1};
}

CUgraphNode add_set(CUgraph graph, CUgraphNode after, size_t index, uint32_t value) {
  const CUDA_MEMSET_NODE_PARAMS parameters = set_parameters(index, value);
  CUgraphNode node;
  OK(cuGraphAddMemsetNode(&node, graph, &after, after != NULL, &parameters, the.context));
  return node;
}

CUDA_MEMCPY3D copy_parameters(CUdeviceptr target, CUdeviceptr source, size_t bytes) {
  return (CUDA_MEMCPY3D){.srcMemoryType = CU_MEMORYTYPE_UNIFIED,
                         .srcDevice = source,
                         .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
                         .dstDevice = target,
                         .WidthInBytes = bytes,
                         .Height = 1,
                         .Depth = 1};
}

CUgraphNode add_copy(CUgraph graph, CUgraphNode after, size_t target, size_t source) {
  const CUDA_MEMCPY3D parameters = copy_parameters(word(target), word(source), sizeof(uint32_t));
  CUgraphNode node;
  OK(cuGraphAddMemcpyNode(&node, graph, &after, after != NULL, &parameters, the.context));
  return node;
}

void begin_capture(CUstreamCaptureMode mode) {
  OK(cuStreamBeginCapture(the.stream, mode));
}

CUresult end_capture(void) {
  if (the.graph) OK(cuGraphDestroy(the.graph));
  return cuStreamEndCapture(the.stream, &the.graph);
}

CUresult instantiate(void) {
  return cuGraphInstantiate(&the.exec, the.graph, 0);
}

CUresult run_graph(void) {
  if (!the.exec) OK(instantiate());
  OK(cuGraphLaunch(the.exec, the.stream));
  return cuStreamSynchronize(the.stream);
}
