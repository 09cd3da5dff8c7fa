/* Allocations, copies and memsets. */
#include "tests/driver/support.h"

static void fresh_memory_is_poisoned_and_no_more_aligned_than_promised(void **state) {
  CUdeviceptr fresh;
  OK(cuMemAlloc(&fresh, 4));
  assert_int_equal(fresh % 512, 256);
  uint32_t value;
  OK(cuMemcpyDtoH(&value, fresh, sizeof value));
  assert_int_equal(value, UINT32_MAX);
  OK(cuMemFree(fresh));
  FAILS(cuMemcpyDtoH(&value, fresh, sizeof value), INVALID_VALUE, "it was freed");
  FAILS(cuMemFree(fresh), INVALID_VALUE, "not the start");
}

static void a_device_runs_out_of_memory(void **state) {
  SET("MEMORY_MB", "1");
  CUdeviceptr large;
  FAILS(cuMemAlloc(&large, 1 << 20), OUT_OF_MEMORY, "free");
}

static void copies_and_memsets_are_checked(void **state) {
  FAILS(cuMemsetD32Async(word(1), 0, WORDS, the.stream), INVALID_VALUE, "past the end");
  FAILS(cuMemsetD32Async(word(0) + 2, 0, 1, the.stream), INVALID_VALUE, "aligned");
  FAILS(cuMemcpyDtoDAsync(word(WORDS - 1), word(0), 8, the.stream), INVALID_VALUE, "past the end");
  FAILS(cuMemcpyDtoDAsync(word(1), word(0), 8, the.stream), INVALID_VALUE, "overlap");
  FAILS(cuMemcpyHtoDAsync(word(1), (void *)(uintptr_t)word(0), 4, the.stream), INVALID_VALUE,
        "is device memory");
  OK(cuMemcpyDtoDAsync(0, 0, 0, the.stream));
}

static void memsets_repeat_their_element(void **state) {
  OK(cuMemsetD16Async(word(0), 0x1234, 7, the.stream));
  assert_int_equal(read_word(2), 0x12341234);
  assert_int_equal(read_word(3), 0x1234);
}

static void a_pageable_source_is_read_at_once_and_a_pinned_one_later(void **state) {
  OK(cuStreamWaitValue32(the.stream, (uintptr_t)&the.pinned[9], 1, CU_STREAM_WAIT_VALUE_EQ));
  uint32_t pageable = the.pinned[0] = 1;
  OK(cuMemcpyHtoDAsync(word(0), &pageable, sizeof pageable, the.stream));
  OK(cuMemcpyHtoDAsync(word(1), the.pinned, sizeof pageable, the.stream));
  pageable = the.pinned[0] = 2;
  __atomic_store_n(&the.pinned[9], 1, __ATOMIC_RELEASE);
  assert_int_equal(read_word(0), 1);
  assert_int_equal(read_word(1), pageable);
}

static void a_copy_of_rows_leaves_the_gaps_to_others(void **state) {
  const uint32_t rows[] = {1, 2};
  OK(cuMemcpy2DAsync(&(CUDA_MEMCPY2D){.srcMemoryType = CU_MEMORYTYPE_HOST,
                                      .srcHost = rows,
                                      .srcPitch = 4,
                                      .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                                      .dstDevice = word(0),
                                      .dstPitch = 8,
                                      .WidthInBytes = 4,
                                      .Height = 2},
                     the.stream));
  OK(set_word(the.side, 1, 7));
  OK(cuCtxSynchronize());
  assert_int_equal(read_word(1), 7);
  assert_int_equal(read_word(2), 2);
}

static void pointers_describe_themselves(void **state) {
  unsigned type;
  OK(cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, word(5)));
  assert_int_equal(type, CU_MEMORYTYPE_DEVICE);
  OK(cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, (uintptr_t)the.pinned));
  assert_int_equal(type, CU_MEMORYTYPE_HOST);
  FAILS(cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, (uintptr_t)&type), INVALID_VALUE,
        "not in any");
}

static void two_mappings_alias_once_they_have_access(void **state) {
  const CUmemAllocationProp properties = {CU_MEM_ALLOCATION_TYPE_PINNED,
                                          .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
  size_t size;
  OK(cuMemGetAllocationGranularity(&size, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
  CUmemGenericAllocationHandle physical;
  CUdeviceptr base;
  OK(cuMemCreate(&physical, size, &properties, 0));
  OK(cuMemAddressReserve(&base, 2 * size, 0, 0, 0));
  OK(cuMemMap(base, size, 0, physical, 0));
  OK(cuMemMap(base + size, size, 0, physical, 0));
  OK(cuMemRelease(physical));
  FAILS(cuMemsetD32(base, 7, 1), INVALID_VALUE, "no access");
  OK(cuMemSetAccess(base, 2 * size,
                    &(CUmemAccessDesc){properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE}, 1));
  OK(cuMemsetD32(base, 7, 1));
  uint32_t value;
  OK(cuMemcpyDtoH(&value, base + size, sizeof value));
  assert_int_equal(value, 7);
  FAILS(cuMemAddressFree(base, 2 * size), INVALID_VALUE, "still mapped");
  OK(cuMemUnmap(base, 2 * size));
  OK(cuMemAddressFree(base, 2 * size));
}

static uint64_t attribute_of(CUdeviceptr address, CUpointer_attribute attribute) {
  uint64_t value = 0;
  OK(cuPointerGetAttribute(&value, attribute, address));
  return value;
}

static void an_allocation_lies_in_a_mapping_of_whole_pages(void **state) {
  assert_int_equal(attribute_of(word(5), CU_POINTER_ATTRIBUTE_RANGE_START_ADDR), word(0));
  assert_int_equal(attribute_of(word(5), CU_POINTER_ATTRIBUTE_RANGE_SIZE), WORDS * sizeof(uint32_t));
  const uint64_t size = attribute_of(word(5), CU_POINTER_ATTRIBUTE_MAPPING_SIZE);
  assert_in_range(word(WORDS) - attribute_of(word(5), CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR), 1, size);
  assert_int_equal(size % (2 << 20), 0);
}

static void a_reservation_is_mapped_only_in_part(void **state) {
  const CUmemAllocationProp properties = {CU_MEM_ALLOCATION_TYPE_PINNED,
                                          .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
  size_t size;
  CUmemGenericAllocationHandle physical;
  CUdeviceptr base;
  OK(cuMemGetAllocationGranularity(&size, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
  OK(cuMemCreate(&physical, size, &properties, 0));
  OK(cuMemAddressReserve(&base, 2 * size, 0, 0, 0));
  OK(cuMemMap(base, size, 0, physical, 0));
  OK(cuMemRelease(physical));
  assert_int_equal(attribute_of(base, CU_POINTER_ATTRIBUTE_ACCESS_FLAGS),
                   CU_POINTER_ATTRIBUTE_ACCESS_FLAG_NONE);
  OK(cuMemSetAccess(base, size, &(CUmemAccessDesc){properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE},
                    1));
  assert_int_equal(attribute_of(base, CU_POINTER_ATTRIBUTE_DEVICE_POINTER), base);
  assert_int_equal(attribute_of(base, CU_POINTER_ATTRIBUTE_RANGE_SIZE), 2 * size);
  assert_int_equal(attribute_of(base, CU_POINTER_ATTRIBUTE_MAPPING_SIZE), size);
  unsigned type = 1;
  OK(cuPointerGetAttributes(1, &(CUpointer_attribute){CU_POINTER_ATTRIBUTE_MEMORY_TYPE}, (void *[]){&type},
                            base + size));
  assert_int_equal(type, 0);
  OK(cuMemUnmap(base, size));
  OK(cuMemAddressFree(base, 2 * size));
}

static CUresult encode_map(CUdeviceptr address, cuuint64_t stride, cuuint32_t box,
                           CUtensorMapSwizzle swizzle) {
  CUtensorMap map;
  return cuTensorMapEncodeTiled(&map, CU_TENSOR_MAP_DATA_TYPE_FLOAT32, 2, (void *)(uintptr_t)address,
                                (cuuint64_t[]){32, 32}, &stride, (cuuint32_t[]){box, 8}, (cuuint32_t[]){1, 1},
                                CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle, CU_TENSOR_MAP_L2_PROMOTION_NONE,
                                CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
}

static void tensor_maps_are_checked(void **state) {
  OK(encode_map(word(0), 128, 32, CU_TENSOR_MAP_SWIZZLE_128B));
  FAILS(encode_map(word(1), 128, 32, CU_TENSOR_MAP_SWIZZLE_NONE), INVALID_VALUE, "aligned to 16");
  FAILS(encode_map(word(0), 132, 32, CU_TENSOR_MAP_SWIZZLE_NONE), INVALID_VALUE, "multiple of 16");
  FAILS(encode_map(word(0), 128, 32, CU_TENSOR_MAP_SWIZZLE_64B), INVALID_VALUE, "swizzle");
  SET("CAPABILITY", "80");
  FAILS(encode_map(word(0), 128, 32, CU_TENSOR_MAP_SWIZZLE_NONE), NOT_SUPPORTED, "9.0");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      TEST(fresh_memory_is_poisoned_and_no_more_aligned_than_promised),
      TEST(a_device_runs_out_of_memory),
      TEST(copies_and_memsets_are_checked),
      TEST(memsets_repeat_their_element),
      TEST(a_pageable_source_is_read_at_once_and_a_pinned_one_later),
      TEST(a_copy_of_rows_leaves_the_gaps_to_others),
      TEST(pointers_describe_themselves),
      TEST(two_mappings_alias_once_they_have_access),
      TEST(an_allocation_lies_in_a_mapping_of_whole_pages),
      TEST(a_reservation_is_mapped_only_in_part),
      TEST(tensor_maps_are_checked),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
