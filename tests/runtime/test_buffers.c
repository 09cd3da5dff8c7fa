/* What xrt_execute accepts as buffers, and what it does to them. */
#include <cuda.h>
#include <string.h>

#include "tests/runtime/request.h"

static uint64_t launches(void) {
  return xrt_emulator_calls("cuLaunchKernelEx") + xrt_emulator_calls("cuGraphLaunch");
}

static void wrong_buffers_are_refused_before_any_launch(void **state) {
  service s;
  request good, bad;
  xrt_buffer large, pinned;
  static _Alignas(256) char ordinary[4000];
  service_open("0.10.2/add", XRT_MODE_GRAPH, NULL, &s);
  request_open(&s, &good);
  MUST(xrt_buffer_allocate, s.device, XRT_MEMORY_DEVICE, 16384, &large);
  MUST(xrt_buffer_allocate, s.device, XRT_MEMORY_PINNED_HOST, 4000, &pinned);
  request_run(&s, &good);
  uint64_t before = launches();

  MUST_FAIL(XRT_INVALID_ARGUMENT, "takes 2 inputs and 1 outputs, but got 1 and 1", xrt_execute, s.context,
            good.inputs, 1, good.outputs, 1, s.stream);
  MUST_FAIL(XRT_INVALID_ARGUMENT, "outputs is NULL", xrt_execute, s.context, good.inputs, 2, NULL, 1,
            s.stream);
  char *at = large.data;
  const struct {
    xrt_buffer input, output;
    const char *message;
  } cases[] = {
      {{good.inputs[1].data, 3999}, good.outputs[0], "input b needs 4000 bytes, but its buffer has 3999"},
      {{NULL, 4000}, good.outputs[0], "input b is NULL"},
      {{at + 8, 4000}, good.outputs[0], "input b must be aligned to 16 bytes"},
      {good.inputs[1], {at + 16, 4000}, "output out0 must be aligned to 256 bytes"},
      {{ordinary, 4000}, good.outputs[0], "ordinary host memory"},
      {{at + 14336, 4000}, good.outputs[0], "input b needs 4000 bytes, but the memory at"},
      {pinned, good.outputs[0], "must be in device memory"},
      {good.outputs[0], good.outputs[0], "input b overlaps output out0"},
      {{at + 3984, 4000}, {at, 4000}, "input b overlaps output out0"},
      {{at + 112, 4000}, {at + 4096, 4000}, "input b overlaps output out0"},
  };
  for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
    bad = good;
    bad.inputs[1] = cases[i].input;
    bad.outputs[0] = cases[i].output;
    MUST_FAIL(XRT_INVALID_ARGUMENT, cases[i].message, xrt_execute, BUFFERS(&s, &bad), s.stream);
  }
  assert_int_equal(launches(), before);
  assert_int_equal(xrt_execute(s.context, NULL, 0, NULL, 0, s.stream, NULL), XRT_INVALID_ARGUMENT);

  request_run(&s, &good);
  /* Inputs may share memory, and an output may begin where an input ends. */
  bad = (request){{{at + 96, 4000}, {at + 96, 4000}}, {{at + 4096, 4000}}};
  MUST(xrt_execute, BUFFERS(&s, &bad), s.stream);
  MUST(xrt_wait, s.context, XRT_FOREVER);
  xrt_buffer_free(s.device, large);
  xrt_buffer_free(s.device, pinned);
  request_close(&s, &good);
  service_close(&s);
}

static void a_buffer_on_another_gpu_needs_peer_access(void **state) {
  service s;
  request r;
  xrt_device *other;
  xrt_buffer far;
  CUcontext peer;
  service_open("0.10.2/add", XRT_MODE_GRAPH, NULL, &s);
  request_open(&s, &r);
  MUST(xrt_device_open, (&(xrt_device_options){sizeof(xrt_device_options), XRT_BACKEND_EMULATOR, 1}), &other);
  MUST(xrt_buffer_allocate, other, XRT_MEMORY_DEVICE, r.inputs[0].size, &far);
  MUST(xrt_buffer_write, other, far, xrt_safetensors_find(s.inputs, "arg0")->data, far.size, NULL);
  request mixed = r;
  mixed.inputs[0] = far;
  MUST_FAIL(XRT_INVALID_ARGUMENT, "input a belongs to GPU 1, and GPU 0 cannot address it", xrt_execute,
            BUFFERS(&s, &mixed), s.stream);
  request_run(&s, &r);

  service_enter(&s);
  assert_int_equal(cuPointerGetAttribute(&peer, CU_POINTER_ATTRIBUTE_CONTEXT, (uintptr_t)far.data),
                   CUDA_SUCCESS);
  assert_int_equal(cuCtxEnablePeerAccess(peer, 0), CUDA_SUCCESS);
  service_leave();
  request_run(&s, &mixed);
  xrt_buffer_free(other, far);
  xrt_device_destroy(other);
  request_close(&s, &r);
  service_close(&s);
}

/* The idle threads of this program's scatters read past their indices. */
static void inputs_may_end_with_their_mapping(void **state) {
  service s;
  request r;
  page_end ends[MAX_BUFFERS];
  service_open("0.10.2/gather_scatter", XRT_MODE_GRAPH, NULL, &s);
  request_open(&s, &r);
  service_enter(&s);
  request exposed = r;
  for (size_t i = 0; i < s.info->input_count; i++) {
    ends[i] = page_end_map((r.inputs[i].size + 15) / 16 * 16);
    exposed.inputs[i] = ends[i].buffer;
    MUST(xrt_buffer_write, s.device, ends[i].buffer, r.inputs[i].data, r.inputs[i].size, s.stream);
  }
  request_run(&s, &exposed);
  request_run(&s, &r);
  for (size_t i = 0; i < s.info->input_count; i++) page_end_unmap(ends[i]);
  service_leave();
  request_close(&s, &r);
  service_close(&s);
}

static void only_a_donated_input_is_written(void **state) {
  for (xrt_mode mode = XRT_MODE_AUTO; mode <= XRT_MODE_STREAM; mode++) {
    service s;
    request r;
    char cache[2048];
    xrt_context_options options = {sizeof options, .max_buffer_sets = 1};
    service_open("0.10.2/donation", mode, &options, &s);
    assert_int_equal(xrt_program_get_input(s.program, 0)->alias, 0);
    for (int round = 0; round < 2; round++) {
      request_open(&s, &r);
      request_run(&s, &r);
      MUST(xrt_buffer_read, s.device, r.inputs[0], cache, sizeof cache, s.stream);
      assert_memory_equal(cache, xrt_safetensors_find(s.inputs, "arg0")->data, sizeof cache);

      request donating = r;
      donating.outputs[0] = r.inputs[0];
      MUST(xrt_execute, BUFFERS(&s, &donating), s.stream);
      request_check(&s, &donating);
      donating.inputs[1] = r.inputs[0];
      MUST_FAIL(XRT_INVALID_ARGUMENT, "input u overlaps output out0", xrt_execute, BUFFERS(&s, &donating),
                s.stream);
      request_close(&s, &r);
    }
    service_close(&s);
  }
}

static void the_caller_can_supply_scratch_memory(void **state) {
  service s;
  request r;
  xrt_buffer scratch;
  xrt_context *refused;
  service_open("0.10.2/scan_layers", XRT_MODE_GRAPH, NULL, &s);
  size_t needed = xrt_executable_get_info(s.executable)->scratch_bytes;
  MUST(xrt_buffer_allocate, s.device, XRT_MEMORY_DEVICE, needed, &scratch);
  xrt_context_options options = {sizeof options, {scratch.data, needed - 1}};
  MUST_FAIL(XRT_INVALID_ARGUMENT, "scratch memory needs", xrt_context_create, s.executable, &options,
            &refused);
  assert_null(refused);

  xrt_context_destroy(s.context);
  options.scratch = scratch;
  xrt_emulator_reset_calls();
  MUST(xrt_context_create, s.executable, &options, &s.context);
  assert_int_equal(xrt_emulator_calls("cuMemAlloc_v2"), 0);
  request_open(&s, &r);
  request_run(&s, &r);
  request bad = r;
  bad.outputs[0] = scratch;
  MUST_FAIL(XRT_INVALID_ARGUMENT, "scratch memory", xrt_execute, BUFFERS(&s, &bad), s.stream);
  request_close(&s, &r);
  xrt_buffer_free(s.device, scratch);
  service_close(&s);
}

static void the_default_stream_works(void **state) {
  for (xrt_mode mode = XRT_MODE_GRAPH; mode <= XRT_MODE_STREAM; mode++) {
    service s;
    request r;
    service_open("0.10.2/two_streams", mode, NULL, &s);
    xrt_stream_destroy(s.device, s.stream);
    s.stream = NULL;
    request_open(&s, &r);
    request_run(&s, &r);
    request_close(&s, &r);
    service_close(&s);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(wrong_buffers_are_refused_before_any_launch),
      cmocka_unit_test(a_buffer_on_another_gpu_needs_peer_access),
      cmocka_unit_test(inputs_may_end_with_their_mapping),
      cmocka_unit_test(only_a_donated_input_is_written),
      cmocka_unit_test(the_caller_can_supply_scratch_memory),
      cmocka_unit_test(the_default_stream_works),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
