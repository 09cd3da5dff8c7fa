/* Attributes of kernels. */
#include "emulator/driver/module.h"

/* The emulator has no register allocator to ask. */
#define NOMINAL_REGISTERS 32

static CUresult read_attribute(CUfunction function, CUfunction_attribute attribute, int *out_value) {
  const ptx_module *code = function->module->code;
  const int values[CU_FUNC_ATTRIBUTE_MAX] = {
      [CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK] = (int)function->max_threads,
      [CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES] = (int)function->static_shared_bytes,
      [CU_FUNC_ATTRIBUTE_NUM_REGS] = NOMINAL_REGISTERS,
      [CU_FUNC_ATTRIBUTE_PTX_VERSION] = (int)(code ? ptx_module_target(code) : settings.capability),
      [CU_FUNC_ATTRIBUTE_BINARY_VERSION] = (int)settings.capability,
      [CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES] = (int)function->max_dynamic_shared_bytes,
      [CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT] = function->shared_memory_carveout,
      [CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET] = function->info.explicit_cluster,
      [CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH] = (int)function->info.required_cluster[0],
      [CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT] = (int)function->info.required_cluster[1],
      [CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH] = (int)function->info.required_cluster[2],
      [CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED] = function->allows_large_clusters,
  };
  REQUIRE(out_value && attribute < CU_FUNC_ATTRIBUTE_MAX);
  *out_value = values[attribute];
  return CUDA_SUCCESS;
}

EMU_EXPORT CUresult cuFuncGetAttribute(int *out_value, CUfunction_attribute attribute, CUfunction function) {
  API();
  TRY(handle_check(function, HANDLE_FUNCTION));
  return read_attribute(function, attribute, out_value);
}

static CUresult opt_into_shared_memory(CUfunction function, int bytes) {
  const int limit = device_attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 0);
  if (bytes < 0 || bytes > limit - (int)function->static_shared_bytes) {
    return INVALID("%s has %u bytes of static shared memory and asks for %d more; the device allows %d",
                   function->info.name, function->static_shared_bytes, bytes, limit);
  }
  function->max_dynamic_shared_bytes = (uint32_t)bytes;
  return CUDA_SUCCESS;
}

EMU_EXPORT CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
  API();
  TRY(handle_check(function, HANDLE_FUNCTION));
  switch (attribute) {
    case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES:
      return opt_into_shared_memory(function, value);
    case CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT:
      REQUIRE(value >= CU_SHAREDMEM_CARVEOUT_DEFAULT && value <= CU_SHAREDMEM_CARVEOUT_MAX_SHARED);
      function->shared_memory_carveout = value;
      return CUDA_SUCCESS;
    case CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED:
      function->allows_large_clusters = value != 0;
      return CUDA_SUCCESS;
    case CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE:
      return CUDA_SUCCESS;
    default:
      return INVALID("function attribute %d is read-only or is not emulated", attribute);
  }
}

EMU_EXPORT CUresult cuFuncSetCacheConfig(CUfunction function, CUfunc_cache preference) {
  API();
  REQUIRE(preference <= CU_FUNC_CACHE_PREFER_EQUAL);
  return handle_check(function, HANDLE_FUNCTION);
}

EMU_EXPORT CUresult cuFuncLoad(CUfunction function) {
  API();
  TRY(require_driver(12040, __func__));
  return handle_check(function, HANDLE_FUNCTION);
}

EMU_EXPORT CUresult cuFuncGetName(const char **out_name, CUfunction function) {
  API();
  REQUIRE(out_name);
  TRY(handle_check(function, HANDLE_FUNCTION));
  *out_name = function->info.name;
  return CUDA_SUCCESS;
}

EMU_EXPORT CUresult cuFuncGetParamInfo(CUfunction function, size_t index, size_t *out_offset,
                                       size_t *out_size) {
  API();
  TRY(require_driver(12040, __func__));
  TRY(handle_check(function, HANDLE_FUNCTION));
  REQUIRE(out_offset && index < function->info.parameter_count);
  *out_offset = function->info.parameters[index].offset;
  if (out_size) *out_size = function->info.parameters[index].size;
  return CUDA_SUCCESS;
}

int function_resident_blocks(CUfunction function, int threads, size_t dynamic_bytes) {
  const size_t shared_bytes =
      function->static_shared_bytes + dynamic_bytes +
      (size_t)device_attribute(CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK, 0);
  const int limits[] = {
      device_attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, 0) / threads,
      (int)((size_t)device_attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, 0) /
            shared_bytes),
  };
  int blocks = device_attribute(CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR, 0);
  for (size_t i = 0; i < COUNT_OF(limits); i++) {
    if (blocks > limits[i]) blocks = limits[i];
  }
  return blocks;
}

static CUresult count_resident_blocks(int *out_blocks, CUfunction function, int threads,
                                      size_t dynamic_bytes) {
  TRY(handle_check(function, HANDLE_FUNCTION));
  REQUIRE(out_blocks && threads > 0 && dynamic_bytes <= UINT32_MAX);
  *out_blocks = function_resident_blocks(function, threads, dynamic_bytes);
  return CUDA_SUCCESS;
}

EMU_EXPORT CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int *out_blocks, CUfunction function,
                                                                int threads, size_t shared_bytes) {
  API();
  return count_resident_blocks(out_blocks, function, threads, shared_bytes);
}

EMU_EXPORT CUresult cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *out_blocks, CUfunction function,
                                                                         int threads, size_t shared_bytes,
                                                                         unsigned flags) {
  API();
  return count_resident_blocks(out_blocks, function, threads, shared_bytes);
}
