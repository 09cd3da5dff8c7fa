/* What the tests of the emulated driver share. Each test gets a fresh context, and must leak nothing. */
#ifndef XRT_TESTS_DRIVER_SUPPORT_H
#define XRT_TESTS_DRIVER_SUPPORT_H

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include "emulator/driver/control.h"
#include "emulator/driver/library.h"
/* cmocka needs the standard headers first. */
#include <cmocka.h>

#define WORDS 1024

typedef struct {
  CUcontext context;
  CUstream stream, side; /* neither waits for the legacy stream */
  CUevent event;
  CUdeviceptr memory; /* WORDS words of zeros */
  uint32_t *pinned;   /* the same */
  CUgraph graph;      /* empty at first */
  CUgraphExec exec;   /* NULL at first */
  CUmodule module;    /* loaded by kernel() */
  int64_t live_before;
} test_objects;

extern test_objects the;

int set_up(void **state);
int tear_down(void **state);
#define TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)

void check_result(CUresult actual, CUresult expected, const char *detail, const char *file, int line);
#define OK(call) check_result((call), CUDA_SUCCESS, "", __FILE__, __LINE__)
/* The call fails with this error, and a description that holds this text. */
#define FAILS(call, error, detail) check_result((call), CUDA_ERROR_##error, (detail), __FILE__, __LINE__)

#define SET(name, value) assert_true(xrt_emulator_set(name, value))

CUdeviceptr word(size_t index);
/* Waits for the stream first. */
uint32_t read_word(size_t index);
CUresult set_word(CUstream stream, size_t index, uint32_t value);
CUresult copy_word(CUstream stream, size_t target, size_t source);
/* Makes `waiter` wait for what `earlier` has been given so far. */
void order_streams(CUstream earlier, CUstream waiter);

/* A kernel of support.c. Each takes two 64-bit parameters. */
CUfunction kernel(const char *name);
CUresult launch(CUstream stream, const char *name, uint64_t first, uint64_t second);
CUresult launch_with(CUstream stream, const char *name, uint64_t first, uint64_t second,
                     CUlaunchAttribute attribute);
#define OVERLAPPING                                                           \
  ((CUlaunchAttribute){CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION, \
                       .value.programmaticStreamSerializationAllowed = 1})

/* A library call that adds 1 to a word. */
CUresult library_increment(CUstream stream, size_t index, unsigned flags);

/* Nodes with at most one dependency. */
CUgraphNode add_kernel(CUgraph graph, CUgraphNode after, const char *name, uint64_t first, uint64_t second);
CUgraphNode add_set(CUgraph graph, CUgraphNode after, size_t index, uint32_t value);
CUgraphNode add_copy(CUgraph graph, CUgraphNode after, size_t target, size_t source);
CUDA_MEMSET_NODE_PARAMS set_parameters(size_t index, uint32_t value);
CUDA_MEMCPY3D copy_parameters(CUdeviceptr target, CUdeviceptr source, size_t bytes);

void begin_capture(CUstreamCaptureMode mode);
/* Replaces the.graph. */
CUresult end_capture(void);
CUresult instantiate(void);
/* Instantiates if need be, launches and waits. */
CUresult run_graph(void);

#endif
