#include "tests/libraries/support.h"

#include <stdlib.h>

enum { MAX_BLOCKS = 1 << 14, MAX_NODES = 32 };

CUstream streams[DEVICE_COUNT];
static CUcontext contexts[DEVICE_COUNT];
static void *host_blocks[MAX_BLOCKS];
static CUdeviceptr device_blocks[MAX_BLOCKS];
static size_t host_block_count, device_block_count;

void check_status(int actual, int expected, const char *detail, const char *file, int line) {
  if (actual == expected && strstr(emu_error_detail(), detail)) return;
  print_error("status %d (%s), expected %d (%s)\n", actual, emu_error_detail(), expected, detail);
  _fail(file, line);
}

void use_device(int device) {
  OK(cuCtxSetCurrent(contexts[device]));
}

int begin_test(void **state) {
  OK(cuInit(0));
  for (int device = DEVICE_COUNT - 1; device >= 0; device--) {
    OK(cuDevicePrimaryCtxRetain(&contexts[device], device));
    use_device(device);
    OK(cuStreamCreate(&streams[device], CU_STREAM_NON_BLOCKING));
  }
  return 0;
}

/* After a device fault these calls repeat its error, so the count of handles is what shows success. */
int end_test(void **state) {
  while (host_block_count) free(host_blocks[--host_block_count]);
  while (device_block_count) cuMemFree(device_blocks[--device_block_count]);
  for (int device = 0; device < DEVICE_COUNT; device++) {
    cuStreamDestroy(streams[device]);
    OK(cuDevicePrimaryCtxRelease(device));
  }
  assert_int_equal(xrt_emulator_live(NULL), 0);
  return 0;
}

void *host_memory(size_t bytes) {
  assert_true(host_block_count < MAX_BLOCKS);
  return host_blocks[host_block_count++] = calloc(1, bytes + 1);
}

double *random_values(size_t count) {
  static unsigned seed = 1;
  double *values = host_memory(count * sizeof *values);
  for (size_t i = 0; i < count; i++) values[i] = (rand_r(&seed) % 17 - 8) / 8.0;
  return values;
}

double *scaled(const double *values, size_t count, double factor) {
  double *result = host_memory(count * sizeof *result);
  for (size_t i = 0; i < count; i++) result[i] = values[i] * factor;
  return result;
}

void *upload_bytes(const void *bytes, size_t size) {
  assert_true(device_block_count < MAX_BLOCKS);
  CUdeviceptr *address = &device_blocks[device_block_count++];
  OK(cuMemAlloc(address, size));
  CUstream stream = streams[emu_current_device()];
  if (bytes) OK(cuMemcpyHtoDAsync(*address, bytes, size, stream));
  if (bytes) OK(cuStreamSynchronize(stream));
  return (void *)*address;
}

void *upload(element_type type, const double *values, size_t count) {
  void *bytes = values ? host_memory(count * element_size(type)) : NULL;
  if (values) elements_store(type, bytes, 1, count, values);
  return upload_bytes(bytes, count * element_size(type));
}

double *download(element_type type, const void *address, size_t count) {
  void *bytes = host_memory(count * element_size(type));
  double *values = host_memory(2 * count * sizeof *values);
  OK(cuCtxSynchronize());
  OK(cuMemcpyDtoH(bytes, (CUdeviceptr)address, count * element_size(type)));
  elements_load(type, bytes, 1, count, values);
  return values;
}

void check_values(const double *actual, const double *expected, size_t count, double tolerance,
                  const char *file, int line) {
  for (size_t i = 0; i < count; i++) {
    if (actual[i] == expected[i] || fabs(actual[i] - expected[i]) <= tolerance * (1 + fabs(expected[i])))
      continue;
    print_error("value %zu of %zu is %.17g, expected %.17g\n", i, count, actual[i], expected[i]);
    _fail(file, line);
  }
}

double complex *widened(element_type type, const double *values, size_t count) {
  double complex *result = host_memory(count * sizeof *result);
  for (size_t i = 0; i < count; i++)
    result[i] = element_is_complex(type) ? __builtin_complex(values[2 * i], values[2 * i + 1]) : values[i];
  return result;
}

double complex *download_complex(element_type type, const void *address, size_t count) {
  return widened(type, download(type, address, count), count);
}

double complex *product_of(const double complex *a, const double complex *b, int m, int n, int k) {
  double complex *c = host_memory(sizeof *c * m * n);
  for (int i = 0; i < m * n; i++)
    for (int p = 0; p < k; p++) c[i] += a[i % m + p * m] * b[p + i / m * k];
  return c;
}

double complex *adjoint_of(const double complex *a, int rows, int columns) {
  double complex *result = host_memory(sizeof *result * rows * columns);
  for (int i = 0; i < rows * columns; i++) result[i / rows + i % rows * columns] = conj(a[i]);
  return result;
}

void begin_capture(void) {
  OK(cuStreamBeginCapture(streams[emu_current_device()], CU_STREAM_CAPTURE_MODE_GLOBAL));
}

CUgraph end_capture(void) {
  CUgraph graph;
  OK(cuStreamEndCapture(streams[emu_current_device()], &graph));
  return graph;
}

bool graph_has_node(CUgraph graph, CUgraphNodeType type) {
  CUgraphNode nodes[MAX_NODES];
  size_t count = MAX_NODES;
  OK(cuGraphGetNodes(graph, nodes, &count));
  for (size_t i = 0; i < count; i++) {
    CUgraphNodeType found;
    OK(cuGraphNodeGetType(nodes[i], &found));
    if (found == type) return true;
  }
  return false;
}

void launch_and_destroy(CUgraph graph) {
  CUgraphExec executable;
  OK(cuGraphInstantiate(&executable, graph, 0));
  OK(cuGraphLaunch(executable, streams[emu_current_device()]));
  OK(cuGraphExecDestroy(executable));
  OK(cuGraphDestroy(graph));
}
