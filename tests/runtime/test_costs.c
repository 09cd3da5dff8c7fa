/* A warm request neither allocates nor locks. This program's own malloc and pthread_mutex_lock count the
 * calls that come from libxrt, and pass every call on. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "tests/runtime/request.h"
#include "tests/support/hooks.h"

static _Thread_local bool is_counting;
static size_t allocations, locks;

UNCHECKED static void count(size_t *counter, void *caller) {
  Dl_info origin;
  if (is_counting && dladdr(caller, &origin) && strstr(origin.dli_fname, "libxrt.so")) ++*counter;
}

#define PASS_ON(counter, name, ...)                     \
  static __typeof__(name) *next;                        \
  if (!next) *(void **)&next = dlsym(RTLD_NEXT, #name); \
  count(&(counter), __builtin_return_address(0));       \
  return next(__VA_ARGS__)

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
HOOK void *malloc(size_t size) {
  PASS_ON(allocations, malloc, size);
}

HOOK void *calloc(size_t count_of, size_t size) {
  PASS_ON(allocations, calloc, count_of, size);
}

HOOK void *realloc(void *old, size_t size) {
  PASS_ON(allocations, realloc, old, size);
}

HOOK int pthread_mutex_lock(pthread_mutex_t *mutex) {
  PASS_ON(locks, pthread_mutex_lock, mutex);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

static void the_counters_see_a_load(void **state) {
  service s;
  is_counting = true;
  service_open("0.10.2/mlp_cublaslt", XRT_MODE_AUTO, NULL, &s);
  is_counting = false;
  assert_true(allocations > 0 && locks > 0);
  service_close(&s);
}

static void warm_requests_neither_allocate_nor_lock(void **state) {
  const char *names[] = {
      "0.10.2/add",        "0.10.2/mlp_cublaslt",       "0.9.2/mlp_cublas", "0.10.2/nested_control",
      "0.9.2/two_streams", "0.10.2/transformer_decode", "0.10.2/fft",       "0.10.2/conv_forward"};
  assert_true(xrt_emulator_set("COMPUTE", "0") && xrt_emulator_set("SCALARS", "1,1,0,0,0"));
  for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
    for (xrt_mode mode = XRT_MODE_AUTO; mode <= XRT_MODE_STREAM; mode++) {
      service s;
      request sets[2];
      service_open(names[i], mode, NULL, &s);
      for (size_t j = 0; j < 2; j++) {
        request_open(&s, &sets[j]);
        MUST(xrt_context_bind, BUFFERS(&s, &sets[j]));
      }
      allocations = locks = 0;
      xrt_emulator_reset_calls();
      is_counting = true;
      for (size_t j = 0; j < 8; j++) {
        MUST(xrt_execute, BUFFERS(&s, &sets[j % 3 == 0]), s.stream);
        MUST(xrt_wait, s.context, XRT_FOREVER);
      }
      is_counting = false;
      assert_int_equal(allocations, 0);
      assert_int_equal(locks, 0);
      assert_int_equal(xrt_emulator_calls("cuMemAlloc_v2") + xrt_emulator_calls("cuGraphCreate"), 0);
      for (size_t j = 0; j < 2; j++) request_close(&s, &sets[j]);
      service_close(&s);
    }
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(the_counters_see_a_load),
      cmocka_unit_test(warm_requests_neither_allocate_nor_lock),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
