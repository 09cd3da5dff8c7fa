/* The calls that run a cuFFT plan. */
#include "emulator/libraries/fft/plan.h"

static void trace_sizes(const char *key, const int64_t sizes[FFT_RANK], int rank) {
  emu_trace_text("\"%s\":[", key);
  for (int i = FFT_RANK - rank; i < FFT_RANK; i++)
    emu_trace_text("%lld%c", (long long)sizes[i], i + 1 < FFT_RANK ? ',' : ']');
}

static void trace_layout(const char *key, const fft_array *array, int rank) {
  emu_trace_text(",\"%s\":{", key);
  trace_sizes("embed", array->embed, rank);
  emu_trace_int("stride", array->stride);
  emu_trace_int("distance", array->distance);
  emu_trace_text("}");
}

static void trace(const fft_plan *plan, const fft_transform *work) {
  emu_trace_pointer("in", work->input.data);
  emu_trace_pointer("out", work->output.data);
  emu_trace_text(",\"direction\":%d,", work->is_inverse ? CUFFT_INVERSE : CUFFT_FORWARD);
  trace_sizes("n", work->sizes, plan->rank);
  emu_trace_int("batch", work->batch_count);
  emu_trace_int("type", plan->type);
  if (plan->has_custom_layout) {
    trace_layout("in_layout", &work->input, plan->rank);
    trace_layout("out_layout", &work->output, plan->rank);
  }
  emu_trace_pointer("work", work->work_area);
}

static cufftResult execute(const char *name, cufftHandle handle, cufftType type, void *input, void *output,
                           int direction) {
  fft_plan *plan;
  TRY(fft_find_made_plan(handle, &plan));
  if (!library_handle_is_current(&plan->base)) return CUFFT_INVALID_DEVICE;
  REQUIRE(plan->type == type, CUFFT_INVALID_VALUE, "%s cannot run a plan of type %#x", name, plan->type);
  REQUIRE(direction == CUFFT_FORWARD || direction == CUFFT_INVERSE, CUFFT_INVALID_VALUE,
          "%d is not a direction", direction);
  fft_transform work = plan->work;
  REQUIRE(work.work_area || !plan->needs_work_area, CUFFT_NO_WORKSPACE,
          "the plan has not been given its work area");
  size_t alignment = 2 * element_size(element_part_type(work.input.type));
  REQUIRE(
      is_aligned(input, alignment) && is_aligned(output, alignment) && is_aligned(work.work_area, alignment),
      CUFFT_INVALID_VALUE, "the input, output and work area, even if real, must be aligned to %zu bytes",
      alignment);
  work.input.data = input;
  work.output.data = output;
  work.is_inverse = direction == CUFFT_INVERSE;
  if (!work.work_area) work.work_bytes = 0;
  /* In place, real rows are padded to the length of the complex ones. */
  if (input == output && !plan->has_custom_layout && work.input.type != work.output.type)
    fft_pack_array(&work, 2 * (work.sizes[FFT_RANK - 1] / 2 + 1),
                   work.is_inverse ? &work.output : &work.input);
  if (emu_trace_begin(name)) trace(plan, &work);
  const emu_range ranges[] = {
      {"the input", input, fft_array_bytes(&work, &work.input), fft_is_complex_to_real(&work)},
      {.name = "the output",
       .address = output,
       .bytes = fft_array_bytes(&work, &work.output),
       .written = true},
      {.name = "the work area", .address = work.work_area, .bytes = work.work_bytes, .written = true}};
  CUresult result = emu_submit(plan->base.stream, &(emu_operation){.name = name,
                                                                   .run = fft_run,
                                                                   .payload = &work,
                                                                   .payload_bytes = sizeof work,
                                                                   .ranges = ranges,
                                                                   .range_count = COUNT_OF(ranges)});
  if (result == CUDA_SUCCESS) return CUFFT_SUCCESS;
  return result == CUDA_ERROR_INVALID_VALUE ? CUFFT_INVALID_VALUE : CUFFT_EXEC_FAILED;
}

#define EXECUTE(type, direction) \
  EMU_ENTER(CUFFT_EXEC_FAILED);  \
  return execute(__func__, plan, type, idata, odata, direction)

EMU_EXPORT cufftResult cufftExecC2C(cufftHandle plan, cufftComplex *idata, cufftComplex *odata,
                                    int direction) {
  EXECUTE(CUFFT_C2C, direction);
}

EMU_EXPORT cufftResult cufftExecR2C(cufftHandle plan, cufftReal *idata, cufftComplex *odata) {
  EXECUTE(CUFFT_R2C, CUFFT_FORWARD);
}

EMU_EXPORT cufftResult cufftExecC2R(cufftHandle plan, cufftComplex *idata, cufftReal *odata) {
  EXECUTE(CUFFT_C2R, CUFFT_INVERSE);
}

EMU_EXPORT cufftResult cufftExecZ2Z(cufftHandle plan, cufftDoubleComplex *idata, cufftDoubleComplex *odata,
                                    int direction) {
  EXECUTE(CUFFT_Z2Z, direction);
}

EMU_EXPORT cufftResult cufftExecD2Z(cufftHandle plan, cufftDoubleReal *idata, cufftDoubleComplex *odata) {
  EXECUTE(CUFFT_D2Z, CUFFT_FORWARD);
}

EMU_EXPORT cufftResult cufftExecZ2D(cufftHandle plan, cufftDoubleComplex *idata, cufftDoubleReal *odata) {
  EXECUTE(CUFFT_Z2D, CUFFT_INVERSE);
}
