#include "emulator/libraries/fft/plan.h"

#include <pthread.h>
#include <stdlib.h>

static const char handle_kind[] = "cuFFT plan";

/* Plan n is at index n - 1. Numbers are never reused, so a destroyed plan is always noticed. */
static fft_plan **plans;
static int plan_count;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static cufftResult find_plan(cufftHandle handle, bool removes, fft_plan **plan) {
  pthread_mutex_lock(&lock);
  *plan = handle >= 1 && handle <= plan_count ? plans[handle - 1] : NULL;
  if (*plan && removes) plans[handle - 1] = NULL;
  pthread_mutex_unlock(&lock);
  REQUIRE(*plan, CUFFT_INVALID_PLAN, "%d is not a %s", handle, handle_kind);
  return CUFFT_SUCCESS;
}

cufftResult fft_find_made_plan(cufftHandle handle, fft_plan **plan) {
  TRY(find_plan(handle, false, plan));
  REQUIRE((*plan)->rank, CUFFT_INVALID_PLAN, "plan %d has not been made", handle);
  return CUFFT_SUCCESS;
}

EMU_EXPORT cufftResult cufftCreate(cufftHandle *handle) {
  EMU_ENTER(CUFFT_ALLOC_FAILED);
  REQUIRE(handle, CUFFT_INVALID_VALUE, "the result pointer is null");
  fft_plan *plan = library_handle_create(handle_kind, sizeof *plan);
  if (!plan) return CUFFT_SETUP_FAILED;
  pthread_mutex_lock(&lock);
  fft_plan **grown = reallocarray(plans, plan_count + 1, sizeof *plans);
  if (grown) {
    plans = grown;
    plans[plan_count] = plan;
    *handle = ++plan_count;
  }
  pthread_mutex_unlock(&lock);
  if (grown) return CUFFT_SUCCESS;
  library_handle_destroy(&plan->base);
  return CUFFT_ALLOC_FAILED;
}

EMU_EXPORT cufftResult cufftDestroy(cufftHandle plan) {
  EMU_COUNT();
  fft_plan *found;
  TRY(find_plan(plan, true, &found));
  library_handle_destroy(&found->base);
  return CUFFT_SUCCESS;
}

void fft_pack_array(const fft_transform *work, int64_t row_length, fft_array *array) {
  *array = (fft_array){.data = array->data,
                       .type = array->type,
                       .embed = {work->sizes[0], work->sizes[1], row_length},
                       .stride = 1,
                       .distance = work->sizes[0] * work->sizes[1] * row_length};
}

static cufftResult read_type(cufftType type, fft_transform *work) {
  bool is_single = type == CUFFT_C2C || type == CUFFT_R2C || type == CUFFT_C2R;
  REQUIRE(is_single || type == CUFFT_Z2Z || type == CUFFT_D2Z || type == CUFFT_Z2D, CUFFT_INVALID_TYPE,
          "%d is not a transform type", type);
  element_type full = is_single ? ELEMENT_C64 : ELEMENT_C128;
  work->input.type = type == CUFFT_R2C || type == CUFFT_D2Z ? element_part_type(full) : full;
  work->output.type = type == CUFFT_C2R || type == CUFFT_Z2D ? element_part_type(full) : full;
  return CUFFT_SUCCESS;
}

typedef struct {
  const long long *embed;
  long long stride, distance;
} custom_layout;

static cufftResult read_layout(const fft_transform *work, int rank, custom_layout given, fft_array *array) {
  REQUIRE(given.stride >= 1 && given.distance >= (work->batch_count > 1), CUFFT_INVALID_VALUE,
          "strides and distances must be positive");
  for (int i = FFT_RANK - rank; i < FFT_RANK; i++) {
    long long size = given.embed[i - (FFT_RANK - rank)];
    REQUIRE(i == FFT_RANK - rank || size >= array->embed[i], CUFFT_INVALID_SIZE,
            "an embedding of %lld is too small for %lld elements", size, (long long)array->embed[i]);
    array->embed[i] = size;
  }
  array->stride = given.stride;
  array->distance = given.distance;
  return CUFFT_SUCCESS;
}

static cufftResult make(cufftHandle handle, int rank, const long long *sizes, custom_layout input,
                        custom_layout output, cufftType type, long long batch_count, size_t *work_bytes) {
  fft_plan *plan;
  TRY(find_plan(handle, false, &plan));
  REQUIRE(!plan->rank, CUFFT_INVALID_PLAN, "plan %d has been made already", handle);
  REQUIRE(sizes && work_bytes, CUFFT_INVALID_VALUE, "the sizes or the result pointer are null");
  REQUIRE(rank >= 1 && rank <= FFT_RANK && batch_count >= 1, CUFFT_INVALID_SIZE,
          "the rank must be 1 to 3, and the batch positive");
  fft_transform work = {.sizes = {1, 1, 1}, .batch_count = batch_count};
  TRY(read_type(type, &work));
  work.work_bytes = saturating_size(batch_count, 2 * element_size(element_part_type(work.input.type)), 0);
  for (int i = 0; i < rank; i++) {
    work.sizes[FFT_RANK - rank + i] = sizes[i];
    work.work_bytes = saturating_size(work.work_bytes, sizes[i], 0);
    REQUIRE(sizes[i] >= 1 && sizes[i] <= INT32_MAX && work.work_bytes < PTRDIFF_MAX / 4, CUFFT_INVALID_SIZE,
            "size %d of the transform is %lld", i, sizes[i]);
  }
  fft_pack_array(&work, fft_row_length(&work, &work.input), &work.input);
  fft_pack_array(&work, fft_row_length(&work, &work.output), &work.output);
  plan->has_custom_layout = input.embed && output.embed;
  if (plan->has_custom_layout) {
    TRY(read_layout(&work, rank, input, &work.input));
    TRY(read_layout(&work, rank, output, &work.output));
  }
  if (!library_handle_is_current(&plan->base)) return CUFFT_INVALID_DEVICE;
  if (emu_check_unsafe_call("making a cuFFT plan") != CUDA_SUCCESS) return CUFFT_ALLOC_FAILED;
  plan->rank = rank;
  plan->type = type;
  plan->work = work;
  *work_bytes = work.work_bytes;
  return CUFFT_SUCCESS;
}

EMU_EXPORT cufftResult cufftMakePlanMany64(cufftHandle plan, int rank, long long *n, long long *inembed,
                                           long long istride, long long idist, long long *onembed,
                                           long long ostride, long long odist, cufftType type,
                                           long long batch, size_t *workSize) {
  EMU_ENTER(CUFFT_ALLOC_FAILED);
  return make(plan, rank, n, (custom_layout){inembed, istride, idist},
              (custom_layout){onembed, ostride, odist}, type, batch, workSize);
}

static cufftResult make_packed(cufftHandle plan, int rank, const long long *sizes, cufftType type, int batch,
                               size_t *work_bytes) {
  return make(plan, rank, sizes, (custom_layout){0}, (custom_layout){0}, type, batch, work_bytes);
}

EMU_EXPORT cufftResult cufftMakePlan1d(cufftHandle plan, int nx, cufftType type, int batch,
                                       size_t *workSize) {
  EMU_ENTER(CUFFT_ALLOC_FAILED);
  return make_packed(plan, 1, (long long[]){nx}, type, batch, workSize);
}

EMU_EXPORT cufftResult cufftMakePlan2d(cufftHandle plan, int nx, int ny, cufftType type, size_t *workSize) {
  EMU_ENTER(CUFFT_ALLOC_FAILED);
  return make_packed(plan, 2, (long long[]){nx, ny}, type, 1, workSize);
}

EMU_EXPORT cufftResult cufftMakePlan3d(cufftHandle plan, int nx, int ny, int nz, cufftType type,
                                       size_t *workSize) {
  EMU_ENTER(CUFFT_ALLOC_FAILED);
  return make_packed(plan, 3, (long long[]){nx, ny, nz}, type, 1, workSize);
}

EMU_EXPORT cufftResult cufftGetSize(cufftHandle handle, size_t *workSize) {
  EMU_ENTER(CUFFT_INTERNAL_ERROR);
  fft_plan *plan;
  TRY(fft_find_made_plan(handle, &plan));
  REQUIRE(workSize, CUFFT_INVALID_VALUE, "the result pointer is null");
  *workSize = plan->work.work_bytes;
  return CUFFT_SUCCESS;
}

/* Once a plan is made, it has its work area or not, and this changes nothing. */
EMU_EXPORT cufftResult cufftSetAutoAllocation(cufftHandle plan, int autoAllocate) {
  EMU_ENTER(CUFFT_INTERNAL_ERROR);
  fft_plan *found;
  TRY(find_plan(plan, false, &found));
  if (!found->rank) found->needs_work_area = !autoAllocate;
  return CUFFT_SUCCESS;
}

EMU_EXPORT cufftResult cufftSetWorkArea(cufftHandle plan, void *workArea) {
  EMU_ENTER(CUFFT_INTERNAL_ERROR);
  fft_plan *found;
  TRY(fft_find_made_plan(plan, &found));
  found->needs_work_area = true;
  found->work.work_area = workArea;
  return CUFFT_SUCCESS;
}

EMU_EXPORT cufftResult cufftSetStream(cufftHandle plan, cudaStream_t stream) {
  EMU_ENTER(CUFFT_INTERNAL_ERROR);
  fft_plan *found;
  TRY(find_plan(plan, false, &found));
  found->base.stream = stream;
  return CUFFT_SUCCESS;
}

EMU_EXPORT cufftResult cufftGetVersion(int *version) {
  EMU_ENTER(CUFFT_INTERNAL_ERROR);
  REQUIRE(version, CUFFT_INVALID_VALUE, "the result pointer is null");
  *version = CUFFT_VERSION;
  return CUFFT_SUCCESS;
}

EMU_EXPORT cufftResult cufftGetProperty(libraryPropertyType type, int *value) {
  EMU_ENTER(CUFFT_INTERNAL_ERROR);
  bool is_known = version_property(type, CUFFT_VER_MAJOR, CUFFT_VER_MINOR, CUFFT_VER_PATCH, value);
  return is_known ? CUFFT_SUCCESS : CUFFT_INVALID_VALUE;
}
