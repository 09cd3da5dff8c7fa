/* What the libraries' tests share. All memory that these functions return lasts until the test ends. */
#ifndef XRT_TESTS_LIBRARIES_SUPPORT_H
#define XRT_TESTS_LIBRARIES_SUPPORT_H

#include <complex.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <string.h>
/* cmocka.h needs the headers above. */
#include <cmocka.h>

#include "emulator/driver/control.h"
#include "emulator/libraries/common/element.h"
#include "emulator/libraries/common/support.h"

enum { DEVICE_COUNT = 4 };

/* Each program has a `begin` and an `end` of its own, which call the two functions below. */
#define LIBRARY_TEST(name) cmocka_unit_test_setup_teardown(name, begin, end)

/* A test starts on device 0, with a stream on each device, and fails if it leaves any handle behind. */
int begin_test(void **state);
int end_test(void **state);
extern CUstream streams[DEVICE_COUNT];
void use_device(int device);

#define OK(call) check_status((call), 0, "", __FILE__, __LINE__)
#define REFUSED(call, status, detail) check_status((call), status, detail, __FILE__, __LINE__)
void check_status(int actual, int expected, const char *detail, const char *file, int line);

/* Zeroed. */
void *host_memory(size_t bytes);

/* Multiples of 1/8 from -1 to 1, which every floating-point type holds exactly. */
double *random_values(size_t count);
double *scaled(const double *values, size_t count, double factor);

/* Counts are in elements. A complex element takes two values. With no values, the memory is left poisoned. */
void *upload(element_type type, const double *values, size_t count);
void *upload_bytes(const void *bytes, size_t size);
double *download(element_type type, const void *address, size_t count);

/* Compares device memory with values, to within `tolerance` times (1 + their magnitude). */
#define EXPECT(type, address, expected, count, tolerance)                                                  \
  check_values(download(type, address, count), expected, (count)*element_parts(type), tolerance, __FILE__, \
               __LINE__)
#define EXPECT_VALUES(actual, expected, count, tolerance) \
  check_values(actual, expected, count, tolerance, __FILE__, __LINE__)
void check_values(const double *actual, const double *expected, size_t count, double tolerance,
                  const char *file, int line);

/* Packed column-major matrices, by the definitions. Real values are widened to complex ones. */
double complex *widened(element_type type, const double *values, size_t count);
double complex *download_complex(element_type type, const void *address, size_t count);
double complex *product_of(const double complex *a, const double complex *b, int m, int n, int k);
double complex *adjoint_of(const double complex *a, int rows, int columns);
#define EXPECT_COMPLEX(actual, expected, count, tolerance) \
  EXPECT_VALUES((const double *)(actual), (const double *)(expected), 2 * (size_t)(count), tolerance)

/* These use the current device's stream. */
void begin_capture(void);
CUgraph end_capture(void);
bool graph_has_node(CUgraph graph, CUgraphNodeType type);
void launch_and_destroy(CUgraph graph);

#endif
