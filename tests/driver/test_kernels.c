/* Modules, launches, and what kernels may touch. */
#include <elf.h>

#include "tests/driver/support.h"

static CUresult launch_shaped(const char *name, unsigned blocks, unsigned threads, unsigned shared_bytes) {
  uint64_t arguments[] = {word(0), 1};
  return cuLaunchKernel(kernel(name), blocks, 1, 1, threads, 1, 1, shared_bytes, the.stream,
                        (void *[]){&arguments[0], &arguments[1]}, NULL);
}

static void a_kernel_reads_a_variable_of_its_module(void **state) {
  kernel("copy");
  CUdeviceptr answer;
  OK(cuModuleGetGlobal(&answer, NULL, the.module, "answer"));
  OK(launch(the.stream, "copy", word(0), answer));
  assert_int_equal(read_word(0), 42);
  CUfunction function;
  FAILS(cuModuleGetFunction(&function, the.module, "absent"), NOT_FOUND, "absent");
}

static void parameters_can_come_packed(void **state) {
  uint64_t packed[] = {word(0), 7};
  size_t size = sizeof packed;
  void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, packed, CU_LAUNCH_PARAM_BUFFER_SIZE, &size,
                   CU_LAUNCH_PARAM_END};
  OK(cuLaunchKernel(kernel("store"), 1, 1, 1, 1, 1, 1, 0, the.stream, NULL, extra));
  packed[1] = 8;
  assert_int_equal(read_word(0), 7);
  size = 8;
  FAILS(cuLaunchKernel(kernel("store"), 1, 1, 1, 1, 1, 1, 0, the.stream, NULL, extra), INVALID_VALUE,
        "16 bytes");
}

static void code_for_another_architecture_is_refused(void **state) {
  SET("CAPABILITY", "80");
  CUmodule module;
  FAILS(cuModuleLoadData(&module, ".version 8.0\n.target sm_90\n"), INVALID_PTX,
        "sm_90 and the device is sm_80");
  SET("CAPABILITY", "100");
  FAILS(cuModuleLoadData(&module, ".version 8.0\n.target sm_90a\n"), INVALID_PTX, "sm_90a");
  FAILS(cuModuleLoadData(&module, "hello"), INVALID_IMAGE, "not a cubin");
}

/* Loads a cubin that has one kernel, named k, and no PTX. */
static CUresult load_bare_cubin(unsigned architecture) {
  typedef struct {
    Elf64_Ehdr header;
    char names[16];
    Elf64_Shdr sections[2];
  } cubin;
  const cubin image = {
      {{ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, [EI_ABIVERSION] = 8},
       .e_machine = EM_CUDA,
       .e_flags = architecture << 8,
       .e_shoff = offsetof(cubin, sections),
       .e_shentsize = sizeof(Elf64_Shdr),
       .e_shnum = 2},
      "\0.nv.info.k",
      {{.sh_type = SHT_STRTAB, .sh_offset = offsetof(cubin, names), .sh_size = sizeof image.names},
       {.sh_name = 1}},
  };
  return cuModuleLoadData(&the.module, &image);
}

static void a_cubin_must_fit_the_device_and_carry_ptx(void **state) {
  FAILS(load_bare_cubin(80), NO_BINARY_FOR_GPU, "sm_80 and the device is sm_90");
  FAILS(load_bare_cubin(90), NO_BINARY_FOR_GPU, "xla_gpu_generate_line_info");
  SET("COMPUTE", "0");
  SET("CAPABILITY", "86");
  OK(load_bare_cubin(80));
  OK(cuLaunchKernel(kernel("k"), 1, 1, 1, 1024, 1, 1, 0, the.stream, NULL, NULL));
  FAILS(cuLaunchKernel(kernel("k"), 1, 1, 1, 1025, 1, 1, 0, the.stream, NULL, NULL), INVALID_VALUE, "block");
}

static void the_shape_of_a_launch_is_checked(void **state) {
  FAILS(launch_shaped("store", 0, 1, 0), INVALID_VALUE, "grid");
  FAILS(launch_shaped("store", 1, 1025, 0), INVALID_VALUE, "block");
  FAILS(launch_shaped("for_64_threads", 1, 32, 0), INVALID_VALUE, "block");
  OK(launch_shaped("for_64_threads", 1, 64, 0));
  const CUlaunchAttribute pairs = {CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, .value.clusterDim = {2, 1, 1}};
  FAILS(launch_with(the.stream, "store", word(0), 1, pairs), INVALID_CLUSTER_SIZE, "does not divide");
  FAILS(cuLaunchCooperativeKernel(kernel("store"), 100000, 1, 1, 1, 1, 1, 0, the.stream, NULL),
        COOPERATIVE_LAUNCH_TOO_LARGE, "fit");
}

static void much_shared_memory_needs_the_opt_in(void **state) {
  const CUfunction_attribute limit = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
  OK(launch_shaped("store", 1, 1, 49152));
  FAILS(launch_shaped("store", 1, 1, 49153), INVALID_VALUE, "MAX_DYNAMIC_SHARED_SIZE_BYTES");
  FAILS(cuFuncSetAttribute(kernel("store"), limit, 228 * 1024), INVALID_VALUE, "allows");
  OK(cuFuncSetAttribute(kernel("store"), limit, 227 * 1024));
  OK(launch_shaped("store", 1, 1, 227 * 1024));
  OK(cuStreamSynchronize(the.stream));
}

static void an_access_out_of_bounds_is_sticky(void **state) {
  OK(launch(the.stream, "store", word(WORDS), 1));
  FAILS(cuStreamSynchronize(the.stream), ILLEGAL_ADDRESS, "store");
  FAILS(set_word(the.side, 0, 1), ILLEGAL_ADDRESS, "store");
}

static void a_race_names_both_kernels(void **state) {
  SET("SEED", "0");
  OK(launch(the.side, "store", word(0), 1));
  OK(launch(the.stream, "copy", word(1), word(0)));
  FAILS(cuCtxSynchronize(), LAUNCH_FAILED, "race: store");
  FAILS(cuCtxSynchronize(), LAUNCH_FAILED, "writes and copy");
}

static void atomics_race_only_with_plain_accesses(void **state) {
  OK(launch(the.side, "add_atomically", word(0), 1));
  OK(launch(the.stream, "add_atomically", word(0), 2));
  OK(cuCtxSynchronize());
  assert_int_equal(read_word(0), 3);
  OK(launch(the.side, "add_atomically", word(0), 1));
  OK(set_word(the.stream, 0, 0));
  FAILS(cuCtxSynchronize(), LAUNCH_FAILED, "race");
}

static void an_overlapping_kernel_must_wait_before_it_reads(void **state) {
  OK(launch(the.stream, "store", word(0), 7));
  OK(launch_with(the.stream, "wait_and_copy", word(1), word(0), OVERLAPPING));
  assert_int_equal(read_word(1), 7);
  OK(launch(the.stream, "store", word(0), 8));
  OK(launch_with(the.stream, "copy", word(1), word(0), OVERLAPPING));
  FAILS(cuStreamSynchronize(the.stream), LAUNCH_FAILED, "before griddepcontrol.wait");
}

static void an_invariant_load_does_not_wait_for_a_kernel_that_triggers_early(void **state) {
  OK(launch(the.stream, "store", word(0), 7));
  OK(launch_with(the.stream, "wait_and_copy_invariant", word(1), word(0), OVERLAPPING));
  OK(launch(the.stream, "trigger_and_store", word(0), 0));
  OK(launch_with(the.stream, "wait_and_copy", word(2), word(0), OVERLAPPING));
  assert_int_equal(read_word(1) + read_word(2), 8);
  OK(launch(the.stream, "trigger_and_store", word(0), 0));
  OK(launch_with(the.stream, "wait_and_copy_invariant", word(1), word(0), OVERLAPPING));
  FAILS(cuStreamSynchronize(the.stream), LAUNCH_FAILED, "ld.global.nc");
}

static void kernels_on_two_streams_can_wait_for_each_other(void **state) {
  OK(launch(the.side, "signal_and_await", word(0), word(1)));
  OK(launch(the.stream, "signal_and_await", word(1), word(0)));
  OK(cuCtxSynchronize());
}

/* Device 1 writes a word of device 0, and the two then meet at a barrier. */
static CUresult exchange_with_peer(bool with_access) {
  CUcontext peer;
  CUmodule own_module = (kernel("store"), the.module);
  OK(cuDevicePrimaryCtxRetain(&peer, 1));
  OK(cuCtxEnablePeerAccess(peer, 0));
  OK(cuCtxPushCurrent(peer));
  if (with_access) OK(cuCtxEnablePeerAccess(the.context, 0));
  CUdeviceptr flag;
  OK(cuMemAlloc(&flag, sizeof(uint32_t)));
  OK(cuMemsetD32(flag, 0, 1));
  OK(cuCtxSynchronize());
  the.module = NULL;
  OK(launch(NULL, "store", word(1), 7));
  if (with_access) {
    OK(launch(NULL, "signal_and_await", word(0), flag));
    CUmodule peer_module = the.module;
    the.module = own_module;
    OK(cuCtxPushCurrent(the.context));
    OK(launch(the.stream, "signal_and_await", flag, word(0)));
    assert_int_equal(read_word(1), 7);
    OK(cuCtxPopCurrent(NULL));
    the.module = peer_module;
  }
  const CUresult result = cuModuleUnload(the.module);
  the.module = own_module;
  cuMemFree(flag);
  OK(cuCtxPopCurrent(NULL));
  OK(cuDevicePrimaryCtxRelease(1));
  return result;
}

static void flags_in_peer_memory_order_two_devices(void **state) {
  OK(exchange_with_peer(true));
}

static void peer_memory_needs_peer_access(void **state) {
  assert_int_equal(exchange_with_peer(false), CUDA_ERROR_ILLEGAL_ADDRESS);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      TEST(a_kernel_reads_a_variable_of_its_module),
      TEST(parameters_can_come_packed),
      TEST(code_for_another_architecture_is_refused),
      TEST(a_cubin_must_fit_the_device_and_carry_ptx),
      TEST(the_shape_of_a_launch_is_checked),
      TEST(much_shared_memory_needs_the_opt_in),
      TEST(an_access_out_of_bounds_is_sticky),
      TEST(a_race_names_both_kernels),
      TEST(atomics_race_only_with_plain_accesses),
      TEST(an_overlapping_kernel_must_wait_before_it_reads),
      TEST(an_invariant_load_does_not_wait_for_a_kernel_that_triggers_early),
      TEST(kernels_on_two_streams_can_wait_for_each_other),
      TEST(flags_in_peer_memory_order_two_devices),
      TEST(peer_memory_needs_peer_access),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
